#include "proto/model/port.h"

#include <stdio.h>

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/network.h"

const struct enum_name protocol_names[] = {
	{ PROTOCOL_TCP, "tcp" }, { PROTOCOL_UDP, "udp" }, { PROTOCOL_SCTP, "sctp" }, { 0 }
};
const struct enum_name port_mode_names[] = { { 0, "host" }, { 1, "ingress" }, { 0 } };

static const struct field port_fields[] = {
	FIELD(port, 1, target, KIND_U32),
	FIELD(port, 2, published, KIND_U32),
	FIELD(port, 3, protocol, KIND_ENUM, .names = protocol_names),
	FIELD_AS(port, 4, is_ingress, "ingress", KIND_BOOL),
	FIELD(port, 5, host_ip, KIND_STRING, .optional = true),
	FIELD_AS(port, 6, least_choice, "range_start", KIND_U32, .optional = true),
	FIELD_AS(port, 7, most_choice, "range_end", KIND_U32, .optional = true),
};
const struct schema port_schema = SCHEMA(port, port_fields);

struct port_range {
	uint32_t first, last;
};

static bool parse_range(char *text, struct port_range *ret)
{
	struct error ignored;
	const char *first = strsep(&text, "-");
	return count_parse(first, 1, UINT16_MAX, &ret->first, &ignored) == 0 &&
	       count_parse(text ? text : first, ret->first, UINT16_MAX, &ret->last, &ignored) == 0;
}

int ports_parse(const char *text, port_array *ports, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *suffix = copy, *target_text = strsep(&suffix, "/"), *published_text = NULL;
	if (strchr(target_text, ':'))
		published_text = strsep(&target_text, ":");
	int protocol = PROTOCOL_TCP;
	if (suffix && enum_parse(protocol_names, suffix, &protocol, err) < 0)
		return -EINVAL;
	struct port_range target, published = { 0 };
	if (!parse_range(target_text, &target) || (published_text && !parse_range(published_text, &published)))
		return error_set(err, -EINVAL,
				 "expected [PUBLISHED:]TARGET[/PROTOCOL] with ports from 1 to 65535, not \"%.80s\"",
				 text);
	if (published_text && published.last - published.first != target.last - target.first)
		return error_set(err, -EINVAL, "expected two port ranges of one length, not \"%.80s\"", text);
	for (uint32_t i = 0; i <= target.last - target.first; i++)
		*ARRAY_ADD(ports) =
			(struct port){ target.first + i, published_text ? published.first + i : 0, protocol };
	return 0;
}

bool ports_share_number(const struct port *a, const struct port *b)
{
	return a->published != 0 && a->published == b->published && a->protocol == b->protocol;
}

uint32_t port_address(const struct port *port)
{
	uint32_t address;
	return port->host_ip && ipv4_parse(port->host_ip, &address) ? address : 0;
}

bool ports_have_host_port(const port_array *ports)
{
	ARRAY_EACH(port, ports)
		if (!port->is_ingress && port->published != 0)
			return true;
	return false;
}

bool ports_clash(const struct port *a, const struct port *b)
{
	return ports_share_number(a, b) &&
	       (port_address(a) == 0 || port_address(b) == 0 || port_address(a) == port_address(b));
}

struct short_text port_text(const struct port *port)
{
	struct short_text out;
	bool has_address = port_address(port) != 0;
	snprintf(out.text, sizeof(out.text), "%.15s%s%u/%s", has_address ? port->host_ip : "", has_address ? ":" : "",
		 port->published, enum_name(protocol_names, port->protocol));
	return out;
}

#include "proto/model/network.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#include "proto/base/text.h"
#include "proto/model/setting.h"

enum { WIDEST_PREFIX = 8, NARROWEST_PREFIX = 29, LONGEST_HOST_NAME = 253 };
enum { MOST_ATTACHMENTS = 32, MOST_ALIASES = 64, MOST_RESOLVERS = 8 };

static const struct field network_fields[] = {
	FIELD(network, 1, id, KIND_ID),
	FIELD(network, 2, name, KIND_STRING),
	FIELD(network, 3, stack, KIND_STRING),
	FIELD(network, 4, subnet, KIND_STRING, .optional = true),
	FIELD(network, 5, internal, KIND_BOOL),
	LABELS_FIELD(network, 6, labels),
	FIELD(network, 7, created_ms, KIND_TIME),
	FIELD(network, 8, last_allotted, KIND_U32),
	FIELD(network, 9, removed, KIND_BOOL),
	FIELD(network, 10, mtu, KIND_U32, .since = CLUSTER_1_1, .advisory = true),
	FIELD(network, 11, docker_extras, KIND_STRING, .optional = true, .since = CLUSTER_1_1, .advisory = true),
	FIELD(network, 20, encrypted, KIND_BOOL, .since = CLUSTER_1_1),
	OBJECT_UPDATED(network),
	OBJECT_INDEX(network),
};
const struct schema network_schema = SCHEMA(network, network_fields);

static const struct field attachment_fields[] = {
	FIELD(attachment, 1, network, KIND_STRING),
	FIELD(attachment, 2, aliases, KIND_STRING, .array = true),
};
const struct schema attachment_schema = SCHEMA(attachment, attachment_fields);

static const struct field networking_fields[] = {
	FIELD_AS(networking, 1, attachments, "networks", KIND_STRUCT, .array = true, .schema = &attachment_schema),
	FIELD(networking, 2, dns, KIND_STRING, .array = true,
	      SETTING(.key = "dns",
		      .flag = { "dns", "ADDRESS", "forward the names that are no service's to this server" })),
	FIELD(networking, 3, dns_search, KIND_STRING, .array = true,
	      SETTING(.key = "dns_search", .flag = { "dns-search", "DOMAIN", "a search domain" })),
	FIELD_AS(networking, 4, dns_options, "dns_opt", KIND_STRING, .array = true,
		 SETTING(.key = "dns_opt", .flag = { "dns-option", "OPTION", "an option for resolv.conf" })),
	FIELD(networking, 5, extra_hosts, KIND_STRING, .array = true,
	      SETTING(.key = "extra_hosts", .flag = { "host", "NAME:ADDRESS", "a line for /etc/hosts" })),
	FIELD(networking, 10, links, KIND_STRUCT, .array = true, .schema = &label_schema, .since = CLUSTER_1_1),
};
const struct schema networking_schema = SCHEMA(networking, networking_fields);

/* These have no keys or flags of their own: those above are read, and then moved here. */
static const struct field host_networking_fields[] = {
	FIELD(networking, 2, dns, KIND_STRING, .array = true),
	FIELD(networking, 3, dns_search, KIND_STRING, .array = true),
	FIELD_AS(networking, 4, dns_options, "dns_opt", KIND_STRING, .array = true),
	FIELD(networking, 5, extra_hosts, KIND_STRING, .array = true),
};
const struct schema host_networking_schema = SCHEMA(networking, host_networking_fields);

static const struct field task_address_fields[] = {
	FIELD(task_address, 1, network, KIND_ID),
	FIELD(task_address, 2, address, KIND_U32),
};
const struct schema task_address_schema = SCHEMA(task_address, task_address_fields);

static const struct field network_member_fields[] = {
	FIELD(network_member, 1, task, KIND_STRING),
	FIELD(network_member, 2, node, KIND_STRING),
	FIELD(network_member, 3, address, KIND_STRING),
	FIELD(network_member, 4, serving, KIND_BOOL),
};
const struct schema network_member_schema = SCHEMA(network_member, network_member_fields);

static const struct field network_view_fields[] = {
	FIELD(network_view, 1, id, KIND_ID),
	FIELD(network_view, 2, name, KIND_STRING),
	FIELD(network_view, 3, stack, KIND_STRING, .optional = true),
	FIELD(network_view, 4, subnet, KIND_STRING),
	FIELD(network_view, 5, internal, KIND_BOOL),
	LABELS_FIELD(network_view, 6, labels),
	FIELD_AS(network_view, 7, created_ms, "created", KIND_TIME),
	FIELD(network_view, 8, addresses_used, KIND_U32),
	FIELD(network_view, 9, addresses_free, KIND_U32),
	FIELD(network_view, 10, tasks, KIND_STRUCT, .array = true, .schema = &network_member_schema),
	FIELD(network_view, 11, virtual_ips, KIND_U32, .since = CLUSTER_1_1),
	FIELD(network_view, 12, mtu, KIND_U32, .since = CLUSTER_1_1),
	FIELD(network_view, 20, encrypted, KIND_BOOL, .since = CLUSTER_1_1),
};
const struct schema network_view_schema = SCHEMA(network_view, network_view_fields);

bool ipv4_parse(const char *text, uint32_t *ret)
{
	struct in_addr address;
	if (inet_pton(AF_INET, text_or(text, ""), &address) != 1)
		return false;
	*ret = ntohl(address.s_addr);
	return true;
}

bool ipv4_is_loopback(uint32_t address)
{
	return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

struct short_text ipv4_text(uint32_t address)
{
	struct short_text out;
	inet_ntop(AF_INET, &(struct in_addr){ htonl(address) }, out.text, sizeof(out.text));
	return out;
}

struct short_text subnet_text(struct subnet subnet)
{
	struct short_text out;
	snprintf(out.text, sizeof(out.text), "%.15s/%u", ipv4_text(subnet.first).text, subnet.length);
	return out;
}

uint32_t subnet_size(struct subnet subnet)
{
	return UINT32_C(1) << (32 - subnet.length);
}

bool subnets_overlap(struct subnet a, struct subnet b)
{
	return (a.first ^ b.first) < MAX(subnet_size(a), subnet_size(b));
}

int subnet_parse(const char *text, struct subnet *ret, struct error *err)
{
	const struct subnet reserved[] = {
		{ 0, 8 }, { 0x7f000000, 8 }, { 0xa9fe0000, 16 }, { 0xe0000000, 3 }, ROUTER_SUBNET,
	};
	const char *slash = strchrnul(text, '/');
	AUTO_FREE char *address = xstrndup(text, (size_t)(slash - text));
	char *end = NULL;
	unsigned long length = *slash && isdigit((unsigned char)slash[1]) ? strtoul(slash + 1, &end, 10) : 0;
	struct subnet subnet = { .length = (uint32_t)length };
	if (!end || *end || !ipv4_parse(address, &subnet.first))
		return error_set(err, -EINVAL, "expected an IPv4 subnet such as 10.1.0.0/24, not \"%.80s\"", text);
	if (length < WIDEST_PREFIX || length > NARROWEST_PREFIX)
		return error_set(err, -EINVAL, "expected a subnet from /%d to /%d, not %.80s", WIDEST_PREFIX,
				 NARROWEST_PREFIX, text);
	subnet.first &= ~(subnet_size(subnet) - 1);
	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		if (subnets_overlap(subnet, reserved[i]))
			return error_set(err, -EINVAL, "the subnet %.80s overlaps %s, which is reserved", text,
					 subnet_text(reserved[i]).text);
	*ret = subnet;
	return 0;
}

static int network_name_check(const char *name, struct error *err)
{
	if (text_equal(name, "host") || text_equal(name, "none"))
		return error_set(err, -EINVAL, "the network name %s is reserved", name);
	return name_check("network", name, err);
}

bool encrypted_option_is_on(const char *value)
{
	return strcasecmp(value, "false") != 0;
}

bool network_key_is_valid(const char *text)
{
	size_t digits = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
	return digits == 43 && text_equal(text + digits, "=");
}

int network_check(const struct network *network, struct error *err)
{
	if (network->mtu != 0 && (network->mtu < LEAST_MTU || network->mtu > MOST_MTU))
		return error_set(err, -EINVAL, "expected an MTU from %d to %d, not %u", LEAST_MTU, MOST_MTU,
				 network->mtu);
	if (network_name_check(network->name, err) < 0)
		return -EINVAL;
	if (network->subnet && subnet_parse(network->subnet, &(struct subnet){ 0 }, err) < 0)
		return -EINVAL;
	return labels_check(&network->labels, err) < 0 ? error_prefix(err, -EINVAL, "labels") : 0;
}

/* These go into resolv.conf and hosts, where a blank or a line break would begin something else. */
static bool is_word(const char *text, size_t length, const char *marks)
{
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)text[i]) && !strchr(marks, text[i]))
			return false;
	return length > 0 && length <= LONGEST_HOST_NAME;
}

bool alias_is_valid(const char *alias)
{
	return is_word(alias, strlen(alias), "._-");
}

static bool is_address(const char *text)
{
	struct in6_addr unused;
	return inet_pton(strchr(text, ':') ? AF_INET6 : AF_INET, text, &unused) == 1;
}

static int check_attachments(const struct networking *networking, struct flaw *flaw)
{
	if (networking->attachments.count > MOST_ATTACHMENTS)
		return flaw_in(flaw, "networks", "expected at most %d networks", MOST_ATTACHMENTS);
	ARRAY_EACH(attachment, &networking->attachments) {
		struct error err;
		if (network_name_check(attachment->network, &err) < 0)
			return flaw_in(flaw, "networks", "%s", err.message);
		if (networking_attachment(networking, attachment->network) != attachment)
			return flaw_in(flaw, "networks", "the network %s is given twice", attachment->network);
		if (attachment->aliases.count > MOST_ALIASES)
			return flaw_in(flaw, "networks", "expected at most %d aliases on a network", MOST_ALIASES);
		ARRAY_EACH(alias, &attachment->aliases)
			if (!alias_is_valid(*alias))
				return flaw_in(flaw, "networks", "expected a host name as an alias, not \"%.80s\"",
					       *alias);
	}
	return 0;
}

int networking_check(const struct networking *networking, struct flaw *flaw)
{
	if (!networking)
		return 0;
	if (networking->dns.count > MOST_RESOLVERS)
		return flaw_in(flaw, "dns", "expected at most %d servers", MOST_RESOLVERS);
	ARRAY_EACH(server, &networking->dns)
		if (!is_address(*server))
			return flaw_in(flaw, "dns", "expected an IP address, not \"%.80s\"", *server);
	ARRAY_EACH(domain, &networking->dns_search)
		if (!is_word(*domain, strlen(*domain), "._-"))
			return flaw_in(flaw, "dns_search", "expected a domain, not \"%.80s\"", *domain);
	ARRAY_EACH(option, &networking->dns_options)
		if (!is_word(*option, strlen(*option), ":_-"))
			return flaw_in(flaw, "dns_opt", "expected an option such as ndots:2, not \"%.80s\"", *option);
	ARRAY_EACH(host, &networking->extra_hosts) {
		const char *equals = strchr(*host, '=');
		if (!equals || !is_word(*host, (size_t)(equals - *host), "._-") ||
		    !(is_address(equals + 1) || text_equal(equals + 1, "host-gateway")))
			return flaw_in(flaw, "extra_hosts", "expected NAME=ADDRESS, not \"%.80s\"", *host);
	}
	ARRAY_EACH(link, &networking->links)
		if (!alias_is_valid(text_or(link->key, "")) || !alias_is_valid(text_or(link->value, "")))
			return flaw_in(flaw, "links", "expected a host name as an alias, and a service");
	return check_attachments(networking, flaw);
}

static int compare_attachments(const void *a, const void *b)
{
	return strcmp(((const struct attachment *)a)->network, ((const struct attachment *)b)->network);
}

void networking_sort_attachments(struct networking *networking)
{
	ARRAY_SORT(&networking->attachments, compare_attachments);
}

const struct attachment *networking_attachment(const struct networking *networking, const char *network)
{
	if (networking)
		ARRAY_EACH(attachment, &networking->attachments)
			if (text_equal(attachment->network, network))
				return attachment;
	return NULL;
}

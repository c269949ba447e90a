#include "proto/stack/networks.h"

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/stack/settings.h"

static int read_port(const struct service_source *source, json_t *given, bool is_on_host, struct port *port,
		     struct error *err)
{
	const char *published = text_or(text_at(given, "published"), ""), *host_ip = text_at(given, "host_ip");
	char *end;
	uint32_t least = (uint32_t)strtoul(published, &end, 10);
	*port = (struct port){ count_at(given, "target") };
	choice_at(given, "protocol", protocol_names, &port->protocol);
	if (is_on_host) {
		if (least != 0 && least != port->target)
			source_warn(
				source, "ports",
				"on the host's network nothing is forwarded, so the target port is the published one");
		port->published = port->target;
		return 0;
	}
	port->is_ingress = !text_equal(text_at(given, "mode"), "host");
	if (least == 0 || *end == '-') {
		port->least_choice = least != 0 ? least : LEAST_CHOSEN_PORT;
		port->most_choice = least != 0 ? (uint32_t)strtoul(end + 1, NULL, 10) : MOST_CHOSEN_PORT;
	} else {
		port->published = least;
	}
	if (!text_is_empty(host_ip) && !ipv4_parse(host_ip, &(uint32_t){ 0 }))
		return source_refuse(source, "ports", "ports are published on IPv4 addresses only", err);
	port->host_ip = copy_at(given, "host_ip");
	return 0;
}

const char *network_meant_by(const char *name)
{
	return text_equal(name, "bridge") ? DEFAULT_NETWORK : name;
}

static const char *network_name(const struct stack *stack, const char *key)
{
	return text_or(text_at(json_object_get(value_at(stack->config, "networks"), key), "name"), key);
}

/* Adds the service's short name as an alias, except on Docker's `bridge`, where two stacks' names would clash. */
static void read_attachment(const struct service_source *source, const char *key, json_t *given, struct attachment *ret)
{
	const char *name = network_name(source->stack, key);
	ret->network = xstrdup(network_meant_by(name));
	if (text_equal(ret->network, name))
		ARRAY_PUSH(&ret->aliases, xstrdup(source->name));
	add_strings(value_at(given, "aliases"), &ret->aliases);
}

static int refuse_own_resolver(const struct service_source *source, struct error *err)
{
	static string_array keys;
	if (keys.count == 0)
		add_setting_keys(&networking_schema, &keys);
	ARRAY_EACH(key, &keys)
		if (value_at(source->service, *key))
			return source_refuse(source, *key, "a process has the node's resolver and hosts", err);
	return 0;
}

static int read_mode(const struct service_source *source, bool *is_on_host, struct error *err)
{
	const char *mode = text_at(source->service, "network_mode"), *key;
	json_t *given, *networks = value_at(source->service, "networks");
	*is_on_host = text_equal(mode, "host");
	json_object_foreach(networks, key, given)
		*is_on_host |= text_equal(network_name(source->stack, key), "host");
	if (*is_on_host && json_object_size(networks) > 1)
		return source_refuse(source, "networks", "a container on the host's network can be on no other", err);
	if (!text_is_empty(mode) && !*is_on_host && !text_equal(mode, "none") && !text_equal(mode, "bridge"))
		return source_refuse(source, "network_mode",
				     "expected host, bridge or none; tasks do not share a network stack", err);
	return 0;
}

int check_process_networking(const struct service_source *source, struct error *err)
{
	json_t *networks = value_at(source->service, "networks");
	if (json_object_size(networks) > (json_object_get(networks, "default") ? 1 : 0))
		source_warn(source, "networks", "this key is ignored, since a process is on the host's network");
	if (!source->stack_name)
		return 0;
	if (!text_equal(text_or(text_at(source->service, "network_mode"), "host"), "host"))
		return source_refuse(source, "network_mode",
				     "a process is on the host's network, and can be on no other", err);
	return refuse_own_resolver(source, err);
}

int read_networking(const struct service_source *source, struct service_spec *spec, struct error *err)
{
	bool is_on_host;
	if (read_mode(source, &is_on_host, err) < 0)
		return -EINVAL;
	json_t *service = source->service, *ports = value_at(service, "ports"),
	       *networks = value_at(service, "networks"), *given;
	for (size_t i = 0; i < json_array_size(ports); i++)
		if (read_port(source, json_array_get(ports, i), is_on_host, ARRAY_ADD(&spec->ports), err) < 0)
			return -EINVAL;
	if (is_on_host)
		return 0;
	struct networking *networking = spec->networking = NEW(struct networking);
	if (text_equal(text_at(service, "network_mode"), "bridge"))
		ARRAY_ADD(&networking->attachments)->network = xstrdup(DEFAULT_NETWORK);
	const char *key;
	json_object_foreach(networks, key, given)
		if (!text_equal(network_name(source->stack, key), "none"))
			read_attachment(source, key, given, ARRAY_ADD(&networking->attachments));
	networking_sort_attachments(networking);
	return 0;
}

/* A bad value is only warned of, since release 1.0.0 deployed any. */
static uint32_t read_mtu(struct stack *stack, const char *path, json_t *given)
{
	const char *text = json_string_value(json_object_get(value_at(given, "driver_opts"), MTU_OPTION));
	uint32_t mtu = 0;
	struct error err;
	if (text_is_empty(text) || text_equal(text, "0") || count_parse(text, LEAST_MTU, MOST_MTU, &mtu, &err) == 0)
		return mtu;
	error_format_prefix(&err, MTU_OPTION " is ignored");
	ARRAY_PUSH(&stack->warnings, stack_sentence_about(stack, path, err.message));
	return 0;
}

static int read_network(struct stack *stack, const char *key, json_t *given, struct network *ret, struct error *err)
{
	AUTO_FREE char *path = xasprintf("networks.%s", key);
	const char *driver = text_or(text_at(given, "driver"), "overlay");
	json_t *encrypted = value_at(given, "driver_opts." ENCRYPTED_OPTION);
	json_t *pools = value_at(given, "ipam.config"), *pool = json_array_get(pools, 0);
	if (!text_equal(driver, "overlay") && !text_equal(driver, "bridge"))
		return stack_refuse(stack, path, err, "expected the driver overlay or bridge, not \"%.80s\"", driver);
	if (text_equal(network_name(stack, key), "bridge"))
		return stack_refuse(stack, path, err,
				    "the name bridge stands for the cluster's network default; add external: true");
	if (json_is_false(value_at(given, "enable_ipv4")) || json_array_size(pools) > 1)
		return stack_refuse(stack, path, err, "a network has one IPv4 subnet, and no IPv6");
	*ret = (struct network){ .name = xstrdup(network_name(stack, key)),
				 .subnet = copy_at(pool, "subnet"),
				 .internal = json_is_true(value_at(given, "internal")),
				 .encrypted = encrypted && encrypted_option_is_on(json_string_value(encrypted) ?: ""),
				 .mtu = read_mtu(stack, path, given) };
	add_pairs(value_at(given, "labels"), &ret->labels);
	return network_check(ret, err) < 0 ? stack_refuse(stack, path, err, "%s", err->message) : 0;
}

static void warn_of_external_encryption(struct stack *stack, const char *key, json_t *given)
{
	AUTO_FREE char *path = xasprintf("networks.%s.driver_opts", key);
	const char *sentence = "this key is ignored; an external network is encrypted only if it was made so";
	if (value_at(given, "driver_opts." ENCRYPTED_OPTION))
		ARRAY_PUSH(&stack->ignored, stack_sentence_about(stack, path, sentence));
}

int read_networks(struct stack *stack, struct services_put *put, struct error *err)
{
	const char *key;
	json_t *given, *networks = value_at(stack->config, "networks");
	json_object_foreach(networks, key, given) {
		bool is_used = false;
		ARRAY_EACH(definition, &put->services)
			is_used |= networking_attachment(definition->spec.networking,
							 network_meant_by(network_name(stack, key))) != NULL;
		if (is_used && json_is_true(value_at(given, "external")))
			warn_of_external_encryption(stack, key, given);
		else if (is_used && read_network(stack, key, given, ARRAY_ADD(&put->networks), err) < 0)
			return -EINVAL;
	}
	return 0;
}

bool host_networking_unpack(struct service_spec *spec)
{
	if (!spec->container || spec->networking)
		return false;
	spec->networking = TAKE(spec->container->host_networking) ?: NEW(struct networking);
	return true;
}

void host_networking_pack(struct service_spec *spec)
{
	struct networking *settings = TAKE(spec->networking);
	ARRAY_EACH(attachment, &settings->attachments)
		schema_clear(&attachment_schema, attachment);
	array_clear(&settings->attachments);
	if (spec->container && !schema_equal(&networking_schema, settings, &(struct networking){ .dns.count = 0 }))
		spec->container->host_networking = TAKE(settings);
	schema_free(&networking_schema, settings);
}

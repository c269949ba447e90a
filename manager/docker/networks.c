/* Networks, all of which have the scope of the swarm. */
#include "store/state/networks.h"

#include "manager/docker/emit.h"
#include "manager/docker/input.h"
#include "manager/docker/routes.h"
#include "proto/base/id.h"
#include "proto/base/json.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

/* What a client gave that has no effect here. It is shown back, since Ansible replaces a network that differs. */
static json_t *extras_of(const struct network *network)
{
	return json_loads(text_or(network->docker_extras, "{}"), 0, NULL);
}

static const char *driver_of(const json_t *extras)
{
	return text_or(member_text(extras, "Driver"), "overlay");
}

static void emit_options(struct buffer *out, const struct network *network, const json_t *extras)
{
	const char *key;
	json_t *value;
	emit_object(out, "Options");
	json_object_foreach(json_object_get(extras, "Options"), key, value)
		if (!text_equal(key, ENCRYPTED_OPTION))
			emit_pair(out, key, json_string_value(value));
	/* It is shown as it was given, unless a deploy has changed it since. */
	const char *encrypted = member_text(json_object_get(extras, "Options"), ENCRYPTED_OPTION);
	if (encrypted && encrypted_option_is_on(encrypted) == network->encrypted)
		emit_pair(out, ENCRYPTED_OPTION, encrypted);
	else if (network->encrypted)
		emit_pair(out, ENCRYPTED_OPTION, "");
	AUTO_FREE char *mtu = network->mtu != 0 ? xasprintf("%u", network->mtu) : NULL;
	emit_text_if_any(out, MTU_OPTION, mtu);
	emit_object_end(out);
}

static void emit_network(struct buffer *out, const char *id, const struct network *network, const json_t *extras)
{
	emit_object(out, NULL);
	emit_text(out, "Name", network->name);
	emit_text(out, "Id", id);
	emit_time(out, "Created", network->created_ms);
	emit_text(out, "Scope", "swarm");
	emit_text(out, "Driver", driver_of(extras));
	emit_bool(out, "EnableIPv6", false);
	emit_object(out, "IPAM");
	emit_text(out, "Driver", text_or(member_text(extras, "IPAM.Driver"), "default"));
	emit_tree(out, "Options", json_object_get(extras, "IPAM.Options"));
	emit_array(out, "Config");
	if (network->subnet) {
		emit_object(out, NULL);
		emit_text(out, "Subnet", network->subnet);
		emit_text_if_any(out, "IPRange", member_text(extras, "IPRange"));
		emit_text_if_any(out, "Gateway", member_text(extras, "Gateway"));
		if (json_object_get(extras, "AuxiliaryAddresses"))
			emit_tree(out, "AuxiliaryAddresses", json_object_get(extras, "AuxiliaryAddresses"));
		emit_object_end(out);
	}
	emit_array_end(out);
	emit_object_end(out);
	emit_bool(out, "Internal", network->internal);
	emit_bool(out, "Attachable", json_is_true(json_object_get(extras, "Attachable")));
	emit_bool(out, "Ingress", false);
	emit_raw(out, "ConfigFrom", "{\"Network\":\"\"}");
	emit_bool(out, "ConfigOnly", false);
	emit_raw(out, "Containers", "{}"); /* Docker lists only those of the engine that answers */
	emit_options(out, network, extras);
	emit_object_labels(out, "Labels", &network->header);
	emit_object_end(out);
}

static void emit_if_wanted(struct docker_exchange *exchange, uint64_t id)
{
	const filter_array *filters = exchange->data;
	const struct network *network = state_network(exchange->manager->state, id);
	if (!network || network->removed ||
	    !team_may_use_network(exchange->manager->state, docker_team(exchange), network) ||
	    !filters_match_id(filters, "id", id) || !filters_match_part(filters, "name", network->name) ||
	    !filters_match(filters, "scope", "swarm") || !filters_match(filters, "type", "custom") ||
	    !filters_match_labels(filters, "label", &network->labels, network->stack) ||
	    !filters_match_truth(filters, "dangling", leases_count(&exchange->manager->state->leases, id) == 0))
		return;
	json_auto_t *extras = extras_of(network);
	if (filters_match(filters, "driver", driver_of(extras)))
		emit_network(&exchange->out, id_text(id).text, network, extras);
}

void docker_network_list(struct docker_exchange *exchange)
{
	if (!docker_filters(exchange, "id name label scope driver type dangling"))
		return;
	id_array ids = { 0 };
	OBJECTS_EACH(network, network, &exchange->manager->state->networks)
		ARRAY_PUSH(&ids, network->id);
	docker_list(exchange, &ids, emit_if_wanted);
}

/* Finds the one that the path names, or refuses and returns NULL. */
static const struct network *find_named(struct docker_exchange *exchange)
{
	struct network *network = NULL;
	struct error err;
	int r = lookup_network(exchange->manager->state, exchange->name, &network, &err)
			?: team_check_network(exchange->manager->state, docker_team(exchange), network, &err);
	return docker_lookup_failed(exchange, "network", r, &err) ? NULL : network;
}

/* The CLI looks these up before it names them in a spec. Their ids are their names. */
static bool is_predefined(const char *name)
{
	return text_equal(name, "host") || text_equal(name, "bridge") || text_equal(name, "none");
}

static bool names_predefined(const struct docker_exchange *exchange)
{
	return is_predefined(exchange->name) && !state_network_named(exchange->manager->state, exchange->name);
}

void docker_network_inspect(struct docker_exchange *exchange)
{
	if (!text_equal(docker_argument(exchange, "scope") ?: "swarm", "swarm")) {
		docker_lookup_failed(exchange, "network", -ENOENT, NULL);
		return;
	}
	if (names_predefined(exchange)) {
		json_auto_t *extras = json_pack("{ss}", "Driver", exchange->name);
		emit_network(&exchange->out, exchange->name, &(struct network){ .name = exchange->name }, extras);
		docker_reply(exchange, HTTP_OK);
		return;
	}
	const struct network *network = find_named(exchange);
	if (!network)
		return;
	json_auto_t *extras = extras_of(network);
	emit_network(&exchange->out, id_text(network->id).text, network, extras);
	docker_reply(exchange, HTTP_OK);
}

struct network_reading {
	struct input in;
	json_t *extras;
	struct buffer ignored; /* the names of what has no effect */
};

static void note_ignored(struct network_reading *reading, const char *what)
{
	buffer_separate(&reading->ignored, ", ");
	buffer_add_text(&reading->ignored, what);
}

static void read_options(struct network_reading *reading, const json_t *body, struct network *ret)
{
	AUTO(labels_clear) label_array options = { 0 };
	input_labels(&reading->in, body, "Options", &options);
	json_auto_t *kept = json_object();
	struct error err;
	ARRAY_EACH(option, &options) {
		if (text_equal(option->key, ENCRYPTED_OPTION)) {
			ret->encrypted = encrypted_option_is_on(option->value);
			json_object_set_new(kept, option->key, json_string(option->value));
		} else if (!text_equal(option->key, MTU_OPTION)) {
			json_object_set_new(kept, option->key, json_string(option->value));
			note_ignored(reading, option->key);
		} else if (!text_equal(option->value, "0") &&
			   count_parse(option->value, LEAST_MTU, MOST_MTU, &ret->mtu, &err) < 0) {
			input_fail(&reading->in, MTU_OPTION ": %s", err.message);
		}
	}
	if (json_object_size(kept) > 0)
		json_object_set(reading->extras, "Options", kept);
}

/* Checks an address although it has no effect, since newer clients refuse a malformed one that is shown back. */
static void read_ignored_address(struct network_reading *reading, const json_t *pool, const char *key, bool has_prefix)
{
	const char *text = input_text(&reading->in, pool, key);
	if (!text)
		return;
	const char *slash = strchrnul(text, '/');
	AUTO_FREE char *address = xstrndup(text, (size_t)(slash - text));
	uint32_t number;
	struct error ignored;
	if (!ipv4_parse(address, &number) ||
	    (has_prefix ? !*slash || slash[1] == '0' || count_parse(slash + 1, 1, 32, &number, &ignored) < 0 : *slash))
		input_fail(&reading->in, "%s: expected an IPv4 %s", key, has_prefix ? "range" : "address");
	json_object_set_new(reading->extras, key, json_string(text));
	note_ignored(reading, key);
}

/* Returns the member as it is kept among the extras, or NULL if it is empty. */
static json_t *keep_pairs(struct network_reading *reading, const json_t *object, const char *key, const char *kept_as)
{
	AUTO(labels_clear) label_array pairs = { 0 };
	input_labels(&reading->in, object, key, &pairs);
	if (pairs.count == 0)
		return NULL;
	json_t *kept = json_object();
	ARRAY_EACH(pair, &pairs)
		json_object_set_new(kept, pair->key, json_string(pair->value));
	json_object_set_new(reading->extras, kept_as, kept);
	return kept;
}

static void read_auxiliary_addresses(struct network_reading *reading, const json_t *pool)
{
	json_t *kept = keep_pairs(reading, pool, "AuxiliaryAddresses", "AuxiliaryAddresses"), *address;
	const char *name;
	json_object_foreach(kept, name, address)
		if (!ipv4_parse(json_string_value(address), &(uint32_t){ 0 }))
			input_fail(&reading->in, "AuxiliaryAddresses: expected an IPv4 address for %.80s", name);
	if (kept)
		note_ignored(reading, "AuxiliaryAddresses");
}

static void read_addresses(struct network_reading *reading, const json_t *body, struct network *ret)
{
	struct input *in = &reading->in;
	const json_t *ipam = input_object(in, body, "IPAM"), *pools = input_array(in, ipam, "Config"),
		     *pool = json_array_get(pools, 0);
	if (json_is_false(input_member(body, "EnableIPv4")) || json_array_size(pools) > 1)
		input_fail(in, "a network has one IPv4 subnet, and no IPv6");
	if (pool && !json_is_object(pool))
		input_fail(in, "Config: expected objects in it");
	const char *subnet = input_text(in, pool, "Subnet");
	ret->subnet = subnet ? xstrdup(subnet) : NULL;
	read_ignored_address(reading, pool, "Gateway", false);
	read_ignored_address(reading, pool, "IPRange", true);
	read_auxiliary_addresses(reading, pool);
	const char *driver = text_or(input_text(in, ipam, "Driver"), "default");
	if (keep_pairs(reading, ipam, "Options", "IPAM.Options") || !text_equal(driver, "default")) {
		json_object_set_new(reading->extras, "IPAM.Driver", json_string(driver));
		note_ignored(reading, "the IPAM driver");
	}
	if (input_bool(in, body, "EnableIPv6"))
		note_ignored(reading, "EnableIPv6");
}

static void read_network(struct network_reading *reading, const json_t *body, struct network *ret)
{
	struct input *in = &reading->in;
	const char *driver = text_or(input_text(in, body, "Driver"), "overlay");
	ret->name = xstrdup(text_or(input_text(in, body, "Name"), ""));
	ret->stack = xstrdup(input_object_labels(in, body, &ret->labels));
	ret->internal = input_bool(in, body, "Internal");
	if (is_predefined(ret->name))
		input_fail(in, "%s is a pre-defined network and cannot be created", ret->name);
	if (text_equal(driver, "bridge"))
		json_object_set_new(reading->extras, "Driver", json_string(driver));
	else if (!text_equal(driver, "overlay"))
		input_fail(in, "expected the driver overlay or bridge, not \"%.80s\"", driver);
	if (input_bool(in, body, "Attachable"))
		json_object_set_new(reading->extras, "Attachable", json_true());
	if (input_bool(in, body, "Ingress"))
		input_fail(in, "Paddock publishes ports without an ingress network");
	if (input_bool(in, body, "ConfigOnly") || input_text(in, input_object(in, body, "ConfigFrom"), "Network"))
		input_fail(in, "Paddock has no networks that only hold a configuration");
	read_options(reading, body, ret);
	read_addresses(reading, body, ret);
	if (json_object_size(reading->extras) > 0)
		ret->docker_extras = must_have(json_dumps(reading->extras, JSON_COMPACT));
}

static void on_created(struct docker_exchange *exchange, const void *reply)
{
	const struct outcome *outcome = reply;
	if (outcome->changes.count == 0) {
		docker_fail(exchange, HTTP_CONFLICT, "a network with that name already exists");
		return;
	}
	emit_object(&exchange->out, NULL);
	emit_id(&exchange->out, "Id", docker_changed_id(outcome));
	emit_text(&exchange->out, "Warning", exchange->data);
	emit_object_end(&exchange->out);
	docker_reply(exchange, HTTP_CREATED);
}

void docker_network_create(struct docker_exchange *exchange)
{
	const struct state *state = exchange->manager->state;
	SCOPED(services_put, put);
	put.only_creates = true;
	struct network *network = ARRAY_ADD(&put.networks);
	json_auto_t *extras = json_object();
	struct network_reading reading = { .extras = extras };
	read_network(&reading, exchange->body, network);
	put.stack = xstrdup(network->stack);
	if (network->mtu != 0 && !cluster_is_at(state, CLUSTER_1_1))
		note_ignored(&reading, "the MTU, until every manager runs Paddock 1.1.0");
	exchange->data =
		reading.ignored.size > 0 ? xasprintf("Paddock ignores %s", buffer_text(&reading.ignored)) : NULL;
	exchange->free_data = free;
	buffer_clear(&reading.ignored);
	if (docker_failed(exchange, reading.in.code, &reading.in.err))
		return;
	/* Cluster version 1 drops `only_creates`. */
	const struct network *namesake = state_network_named(state, network->name);
	if (namesake && !namesake->removed)
		docker_fail(exchange, HTTP_CONFLICT, "network with name %s already exists", network->name);
	else
		docker_call(exchange, &(struct docker_call){ METHOD_SERVICES_PUT, &put, .on_reply = on_created });
}

void docker_network_remove(struct docker_exchange *exchange)
{
	if (names_predefined(exchange)) {
		docker_fail(exchange, HTTP_FORBIDDEN, "%s is a pre-defined network and cannot be removed",
			    exchange->name);
		return;
	}
	const struct network *network = find_named(exchange);
	if (!network)
		return;
	struct short_text id = id_text(network->id);
	struct removal removal = { { &(char *){ id.text }, 1 } };
	docker_call(exchange,
		    &(struct docker_call){ METHOD_NETWORKS_REMOVE, &removal, .on_reply = docker_reply_no_content,
					   .on_failure = docker_refuse_removal });
}

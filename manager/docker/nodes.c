#include "manager/docker/nodes.h"

#include "manager/docker/emit.h"
#include "manager/docker/input.h"
#include "manager/docker/routes.h"
#include "manager/peers/contact.h"
#include "manager/peers/links.h"
#include "proto/base/host_port.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/messages/messages.h"
#include "store/state/lookup.h"

/* One of Docker's nodes. For a manager without an agent, `node` is made up, and borrows its text. */
struct shown_node {
	struct node node;
	const struct manager_record *manager; /* may be NULL */
	bool has_agent;
};

uint64_t docker_node_of_manager(const struct state *state, const struct manager_record *record)
{
	const struct node_info *namesake = state_node_named(state, record->name);
	return namesake ? namesake->node.id : record->id;
}

size_t docker_node_count(const struct state *state)
{
	size_t count = HASH_COUNT(state->nodes);
	ARRAY_EACH(record, &state->managers)
		count += !state_node_named(state, record->name);
	return count;
}

char *docker_manager_host(const struct manager_record *record)
{
	struct address address;
	struct error ignored;
	return xstrdup(address_parse(record->address, &address, &ignored) == 0 ? address.host : "");
}

static bool find_by_id(const struct manager *manager, uint64_t id, struct shown_node *ret)
{
	const struct state *state = manager->state;
	const struct manager_record *record = state_manager(state, id);
	const struct node_info *info = record ? state_node_named(state, record->name) : state_node(state, id);
	if (info) {
		*ret = (struct shown_node){ .node = info->node, .has_agent = true };
		ARRAY_EACH(each, &state->managers)
			if (text_equal(each->name, info->node.name))
				ret->manager = each;
	} else if (record) {
		*ret = (struct shown_node){ .manager = record };
		ret->node.id = id;
		ret->node.name = record->name;
		ret->node.created_ms = record->joined_ms ?: state->cluster.created_ms;
		ret->node.role = NODE_MANAGER;
		ret->node.state = contact_reaches(manager, id) ? NODE_READY : NODE_DOWN;
		ret->node.availability = AVAILABILITY_DRAIN;
		ret->node.release = (char *)links_release_name(manager, id);
	}
	return info || record;
}

/* Finds the node that the path names, or refuses and returns false. */
static bool find_named(struct docker_exchange *exchange, struct shown_node *ret)
{
	const struct manager *manager = exchange->manager;
	uint64_t id;
	if (id_parse(exchange->name, &id) && find_by_id(manager, id, ret))
		return true;
	struct node_info *info = NULL;
	struct manager_record *record = NULL;
	struct error err, ignored;
	int r = resolve_node(manager->state, exchange->name, &info, &err);
	/* A manager's whole name wins over the start of a node's id. */
	if (lookup_manager(manager->state, exchange->name, &record, &ignored) == 0 &&
	    (r == -ENOENT || text_equal(record->name, exchange->name)))
		return find_by_id(manager, record->id, ret);
	return !docker_lookup_failed(exchange, "node", r, &err) && find_by_id(manager, info->node.id, ret);
}

static void emit_generic_resources(struct buffer *out, const offered_resource_array *resources)
{
	emit_array(out, "GenericResources");
	ARRAY_EACH(resource, resources) {
		for (size_t i = 0; i < MAX(resource->ids.count, 1); i++) {
			emit_object(out, NULL);
			emit_object(out, resource->ids.count > 0 ? "NamedResourceSpec" : "DiscreteResourceSpec");
			emit_text(out, "Kind", resource->kind);
			if (resource->ids.count > 0)
				emit_text(out, "Value", resource->ids.items[i]);
			else
				emit_number(out, "Value", resource->count);
			emit_object_end(out);
			emit_object_end(out);
		}
	}
	emit_array_end(out);
}

static void emit_description(struct buffer *out, const struct node *node)
{
	const struct node_description *description = &node->description;
	emit_object(out, "Description");
	emit_text(out, "Hostname", node->name);
	emit_object(out, "Platform");
	emit_text(out, "Architecture", description->arch);
	emit_text(out, "OS", text_or(description->os, "linux"));
	emit_object_end(out);
	emit_object(out, "Resources");
	emit_number(out, "NanoCPUs", description->cpus.count * NANO_PER_CPU - description->withheld_nano_cpus);
	emit_number(out, "MemoryBytes", description->memory_bytes);
	if (description->resources.count > 0)
		emit_generic_resources(out, &description->resources);
	emit_object_end(out);
	emit_object(out, "Engine");
	emit_text(out, "EngineVersion", node->release);
	emit_labels(out, "Labels", &description->labels);
	emit_raw(out, "Plugins", "[]");
	emit_object_end(out);
	emit_raw(out, "TLSInfo", "{}");
	emit_object_end(out);
}

static void emit_node(struct buffer *out, const struct manager *manager, const struct shown_node *shown)
{
	const struct node *node = &shown->node;
	emit_object(out, NULL);
	emit_header(out, &node->header);
	emit_object(out, "Spec");
	emit_labels(out, "Labels", &node->labels);
	emit_text(out, "Role", enum_name(node_role_names, node->role));
	emit_text(out, "Availability", enum_name(availability_names, node->availability));
	emit_object_end(out);
	emit_description(out, node);
	AUTO_FREE char *host = shown->has_agent ? NULL : docker_manager_host(shown->manager);
	emit_object(out, "Status");
	emit_text(out, "State", enum_name(node_state_names, node->state));
	emit_text(out, "Addr", host ?: node->description.address);
	emit_object_end(out);
	if (shown->manager) {
		emit_object(out, "ManagerStatus");
		emit_bool(out, "Leader", manager_status(manager).leader == shown->manager->id);
		emit_text(out, "Reachability",
			  contact_reaches(manager, shown->manager->id) ? "reachable" : "unreachable");
		emit_text(out, "Addr", shown->manager->address);
		emit_object_end(out);
	}
	emit_object_end(out);
}

static void emit_if_wanted(struct docker_exchange *exchange, uint64_t id)
{
	const filter_array *filters = exchange->data;
	struct shown_node shown;
	const struct node *node = &shown.node;
	if (find_by_id(exchange->manager, id, &shown) && filters_match_id(filters, "id", node->id) &&
	    filters_match_prefix(filters, "name", node->name) &&
	    filters_match(filters, "role", enum_name(node_role_names, node->role)) &&
	    filters_match(filters, "membership", "accepted") &&
	    filters_match_labels(filters, "label", &node->description.labels, NULL) &&
	    filters_match_labels(filters, "node.label", &node->labels, NULL))
		emit_node(&exchange->out, exchange->manager, &shown);
}

void docker_node_list(struct docker_exchange *exchange)
{
	const struct state *state = exchange->manager->state;
	const filter_array *filters = docker_filters(exchange, "id name role membership label node.label");
	if (!filters)
		return;
	const string_array *roles = filters_values(filters, "role");
	struct error err;
	for (size_t i = 0; roles && i < roles->count; i++)
		if (docker_failed(exchange, enum_parse(node_role_names, roles->items[i], &(int){ 0 }, &err), &err))
			return;
	id_array ids = { 0 };
	TABLE_EACH(info, state->nodes)
		ARRAY_PUSH(&ids, info->node.id);
	ARRAY_EACH(record, &state->managers)
		if (!state_node_named(state, record->name))
			ARRAY_PUSH(&ids, record->id);
	docker_list(exchange, &ids, emit_if_wanted);
}

void docker_node_inspect(struct docker_exchange *exchange)
{
	struct shown_node shown;
	if (!find_named(exchange, &shown))
		return;
	emit_node(&exchange->out, exchange->manager, &shown);
	docker_reply(exchange, HTTP_OK);
}

static int input_choice(struct input *in, const json_t *object, const char *key, const struct enum_name *names,
			int kept)
{
	const char *text = input_text(in, object, key);
	struct error err;
	for (const struct enum_name *row = names; text && row->name; row++)
		if (strcasecmp(row->name, text) == 0)
			return row->value;
	if (text && enum_parse(names, text, &kept, &err) < 0)
		input_fail(in, "%s: %s", key, err.message);
	return kept;
}

/* Turns a whole spec into the edits that lead to it. */
static void read_update(struct input *in, const json_t *spec, const struct node *node, struct node_update *ret)
{
	ret->node = xstrdup(id_text(node->id).text);
	ret->if_index = node->index;
	ret->availability = input_choice(in, spec, "Availability", availability_names, node->availability);
	ret->sets_availability = ret->availability != node->availability;
	if (input_choice(in, spec, "Role", node_role_names, node->role) != node->role)
		input_fail(in, "a node cannot be promoted or demoted: `paddock manager --join` adds a manager, and "
			       "`ctl node update --role` changes what constraints see");
	input_labels(in, spec, "Labels", &ret->add_labels);
	ARRAY_EACH(label, &node->labels)
		if (!labels_get(&ret->add_labels, label->key))
			ARRAY_PUSH(&ret->remove_labels, xstrdup(label->key));
}

/* Refuses an update that would set, change or remove a protected label, and says whether it did. */
static bool refuse_protected(struct docker_exchange *exchange, const struct node *node, const label_array *wanted)
{
	ARRAY_EACH(key, &exchange->manager->state->cluster.protected_labels) {
		const char *had = labels_get(&node->labels, *key), *value = labels_get(wanted, *key);
		if (!had == !value && text_equal(had, value))
			continue;
		docker_fail(exchange, HTTP_FORBIDDEN, "the label %s is protected; use `ctl node update %s %s%s %s`",
			    *key, value ? "--label-add" : "--label-rm", *key, value ? "=VALUE" : "", node->name);
		return true;
	}
	return false;
}

void docker_node_update(struct docker_exchange *exchange)
{
	struct shown_node shown;
	if (!find_named(exchange, &shown) || docker_is_stale(exchange, shown.node.index))
		return;
	SCOPED(node_update, update);
	struct input in = { 0 };
	read_update(&in, exchange->body, &shown.node, &update);
	if (!shown.has_agent && (update.sets_availability || update.add_labels.count > 0))
		input_fail(&in,
			   "%s is a manager without an agent of the same name, so it runs no tasks and takes no labels",
			   shown.node.name);
	if (docker_failed(exchange, in.code, &in.err) || refuse_protected(exchange, &shown.node, &update.add_labels))
		return;
	if (shown.has_agent)
		docker_call(exchange, &(struct docker_call){ METHOD_NODE_UPDATE, &update, .on_reply = docker_reply_ok,
							     .on_failure = docker_refuse_update });
	else
		docker_reply(exchange, HTTP_OK);
}

void docker_node_remove(struct docker_exchange *exchange)
{
	struct shown_node shown;
	if (!find_named(exchange, &shown))
		return;
	struct short_text id = id_text(shown.node.id);
	struct removal removal = { { &(char *){ id.text }, 1 }, docker_flag(exchange, "force") };
	if (shown.manager)
		docker_fail(exchange, HTTP_BAD_REQUEST,
			    "node %s is a cluster manager; remove it with `ctl manager rm`%s", shown.node.name,
			    shown.has_agent ? ", or only its agent with `ctl node rm`" : "");
	else if (shown.node.state != NODE_DOWN && !removal.force)
		docker_fail(exchange, HTTP_BAD_REQUEST, "node %s is not down and can't be removed", shown.node.name);
	else
		docker_call(exchange, &(struct docker_call){ METHOD_NODES_REMOVE, &removal, .on_reply = docker_reply_ok,
							     .on_failure = docker_refuse_removal });
}

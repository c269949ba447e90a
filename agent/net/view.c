#include "agent/net/view.h"

#include <ctype.h>

#include "proto/base/id.h"

static char *name_key(uint64_t network, const char *name)
{
	char *key = xasprintf("%s %s", id_text(network).text, name);
	for (char *at = key; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return key;
}

const struct known_name *view_name(const struct view *view, uint64_t network, const char *name)
{
	AUTO_FREE char *key = name_key(network, name);
	struct known_name *known;
	HASH_FIND_STR(view->names, key, known);
	return known;
}

static void add_name(struct view *view, const struct endpoint *endpoint, const char *name)
{
	struct known_name *known = (struct known_name *)view_name(view, endpoint->network, name);
	if (!known) {
		known = NEW(struct known_name);
		known->key = name_key(endpoint->network, name);
		HASH_ADD_KEYPTR(hh, view->names, known->key, strlen(known->key), known);
	}
	known->holders++;
	if (endpoint->serving)
		ARRAY_PUSH(&known->serving, endpoint->key);
}

static void remove_name(struct view *view, const struct endpoint *endpoint, const char *name)
{
	struct known_name *known = (struct known_name *)view_name(view, endpoint->network, name);
	assert(known);
	ARRAY_EACH(address, &known->serving) {
		if (*address == endpoint->key) {
			ARRAY_REMOVE(&known->serving, address);
			break;
		}
	}
	if (--known->holders > 0)
		return;
	TABLE_DELETE(view->names, known);
	array_clear(&known->serving);
	free(known->key);
	free(known);
}

void view_port_changed(struct view *view, struct known_port *port)
{
	if (!port->has_changed)
		ARRAY_PUSH(&view->changed_ports, port->key);
	port->has_changed = true;
}

static struct known_port *touch_port(struct view *view, const struct forward *forward)
{
	uint64_t key = (uint64_t)forward->protocol << 32 | forward->published;
	struct known_port *port = TABLE_FIND_ID(view->ports, key);
	if (!port) {
		port = NEW(struct known_port);
		*port = (struct known_port){ key, forward->protocol, forward->published };
		TABLE_ADD_ID(view->ports, key, port);
	}
	view_port_changed(view, port);
	return port;
}

void view_delete_port(struct view *view, struct known_port *port)
{
	TABLE_DELETE(view->ports, port);
	array_clear(&port->backends);
	array_clear(&port->answerers);
	free(port->host_rules);
	free(port->router_rules);
	free(port);
}

static void add_backend(struct view *view, struct backend backend)
{
	struct known_port *port = touch_port(view, &backend.forward);
	ARRAY_PUSH(&port->backends, backend);
}

static void remove_backend(struct view *view, uint64_t task, const struct forward *forward)
{
	struct known_port *port = touch_port(view, forward);
	ARRAY_EACH(backend, &port->backends) {
		if (backend->task == task) {
			ARRAY_REMOVE(&port->backends, backend);
			return;
		}
	}
}

/* Either may be NULL. */
static void replace_endpoint(struct view *view, struct known_endpoint *known, const struct endpoint *endpoint)
{
	if (view->endpoint_changed)
		view->endpoint_changed(view->data, known ? &known->endpoint : NULL, endpoint);
	if (known) {
		ARRAY_EACH(name, &known->endpoint.names)
			remove_name(view, &known->endpoint, *name);
		ARRAY_EACH(forward, &known->endpoint.ports)
			remove_backend(view, known->endpoint.task, forward);
		TABLE_DELETE(view->endpoints, known);
		schema_clear(&endpoint_schema, &known->endpoint);
		free(known);
	}
	if (!endpoint)
		return;
	known = NEW(struct known_endpoint);
	schema_copy(&endpoint_schema, &known->endpoint, endpoint);
	TABLE_ADD_ID(view->endpoints, endpoint.key, known);
	ARRAY_EACH(name, &endpoint->names)
		add_name(view, endpoint, *name);
	ARRAY_EACH(forward, &endpoint->ports)
		add_backend(view, (struct backend){ .task = endpoint->task,
						    .router = endpoint->router,
						    .forward = *forward,
						    .serving = endpoint->serving });
}

static bool forget(struct view *view, struct known_endpoint *known)
{
	if (known)
		replace_endpoint(view, known, NULL);
	return known != NULL;
}

bool view_learn(struct view *view, const struct network_news *news)
{
	bool has_changed = view->router != news->router;
	view->router = news->router;
	if (news->begins)
		TABLE_EACH(known, view->endpoints)
			known->is_doubted = true;
	if (news->left.count > 0)
		TABLE_EACH(known, view->endpoints)
			if (id_array_has(&news->left, known->endpoint.network))
				has_changed |= forget(view, known);
	ARRAY_EACH(key, &news->gone)
		has_changed |= forget(view, TABLE_FIND_ID(view->endpoints, *key));
	ARRAY_EACH(endpoint, &news->endpoints) {
		struct known_endpoint *known = TABLE_FIND_ID(view->endpoints, endpoint->key);
		bool is_same = known && schema_equal(&endpoint_schema, &known->endpoint, endpoint);
		if (is_same)
			known->is_doubted = false;
		else
			replace_endpoint(view, known, endpoint);
		has_changed |= !is_same;
	}
	if (news->completes)
		TABLE_EACH(known, view->endpoints)
			if (known->is_doubted)
				has_changed |= forget(view, known);
	return has_changed;
}

struct network_news view_as_news(const struct view *view)
{
	struct network_news news = { view->router };
	TABLE_EACH(known, view->endpoints)
		ARRAY_PUSH(&news.endpoints, known->endpoint);
	return news;
}

const struct endpoint *view_endpoint(const struct view *view, uint64_t key)
{
	const struct known_endpoint *known = TABLE_FIND_ID(view->endpoints, key);
	return known ? &known->endpoint : NULL;
}

struct member *view_add_member(struct view *view, uint64_t task, const struct task_network *network)
{
	struct member *member = NEW(struct member);
	member->task = task;
	schema_copy(&task_network_schema, &member->network, network);
	TABLE_ADD_ID(view->members, task, member);
	ARRAY_EACH(forward, &network->ports)
		if (!forward->is_ingress)
			add_backend(view, (struct backend){
						  .task = task, .router = 0, .forward = *forward, .serving = true });
	view_member_changed(view, member);
	return member;
}

void view_member_changed(struct view *view, const struct member *member)
{
	ARRAY_EACH(forward, &member->network.ports)
		touch_port(view, forward);
}

void view_remove_member(struct view *view, struct member *member)
{
	view_member_changed(view, member);
	ARRAY_EACH(forward, &member->network.ports)
		if (!forward->is_ingress)
			remove_backend(view, member->task, forward);
	TABLE_DELETE(view->members, member);
	schema_clear(&task_network_schema, &member->network);
	free(member);
}

const struct member *view_member_at(const struct view *view, uint32_t address)
{
	/* The newest: a task that the cluster has forgotten may still be stopping with the same address. */
	const struct member *found = NULL;
	TABLE_EACH(member, view->members)
		ARRAY_EACH(attachment, &member->network.attachments)
			if (attachment->address == address)
				found = member;
	return found;
}

const struct task_attachment *member_main_attachment(const struct member *member)
{
	ARRAY_EACH(attachment, &member->network.attachments)
		if (!attachment->internal)
			return attachment;
	return member->network.attachments.count > 0 ? member->network.attachments.items : NULL;
}

void view_clear(struct view *view)
{
	view->endpoint_changed = NULL;
	TABLE_EACH(member, view->members)
		view_remove_member(view, member);
	TABLE_EACH(known, view->endpoints)
		forget(view, known);
	TABLE_EACH(port, view->ports)
		view_delete_port(view, port);
	array_clear(&view->changed_ports);
}

/* Volumes. Docker's are those of one engine; here each name in the cluster is one, whose Status lists its nodes. */
#include "store/state/volumes.h"
#include "manager/docker/emit.h"
#include "manager/docker/input.h"
#include "manager/docker/routes.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/messages/views.h"

/* The driver option that says where a new volume goes. */
#define NODE_OPTION "node"

struct volume_listing {
	filter_array filters;
	ARRAY(struct volume_view) views; /* sorted by name once they have all come */
	unsigned status;                 /* of the answer about a single volume */
};

static void listing_free(void *data)
{
	struct volume_listing *listing = data;
	filters_clear(&listing->filters);
	ARRAY_EACH(view, &listing->views)
		schema_clear(&volume_view_schema, view);
	array_clear(&listing->views);
	free(listing);
}

static struct volume_listing *listing_begin(struct docker_exchange *exchange)
{
	exchange->free_data = listing_free;
	return exchange->data = NEW(struct volume_listing);
}

static void keep_view(struct docker_exchange *exchange, const void *view)
{
	struct volume_listing *listing = exchange->data;
	schema_copy(&volume_view_schema, ARRAY_ADD(&listing->views), view);
}

/* Where the views that share the name of `first` end. */
static const struct volume_view *end_of_name(const struct volume_listing *listing, const struct volume_view *first)
{
	const struct volume_view *view = first;
	while (view < listing->views.items + listing->views.count && text_equal(view->name, first->name))
		view++;
	return view;
}

static void emit_volume(struct buffer *out, const struct volume_view *first, const struct volume_view *end)
{
	emit_object(out, NULL);
	emit_text(out, "Name", first->name);
	emit_text(out, "Driver", "local");
	emit_text(out, "Scope", "local");
	emit_text(out, "Mountpoint", "");
	emit_time(out, "CreatedAt", first->created_ms);
	emit_labels(out, "Labels", &first->labels);
	emit_object(out, "Options");
	if (first->storage) {
		emit_text_if_any(out, "type", first->storage->type);
		emit_text_if_any(out, "device", first->storage->device);
		emit_text_if_any(out, "o", first->storage->options);
	}
	emit_object_end(out);
	emit_object(out, "Status");
	for (const struct volume_view *view = first; view < end; view++)
		if (!text_is_empty(view->node))
			emit_pair(out, view->node, view->state);
	emit_object_end(out);
	emit_object_end(out);
}

static void emit_if_wanted(struct docker_exchange *exchange, uint64_t at)
{
	const struct volume_listing *listing = exchange->data;
	const filter_array *filters = &listing->filters;
	const struct volume_view *first = &listing->views.items[at], *end = end_of_name(listing, first);
	/* Scripts remove dangling volumes, so one that a slot would come back to must not count as dangling. */
	bool dangles = true;
	for (const struct volume_view *view = first; view < end; view++)
		dangles &= view->slots.count == 0 && !view->storage && !text_equal(view->state, "in-use");
	if (filters_match_part(filters, "name", first->name) && filters_match(filters, "driver", "local") &&
	    filters_match_labels(filters, "label", &first->labels, NULL) &&
	    filters_match_truth(filters, "dangling", dangles))
		emit_volume(&exchange->out, first, end);
}

static int compare_views(const void *a, const void *b)
{
	const struct volume_view *first = a, *second = b;
	return strcmp(first->name, second->name) ?: COMPARE(first->created_ms, second->created_ms);
}

static void reply_with_all(struct docker_exchange *exchange, const void *reply)
{
	struct volume_listing *listing = exchange->data;
	ARRAY_SORT(&listing->views, compare_views);
	id_array firsts = { 0 };
	for (size_t i = 0; i < listing->views.count; i++)
		if (i == 0 || !text_equal(listing->views.items[i].name, listing->views.items[i - 1].name))
			ARRAY_PUSH(&firsts, i);
	buffer_add_text(&exchange->out, "{\"Volumes\":");
	docker_list_within(exchange, &firsts, emit_if_wanted, ",\"Warnings\":null}");
}

void docker_volume_list(struct docker_exchange *exchange)
{
	struct error err;
	int r = filters_parse(docker_argument(exchange, "filters"), "name label driver dangling",
			      &listing_begin(exchange)->filters, &err);
	if (!docker_failed(exchange, r, &err))
		docker_call(exchange, &(struct docker_call){ METHOD_VOLUME_LIST, &(struct query){ .all = false },
							     keep_view, reply_with_all });
}

static void reply_with_one(struct docker_exchange *exchange, const void *reply)
{
	struct volume_listing *listing = exchange->data;
	ARRAY_SORT(&listing->views, compare_views);
	emit_volume(&exchange->out, listing->views.items, listing->views.items + listing->views.count);
	docker_reply(exchange, listing->status);
}

static void refuse_for_volume(struct docker_exchange *exchange, int code, const char *message)
{
	if (code == -ENOENT)
		docker_fail(exchange, HTTP_NOT_FOUND, "get %.200s: no such volume", exchange->name);
	else
		docker_refuse(exchange, code, message);
}

static void show(struct docker_exchange *exchange, unsigned status)
{
	listing_begin(exchange)->status = status;
	struct query query = { .names = { &exchange->name, 1 } };
	docker_call(exchange,
		    &(struct docker_call){ METHOD_VOLUME_LIST, &query, keep_view, reply_with_one, refuse_for_volume });
}

void docker_volume_inspect(struct docker_exchange *exchange)
{
	show(exchange, HTTP_OK);
}

static void on_created(struct docker_exchange *exchange, const void *reply)
{
	show(exchange, HTTP_CREATED);
}

/* Docker would make it on the engine that was asked, so the default is the node that shares this manager's name. */
static const struct node_info *choose_node(struct input *in, const struct manager *manager, const char *named)
{
	const struct state *state = manager->state;
	const struct node_info *node = state_node_named(state, named ?: manager->identity.name);
	if (!node && !named && HASH_COUNT(state->nodes) == 1)
		node = state->nodes;
	if (!node && named)
		input_fail(in, "there is no node \"%.80s\"", named);
	else if (!node)
		input_fail(in, "a volume is on one node; name it with the driver option " NODE_OPTION "=NAME");
	return node;
}

void docker_volume_create(struct docker_exchange *exchange)
{
	const struct state *state = exchange->manager->state;
	SCOPED(volume_request, request);
	AUTO(labels_clear) label_array options = { 0 };
	struct input in = { 0 };
	exchange->name = xstrdup(text_or(input_text(&in, exchange->body, "Name"), id_text(id_random()).text));
	input_labels(&in, exchange->body, "Labels", &request.labels);
	input_labels(&in, exchange->body, "DriverOpts", &options);
	const char *named = labels_get(&options, NODE_OPTION);
	if (!text_equal(text_or(input_text(&in, exchange->body, "Driver"), "local"), "local") ||
	    input_member(exchange->body, "ClusterVolumeSpec"))
		input_fail(&in, "Driver: Paddock has only the volume driver local");
	if (options.count > (named ? 1 : 0))
		input_fail(&in, "DriverOpts: expected only " NODE_OPTION
				"; give the options of shared storage with the service's mount");
	/* As in Docker, making one that exists is no error. */
	bool exists = !named && objects_named(&state->volumes, exchange->name);
	const struct node_info *node = exists ? NULL : choose_node(&in, exchange->manager, named);
	if (docker_failed(exchange, in.code, &in.err))
		return;
	if (!node || state_volume(state, exchange->name, node->node.id)) {
		show(exchange, HTTP_CREATED);
		return;
	}
	request.action = VOLUME_CREATE;
	request.name = xstrdup(exchange->name);
	request.node = xstrdup(node->node.name);
	docker_call(exchange, &(struct docker_call){ METHOD_VOLUME_UPDATE, &request, .on_reply = on_created });
}

/* Here -ENOENT means that its node cannot be reached. With 404, a client would take the volume for gone. */
static void refuse_failed_removal(struct docker_exchange *exchange, int code, const char *message)
{
	docker_refuse(exchange, code == -ENOENT ? -EEXIST : code, message);
}

void docker_volume_remove(struct docker_exchange *exchange)
{
	struct volume_request request = { .action = VOLUME_FORGET, .name = exchange->name };
	struct volume *volume;
	struct error err;
	int r = lookup_volume(exchange->manager->state, &request, &volume, &err);
	if (r == -ENOENT && docker_flag(exchange, "force"))
		docker_reply(exchange, HTTP_NO_CONTENT);
	else if (r == -EINVAL)
		docker_fail(exchange, HTTP_CONFLICT,
			    "several nodes have a volume %.200s; remove each with `ctl volume rm --node`",
			    exchange->name);
	else if (r < 0)
		refuse_for_volume(exchange, r, err.message);
	else
		docker_call(exchange,
			    &(struct docker_call){ METHOD_VOLUME_REMOVE, &request, .on_reply = docker_reply_no_content,
						   .on_failure = refuse_failed_removal });
}

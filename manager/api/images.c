/* Asks agents about images: which ones their nodes have, and which digest a tag has now. */
#include "proto/messages/images.h"

#include "manager/api/api.h"
#include "manager/api/relay.h"
#include "manager/ca/secrets.h"
#include "proto/base/text.h"
#include "proto/messages/messages.h"
#include "proto/messages/views.h"
#include "proto/placement/suitability.h"
#include "store/state/documents.h"
#include "store/state/images.h"
#include "store/state/lookup.h"

enum { AGENT_PATIENCE_MS = 5000 };

struct gathering {
	uv_timer_t deadline;
	struct manager *manager;
	struct call *call; /* NULL once it has ended */
	ARRAY(struct question *) questions;
	unsigned open; /* unanswered questions; they may outlast the deadline */
};

struct question {
	struct gathering *gathering;
	uint64_t node;
	bool is_answered;
};

static void warn(struct call *call, const struct node_info *node, const char *why)
{
	AUTO_FREE char *warning = xasprintf("the images of %s are left out: %s", node->node.name, why);
	call_item(call, &(struct image_list){ .warnings = { &warning, 1 } });
}

static void end_listing(uv_timer_t *deadline)
{
	struct gathering *gathering = deadline->data;
	if (!gathering->call)
		return;
	ARRAY_EACH(question, &gathering->questions) {
		const struct node_info *node = state_node(gathering->manager->state, (*question)->node);
		if (node && !(*question)->is_answered)
			warn(gathering->call, node, "it did not answer in time");
	}
	call_reply(TAKE(gathering->call), NULL);
}

static void on_closed(uv_handle_t *deadline)
{
	struct gathering *gathering = deadline->data;
	ARRAY_EACH(question, &gathering->questions)
		free(*question);
	array_clear(&gathering->questions);
	free(gathering);
}

static void release(struct gathering *gathering)
{
	if (--gathering->open > 0)
		return;
	end_listing(&gathering->deadline);
	uv_close((uv_handle_t *)&gathering->deadline, on_closed);
}

static void add_once(string_array *list, const char *text)
{
	if (!text_listed(list, text))
		ARRAY_PUSH(list, xstrdup(text));
}

static void add_users(const struct node_info *node, struct image_view *view)
{
	text_replace(&view->node, node->node.name);
	string_array_clear(&view->services);
	NODE_TASKS_EACH(task, node) {
		const struct service *service = &task->service->service;
		if (!task_holds(&task->task) || !task->profile->spec.container ||
		    !text_equal(version_digest(service, task->task.version), view->digest))
			continue;
		add_once(&view->services, service->name);
		add_once(&view->names, task->profile->spec.container->image);
	}
}

static void on_listed(void *data, const struct relay_answer *answer)
{
	struct question *question = data;
	struct gathering *gathering = question->gathering;
	const struct node_info *node = state_node(gathering->manager->state, question->node);
	question->is_answered = true;
	if (gathering->call && node && answer->code < 0) {
		warn(gathering->call, node, answer->code == -ENOENT ? "it cannot be reached" : answer->message);
	} else if (gathering->call && node) {
		SCOPED(image_list, list);
		schema_copy(&image_list_schema, &list, answer->reply);
		string_array_clear(&list.warnings);
		ARRAY_EACH(view, &list.images)
			add_users(node, view);
		call_item(gathering->call, &list);
	}
	release(gathering);
}

static bool keeps_images(const struct node *node)
{
	return node->description.runs_containers && !node->description.simulated;
}

static void ask_for_list(struct gathering *gathering, const struct node_info *node)
{
	if (!keeps_images(&node->node))
		return;
	if (node->node.state == NODE_DOWN || node_version(&node->node) < CLUSTER_1_1) {
		warn(gathering->call, node,
		     node->node.state == NODE_DOWN ? "it is down"
						   : "that needs Paddock 1.1.0 on it and on every manager");
		return;
	}
	struct question *question = NEW(struct question);
	*question = (struct question){ gathering, node->node.id };
	ARRAY_PUSH(&gathering->questions, question);
	gathering->open++;
	relay_to_node(gathering->manager, node,
		      &(struct relay){ .method = METHOD_READ_IMAGES,
				       .body = &(struct name_request){ node->node.name },
				       .on_answer = on_listed,
				       .data = question });
}

void handle_image_list(struct manager *manager, struct call *call)
{
	const struct query *query = call->request;
	struct node_info *only = NULL;
	struct error err;
	if (query->node && api_failed(call, lookup_node(manager->state, query->node, &only, &err), &err))
		return;
	struct gathering *gathering = NEW(struct gathering);
	*gathering = (struct gathering){ .manager = manager, .call = call, .open = 1 };
	TABLE_EACH(node, manager->state->nodes)
		if (!only || node == only)
			ask_for_list(gathering, node);
	uv_update_time(manager->loop);
	uv_timer_init(manager->loop, &gathering->deadline);
	gathering->deadline.data = gathering;
	uv_timer_start(&gathering->deadline, end_listing, AGENT_PATIENCE_MS, 0);
	release(gathering);
}

/* Passes another manager's question on to our own agent. */
void handle_image_relay(struct manager *manager, struct call *call)
{
	const struct node_info *node =
		call->method == METHOD_READ_IMAGES
			? state_node_named(manager->state, ((const struct name_request *)call->request)->name)
			: state_node(manager->state, ((const struct image_lookup *)call->request)->node);
	if (!node)
		call_fail(call, -ENOENT, "there is no such node");
	else
		relay_to_node(manager, node,
			      &(struct relay){ .method = call->method,
					       .body = call->request,
					       .was_relayed = true,
					       .on_answer = relay_end_call,
					       .data = call });
}

static bool can_look_up(const struct node_info *node)
{
	return node && node->node.state == NODE_READY && keeps_images(&node->node) &&
	       node_version(&node->node) >= CLUSTER_1_1;
}

/* The login goes only to a node that has a task of the service, or could be given one. */
static const struct node_info *choose_node(const struct state *state, const struct service_info *service)
{
	SERVICE_TASKS_EACH(task, service)
		if (task_holds(&task->task) && can_look_up(task->node))
			return task->node;
	TABLE_EACH(node, state->nodes)
		if (can_look_up(node) && node_suits(service_profile(service), &node->node))
			return node;
	return NULL;
}

/* Without a login in the request, the service's own is used. */
static int fill_in_login(const struct manager *manager, const struct service_spec *spec, struct image_lookup *lookup,
			 struct error *err)
{
	if (!lookup->login && image_credentials(spec))
		lookup->login = xstrdup(image_credentials(spec)->name);
	if (!lookup->login || lookup->login_content.size > 0)
		return 0;
	const struct document *secret = state_document_named(manager->state, DOCUMENT_SECRET, lookup->login);
	if (!secret)
		return error_set(err, -ENOENT, "there is no secret \"%.80s\"", lookup->login);
	if (!manager_has_keys(manager))
		return error_set(err, -EAGAIN, KEYS_AWAITED);
	struct document_use use = { DOCUMENT_SECRET, secret->name, .content = bytes_copy(secret->content) };
	documents_unseal(&manager->identity, &(document_use_array){ &use, 1 });
	bytes_clear(&lookup->login_content);
	lookup->login_content = use.content;
	return 0;
}

static void ask_to_look_up(struct manager *manager, struct call *call, const struct node_info *node)
{
	struct image_lookup *lookup = call->request;
	lookup->node = node->node.id;
	relay_to_node(
		manager, node,
		&(struct relay){
			.method = METHOD_RESOLVE_IMAGE, .body = lookup, .on_answer = relay_end_call, .data = call });
}

/* Has a node ask the registry, with the caller's login. One with the role manager is preferred, as in Swarm. */
static void describe_image(struct manager *manager, struct call *call)
{
	const char *image = ((const struct image_lookup *)call->request)->image;
	if (image_is_file(image) || !image_name_is_valid(image)) {
		call_fail(call, -EINVAL, "invalid reference format: expected [REGISTRY/]NAME[:TAG][@DIGEST]");
		return;
	}
	const struct node_info *best = NULL;
	int best_rank = -1;
	TABLE_EACH(info, manager->state->nodes) {
		int rank = 2 * (info->node.role == NODE_MANAGER) + node_takes_tasks(&info->node);
		if (rank > best_rank && can_look_up(info)) {
			best = info;
			best_rank = rank;
		}
	}
	if (best)
		ask_to_look_up(manager, call, best);
	else
		call_fail(call, -ENOENT,
			  "no ready node runs Paddock 1.1.0 and containers, so none can ask the registry");
}

void handle_image_resolve(struct manager *manager, struct call *call)
{
	struct image_lookup *lookup = call->request;
	const struct service_info *service = state_service_named(manager->state, lookup->service);
	const struct service_spec *spec = service ? &service_current(&service->service)->spec : NULL;
	if (!cluster_is_at(manager->state, CLUSTER_1_1)) {
		call_fail(call, -EPROTONOSUPPORT, "looking a tag up beforehand needs Paddock 1.1.0 on every manager");
		return;
	}
	if (text_is_empty(lookup->service)) {
		describe_image(manager, call);
		return;
	}
	if (!spec || !spec->container || !text_equal(spec->container->image, lookup->image)) {
		call_reply(call, &(struct image_digest){ 0 });
		return;
	}
	const struct node_info *node = choose_node(manager->state, service);
	struct error err;
	if (api_failed(call,
		       node ? fill_in_login(manager, spec, lookup, &err)
			    : error_set(&err, -ENOENT, "no ready node that suits it runs Paddock 1.1.0 and containers"),
		       &err))
		return;
	ask_to_look_up(manager, call, node);
}

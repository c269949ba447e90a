/* Listings of services, tasks and nodes: which, and in what order. */
#include "manager/api/api.h"
#include "manager/api/readings.h"
#include "manager/api/views.h"
#include "manager/orchestrator/progress.h"

#include "proto/base/text.h"
#include "store/state/lookup.h"

typedef ARRAY(struct service_info *) service_array;
typedef ARRAY(struct node_info *) node_array;
typedef ARRAY(struct task_info *) task_array;

static int compare_services(const void *a, const void *b)
{
	return strverscmp((*(struct service_info *const *)a)->service.name,
			  (*(struct service_info *const *)b)->service.name);
}

static int compare_nodes(const void *a, const void *b)
{
	return strverscmp((*(struct node_info *const *)a)->node.name, (*(struct node_info *const *)b)->node.name);
}

/* By service and slot, the newest first. */
static int compare_tasks(const void *left, const void *right, void *state)
{
	const struct task_info *a = *(struct task_info *const *)left, *b = *(struct task_info *const *)right;
	int order = a->service == b->service ? 0 : compare_services(&a->service, &b->service);
	if (order == 0)
		order = COMPARE(a->task.slot, b->task.slot);
	if (order == 0 && a->task.pinned_node != b->task.pinned_node)
		order = strverscmp(text_or(view_node_name(state, &a->task), ""),
				   text_or(view_node_name(state, &b->task), ""));
	if (order == 0)
		order = COMPARE(b->task.created_ms, a->task.created_ms);
	return order != 0 ? order : COMPARE(a->task.id, b->task.id);
}

static int select_services(const struct state *state, const string_array *names, const char *stack, service_array *ret,
			   struct error *err)
{
	ARRAY_EACH(name, names) {
		int r = lookup_service(state, *name, ARRAY_ADD(ret), err);
		if (r < 0)
			return r;
	}
	if (names->count > 0)
		return 0;
	TABLE_EACH(service, state->services)
		if (!stack || text_equal(stack, service->service.stack))
			ARRAY_PUSH(ret, service);
	ARRAY_SORT(ret, compare_services);
	return stack ? lookup_stack(state, stack, err) : 0;
}

void handle_service_list(struct manager *manager, struct call *call)
{
	const struct query *query = call->request;
	AUTO_ARRAY service_array services = { 0 };
	struct error err;
	if (api_failed(call, select_services(manager->state, &query->names, query->stack, &services, &err), &err))
		return;
	ARRAY_EACH(info, &services) {
		const struct service *service = &(*info)->service;
		const struct service_version *current = service_current(service);
		if (!service->removed)
			call_item(call, &(struct service_view){ service->id, service->name, service->stack,
								service->mode, service_wanted(manager->state, *info),
								service_running(*info), current->number,
								current->spec.ports, service_completed(*info),
								service->rollout, current->created_ms, current->spec });
	}
	call_reply(call, NULL);
}

static int select_tasks(const struct state *state, const struct query *query, task_array *ret, struct error *err)
{
	int r = 0;
	for (size_t i = 0; r == 0 && i < query->names.count; i++)
		r = lookup_task(state, query->names.items[i], ARRAY_ADD(ret), err);
	if (query->names.count > 0)
		return r;
	AUTO_ARRAY service_array services = { 0 };
	struct node_info *node = NULL;
	r = select_services(state, &query->services, query->stack, &services, err);
	if (r == 0 && query->node)
		r = lookup_node(state, query->node, &node, err);
	if (r < 0)
		return r;
	ARRAY_EACH(service, &services)
		SERVICE_TASKS_EACH(task, *service)
			if ((query->all || !task_has_ended(&task->task)) &&
			    (!node || task->node == node || task->task.pinned_node == node->node.id))
				ARRAY_PUSH(ret, task);
	if (ret->count > 1)
		qsort_r(ret->items, ret->count, sizeof(struct task_info *), compare_tasks, (void *)state);
	return 0;
}

void handle_task_list(struct manager *manager, struct call *call)
{
	AUTO_ARRAY task_array tasks = { 0 };
	struct error err;
	if (api_failed(call, select_tasks(manager->state, call->request, &tasks, &err), &err))
		return;
	ARRAY_EACH(info, &tasks) {
		SCOPED(task_view, view);
		view_task(manager->state, *info, &view);
		if (((const struct query *)call->request)->names.count > 0)
			view_timeline(*info, &view.events);
		call_item(call, &view);
	}
	call_reply(call, NULL);
}

static bool is_measurable(const struct task_info *task)
{
	return task_holds(&task->task) && task->node->node.state == NODE_READY;
}

/* The tasks are selected anew, as the state may have changed while the readings came. */
static void list_task_stats(struct manager *manager, struct call *call, const struct readings *readings)
{
	AUTO_ARRAY task_array tasks = { 0 };
	struct error err;
	if (api_failed(call, select_tasks(manager->state, call->request, &tasks, &err), &err))
		return;
	ARRAY_EACH(each, &tasks) {
		const struct task_info *info = *each;
		const struct task *task = &info->task;
		const struct resources *usage = is_measurable(info) ? readings_find(readings, task->id) : NULL;
		call_item(call, &(struct task_stats){
					task->id, info->service->service.name, task->slot,
					(char *)view_node_name(manager->state, task), task->state, task->held.cpus,
					info->profile ? info->profile->spec.limits : (struct resources){ 0 },
					(struct resources *)usage });
	}
	call_reply(call, NULL);
}

void handle_task_stats(struct manager *manager, struct call *call)
{
	AUTO_ARRAY task_array tasks = { 0 };
	struct error err;
	if (api_failed(call, select_tasks(manager->state, call->request, &tasks, &err), &err))
		return;
	SCOPED(usage_request, request);
	ARRAY_EACH(task, &tasks)
		if (is_measurable(*task))
			ARRAY_PUSH(&request.of_tasks_on, (*task)->task.node);
	id_array_make_set(&request.of_tasks_on);
	readings_gather(manager, call, &request, list_task_stats);
}

/* `readings` may be NULL. */
static void list_nodes(struct manager *manager, struct call *call, const struct readings *readings)
{
	const struct query *query = call->request;
	AUTO_ARRAY node_array nodes = { 0 };
	struct error err;
	ARRAY_EACH(name, &query->names)
		if (api_failed(call, lookup_node(manager->state, *name, ARRAY_ADD(&nodes), &err), &err))
			return;
	if (query->names.count == 0) {
		TABLE_EACH(node, manager->state->nodes)
			ARRAY_PUSH(&nodes, node);
		ARRAY_SORT(&nodes, compare_nodes);
	}
	ARRAY_EACH(node, &nodes) {
		SCOPED(node_view, view);
		view_node(manager->state, *node, &view);
		if (readings && view.state == NODE_READY)
			view.usage = (struct resources *)readings_find(readings, view.id); /* borrowed */
		call_item(call, &view);
	}
	call_reply(call, NULL);
}

void handle_node_list(struct manager *manager, struct call *call)
{
	readings_gather(manager, call, &(struct usage_request){ .of_nodes = true }, list_nodes);
}

void handle_node_inspect(struct manager *manager, struct call *call)
{
	list_nodes(manager, call, NULL);
}

void handle_event_list(struct manager *manager, struct call *call)
{
	const struct event_request *request = call->request;
	ARRAY_EACH(event, &manager->state->events)
		if (event->number > request->after && event->time_ms >= request->since_ms)
			call_item(call, event);
	call_reply(call, NULL);
}

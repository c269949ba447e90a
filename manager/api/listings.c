/* Services, tasks and nodes as people see them. A view borrows what it can from the state. */
#include "manager/api/api.h"
#include "manager/orchestrator/progress.h"
#include "proto/base/clock.h"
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

static const char *node_name_of(const struct state *state, const struct task *task)
{
	const struct node_info *node = state_node(state, task->node != 0 ? task->node : task->pinned_node);
	return node ? node->node.name : NULL;
}

/* By service and slot, the newest first. */
static int compare_tasks(const void *left, const void *right, void *state)
{
	const struct task_info *a = *(struct task_info *const *)left, *b = *(struct task_info *const *)right;
	int order = a->service == b->service ? 0 : compare_services(&a->service, &b->service);
	if (order == 0)
		order = COMPARE(a->task.slot, b->task.slot);
	if (order == 0 && a->task.pinned_node != b->task.pinned_node)
		order = strverscmp(text_or(node_name_of(state, &a->task), ""),
				   text_or(node_name_of(state, &b->task), ""));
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
			call_item(call,
				  &(struct service_view){ service->id, service->name, service->stack, service->mode,
							  service_wanted(manager->state, *info), service_running(*info),
							  current->number, current->spec.ports, current->created_ms,
							  current->spec });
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
		const struct task *task = &(*info)->task;
		bool unheard = !task_has_ended(task) && task_is_on_down_node(*info) && !task->message;
		call_item(call, &(struct task_view){
					.id = task->id,
					.service = (*info)->service->service.name,
					.slot = task->slot,
					.node = (char *)node_name_of(manager->state, task),
					.state = task->state,
					.desired = task->desired,
					.message = unheard ? "its node is down" : (char *)task_message(*info),
					.named_resources = task->named_resources,
					.pid = task->pid,
					.cpus = task->cpus,
					.version = task->version,
					.exit_code = task->exit_code,
					.created_ms = task->created_ms,
					.started_ms = task->started_ms,
					.ended_ms = task->ended_ms,
				});
	}
	call_reply(call, NULL);
}

static int compare_ports(const void *left, const void *right)
{
	const struct port *a = left, *b = right;
	return a->published != b->published ? COMPARE(a->published, b->published) : COMPARE(a->protocol, b->protocol);
}

static void view_node(const struct state *state, const struct node_info *info, struct node_view *view)
{
	const struct node *node = &info->node;
	const struct node_description *machine = &node->description;
	const struct usage *usage = &info->usage;
	struct node_view borrowed = {
		.id = node->id,
		.name = node->name,
		.state = node->state,
		.availability = node->availability,
		.role = node->role,
		.address = machine->address,
		.enforcement = machine->enforcement,
		.memory_bytes = machine->memory_bytes,
		.active_tasks = usage->active,
		.os = machine->os,
		.arch = machine->arch,
		.reserved_cpus = machine->reserved_cpus,
		.shared_cpus = machine->shared_cpus,
		.reservations = { usage->shared_nano_cpus, usage->memory_bytes },
		.host_ports = usage->ports,
		.simulated = machine->simulated,
		.taints = node->taints,
		.resources = machine->resources,
		.resources_held = usage->resources,
		.topology = { machine->cpus.items, machine->cpus.count },
	};
	AUTO_FREE char *offered = borrowed.cpus = cpuset_text(info->offered_cpus);
	AUTO_FREE char *exclusive = borrowed.exclusive_cpus = cpuset_text(usage->exclusive_cpus);
	schema_copy(&node_view_schema, view, &borrowed);
	ARRAY_SORT(&view->host_ports, compare_ports);
	node_all_labels(node, &view->labels);
	ARRAY_EACH(record, &node->failures) {
		const struct service_info *service = state_service(state, record->service);
		uint32_t count = node_recent_failures(node, record->service, record->version, clock_wall_ms());
		if (service && count > 0)
			*ARRAY_ADD(&view->recent_failures) =
				(struct failure_view){ xstrdup(service->service.name), record->version, count };
	}
}

void handle_node_list(struct manager *manager, struct call *call)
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
		call_item(call, &view);
	}
	call_reply(call, NULL);
}

#include "store/state/state.h"

#include "store/state/legacy_reasons.h"

struct node_info *state_node(const struct state *state, uint64_t id)
{
	return TABLE_FIND_ID(state->nodes, id);
}

struct node_info *state_node_named(const struct state *state, const char *name)
{
	struct node_info *node;
	HASH_FIND(by_name, state->nodes_by_name, name, strlen(name), node);
	return node;
}

struct service_info *state_service(const struct state *state, uint64_t id)
{
	return TABLE_FIND_ID(state->services, id);
}

struct service_info *state_service_named(const struct state *state, const char *name)
{
	struct service_info *service;
	HASH_FIND(by_name, state->services_by_name, name, strlen(name), service);
	return service;
}

struct task_info *state_task(const struct state *state, uint64_t id)
{
	return id != 0 ? task_index_find(&state->tasks, id) : NULL;
}

struct task_info *first_task_from(const struct service_info *service)
{
	while (service && !service->tasks)
		service = service->hh.next;
	return service ? service->tasks : NULL;
}

struct manager_record *state_manager(const struct state *state, uint64_t id)
{
	ARRAY_EACH(manager, &state->managers)
		if (manager->id == id)
			return manager;
	return NULL;
}

struct receipt *state_receipt(const struct state *state, uint64_t id)
{
	return TABLE_FIND_ID(state->receipts, id);
}

struct context *state_context(const struct state *state, uint64_t id)
{
	return objects_find(&state->contexts, id);
}

struct stack_record *state_stack_named(const struct state *state, const char *name)
{
	return objects_named(&state->stacks, name);
}

const struct profile *service_profile(const struct service_info *service)
{
	return service->profiles.items[service->profiles.count - 1];
}

char *task_name(const struct task_info *task)
{
	const char *service = task->service->service.name;
	if (task->task.slot > 0)
		return xasprintf("%s.%u", service, task->task.slot);
	return task->node ? xasprintf("%s.%s", service, task->node->node.name) : xstrdup(service);
}

struct origin task_origin(const struct task_info *task)
{
	const struct service *service = &task->service->service;
	return service->origin ? *service->origin : (struct origin){ service->id, service->name, task->task.slot };
}

struct template_context task_template_context(const struct task_info *task, const struct node_info *node)
{
	struct origin origin = task_origin(task);
	return (struct template_context){ .service_id = origin.id,
					  .service = origin.name,
					  .labels = &task->profile->spec.labels,
					  .node = &node->node,
					  .task_id = task->task.id,
					  .slot = origin.slot };
}

const char *task_message(const struct task_info *task)
{
	bool shares_reason = !task->task.message && task->task.state == TASK_PENDING;
	return shares_reason ? task->service->service.waiting_message : task->task.message;
}

enum task_reason task_reason(const struct state *state, const struct task_info *task)
{
	if (!task->task.message && task->task.state == TASK_PENDING)
		return service_waiting_reason(state, task->service);
	return cluster_is_at(state, CLUSTER_1_1) ? (enum task_reason)task->task.reason
						 : legacy_reason_of(task->task.message);
}

enum task_reason service_waiting_reason(const struct state *state, const struct service_info *service)
{
	const char *message = service->service.waiting_message;
	return cluster_is_at(state, CLUSTER_1_1) && message ? (enum task_reason)service->service.waiting_reason
							    : legacy_reason_of(message);
}

void task_effective_qos(const struct state *state, const struct task_info *task, struct effective_qos *ret)
{
	const struct service_spec *spec = &task->profile->spec;
	effective_qos_make(&state->cluster.settings.qos, spec->qos, spec->core_sched, task_origin(task).name,
			   task->task.id, ret);
}

bool node_keeps_cookie_promise(const struct state *state, const struct node *node, const struct service_spec *spec)
{
	return node->description.core_sched != COOKIES_UNSUPPORTED ||
	       !qos_requires_cookie(&state->cluster.settings.qos, spec->qos, spec->core_sched);
}

bool task_is_on_down_node(const struct task_info *task)
{
	return task->node && task->node->node.state == NODE_DOWN;
}

bool task_awaits_restart(const struct task *task)
{
	return task->restart_asked_ms != 0 && task_is_active(task) && !task->is_outgoing;
}

bool task_is_serving(const struct task_info *task)
{
	return task_is_in_rotation(&task->task) && !task_is_on_down_node(task);
}

uint32_t node_recent_failures(const struct node *node, uint64_t service, uint32_t version, uint64_t now_ms)
{
	uint32_t count = 0;
	ARRAY_EACH(record, &node->failures)
		if (record->service == service && record->version == version)
			ARRAY_EACH(time_ms, &record->times_ms)
				count += *time_ms + FAILURE_WINDOW_MS > now_ms;
	return count;
}

int cluster_version_check(const struct state *state, uint32_t version, struct error *err)
{
	if (version <= state_release_version(state))
		return 0;
	return error_set(
		err, -EPROTONOSUPPORT,
		"the cluster is at version %u, and this release understands up to version %u; use a newer Paddock",
		version, state_release_version(state));
}

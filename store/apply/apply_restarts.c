/* `task restart`. It only marks the tasks, and the orchestrator replaces them as it would in an update. */
#include "proto/base/text.h"
#include "proto/placement/suitability.h"
#include "store/apply/apply.h"
#include "store/state/lookup.h"
#include "store/state/volumes.h"

/* Unlike task_name(), it names a global service's slot also while the task is pending. */
static char *slot_name(const struct state *state, const struct task_info *task)
{
	const struct node_info *node = state_node(state, task->task.pinned_node);
	return node ? xasprintf("%s.%s", task->service->service.name, node->node.name) : task_name(task);
}

static bool some_node_suits(const struct state *state, const struct service_info *service)
{
	TABLE_EACH(node, state->nodes)
		if (node_suits(service_profile(service), &node->node))
			return true;
	return false;
}

/* Refuses a task whose slot would get no successor, or one that is known to be broken. */
static int check_successor(const struct state *state, const struct task_info *info, struct error *err)
{
	const struct service *service = &info->service->service;
	const struct service_version *current = service_current(service);
	if (current->spec.schedule && !job_run_is_open(&service->run))
		return error_set(err, -EEXIST, "its run is over; `ctl service update --force %s` starts another",
				 service->name);
	if (service->rollout.state == ROLLOUT_PAUSED && info->task.version != current->number)
		return error_set(
			err, -EEXIST,
			"its successor would be of version %u, whose update is paused; roll back or resume first",
			current->number);
	const struct volume *home = task_holds(&info->task) ? volume_home(state, info) : NULL;
	uint64_t only_node = home ? home->node : info->task.pinned_node;
	const struct node_info *node = state_node(state, only_node);
	if (only_node != 0 && (!node || !node_suits(service_profile(info->service), &node->node)))
		return error_set(err, -EEXIST, "it can run only on %s, which takes no new task of its service",
				 node ? node->node.name : "a node that was removed");
	if (task_holds(&info->task) && !some_node_suits(state, info->service))
		return error_set(err, -EEXIST,
				 "no node takes a new task of its service; `ctl service explain %s` says why",
				 service->name);
	return 0;
}

static int check_task(const struct state *state, const struct task_info *info, struct error *err)
{
	const struct task *task = &info->task;
	if (apply_refuse_one_off(&info->service->service, err) < 0)
		return -EEXIST;
	if (info->service->service.removed || task->desired == DESIRED_REMOVE)
		return error_set(err, -EEXIST, "it is being removed");
	if (task_has_ended(task) && newest_in_slot(info->service, task->slot, task->pinned_node) != info)
		return error_set(err, -EEXIST, "that task was replaced already; give the slot's name for its newest");
	if (task->desired != DESIRED_RUNNING || task->is_outgoing)
		return error_set(err, -EEXIST, "it is being stopped or replaced already");
	const struct task_info *before = state_task(state, task->replaces);
	if (before && task_is_active(&before->task))
		return error_set(err, -EEXIST, "it has yet to take over from the slot's last task");
	if (task_holds(task) && task_is_on_down_node(info))
		return error_set(err, -EEXIST, "its node %s is down", info->node->node.name);
	return check_successor(state, info, err);
}

int apply_tasks_restart(struct applying *applying, void *payload, struct error *err)
{
	const struct tasks_restart *request = payload;
	struct state *state = applying->state;
	AUTO_ARRAY id_array ids = { 0 };
	ARRAY_EACH(name, &request->tasks) {
		struct task_info *info;
		int r = lookup_task(state, *name, &info, err);
		if (r < 0 && state_service_named(state, *name))
			return error_set(err, r,
					 "%s is a service; name one of its tasks, or restart them all with `ctl "
					 "service update --force %s`",
					 *name, *name);
		if (r < 0)
			return r;
		AUTO_FREE char *slot = slot_name(state, info);
		if (check_task(state, info, err) < 0)
			return error_prefix(err, -EEXIST, "cannot restart %s", slot);
		if (!id_array_has(&ids, info->task.id))
			ARRAY_PUSH(&ids, info->task.id);
	}
	ARRAY_EACH(id, &ids) {
		struct task_info *info = state_task(state, *id);
		tables_begin_task_change(info);
		info->task.restart_asked_ms = applying->now_ms;
		tables_end_task_change(state, info);
		tables_service_changed(state, info->service);
		AUTO_FREE char *slot = slot_name(state, info);
		outcome_add(applying->outcome, *id, slot, ACTION_RESTARTED);
	}
	return 0;
}

void apply_cancel_restarts(struct applying *applying, struct service_info *service, const char *why)
{
	if (service->restarts_waiting == 0)
		return;
	SERVICE_TASKS_EACH(info, service) {
		if (!task_awaits_restart(&info->task) || !task_is_serving(info))
			continue;
		tables_begin_task_change(info);
		info->task.restart_asked_ms = 0;
		task_add_event(&info->task, applying->now_ms, NOT_RESTARTED "%s", why);
		tables_end_task_change(applying->state, info);
	}
}

void apply_judge_successor(struct applying *applying, const struct task_info *ended)
{
	const struct task *task = &ended->task;
	const struct service *service = &ended->service->service;
	const struct service_spec *spec = &service_current(service)->spec;
	if (mode_is_job(service->mode) || task->replaces == 0 || spec->update.failure_action == FAILURE_CONTINUE ||
	    !apply_ended_too_soon(applying->state, task, &spec->restart, spec->update.monitor_ms))
		return;
	AUTO_FREE char *name = task_name(ended);
	AUTO_FREE char *why = xasprintf("the new %s did not stay up: %s", name, text_or(task->message, "it ended"));
	apply_cancel_restarts(applying, ended->service, why);
}

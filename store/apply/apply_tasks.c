/* Plans from the leader and statuses from agents. */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/legacy_reasons.h"
#include "store/state/networks.h"
#include "store/state/room.h"
#include "store/state/teams.h"
#include "store/state/volumes.h"

enum { FAILURES_KEPT = 64 };
/* No plan has this many, and a few bytes of a damaged one must not take all our memory. */
enum { MOST_TASKS_IN_RANGES = 1 << 17 };
enum { BINDINGS_FETCHED_TOGETHER = 16 };

static void set_message(struct task *task, const char *message)
{
	task->reason = REASON_NONE;
	free(task->message);
	task->message = text_is_empty(message) ? NULL : text_shorten(xstrdup(message), LONGEST_TASK_MESSAGE);
}

static void end_task(const struct applying *applying, struct task *task, int state)
{
	task->state = state;
	task->ended_ms = applying->now_ms;
	schema_free(&image_fetch_schema, TAKE(task->fetch));
}

static void forget_old_failures(struct node *node, uint64_t now_ms)
{
	for (size_t i = node->failures.count; i-- > 0;) {
		struct failure_record *record = &node->failures.items[i];
		while (record->times_ms.count >= FAILURES_KEPT ||
		       (record->times_ms.count > 0 && record->times_ms.items[0] + FAILURE_WINDOW_MS <= now_ms))
			ARRAY_REMOVE(&record->times_ms, record->times_ms.items);
		if (record->times_ms.count == 0) {
			schema_clear(&failure_record_schema, record);
			ARRAY_REMOVE(&node->failures, record);
		}
	}
}

static void note_failure(struct node *node, const struct task *task, uint64_t now_ms)
{
	forget_old_failures(node, now_ms);
	struct failure_record *record = NULL;
	ARRAY_EACH(each, &node->failures)
		if (each->service == task->service && each->version == task->version)
			record = each;
	if (!record) {
		record = ARRAY_ADD(&node->failures);
		*record = (struct failure_record){ task->service, task->version };
	}
	ARRAY_PUSH(&record->times_ms, now_ms);
}

/* Placement does not read a cookie's status, so the change is not announced. */
static void set_cookie(struct task *task, const struct cookie_status *status)
{
	schema_free(&cookie_status_schema, TAKE(task->cookie));
	if (!status)
		return;
	task->cookie = NEW(struct cookie_status);
	schema_copy(&cookie_status_schema, task->cookie, status);
	if (task->cookie->group.name)
		text_shorten(task->cookie->group.name, LONGEST_TASK_MESSAGE);
	if (task->cookie->unprotected)
		text_shorten(task->cookie->unprotected, LONGEST_TASK_MESSAGE);
}

static void set_health(struct applying *applying, struct task *task, const struct health_status *status)
{
	if (!status)
		return;
	/* Record an event when the verdict changes. The first pass needs none: the change to "running" shows it. */
	if (task->health ? task->health->passed != status->passed : !status->passed)
		task_add_event(task, applying->now_ms, "health check %s: %s", status->passed ? "passed" : "failed",
			       status->output);
	schema_free(&health_status_schema, task->health);
	task->health = NEW(struct health_status);
	schema_copy(&health_status_schema, task->health, status);
	text_shorten(task->health->output, LONGEST_CHECK_OUTPUT);
}

static void set_outgoing(struct state *state, uint64_t id, bool is_outgoing)
{
	struct task_info *info = state_task(state, id);
	if (!info || !task_is_active(&info->task))
		return;
	tables_begin_task_change(info);
	info->task.is_outgoing = is_outgoing;
	info->task.moves_to = is_outgoing ? info->task.moves_to : 0;
	info->task.restart_asked_ms = is_outgoing ? info->task.restart_asked_ms : 0;
	tables_end_task_change(state, info);
}

/* Lets the task that this one was to replace stay. Call it when an active task is about to end or be stopped. */
static void release_predecessor(struct applying *applying, const struct task_info *info, const char *why)
{
	struct task_info *before = state_task(applying->state, info->task.replaces);
	if (!task_is_active(&info->task) || !before || !task_is_active(&before->task))
		return;
	if (before->task.restart_asked_ms != 0)
		task_add_event(&before->task, applying->now_ms, NOT_RESTARTED "the new task did not take over: %s",
			       text_or(why, "it ended"));
	if (before->task.moves_to != 0) {
		AUTO_FREE char *name = task_name(before);
		free(info->service->service.move_failure);
		info->service->service.move_failure =
			text_shorten(xasprintf("%s stays where it is: %s", name, text_or(why, "its successor ended")),
				     LONGEST_TASK_MESSAGE);
	}
	set_outgoing(applying->state, before->task.id, false);
}

static void note_start(const struct applying *applying, struct task *task, const struct task_status *status)
{
	if (task->started_ms == 0 && (status->pid != 0 || status->state == TASK_RUNNING)) {
		task->pid = status->pid;
		task->started_ms = applying->now_ms;
	}
	if (status->state == TASK_RUNNING)
		task->ready_ms = applying->now_ms;
}

static void note_own_end(struct applying *applying, struct task_info *info)
{
	AUTO_FREE char *name = task_name(info);
	if (task_has_failed(&info->task))
		apply_event(applying, "task", name, "%s on %s: %s", enum_name(task_state_names, info->task.state),
			    info->node->node.name, text_or(info->task.message, ""));
	/* A slot's first failure keeps an event of its own. */
	if (task_has_failed(&info->task) && info->task.streak > 0)
		apply_fold_failure(applying, info->service->service.name);
	apply_judge_successor(applying, info);
	apply_task_failure(applying, info->service, &info->task, name);
}

/* Only from cluster version 2 does a status carry a fault. */
static void set_fault(struct applying *applying, struct task_info *info, const struct task_status *status)
{
	if (status->fault < REASON_UNHEALTHY || status->fault > REASON_STUCK || status->fault <= info->task.fault)
		return;
	const char *message = text_or(status->message, enum_name(task_reason_names, status->fault));
	tables_begin_task_change(info);
	info->task.fault = status->fault;
	task_add_event(&info->task, applying->now_ms, "%s", message);
	if (status->fault == REASON_STUCK) {
		AUTO_FREE char *name = task_name(info);
		set_message(&info->task, message);
		apply_event(applying, "task", name, "on %s %s", info->node->node.name, info->task.message);
	}
	tables_end_task_change(applying->state, info);
}

/* Only from cluster version 2 does a status carry a warning. Every later status repeats it. */
static void note_start_warning(struct applying *applying, struct task_info *info, const struct task_status *status)
{
	if (!status->start_warning || info->task.state >= TASK_STARTING)
		return;
	AUTO_FREE char *name = task_name(info);
	AUTO_FREE char *warning = text_shorten(xstrdup(status->start_warning), LONGEST_TASK_MESSAGE);
	task_add_event(&info->task, applying->now_ms, "warning: %s", warning);
	apply_event(applying, "task", name, "warning on %s: %s", info->node->node.name, warning);
}

void apply_task_status(struct applying *applying, struct node_info *node, const struct task_status *status)
{
	struct task_info *info = state_task(applying->state, status->id);
	/* An agent speaks only of its own tasks, and a task's state only advances. */
	if (!info || info->node != node || task_has_ended(&info->task) || status->state < info->task.state)
		return;
	struct task *task = &info->task;
	bool ends = task_state_is_final(status->state), was_wanted = task->desired == DESIRED_RUNNING;
	tables_touch_service(applying->state, info->service);
	set_cookie(task, ends ? NULL : status->cookie);
	set_health(applying, task, status->health);
	apply_pin(applying, info->service, task->version, status->image_digest, status->image_warning);
	apply_fetch_report(applying, info, status->fetch);
	if (!ends)
		apply_shrink_answer(applying, info, status->shrink);
	/* A task that was told to stop keeps the reason as its message, unless it then failed or completed. */
	if (was_wanted || (status->message && ends && status->state != TASK_SHUTDOWN))
		set_message(task, status->message);
	if (ends && status->reason >= REASON_OUT_OF_MEMORY)
		task->reason = status->reason;
	if (!ends)
		set_fault(applying, info, status);
	if (status->state == task->state)
		return;
	note_start_warning(applying, info, status);
	if (ends)
		release_predecessor(applying, info, status->message);
	info->is_reporting_start = status->state == TASK_STARTING || status->state == TASK_RUNNING;
	tables_begin_task_change(info);
	note_start(applying, task, status);
	task->state = status->state;
	apply_task_volumes(applying, info);
	if (ends) {
		end_task(applying, task, status->state);
		task->exit_code = status->exit_code;
		task->is_outgoing &= !was_wanted;
	}
	if (task_has_failed(task) && task->pinned_node == 0)
		note_failure(&node->node, task, applying->now_ms);
	tables_end_task_change(applying->state, info);
	if (was_wanted && (status->state == TASK_COMPLETE || task_has_failed(task)))
		note_own_end(applying, info);
}

void apply_task_orphaned(struct applying *applying, struct task_info *task)
{
	release_predecessor(applying, task, "its successor's node was removed");
	tables_begin_task_change(task);
	if (!task_has_ended(&task->task)) {
		AUTO_FREE char *message = xasprintf("its node %s was removed", task->node->node.name);
		end_task(applying, &task->task, TASK_ORPHANED);
		set_message(&task->task, message);
	}
	tables_set_task_node(task, NULL);
	tables_end_task_change(applying->state, task);
}

static void apply_desire(struct applying *applying, const struct desire *desire)
{
	struct task_info *info = state_task(applying->state, desire->task);
	if (!info || desire->desired <= info->task.desired)
		return;
	struct task *task = &info->task;
	if (desire->desired == DESIRED_REMOVE)
		apply_retire_one_off(applying, info->service);
	release_predecessor(applying, info, desire->message);
	tables_begin_task_change(info);
	if (task_is_active(task)) {
		set_message(task, desire->message);
		task->reason = desire->reason;
		task->is_outgoing = desire->is_for_successor;
	}
	if (task_is_active(task) && task->state != TASK_PENDING && desire->desired == DESIRED_SHUTDOWN) {
		AUTO_FREE char *name = task_name(info);
		task_add_event(task, applying->now_ms, "told to stop: %s",
			       text_or(desire->message, "no reason was given"));
		if (!desire->is_for_successor)
			apply_event(applying, "task", name, "is stopped: %s", text_or(desire->message, ""));
	}
	if (task_is_active(task) && task_holds(task) && cluster_is_at(applying->state, CLUSTER_1_1))
		task->stop_asked_ms = applying->now_ms;
	task->desired = desire->desired;
	if (task->state == TASK_PENDING)
		end_task(applying, task, TASK_SHUTDOWN);
	tables_end_task_change(applying->state, info);
}

static void apply_new_task(struct applying *applying, struct task *task)
{
	struct service_info *service = state_service(applying->state, task->service);
	if (!service || service->service.removed || task->version != service_current(&service->service)->number ||
	    task->run != service->service.run.number || task->state != TASK_PENDING || task->node != 0)
		return;
	task->id = applying_new_id(applying);
	task->created_ms = applying->now_ms;
	task->exit_code = NO_EXIT_CODE;
	service->service.has_started = true;
	set_outgoing(applying->state, task->replaces, true);
	tables_add_task(applying->state, task);
}

static void apply_new_ranges(struct applying *applying, const struct plan *plan)
{
	size_t made = 0;
	ARRAY_EACH(range, &plan->new_ranges) {
		for (uint32_t i = 0; i < range->count && made < MOST_TASKS_IN_RANGES; i++, made++) {
			struct task task = slot_range_task(range, range->first + i);
			apply_new_task(applying, &task);
		}
	}
}

/* Checks a binding without trusting the scheduler, so that nothing is given out twice or past a quota. */
static bool may_bind(const struct task_info *task, const struct node_info *node, const struct binding *binding)
{
	if (task->task.state != TASK_PENDING)
		return false;
	const struct service_spec *spec = &task->profile->spec;
	AUTO_CPUSET hwloc_bitmap_t cpus = binding->held.cpus ? cpuset_of(binding->held.cpus) : NULL;
	uint32_t count = cpus ? cpuset_count(cpus) : 0;
	return (spec->whole_cores ? count >= spec->exclusive_cpus : count == spec->exclusive_cpus) &&
	       room_fits(node, &node->allocated, spec) &&
	       room_has_holdings(node, &node->allocated, spec, &binding->held) &&
	       team_admits_task(task->service->team, spec, &binding->held);
}

static void nominate(struct task *task, uint64_t node, const id_array *victims)
{
	task->nominated_node = node;
	array_clear(&task->victims);
	ARRAY_EACH(victim, victims)
		ARRAY_PUSH(&task->victims, *victim);
}

bool apply_may_bind(const struct state *state, const struct task_info *task, const struct node_info *node,
		    const struct binding *binding)
{
	if (!node || !may_bind(task, node, binding) || networks_lacking(state, &task->profile->spec))
		return false;
	/* An earlier binding of this plan may have put a volume that this task shares on another node. */
	const struct volume *home = volume_home(state, task);
	return (!home || home->node == node->node.id) && !volume_being_erased(state, task, node);
}

void apply_bind(struct applying *applying, struct task_info *task, struct node_info *node, struct binding *binding)
{
	tables_begin_task_change(task);
	tables_set_task_node(task, node);
	networks_allot(applying->state, task);
	task->task.state = TASK_ASSIGNED;
	task->task.assigned_ms = applying->now_ms;
	apply_task_volumes(applying, task);
	task->task.moves_to = 0;
	if (task_message(task))
		task_add_event(&task->task, task->task.created_ms, "waited: %s", task_message(task));
	task_take_holdings(&task->task, &binding->held);
	nominate(&task->task, 0, &(id_array){ 0 });
	set_message(&task->task, NULL);
	tables_end_task_change(applying->state, task);
}

/* Binding mostly waits for memory. Asking for several bindings' records at once lets those waits overlap. */
static void prefetch_bindings(const struct state *state, const struct binding *bindings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct task_info *task = state_task(state, bindings[i].task);
		const struct node_info *node = state_node(state, bindings[i].node);
		if (!task || !node)
			continue;
		__builtin_prefetch(&task->task.state);
		__builtin_prefetch(&task->prev_on_node);
		__builtin_prefetch(&node->node.description.memory_bytes);
		__builtin_prefetch(&node->layout.general_count);
		__builtin_prefetch(node->allocated.versions.items);
		if (node->tasks)
			__builtin_prefetch(&node->tasks->prev_on_node);
	}
}

static void apply_bindings(struct applying *applying, binding_array *bindings)
{
	for (size_t i = 0, taken; i < bindings->count; i += taken) {
		struct binding *binding = &bindings->items[i];
		if (i % BINDINGS_FETCHED_TOGETHER == 0)
			prefetch_bindings(applying->state, binding,
					  MIN(BINDINGS_FETCHED_TOGETHER, bindings->count - i));
		struct task_info *task = state_task(applying->state, binding->task);
		struct node_info *node = state_node(applying->state, binding->node);
		taken = 1;
		if (task && task->service->gang_key)
			taken = apply_gang_bindings(applying, binding, bindings->count - i);
		else if (task && apply_may_bind(applying->state, task, node, binding))
			apply_bind(applying, task, node, binding);
	}
}

static void apply_note(struct applying *applying, const struct task_note *note)
{
	struct service_info *service = state_service(applying->state, note->id);
	if (service && service->waiting > 0) {
		text_replace(&service->service.waiting_message, note->message);
		service->service.waiting_reason = note->reason;
		tables_touch_service(applying->state, service);
	}
	bool has_codes = cluster_is_at(applying->state, CLUSTER_1_1);
	if (service && (has_codes ? note->reason : (int)legacy_reason_of(note->message)) == REASON_NEVER_FITS)
		tables_service_changed(applying->state, service);
	struct task_info *task = state_task(applying->state, note->id);
	if (!task || task->task.state != TASK_PENDING)
		return;
	set_message(&task->task, note->message);
	task->task.reason = note->reason;
	tables_touch_service(applying->state, task->service);
	if (note->nominated_node == 0 && task->task.nominated_node == 0)
		return; /* only the message has changed, which nothing acts on */
	tables_begin_task_change(task);
	nominate(&task->task, note->nominated_node, &note->victims);
	tables_end_task_change(applying->state, task);
}

int apply_plan(struct applying *applying, void *payload, struct error *err)
{
	struct plan *plan = payload;
	/* Drops a plan that was made from another state, since may_bind() cannot check placement rules. */
	if ((plan->generation != 0 || plan->bindings.count > 0) && plan->generation != applying->state->generation)
		return error_set(err, -EEXIST, "the state has moved since the plan was made");
	if (plan->news)
		apply_event(applying, "cluster", "cluster", "%s", plan->news);
	ARRAY_EACH(id, &plan->down_nodes) {
		struct node_info *node = state_node(applying->state, *id);
		if (node && node->node.state != NODE_DOWN) {
			apply_capacity_lost(applying, node, true);
			apply_event(applying, "node", node->node.name, "is down");
			apply_event_object(applying, node->node.id, EVENT_UPDATE, "down");
			node->node.state = NODE_DOWN;
			tables_node_changed(applying->state, node);
		}
	}
	ARRAY_EACH(desire, &plan->desires)
		apply_desire(applying, desire);
	ARRAY_EACH(task, &plan->new_tasks)
		apply_new_task(applying, task);
	apply_new_ranges(applying, plan);
	apply_bindings(applying, &plan->bindings);
	ARRAY_EACH(note, &plan->notes)
		apply_note(applying, note);
	ARRAY_EACH(id, &plan->fetches)
		apply_fetch_begin(applying, *id);
	ARRAY_EACH(verdict, &plan->verdicts)
		apply_verdict(applying, verdict);
	ARRAY_EACH(step, &plan->run_steps)
		apply_run_step(applying, step);
	return 0;
}

/* A service's versions, and the state of the update from one to the next. */
#include "proto/base/text.h"
#include "proto/placement/suitability.h"
#include "store/apply/apply.h"
#include "store/state/images.h"
#include "store/state/lookup.h"
#include "store/state/sizes.h"

enum { VERSIONS_KEPT = 100 };

static struct service_version *current_of(const struct service_info *info)
{
	return (struct service_version *)service_current(&info->service);
}

static bool has_live_task_of(const struct service_info *service, uint32_t version)
{
	SERVICE_TASKS_EACH(task, service)
		if (task->task.version == version && !task_has_ended(&task->task))
			return true;
	return false;
}

static void drop_old_versions(struct service_info *info)
{
	struct service *service = &info->service;
	for (size_t i = 0; i + VERSIONS_KEPT < service->versions.count;) {
		struct service_version *version = &service->versions.items[i];
		if (has_live_task_of(info, version->number) || version == service_last_good(&info->service)) {
			i++;
			continue;
		}
		schema_clear(&service_version_schema, version);
		ARRAY_REMOVE(&service->versions, version);
	}
}

static bool has_outdated_tasks(const struct service_info *info)
{
	SERVICE_TASKS_EACH(task, info)
		if (task_is_active(&task->task) && task->task.version != current_of(info)->number)
			return true;
	return false;
}

/* Marks the current version good if no update has judged it and its tasks work, so that a rollback can return to it. */
static void judge_on_leaving(struct service_info *info)
{
	struct service_version *current = current_of(info);
	bool works = false;
	SERVICE_TASKS_EACH(task, info)
		works |= task->task.version == current->number &&
			 (task->task.state == TASK_COMPLETE ||
			  (task_is_serving(task) && !mode_is_job(info->service.mode) && task->task.streak <= 1));
	bool is_empty = !mode_is_global(info->service.mode) && info->service.replicas == 0;
	if (current->verdict == VERDICT_NONE && (works || is_empty) && !has_outdated_tasks(info))
		current->verdict = VERDICT_GOOD;
}

bool apply_task_may_stay(const struct state *state, const struct task_info *task)
{
	const struct profile *next = service_profile(task->service);
	const struct node *node = task->node ? &task->node->node : NULL;
	return !node || (node_keeps_cookie_promise(state, node, &next->spec) && node_is_selected(next, node) &&
			 untolerated_taints(next, node, EFFECT_NO_EXECUTE, NULL) == 0);
}

/* The oldest version whose tasks may be kept. A forced update replaces all earlier tasks, even if another update
 * follows. */
static uint32_t oldest_acceptable(const struct service_info *info)
{
	const struct service_version *current = current_of(info);
	uint32_t oldest = 0;
	ARRAY_EACH(version, &info->service.versions)
		if (version->forced && (version == current || current->cause != CAUSE_ROLLBACK))
			oldest = version->number;
	return oldest;
}

/* Whether the task waits out a long restart delay that the new spec has shortened. */
static bool waits_too_long(const struct applying *applying, const struct task *task, const struct service_spec *next)
{
	return cluster_is_at(applying->state, CLUSTER_1_1) && task->state == TASK_PENDING &&
	       task->not_before_ms > task->created_ms + MAX(next->restart.delay_ms, LONG_RESTART_DELAY_MS);
}

void apply_task_goes_on(struct applying *applying, struct task_info *task)
{
	const struct profile *current = service_profile(task->service);
	const struct resources *had = &task->profile->spec.reservations, *has = &current->spec.reservations;
	bool is_resized = had->nano_cpus != has->nano_cpus || had->memory_bytes != has->memory_bytes;
	tables_begin_task_change(task);
	if (is_resized && task->task.held)
		holdings_resize(task->task.held, has);
	task->task.version = current->version;
	task->task.moves_to = 0;
	task->profile = current;
	task_add_event(&task->task, applying->now_ms, "goes on as version %u", current->version);
	tables_end_task_change(applying->state, task);
	if (is_resized)
		tables_room_changed(applying->state);
}

/* Tasks that the change need not restart become the new version's as they are. Returns how many are left to replace. */
static uint32_t carry_tasks_over(struct applying *applying, struct service_info *info)
{
	const struct profile *current = service_profile(info), *compared = NULL;
	uint32_t oldest = oldest_acceptable(info), left = 0;
	bool is_alike = false;
	struct resizing resizing = { 0 };
	SERVICE_TASKS_EACH(task, info) {
		if (!task_is_active(&task->task))
			continue;
		if (task->profile != compared)
			is_alike = task->task.version >= oldest &&
				   apply_specs_run_alike(applying->state, &task->profile->spec, &current->spec) &&
				   version_adopt_digest(&info->service, task->task.version);
		compared = task->profile;
		/* A task that has yet to pull is replaced for a new login, which ends its back-off. */
		bool needs_login = is_alike && task->task.state < TASK_STARTING &&
				   !specs_run_alike(&task->profile->spec, &current->spec);
		if (!is_alike || needs_login || waits_too_long(applying, &task->task, &current->spec) ||
		    !apply_task_may_stay(applying->state, task) || !apply_resize(applying, &resizing, task)) {
			left += !task->task.is_outgoing;
			continue;
		}
		apply_task_goes_on(applying, task);
	}
	array_clear(&resizing.held_nodes);
	id_array_make_set(&info->service.shrinking);
	return left;
}

static void complete_rollout(const struct applying *applying, struct rollout *rollout)
{
	rollout->state = ROLLOUT_COMPLETED;
	if (cluster_is_at(applying->state, CLUSTER_1_1))
		rollout->completed_ms = applying->now_ms;
}

static void begin_rollout(struct applying *applying, struct service_info *info, struct update_policy policy,
			  uint32_t floor)
{
	struct service *service = &info->service;
	free(TAKE(service->move_failure));
	array_clear(&service->room_made_for);
	free(TAKE(service->waiting_message));
	schema_clear(&rollout_schema, &service->rollout);
	apply_fetches_end(applying, info);
	apply_shrinks_end(applying, info);
	if (mode_is_job(service->mode))
		return;
	service->rollout = (struct rollout){ .state = ROLLOUT_UPDATING,
					     .is_rollback = current_of(info)->cause == CAUSE_ROLLBACK,
					     .policy = policy,
					     .started_ms = applying->now_ms,
					     .floor = floor };
	service->rollout.slots = carry_tasks_over(applying, info);
	if (service->rollout.slots == 0)
		complete_rollout(applying, &service->rollout);
}

void apply_new_version(struct applying *applying, struct service_info *info, struct service_version version)
{
	struct service *service = &info->service;
	/* A second update on top of an unfinished one must not settle for fewer running tasks than the first did. */
	uint32_t floor = MAX(info->serving, has_outdated_tasks(info) ? service->rollout.floor : 0);
	struct update_policy policy =
		version.cause == CAUSE_ROLLBACK ? current_of(info)->spec.rollback : version.spec.update;
	judge_on_leaving(info);
	version.number = current_of(info)->number + 1;
	version.created_ms = applying->now_ms;
	const struct label_sets *given = TAKE(version.label_sets);
	struct service_version copy;
	schema_copy(&service_version_schema, &copy, &version);
	copy.label_sets = apply_next_label_sets(given, current_of(info)->label_sets, &copy.spec.labels);
	const struct schedule *schedule = current_of(info)->spec.schedule;
	ARRAY_PUSH(&service->versions, copy);
	apply_schedule(applying, service, schedule);
	service->index = applying->state->index;
	tables_service_changed(applying->state, info);
	apply_service_labels(applying->state, service);
	apply_stamp(applying, &service->header);
	begin_rollout(applying, info, policy, floor);
	if (mode_is_job(service->mode))
		apply_gang_runs_again(applying, info);
	drop_old_versions(info);
	tables_service_changed(applying->state, info);
}

void apply_resume_update(struct applying *applying, struct service_info *info)
{
	struct rollout *rollout = &info->service.rollout;
	free(TAKE(rollout->message));
	rollout->state = ROLLOUT_UPDATING;
	rollout->started_ms = applying->now_ms;
	rollout->completed_ms = 0;
	rollout->failures = 0;
	current_of(info)->verdict = VERDICT_NONE;
	tables_service_changed(applying->state, info);
}

/* Marks every version with the current spec as rolled back, so that a later plain rollback does not return to it. */
static void roll_back(struct applying *applying, struct service_info *info, const struct service_version *target)
{
	struct service_version *current = current_of(info);
	bool differs = !schema_equal(&service_spec_schema, &target->spec, &current->spec);
	ARRAY_EACH(version, &info->service.versions)
		if (version->verdict != VERDICT_FAILED &&
		    (version == current ||
		     (differs && schema_equal(&service_spec_schema, &version->spec, &current->spec))))
			version->verdict = VERDICT_ROLLED_BACK;
	apply_new_version(applying, info,
			  (struct service_version){ .spec = target->spec,
						    .cause = CAUSE_ROLLBACK,
						    .copy_of = target->number,
						    .image_digest = target->image_digest,
						    .label_sets = target->label_sets,
						    .docker = target->docker });
	apply_virtual_ips(applying, &(service_list){ .items = &info, .count = 1 });
}

const struct service_version *apply_rollback_target(const struct service_info *info, uint32_t number)
{
	ARRAY_EACH(version, &info->service.versions)
		if (version->number == number)
			return version;
	return number == 0 ? service_last_good(&info->service) : NULL;
}

int apply_foresee_rollback(const struct state *state, const struct service_rollback *request, struct error *err)
{
	struct service_info *info;
	const struct service_version *target = lookup_service(state, request->service, &info, err) == 0
						       ? apply_rollback_target(info, request->version)
						       : NULL;
	if (!target)
		return 0;
	struct service_definition again = { .name = info->service.name, .spec = target->spec };
	return apply_foresee_manager_ports(state, &(struct services_put){ .services = { &again, 1 } }, err);
}

int apply_service_rollback(struct applying *applying, void *payload, struct error *err)
{
	const struct service_rollback *request = payload;
	struct service_info *info;
	int r = lookup_service(applying->state, request->service, &info, err)
			?: apply_check_index(&info->service, request->if_index, err);
	if (r < 0)
		return r;
	const struct service *service = &info->service;
	const struct service_version *target = apply_rollback_target(info, request->version);
	if (!target && request->version != 0)
		return error_set(err, -ENOENT, "%s has no version %u; see `ctl service history`", service->name,
				 request->version);
	if (!target)
		return error_set(
			err, -EEXIST,
			"%s has no earlier version that was good and differs from this one; choose one with --to",
			service->name);
	/*
	 * Checks the old spec's ports. The spec can be borrowed, since its ports are all chosen and nothing is written.
	 */
	struct service_definition again = { .name = service->name, .spec = target->spec };
	if (apply_choose_ports(applying->state, &(struct services_put){ .services = { &again, 1 } }, err) < 0)
		return -EEXIST;
	uint32_t number = target->number;
	bool is_there = target == current_of(info);
	if (!is_there)
		roll_back(applying, info, target);
	struct change *change = outcome_add(applying->outcome, service->id, service->name,
					    is_there ? ACTION_UNCHANGED : ACTION_ROLLED_BACK);
	change->version = current_of(info)->number;
	change->detail = is_there ? NULL : xasprintf("version %u is a copy of version %u", change->version, number);
	return 0;
}

static void fail_update(struct applying *applying, struct service_info *info)
{
	struct service *service = &info->service;
	struct rollout *rollout = &service->rollout;
	struct service_version *failed = current_of(info);
	const struct service_version *target =
		rollout->policy.failure_action == FAILURE_ROLLBACK ? service_last_good(&info->service) : NULL;
	failed->verdict = VERDICT_FAILED;
	rollout->state = ROLLOUT_PAUSED;
	apply_cancel_restarts(applying, info, "an update of its service failed");
	apply_fetches_end(applying, info);
	if (target)
		apply_event(applying, "service", service->name, "version %u failed, rolling back to version %u: %s",
			    failed->number, target->number, rollout->message);
	else
		apply_event(applying, "service", service->name, "version %u failed, pausing: %s", failed->number,
			    rollout->message);
	apply_event_object(applying, service->id, EVENT_UPDATE,
			   target                 ? "rollback_started"
			   : rollout->is_rollback ? "rollback_paused"
						  : "paused");
	tables_service_changed(applying->state, info);
	if (!target)
		return;
	char *cause = TAKE(rollout->message);
	roll_back(applying, info, target);
	rollout->message = cause;
}

/* Counts a failure of the update. It takes over the message. */
static void note_failure(struct rollout *rollout, char *message)
{
	free(rollout->message);
	rollout->message = text_shorten(message, LONGEST_TASK_MESSAGE);
	rollout->failures++;
}

bool apply_ended_too_soon(const struct state *state, const struct task *ended, const struct restart_policy *restart,
			  uint64_t monitor_ms)
{
	bool is_periodic = cluster_is_at(state, CLUSTER_1_1) && restart_is_periodic(restart);
	bool is_wrong = task_has_failed(ended) || (restart->condition == RESTART_ANY && !is_periodic);
	return is_wrong && (ended->ready_ms == 0 || ended->ended_ms <= ended->ready_ms + monitor_ms);
}

void apply_task_failure(struct applying *applying, struct service_info *info, const struct task *ended,
			const char *name)
{
	struct rollout *rollout = &info->service.rollout;
	const struct service_version *current = current_of(info);
	bool is_watched = ended->version == current->number && ended->created_ms >= current->created_ms;
	bool is_wrong =
		apply_ended_too_soon(applying->state, ended, &current->spec.restart, rollout->policy.monitor_ms);
	bool is_first_in_slot = ended->streak == 0 || rollout->failures == 0;
	if (rollout->state != ROLLOUT_UPDATING || !is_watched || !is_wrong || !is_first_in_slot)
		return;
	note_failure(rollout,
		     xasprintf("%s: %s", name, text_or(ended->message, enum_name(task_state_names, ended->state))));
	if (rollout_has_too_many_failures(rollout) && rollout->policy.failure_action != FAILURE_CONTINUE)
		fail_update(applying, info);
}

void apply_verdict(struct applying *applying, const struct verdict *verdict)
{
	struct service_info *info = state_service(applying->state, verdict->service);
	if (!info || info->service.rollout.state != ROLLOUT_UPDATING || current_of(info)->number != verdict->version)
		return;
	struct rollout *rollout = &info->service.rollout;
	if (verdict->failure) {
		note_failure(rollout, xstrdup(verdict->failure));
		fail_update(applying, info);
		return;
	}
	complete_rollout(applying, rollout);
	apply_shrinks_end(applying, info);
	current_of(info)->verdict = rollout_has_too_many_failures(rollout) ? VERDICT_FAILED : VERDICT_GOOD;
	apply_event(applying, "service", info->service.name, "version %u is rolled out, with %u failure%s",
		    verdict->version, rollout->failures, plural(rollout->failures));
	apply_event_object(applying, info->service.id, EVENT_UPDATE,
			   rollout->is_rollback ? "rollback_completed" : "completed");
	tables_service_changed(applying->state, info);
}

void apply_capacity_lost(struct applying *applying, const struct node_info *node, bool loses_tasks)
{
	if (node->node.state != NODE_READY || node->node.availability == AVAILABILITY_DRAIN)
		return;
	TABLE_EACH(info, applying->state->services) {
		/*
		 * Replicas that stay on a paused or tainted node still count, or the update would stop them with
		 * nowhere to start others.
		 */
		if (mode_is_global(info->service.mode) ? !node_takes_tasks(&node->node) : !loses_tasks)
			continue;
		uint32_t *floor = &info->service.rollout.floor;
		uint32_t lost =
			MAX(allocations_active_of(&node->allocated, info->service.id), info->waiting > 0 ? 1u : 0u);
		if (lost > 0 && *floor > 0 && info->service.rollout.state != ROLLOUT_COMPLETED) {
			*floor -= MIN(lost, *floor);
			tables_service_changed(applying->state, info);
		}
	}
}

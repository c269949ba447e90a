#include "manager/plan/preview.h"

#include "manager/orchestrator/orchestrator.h"
#include "manager/plan/planner.h"
#include "manager/views/endpoint_warnings.h"
#include "manager/views/progress.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "store/apply/commands.h"
#include "store/state/service_leases.h"
#include "store/state/sizes.h"
#include "store/state/snapshot.h"

/* An update takes a few rounds for each slot. After this many, the dry run shows how far it has come. */
enum { MOST_ROUNDS = 20000 };

struct dry_run {
	const struct state *before;
	struct state after;
	struct planner planner;
	id_array touched; /* tasks that an agent has yet to act on */
	uint64_t wall_ms, seed;
	struct outcome outcome;
};

static void on_task_changed(void *data, const struct task_info *task)
{
	struct dry_run *dry_run = data;
	planner_task_changed(&dry_run->planner, task);
	ARRAY_PUSH(&dry_run->touched, task->task.id);
}

static void on_service_changed(void *data, const struct service_info *service)
{
	planner_service_changed(&((struct dry_run *)data)->planner, service);
}

static void run(struct dry_run *dry_run, enum op op, const void *payload, struct outcome *ret)
{
	state_run(&dry_run->after, id_next(&dry_run->seed), op, payload, dry_run->wall_ms, ret);
}

static bool is_waited_for(const struct state *state, const struct service_info *job)
{
	TABLE_EACH(service, state->services)
		ARRAY_EACH(dependency, &service_profile(service)->spec.depends_on)
			if (dependency->condition == ON_COMPLETED && text_equal(dependency->service, job->service.name))
				return true;
	return false;
}

static void simulate_agents(struct dry_run *dry_run)
{
	AUTO_ARRAY id_array touched = dry_run->touched;
	dry_run->touched = (id_array){ 0 };
	ARRAY_EACH(id, &touched) {
		const struct task_info *info = state_task(&dry_run->after, *id);
		const struct image_fetch *fetch = info ? info->task.fetch : NULL;
		if (!info || !task_holds(&info->task) || task_is_on_down_node(info) ||
		    (task_is_serving(info) && !task_awaits_shrink(info) && (!fetch || fetch->state != FETCH_RUNNING)))
			continue;
		bool completes =
			mode_is_job(info->service->service.mode) && is_waited_for(&dry_run->after, info->service);
		struct task_status status = { *id,
					      info->task.desired != DESIRED_RUNNING ? TASK_SHUTDOWN
					      : completes                           ? TASK_COMPLETE
										    : TASK_RUNNING,
					      .pid = 1,
					      .fetch = &(struct image_fetch){ fetch ? fetch->id : 0, FETCH_DONE } };
		/* Only its agent knows what a task uses, so a lower memory limit is taken to fit. */
		struct shrink_answer fits = { task_assigned_size(info).shrinks_to };
		status.shrink = fits.version != 0 ? &fits : NULL;
		/* It poses as the next report of the node's session, since `apply` takes no other. */
		const struct node *node = &info->node->node;
		struct node_report report = { .node = node->id,
					      .statuses = { &status, 1 },
					      .session = node->session,
					      .number = node->report_number + 1 };
		run(dry_run, OP_NODE_REPORT, &report, NULL);
	}
}

/* Keeps tolerations from running out, since the evictions that follow would be no part of this change. */
static void stop_taint_timers(struct state *state)
{
	TABLE_EACH(node, state->nodes)
		ARRAY_EACH(taint, &node->node.taints)
			taint->added_ms = UINT64_MAX / 2;
}

/* Keeps schedules from coming due, for the same reason. */
static void stop_schedules(struct state *state)
{
	TABLE_EACH(service, state->services)
		service->service.run.handled_ms = UINT64_MAX / 2;
}

/* Plans and applies until nothing is left to do. Returns false if that takes too many rounds. */
static bool simulate(struct dry_run *dry_run)
{
	stop_taint_timers(&dry_run->after);
	stop_schedules(&dry_run->after);
	STATE_TASKS_EACH(task, &dry_run->after)
		ARRAY_PUSH(&dry_run->touched, task->task.id);
	for (unsigned rounds = 0; rounds < MOST_ROUNDS; rounds++) {
		simulate_agents(dry_run);
		SCOPED(plan, plan);
		/* The monotonic clock stands still, so no node falls silent. */
		planner_plan(&dry_run->planner, &dry_run->after, 0, dry_run->wall_ms, &plan);
		/* Stop when an update fails, since its rollback would hide the cause. */
		bool is_given_up = false;
		ARRAY_EACH(verdict, &plan.verdicts)
			is_given_up |= verdict->failure != NULL;
		bool rests = plan_size(&plan) == 0 && planner_is_at_rest(&dry_run->planner, dry_run->wall_ms);
		if (is_given_up || (rests && dry_run->planner.first_timer_ms > UINT64_MAX / 4))
			return true;
		if (plan_size(&plan) > 0)
			run(dry_run, OP_PLAN, &plan, NULL);
		else if (rests)
			dry_run->wall_ms = MAX(dry_run->planner.first_timer_ms, dry_run->wall_ms + 1);
	}
	return false;
}

static json_t *fields_of(const struct state *state, const struct service_info *info, bool is_compared)
{
	if (!info || info->service.removed)
		return json_object();
	json_t *json = schema_to_brief_json(&service_spec_schema, &service_current(&info->service)->spec);
	/* For a new service, leave out the policies that are only the defaults. */
	const struct service_spec *spec = &service_current(&info->service)->spec;
	if (!is_compared && schema_equal(&update_policy_schema, &spec->update, &DEFAULT_UPDATE_POLICY))
		json_object_del(json, "update_config");
	if (!is_compared && schema_equal(&update_policy_schema, &spec->rollback, &DEFAULT_UPDATE_POLICY))
		json_object_del(json, "rollback_config");
	if (!mode_is_global(info->service.mode))
		json_object_set_new(json, "replicas", json_integer(info->service.replicas));
	if (info->service.mode != MODE_REPLICATED)
		json_object_set_new(json, "mode", json_string(enum_name(service_mode_names, info->service.mode)));
	if (info->service.team)
		json_object_set_new(json, "team", json_string(info->service.team));
	bool wants_virtual_ips = service_wants_virtual_ips(&info->service, &state->cluster.settings);
	if (is_compared || info->service.endpoint_mode != ENDPOINT_UNSTATED)
		json_object_set_new(json, "endpoint_mode", json_string(wants_virtual_ips ? "vip" : "dnsrr"));
	return json;
}

static bool is_placed_and_active(const struct task_info *task)
{
	return task && task->node && task_is_active(&task->task);
}

/* Each of these is given a task, and the same task in the other state, which may be NULL. */
static bool is_stopped(const struct task_info *before, const struct task_info *after)
{
	return is_placed_and_active(before) && !is_placed_and_active(after);
}

static bool is_started(const struct task_info *after, const struct task_info *before)
{
	bool has_just_run = after->node && after->task.state == TASK_COMPLETE && !before;
	return has_just_run || (is_placed_and_active(after) && !is_placed_and_active(before));
}

static bool is_resized(const struct task_info *before, const struct task_info *after)
{
	return is_placed_and_active(before) && is_placed_and_active(after) &&
	       specs_differ_in_size(&before->profile->spec, &after->profile->spec);
}

/* Counts, by node, the service's tasks of which `holds` is true. */
static void add_shares(const struct service_info *service, const struct state *other,
		       bool (*holds)(const struct task_info *, const struct task_info *), node_share_array *shares)
{
	json_auto_t *counts = json_object();
	const char *node;
	for (const struct task_info *task = service ? service->tasks : NULL; task; task = task->next_in_service) {
		if (!holds(task, state_task(other, task->task.id)))
			continue;
		node = task->node->node.name;
		json_object_set_new(counts, node, json_integer(json_integer_value(json_object_get(counts, node)) + 1));
	}
	json_t *count;
	json_object_foreach(counts, node, count)
		*ARRAY_ADD(shares) = (struct node_share){ xstrdup(node), (uint32_t)json_integer_value(count) };
}

/* A digest that is yet to be looked up shows as no change. */
static void add_digest_change(const struct service_info *before, const struct service_info *after,
			      field_change_array *changes)
{
	const char *from = before ? service_current(&before->service)->image_digest : NULL;
	const char *to = after ? service_current(&after->service)->image_digest : NULL;
	if (from && to && !text_equal(from, to))
		*ARRAY_ADD(changes) = (struct field_change){ xstrdup("image_digest"), xasprintf("\"%s\"", from),
							     xasprintf("\"%s\"", to) };
}

static struct service_preview describe(const struct dry_run *dry_run, const struct change *change)
{
	const struct service_info *before = state_service(dry_run->before, change->id),
				  *after = state_service(&dry_run->after, change->id);
	struct service_preview service = { xstrdup(change->name), change->action };
	json_auto_t *from = fields_of(dry_run->before, before, true);
	json_auto_t *to = fields_of(&dry_run->after, after, before != NULL);

	if (change->action != ACTION_REMOVED)
		field_changes_add(from, to, &service.fields);
	add_digest_change(before, after, &service.fields);
	add_shares(after, dry_run->before, is_started, &service.starts);
	add_shares(before, &dry_run->after, is_stopped, &service.stops);
	add_shares(before, &dry_run->after, is_resized, &service.resizes);
	for (const struct task_info *task = after ? after->tasks : NULL; task; task = task->next_in_service)
		if (task->task.state == TASK_PENDING && service.waiting++ == 0)
			service.reason = xstrdup(text_or(task_message(task), ""));
	if (after && !after->service.removed && mode_is_global(after->service.mode) &&
	    service_wanted(&dry_run->after, after) == 0)
		service.reason = xstrdup("no node suits it");
	return service;
}

static void describe_all(const struct dry_run *dry_run, struct preview *ret)
{
	AUTO_ARRAY id_array in_stack = { 0 };
	ARRAY_EACH(change, &dry_run->outcome.changes) {
		ARRAY_PUSH(&ret->services,
			   change->kind ? ((struct service_preview){ xasprintf("%s %s", change->kind, change->name),
								     change->action })
					: describe(dry_run, change));
		ARRAY_PUSH(&in_stack, change->id);
	}
	id_array_make_set(&in_stack);
	TABLE_EACH(other, dry_run->before->services) {
		if (id_set_has(&in_stack, other->service.id) || other->service.removed)
			continue;
		struct service_preview service =
			describe(dry_run, &(struct change){ other->service.id, other->service.name });
		if (service.stops.count > 0)
			ARRAY_PUSH(&ret->services, service);
		else
			schema_clear(&service_preview_schema, &service);
	}
	ARRAY_EACH(warning, &dry_run->outcome.warnings)
		ARRAY_PUSH(&ret->warnings, xstrdup(*warning));
}

int preview_deploy(const struct state *state, const struct services_put *put, uint64_t wall_ms, struct preview *ret,
		   struct error *err)
{
	struct dry_run dry_run = { state, .wall_ms = wall_ms, .seed = wall_ms };
	dry_run.after.observer = (struct state_observer){ &dry_run, on_task_changed, on_service_changed };
	planner_set_term(&dry_run.planner, 1);
	struct buffer snapshot = { 0 };
	state_save(state, &snapshot);
	int r = state_restore(&dry_run.after, 0, buffer_view(&snapshot), err);
	buffer_clear(&snapshot);
	if (r == 0)
		run(&dry_run, OP_SERVICES_PUT, put, &dry_run.outcome);
	if (dry_run.outcome.status != STATUS_OK)
		r = error_set(err, status_to_code(dry_run.outcome.status), "%s", dry_run.outcome.message);
	if (r == 0 && !simulate(&dry_run))
		ARRAY_PUSH(&ret->warnings, xstrdup("the change is too long to preview in full; this is how it begins"));
	if (r == 0) {
		describe_all(&dry_run, ret);
		endpoint_warnings_add(state, put, &ret->warnings);
	}
	planner_set_term(&dry_run.planner, 0);

	state_clear(&dry_run.after);
	array_clear(&dry_run.touched);
	schema_clear(&outcome_schema, &dry_run.outcome);
	return r;
}

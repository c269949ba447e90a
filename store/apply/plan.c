#include "store/apply/plan.h"

static const struct field desire_fields[] = {
	FIELD(desire, 1, task, KIND_ID),
	FIELD(desire, 2, desired, KIND_ENUM, .names = desired_state_names),
	FIELD(desire, 3, message, KIND_STRING, .optional = true),
	FIELD(desire, 4, is_for_successor, KIND_BOOL),
	FIELD(desire, 5, reason, KIND_ENUM, .names = task_reason_names, .since = CLUSTER_1_1, .advisory = true),
};
const struct schema desire_schema = SCHEMA(desire, desire_fields);

static const struct field verdict_fields[] = {
	FIELD(verdict, 1, service, KIND_ID),
	FIELD(verdict, 2, version, KIND_U32),
	FIELD(verdict, 3, failure, KIND_STRING, .optional = true),
};
const struct schema verdict_schema = SCHEMA(verdict, verdict_fields);

static const struct enum_name run_action_names[] = {
	{ RUN_START, "start", .since = CLUSTER_1_1 },
	{ RUN_SKIP, "skip", .since = CLUSTER_1_1 },
	{ RUN_END, "end", .since = CLUSTER_1_1 },
	{ RUN_FAULT, "fault", .since = CLUSTER_1_1 },
	{ 0 },
};

static const struct field run_step_fields[] = {
	FIELD(run_step, 1, service, KIND_ID, .since = CLUSTER_1_1),
	FIELD(run_step, 2, action, KIND_ENUM, .names = run_action_names, .since = CLUSTER_1_1),
	FIELD(run_step, 3, number, KIND_U32, .since = CLUSTER_1_1),
	FIELD(run_step, 4, handled_ms, KIND_TIME, .since = CLUSTER_1_1),
	FIELD(run_step, 5, due_ms, KIND_TIME, .since = CLUSTER_1_1),
	FIELD(run_step, 6, now_ms, KIND_TIME, .since = CLUSTER_1_1),
	FIELD(run_step, 7, failed, KIND_U32, .since = CLUSTER_1_1),
	FIELD(run_step, 8, fault, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
};
const struct schema run_step_schema = SCHEMA(run_step, run_step_fields);

static const struct field move_fields[] = {
	FIELD(move, 1, task, KIND_ID),
	FIELD(move, 2, node, KIND_ID),
};
const struct schema move_schema = SCHEMA(move, move_fields);

static const struct field rebalance_fields[] = {
	FIELD(rebalance, 1, service, KIND_ID),
	FIELD(rebalance, 2, moves, KIND_STRUCT, .array = true, .schema = &move_schema),
};
const struct schema rebalance_schema = SCHEMA(rebalance, rebalance_fields);

static const struct field room_plan_fields[] = {
	FIELD(room_plan, 1, service, KIND_ID, .since = CLUSTER_1_1),
	FIELD(room_plan, 2, moves, KIND_STRUCT, .array = true, .schema = &planned_move_schema, .since = CLUSTER_1_1),
	FIELD(room_plan, 3, waiting, KIND_U32, .since = CLUSTER_1_1),
	FIELD(room_plan, 4, fitting, KIND_U32, .since = CLUSTER_1_1),
	FIELD(room_plan, 5, is_cut_short, KIND_BOOL, .since = CLUSTER_1_1),
	FIELD(room_plan, 6, places, KIND_STRUCT, .array = true, .schema = &move_schema, .since = CLUSTER_1_1),
};
const struct schema room_plan_schema = SCHEMA(room_plan, room_plan_fields);

static const struct field binding_fields[] = {
	FIELD(binding, 1, task, KIND_ID),
	FIELD(binding, 2, node, KIND_ID),
	FIELD(binding, 3, held, KIND_STRUCT, .schema = &holdings_schema),
};
const struct schema binding_schema = SCHEMA(binding, binding_fields);

static const struct field task_note_fields[] = {
	FIELD(task_note, 1, id, KIND_ID),
	FIELD(task_note, 2, message, KIND_STRING),
	FIELD(task_note, 3, nominated_node, KIND_ID),
	FIELD(task_note, 4, victims, KIND_ID, .array = true),
	FIELD(task_note, 5, reason, KIND_ENUM, .names = task_reason_names, .since = CLUSTER_1_1, .advisory = true),
};
const struct schema task_note_schema = SCHEMA(task_note, task_note_fields);

static const struct field slot_range_fields[] = {
	FIELD(slot_range, 1, service, KIND_ID, .since = CLUSTER_1_1),
	FIELD(slot_range, 2, version, KIND_U32, .since = CLUSTER_1_1),
	FIELD(slot_range, 3, run, KIND_U32, .since = CLUSTER_1_1),
	FIELD(slot_range, 4, first, KIND_U32, .since = CLUSTER_1_1),
	FIELD(slot_range, 5, count, KIND_U32, .since = CLUSTER_1_1),
};
static const struct schema slot_range_schema = SCHEMA(slot_range, slot_range_fields);

static const struct field plan_fields[] = {
	FIELD(plan, 1, down_nodes, KIND_ID, .array = true),
	FIELD(plan, 2, desires, KIND_STRUCT, .array = true, .schema = &desire_schema),
	FIELD(plan, 3, new_tasks, KIND_STRUCT, .array = true, .schema = &task_schema),
	FIELD(plan, 4, bindings, KIND_STRUCT, .array = true, .schema = &binding_schema),
	FIELD(plan, 5, notes, KIND_STRUCT, .array = true, .schema = &task_note_schema),
	FIELD(plan, 6, generation, KIND_U64),
	FIELD(plan, 7, verdicts, KIND_STRUCT, .array = true, .schema = &verdict_schema),
	FIELD(plan, 8, news, KIND_STRING, .optional = true),
	FIELD(plan, 20, fetches, KIND_ID, .array = true, .since = CLUSTER_1_1),
	FIELD(plan, 12, run_steps, KIND_STRUCT, .array = true, .schema = &run_step_schema, .since = CLUSTER_1_1),
	FIELD(plan, 21, new_ranges, KIND_STRUCT, .array = true, .schema = &slot_range_schema, .since = CLUSTER_1_1),
};
const struct schema plan_schema = SCHEMA(plan, plan_fields);

size_t plan_size(const struct plan *plan)
{
	return plan->down_nodes.count + plan->desires.count + plan->new_tasks.count + plan->bindings.count +
	       plan->notes.count + plan->verdicts.count + plan->fetches.count + plan->run_steps.count +
	       plan->new_ranges.count;
}

struct task slot_range_task(const struct slot_range *range, uint32_t slot)
{
	return (struct task){ .service = range->service, .version = range->version, .run = range->run, .slot = slot };
}

static bool range_continues(const struct slot_range *range, const struct slot_range *next)
{
	return next->service == range->service && next->version == range->version && next->run == range->run &&
	       next->first == range->first + range->count;
}

void plan_fold_new_tasks(struct plan *plan)
{
	struct slot_range *last = NULL;
	size_t kept = 0;
	ARRAY_EACH(task, &plan->new_tasks) {
		struct slot_range alone = { task->service, task->version, task->run, task->slot, 1 };
		struct task plain = slot_range_task(&alone, task->slot);
		if (!schema_equal(&task_schema, task, &plain)) {
			plan->new_tasks.items[kept++] = *task;
			continue;
		}
		schema_clear(&task_schema, task);
		if (last && range_continues(last, &alone))
			last->count++;
		else
			*(last = ARRAY_ADD(&plan->new_ranges)) = alone;
	}
	plan->new_tasks.count = kept;
}

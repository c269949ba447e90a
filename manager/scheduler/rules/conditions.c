/*
 * Refuses nodes whose disk is full. One that is only low on disk or memory is the last choice, but is not refused:
 * that would turn a shortage into an outage for the tasks that can run nowhere else.
 */
#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch;
}

static const struct node_condition *full_disk_of(const struct candidate_node *candidate)
{
	return condition_find(&candidate->node->description.conditions, CONDITION_DISK_FULL);
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return !full_disk_of(candidate);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	buffer_add_text(out, CONDITION_DISK_FULL);
	if (refused->count == 1)
		buffer_printf(out, " on %s: %.200s", refused->items[0]->node->name,
			      full_disk_of(refused->items[0])->message);
}

static uint32_t drawback(const void *self, const struct candidate_node *candidate)
{
	uint32_t sum = 0;
	ARRAY_EACH(condition, &candidate->node->description.conditions)
		sum += condition_steers_placement(condition->name) ? DRAWBACK_SHORTAGE : 0;
	return sum;
}

static void remark(const void *self, const struct candidate_node *candidate, struct buffer *out)
{
	ARRAY_EACH(condition, &candidate->node->description.conditions) {
		if (!condition_steers_placement(condition->name))
			continue;
		buffer_separate(out, ", ");
		buffer_printf(out, "it has the condition %s", condition->name);
	}
}

const struct rule conditions_rule = { .name = "conditions",
				      .prepare = prepare,
				      .filter = filter,
				      .explain = explain,
				      .drawback = drawback,
				      .remark = remark };

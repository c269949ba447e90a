/*
 * Refuses a node where a volume that the task would mount is being removed, until its data is gone. The names of
 * volumes can depend on the slot, so the answer can differ between the tasks of a batch.
 */
#include "store/state/volumes.h"
#include "manager/scheduler/rule.h"

struct erasures {
	struct batch *batch;
	const struct volume *in_the_way[]; /* of the current task, for each candidate; or NULL */
};

static void *prepare(struct batch *batch)
{
	const struct container *container = batch->spec->container;
	if (batch->round->state->erasing_volumes == 0 || !container || container->mounts.count == 0)
		return NULL;
	struct erasures *self =
		xcalloc(1, sizeof(*self) + batch->round->candidates.count * sizeof(const struct volume *));
	self->batch = batch;
	return self;
}

static bool begin_task(void *data, const struct task_info *task)
{
	struct erasures *self = data;
	struct round *round = self->batch->round;
	bool has_changed = false;
	CANDIDATES_EACH(candidate, round, round_erasing_nodes(round)) {
		const struct volume *volume = volume_being_erased(round->state, task, candidate->info);
		has_changed |= volume != self->in_the_way[candidate->index];
		self->in_the_way[candidate->index] = volume;
		self->batch->task_has_own_refusals |= volume != NULL;
	}
	return has_changed;
}

static bool filter(const void *data, const struct candidate_node *candidate)
{
	const struct erasures *self = data;
	return !self->in_the_way[candidate->index];
}

static void explain(const void *data, const candidate_array *refused, struct buffer *out)
{
	const struct erasures *self = data;
	const struct volume *volume = self->in_the_way[refused->items[0]->index];
	buffer_printf(out, "the volume %s is being removed from %s%s", volume->name, refused->items[0]->node->name,
		      refused->count > 1 ? ", among others" : "");
}

const struct rule volumes_rule = { .name = "volumes",
				   .prepare = prepare,
				   .begin_task = begin_task,
				   .filter = filter,
				   .explain = explain,
				   .release = free };

/* Refuses nodes that have too little unreserved memory for the task's reservation. */
#include "manager/scheduler/rule.h"
#include "proto/base/units.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->reservations.memory_bytes > 0 ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return room_memory(candidate->info, candidate->allocated) >= batch->spec->reservations.memory_bytes;
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	uint64_t best = 0;
	ARRAY_EACH(candidate, refused)
		best = MAX(best, room_memory((*candidate)->info, (*candidate)->allocated));
	buffer_printf(out, "needs %s of memory, and %s has %s free",
		      size_text(batch->spec->reservations.memory_bytes).text, best_node_words(refused),
		      size_text(best).text);
}

static double shortfall(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return 1 - (double)room_memory(candidate->info, candidate->allocated) /
			   (double)batch->spec->reservations.memory_bytes;
}

const struct rule memory_rule = {
	.name = "memory", .prepare = prepare, .filter = filter, .explain = explain, .shortfall = shortfall
};

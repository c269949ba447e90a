/* Refuses nodes whose shared CPUs have no room for the reservation of a task without CPUs of its own. */
#include "manager/scheduler/rule.h"
#include "proto/base/units.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->exclusive_cpus == 0 ? batch : NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return room_has_shared_cpus(candidate->info, candidate->allocated, batch->spec);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	uint64_t needed = batch->spec->reservations.nano_cpus, best = 0;
	ARRAY_EACH(candidate, refused)
		best = MAX(best, room_nano_cpus((*candidate)->info, (*candidate)->allocated));
	if (needed > 0)
		buffer_printf(out, "needs %s CPU%s, and %s has %s free", cpus_text(needed).text,
			      needed == NANO_PER_CPU ? "" : "s", best_node_words(refused), cpus_text(best).text);
	else
		buffer_add_text(out, "needs a shared CPU, and 0 are free");
}

static double shortfall(const void *self, const struct candidate_node *candidate)
{
	const struct batch *batch = self;
	return 1 - (double)room_nano_cpus(candidate->info, candidate->allocated) /
			   (double)MAX(batch->spec->reservations.nano_cpus, 1);
}

const struct rule shared_cpus_rule = {
	.name = "cpus", .prepare = prepare, .filter = filter, .explain = explain, .shortfall = shortfall
};

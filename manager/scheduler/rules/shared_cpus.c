/* A task without CPUs of its own needs a shared pool, with room for its reservation. */
#include "manager/scheduler/rule.h"
#include "proto/base/units.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->exclusive_cpus == 0 ? batch : NULL;
}

static bool filter(const void *self, const struct site *site)
{
	const struct batch *batch = self;
	return usage_leaves_shared_pool(site->usage, batch->spec, site->info->offered_cpus);
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	uint64_t needed = batch->spec->reservations.nano_cpus, best = 0;
	ARRAY_EACH(site, refused) {
		uint64_t pool = usage_shared_pool((*site)->usage, (*site)->info->offered_cpus) * NANO_PER_CPU;
		best = MAX(best, pool - MIN(pool, (*site)->usage->shared_nano_cpus));
	}
	if (needed > 0)
		buffer_printf(out, "needs %s CPU%s, and the best has %s free", cpus_text(needed).text,
			      needed == NANO_PER_CPU ? "" : "s", cpus_text(best).text);
	else
		buffer_add_text(out, "needs a shared CPU, and 0 are free");
}

const struct rule shared_cpus_rule = { prepare, filter, explain };

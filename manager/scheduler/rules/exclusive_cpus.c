#include "manager/scheduler/rule.h"

#include "proto/base/text.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->exclusive_cpus > 0 ? batch : NULL;
}

static bool filter(const void *self, const struct site *site)
{
	const struct batch *batch = self;
	return room_exclusive_cpus(site->info, site->usage) >= batch->spec->exclusive_cpus;
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	uint32_t needed = batch->spec->exclusive_cpus, best = 0;
	ARRAY_EACH(site, refused)
		best = MAX(best, room_exclusive_cpus((*site)->info, (*site)->usage));
	buffer_printf(out, "needs %u exclusive CPU%s, and %s has %u free", needed, plural(needed), the_best(refused),
		      best);
}

static double shortfall(const void *self, const struct site *site)
{
	const struct batch *batch = self;
	return 1 - (double)room_exclusive_cpus(site->info, site->usage) / batch->spec->exclusive_cpus;
}

const struct rule exclusive_cpus_rule = { "exclusive-cpus", prepare, filter, explain, shortfall };

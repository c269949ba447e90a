#include "manager/scheduler/rule.h"
#include "manager/scheduler/topology/allocate.h"
#include "proto/base/text.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->exclusive_cpus > 0 ? batch : NULL;
}

/* What the node can give without squeezing its shared tasks. */
static uint32_t spare_cpus(const struct batch *batch, const struct site *site)
{
	AUTO_CPUSET hwloc_bitmap_t available = cpus_available(site->info, site->usage);
	uint32_t pool = usage_shared_pool(site->usage, site->info->offered_cpus);
	return MIN(cpuset_count(available), pool - MIN(pool, usage_shared_need(site->usage, batch->spec)));
}

static bool filter(const void *self, const struct site *site)
{
	const struct batch *batch = self;
	return spare_cpus(batch, site) >= batch->spec->exclusive_cpus;
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	uint32_t needed = batch->spec->exclusive_cpus, best = 0;
	ARRAY_EACH(site, refused)
		best = MAX(best, spare_cpus(batch, *site));
	buffer_printf(out, "needs %u exclusive CPU%s, and the best has %u free", needed, plural(needed), best);
}

const struct rule exclusive_cpus_rule = { prepare, filter, explain };

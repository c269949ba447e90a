#include "manager/scheduler/rule.h"
#include "proto/base/units.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->reservations.memory_bytes > 0 ? batch : NULL;
}

static uint64_t unreserved(const struct site *site)
{
	uint64_t offered = site->node->description.memory_bytes;
	return offered - MIN(offered, site->usage->memory_bytes);
}

static bool filter(const void *self, const struct site *site)
{
	const struct batch *batch = self;
	return unreserved(site) >= batch->spec->reservations.memory_bytes;
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const struct batch *batch = self;
	uint64_t best = 0;
	ARRAY_EACH(site, refused)
		best = MAX(best, unreserved(*site));
	buffer_printf(out, "needs %s of memory, and the best has %s free",
		      size_text(batch->spec->reservations.memory_bytes).text, size_text(best).text);
}

const struct rule memory_rule = { prepare, filter, explain };

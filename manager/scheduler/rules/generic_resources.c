#include "manager/scheduler/rule.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->generic_resources.count > 0 ? batch : NULL;
}

static const struct resource_count *lacking(const struct batch *batch, const struct site *site)
{
	return room_lacks_resource(site->info, site->usage, batch->spec);
}

static bool filter(const void *self, const struct site *site)
{
	return !lacking(self, site);
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const struct resource_count *wanted = lacking(self, refused->items[0]);
	uint32_t best = 0;
	ARRAY_EACH(site, refused)
		if (lacking(self, *site) == wanted)
			best = MAX(best, room_resource((*site)->info, (*site)->usage, wanted->kind));
	buffer_printf(out, "needs %u of %s, and %s has %u free", wanted->count, wanted->kind, the_best(refused), best);
}

static double shortfall(const void *self, const struct site *site)
{
	const struct resource_count *wanted = lacking(self, site);
	return 1 - (double)room_resource(site->info, site->usage, wanted->kind) / wanted->count;
}

const struct rule generic_resources_rule = { "generic-resources", prepare, filter, explain, shortfall };

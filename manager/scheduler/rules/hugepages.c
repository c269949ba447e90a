#include "manager/scheduler/rule.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->hugepages.count > 0 ? batch : NULL;
}

static const struct hugepage_count *lacking(const struct batch *batch, const struct site *site)
{
	return room_lacks_hugepages(site->info, site->allocated, batch->spec);
}

static bool filter(const void *self, const struct site *site)
{
	return !lacking(self, site);
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const struct hugepage_count *wanted = lacking(self, refused->items[0]);
	struct numa_share pages = { WHOLE_MACHINE, SHARE_HUGEPAGES, wanted->page_bytes };
	ARRAY_EACH(site, refused)
		if (lacking(self, *site) == wanted)
			pages.amount = MAX(pages.amount, room_share((*site)->info, (*site)->allocated, pages));
	buffer_printf(out, "needs %u hugepage%s of %s, and %s has %" PRIu64 " free", wanted->count,
		      plural(wanted->count), size_text(wanted->page_bytes).text, the_best(refused), pages.amount);
}

const struct rule hugepages_rule = { .name = "hugepages", .prepare = prepare, .filter = filter, .explain = explain };

/* Refuses nodes that have too few free hugepages of some size, on the machine as a whole. */
#include "manager/scheduler/rule.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

static void *prepare(struct batch *batch)
{
	return batch->spec->hugepages.count > 0 ? batch : NULL;
}

static const struct hugepage_count *lacking(const struct batch *batch, const struct candidate_node *candidate)
{
	return room_lacks_hugepages(candidate->info, candidate->allocated, batch->spec);
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return !lacking(self, candidate);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct hugepage_count *wanted = lacking(self, refused->items[0]);
	struct numa_share pages = { WHOLE_MACHINE, SHARE_HUGEPAGES, wanted->page_bytes };
	ARRAY_EACH(candidate, refused)
		if (lacking(self, *candidate) == wanted)
			pages.amount =
				MAX(pages.amount, room_share((*candidate)->info, (*candidate)->allocated, pages));
	buffer_printf(out, "needs %u hugepage%s of %s, and %s has %" PRIu64 " free", wanted->count,
		      plural(wanted->count), size_text(wanted->page_bytes).text, best_node_words(refused),
		      pages.amount);
}

const struct rule hugepages_rule = { .name = "hugepages", .prepare = prepare, .filter = filter, .explain = explain };

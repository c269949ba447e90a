/* `single` and `restricted` need an aligned place; `prefer` takes one wherever there is one. */
#include "manager/scheduler/rule.h"
#include "manager/scheduler/topology/allocate.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

static void *prepare(struct batch *batch)
{
	return spec_wants_alignment(batch->spec) ? batch : NULL;
}

static const struct service_spec *spec_of(const void *self)
{
	return ((const struct batch *)self)->spec;
}

static bool filter(const void *self, const struct site *site)
{
	return spec_of(self)->numa == NUMA_PREFER || alignment_found(site->info, site->allocated, spec_of(self)) > 0;
}

static struct short_text amount_text(const struct need *need, uint64_t amount)
{
	struct short_text number;
	snprintf(number.text, sizeof(number.text), "%" PRIu64, amount + need->anywhere);
	return need->kind == NEED_MEMORY      ? size_text(amount)
	       : need->kind == NEED_NANO_CPUS ? cpus_text(amount)
					      : number;
}

static void write_need(const struct survey *survey, unsigned row, struct buffer *out)
{
	const struct need *need = &survey->needs[row];
	uint64_t amount = survey->cover.need[row];
	buffer_add_text(out, amount_text(need, amount).text);
	if (need->kind == NEED_EXCLUSIVE_CPUS)
		buffer_printf(out, " %s CPU%s%s", survey->spec->cpu_pool == CPU_ISOLATED ? "isolated" : "exclusive",
			      plural(amount), survey->spec->whole_cores ? " (whole cores)" : "");
	else if (need->kind == NEED_HUGEPAGES)
		buffer_printf(out, " hugepage%s of %s", plural(amount), size_text(need->page_bytes).text);
	else if (need->kind == NEED_MEMORY || need->kind == NEED_DEVICES)
		buffer_printf(out, " of %s", text_or(need->resource, "memory"));
	else
		buffer_printf(out, " shared CPU%s", amount == 1 || amount == NANO_PER_CPU ? "" : "s");
}

/* How near a node comes: by the first need that its best NUMA nodes lack even when nothing else counts. */
struct miss {
	const struct site *site;
	unsigned bound;
	unsigned row; /* MOST_NEEDS if each can be met, and not all together */
	uint64_t has;
	double share;
};

static struct miss miss_of(const void *self, const struct site *site)
{
	AUTO(survey_clear) struct survey survey;
	survey_all(&survey, site->info, site->allocated, spec_of(self));
	struct miss miss = { site, alignment_bound(site->info, spec_of(self)) ?: MAX(survey.cover.slots, 1) };
	for (; miss.row < survey.cover.needs; miss.row++) {
		miss.has = cover_best_supply(&survey.cover, miss.row, miss.bound);
		miss.share = (double)miss.has / (double)MAX(survey.cover.need[miss.row], 1);
		if (miss.has < survey.cover.need[miss.row])
			return miss;
	}
	return (struct miss){ .site = site, .bound = miss.bound, .row = MOST_NEEDS, .share = 1 };
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	struct miss best = miss_of(self, refused->items[0]);
	for (size_t i = 1; i < refused->count; i++) {
		struct miss miss = miss_of(self, refused->items[i]);
		best = miss.share > best.share ? miss : best;
	}
	AUTO(survey_clear) struct survey survey;
	survey_all(&survey, best.site->info, best.site->allocated, spec_of(self));
	bool is_joint = best.row == MOST_NEEDS;
	buffer_add_text(out, "needs ");
	for (unsigned row = 0; row < survey.cover.needs; row++) {
		buffer_add_text(out, !is_joint || row == 0 ? "" : row + 1 == survey.cover.needs ? " and " : ", ");
		if (is_joint || row == best.row)
			write_need(&survey, row, out);
	}
	AUTO_FREE char *nodes = best.bound == 1 ? xstrdup("NUMA node") : xasprintf("%u NUMA nodes", best.bound);
	buffer_printf(out, " in %s%s, and ", best.bound == 1 ? "one " : "", nodes);
	if (is_joint)
		buffer_printf(out, "no %s can spare all that", nodes);
	else
		buffer_printf(out, "the best %s %s %s free", nodes, best.bound == 1 ? "has" : "have",
			      amount_text(&survey.needs[best.row], best.has).text);
}

static double shortfall(const void *self, const struct site *site)
{
	return 1 - miss_of(self, site).share;
}

static uint32_t drawback(const void *self, const struct site *site)
{
	if (spec_of(self)->numa == NUMA_SINGLE)
		return 0;
	unsigned nodes = alignment_found(site->info, site->allocated, spec_of(self));
	return nodes > 0 ? nodes - 1 : MOST_NUMA_NODES;
}

static void remark(const void *self, const struct site *site, struct buffer *out)
{
	uint32_t beyond_one = drawback(self, site);
	if (beyond_one == MOST_NUMA_NODES)
		buffer_add_text(out, "not aligned");
	else if (beyond_one > 0)
		buffer_printf(out, "aligned on %u NUMA nodes", beyond_one + 1);
}

const struct rule numa_rule = { .name = "numa",
				.prepare = prepare,
				.filter = filter,
				.explain = explain,
				.shortfall = shortfall,
				.drawback = drawback,
				.remark = remark };

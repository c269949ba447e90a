/* Topology spread. Only domains that could take a task count, so losing a zone never blocks recovery. */
#include <math.h>

#include "manager/scheduler/rule.h"

struct spread {
	const struct spread_rule *rule;
	const struct domains *domains;
	uint32_t *tasks;
	bool *eligible;
	uint32_t least; /* among the eligible domains */
};
typedef ARRAY(struct spread) spread_array;

static int domain_of(const struct spread *spread, const struct site *site)
{
	return spread->domains->of_site[site->index];
}

static bool has_every_label(const spread_array *spreads, bool soft, const struct site *site)
{
	ARRAY_EACH(spread, spreads)
		if (spread->rule->soft == soft && domain_of(spread, site) == NO_DOMAIN)
			return false;
	return true;
}

static void find_least(struct spread *spread)
{
	spread->least = UINT32_MAX;
	for (size_t domain = 0; domain < spread->domains->names.count; domain++)
		if (spread->eligible[domain])
			spread->least = MIN(spread->least, spread->tasks[domain]);
}

static void *prepare(struct batch *batch)
{
	if (batch->spec->placement.spread.count == 0)
		return NULL;
	spread_array *spreads = NEW(spread_array);
	ARRAY_EACH(rule, &batch->spec->placement.spread) {
		const struct domains *domains = round_domains(batch->round, rule->by);
		size_t count = domains->names.count;
		*ARRAY_ADD(spreads) = (struct spread){ rule, domains, xcalloc(count, sizeof(uint32_t)),
						       xcalloc(count, sizeof(bool)) };
	}
	ARRAY_EACH(spread, spreads) {
		ARRAY_EACH(site, &batch->round->sites) {
			if (!node_takes_tasks(site->node) || constraints_unmet(&batch->constraints, site->node) ||
			    !has_every_label(spreads, spread->rule->soft, site))
				continue;
			spread->eligible[domain_of(spread, site)] = true;
			spread->tasks[domain_of(spread, site)] += usage_active_of(site->usage, batch->service->id);
		}
		find_least(spread);
	}
	return spreads;
}

static const struct spread *first_broken(const spread_array *spreads, const struct site *site)
{
	ARRAY_EACH(spread, spreads)
		if (!spread->rule->soft && domain_of(spread, site) == NO_DOMAIN)
			return spread;
	ARRAY_EACH(spread, spreads)
		if (!spread->rule->soft &&
		    spread->tasks[domain_of(spread, site)] + 1 - spread->least > spread->rule->max_skew)
			return spread;
	return NULL;
}

static bool filter(const void *self, const struct site *site)
{
	return !first_broken(self, site);
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	/* A skew says more than a missing label. */
	const struct site *site = refused->items[0];
	ARRAY_EACH(each, refused)
		if (has_every_label(self, false, *each) && !has_every_label(self, false, site))
			site = *each;
	const struct spread *spread = first_broken(self, site);
	int domain = domain_of(spread, site);
	if (domain == NO_DOMAIN)
		buffer_printf(out, "no label %s to spread by", spread->rule->by);
	else
		buffer_printf(out, "spread by %s would put %u in %s against %u in the emptiest, above max_skew %u",
			      spread->rule->by, spread->tasks[domain] + 1, spread->domains->names.items[domain],
			      spread->least, spread->rule->max_skew);
}

/* Kubernetes' formula. A node that lacks a label scores 0. */
static void score(const void *self, const site_array *feasible, int64_t *scores)
{
	const spread_array *spreads = self;
	AUTO_FREE double *raw = xcalloc(feasible->count, sizeof(double));
	ARRAY_EACH(spread, spreads) {
		if (!spread->rule->soft)
			continue;
		double weight = log((double)spread->domains->names.count + 2);
		for (size_t i = 0; i < feasible->count; i++)
			if (has_every_label(spreads, true, feasible->items[i]))
				raw[i] += spread->tasks[domain_of(spread, feasible->items[i])] * weight +
					  spread->rule->max_skew - 1;
	}
	int64_t least = INT64_MAX, most = 0;
	for (size_t i = 0; i < feasible->count; i++) {
		if (has_every_label(spreads, true, feasible->items[i])) {
			least = MIN(least, llround(raw[i]));
			most = MAX(most, llround(raw[i]));
		}
	}
	for (size_t i = 0; i < feasible->count; i++)
		if (has_every_label(spreads, true, feasible->items[i]))
			scores[i] += most == 0 ? TOP_SCORE : TOP_SCORE * (most + least - llround(raw[i])) / most;
}

static void note(void *self, const struct site *site, int delta)
{
	spread_array *spreads = self;
	ARRAY_EACH(spread, spreads) {
		if (has_every_label(spreads, spread->rule->soft, site)) {
			spread->tasks[domain_of(spread, site)] += (uint32_t)delta;
			find_least(spread);
		}
	}
}

static void release(void *self)
{
	spread_array *spreads = self;
	ARRAY_EACH(spread, spreads) {
		free(spread->tasks);
		free(spread->eligible);
	}
	array_clear(spreads);
	free(spreads);
}

const struct rule spread_rule = { prepare, filter, explain, score, note, release };

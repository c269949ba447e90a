/* Affinity. A task that was told to stop no longer attracts. */
#include "manager/scheduler/rules/peers.h"
#include "proto/base/text.h"

static void *prepare(struct batch *batch)
{
	if (batch->spec->placement.near.count == 0)
		return NULL;
	peer_count_array *counts = NEW(peer_count_array);
	ARRAY_EACH(rule, &batch->spec->placement.near) {
		struct peer_count *count = peer_counts_add(counts, batch, rule->service, rule);
		const struct service_info *wanted = state_service_named(batch->round->state, rule->service);
		ARRAY_EACH(site, &batch->round->sites)
			if (wanted && site->node->state == NODE_READY)
				peer_count_change(count, site, (int)usage_active_of(site->usage, wanted->service.id));
	}
	return counts;
}

static const struct peer_count *first_unmet(const peer_count_array *counts, const struct site *site)
{
	ARRAY_EACH(count, counts) {
		/* A service that keeps near itself has to begin somewhere. */
		bool may_begin =
			count->counts_batch && count->total == 0 && count->domains->of_site[site->index] != NO_DOMAIN;
		if (!count->soft && peer_count_at(count, site) == 0 && !may_begin)
			return count;
	}
	return NULL;
}

static bool filter(const void *self, const struct site *site)
{
	return !first_unmet(self, site);
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const struct peer_count *unmet = first_unmet(self, refused->items[0]);
	buffer_printf(out, "must be near %s, which has 0 tasks in the same %s", unmet->service, unmet->domains->by);
}

static void score(const void *self, const site_array *feasible, int64_t *scores)
{
	peer_counts_score(self, +1, feasible, scores);
}

const struct rule near_rule = { prepare, filter, explain, score, peer_counts_note, peer_counts_release };

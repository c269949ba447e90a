/* Anti-affinity. It binds both ways, and a task repels until it has ended or its node is down. */
#include "manager/scheduler/rules/peers.h"
#include "proto/base/text.h"

static struct peer_count *count_for_their_rule(peer_count_array *counts, struct batch *batch, const char *resident,
					       const struct peer_rule *rule)
{
	ARRAY_EACH(count, counts)
		if (count->is_their_rule && count->soft == rule->soft && count->service == resident &&
		    text_equal(count->domains->by, rule->by))
			return count;
	struct peer_count *added = peer_counts_add(counts, batch, resident, rule);
	added->is_their_rule = true;
	added->counts_batch = false; /* if the batch has this rule too, its own count covers it */
	return added;
}

static void count_tenant(peer_count_array *counts, struct batch *batch, const struct site *site,
			 const struct tenant *tenant)
{
	const struct service *resident = &state_service(batch->round->state, tenant->service)->service;
	ARRAY_EACH(count, counts)
		if (!count->is_their_rule && text_equal(count->service, resident->name))
			peer_count_change(count, site, (int)tenant->holding);
	ARRAY_EACH(rule, &service_spec_of(resident, tenant->version)->placement.avoid)
		if (text_equal(rule->service, batch->service->name))
			peer_count_change(count_for_their_rule(counts, batch, resident->name, rule), site,
					  (int)tenant->holding);
}

static void *prepare(struct batch *batch)
{
	peer_count_array *counts = NEW(peer_count_array);
	ARRAY_EACH(rule, &batch->spec->placement.avoid)
		peer_counts_add(counts, batch, rule->service, rule);
	ARRAY_EACH(site, &batch->round->sites)
		if (site->node->state == NODE_READY)
			ARRAY_EACH(tenant, &site->usage->tenants)
				count_tenant(counts, batch, site, tenant);
	if (counts->count > 0)
		return counts;
	peer_counts_release(counts);
	return NULL;
}

static const struct peer_count *first_broken(const peer_count_array *counts, const struct site *site)
{
	ARRAY_EACH(count, counts)
		if (!count->soft && peer_count_at(count, site) > 0)
			return count;
	return NULL;
}

static bool filter(const void *self, const struct site *site)
{
	return !first_broken(self, site);
}

static void explain(const void *self, const site_array *refused, struct buffer *out)
{
	const struct peer_count *broken = first_broken(self, refused->items[0]);
	uint32_t tasks = peer_count_at(broken, refused->items[0]);
	buffer_printf(out, "%s %s, which has %u task%s in the same %s",
		      broken->is_their_rule ? "is avoided by" : "avoids", broken->service, tasks, plural(tasks),
		      broken->domains->by);
}

static void score(const void *self, const site_array *feasible, int64_t *scores)
{
	peer_counts_score(self, -1, feasible, scores);
}

const struct rule avoid_rule = { prepare, filter, explain, score, peer_counts_note, peer_counts_release };

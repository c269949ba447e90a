#include "manager/scheduler/rules/peers.h"

#include "proto/base/text.h"

struct peer_count *peer_counts_add(peer_count_array *counts, struct batch *batch, const char *service,
				   const struct peer_rule *rule)
{
	const struct domains *domains = round_domains(batch->round, rule->by);
	struct peer_count *count = ARRAY_ADD(counts);
	*count = (struct peer_count){ service, domains, xcalloc(domains->names.count, sizeof(uint32_t)),
				      .soft = rule->soft, .counts_batch = text_equal(service, batch->service->name) };
	return count;
}

void peer_count_change(struct peer_count *count, const struct site *site, int delta)
{
	int domain = count->domains->of_site[site->index];
	if (domain == NO_DOMAIN)
		return;
	count->in_domain[domain] += (uint32_t)delta;
	count->total += (uint32_t)delta;
}

uint32_t peer_count_at(const struct peer_count *count, const struct site *site)
{
	int domain = count->domains->of_site[site->index];
	return domain == NO_DOMAIN ? 0 : count->in_domain[domain];
}

static int64_t soft_sum(const peer_count_array *counts, int sign, const struct site *site)
{
	int64_t sum = 0;
	ARRAY_EACH(count, counts)
		sum += count->soft ? sign * (int64_t)peer_count_at(count, site) : 0;
	return sum;
}

void peer_counts_score(const peer_count_array *counts, int sign, const site_array *feasible, int64_t *scores)
{
	int64_t least = INT64_MAX, most = INT64_MIN;
	ARRAY_EACH(site, feasible) {
		least = MIN(least, soft_sum(counts, sign, *site));
		most = MAX(most, soft_sum(counts, sign, *site));
	}
	for (size_t i = 0; most > least && i < feasible->count; i++)
		scores[i] += TOP_SCORE * (soft_sum(counts, sign, feasible->items[i]) - least) / (most - least);
}

void peer_counts_note(void *self, const struct site *site, int delta)
{
	peer_count_array *counts = self;
	ARRAY_EACH(count, counts)
		if (count->counts_batch)
			peer_count_change(count, site, delta);
}

void peer_counts_release(void *self)
{
	peer_count_array *counts = self;
	ARRAY_EACH(count, counts)
		free(count->in_domain);
	array_clear(counts);
	free(counts);
}

/*
 * Keeps a task out of a domain where room is held, under a hard spread, for a task of higher priority. If that spread
 * counts this task too, it would take the other's place in the count and be evicted again, without end.
 */
#include "manager/scheduler/rule.h"

struct held_domain {
	const struct domains *domains;
	int domain;
	const struct profile *holder;
};
typedef ARRAY(struct held_domain) held_domain_array;

static void hold(held_domain_array *all, struct held_domain wanted)
{
	ARRAY_EACH(held, all)
		if (held->domains == wanted.domains && held->domain == wanted.domain)
			return;
	ARRAY_PUSH(all, wanted);
}

static void *prepare(struct batch *batch)
{
	held_domain_array all = { 0 };
	ARRAY_EACH(promise, &batch->round->promises) {
		ARRAY_EACH(term, &promise->profile->spreads) {
			if (term->soft || promise->profile->spec.priority <= batch->spec->priority ||
			    !spread_counts(term, batch->profile))
				continue;
			const struct domains *domains = round_domains(batch->round, term->topology_key);
			hold(&all, (struct held_domain){ domains, domains->of_candidate[promise->candidate->index],
							 promise->profile });
		}
	}
	return all.count > 0 ? xmemdup(&all, sizeof(all)) : NULL;
}

static const struct held_domain *held_at(const held_domain_array *all, const struct candidate_node *candidate)
{
	ARRAY_EACH(held, all)
		if (held->domains->of_candidate[candidate->index] == held->domain)
			return held;
	return NULL;
}

static bool filter(const void *self, const struct candidate_node *candidate)
{
	return !held_at(self, candidate);
}

static void explain(const void *self, const candidate_array *refused, struct buffer *out)
{
	const struct held_domain *held = held_at(self, refused->items[0]);
	buffer_printf(out, "room in the spread by %s is held for %s", held->domains->key,
		      labels_get(&held->holder->labels, SERVICE_LABEL));
}

static void release(void *self)
{
	array_clear(self);
	free(self);
}

const struct rule held_room_rule = {
	.name = "held-room", .prepare = prepare, .filter = filter, .explain = explain, .release = release
};

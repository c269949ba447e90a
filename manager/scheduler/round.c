#include "manager/scheduler/round.h"

struct round round_begin(const struct state *state, uint64_t wall_ms)
{
	struct round round = { state, wall_ms, .least_priority = INT32_MAX };
	TABLE_EACH(info, state->nodes)
		ARRAY_PUSH(&round.sites, ((struct site){ .index = round.sites.count,
							 .id = info->node.id,
							 .info = info,
							 .node = &info->node,
							 .allocated = &info->allocated }));
	ARRAY_EACH(site, &round.sites)
		round.has_taints |= site->node->taints.count > 0;
	TABLE_EACH(service, state->services) {
		ARRAY_EACH(profile, &service->profiles) {
			round.has_peer_rules |= (*profile)->peers.count > 0;
			round.least_priority = MIN(round.least_priority, (*profile)->spec.priority);
		}
	}
	return round;
}

void domains_clear(struct domains *domains)
{
	free(domains->of_site);
	array_clear(&domains->names);
}

bool domains_are_nodes(const struct domains *domains)
{
	return domains->names.count == domains->labelled;
}

void round_end(struct round *round)
{
	ARRAY_EACH(site, &round->sites) {
		allocations_clear(&site->planned);
		cpuset_free(&site->promised_cpus);
	}
	TABLE_EACH(domains, round->domains)
		domains_clear(domains);

	TABLE_FREE(round->domains);
	cohorts_clear(&round->cohorts);
	array_clear(&round->sites);
	array_clear(&round->by_id);
	array_clear(&round->victims);
	array_clear(&round->promises);
}

static int compare_site_ids(const void *a, const void *b)
{
	return COMPARE((*(struct site *const *)a)->id, (*(struct site *const *)b)->id);
}

struct site *round_site(struct round *round, uint64_t node)
{
	if (round->by_id.count == 0) {
		ARRAY_EACH(site, &round->sites)
			ARRAY_PUSH(&round->by_id, site);
		ARRAY_SORT(&round->by_id, compare_site_ids);
	}
	const struct site wanted = { .id = node }, *key = &wanted;
	struct site **found = round->by_id.count > 0 ? bsearch(&key, round->by_id.items, round->by_id.count,
							       sizeof(key), compare_site_ids)
						     : NULL;
	return found ? *found : NULL;
}

struct site *round_next_site(const struct round *round, hwloc_const_bitmap_t set, const struct site *after)
{
	int index = hwloc_bitmap_next(set, after ? (int)after->index : -1);
	return index < 0 ? NULL : &round->sites.items[index];
}

struct known_domain {
	int index;
	UT_hash_handle hh;
};

void domains_group(struct domains *domains, const struct round *round,
		   const char *(*value_of)(const char *key, const struct node *node))
{
	struct known_domain *known = NULL, *domain;
	AUTO_FREE struct known_domain *pool = xcalloc(round->sites.count, sizeof(*pool));
	domains->of_site = xcalloc(round->sites.count, sizeof(int));
	ARRAY_EACH(site, &round->sites) {
		const char *name = value_of(domains->key, site->node);
		domains->of_site[site->index] = NO_DOMAIN;
		if (!name)
			continue;
		HASH_FIND_STR(known, name, domain);
		if (!domain) {
			domain = &pool[domains->names.count];
			domain->index = (int)domains->names.count;
			ARRAY_PUSH(&domains->names, name);
			HASH_ADD_KEYPTR(hh, known, name, strlen(name), domain);
		}
		domains->of_site[site->index] = domain->index;
		domains->labelled++;
	}
	HASH_CLEAR(hh, known);
}

static const char *label_of(const char *key, const struct node *node)
{
	return node_label(node, key);
}

const struct domains *round_domains(struct round *round, const char *key)
{
	struct domains *domains;
	HASH_FIND_STR(round->domains, key, domains);
	if (!domains) {
		domains = NEW(struct domains);
		domains->key = key;
		domains_group(domains, round, label_of);
		HASH_ADD_KEYPTR(hh, round->domains, key, strlen(key), domains);
	}
	return domains;
}

struct cohorts *round_cohorts(struct round *round)
{
	if (!round->has_cohorts)
		ARRAY_EACH(site, &round->sites)
			ARRAY_EACH(counts, &site->allocated->versions)
				cohorts_add(&round->cohorts, counts->profile, site->index);
	round->has_cohorts = true;
	return &round->cohorts;
}

struct presence site_presence(const struct site *site, const struct profile *profile)
{
	const struct version_count *counts =
		site->node->state == NODE_READY ? allocations_of_version(site->allocated, profile) : NULL;
	return counts ? (struct presence){ (int)counts->active, (int)counts->holding, (int)counts->promised }
		      : (struct presence){ 0 };
}

struct presence round_book(struct round *round, struct site *site, const struct task *task,
			   const struct profile *profile, int delta)
{
	if (site->allocated != &site->planned)
		allocations_copy(&site->planned, site->allocated);
	site->allocated = &site->planned;
	allocations_count(&site->planned, task, profile, delta);
	if (site->promised_cpus)
		hwloc_bitmap_or(site->planned.exclusive_cpus, site->planned.exclusive_cpus, site->promised_cpus);
	if (round->has_cohorts && delta > 0)
		cohorts_add(&round->cohorts, profile, site->index);
	return (struct presence){ task_is_staying(task) ? delta : 0, delta };
}

struct presence round_promise(struct round *round, struct site *site, const struct task *task,
			      const struct profile *profile)
{
	struct task inactive = *task;
	inactive.desired = DESIRED_SHUTDOWN;
	round_book(round, site, &inactive, profile, +1);
	allocations_of_version(&site->planned, profile)->promised++;
	ARRAY_PUSH(&round->promises, ((struct promise){ site, profile }));
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(task->held.cpus);
	if (!site->promised_cpus)
		site->promised_cpus = cpuset_new();
	hwloc_bitmap_or(site->promised_cpus, site->promised_cpus, cpus);
	return (struct presence){ 0, 1, 1 };
}

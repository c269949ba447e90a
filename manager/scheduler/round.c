#include "manager/scheduler/round.h"

#include "manager/scheduler/groups.h"
#include "manager/scheduler/quota.h"

struct round round_begin(const struct state *state, uint64_t wall_ms)
{
	struct round round = { state, wall_ms, .least_priority = INT32_MAX };
	TABLE_EACH(info, state->nodes)
		ARRAY_PUSH(&round.candidates, ((struct candidate_node){ .index = round.candidates.count,
									.id = info->node.id,
									.info = info,
									.node = &info->node,
									.allocated = &info->allocated }));
	ARRAY_EACH(candidate, &round.candidates)
		ARRAY_EACH(taint, &candidate->node->taints)
			round.has_soft_taints |= taint->effect == EFFECT_PREFER_NO_SCHEDULE;
	TABLE_EACH(service, state->services) {
		ARRAY_EACH(profile, &service->profiles) {
			round.has_peer_rules |= (*profile)->peers.count > 0;
			round.least_priority = MIN(round.least_priority, (*profile)->spec.priority);
		}
	}
	return round;
}

static void domains_clear(struct domains **table)
{
	TABLE_EACH(domains, *table) {
		free(domains->of_candidate);
		array_clear(&domains->names);
	}
	TABLE_FREE(*table);
}

bool domains_are_nodes(const struct domains *domains)
{
	return domains->names.count == domains->labelled;
}

void round_end(struct round *round)
{
	ARRAY_EACH(candidate, &round->candidates) {
		allocations_clear(&candidate->planned);
		cpuset_free(&candidate->promised_cpus);
	}
	groupings_clear(round);
	domains_clear(&round->domains);
	domains_clear(&round->preference_domains);
	ARRAY_EACH(spare, &round->spare_sums)
		free(spare->items);
	array_clear(&round->spare_sums);
	version_index_clear(&round->versions);
	array_clear(&round->candidates);
	array_clear(&round->by_id);
	cpuset_free(&round->erasing_nodes);
	ARRAY_EACH(rooms, &round->rooms)
		free(rooms->of_candidate);
	array_clear(&round->rooms);
	array_clear(&round->victims);
	array_clear(&round->promises);
	quota_clear(round);
}

static int compare_candidate_ids(const void *a, const void *b)
{
	return COMPARE((*(struct candidate_node *const *)a)->id, (*(struct candidate_node *const *)b)->id);
}

struct candidate_node *round_candidate(struct round *round, uint64_t node)
{
	if (round->by_id.count == 0) {
		ARRAY_EACH(candidate, &round->candidates)
			ARRAY_PUSH(&round->by_id, candidate);
		ARRAY_SORT(&round->by_id, compare_candidate_ids);
	}
	const struct candidate_node wanted = { .id = node }, *key = &wanted;
	struct candidate_node **found = round->by_id.count > 0 ? bsearch(&key, round->by_id.items, round->by_id.count,
									 sizeof(key), compare_candidate_ids)
							       : NULL;
	return found ? *found : NULL;
}

struct candidate_node *round_next_candidate(const struct round *round, hwloc_const_bitmap_t set,
					    const struct candidate_node *after)
{
	int index = hwloc_bitmap_next(set, after ? (int)after->index : -1);
	return index < 0 ? NULL : &round->candidates.items[index];
}

struct known_domain {
	int index;
	UT_hash_handle hh;
};

typedef const char *domain_namer(const char *key, const struct node *node);

static void domains_group(struct domains *domains, const struct round *round, domain_namer *value_of)
{
	struct known_domain *known = NULL, *domain;
	AUTO_FREE struct known_domain *pool = xcalloc(round->candidates.count, sizeof(*pool));
	domains->of_candidate = xcalloc(round->candidates.count, sizeof(int));
	ARRAY_EACH(candidate, &round->candidates) {
		const char *name = value_of(domains->key, candidate->node);
		domains->of_candidate[candidate->index] = NO_DOMAIN;
		if (!name)
			continue;
		HASH_FIND_STR(known, name, domain);
		if (!domain) {
			domain = &pool[domains->names.count];
			domain->index = (int)domains->names.count;
			ARRAY_PUSH(&domains->names, name);
			HASH_ADD_KEYPTR(hh, known, name, strlen(name), domain);
		}
		domains->of_candidate[candidate->index] = domain->index;
		domains->labelled++;
	}
	HASH_CLEAR(hh, known);
}

static const char *label_of(const char *key, const struct node *node)
{
	return node_label(node, key);
}

static const struct domains *find_domains(const struct round *round, struct domains **table, const char *key,
					  domain_namer *value_of)
{
	struct domains *domains;
	HASH_FIND_STR(*table, key, domains);
	if (!domains) {
		domains = NEW(struct domains);
		domains->key = key;
		domains_group(domains, round, value_of);
		HASH_ADD_KEYPTR(hh, *table, key, strlen(key), domains);
	}
	return domains;
}

const struct domains *round_domains(struct round *round, const char *key)
{
	return find_domains(round, &round->domains, key, label_of);
}

const struct domains *round_preference_domains(struct round *round, const char *preference)
{
	return find_domains(round, &round->preference_domains, preference, preference_value);
}

struct version_index *round_versions(struct round *round)
{
	if (!round->has_versions)
		ARRAY_EACH(candidate, &round->candidates)
			ARRAY_EACH(counts, &candidate->allocated->versions)
				version_index_add(&round->versions, counts->profile, candidate->index);
	round->has_versions = true;
	return &round->versions;
}

hwloc_const_bitmap_t round_erasing_nodes(struct round *round)
{
	if (round->erasing_nodes)
		return round->erasing_nodes;
	round->erasing_nodes = cpuset_new();
	OBJECTS_EACH(volume, volume, &round->state->volumes) {
		const struct candidate_node *candidate =
			volume->erasures > 0 ? round_candidate(round, volume->node) : NULL;
		if (candidate)
			hwloc_bitmap_set(round->erasing_nodes, (unsigned)candidate->index);
	}
	return round->erasing_nodes;
}

struct task_counts candidate_task_counts(const struct candidate_node *candidate, const struct profile *profile)
{
	const struct version_count *counts =
		candidate->node->state == NODE_READY ? allocations_of_version(candidate->allocated, profile) : NULL;
	return counts ? (struct task_counts){ (int)counts->active, (int)counts->holding, (int)counts->promised }
		      : (struct task_counts){ 0 };
}

void round_mark_victim(struct round *round, uint64_t task, bool is_victim)
{
	id_array *victims = &round->victims;
	size_t low = 0;
	for (size_t high = victims->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (victims->items[middle] < task)
			low = middle + 1;
		else
			high = middle;
	}
	if (is_victim == (low < victims->count && victims->items[low] == task))
		return;
	if (!is_victim) {
		ARRAY_REMOVE(victims, &victims->items[low]);
		return;
	}
	ARRAY_ADD(victims);
	memmove(&victims->items[low + 1], &victims->items[low], (victims->count - 1 - low) * sizeof(task));
	victims->items[low] = task;
}

bool task_is_stopping(const struct round *round, const struct task_info *task)
{
	return task_holds(&task->task) &&
	       (task->task.desired != DESIRED_RUNNING || id_set_has(&round->victims, task->task.id));
}

struct task_counts round_book(struct round *round, struct candidate_node *candidate, const struct task *task,
			      const struct profile *profile, int delta)
{
	if (candidate->allocated != &candidate->planned)
		allocations_copy(&candidate->planned, candidate->allocated);
	candidate->allocated = &candidate->planned;
	candidate->bookings++;
	if (round->nodes_grouped > 0)
		ARRAY_PUSH(&round->booked, candidate);
	allocations_count(&candidate->planned, task, profile, delta);
	if (round->state->teams)
		quota_book(round, candidate, task, profile, delta);
	/* Counting a victim out frees its CPUs, and they may have been promised since. */
	if (candidate->promised_cpus)
		allocations_hold_cpus(&candidate->planned, candidate->promised_cpus);
	if (round->has_versions && delta > 0)
		version_index_add(&round->versions, profile, candidate->index);
	return (struct task_counts){ task_is_staying(task) ? delta : 0, delta };
}

struct task_counts round_promise(struct round *round, struct candidate_node *candidate, const struct task *task,
				 const struct profile *profile)
{
	struct task inactive = *task;
	inactive.desired = DESIRED_SHUTDOWN;
	round_book(round, candidate, &inactive, profile, +1);
	allocations_promise(&candidate->planned, profile);
	ARRAY_PUSH(&round->promises, ((struct promise){ candidate, profile }));
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(task_held(task)->cpus);
	if (!candidate->promised_cpus)
		candidate->promised_cpus = cpuset_new();
	hwloc_bitmap_or(candidate->promised_cpus, candidate->promised_cpus, cpus);
	return (struct task_counts){ 0, 1, 1 };
}

#include "manager/scheduler/topology/allocate.h"

#include "proto/base/text.h"

/* Stands for CPUs on no listed NUMA node as well. */
#define ANYWHERE UINT64_C(0)
/* Of sets of several NUMA nodes; single ones are all tried. */
enum { SETS_WEIGHED = 48 };

static bool is_in(slot_set set, unsigned slot)
{
	return set == ANYWHERE || (slot != NO_SLOT && set & SLOT(slot));
}

/* Rounding up to whole cores could take more than the shared pool can spare. */
static bool is_tight(const struct survey *survey)
{
	uint32_t threads = 0;
	if (survey->spec->whole_cores)
		ARRAY_EACH(core, &survey->cores)
			threads = MAX(threads, core->free);
	return threads > 1 && MIN(survey->free_cpus, survey->spec->exclusive_cpus + threads - 1) > survey->most_cpus;
}

/* Leaves the set's cores in `ret`, with what is taken of each. Returns false if that is more than can be spared. */
static bool pack_within(const struct survey *survey, slot_set set, free_core_array *ret, struct packing *ret_cost)
{
	uint32_t needed = survey->spec->exclusive_cpus;
	*ret = (free_core_array){ xcalloc(survey->cores.count, sizeof(struct free_core)) };
	ARRAY_EACH(core, &survey->cores)
		if (is_in(set, core->cpus->slot) && core->free > core->taken)
			ret->items[ret->count++] = (struct free_core){ core->cpus, core->free - core->taken };
	*ret_cost = pack_cpus(ret, needed, survey->spec->whole_cores);
	if (needed + ret_cost->surplus <= survey->most_cpus)
		return true;
	ret_cost->caches = UINT32_MAX;
	ret->count = 0;
	ARRAY_EACH(core, &survey->cores)
		if (is_in(set, core->cpus->slot))
			ret->items[ret->count++] = *core;
	return survey->spec->whole_cores && pack_fewest_threads(ret, needed, survey->most_by_slot) <= survey->most_cpus;
}

/* Tasks that share CPUs go where they are least crowded. */
static uint32_t crowding(const struct survey *survey, slot_set set)
{
	uint32_t tasks = 1, cpus = 0;
	for (unsigned slot = 0; slot < survey->cover.slots; slot++) {
		uint32_t numa = survey->node->node.description.numa.items[slot].index;
		if (is_in(set, slot)) {
			tasks += allocations_share(survey->allocated, (struct numa_share){ numa, SHARE_NANO_CPUS })
					 .tasks;
			cpus += survey->shared_cpus[slot];
		}
	}
	return tasks * 1024 / MAX(cpus, 1);
}

static bool weigh(const struct survey *survey, slot_set set, struct packing *ret)
{
	if (survey->spec->exclusive_cpus == 0) {
		*ret = (struct packing){ .leftover = crowding(survey, set) };
		return true;
	}
	AUTO_ARRAY free_core_array cores;
	return pack_within(survey, set, &cores, ret);
}

/* Swaps one NUMA node at a time for one that fits better. Returns 0 if none of the sets tried will do. */
static slot_set improve(const struct survey *survey, slot_set found)
{
	struct packing best_cost, cost;
	bool will_do = weigh(survey, found, &best_cost);
	slot_set best = found;
	int weighings_left = slot_set_count(found) == 1 ? MOST_NUMA_NODES : SETS_WEIGHED;
	for (slot_set members = found; members; members &= members - 1) {
		slot_set before = best, others = before & ~(members & -members);
		for (unsigned slot = 0; slot < survey->cover.slots && weighings_left > 0; slot++) {
			slot_set set = others | SLOT(slot);
			if (before & SLOT(slot) || !cover_holds(&survey->cover, set))
				continue;
			weighings_left--;
			if (weigh(survey, set, &cost) && (!will_do || packing_compare(&cost, &best_cost) < 0)) {
				best = set;
				best_cost = cost;
				will_do = true;
			}
		}
	}
	return will_do ? best : 0;
}

static uint32_t cpus_at_hand(const struct survey *survey)
{
	uint32_t needed = survey->spec->exclusive_cpus, count = MIN(survey->free_cpus, survey->most_cpus);
	if (count < needed || !is_tight(survey))
		return count;
	return weigh(survey, ANYWHERE, &(struct packing){ 0 }) ? count : needed - 1;
}

uint32_t exclusive_cpus_at_hand(const struct node_info *node, const struct allocations *allocated,
				const struct service_spec *spec)
{
	bool is_simple = !spec->whole_cores && !spec->cpuset;
	ARRAY_EACH(held, &allocated->shares)
		is_simple &= held->share.kind != SHARE_NANO_CPUS;
	if (is_simple)
		return room_exclusive_cpus(node, allocated, spec->cpu_pool);
	AUTO(survey_clear) struct survey survey;
	survey_cpus(&survey, node, allocated, spec);
	return cpus_at_hand(&survey);
}

unsigned alignment_bound(const struct node_info *node, const struct service_spec *spec)
{
	if (spec->numa == NUMA_SINGLE)
		return 1;
	AUTO(allocations_clear) struct allocations empty;
	allocations_init(&empty);
	AUTO(survey_clear) struct survey survey;
	survey_all(&survey, node, &empty, spec);
	return slot_set_count(cover_find(&survey.cover, MOST_NUMA_NODES));
}

static slot_set find_aligned(const struct survey *survey, bool wants_best)
{
	slot_set set = cover_find(&survey->cover, 1);
	if (!set)
		set = cover_find(&survey->cover, alignment_bound(survey->node, survey->spec));
	return set && (wants_best || is_tight(survey)) ? improve(survey, set) : set;
}

/* Devices on no known NUMA node are, by themselves, no reason to confine a task. */
static bool has_something_to_align(const struct node_info *node, const struct service_spec *spec)
{
	if (!spec_wants_alignment(spec) || spec->numa == NUMA_SINGLE || spec->exclusive_cpus > 0 ||
	    spec->hugepages.count > 0)
		return spec_wants_alignment(spec);
	ARRAY_EACH(wanted, &spec->devices)
		ARRAY_EACH(device, &node->node.description.devices)
			if (device->numa >= 0 && text_equal(device->resource, wanted->kind))
				return true;
	return false;
}

unsigned alignment_found(const struct node_info *node, const struct allocations *allocated,
			 const struct service_spec *spec)
{
	if (!has_something_to_align(node, spec))
		return 1;
	AUTO(survey_clear) struct survey survey;
	survey_all(&survey, node, allocated, spec);
	return slot_set_count(find_aligned(&survey, false));
}

bool could_ever_fit(const struct node_info *node, const struct service_spec *spec)
{
	AUTO(allocations_clear) struct allocations empty;
	allocations_init(&empty);
	return room_fits(node, &empty, spec) && exclusive_cpus_at_hand(node, &empty, spec) >= spec->exclusive_cpus &&
	       (spec->numa == NUMA_PREFER || alignment_found(node, &empty, spec) > 0);
}

/* Returns the NUMA nodes that they are on. */
static slot_set take_cpus(const struct survey *survey, slot_set set, struct holdings *ret)
{
	AUTO_ARRAY free_core_array cores;
	pack_within(survey, set, &cores, &(struct packing){ 0 });
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_new();
	slot_set used = 0;
	ARRAY_EACH(core, &cores) {
		for (const struct layout_cpu *cpu = core->cpus; core->taken > 0; cpu++) {
			if (!survey_cpu_is_free(survey, cpu))
				continue;
			hwloc_bitmap_set(cpus, cpu->index);
			used |= cpu->slot != NO_SLOT ? SLOT(cpu->slot) : 0;
			core->taken--;
		}
	}
	ret->cpus = cpuset_text(cpus);
	return used;
}

/* Those nearby first, then those that fit anywhere. Only a task that is not aligned gets further. */
static void take_devices(const struct survey *survey, slot_set nearby, const struct resource_count *wanted,
			 struct holdings *ret)
{
	AUTO_BUFFER struct buffer addresses = { 0 };
	uint32_t left = wanted->count;
	for (int distance = 0; distance < 3; distance++) {
		ARRAY_EACH(each, &survey->node->layout.devices) {
			const struct device *device = each->device;
			if (left == 0 ||
			    distance != (device->numa < 0            ? 1
					 : is_in(nearby, each->slot) ? 0
								     : 2) ||
			    !text_equal(device->resource, wanted->kind) ||
			    id_array_has(&survey->allocated->devices, each->key))
				continue;
			buffer_separate(&addresses, ",");
			buffer_add_text(&addresses, device->address);
			left--;
		}
	}
	labels_set(&ret->devices, wanted->kind, buffer_text(&addresses));
}

/* In proportion to what each NUMA node has free, so that none is left with CPUs and no memory. */
static void take_shares(const struct survey *survey, slot_set set, unsigned need, struct holdings *ret)
{
	const uint64_t *supply = survey->cover.supply[need];
	uint64_t left = survey->cover.need[need], rest = 0;
	for (unsigned slot = 0; slot < survey->cover.slots; slot++)
		rest += is_in(set, slot) ? supply[slot] : 0;
	for (unsigned slot = 0; slot < survey->cover.slots && left > 0; slot++) {
		if (!is_in(set, slot) || supply[slot] == 0)
			continue;
		struct numa_share share;
		survey_share(survey, need, slot, &share);
		uint64_t fair = (uint64_t)((double)left * (double)supply[slot] / (double)rest);
		rest -= supply[slot];
		share.amount = MIN(MIN(left, supply[slot]), MAX(fair, left - MIN(left, rest)));
		left -= share.amount;
		if (share.amount > 0)
			ARRAY_PUSH(&ret->shares, share);
	}
}

static void take_numa_nodes(const struct survey *survey, slot_set set, struct holdings *ret)
{
	const struct service_spec *spec = survey->spec;
	bool keeps_a_cpu = spec->exclusive_cpus > 0 || spec->reservations.nano_cpus > 0;
	AUTO_CPUSET hwloc_bitmap_t mems = cpuset_new();
	for (unsigned slot = 0; slot < survey->cover.slots; slot++) {
		uint32_t numa = survey->node->node.description.numa.items[slot].index;
		if (!is_in(set, slot))
			continue;
		hwloc_bitmap_set(mems, numa);
		if (!keeps_a_cpu && survey->shared_cpus[slot] > 0) {
			*ARRAY_ADD(&ret->shares) = (struct numa_share){ numa, SHARE_NANO_CPUS };
			keeps_a_cpu = true;
		}
	}
	ret->mems = cpuset_text(mems);
	for (unsigned need = 0; need < survey->cover.needs; need++)
		if (survey_share(survey, need, 0, &(struct numa_share){ 0 }))
			take_shares(survey, set, need, ret);
}

void allocate(const struct node_info *node, const struct allocations *allocated, const struct service_spec *spec,
	      struct holdings *ret)
{
	if (!spec_wants_alignment(spec) && spec->exclusive_cpus == 0 && spec->devices.count == 0)
		return;
	AUTO(survey_clear) struct survey survey;
	survey_all(&survey, node, allocated, spec);
	slot_set aligned = has_something_to_align(node, spec) ? find_aligned(&survey, true) : ANYWHERE;
	slot_set of_cpus = spec->exclusive_cpus > 0 ? take_cpus(&survey, aligned, ret) : ANYWHERE;
	ARRAY_EACH(wanted, &spec->devices)
		take_devices(&survey, aligned != ANYWHERE ? aligned : of_cpus, wanted, ret);
	if (aligned != ANYWHERE)
		take_numa_nodes(&survey, aligned, ret);
}

#include "manager/scheduler/topology/survey.h"

#include "proto/base/text.h"
#include "proto/base/units.h"

bool survey_cpu_is_free(const struct survey *survey, const struct layout_cpu *cpu)
{
	return cpu->pool == survey->spec->cpu_pool && !cpu->is_always_shared &&
	       (!survey->named_cpus || hwloc_bitmap_isset(survey->named_cpus, cpu->index)) &&
	       !hwloc_bitmap_isset(survey->allocated->exclusive_cpus, cpu->index);
}

static void find_cores(struct survey *survey)
{
	const struct layout *layout = &survey->node->layout;
	const struct layout_cpu *cpu = layout->cpus.items, *end = cpu + layout->cpus.count;
	survey->cores.items = xcalloc(layout->cpus.count, sizeof(struct free_core));
	while (cpu < end) {
		struct free_core core = { cpu };
		for (; cpu < end && cpu->core == core.cpus->core && cpu->numa == core.cpus->numa; cpu++) {
			core.free += survey_cpu_is_free(survey, cpu);
			survey->shared_cpus[cpu->slot] +=
				cpu->pool == CPU_GENERAL &&
				!hwloc_bitmap_isset(survey->allocated->exclusive_cpus, cpu->index);
		}
		if (core.free > 0 && (!survey->spec->whole_cores || core.free == core.cpus->threads))
			survey->cores.items[survey->cores.count++] = core;
	}
}

/* Tasks that are confined to a NUMA node's shared CPUs keep some of them: those that are least use to others. */
static void leave_to_confined_tasks(struct survey *survey, uint32_t numa)
{
	free_core_array on_node = { 0 };
	uint32_t free_cpus = 0;
	ARRAY_EACH(core, &survey->cores) {
		if (core->cpus->numa == numa) {
			on_node.items = on_node.items ? on_node.items : core;
			on_node.count++;
			free_cpus += core->free;
		}
	}
	if (!on_node.items)
		return;
	unsigned slot = on_node.items->cpus->slot;
	uint32_t spare = survey->most_by_slot[slot] =
		room_spare_cpus_on(survey->allocated, numa, survey->shared_cpus[slot]);
	if (free_cpus > spare && survey->spec->whole_cores)
		pack_fewest_threads(&on_node, free_cpus - spare, NULL);
	else if (free_cpus > spare)
		pack_cpus(&on_node, free_cpus - spare, false);
}

void survey_cpus(struct survey *survey, const struct node_info *node, const struct allocations *allocated,
		 const struct service_spec *spec)
{
	memset(survey, 0, offsetof(struct survey, needs));
	survey->node = node;
	survey->allocated = allocated;
	survey->spec = spec;
	survey->named_cpus = spec->cpuset ? cpuset_of(spec->cpuset) : NULL;
	memset(survey->most_by_slot, 0xff, sizeof(survey->most_by_slot));
	find_cores(survey);
	ARRAY_EACH(held, &allocated->shares)
		if (held->share.kind == SHARE_NANO_CPUS && spec->cpu_pool == CPU_GENERAL)
			leave_to_confined_tasks(survey, held->share.numa);
	ARRAY_EACH(core, &survey->cores)
		survey->free_cpus += core->free - core->taken;
	survey->most_cpus = room_exclusive_cpus(node, allocated, spec->cpu_pool);
}

bool survey_share(const struct survey *survey, unsigned need, unsigned slot, struct numa_share *ret)
{
	enum need_kind kind = survey->needs[need].kind;
	*ret = (struct numa_share){ survey->node->node.description.numa.items[slot].index,
				    kind == NEED_MEMORY      ? SHARE_MEMORY
				    : kind == NEED_HUGEPAGES ? SHARE_HUGEPAGES
							     : SHARE_NANO_CPUS,
				    survey->needs[need].page_bytes };
	return kind == NEED_MEMORY || kind == NEED_HUGEPAGES || kind == NEED_NANO_CPUS;
}

/* Returns its row of supplies, which is filled in if it is counted in shares and else zero. */
static uint64_t *add_need(struct survey *survey, struct need need, uint64_t amount)
{
	struct cover *cover = &survey->cover;
	unsigned row = cover->needs++;
	survey->needs[row] = need;
	cover->need[row] = amount;
	for (unsigned slot = 0; slot < cover->slots; slot++) {
		struct numa_share share;
		uint64_t *supply = &cover->supply[row][slot];
		if (!survey_share(survey, row, slot, &share)) {
			*supply = 0;
		} else if (need.kind == NEED_NANO_CPUS) {
			*supply = survey->shared_cpus[slot] * NANO_PER_CPU;
			*supply -= MIN(*supply, allocations_share(survey->allocated, share).share.amount);
		} else {
			*supply = room_share(survey->node, survey->allocated, share);
		}
	}
	return cover->supply[row];
}

static void add_cpu_needs(struct survey *survey)
{
	const struct service_spec *spec = survey->spec;
	if (spec->exclusive_cpus > 0) {
		uint64_t *supply = add_need(survey, (struct need){ NEED_EXCLUSIVE_CPUS }, spec->exclusive_cpus);
		ARRAY_EACH(core, &survey->cores)
			if (core->cpus->slot != NO_SLOT)
				supply[core->cpus->slot] += core->free - core->taken;
		return;
	}
	uint64_t *supply = add_need(survey, (struct need){ NEED_A_SHARED_CPU }, 1);
	for (unsigned slot = 0; slot < survey->cover.slots; slot++)
		supply[slot] = survey->shared_cpus[slot];
	if (spec->reservations.nano_cpus > 0)
		add_need(survey, (struct need){ NEED_NANO_CPUS }, spec->reservations.nano_cpus);
}

static void add_device_need(struct survey *survey, const struct resource_count *wanted)
{
	unsigned row = survey->cover.needs;
	uint64_t *supply = add_need(survey, (struct need){ NEED_DEVICES, .resource = wanted->kind }, wanted->count);
	ARRAY_EACH(each, &survey->node->layout.devices) {
		if (!text_equal(each->device->resource, wanted->kind) ||
		    id_array_has(&survey->allocated->devices, each->key))
			continue;
		if (each->slot != NO_SLOT) {
			supply[each->slot]++;
		} else if (each->device->numa < 0 && survey->cover.need[row] > 0) {
			survey->cover.need[row]--;
			survey->needs[row].anywhere++;
		}
	}
}

void survey_all(struct survey *survey, const struct node_info *node, const struct allocations *allocated,
		const struct service_spec *spec)
{
	survey_cpus(survey, node, allocated, spec);
	survey->cover.slots = (unsigned)node->node.description.numa.count;
	survey->cover.needs = 0;
	memset(survey->cover.need, 0, sizeof(survey->cover.need));
	add_cpu_needs(survey);
	if (spec->reservations.memory_bytes > 0)
		add_need(survey, (struct need){ NEED_MEMORY }, spec->reservations.memory_bytes);
	ARRAY_EACH(wanted, &spec->hugepages)
		add_need(survey, (struct need){ NEED_HUGEPAGES, wanted->page_bytes }, wanted->count);
	ARRAY_EACH(wanted, &spec->devices)
		add_device_need(survey, wanted);
}

void survey_clear(struct survey *survey)
{
	free(survey->cores.items);
	cpuset_free(&survey->named_cpus);
}

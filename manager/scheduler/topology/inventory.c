#include "manager/scheduler/topology/inventory.h"

#include "proto/base/units.h"

/* Whether the task could have the CPU, if no other task held it. */
static bool cpu_suits(const struct inventory *inventory, const struct layout_cpu *cpu)
{
	return cpu->pool == inventory->spec->cpu_pool && !cpu->is_always_shared && inventory->kinds & 1u << cpu->kind &&
	       (!inventory->named_cpus || hwloc_bitmap_isset(inventory->named_cpus, cpu->index));
}

bool inventory_cpu_is_free(const struct inventory *inventory, const struct layout_cpu *cpu)
{
	return cpu_suits(inventory, cpu) && !hwloc_bitmap_isset(inventory->allocated->exclusive_cpus, cpu->index);
}

static void find_cores(struct inventory *inventory)
{
	const struct layout *layout = &inventory->node->layout;
	const struct layout_cpu *cpu = layout->cpus.items, *end = cpu + layout->cpus.count;
	inventory->cores.items = xcalloc(layout->cpus.count, sizeof(struct free_core));
	while (cpu < end) {
		struct free_core core = { cpu };
		for (; cpu < end && cpu->core == core.cpus->core && cpu->numa == core.cpus->numa; cpu++)
			core.free += inventory_cpu_is_free(inventory, cpu);
		if (core.free > 0 && (!inventory->spec->whole_cores || core.free == core.cpus->threads))
			inventory->cores.items[inventory->cores.count++] = core;
	}
}

/*
 * Sets aside CPUs for the tasks that are confined to this NUMA node's shared ones, picking those that others need
 * least.
 */
static void leave_to_confined_tasks(struct inventory *inventory, uint32_t numa)
{
	free_core_array on_node = { 0 };
	uint32_t free_cpus = 0;
	ARRAY_EACH(core, &inventory->cores) {
		if (core->cpus->numa == numa) {
			on_node.items = on_node.items ? on_node.items : core;
			on_node.count++;
			free_cpus += core->free;
		}
	}
	if (!on_node.items)
		return;
	unsigned position = on_node.items->cpus->position;
	uint32_t spare = inventory->most_by_position[position] =
		room_spare_cpus_on(inventory->allocated, numa, inventory->shared_cpus[position]);
	if (free_cpus > spare && inventory->spec->whole_cores)
		pack_fewest_threads(&on_node, free_cpus - spare, NULL);
	else if (free_cpus > spare)
		pack_cpus(&on_node, free_cpus - spare, false);
}

uint32_t inventory_most_cpus(const struct node_info *node, const struct allocations *allocated,
			     const struct service_spec *spec)
{
	if (!spec->uses_shared_cpus)
		return room_exclusive_cpus(node, allocated, spec->cpu_pool);
	struct allocations with_task = *allocated;
	with_task.shared_tasks++;
	return room_has_shared_cpus(node, &with_task, &(struct service_spec){ 0 })
		       ? room_exclusive_cpus(node, &with_task, spec->cpu_pool)
		       : 0;
}

static void count_shared_cpus(struct inventory *inventory)
{
	hwloc_const_bitmap_t held = inventory->allocated->exclusive_cpus;
	bool has_held = inventory->allocated->has_exclusive_cpus;
	ARRAY_EACH(cpu, &inventory->node->layout.cpus)
		inventory->shared_cpus[cpu->position] +=
			cpu->pool == CPU_GENERAL && !(has_held && hwloc_bitmap_isset(held, cpu->index));
}

static void take_cpus_of(struct inventory *inventory, const struct node_info *node, const struct allocations *allocated,
			 const struct service_spec *spec, unsigned kinds)
{
	memset(inventory, 0, offsetof(struct inventory, needs));
	inventory->node = node;
	inventory->allocated = allocated;
	inventory->spec = spec;
	inventory->kinds = kinds;
	inventory->named_cpus = spec->cpuset ? cpuset_of(spec->cpuset) : NULL;
	memset(inventory->most_by_position, 0xff, sizeof(inventory->most_by_position));
	count_shared_cpus(inventory);
	/* Only a task with exclusive CPUs has a use for the cores. */
	if (spec->exclusive_cpus == 0)
		return;
	find_cores(inventory);
	ARRAY_EACH(held, &allocated->shares)
		if (held->share.kind == SHARE_NANO_CPUS && spec->cpu_pool == CPU_GENERAL)
			leave_to_confined_tasks(inventory, held->share.numa);
	ARRAY_EACH(core, &inventory->cores)
		inventory->free_cpus += core->free - core->taken;
	inventory->most_cpus = inventory_most_cpus(node, allocated, spec);
}

void inventory_take_cpus(struct inventory *inventory, const struct node_info *node, const struct allocations *allocated,
			 const struct service_spec *spec)
{
	static const unsigned kinds[] = { [CPU_KIND_ANY] = 1u << CORE_PERFORMANCE | 1u << CORE_EFFICIENCY,
					  [CPU_KIND_PERFORMANCE] = 1u << CORE_PERFORMANCE,
					  [CPU_KIND_EFFICIENCY] = 1u << CORE_EFFICIENCY };
	take_cpus_of(inventory, node, allocated, spec, kinds[spec->cpu_kind]);
}

void inventory_split_kinds(struct inventory *inventory)
{
	const struct service_spec *spec = inventory->spec;
	if (!inventory->node->layout.has_both_kinds || spec->exclusive_cpus == 0 || spec->cpu_kind != CPU_KIND_ANY)
		return;
	inventory->by_kind = xcalloc(CORE_KINDS, sizeof(struct inventory));
	for (unsigned kind = 0; kind < CORE_KINDS; kind++)
		take_cpus_of(&inventory->by_kind[kind], inventory->node, inventory->allocated, spec, 1u << kind);
}

bool inventory_share(const struct inventory *inventory, unsigned need, unsigned position, struct numa_share *ret)
{
	enum need_kind kind = inventory->needs[need].kind;
	*ret = (struct numa_share){ inventory->node->node.description.numa.items[position].index,
				    kind == NEED_MEMORY      ? SHARE_MEMORY
				    : kind == NEED_HUGEPAGES ? SHARE_HUGEPAGES
							     : SHARE_NANO_CPUS,
				    inventory->needs[need].page_bytes };
	return kind == NEED_MEMORY || kind == NEED_HUGEPAGES || kind == NEED_NANO_CPUS;
}

/*
 * Adds a need, and returns its row of supplies. The row is filled in for a need that is a share, and is zero otherwise.
 */
static uint64_t *add_need(struct inventory *inventory, struct need need, uint64_t amount)
{
	struct cover *cover = &inventory->cover;
	unsigned row = cover->needs++;
	inventory->needs[row] = need;
	cover->need[row] = amount;
	for (unsigned position = 0; position < cover->numa_count; position++) {
		struct numa_share share;
		uint64_t *supply = &cover->supply[row][position];
		if (!inventory_share(inventory, row, position, &share)) {
			*supply = 0;
		} else if (need.kind == NEED_NANO_CPUS) {
			*supply = inventory->shared_cpus[position] * NANO_PER_CPU;
			*supply -= MIN(*supply, allocations_share(inventory->allocated, share).share.amount);
		} else {
			*supply = room_share(inventory->node, inventory->allocated, share);
		}
	}
	return cover->supply[row];
}

static void add_cpu_needs(struct inventory *inventory)
{
	const struct service_spec *spec = inventory->spec;
	if (spec->exclusive_cpus > 0) {
		uint64_t *supply = add_need(inventory, (struct need){ NEED_EXCLUSIVE_CPUS }, spec->exclusive_cpus);
		ARRAY_EACH(core, &inventory->cores)
			if (core->cpus->position != NO_POSITION)
				supply[core->cpus->position] += core->free - core->taken;
		return;
	}
	uint64_t *supply = add_need(inventory, (struct need){ NEED_A_SHARED_CPU }, 1);
	for (unsigned position = 0; position < inventory->cover.numa_count; position++)
		supply[position] = inventory->shared_cpus[position];
	if (spec->reservations.nano_cpus > 0)
		add_need(inventory, (struct need){ NEED_NANO_CPUS }, spec->reservations.nano_cpus);
}

static void add_device_need(struct inventory *inventory, const struct resource_count *wanted)
{
	unsigned row = inventory->cover.needs;
	struct device_need need = layout_device_need(&inventory->node->layout, wanted);
	uint64_t *supply = add_need(inventory, (struct need){ NEED_DEVICES, .devices = need }, need.count);
	ARRAY_EACH(each, &inventory->node->layout.devices) {
		if (!device_meets(each->device, &need) || id_array_has(&inventory->allocated->devices, each->key))
			continue;
		if (each->position != NO_POSITION) {
			supply[each->position]++;
		} else if (each->device->numa < 0 && inventory->cover.need[row] > 0) {
			inventory->cover.need[row]--;
			inventory->needs[row].anywhere++;
		}
	}
}

void inventory_take(struct inventory *inventory, const struct node_info *node, const struct allocations *allocated,
		    const struct service_spec *spec)
{
	inventory_take_cpus(inventory, node, allocated, spec);
	inventory->cover.numa_count = (unsigned)node->node.description.numa.count;
	inventory->cover.needs = 0;
	memset(inventory->cover.need, 0, sizeof(inventory->cover.need));
	add_cpu_needs(inventory);
	if (spec->reservations.memory_bytes > 0)
		add_need(inventory, (struct need){ NEED_MEMORY }, spec->reservations.memory_bytes);
	ARRAY_EACH(wanted, &spec->hugepages)
		add_need(inventory, (struct need){ NEED_HUGEPAGES, wanted->page_bytes }, wanted->count);
	ARRAY_EACH(wanted, &spec->devices)
		add_device_need(inventory, wanted);
}

void inventory_clear(struct inventory *inventory)
{
	free(inventory->cores.items);
	cpuset_free(&inventory->named_cpus);
	if (!inventory->by_kind)
		return;
	for (unsigned kind = 0; kind < CORE_KINDS; kind++)
		inventory_clear(&inventory->by_kind[kind]);
	free(inventory->by_kind);
}

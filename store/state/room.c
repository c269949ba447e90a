#include "store/state/room.h"

#include "proto/base/text.h"
#include "proto/base/units.h"

static uint64_t left_of(uint64_t total, uint64_t taken)
{
	return total - MIN(total, taken);
}

uint64_t room_memory(const struct node_info *node, const struct usage *usage)
{
	return left_of(node->node.description.memory_bytes, usage->memory_bytes);
}

uint32_t room_shared_pool(const struct node_info *node, const struct usage *usage)
{
	uint32_t pool = (uint32_t)node->node.description.cpus.count;
	CPUS_EACH(cpu, usage->exclusive_cpus)
		pool -= hwloc_bitmap_isset(node->offered_cpus, (unsigned)cpu) != 0;
	return pool;
}

uint64_t room_nano_cpus(const struct node_info *node, const struct usage *usage)
{
	return left_of(room_shared_pool(node, usage) * NANO_PER_CPU,
		       usage->shared_nano_cpus + node->node.description.withheld_nano_cpus);
}

hwloc_bitmap_t room_unheld_cpus(const struct node_info *node, const struct usage *usage)
{
	hwloc_bitmap_t unheld = cpuset_new();
	hwloc_bitmap_andnot(unheld, node->offered_cpus, usage->exclusive_cpus);
	hwloc_bitmap_andnot(unheld, unheld, node->always_shared_cpus);
	return unheld;
}

uint32_t room_exclusive_cpus(const struct node_info *node, const struct usage *usage)
{
	AUTO_CPUSET hwloc_bitmap_t unheld = room_unheld_cpus(node, usage);
	uint64_t spare = MIN(room_nano_cpus(node, usage) / NANO_PER_CPU,
			     left_of(room_shared_pool(node, usage), usage->shared_tasks > 0));
	return (uint32_t)MIN(cpuset_count(unheld), spare);
}

uint32_t room_resource(const struct node_info *node, const struct usage *usage, const char *kind)
{
	/* What is held counts in full, even under a name that the node no longer offers. */
	return (uint32_t)left_of(resource_total(node_resource(&node->node, kind)), usage_resource_held(usage, kind));
}

const struct resource_count *room_lacks_resource(const struct node_info *node, const struct usage *usage,
						 const struct service_spec *spec)
{
	ARRAY_EACH(wanted, &spec->generic_resources)
		if (room_resource(node, usage, wanted->kind) < wanted->count)
			return wanted;
	return NULL;
}

bool room_has_shared_cpus(const struct node_info *node, const struct usage *usage, const struct service_spec *spec)
{
	return room_shared_pool(node, usage) > 0 && room_nano_cpus(node, usage) >= spec->reservations.nano_cpus;
}

bool room_fits(const struct node_info *node, const struct usage *usage, const struct service_spec *spec)
{
	return room_memory(node, usage) >= spec->reservations.memory_bytes && !usage_port_taken(usage, &spec->ports) &&
	       !room_lacks_resource(node, usage, spec) &&
	       (spec->exclusive_cpus > 0 ? room_exclusive_cpus(node, usage) >= spec->exclusive_cpus
					 : room_has_shared_cpus(node, usage, spec));
}

bool room_has_holdings(const struct node_info *node, const struct usage *usage, const char *cpus,
		       const label_array *named)
{
	ARRAY_EACH(of_kind, named) {
		const struct offered_resource *offered = node_resource(&node->node, of_kind->key);
		AUTO(string_array_clear) string_array ids = { 0 };
		text_split(of_kind->value, ",", &ids);
		ARRAY_EACH(id, &ids)
			if (!offered || !text_listed(&offered->ids, *id) || usage_holds_id(usage, of_kind->key, *id))
				return false;
	}
	if (!cpus)
		return true;
	AUTO_CPUSET hwloc_bitmap_t set = cpuset_of(cpus);
	return hwloc_bitmap_isincluded(set, node->offered_cpus) && !hwloc_bitmap_intersects(set, usage->exclusive_cpus);
}

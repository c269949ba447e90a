#include "store/state/room.h"

#include "proto/base/text.h"
#include "proto/base/units.h"

static uint64_t left_of(uint64_t total, uint64_t taken)
{
	return total - MIN(total, taken);
}

uint64_t room_memory(const struct node_info *node, const struct allocations *allocated)
{
	return left_of(node->node.description.memory_bytes, allocated->memory_bytes);
}

/* Counts the shared pool, which is the general CPUs that no task has to itself. */
static uint32_t room_shared_pool(const struct node_info *node, const struct allocations *allocated)
{
	uint32_t pool = node->layout.general_count;
	if (!allocated->has_exclusive_cpus)
		return pool;
	CPUS_EACH(cpu, allocated->exclusive_cpus)
		pool -= hwloc_bitmap_isset(node->layout.pools[CPU_GENERAL], (unsigned)cpu) != 0;
	return pool;
}

uint64_t room_nano_cpus(const struct node_info *node, const struct allocations *allocated)
{
	return left_of(room_shared_pool(node, allocated) * NANO_PER_CPU,
		       allocated->shared_nano_cpus + node->node.description.withheld_nano_cpus);
}

uint32_t room_exclusive_cpus(const struct node_info *node, const struct allocations *allocated, enum cpu_use pool)
{
	uint32_t unheld = cpuset_count(node->layout.exclusive[pool]);
	CPUS_EACH(cpu, allocated->exclusive_cpus)
		unheld -= hwloc_bitmap_isset(node->layout.exclusive[pool], (unsigned)cpu) != 0;
	if (pool != CPU_GENERAL)
		return unheld;
	uint64_t spare = MIN(room_nano_cpus(node, allocated) / NANO_PER_CPU,
			     left_of(room_shared_pool(node, allocated), allocated->shared_tasks > 0));
	return (uint32_t)MIN(unheld, spare);
}

uint32_t room_spare_cpus_on(const struct allocations *allocated, uint32_t numa, uint32_t pool_count)
{
	struct held_share held = allocations_share(allocated, (struct numa_share){ numa, SHARE_NANO_CPUS });
	return (uint32_t)left_of(pool_count, MAX(howmany(held.share.amount, NANO_PER_CPU), held.tasks > 0));
}

static uint32_t shared_cpus_on(const struct node_info *node, const struct allocations *allocated, uint32_t numa)
{
	uint32_t count = 0;
	ARRAY_EACH(cpu, &node->layout.cpus)
		count += cpu->numa == numa && cpu->pool == CPU_GENERAL &&
			 !(allocated->has_exclusive_cpus && hwloc_bitmap_isset(allocated->exclusive_cpus, cpu->index));
	return count;
}

static uint64_t total_of(const struct node_info *node, const struct allocations *allocated, const struct numa_share *of)
{
	const struct node_description *machine = &node->node.description;
	if (of->kind == SHARE_NANO_CPUS)
		return shared_cpus_on(node, allocated, of->numa) * NANO_PER_CPU;
	if (of->kind == SHARE_MEMORY) {
		const struct numa_node *numa = numa_find(&machine->numa, of->numa);
		return numa ? numa->memory_bytes : 0;
	}
	uint64_t pages = 0;
	ARRAY_EACH(pool, &machine->hugepages)
		if (pool->page_bytes == of->page_bytes && (of->numa == WHOLE_MACHINE || of->numa == pool->numa))
			pages += pool->count;
	return pages;
}

uint64_t room_share(const struct node_info *node, const struct allocations *allocated, struct numa_share of)
{
	return left_of(total_of(node, allocated, &of), allocations_share(allocated, of).share.amount);
}

uint32_t room_devices(const struct node_info *node, const struct allocations *allocated, const struct device_need *need)
{
	uint32_t count = 0;
	ARRAY_EACH(each, &node->layout.devices)
		count += device_meets(each->device, need) && !id_array_has(&allocated->devices, each->key);
	return count;
}

const struct resource_count *room_lacks_devices(const struct node_info *node, const struct allocations *allocated,
						const struct service_spec *spec)
{
	ARRAY_EACH(wanted, &spec->devices) {
		struct device_need need = layout_device_need(&node->layout, wanted);
		if (room_devices(node, allocated, &need) < need.count)
			return wanted;
	}
	return NULL;
}

const struct hugepage_count *room_lacks_hugepages(const struct node_info *node, const struct allocations *allocated,
						  const struct service_spec *spec)
{
	ARRAY_EACH(wanted, &spec->hugepages)
		if (room_share(node, allocated,
			       (struct numa_share){ WHOLE_MACHINE, SHARE_HUGEPAGES, wanted->page_bytes }) <
		    wanted->count)
			return wanted;
	return NULL;
}

uint32_t room_resource(const struct node_info *node, const struct allocations *allocated, const char *kind)
{
	/* What is held counts in full, even under a name that the node no longer offers. */
	return (uint32_t)left_of(resource_total(node_resource(&node->node, kind)),
				 allocations_resource_held(allocated, kind));
}

const struct resource_count *room_lacks_resource(const struct node_info *node, const struct allocations *allocated,
						 const struct service_spec *spec)
{
	ARRAY_EACH(wanted, &spec->generic_resources)
		if (room_resource(node, allocated, wanted->kind) < wanted->count)
			return wanted;
	return NULL;
}

const struct port *room_lacks_port(const struct node_info *node, const struct allocations *allocated,
				   const struct service_spec *spec)
{
	/* An agent's version is in the log only from cluster version 2, so below that this is release 1.0.0's answer.
	 */
	bool is_by_address = node_version(&node->node) >= CLUSTER_1_1;
	ARRAY_EACH(port, &spec->ports)
		ARRAY_EACH(held, &allocated->ports)
			if (is_by_address ? ports_clash(port, held) : ports_share_number(port, held))
				return port;
	return NULL;
}

bool room_has_shared_cpus(const struct node_info *node, const struct allocations *allocated,
			  const struct service_spec *spec)
{
	return room_shared_pool(node, allocated) > 0 && room_nano_cpus(node, allocated) >= spec->reservations.nano_cpus;
}

bool room_fits(const struct node_info *node, const struct allocations *allocated, const struct service_spec *spec)
{
	return room_memory(node, allocated) >= spec->reservations.memory_bytes &&
	       !room_lacks_port(node, allocated, spec) && !room_lacks_resource(node, allocated, spec) &&
	       !room_lacks_devices(node, allocated, spec) && !room_lacks_hugepages(node, allocated, spec) &&
	       (spec->exclusive_cpus > 0 ? room_exclusive_cpus(node, allocated, spec->cpu_pool) >= spec->exclusive_cpus
					 : room_has_shared_cpus(node, allocated, spec));
}

static bool has_named(const struct node_info *node, const struct allocations *allocated, const label_array *named)
{
	ARRAY_EACH(of_kind, named) {
		const struct offered_resource *offered = node_resource(&node->node, of_kind->key);
		AUTO(string_array_clear) string_array ids = { 0 };
		text_split(of_kind->value, ",", &ids);
		ARRAY_EACH(id, &ids)
			if (!offered || !text_listed(&offered->ids, *id) ||
			    allocations_holds_id(allocated, of_kind->key, *id))
				return false;
	}
	return true;
}

static bool has_devices(const struct node_info *node, const struct allocations *allocated, const label_array *devices)
{
	ARRAY_EACH(of_resource, devices) {
		AUTO(string_array_clear) string_array addresses = { 0 };
		text_split(of_resource->value, ",", &addresses);
		ARRAY_EACH(address, &addresses) {
			const struct device *device = device_find(&node->node.description.devices, *address);
			if (!device || !text_equal(device->resource, of_resource->key) ||
			    id_array_has(&allocated->devices, device_key(*address)))
				return false;
		}
	}
	return true;
}

static bool has_cpus(const struct node_info *node, const struct allocations *allocated, enum cpu_use pool,
		     const char *cpus)
{
	AUTO_CPUSET hwloc_bitmap_t set = cpuset_of(cpus);
	if (!hwloc_bitmap_isincluded(set, node->layout.pools[pool]) ||
	    hwloc_bitmap_intersects(set, allocated->exclusive_cpus))
		return false;
	ARRAY_EACH(held, &allocated->shares) {
		if (held->share.kind != SHARE_NANO_CPUS || pool != CPU_GENERAL)
			continue;
		uint32_t numa = held->share.numa, taken = 0;
		ARRAY_EACH(cpu, &node->layout.cpus)
			taken += cpu->numa == numa && hwloc_bitmap_isset(set, cpu->index);
		if (taken > room_spare_cpus_on(allocated, numa, shared_cpus_on(node, allocated, numa)))
			return false;
	}
	return true;
}

bool room_has_holdings(const struct node_info *node, const struct allocations *allocated,
		       const struct service_spec *spec, const struct holdings *holdings)
{
	ARRAY_EACH(share, &holdings->shares) {
		uint64_t total = total_of(node, allocated, share);
		if (total == 0 || left_of(total, allocations_share(allocated, *share).share.amount) < share->amount)
			return false;
	}
	return has_named(node, allocated, &holdings->named_resources) &&
	       has_devices(node, allocated, &holdings->devices) &&
	       (!holdings->cpus || has_cpus(node, allocated, spec->cpu_pool, holdings->cpus));
}

bool room_is_overcommitted(const struct node_info *node)
{
	const struct allocations *allocated = &node->allocated;
	ARRAY_EACH(held, &allocated->resources)
		if (held->count > resource_total(node_resource(&node->node, held->kind)))
			return true;
	ARRAY_EACH(held, &allocated->shares)
		if (MAX(held->share.amount, 1) > total_of(node, allocated, &held->share))
			return true;
	return allocated->memory_bytes > node->node.description.memory_bytes ||
	       MAX(allocated->shared_nano_cpus, allocated->shared_tasks > 0) >
		       room_shared_pool(node, allocated) * NANO_PER_CPU;
}

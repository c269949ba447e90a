#include "store/state/sizes.h"

#include "store/state/room.h"
#include "store/state/teams.h"

bool task_awaits_shrink(const struct task_info *task)
{
	const struct service *service = &task->service->service;
	/* An agent that was downgraded would never answer. */
	return service->shrinking.count > 0 && task->task.version != service_current(service)->number &&
	       task_is_active(&task->task) && task->node && node_version(&task->node->node) >= CLUSTER_1_1 &&
	       id_set_has(&service->shrinking, task->task.id);
}

struct task_size task_assigned_size(const struct task_info *task)
{
	struct task_size size = spec_size(&task->profile->spec);
	if (!task_awaits_shrink(task))
		return size;
	const struct service_version *current = service_current(&task->service->service);
	struct task_size next = spec_size(&current->spec);
	size.limits.memory_bytes = next.limits.memory_bytes;
	size.memswap_bytes = next.memswap_bytes;
	size.shrinks_to = current->number;
	return size;
}

/* By how much a size reserves more than the task does. A task with CPUs of its own reserves none of the shared ones. */
static struct resources growth_of(const struct task_info *task, const struct task_size *size)
{
	const struct resources *now = &task->profile->spec.reservations, *next = &size->reservations;
	return (struct resources){ task_held(&task->task)->cpus
					   ? 0
					   : next->nano_cpus - MIN(next->nano_cpus, now->nano_cpus),
				   next->memory_bytes - MIN(next->memory_bytes, now->memory_bytes) };
}

bool task_would_grow(const struct task_info *task, const struct task_size *size)
{
	struct resources growth = growth_of(task, size);
	return growth.nano_cpus > 0 || growth.memory_bytes > 0;
}

/* The one NUMA node that the task is aligned with, or -1. */
static int only_numa_node(const struct holdings *held)
{
	AUTO_CPUSET hwloc_bitmap_t nodes = cpuset_of(held->mems);
	return cpuset_count(nodes) == 1 ? hwloc_bitmap_first(nodes) : -1;
}

static bool fits_its_numa_nodes(const struct task_info *task, const struct task_size *size)
{
	const struct holdings *held = task_held(&task->task);
	if (!held->mems || schema_equal(&resources_schema, &task->profile->spec.reservations, &size->reservations))
		return true;
	/* A task that spans NUMA nodes may need other ones at its new size, which only the scheduler can tell. */
	int numa = only_numa_node(held);
	if (numa < 0)
		return false;
	const struct node_info *node = task->node;
	struct resources growth = growth_of(task, size);
	return growth.memory_bytes <=
		       room_share(node, &node->allocated, (struct numa_share){ (uint32_t)numa, SHARE_MEMORY }) &&
	       growth.nano_cpus <=
		       room_share(node, &node->allocated, (struct numa_share){ (uint32_t)numa, SHARE_NANO_CPUS });
}

static bool fits_its_quota(const struct task_info *task, struct resources growth)
{
	struct amount more[] = { { QUOTA_CPUS, growth.nano_cpus }, { QUOTA_MEMORY, growth.memory_bytes } };
	return team_admits(task->service->team, &(amount_array){ more, COUNT_OF(more) });
}

bool task_may_resize(const struct task_info *task, const struct task_size *size)
{
	const struct node_info *node = task->node;
	if (!node || node->node.state == NODE_DOWN || node_version(&node->node) < CLUSTER_1_1 ||
	    size->qos_class != task->profile->spec.qos)
		return false;
	if (node->node.description.enforcement == ENFORCEMENT_AFFINITY &&
	    limits_need_cgroups(&size->limits, task_held(&task->task)->cpus != NULL))
		return false;
	struct resources growth = growth_of(task, size);
	return growth.memory_bytes <= room_memory(node, &node->allocated) &&
	       growth.nano_cpus <= room_nano_cpus(node, &node->allocated) && fits_its_numa_nodes(task, size) &&
	       fits_its_quota(task, growth);
}

void holdings_resize(struct holdings *held, const struct resources *reservations)
{
	int numa = held->mems ? only_numa_node(held) : -1;
	if (numa < 0)
		return;
	for (size_t i = held->shares.count; i-- > 0;)
		if (held->shares.items[i].kind != SHARE_HUGEPAGES)
			ARRAY_REMOVE(&held->shares, &held->shares.items[i]);
	if (!held->cpus)
		*ARRAY_ADD(&held->shares) =
			(struct numa_share){ (uint32_t)numa, SHARE_NANO_CPUS, .amount = reservations->nano_cpus };
	if (reservations->memory_bytes > 0)
		*ARRAY_ADD(&held->shares) =
			(struct numa_share){ (uint32_t)numa, SHARE_MEMORY, .amount = reservations->memory_bytes };
}

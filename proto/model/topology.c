#include "proto/model/topology.h"

#include "proto/base/cpuset.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

static void topology_free(hwloc_topology_t *topology)
{
	if (*topology)
		hwloc_topology_destroy(*topology);
}

static int topology_load(const char *xml_path, hwloc_topology_t *ret, struct error *err)
{
	/* Its plug-ins load GPU and XML libraries, which would be most of the agent's memory. */
	setenv("HWLOC_PLUGINS_PATH", "", 0);
	if (hwloc_topology_init(ret) < 0 ||
	    (xml_path ? hwloc_topology_set_xml(*ret, xml_path)
		      : hwloc_topology_set_flags(*ret, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING)) < 0 ||
	    hwloc_topology_load(*ret) < 0)
		return error_errno(err, "cannot read the topology of %s", text_or(xml_path, "this machine"));
	return 0;
}

static struct cpu describe_cpu(hwloc_topology_t topology, const struct hwloc_obj *thread)
{
	struct cpu cpu = { thread->os_index, thread->os_index };
	for (const struct hwloc_obj *above = thread->parent; above; above = above->parent) {
		uint32_t first = (uint32_t)hwloc_bitmap_first(above->cpuset);
		if (above->type == HWLOC_OBJ_CORE)
			cpu.core = first;
		else if (hwloc_obj_type_is_dcache(above->type))
			cpu.cache = first; /* the last on the way up is the last level */
		else if (above->type == HWLOC_OBJ_PACKAGE && above->os_index != HWLOC_UNKNOWN_INDEX)
			cpu.socket = above->os_index;
	}
	/* A node without CPUs repeats a neighbour's set, and has a higher index. */
	cpu.numa = UINT32_MAX;
	for (hwloc_obj_t numa = NULL; (numa = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, numa));)
		if (hwloc_bitmap_isset(numa->cpuset, thread->os_index))
			cpu.numa = MIN(cpu.numa, numa->os_index);
	if (cpu.numa == UINT32_MAX)
		cpu.numa = 0;
	return cpu;
}

static int parse_within(const char *flag, const char *list, hwloc_const_bitmap_t allowed, hwloc_bitmap_t ret,
			struct error *err)
{
	if (cpuset_parse(list, ret, err) < 0)
		return error_prefix(err, -EINVAL, "%s", flag);
	if (hwloc_bitmap_isincluded(ret, allowed))
		return 0;
	AUTO_FREE char *allowed_text = cpuset_text(allowed);
	return error_set(err, -EINVAL, "%s %s: this node has only the CPUs %s", flag, list, allowed_text);
}

/* Without a topology each CPU is a core. */
static int offer_cpus(hwloc_topology_t topology, hwloc_const_bitmap_t allowed, const struct offer *offer,
		      struct node_description *ret, struct error *err)
{
	AUTO_CPUSET hwloc_bitmap_t offered = cpuset_copy(allowed);
	AUTO_CPUSET hwloc_bitmap_t reserved = cpuset_new();
	AUTO_CPUSET hwloc_bitmap_t shared = cpuset_new();
	if ((offer->cpus && parse_within("--cpus", offer->cpus, allowed, offered, err) < 0) ||
	    parse_within("--reserved-cpus", offer->reserved_cpus, allowed, reserved, err) < 0 ||
	    parse_within("--shared-cpus", offer->shared_cpus, allowed, shared, err) < 0)
		return -EINVAL;
	AUTO_CPUSET hwloc_bitmap_t isolated = cpuset_new();
	if (cpuset_parse(offer->isolated_cpus, isolated, err) < 0)
		return error_prefix(err, -EINVAL, "isolated CPUs");
	hwloc_bitmap_andnot(offered, offered, isolated);
	hwloc_bitmap_andnot(offered, offered, reserved);
	hwloc_bitmap_and(shared, shared, offered);
	if (hwloc_bitmap_iszero(offered))
		return error_set(err, -EINVAL,
				 "no CPU is left for tasks once the reserved and isolated ones are taken away");
	CPUS_EACH(index, offered)
		ARRAY_PUSH(&ret->cpus,
			   topology ? describe_cpu(topology, hwloc_get_pu_obj_by_os_index(topology, (unsigned)index))
				    : ((struct cpu){ (uint32_t)index, (uint32_t)index }));
	free(ret->reserved_cpus);
	free(ret->shared_cpus);
	ret->reserved_cpus = cpuset_text(reserved);
	ret->shared_cpus = cpuset_text(shared);
	return 0;
}

int topology_of_file(const char *xml_path, const struct offer *offer, struct node_description *ret, struct error *err)
{
	AUTO(topology_free) hwloc_topology_t topology = NULL;
	int r = topology_load(xml_path, &topology, err);
	if (r == 0)
		r = offer_cpus(topology, hwloc_topology_get_topology_cpuset(topology), offer, ret, err);
	if (r < 0)
		return r;
	uint64_t memory = hwloc_get_root_obj(topology)->total_memory;
	if (offer->reserved_memory > 0 && offer->reserved_memory >= memory)
		return error_set(err, -EINVAL, "--reserved-memory %s: this machine has only %s",
				 size_text(offer->reserved_memory).text, size_text(memory).text);
	ret->memory_bytes = memory - offer->reserved_memory;
	return 0;
}

int topology_of_this_machine(const struct offer *offer, struct node_description *ret, struct error *err)
{
	return topology_of_file(NULL, offer, ret, err);
}

int topology_of_count(uint32_t count, const struct offer *offer, struct node_description *ret, struct error *err)
{
	if (count > CPU_INDEX_LIMIT)
		return error_set(err, -EINVAL, "expected at most %d CPUs", CPU_INDEX_LIMIT);
	AUTO_CPUSET hwloc_bitmap_t all = cpuset_new();
	hwloc_bitmap_set_range(all, 0, (int)count - 1);
	return offer_cpus(NULL, all, offer, ret, err);
}

#include "manager/scheduler/fullness.h"

#include "proto/base/units.h"

struct scarcest {
	const char *resource;
	double asked, free, total;
};

bool spec_packs(const struct state *state, const struct service_spec *spec)
{
	return (spec->packing ?: state->cluster.settings.packing) == PACKING_PACK &&
	       (spec->reservations.nano_cpus > 0 || spec->reservations.memory_bytes > 0 || spec->exclusive_cpus > 0 ||
		spec->devices.count + spec->generic_resources.count + spec->hugepages.count > 0);
}

static void consider(struct scarcest *scarcest, const char *resource, uint64_t asked, uint64_t free, uint64_t total)
{
	if (asked > 0 && total > 0 &&
	    (!scarcest->resource || (double)free * scarcest->asked < scarcest->free * (double)asked))
		*scarcest = (struct scarcest){ resource, (double)asked, (double)MIN(free, total), (double)total };
}

static void consider_cpus(struct scarcest *scarcest, const struct candidate_node *candidate,
			  const struct service_spec *spec)
{
	const struct node_info *node = candidate->info;
	if (spec->exclusive_cpus > 0)
		consider(scarcest, "exclusive CPUs", spec->exclusive_cpus,
			 room_exclusive_cpus(node, candidate->allocated, spec->cpu_pool),
			 cpuset_count(node->layout.exclusive[spec->cpu_pool]));
	else if (spec->reservations.nano_cpus > 0)
		consider(scarcest, "CPUs", spec->reservations.nano_cpus, room_nano_cpus(node, candidate->allocated),
			 node->layout.general_count * NANO_PER_CPU - candidate->node->description.withheld_nano_cpus);
}

struct fullness fullness_of(const struct candidate_node *candidate, const struct service_spec *spec,
			    const char **ret_resource)
{
	static const struct allocations nothing;
	const struct node_info *node = candidate->info;
	const struct allocations *allocated = candidate->allocated;
	struct scarcest scarcest = { 0 };
	ARRAY_EACH(wanted, &spec->devices) {
		struct device_need need = layout_device_need(&node->layout, wanted);
		consider(&scarcest, need.resource, need.count, room_devices(node, allocated, &need),
			 room_devices(node, &nothing, &need));
	}
	ARRAY_EACH(wanted, &spec->generic_resources)
		consider(&scarcest, wanted->kind, wanted->count, room_resource(node, allocated, wanted->kind),
			 room_resource(node, &nothing, wanted->kind));
	ARRAY_EACH(wanted, &spec->hugepages) {
		struct numa_share pages = { WHOLE_MACHINE, SHARE_HUGEPAGES, wanted->page_bytes };
		consider(&scarcest, "hugepages", wanted->count, room_share(node, allocated, pages),
			 room_share(node, &nothing, pages));
	}
	consider_cpus(&scarcest, candidate, spec);
	consider(&scarcest, "memory", spec->reservations.memory_bytes, room_memory(node, allocated),
		 room_memory(node, &nothing));
	if (ret_resource)
		*ret_resource = scarcest.resource;
	if (!scarcest.resource)
		return (struct fullness){ 0 };
	double held = scarcest.total - scarcest.free;
	return (struct fullness){ (uint32_t)(WHOLLY_FULL * held / scarcest.total),
				  (uint32_t)(WHOLLY_FULL * MIN((held + scarcest.asked) / scarcest.total, 1)),
				  scarcest.free < scarcest.asked };
}

void fullness_write_key(const struct service_spec *spec, struct buffer *out)
{
	struct service_spec asked = { .reservations = spec->reservations,
				      .exclusive_cpus = spec->exclusive_cpus,
				      .cpu_pool = spec->cpu_pool,
				      .generic_resources = spec->generic_resources,
				      .hugepages = spec->hugepages,
				      .devices = spec->devices };
	schema_pack(&service_spec_schema, &asked, out);
}

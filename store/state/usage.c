#include "store/state/usage.h"

#include "proto/base/text.h"
#include "proto/base/units.h"

void usage_init(struct usage *usage)
{
	*usage = (struct usage){ .exclusive_cpus = cpuset_new() };
}

void usage_copy(struct usage *to, const struct usage *from)
{
	*to = (struct usage){ from->active, from->shared_tasks, from->shared_nano_cpus, from->memory_bytes,
			      cpuset_copy(from->exclusive_cpus) };
	ARRAY_EACH(port, &from->ports)
		ARRAY_PUSH(&to->ports, *port);
	ARRAY_EACH(tenant, &from->tenants)
		ARRAY_PUSH(&to->tenants, *tenant);
}

void usage_clear(struct usage *usage)
{
	cpuset_free(&usage->exclusive_cpus);
	array_clear(&usage->ports);
	array_clear(&usage->tenants);
}

static struct port *find_port(const struct usage *usage, const struct port *wanted)
{
	ARRAY_EACH(port, &usage->ports)
		if (ports_clash(port, wanted))
			return port;
	return NULL;
}

static void count_ports(struct usage *usage, const port_array *ports, int delta)
{
	ARRAY_EACH(port, ports) {
		if (port->published != 0 && delta > 0)
			ARRAY_PUSH(&usage->ports, *port);
		else if (port->published != 0)
			ARRAY_REMOVE(&usage->ports, find_port(usage, port));
	}
}

static void count_tenant(struct usage *usage, const struct task *task, int delta)
{
	struct tenant *tenant = NULL;
	ARRAY_EACH(each, &usage->tenants)
		if (each->service == task->service && each->version == task->version)
			tenant = each;
	if (!tenant) {
		tenant = ARRAY_ADD(&usage->tenants);
		*tenant = (struct tenant){ task->service, task->version };
	}
	uint32_t active = task_is_active(task) ? (uint32_t)delta : 0;
	usage->active += active;
	tenant->active += active;
	tenant->holding += (uint32_t)delta;
	if (tenant->holding == 0)
		ARRAY_REMOVE(&usage->tenants, tenant);
}

void usage_count(struct usage *usage, const struct task *task, const struct service_spec *spec, int delta)
{
	if (!task_holds(task))
		return;
	count_tenant(usage, task, delta);
	count_ports(usage, &spec->ports, delta);
	usage->memory_bytes += spec->reservations.memory_bytes * (uint64_t)delta;
	if (text_is_empty(task->cpus)) {
		usage->shared_tasks += (uint32_t)delta;
		usage->shared_nano_cpus += spec->reservations.nano_cpus * (uint64_t)delta;
		return;
	}
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(task->cpus);
	(delta > 0 ? hwloc_bitmap_or : hwloc_bitmap_andnot)(usage->exclusive_cpus, usage->exclusive_cpus, cpus);
}

uint32_t usage_active_of(const struct usage *usage, uint64_t service)
{
	uint32_t active = 0;
	ARRAY_EACH(tenant, &usage->tenants)
		active += tenant->service == service ? tenant->active : 0;
	return active;
}

const struct port *usage_port_taken(const struct usage *usage, const port_array *ports)
{
	ARRAY_EACH(port, ports)
		if (find_port(usage, port))
			return port;
	return NULL;
}

uint32_t usage_shared_pool(const struct usage *usage, hwloc_const_bitmap_t offered)
{
	uint32_t pool = cpuset_count(offered);
	CPUS_EACH(cpu, usage->exclusive_cpus)
		pool -= hwloc_bitmap_isset(offered, (unsigned)cpu) != 0;
	return pool;
}

uint32_t usage_shared_need(const struct usage *usage, const struct service_spec *spec)
{
	bool is_shared = spec->exclusive_cpus == 0;
	uint64_t nano = usage->shared_nano_cpus + (is_shared ? spec->reservations.nano_cpus : 0);
	return (uint32_t)MAX(howmany(nano, NANO_PER_CPU), is_shared || usage->shared_tasks > 0 ? 1u : 0u);
}

bool usage_leaves_shared_pool(const struct usage *usage, const struct service_spec *spec, hwloc_const_bitmap_t offered)
{
	return usage_shared_pool(usage, offered) >= spec->exclusive_cpus + usage_shared_need(usage, spec);
}

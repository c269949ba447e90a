#include "store/state/usage.h"

#include "proto/base/text.h"
#include "store/state/layout.h"

void usage_init(struct usage *usage)
{
	*usage = (struct usage){ .exclusive_cpus = cpuset_new() };
}

void usage_copy(struct usage *to, const struct usage *from)
{
	*to = (struct usage){ .active = from->active,
			      .shared_tasks = from->shared_tasks,
			      .shared_nano_cpus = from->shared_nano_cpus,
			      .memory_bytes = from->memory_bytes,
			      .exclusive_cpus = cpuset_copy(from->exclusive_cpus) };
	ARRAY_EACH(port, &from->ports)
		ARRAY_PUSH(&to->ports, *port);
	ARRAY_EACH(tenant, &from->tenants)
		ARRAY_PUSH(&to->tenants, *tenant);
	ARRAY_EACH(resource, &from->resources)
		schema_copy(&resource_count_schema, ARRAY_ADD(&to->resources), resource);
	ARRAY_EACH(name, &from->named)
		ARRAY_PUSH(&to->named, xstrdup(*name));
	ARRAY_EACH(held, &from->shares)
		ARRAY_PUSH(&to->shares, *held);
	ARRAY_EACH(key, &from->devices)
		ARRAY_PUSH(&to->devices, *key);
}

void usage_clear(struct usage *usage)
{
	cpuset_free(&usage->exclusive_cpus);
	array_clear(&usage->ports);
	array_clear(&usage->tenants);
	ARRAY_EACH(resource, &usage->resources)
		free(resource->kind);
	array_clear(&usage->resources);
	string_array_clear(&usage->named);
	array_clear(&usage->shares);
	array_clear(&usage->devices);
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
		if (port->is_ingress)
			continue;
		if (port->published != 0 && delta > 0)
			ARRAY_PUSH(&usage->ports, *port);
		else if (port->published != 0)
			ARRAY_REMOVE(&usage->ports, find_port(usage, port));
	}
}

static struct resource_count *find_resource(const struct usage *usage, const char *kind)
{
	ARRAY_EACH(resource, &usage->resources)
		if (text_equal(resource->kind, kind))
			return resource;
	return NULL;
}

static char **find_id(const struct usage *usage, const char *kind, const char *id)
{
	size_t length = strlen(kind);
	ARRAY_EACH(name, &usage->named)
		if (strncmp(*name, kind, length) == 0 && (*name)[length] == '=' && text_equal(*name + length + 1, id))
			return name;
	return NULL;
}

static void count_resources(struct usage *usage, const resource_count_array *wanted, int delta)
{
	ARRAY_EACH(resource, wanted) {
		struct resource_count *held = find_resource(usage, resource->kind);
		if (!held) {
			held = ARRAY_ADD(&usage->resources);
			held->kind = xstrdup(resource->kind);
		}
		held->count += resource->count * (uint32_t)delta;
		if (held->count == 0) {
			free(held->kind);
			ARRAY_REMOVE(&usage->resources, held);
		}
	}
}

static void count_ids(struct usage *usage, const struct label *of_kind, int delta)
{
	AUTO(string_array_clear) string_array ids = { 0 };
	text_split(of_kind->value, ",", &ids);
	ARRAY_EACH(id, &ids) {
		char **held = delta > 0 ? NULL : find_id(usage, of_kind->key, *id);
		if (!held) {
			ARRAY_PUSH(&usage->named, xasprintf("%s=%s", of_kind->key, *id));
			continue;
		}
		free(*held);
		ARRAY_REMOVE(&usage->named, held);
	}
}

static struct held_share *find_share(const struct usage *usage, const struct numa_share *of)
{
	ARRAY_EACH(held, &usage->shares)
		if (held->share.numa == of->numa && held->share.kind == of->kind &&
		    held->share.page_bytes == of->page_bytes)
			return held;
	return NULL;
}

struct held_share usage_share(const struct usage *usage, struct numa_share of)
{
	const struct held_share *held = find_share(usage, &of);
	return held ? *held : (struct held_share){ 0 };
}

static void count_share(struct usage *usage, const struct numa_share *share, int delta)
{
	struct held_share *held = find_share(usage, share);
	if (!held) {
		held = ARRAY_ADD(&usage->shares);
		held->share = (struct numa_share){ share->numa, share->kind, share->page_bytes };
	}
	held->share.amount += share->amount * (uint64_t)delta;
	held->tasks += (uint32_t)delta;
	if (held->tasks == 0)
		ARRAY_REMOVE(&usage->shares, held);
}

static void count_devices(struct usage *usage, const struct holdings *holdings, int delta)
{
	AUTO(string_array_clear) string_array addresses = { 0 };
	holdings_addresses(holdings, &addresses);
	ARRAY_EACH(address, &addresses) {
		uint64_t key = device_key(*address), *held = usage->devices.items;
		if (delta > 0) {
			ARRAY_PUSH(&usage->devices, key);
			continue;
		}
		while (*held != key)
			held++;
		ARRAY_REMOVE(&usage->devices, held);
	}
}

struct tenant *usage_tenant(const struct usage *usage, const struct profile *profile)
{
	ARRAY_EACH(tenant, &usage->tenants)
		if (tenant->profile == profile)
			return tenant;
	return NULL;
}

static void count_tenant(struct usage *usage, const struct task *task, const struct profile *profile, int delta)
{
	struct tenant *tenant = usage_tenant(usage, profile);
	if (!tenant) {
		tenant = ARRAY_ADD(&usage->tenants);
		tenant->profile = profile;
	}
	uint32_t active = task_is_staying(task) ? (uint32_t)delta : 0;
	tenant->outgoing += task_is_active(task) && task->is_outgoing ? (uint32_t)delta : 0;
	usage->active += active;
	tenant->active += active;
	tenant->holding += (uint32_t)delta;
	if (tenant->holding == 0)
		ARRAY_REMOVE(&usage->tenants, tenant);
}

void usage_count(struct usage *usage, const struct task *task, const struct profile *profile, int delta)
{
	if (!task_holds(task))
		return;
	const struct service_spec *spec = &profile->spec;
	count_tenant(usage, task, profile, delta);
	count_resources(usage, &spec->generic_resources, delta);
	ARRAY_EACH(of_kind, &task->held.named_resources)
		count_ids(usage, of_kind, delta);
	count_ports(usage, &spec->ports, delta);
	count_devices(usage, &task->held, delta);
	ARRAY_EACH(share, &task->held.shares)
		count_share(usage, share, delta);
	ARRAY_EACH(pages, &spec->hugepages)
		count_share(usage,
			    &(struct numa_share){ .numa = WHOLE_MACHINE,
						  .kind = SHARE_HUGEPAGES,
						  .page_bytes = pages->page_bytes,
						  .amount = pages->count },
			    delta);
	usage->memory_bytes += spec->reservations.memory_bytes * (uint64_t)delta;
	if (text_is_empty(task->held.cpus)) {
		usage->shared_tasks += (uint32_t)delta;
		usage->shared_nano_cpus += spec->reservations.nano_cpus * (uint64_t)delta;
		return;
	}
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(task->held.cpus);
	(delta > 0 ? hwloc_bitmap_or : hwloc_bitmap_andnot)(usage->exclusive_cpus, usage->exclusive_cpus, cpus);
}

uint32_t usage_active_of(const struct usage *usage, uint64_t service)
{
	uint32_t active = 0;
	ARRAY_EACH(tenant, &usage->tenants)
		active += tenant->profile->service == service ? tenant->active + tenant->promised : 0;
	return active;
}

uint32_t usage_outgoing_of(const struct usage *usage, uint64_t service)
{
	uint32_t outgoing = 0;
	ARRAY_EACH(tenant, &usage->tenants)
		outgoing += tenant->profile->service == service ? tenant->outgoing : 0;
	return outgoing;
}

const struct port *usage_port_taken(const struct usage *usage, const port_array *ports)
{
	ARRAY_EACH(port, ports)
		if (find_port(usage, port))
			return port;
	return NULL;
}

uint32_t usage_resource_held(const struct usage *usage, const char *kind)
{
	const struct resource_count *held = find_resource(usage, kind);
	return held ? held->count : 0;
}

bool usage_holds_id(const struct usage *usage, const char *kind, const char *id)
{
	return find_id(usage, kind, id) != NULL;
}

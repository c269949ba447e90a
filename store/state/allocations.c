#include "store/state/allocations.h"

#include "proto/base/text.h"
#include "store/state/layout.h"

void allocations_init(struct allocations *allocated)
{
	*allocated = (struct allocations){ .exclusive_cpus = cpuset_new() };
}

/* A node may have a count for nearly every task, so ARRAY_ADD's doubling would be a large part of a task's cost. */
static struct version_count *size_versions(struct allocations *allocated, size_t count)
{
	size_t step = count < 32 ? 4 : 32;
	struct version_count *items =
		xrealloc((void *)allocated->versions.items, roundup(count, step) * sizeof(*items));
	allocated->versions.items = items;
	return items;
}

static void count_cpus(struct allocations *allocated, hwloc_const_bitmap_t cpus, int delta)
{
	hwloc_bitmap_t held = (hwloc_bitmap_t)allocated->exclusive_cpus;
	(delta > 0 ? hwloc_bitmap_or : hwloc_bitmap_andnot)(held, held, cpus);
	allocated->has_exclusive_cpus = !hwloc_bitmap_iszero(held);
}

void allocations_hold_cpus(struct allocations *allocated, hwloc_const_bitmap_t cpus)
{
	count_cpus(allocated, cpus, +1);
}

void allocations_copy(struct allocations *to, const struct allocations *from)
{
	*to = (struct allocations){ .active = from->active,
				    .shared_tasks = from->shared_tasks,
				    .shared_nano_cpus = from->shared_nano_cpus,
				    .memory_bytes = from->memory_bytes,
				    .newest_serial = from->newest_serial,
				    .has_exclusive_cpus = from->has_exclusive_cpus,
				    .exclusive_cpus = cpuset_copy(from->exclusive_cpus) };
	ARRAY_EACH(port, &from->ports)
		ARRAY_PUSH(&to->ports, *port);
	if (from->versions.count > 0) {
		/* A copy is made to book a task into. */
		struct version_count *items = size_versions(to, from->versions.count + 1);
		to->versions.count = from->versions.count;
		memcpy(items, from->versions.items, to->versions.count * sizeof(*items));
	}
	ARRAY_EACH(resource, &from->resources)
		schema_copy(&resource_count_schema, ARRAY_ADD(&to->resources), resource);
	ARRAY_EACH(name, &from->named)
		ARRAY_PUSH(&to->named, xstrdup(*name));
	ARRAY_EACH(held, &from->shares)
		ARRAY_PUSH(&to->shares, *held);
	ARRAY_EACH(key, &from->devices)
		ARRAY_PUSH(&to->devices, *key);
}

void allocations_clear(struct allocations *allocated)
{
	hwloc_bitmap_free((hwloc_bitmap_t)TAKE(allocated->exclusive_cpus));
	array_clear(&allocated->ports);
	array_clear(&allocated->versions);
	ARRAY_EACH(resource, &allocated->resources)
		free(resource->kind);
	array_clear(&allocated->resources);
	string_array_clear(&allocated->named);
	array_clear(&allocated->shares);
	array_clear(&allocated->devices);
}

/* Each entry borrows its address from a spec, so take the one that came from this spec. */
static struct port *find_port(const struct allocations *allocated, const struct port *wanted)
{
	struct port *found = NULL;
	ARRAY_EACH(port, &allocated->ports)
		if (ports_share_number(port, wanted) && (!found || port->host_ip == wanted->host_ip))
			found = port;
	return found;
}

static void count_ports(struct allocations *allocated, const port_array *ports, int delta)
{
	ARRAY_EACH(port, ports) {
		if (port->is_ingress)
			continue;
		if (port->published != 0 && delta > 0)
			ARRAY_PUSH(&allocated->ports, *port);
		else if (port->published != 0)
			ARRAY_REMOVE(&allocated->ports, find_port(allocated, port));
	}
}

static struct resource_count *find_count(const struct allocations *allocated, const char *kind)
{
	ARRAY_EACH(resource, &allocated->resources)
		if (text_equal(resource->kind, kind))
			return resource;
	return NULL;
}

static char **find_id(const struct allocations *allocated, const char *kind, const char *id)
{
	size_t length = strlen(kind);
	ARRAY_EACH(name, &allocated->named)
		if (strncmp(*name, kind, length) == 0 && (*name)[length] == '=' && text_equal(*name + length + 1, id))
			return name;
	return NULL;
}

static void count_resources(struct allocations *allocated, const resource_count_array *wanted, int delta)
{
	ARRAY_EACH(resource, wanted) {
		struct resource_count *held = find_count(allocated, resource->kind);
		if (!held) {
			held = ARRAY_ADD(&allocated->resources);
			held->kind = xstrdup(resource->kind);
		}
		held->count += resource->count * (uint32_t)delta;
		if (held->count == 0) {
			free(held->kind);
			ARRAY_REMOVE(&allocated->resources, held);
		}
	}
}

static void count_ids(struct allocations *allocated, const struct label *of_kind, int delta)
{
	AUTO(string_array_clear) string_array ids = { 0 };
	text_split(of_kind->value, ",", &ids);
	ARRAY_EACH(id, &ids) {
		char **held = delta > 0 ? NULL : find_id(allocated, of_kind->key, *id);
		if (!held) {
			ARRAY_PUSH(&allocated->named, xasprintf("%s=%s", of_kind->key, *id));
			continue;
		}
		free(*held);
		ARRAY_REMOVE(&allocated->named, held);
	}
}

static struct held_share *find_share(const struct allocations *allocated, const struct numa_share *of)
{
	ARRAY_EACH(held, &allocated->shares)
		if (held->share.numa == of->numa && held->share.kind == of->kind &&
		    held->share.page_bytes == of->page_bytes)
			return held;
	return NULL;
}

struct held_share allocations_share(const struct allocations *allocated, struct numa_share of)
{
	const struct held_share *held = find_share(allocated, &of);
	return held ? *held : (struct held_share){ 0 };
}

static void count_share(struct allocations *allocated, const struct numa_share *share, int delta)
{
	struct held_share *held = find_share(allocated, share);
	if (!held) {
		held = ARRAY_ADD(&allocated->shares);
		held->share = (struct numa_share){ share->numa, share->kind, share->page_bytes };
	}
	held->share.amount += share->amount * (uint64_t)delta;
	held->tasks += (uint32_t)delta;
	if (held->tasks == 0)
		ARRAY_REMOVE(&allocated->shares, held);
}

void allocations_merge(struct allocations *to, const struct allocations *other)
{
	count_cpus(to, other->exclusive_cpus, +1);
	ARRAY_EACH(key, &other->devices)
		ARRAY_PUSH(&to->devices, *key);
	ARRAY_EACH(name, &other->named)
		ARRAY_PUSH(&to->named, xstrdup(*name));
	ARRAY_EACH(theirs, &other->shares) {
		struct held_share *ours = find_share(to, &theirs->share) ?: ARRAY_ADD(&to->shares);
		if (ours->tasks == 0 || ours->share.amount < theirs->share.amount)
			*ours = *theirs;
	}
}

static void count_device(struct allocations *allocated, uint64_t key, int delta)
{
	if (delta > 0) {
		ARRAY_PUSH(&allocated->devices, key);
		return;
	}
	uint64_t *held = allocated->devices.items;
	while (*held != key)
		held++;
	ARRAY_REMOVE(&allocated->devices, held);
}

static void count_devices(struct allocations *allocated, const struct holdings *holdings, int delta)
{
	/* Every change to a task comes here twice, so the lists are read in place. */
	ARRAY_EACH(of_resource, &holdings->devices) {
		for (const char *rest = of_resource->value; *(rest += strspn(rest, ","));) {
			size_t length = strcspn(rest, ",");
			count_device(allocated, device_key_of(rest, length), delta);
			rest += length;
		}
	}
}

const struct version_count *allocations_of_version(const struct allocations *allocated, const struct profile *profile)
{
	/* Deploys and snapshots bring the newest version, which then costs no walk over the others. */
	if (profile->serial > allocated->newest_serial)
		return NULL;
	for (size_t i = allocated->versions.count; i-- > 0;)
		if (allocated->versions.items[i].profile == profile)
			return &allocated->versions.items[i];
	return NULL;
}

void allocations_promise(struct allocations *allocated, const struct profile *profile)
{
	((struct version_count *)allocations_of_version(allocated, profile))->promised++;
}

static void count_version(struct allocations *allocated, const struct task *task, const struct profile *profile,
			  int delta)
{
	struct version_count *counts = (struct version_count *)allocations_of_version(allocated, profile);
	if (!counts) {
		size_t at = allocated->versions.count++;
		counts = &size_versions(allocated, at + 1)[at];
		*counts = (struct version_count){ profile };
		allocated->newest_serial = MAX(allocated->newest_serial, profile->serial);
	}
	uint32_t active = task_is_staying(task) ? (uint32_t)delta : 0;
	counts->outgoing += task_is_active(task) && task->is_outgoing ? (uint32_t)delta : 0;
	allocated->active += active;
	counts->active += active;
	counts->holding += (uint32_t)delta;
	if (counts->holding == 0)
		ARRAY_REMOVE(&allocated->versions, counts);
}

void allocations_count(struct allocations *allocated, const struct task *task, const struct profile *profile, int delta)
{
	if (!task_holds(task))
		return;
	const struct service_spec *spec = &profile->spec;
	const struct holdings *held = task_held(task);
	count_version(allocated, task, profile, delta);
	count_resources(allocated, &spec->generic_resources, delta);
	ARRAY_EACH(of_kind, &held->named_resources)
		count_ids(allocated, of_kind, delta);
	count_ports(allocated, &spec->ports, delta);
	count_devices(allocated, held, delta);
	ARRAY_EACH(share, &held->shares)
		count_share(allocated, share, delta);
	ARRAY_EACH(pages, &spec->hugepages)
		count_share(allocated,
			    &(struct numa_share){ .numa = WHOLE_MACHINE,
						  .kind = SHARE_HUGEPAGES,
						  .page_bytes = pages->page_bytes,
						  .amount = pages->count },
			    delta);
	allocated->memory_bytes += spec->reservations.memory_bytes * (uint64_t)delta;
	if (text_is_empty(held->cpus)) {
		allocated->shared_tasks += (uint32_t)delta;
		allocated->shared_nano_cpus += spec->reservations.nano_cpus * (uint64_t)delta;
		return;
	}
	if (spec->uses_shared_cpus)
		allocated->shared_tasks += (uint32_t)delta;
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(held->cpus);
	count_cpus(allocated, cpus, delta);
}

uint32_t allocations_active_of(const struct allocations *allocated, uint64_t service)
{
	uint32_t active = 0;
	ARRAY_EACH(counts, &allocated->versions)
		active += counts->profile->service == service ? counts->active + counts->promised : 0;
	return active;
}

uint32_t allocations_outgoing_of(const struct allocations *allocated, uint64_t service)
{
	uint32_t outgoing = 0;
	ARRAY_EACH(counts, &allocated->versions)
		outgoing += counts->profile->service == service ? counts->outgoing : 0;
	return outgoing;
}

uint32_t allocations_resource_held(const struct allocations *allocated, const char *kind)
{
	const struct resource_count *held = find_count(allocated, kind);
	return held ? held->count : 0;
}

bool allocations_holds_id(const struct allocations *allocated, const char *kind, const char *id)
{
	return find_id(allocated, kind, id) != NULL;
}

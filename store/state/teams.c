#include "store/state/teams.h"

#include "proto/base/text.h"
#include "proto/base/units.h"

struct team_info *state_team_named(const struct state *state, const char *name)
{
	struct team_info *team = NULL;
	if (name)
		HASH_FIND_STR(state->teams, name, team);
	return team;
}

struct team_info *teams_add(struct state *state, struct team *team)
{
	struct team_info *info = NEW(struct team_info);
	info->team = *team;
	*team = (struct team){ 0 };
	HASH_ADD_KEYPTR(hh, state->teams, info->team.name, strlen(info->team.name), info);
	return info;
}

void teams_delete(struct state *state, struct team_info *team)
{
	TABLE_DELETE(state->teams, team);
	schema_clear(&team_schema, &team->team);
	amounts_clear(&team->held);
	free(team);
}

void team_count_task(const struct task_info *task, int delta)
{
	if (task_holds(&task->task) && task->node && !task->node->counts_as_down)
		amounts_add_tasks(&task->service->team->held, &task->profile->spec, task_held(&task->task), delta);
}

static void count_service(const struct service_info *service, int delta)
{
	if (service->team)
		SERVICE_TASKS_EACH(task, service)
			team_count_task(task, delta);
}

void service_set_team(struct service_info *service, struct team_info *team)
{
	count_service(service, -1);
	service->team = team;
	free(service->service.team);
	service->service.team = team ? xstrdup(team->team.name) : NULL;
	count_service(service, +1);
}

amount_array team_use(const struct team_info *team)
{
	amount_array use = { 0 };
	ARRAY_EACH(held, &team->held)
		if (held->value > 0)
			amounts_entry(&use, held->key)->value = held->value;
	ARRAY_EACH(bound, &team->team.quota)
		amounts_entry(&use, bound->key)->value = amounts_total(&team->held, bound->key);
	return use;
}

static void add(amount_array *sum, const char *key, uint64_t value)
{
	if (value != 0)
		amounts_entry(sum, key)->value += value;
}

/* A generic resource that has the name of a built-in key must not count as that. */
static void add_resource(amount_array *sum, const char *kind, uint64_t value)
{
	if (!quota_key_is_built_in(kind))
		add(sum, kind, value);
}

static uint64_t count_listed(const char *list)
{
	uint64_t count = *list != '\0';
	for (; *list; list++)
		count += *list == ',';
	return count;
}

/* An exclusive CPU counts as a whole one of `cpus` too. A task that has some reserves none of the shared ones. */
static uint64_t nano_cpus_of(const struct service_spec *spec, uint64_t exclusive_cpus)
{
	return exclusive_cpus > 0 ? exclusive_cpus * NANO_PER_CPU : spec->reservations.nano_cpus;
}

void amounts_add_tasks(amount_array *sum, const struct service_spec *spec, const struct holdings *held, int64_t count)
{
	uint64_t times = (uint64_t)count, exclusive_cpus = spec->exclusive_cpus;
	if (spec->whole_cores) {
		AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(held->cpus);
		exclusive_cpus = cpuset_count(cpus);
	}
	add(sum, QUOTA_TASKS, times);
	add(sum, QUOTA_CPUS, times * nano_cpus_of(spec, exclusive_cpus));
	add(sum, QUOTA_EXCLUSIVE_CPUS, times * exclusive_cpus);
	add(sum, QUOTA_MEMORY, times * spec->reservations.memory_bytes);
	ARRAY_EACH(resource, &spec->generic_resources)
		add_resource(sum, resource->kind, times * resource->count);
	ARRAY_EACH(devices, &held->devices)
		add_resource(sum, devices->key, times * count_listed(devices->value));
}

void amounts_add_offered(amount_array *sum, const struct node_info *node)
{
	const struct node_description *machine = &node->node.description;
	add(sum, QUOTA_CPUS, node->layout.cpus.count * NANO_PER_CPU);
	add(sum, QUOTA_MEMORY, machine->memory_bytes);
	ARRAY_EACH(resource, &machine->resources)
		add_resource(sum, resource->kind, resource_total(resource));
	ARRAY_EACH(device, &machine->devices)
		add_resource(sum, device->resource, 1);
}

void amounts_add_allocated(amount_array *sum, const struct node_info *node)
{
	const struct allocations *allocated = &node->allocated;
	add(sum, QUOTA_CPUS, allocated->shared_nano_cpus + cpuset_count(allocated->exclusive_cpus) * NANO_PER_CPU);
	add(sum, QUOTA_MEMORY, allocated->memory_bytes);
	ARRAY_EACH(resource, &allocated->resources)
		add_resource(sum, resource->kind, resource->count);
	ARRAY_EACH(each, &node->layout.devices)
		add_resource(sum, each->device->resource, id_array_has(&allocated->devices, each->key));
}

/* Whole cores round the count up. Where cores differ in size, that may add all but one thread of the largest. */
static uint64_t most_exclusive_cpus(const struct service_spec *spec, const struct node_info *node)
{
	if (!spec->whole_cores || spec->exclusive_cpus == 0 || !node || node->layout.cpus.count == 0)
		return spec->exclusive_cpus;
	uint64_t fewest = UINT16_MAX, most = 1;
	ARRAY_EACH(cpu, &node->layout.cpus) {
		fewest = MIN(fewest, cpu->threads);
		most = MAX(most, cpu->threads);
	}
	return fewest == most ? howmany(spec->exclusive_cpus, most) * most : spec->exclusive_cpus + most - 1;
}

uint64_t spec_asks_for(const struct service_spec *spec, const struct node_info *node, const char *key)
{
	if (text_equal(key, QUOTA_TASKS))
		return 1;
	if (text_equal(key, QUOTA_CPUS))
		return nano_cpus_of(spec, most_exclusive_cpus(spec, node));
	if (text_equal(key, QUOTA_EXCLUSIVE_CPUS))
		return most_exclusive_cpus(spec, node);
	if (text_equal(key, QUOTA_MEMORY))
		return spec->reservations.memory_bytes;
	uint64_t asked = 0;
	ARRAY_EACH(resource, &spec->generic_resources)
		asked += quota_key_covers(key, resource->kind) ? resource->count : 0;
	ARRAY_EACH(wanted, &spec->devices) {
		struct device_need need = { wanted->kind, wanted->names.count > 0 ? 1 : wanted->count };
		if (node)
			need = layout_device_need(&node->layout, wanted);
		asked += quota_key_covers(key, text_or(need.resource, wanted->kind)) ? need.count : 0;
	}
	return asked;
}

bool team_admits(const struct team_info *team, const amount_array *more)
{
	if (team)
		ARRAY_EACH(bound, &team->team.quota)
			if (quota_is_passed(bound, amounts_total(&team->held, bound->key),
					    amounts_total(more, bound->key)))
				return false;
	return true;
}

bool team_admits_task(const struct team_info *team, const struct service_spec *spec, const struct holdings *held)
{
	if (!team || team->team.quota.count == 0)
		return true;
	AUTO(amounts_clear) amount_array more = { 0 };
	amounts_add_tasks(&more, spec, held, 1);
	return team_admits(team, &more);
}

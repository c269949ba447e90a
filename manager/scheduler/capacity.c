#include "manager/scheduler/capacity.h"

#include "manager/scheduler/preempt.h"
#include "manager/scheduler/topology/allocate.h"
#include "proto/base/text.h"
#include "proto/placement/scenario.h"
#include "proto/placement/suitability.h"

enum { SHAPES_KEPT = 32, KNOWN_NODES_A_CHECK = 32 };

/* Returns no fewer than the tasks of the spec that fit together. */
static uint64_t tasks_fitting(const struct node_info *node, const struct allocations *allocated,
			      const struct service_spec *spec)
{
	uint64_t most = ports_have_host_port(&spec->ports) ? 1 : MOST_GANG_MEMBERS;
	ARRAY_EACH(wanted, &spec->devices) {
		struct device_need need = layout_device_need(&node->layout, wanted);
		uint32_t free = room_devices(node, allocated, &need);
		most = MIN(most, free / MAX(need.count, 1u));
	}
	ARRAY_EACH(wanted, &spec->generic_resources) {
		uint32_t free = room_resource(node, allocated, wanted->kind);
		most = MIN(most, free / MAX(wanted->count, 1u));
	}
	ARRAY_EACH(pages, &spec->hugepages) {
		uint64_t free = room_share(node, allocated,
					   (struct numa_share){ WHOLE_MACHINE, SHARE_HUGEPAGES, pages->page_bytes });
		most = MIN(most, free / MAX(pages->count, 1u));
	}
	if (spec->reservations.memory_bytes > 0)
		most = MIN(most, room_memory(node, allocated) / spec->reservations.memory_bytes);
	if (spec->exclusive_cpus > 0)
		return MIN(most, room_exclusive_cpus(node, allocated, spec->cpu_pool) / spec->exclusive_cpus);
	return spec->reservations.nano_cpus > 0
		       ? MIN(most, room_nano_cpus(node, allocated) / spec->reservations.nano_cpus)
		       : most;
}

/* The same with only some of the node's tasks left on it. What the round has booked there is left out too. */
static uint64_t tasks_fitting_later(struct trial *trial, const struct trial_part *part, const struct node_info *node,
				    enum outlook outlook)
{
	AUTO(allocations_clear) struct allocations staying;
	allocations_init(&staying);
	for (const struct task_info *task = outlook == IF_EMPTY ? NULL : node->tasks; task; task = task->next_on_node)
		if (task_holds(&task->task) && !preempt_may_await(trial->round, task) &&
		    !preempt_may_displace(part->service, part->placer.batch.profile, task, outlook == AFTER_WAITING))
			allocations_count(&staying, &task->task, task->profile, +1);
	trial->checks += outlook == IF_EMPTY ? 1 : node->allocated.active;
	return tasks_fitting(node, &staying, part->placer.batch.spec);
}

static uint64_t room_on(struct trial *trial, const struct trial_part *part, const struct candidate_node *candidate,
			enum outlook outlook)
{
	const struct profile *profile = part->placer.batch.profile;
	trial->checks++;
	if (outlook == IF_EMPTY
		    ? !node_is_selected(profile, candidate->node) || !could_ever_fit(candidate->info, &profile->spec)
		    : !node_suits(profile, candidate->node))
		return 0;
	uint64_t most = outlook == AS_IT_IS ? tasks_fitting(candidate->info, candidate->allocated, &profile->spec)
					    : tasks_fitting_later(trial, part, candidate->info, outlook);
	return MIN(most, profile->spec.placement.max_replicas_per_node ?: UINT32_MAX);
}

/* What a scenario saves of a spec, less that which tells one gang from the next and has no bearing on room_on(). */
static struct scenario_task shape_of(const struct profile *profile)
{
	struct scenario_task task = { .spec = profile->spec };
	struct placement *placement = &task.spec.placement;
	task.spec.gang = NULL;
	task.spec.priority = 0;
	task.spec.labels.count = placement->near.count = placement->avoid.count = 0;
	return task;
}

static bool suit_the_same_nodes(const struct profile *a, const struct profile *b)
{
	AUTO_BUFFER struct buffer left = { 0 };
	AUTO_BUFFER struct buffer right = { 0 };
	suitability_write_key(a, &left);
	suitability_write_key(b, &right);
	return bytes_equal(buffer_view(&left), buffer_view(&right));
}

static bool have_one_shape(const struct profile *a, const struct profile *b)
{
	struct scenario_task left = shape_of(a), right = shape_of(b);
	return ports_have_host_port(&a->spec.ports) == ports_have_host_port(&b->spec.ports) &&
	       schema_equal(&scenario_task_schema, &left, &right) && suit_the_same_nodes(a, b);
}

/* Returns what the round knows of the profile's shape, or NULL where the answer depends on more than that. */
static struct node_room *known_rooms(struct round *round, const struct profile *profile, enum outlook outlook)
{
	if (outlook != AS_IT_IS && outlook != IF_EMPTY)
		return NULL;
	ARRAY_EACH(rooms, &round->rooms)
		if (rooms->if_empty == (outlook == IF_EMPTY) && have_one_shape(rooms->shape, profile))
			return rooms->of_candidate;
	if (round->rooms.count == SHAPES_KEPT) {
		free(round->rooms.items->of_candidate);
		ARRAY_REMOVE(&round->rooms, round->rooms.items);
	}
	struct node_room *fresh = xcalloc(round->candidates.count + 1, sizeof(*fresh));
	*ARRAY_ADD(&round->rooms) = (struct node_rooms){ profile, outlook == IF_EMPTY, fresh };
	return fresh;
}

static int domain_of(const struct trial *trial, size_t candidate)
{
	return trial->domains ? trial->domains->of_candidate[candidate] : 0;
}

static void add_part(struct trial *trial, const struct trial_part *part, enum outlook outlook, struct capacities *all)
{
	AUTO_FREE uint64_t *rooms = xcalloc(all->domains.count + 1, sizeof(*rooms));
	struct node_room *known = known_rooms(trial->round, part->placer.batch.profile, outlook);
	size_t seen = 0;
	ARRAY_EACH(candidate, &trial->round->candidates) {
		struct node_room *room = known ? &known[seen] : &(struct node_room){ 0 };
		int domain = domain_of(trial, seen++);
		if (domain == NO_DOMAIN)
			continue;
		if (room->valid_at != candidate->bookings + 1)
			*room = (struct node_room){ (uint32_t)room_on(trial, part, candidate, outlook),
						    candidate->bookings + 1 };
		rooms[domain] += room->tasks;
		/* With nothing to choose between, it is enough to know that they may fit. */
		if (!trial->domains && rooms[0] >= part->count)
			break;
	}
	trial->checks += seen / KNOWN_NODES_A_CHECK;
	ARRAY_EACH(each, &all->domains) {
		each->members += MIN(rooms[each->domain], part->count);
		each->room += rooms[each->domain];
	}
}

static bool asks_as_many(const resource_count_array *larger, const resource_count_array *smaller)
{
	size_t covered = 0;
	ARRAY_EACH(less, smaller)
		ARRAY_EACH(more, larger)
			covered += text_equal(more->kind, less->kind) && more->count >= less->count && !less->all &&
				   less->names.count == 0 && more->any_vendor == less->any_vendor;
	return covered == smaller->count;
}

/* Whether a task of `larger` takes at least the room of one of `smaller`, as tasks_fitting() counts it. */
static bool takes_as_much(const struct service_spec *larger, const struct service_spec *smaller)
{
	bool takes_cpus =
		smaller->exclusive_cpus > 0
			? larger->exclusive_cpus >= smaller->exclusive_cpus && larger->cpu_pool == smaller->cpu_pool
			: smaller->reservations.nano_cpus <=
				  (larger->exclusive_cpus > 0 ? 0 : larger->reservations.nano_cpus);
	return takes_cpus && larger->reservations.memory_bytes >= smaller->reservations.memory_bytes &&
	       asks_as_many(&larger->devices, &smaller->devices) &&
	       asks_as_many(&larger->generic_resources, &smaller->generic_resources) && smaller->hugepages.count == 0 &&
	       !ports_have_host_port(&smaller->ports);
}

/* Parts that each fit in the empty nodes may not fit together. All that are as large as this one need its room. */
static void limit_by_rivals(struct trial *trial, const struct trial_part *part, struct capacities *all)
{
	size_t rivals = 0;
	ARRAY_EACH(other, &trial->parts)
		rivals += takes_as_much(other->placer.batch.spec, part->placer.batch.spec) ? other->count : 0;
	if (rivals <= part->count)
		return;
	ARRAY_EACH(each, &all->domains) {
		uint64_t room = 0;
		for (int index = each->first_node; index >= 0 && room < rivals; index = all->next_node[index])
			room += tasks_fitting_later(trial, part, trial->round->candidates.items[index].info, IF_EMPTY);
		each->members = MIN(each->members, trial->members.count - rivals + room);
	}
}

static int compare_rooms(const void *left, const void *right)
{
	const struct capacity *a = left, *b = right;
	return COMPARE(a->room, b->room) ?: COMPARE(a->domain, b->domain);
}

struct capacities capacities_of(struct trial *trial, enum outlook outlook)
{
	size_t nodes = trial->round->candidates.count;
	struct capacities all = { .next_node = xcalloc(nodes + 1, sizeof(int)) };
	for (size_t domain = 0; domain < (trial->domains ? trial->domains->names.count : 1); domain++)
		*ARRAY_ADD(&all.domains) = (struct capacity){ (int)domain, .first_node = -1 };
	for (size_t index = nodes; index-- > 0;) {
		int domain = domain_of(trial, index);
		if (domain != NO_DOMAIN) {
			assert(all.domains.items);
			all.next_node[index] = all.domains.items[domain].first_node;
			all.domains.items[domain].first_node = (int)index;
		}
	}
	ARRAY_EACH(part, &trial->parts)
		add_part(trial, part, outlook, &all);
	for (size_t i = 0; outlook == IF_EMPTY && i < trial->parts.count; i++)
		limit_by_rivals(trial, &trial->parts.items[i], &all);
	ARRAY_SORT(&all.domains, compare_rooms);
	return all;
}

void capacities_clear(struct capacities *capacities)
{
	array_clear(&capacities->domains);
	free(TAKE(capacities->next_node));
}

const struct capacity *capacities_best(const struct capacities *capacities)
{
	const struct capacity *best = NULL;
	ARRAY_EACH(each, &capacities->domains)
		if (!best || each->members > best->members)
			best = each;
	return best;
}

void capacities_enter(const struct capacities *capacities, const struct capacity *domain, struct trial *trial)
{
	hwloc_bitmap_zero(trial->nodes);
	for (int index = domain->first_node; index >= 0; index = capacities->next_node[index])
		hwloc_bitmap_set(trial->nodes, (unsigned)index);
	trial_confine(trial);
}

/* Teams whose quotas keep changing, and the invariant that no binding or resize takes one past its quota. */
#include "store/state/teams.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tests/sim/sim.h"

static char *const team_names[] = { "red", "blue" };

/* A quota is a random number of steps, below `steps`. */
static const struct {
	char *key;
	uint64_t step, steps;
} bounds[] = {
	{ QUOTA_TASKS, 1, 8 }, { QUOTA_MEMORY, 150 * MIB, 5 }, { QUOTA_EXCLUSIVE_CPUS, 1, 7 },
	{ "gpu", 1, 4 },       { "acme.io/nic", 1, 4 },
};

/* A task that has been checked, and the memory that it then reserved. */
struct charged_task {
	uint64_t id, memory_bytes;
	UT_hash_handle hh;
};

struct notes {
	struct charged_task *charged_tasks;
};

char *teams_any(struct sim *sim, const struct state *state)
{
	char *name = features_have(sim, FEATURE_TEAMS) && sim_below(sim, 4) > 0 ? SIM_PICK(sim, team_names) : NULL;
	return state_team_named(state, name) ? xstrdup(name) : NULL;
}

static void set_quota(struct sim *sim, struct server *through)
{
	char *name = SIM_PICK(sim, team_names);
	size_t row = sim_below(sim, COUNT_OF(bounds));
	struct amount bound = { bounds[row].key, bounds[row].step * sim_below(sim, bounds[row].steps) };
	bool exists = state_team_named(replica_state(through->replica), name) != NULL;
	operator_submit(through, OP_TEAM_PUT, &(struct team_put){ name, exists, { &bound, 1 } });
}

static void remove_team(struct sim *sim, struct server *through)
{
	operator_remove(through, OP_TEAMS_REMOVE, SIM_PICK(sim, team_names));
}

static void set_packing(struct sim *sim, struct server *through)
{
	operator_submit(through, OP_CLUSTER_UPDATE,
			&(struct cluster_settings){ .packing = sim_below(sim, 2) ? PACKING_PACK : PACKING_SPREAD });
}

static void lift_quotas(struct sim *sim, struct server *leader)
{
	TABLE_EACH(info, replica_state(leader->replica)->teams) {
		AUTO(string_array_clear) string_array keys = { 0 };
		ARRAY_EACH(bound, &info->team.quota)
			ARRAY_PUSH(&keys, xstrdup(bound->key));
		if (keys.count > 0)
			server_submit(leader, OP_TEAM_PUT, &(struct team_put){ info->team.name, true, .lifted = keys });
	}
}

/* From the task's record alone, with none of the code that `apply` counts by. */
static uint64_t held_by(const struct task_info *info, const char *key)
{
	const struct service_spec *spec = service_spec_of(&info->service->service, info->task.version);
	if (text_equal(key, QUOTA_TASKS) || text_equal(key, QUOTA_MEMORY))
		return text_equal(key, QUOTA_TASKS) ? 1 : spec->reservations.memory_bytes;
	const struct holdings *held = task_held(&info->task);
	if (text_equal(key, QUOTA_EXCLUSIVE_CPUS)) {
		AUTO_CPUSET hwloc_bitmap_t cpus = held->cpus ? cpuset_of(held->cpus) : NULL;
		return cpus ? cpuset_count(cpus) : 0;
	}
	AUTO(string_array_clear) string_array ids = { 0 };
	text_split(labels_get(&held->named_resources, key) ?: labels_get(&held->devices, key) ?: "", ",", &ids);
	return ids.count;
}

static uint64_t held_by_team(const struct state *state, const char *team, const char *key)
{
	uint64_t sum = 0;
	TABLE_EACH(service, state->services)
		if (service->service.team && text_equal(service->service.team, team))
			SERVICE_TASKS_EACH(task, service)
				if (task_holds(&task->task) && !task_is_on_down_node(task))
					sum += held_by(task, key);
	return sum;
}

static void charge(struct notes *notes, const struct task_info *task)
{
	struct charged_task *charged = TABLE_FIND_ID(notes->charged_tasks, task->task.id);
	if (!charged) {
		charged = NEW(struct charged_task);
		charged->id = task->task.id;
		TABLE_ADD_ID(notes->charged_tasks, id, charged);
	}
	charged->memory_bytes = held_by(task, QUOTA_MEMORY);
}

void teams_check_task(struct sim *sim, const struct state *state, const struct task_info *task)
{
	struct notes *notes = sim->notes[FEATURE_TEAMS];
	if (!notes || state->index <= sim->newest_index || !task_holds(&task->task))
		return;
	struct charged_task *charged = TABLE_FIND_ID(notes->charged_tasks, task->task.id);
	bool is_bound = !charged, has_grown = charged && held_by(task, QUOTA_MEMORY) > charged->memory_bytes;
	charge(notes, task);
	const struct team_info *info = state_team_named(state, task->service->service.team);
	if (!info)
		return;
	ARRAY_EACH(bound, &info->team.quota) {
		if (held_by(task, bound->key) == 0 ||
		    !(is_bound || (has_grown && text_equal(bound->key, QUOTA_MEMORY))))
			continue;
		uint64_t held = held_by_team(state, info->team.name, bound->key);
		sim->report.quotas_filled += held == bound->value;
		if (held > bound->value)
			SIM_BREAK(sim, "team %s was taken past its quota of %s at index %" PRIu64, info->team.name,
				  bound->key, state->index);
	}
}

static void check(struct sim *sim, const struct state *state)
{
	/* A sole voter commits entries as it starts, and tells of no task then. A later change must not pass for the
	 * binding. */
	STATE_TASKS_EACH(task, state)
		if (task_holds(&task->task))
			charge(sim->notes[FEATURE_TEAMS], task);
	TABLE_EACH(info, state->teams)
		for (size_t i = 0; i < COUNT_OF(bounds); i++)
			if (amounts_total(&info->held, bounds[i].key) !=
			    held_by_team(state, info->team.name, bounds[i].key))
				SIM_BREAK(sim, "team %s's %s is miscounted at index %" PRIu64, info->team.name,
					  bounds[i].key, state->index);
}

static void clear_notes(void *notes)
{
	TABLE_FREE(((struct notes *)notes)->charged_tasks);
}

static const struct workload_change changes[] = {
	{ 1000, set_quota }, { 10000, remove_team }, { 5000, set_packing }, { 0 }
};

const struct feature teams_feature = { .changes = changes,
				       .notes_size = sizeof(struct notes),
				       .clear_notes = clear_notes,
				       .check = check,
				       .calm = lift_quotas };

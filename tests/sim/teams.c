/* Teams whose quotas keep changing, and the invariant that no binding or resize takes one past its quota. */
#include "store/state/teams.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tests/sim/sim.h"

enum { QUOTA_EVERY_MS = 1000, PACKING_EVERY_MS = 5000 };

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

char *teams_any(struct sim *sim, const struct state *state)
{
	char *name = sim->has_teams && sim_below(sim, 4) > 0 ? team_names[sim_below(sim, COUNT_OF(team_names))] : NULL;
	return state_team_named(state, name) ? xstrdup(name) : NULL;
}

void teams_submit(struct sim *sim)
{
	struct server *through = sim->has_teams && sim_every(sim, QUOTA_EVERY_MS) ? sim_any_server(sim) : NULL;
	if (through) {
		char *name = team_names[sim_below(sim, COUNT_OF(team_names))];
		size_t row = sim_below(sim, COUNT_OF(bounds));
		struct amount bound = { bounds[row].key, bounds[row].step * sim_below(sim, bounds[row].steps) };
		bool exists = state_team_named(replica_state(through->replica), name) != NULL;
		server_submit(through, OP_TEAM_PUT, &(struct team_put){ name, exists, { &bound, 1 } });
	}
	through = sim->has_teams && sim_every(sim, PACKING_EVERY_MS) ? sim_any_server(sim) : NULL;
	if (through)
		server_submit(
			through, OP_CLUSTER_UPDATE,
			&(struct cluster_settings){ .packing = sim_below(sim, 2) ? PACKING_PACK : PACKING_SPREAD });
}

void teams_calm(struct server *leader)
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
	AUTO(string_array_clear) string_array things = { 0 };
	workload_holdings(spec, task_held(&info->task), &things);
	uint64_t count = 0;
	ARRAY_EACH(thing, &things)
		count += text_after(*thing, text_equal(key, QUOTA_EXCLUSIVE_CPUS) ? "CPU" : key) != NULL;
	return count;
}

static uint64_t held_by_team(const struct state *state, const char *team, const char *key)
{
	uint64_t sum = 0;
	STATE_TASKS_EACH(task, state)
		if (text_equal(task->service->service.team, team) && task_holds(&task->task) &&
		    !task_is_on_down_node(task))
			sum += held_by(task, key);
	return sum;
}

static void charge(struct sim *sim, const struct task_info *task)
{
	struct charged_task *charged = TABLE_FIND_ID(sim->charged_tasks, task->task.id);
	if (!charged) {
		charged = NEW(struct charged_task);
		charged->id = task->task.id;
		TABLE_ADD_ID(sim->charged_tasks, id, charged);
	}
	charged->memory_bytes = held_by(task, QUOTA_MEMORY);
}

/* A sole voter commits entries as it starts, and tells of no task then. A later change must not pass for the binding.
 */
void teams_note_tasks(struct sim *sim, const struct state *state)
{
	STATE_TASKS_EACH(task, state)
		if (sim->has_teams && task_holds(&task->task))
			charge(sim, task);
}

void teams_check_task(struct sim *sim, const struct state *state, const struct task_info *task)
{
	if (!sim->has_teams || state->index <= sim->newest_index || !task_holds(&task->task))
		return;
	struct charged_task *charged = TABLE_FIND_ID(sim->charged_tasks, task->task.id);
	bool is_bound = !charged, has_grown = charged && held_by(task, QUOTA_MEMORY) > charged->memory_bytes;
	charge(sim, task);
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

void teams_check_sums(struct sim *sim, const struct state *state)
{
	TABLE_EACH(info, state->teams)
		for (size_t i = 0; i < COUNT_OF(bounds); i++)
			if (amounts_total(&info->held, bounds[i].key) !=
			    held_by_team(state, info->team.name, bounds[i].key))
				SIM_BREAK(sim, "team %s's %s is miscounted at index %" PRIu64, info->team.name,
					  bounds[i].key, state->index);
}

void teams_clear(struct sim *sim)
{
	TABLE_FREE(sim->charged_tasks);
}

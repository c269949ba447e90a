/* `service run`, of whichever services the run has. A one-off runs once, gets no traffic, and is cleared away. */
#include "tests/sim/sim.h"

struct one_off {
	uint64_t service, task;
};

struct notes {
	ARRAY(struct one_off) seen;
};

static void run_one(struct sim *sim, struct server *through)
{
	const struct service_info *chosen = NULL;
	uint64_t count = 0;
	TABLE_EACH(info, replica_state(through->replica)->services)
		if (service_current(&info->service)->spec.command.count > 0 && sim_below(sim, ++count) == 0)
			chosen = info;
	if (chosen)
		operator_submit(through, OP_SERVICE_RUN,
				&(struct service_run){ chosen->service.name, .has_command = sim_below(sim, 2) == 0 });
}

static void check_task(struct sim *sim, const struct task *task)
{
	struct notes *notes = sim->notes[FEATURE_ONE_OFFS];
	ARRAY_EACH(seen, &notes->seen) {
		if (seen->service != task->service)
			continue;
		if (seen->task != task->id)
			SIM_BREAK(sim, "a one-off got a second task");
		return;
	}
	*ARRAY_ADD(&notes->seen) = (struct one_off){ task->service, task->id };
	sim->report.one_offs++;
}

static void check(struct sim *sim, const struct state *state)
{
	TABLE_EACH(info, state->services) {
		if (!info->service.origin)
			continue;
		SERVICE_TASKS_EACH(task, info)
			check_task(sim, &task->task);
		const struct service_spec *spec = &service_current(&info->service)->spec;
		if (info->service.virtual_ips.count > 0 || (spec->networking && spec->ports.count > 0))
			SIM_BREAK(sim, "the one-off %s gets traffic", info->service.name);
	}
}

/* A user gives up on one that finds no room. */
static void calm(struct sim *sim, struct server *leader)
{
	TABLE_EACH(info, replica_state(leader->replica)->services)
		if (info->service.origin && !info->service.removed && info->waiting > 0)
			operator_remove(leader, OP_SERVICES_REMOVE, info->service.name);
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	TABLE_EACH(info, state->services)
		if (info->service.origin)
			return error_set(why, false, "the one-off %s lingers", info->service.name);
	return true;
}

static void clear_notes(void *notes)
{
	array_clear(&((struct notes *)notes)->seen);
}

static const struct workload_change changes[] = { { 1500, run_one }, { 0 } };

const struct feature one_offs_feature = { .changes = changes,
					  .notes_size = sizeof(struct notes),
					  .clear_notes = clear_notes,
					  .check = check,
					  .calm = calm,
					  .has_converged = has_converged };

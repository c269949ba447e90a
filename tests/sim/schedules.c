/* A scheduled job under leaders whose clocks disagree. No time of its schedule may start two runs. */
#include "tests/sim/sim.h"

#define JOB "cron_job"
enum { PERIOD_MS = 3000 };

struct notes {
	uint64_t service;
	uint32_t number;
	uint64_t handled_ms;
};

static void deploy(struct sim *sim, struct server *through)
{
	const char *overlap = sim_below(sim, 2) == 0 ? "skip" : "replace";
	operator_deploy(through, "cron",
			"services: {job: {runtime: process, command: [job], "
			"deploy: {mode: replicated-job, replicas: %" PRIu64 ", restart_policy: {delay: 100ms}}, "
			"x-paddock: {schedule: {cron: '@every %ds', overlap: %s}}}}",
			1 + sim_below(sim, 2), PERIOD_MS / 1000, overlap);
}

static void remove_job(struct sim *sim, struct server *through)
{
	operator_remove(through, OP_SERVICES_REMOVE, JOB);
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_SCHEDULES];
	const struct service_info *job = state_service_named(state, JOB);
	if (!job)
		return;
	const struct job_run *run = &job->service.run;
	if (job->service.id == notes->service) {
		uint64_t times = run->handled_ms / PERIOD_MS - notes->handled_ms / PERIOD_MS;
		if (run->handled_ms < notes->handled_ms || run->number - notes->number > times)
			SIM_BREAK(sim, "one time of a schedule started two runs at index %" PRIu64, state->index);
		sim->report.scheduled_runs += run->number - notes->number;
	}
	*notes = (struct notes){ job->service.id, run->number, run->handled_ms };
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	const struct service_info *job = state_service_named(state, JOB);
	return !job || job->service.run.handled_ms + PERIOD_MS >= server_wall_ms(sim_leader(sim)) ||
	       error_set(why, false, "a schedule has stopped");
}

static const struct workload_change changes[] = { { 3000, deploy }, { 20000, remove_job }, { 0 } };

const struct feature schedules_feature = {
	.changes = changes, .notes_size = sizeof(struct notes), .check = check, .has_converged = has_converged
};

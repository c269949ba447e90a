/* Services of four priorities that compete for a few seats. Only a higher priority that may evict does so. */
#include "tests/sim/sim.h"

static const struct rank {
	const char *service;
	int priority;
	bool preempts;
} ranks[] = {
	{ "rank_low", -1, true }, { "rank_mid", 1, true }, { "rank_patient", 2, false }, { "rank_high", 3, true }
};

struct notes {
	id_array shielded; /* bound tasks that no waiting task outranks */
	id_array exposed;
};

static void deploy(struct sim *sim, struct server *through)
{
	const struct rank *rank = &SIM_PICK(sim, ranks);
	operator_deploy(through, "rank",
			"services: {%s: {" PROCESS ", deploy: {replicas: %" PRIu64 ", " QUICKLY ", resources: "
			"{reservations: {generic_resources: [{discrete_resource_spec: {kind: " SEAT_RESOURCE
			", value: 1}}]}}}, x-paddock: {priority: %d, preempt: %s}}}",
			rank->service + strlen("rank_"), sim_below(sim, 4), rank->priority,
			rank->preempts ? "true" : "false");
}

static size_t count_preempted(const struct state *state, const id_array *tasks)
{
	size_t count = 0;
	ARRAY_EACH(id, tasks)
		count += state_task(state, *id) && state_task(state, *id)->task.reason == REASON_PREEMPTED;
	return count;
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_PREEMPTION];
	if (sim_is_next_state(sim, state) && count_preempted(state, &notes->shielded) > 0)
		SIM_BREAK(sim, "a task was evicted for none of a higher priority at index %" PRIu64, state->index);
	sim->report.preemptions += count_preempted(state, &notes->exposed);
	int32_t highest = INT32_MIN;
	STATE_TASKS_EACH(info, state)
		if (info->task.state == TASK_PENDING && !info->profile->spec.never_preempts)
			highest = MAX(highest, info->profile->spec.priority);
	notes->shielded.count = notes->exposed.count = 0;
	STATE_TASKS_EACH(info, state)
		if (task_is_active(&info->task) && task_holds(&info->task))
			ARRAY_PUSH(info->profile->spec.priority < highest ? &notes->exposed : &notes->shielded,
				   info->task.id);
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	uint32_t asked = 0, serving = 0;
	const struct rank *should_evict = NULL;
	for (const struct rank *rank = ranks; rank < ranks + COUNT_OF(ranks); rank++) {
		const struct service_info *info = state_service_named(state, rank->service);
		if (!info)
			continue;
		/* Only the highest that waits may evict, since what is freed is held for that one. */
		if (info->serving < info->service.replicas)
			should_evict = rank->preempts && serving > 0 ? rank : NULL;
		asked += info->service.replicas;
		serving += info->serving;
	}
	if (should_evict)
		return error_set(why, false, "%s waits while a lower priority runs", should_evict->service);
	return serving == MIN(asked, AGENTS * SEATS_A_NODE) ||
	       error_set(why, false, "%u tasks have a seat, and %u ask for one", serving, asked);
}

static void clear_notes(void *notes)
{
	array_clear(&((struct notes *)notes)->shielded);
	array_clear(&((struct notes *)notes)->exposed);
}

static const struct workload_change changes[] = { { 1500, deploy }, { 0 } };

const struct feature preemption_feature = { .changes = changes,
					    .notes_size = sizeof(struct notes),
					    .clear_notes = clear_notes,
					    .check = check,
					    .has_converged = has_converged };

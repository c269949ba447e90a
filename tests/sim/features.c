#include "tests/sim/features.h"

#include "tests/sim/sim.h"

/* A run has only a few, so that it stays quick, and so that over many runs each pair of them meets. */
enum { DRAWN_ONE_IN = 5 };

static const struct feature *const features[FEATURES] = {
	[FEATURE_TEAMS] = &teams_feature,         [FEATURE_GANGS] = &gangs_feature,
	[FEATURE_ROOM] = &room_feature,           [FEATURE_DOCUMENTS] = &documents_feature,
	[FEATURE_ROTATION] = &rotation_feature,   [FEATURE_NETWORKS] = &networks_feature,
	[FEATURE_VOLUMES] = &volumes_feature,     [FEATURE_SCHEDULES] = &schedules_feature,
	[FEATURE_ONE_OFFS] = &one_offs_feature,   [FEATURE_AUDIT] = &audit_feature,
	[FEATURE_DEPLOYERS] = &deployers_feature, [FEATURE_LABELS] = &labels_feature,
	[FEATURE_CLONES] = &clones_feature,       [FEATURE_PREEMPTION] = &preemption_feature,
	[FEATURE_HEALTH] = &health_feature,
};

#define EACH_FEATURE(id, sim)                                                                                          \
	for (enum feature_id id = 0; id < FEATURES; id++)                                                              \
		if (features_have(sim, id))

bool features_have(const struct sim *sim, enum feature_id id)
{
	return sim->features >> id & 1;
}

void features_choose(struct sim *sim, uint64_t seed)
{
	if (seed % TEAMS_SEED_EVERY == 2)
		sim->features |= 1u << FEATURE_TEAMS;
	if (seed % GANG_SEED_EVERY == 2)
		sim->features |= 1u << FEATURE_GANGS | 1u << FEATURE_ROOM;
	for (enum feature_id id = FEATURE_DOCUMENTS; sim->has_workload && id < FEATURES; id++)
		if (sim_below(sim, DRAWN_ONE_IN) == 0)
			sim->features |= 1u << id | features[id]->needs;
	EACH_FEATURE(id, sim)
		sim->notes[id] = features[id]->notes_size > 0 ? xcalloc(1, features[id]->notes_size) : NULL;
}

void features_submit(struct sim *sim)
{
	EACH_FEATURE(id, sim)
		workload_submit_due(sim, features[id]->changes);
}

void features_check_binding(struct sim *sim, const struct task_info *task)
{
	EACH_FEATURE(id, sim)
		if (features[id]->check_binding)
			features[id]->check_binding(sim, task);
}

void features_check(struct sim *sim, const struct state *state)
{
	EACH_FEATURE(id, sim)
		if (features[id]->check)
			features[id]->check(sim, state);
}

void features_agent_told(struct model_agent *agent, const struct assignments *told)
{
	EACH_FEATURE(id, agent->sim)
		if (features[id]->agent_told)
			features[id]->agent_told(agent, told);
}

void features_calm(struct sim *sim, struct server *leader)
{
	EACH_FEATURE(id, sim)
		if (features[id]->calm)
			features[id]->calm(sim, leader);
}

bool features_have_converged(struct sim *sim, const struct state *state, struct error *why)
{
	EACH_FEATURE(id, sim)
		if (features[id]->has_converged && !features[id]->has_converged(sim, state, why))
			return false;
	return true;
}

void features_clear(struct sim *sim)
{
	EACH_FEATURE(id, sim) {
		if (features[id]->clear_notes)
			features[id]->clear_notes(sim->notes[id]);
		free(sim->notes[id]);
	}
}

/* The features that a run may add to the usual workload. Each has a file, with its changes and its invariants. */
#pragma once

#include "proto/messages/messages.h"
#include "store/state/state.h"

struct sim;
struct server;
struct model_agent;

enum feature_id {
	FEATURE_TEAMS,
	FEATURE_GANGS,
	FEATURE_ROOM,
	/* The seed's number decides on those above. Those below are drawn. */
	FEATURE_DOCUMENTS,
	FEATURE_ROTATION,
	FEATURE_NETWORKS,
	FEATURE_VOLUMES,
	FEATURE_SCHEDULES,
	FEATURE_ONE_OFFS,
	FEATURE_AUDIT,
	FEATURE_DEPLOYERS,
	FEATURE_LABELS,
	FEATURE_CLONES,
	FEATURE_PREEMPTION,
	FEATURE_HEALTH,
	FEATURES
};

/* Something that an operator does about once in `every_ms`. A list of them ends with an empty row. */
struct workload_change {
	uint64_t every_ms;
	void (*make)(struct sim *sim, struct server *through);
};

/* Only `changes` is required. */
struct feature {
	const struct workload_change *changes;
	unsigned needs; /* other features, as bits */
	/* What it remembers between checks is `sim->notes[ITS_ID]`, which begins as zeros. */
	size_t notes_size;
	void (*clear_notes)(void *notes);
	/* A plan comes first in its entry, so the task was bound in the state that `check` saw last. */
	void (*check_binding)(struct sim *sim, const struct task_info *task);
	/* Sees each state that is newer than all before. It may skip some; sim_is_next_state() tells. */
	void (*check)(struct sim *sim, const struct state *state);
	void (*agent_told)(struct model_agent *agent, const struct assignments *told);
	/* Takes a step towards a state in which `has_converged` must hold. */
	void (*calm)(struct sim *sim, struct server *leader);
	bool (*has_converged)(struct sim *sim, const struct state *state, struct error *why);
};

extern const struct feature teams_feature, gangs_feature, room_feature, documents_feature, rotation_feature,
	networks_feature, volumes_feature, schedules_feature, one_offs_feature, audit_feature, deployers_feature,
	labels_feature, clones_feature, preemption_feature, health_feature;

void features_choose(struct sim *sim, uint64_t seed);
bool features_have(const struct sim *sim, enum feature_id id);
/* These call that member of each of the run's features. */
void features_submit(struct sim *sim);
void features_check_binding(struct sim *sim, const struct task_info *task);
void features_check(struct sim *sim, const struct state *state);
void features_agent_told(struct model_agent *agent, const struct assignments *told);
void features_calm(struct sim *sim, struct server *leader);
bool features_have_converged(struct sim *sim, const struct state *state, struct error *why);
void features_clear(struct sim *sim);

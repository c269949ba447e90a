/*
 * A whole cluster in one thread, on a simulated clock, network and disks. The managers are the real libraft, guards,
 * state machine, planner, feeds and liveness; the agents and the libuv shell are models. One seed gives one run.
 */
#pragma once

#include "proto/base/error.h"

/* These seeds have clients, but no agents or tasks, so a change to the planner leaves their runs as they were. */
#define BARE_SEED_EVERY 4
/* The seeds that leave 1 when divided by this mix two releases. */
#define MIXED_SEED_EVERY 2
/* The seeds that leave 2 or 3 when divided by this resize their tasks too. */
#define RESIZING_SEED_EVERY 4
/* The seeds that leave 2 when divided by this have teams with quotas, and at times they pack. */
#define TEAMS_SEED_EVERY 4
/* The seeds that leave 2 when divided by this have gangs, and run `service make-room`. */
#define GANG_SEED_EVERY 4

/* What a run got to do: one in which nothing happens would pass too. */
#define SIM_TALLIES(EACH)                                                                                              \
	EACH(writes)                                                                                                   \
	EACH(reads)                                                                                                    \
	EACH(refusals)                                                                                                 \
	EACH(gatherings)                                                                                               \
	EACH(terms)                                                                                                    \
	EACH(snapshots)                                                                                                \
	EACH(installs)                                                                                                 \
	EACH(tasks_kept)                                                                                               \
	EACH(virtual_ips)                                                                                              \
	EACH(crashes)                                                                                                  \
	EACH(failovers)                                                                                                \
	EACH(disk_errors)                                                                                              \
	EACH(five_voters)                                                                                              \
	EACH(back_to_one)                                                                                              \
	EACH(tasks_started)                                                                                            \
	EACH(fetches)                                                                                                  \
	EACH(resizes)                                                                                                  \
	EACH(shrinks_refused)                                                                                          \
	EACH(quotas_filled)                                                                                            \
	EACH(gangs_started)                                                                                            \
	EACH(gangs_evicted)                                                                                            \
	EACH(room_made)                                                                                                \
	EACH(documents_sent)                                                                                           \
	EACH(keys_rotated)                                                                                             \
	EACH(cas_rotated)                                                                                              \
	EACH(networks_filled)                                                                                          \
	EACH(ingress_ports)                                                                                            \
	EACH(volumes_regained)                                                                                         \
	EACH(volumes_erased)                                                                                           \
	EACH(scheduled_runs)                                                                                           \
	EACH(one_offs)                                                                                                 \
	EACH(audit_records)                                                                                            \
	EACH(deployers_allowed)                                                                                        \
	EACH(deployers_denied)                                                                                         \
	EACH(labels_ignored)                                                                                           \
	EACH(clones_refused)                                                                                           \
	EACH(contests_won)                                                                                             \
	EACH(preemptions)                                                                                              \
	EACH(unhealthy_tasks)                                                                                          \
	EACH(versions_held)                                                                                            \
	EACH(nodes_down)                                                                                               \
	EACH(mixed_states)                                                                                             \
	EACH(gate_refusals)                                                                                            \
	EACH(gate_passes)

struct simulation_report {
	struct error broken; /* the first invariant that failed, or empty */
#define DECLARE(name) uint64_t name;
	SIM_TALLIES(DECLARE)
#undef DECLARE
	uint64_t digest; /* of the final state */
};

/* Ways of breaking the version gate, which the invariants must notice. */
enum gate_fault {
	GATE_SOUND,
	GATE_OFF,          /* commands enter the log whatever version they need */
	GATE_TRUSTS_PEERS, /* the leader takes every manager to be upgraded */
};

struct simulation_options {
	unsigned guards_off;
	bool traces; /* prints each fault, and each change of a manager's Raft status */
	enum gate_fault gate_fault;
};

struct simulation_report simulate(uint64_t seed, struct simulation_options options);

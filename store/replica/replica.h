/*
 * One manager's copy of the replicated state, and the way to change it from any manager.
 *
 * A command is sent to the leader, again after every change of leader, until this replica applies it. Its id makes
 * the repeats harmless, and since `apply` is deterministic, the local outcome is the leader's. Like the consensus
 * beneath it, a replica does no I/O of its own.
 */
#pragma once

#include "store/apply/commands.h"
#include "store/raft/consensus.h"

struct replica;

struct replica_host {
	void *data;
	uint64_t (*now_ms)(void *data); /* monotonic */
	uint64_t (*wall_ms)(void *data);
	bool (*can_send)(void *data, uint64_t peer);
	void (*send)(void *data, uint64_t peer, struct bytes message);
	/* The newest cluster version that a peer understands, or 0 while nothing can be sent to it. */
	uint32_t (*peer_version)(void *data, uint64_t peer);
	/*
	 * Asked of a leader with nothing in flight. The plan will be applied to exactly the present state, or never. It
	 * returns false while the plan is still being made, and nothing is then proposed.
	 */
	bool (*plan)(void *data, struct plan *plan);
	/* Called before each change to the state, so that the host can stop reading it elsewhere. It may be NULL. */
	void (*will_change)(void *data);
	/* Asks for a replica_step in `ms`, even if nothing happens. If it is NULL, no entry is ever held back. */
	void (*wake)(void *data, uint64_t ms);
	struct state_observer observer;
	/* Runs long work on another thread. If it is NULL, the work is done on the spot. */
	void (*run_aside)(void *data, void (*work)(void *argument), void *argument);
	/*
	 * Reports a fault after which the replica cannot go on. If it is NULL, the process logs the reason and exits.
	 */
	void (*fail)(void *data, const char *reason);

	/* For the simulator: the cluster version of an older release to stand in for, and the fault that it must catch.
	 */
	uint32_t release_version;
	bool gate_off;
};

/* Called from replica_step. A command that timed out has STATUS_UNAVAILABLE. */
typedef void replica_done(void *data, const struct outcome *outcome);

int replica_bootstrap(struct disk *disk, const struct cluster_init *init, uint64_t wall_ms, struct error *err);
int replica_start(const struct consensus_options *options, const struct replica_host *host, struct replica **ret,
		  struct error *err);
/* Unfinished commands are dropped without a call. */
void replica_free(struct replica *replica);

/* Call it every CONSENSUS_TICK_MS. */
void replica_tick(struct replica *replica);
int replica_receive(struct replica *replica, uint64_t from, struct bytes message, struct error *err);
/*
 * Runs the callbacks that are due, forwards commands and makes the next proposal. Call it after every round of events.
 */
void replica_step(struct replica *replica);

/*
 * Submits a command. `id` is the sender's, or 0 for a fresh one, and `done` may be NULL. New work is refused while a
 * disk is nearly full, and so is whatever the version gate does not let through.
 */
void replica_submit(struct replica *replica, uint64_t id, enum op op, const void *payload, uint64_t timeout_ms,
		    replica_done *done, void *data);
/* The same, for a command that may come with a record for the audit trail. The first cluster version drops that. */
struct submitted {
	uint64_t id;
	enum op op;
	const void *payload;
	struct audit_record *record; /* what it owns may be taken over */
	uint64_t deployer;           /* as in the command */
};
void replica_submit_audited(struct replica *replica, const struct submitted *submitted, uint64_t timeout_ms,
			    replica_done *done, void *data);
/* Calls `done` once the state holds all that was committed before this call. */
void replica_catch_up(struct replica *replica, uint64_t timeout_ms, replica_done *done, void *data);
/* What the version gate would say of a command now. */
int replica_check_version(struct replica *replica, enum op op, const void *payload, struct error *err);
/* Asks the leader, once, to hand over to a voter; to any if `target` is 0. */
void replica_request_transfer(struct replica *replica, uint64_t target);

const struct state *replica_state(const struct replica *replica);
struct consensus *replica_consensus(const struct replica *replica);
/* Whether a manager's removal is committed both in the state and in Raft's membership. */
bool replica_has_expelled(const struct replica *replica, uint64_t manager);

/* What the parts of a replica share. */
#pragma once

#include "proto/base/units.h"
#include "store/replica/gate.h"
#include "store/replica/replica.h"

/* The first byte of a message between replicas. */
enum replica_message { MESSAGE_RAFT = 1, MESSAGE_COMMANDS, MESSAGE_TRANSFER };
/* An entry is a plan, ENTRY_SIZE of commands and one more command, and all of it must fit in one message. */
#define ENTRY_SIZE MIB
#define LARGEST_COMMAND (6 * MIB)

struct gathering {
	size_t awaited;     /* callers of the last entry that have not asked again */
	uint64_t until_ms;  /* 0 until that entry is applied */
	bool has_forwarded; /* a follower waits for a command of that entry */
};

struct replica {
	uint64_t id;
	uint64_t seed;
	struct replica_host host;
	struct consensus *consensus;
	struct state state;
	struct state_loader *loader; /* or NULL */

	/* submissions.c */
	struct submission *submissions, *finished;
	uint64_t unsent_barrier; /* reads that arrive before it is sent can share it */
	bool may_resend;         /* any submission may be due to be sent again */
	bool has_new;            /* the latest have never been sent */
	uint64_t known_leader;

	/* proposals.c */
	struct queued *queue;
	size_t queue_size;
	uint64_t proposed_term, proposed_ms;
	struct consensus_timings *timings; /* or NULL */
	uint64_t timed_index;              /* of our last proposal */
	double timed_since_s;
	uint64_t transfer_target;
	uint64_t transfer_until_ms;

	struct gathering gathering;
};

/* replica.c */
uint64_t replica_now_ms(const struct replica *replica);
void replica_send(const struct replica *replica, uint64_t peer, enum replica_message kind, struct bytes body);
struct gate replica_gate(struct replica *replica);
/*
 * Drops a command's advisory fields that are newer than `version`, and returns false if it still does not fit. Commands
 * keep those fields for as long as they can, because only the leader knows the cluster's version for sure.
 */
bool replica_fit_command(const struct replica *replica, struct command *command, uint32_t version);

/* submissions.c: this manager's own commands, until it applies them. */
command_done submissions_finish;
/* Calls back those who waited for a command that has finished. */
void submissions_deliver(struct replica *replica);
void submissions_send(struct replica *replica, const struct consensus_status *status);
/* A command that has been sent and is still waited for, or NULL. */
const struct command *submissions_find(const struct replica *replica, uint64_t id);
void submissions_expire(struct replica *replica);
void submissions_clear(struct replica *replica);

/* gathering.c: the leader's wait for the callers of its last entry. */
void gathering_note_proposed(struct replica *replica, const struct entry *entry);
void gathering_note_queued(struct replica *replica, const struct command *command);
/* Call it once that entry is applied. It does nothing the second time. */
void gathering_begin(struct replica *replica);
bool gathering_is_under_way(const struct replica *replica);

/* proposals.c: the leader's part. */
/* These two queue a command. One that is dropped here is sent again by whoever submitted it. */
void proposals_enqueue_own(struct replica *replica, const struct command *submitted);
/* It takes over what the command owns. */
void proposals_enqueue_forwarded(struct replica *replica, struct command *command);
void proposals_clear(struct replica *replica);
void proposals_begin_transfer(struct replica *replica, uint64_t target);
/* For a leader with nothing in flight: changes a member, hands over, or proposes the next entry. */
void proposals_step(struct replica *replica);

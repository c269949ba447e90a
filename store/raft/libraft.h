/*
 * Every access to the private members of `struct raft`, and all else that differs between libraft's versions. libraft.c
 * has what they share. The build adds libraft_0_15.c or libraft_0_22.c for the rest (tools/make/raft.mk).
 */
#pragma once

#include <raft.h>
#include <stdbool.h>
#include <stdint.h>

#define NOT_A_MEMBER (-1)

const struct raft_configuration *libraft_members(const struct raft *raft);
/* Returns a member's place in `libraft_members`, or -1. */
int libraft_position_of(const struct raft *raft, uint64_t id);
int libraft_role_of(const struct raft *raft, uint64_t id);

void libraft_set_own_role(struct raft *raft, int role);
void libraft_set_address(struct raft *raft, uint64_t id, const char *address);
void libraft_forget_leader(struct raft *raft);
/* Makes the next tick begin an election, as if the timeout had passed. */
void libraft_expire_election_timer(struct raft *raft);
/* Makes a candidate that has timed out begin its next attempt with a pre-vote. Call it just before a tick. */
void libraft_pre_vote_if_timed_out(struct raft *raft);
void libraft_forget_uncommitted_change(struct raft *raft);
/* Whether a configuration has yet to be noted as committed. That may come a moment after it is applied. */
bool libraft_has_uncommitted_change(const struct raft *raft);

/* Each version's file defines what follows, and `consensus_libraft_version`. */

/* The guards that are left off, since they are for another version's faults. */
extern const unsigned libraft_needless_guards;
/* Makes the settings that only this version has. Call it between `raft_init` and `raft_start`. */
void libraft_configure(struct raft *raft);

/* libraft's number for each `enum message_kind` up to MESSAGE_TIMEOUT_NOW. */
extern const int libraft_message_types[];
/* Fills in the members of a message that differ between versions. */
void libraft_complete_message(struct raft_message *message, bool pre_vote);
bool libraft_answers_pre_vote(const struct raft_request_vote_result *answer);

/* A copy of libraft's counters. */
struct libraft_counters {
	uint64_t term;
	uint64_t voted_for;
	uint64_t commit_index;
	uint64_t last_stored;
	uint64_t snapshot_index;
	uint64_t snapshot_term;
	bool changing_members;
	bool transferring;
};
struct libraft_counters libraft_counters(const struct raft *raft);

/* Returns 0 for an index that is not in the log. */
uint64_t libraft_term_at(struct raft *raft, uint64_t index);
bool libraft_has_change_after(struct raft *raft, uint64_t index);
/* Returns the highest index that a follower is known to have, or 0 if we are not the leader. */
uint64_t libraft_match_index(const struct raft *raft, uint64_t id);
/* Makes the next tick send this follower a heartbeat, or returns false. Set the heartbeat timeout after that tick. */
bool libraft_make_heartbeat_due(struct raft *raft, uint64_t id);

/* Appends a command, and takes ownership of its data. */
int libraft_propose(struct raft *raft, const struct raft_buffer *entry);
/* Ends a request for our own snapshot, which was not stored. libraft will ask for another. */
void libraft_cancel_snapshot(struct raft *raft, struct raft_io_snapshot_put *put);
/* Ends a request to install a snapshot after `raft_close`. `buffers` is the array that came with the request. */
void libraft_discard_install(struct raft_io_snapshot_put *put, struct raft_buffer *buffers);

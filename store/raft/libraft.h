/* Every access to the private members of `struct raft`. They have this layout only in libraft 0.15.0. */
#pragma once

#include <raft.h>
#include <stdbool.h>
#include <stdint.h>

#define NOT_A_MEMBER (-1)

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

/* The term and the size of an entry. Both are 0 for an index that is not in the log. */
uint64_t libraft_term_at(struct raft *raft, uint64_t index);
size_t libraft_size_at(struct raft *raft, uint64_t index);
bool libraft_has_change_after(struct raft *raft, uint64_t index);
const struct raft_configuration *libraft_members(const struct raft *raft);
int libraft_role_of(const struct raft *raft, uint64_t id);

void libraft_set_own_role(struct raft *raft, int role);
void libraft_set_address(struct raft *raft, uint64_t id, const char *address);
void libraft_forget_leader(struct raft *raft);
/* Makes a candidate that has timed out begin its next attempt with a pre-vote. Call it just before a tick. */
void libraft_pre_vote_if_timed_out(struct raft *raft);
void libraft_forget_uncommitted_change(struct raft *raft);

/* Returns the highest index that a follower is known to have, or 0 if we are not the leader. */
uint64_t libraft_match_index(const struct raft *raft, uint64_t id);
/* Makes the next tick send this follower a heartbeat, if it is keeping up. */
bool libraft_make_heartbeat_due(struct raft *raft, uint64_t id);

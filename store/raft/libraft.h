/* All that we read or write inside `struct raft`. It is laid out this way in 0.15.0 only. */
#pragma once

#include <raft.h>
#include <stdbool.h>
#include <stdint.h>

#define NOT_A_MEMBER (-1)

/* A copy of its counters. */
struct libraft_view {
	uint64_t term;
	uint64_t voted_for;
	uint64_t commit_index;
	uint64_t last_stored;
	uint64_t snapshot_index;
	uint64_t snapshot_term;
	bool changing_members;
	bool transferring;
};
struct libraft_view libraft_view(const struct raft *raft);

/* Both are 0 if the log does not reach there. */
uint64_t libraft_term_at(struct raft *raft, uint64_t index);
size_t libraft_size_at(struct raft *raft, uint64_t index);
bool libraft_has_change_after(struct raft *raft, uint64_t index);
const struct raft_configuration *libraft_members(const struct raft *raft);
int libraft_role_of(const struct raft *raft, uint64_t id);

void libraft_set_own_role(struct raft *raft, int role);
void libraft_set_address(struct raft *raft, uint64_t id, const char *address);
void libraft_forget_leader(struct raft *raft);
/* Call it just before a tick, which then begins the next election with a pre-vote. */
void libraft_pre_vote_if_timed_out(struct raft *raft);
void libraft_forget_uncommitted_change(struct raft *raft);

/* For leaders. */
uint64_t libraft_match_index(const struct raft *raft, uint64_t id);
/* Makes the next tick send this follower a heartbeat, if it is keeping up. */
bool libraft_make_heartbeat_due(struct raft *raft, uint64_t id);

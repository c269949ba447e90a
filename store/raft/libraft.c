/* The internals that are the same in every version of libraft that we accept. */
#include "store/raft/libraft.h"

#include "proto/base/text.h"

const struct raft_configuration *libraft_members(const struct raft *raft)
{
	return &raft->configuration;
}

int libraft_position_of(const struct raft *raft, uint64_t id)
{
	for (unsigned i = 0; i < raft->configuration.n; i++)
		if (raft->configuration.servers[i].id == id)
			return (int)i;
	return -1;
}

int libraft_role_of(const struct raft *raft, uint64_t id)
{
	int at = libraft_position_of(raft, id);
	return at < 0 ? NOT_A_MEMBER : raft->configuration.servers[at].role;
}

void libraft_set_own_role(struct raft *raft, int role)
{
	int at = libraft_position_of(raft, raft->id);
	if (at >= 0)
		raft->configuration.servers[at].role = role;
}

void libraft_set_address(struct raft *raft, uint64_t id, const char *address)
{
	int at = libraft_position_of(raft, id);
	if (at >= 0)
		text_replace(&raft->configuration.servers[at].address, address);
}

void libraft_forget_leader(struct raft *raft)
{
	if (raft->state == RAFT_FOLLOWER)
		raft->follower_state.current_leader.id = 0;
}

void libraft_expire_election_timer(struct raft *raft)
{
	raft->election_timer_start = 0;
}

void libraft_pre_vote_if_timed_out(struct raft *raft)
{
	if (raft->state == RAFT_CANDIDATE &&
	    raft->io->time(raft->io) - raft->election_timer_start >= raft->candidate_state.randomized_election_timeout)
		raft->candidate_state.in_pre_vote = true;
}

void libraft_forget_uncommitted_change(struct raft *raft)
{
	raft->configuration_uncommitted_index = 0;
}

bool libraft_has_uncommitted_change(const struct raft *raft)
{
	return raft->configuration_uncommitted_index != 0;
}

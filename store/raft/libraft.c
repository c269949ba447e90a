#include "store/raft/libraft.h"

#include "proto/base/text.h"

enum { PROGRESS_PIPELINE = 1 }; /* private to libraft's progress.h */

struct libraft_counters libraft_counters(const struct raft *raft)
{
	bool leads = raft->state == RAFT_LEADER;
	return (struct libraft_counters){
		.term = raft->current_term,
		.voted_for = raft->voted_for,
		.commit_index = raft->commit_index,
		.last_stored = raft->last_stored,
		.snapshot_index = raft->log.snapshot.last_index,
		.snapshot_term = raft->log.snapshot.last_term,
		.changing_members = raft->configuration_uncommitted_index != 0 ||
				    (leads && (raft->leader_state.change || raft->leader_state.promotee_id != 0)),
		.transferring = raft->transfer != NULL,
	};
}

static const struct raft_entry *entry_at(const struct raft *raft, uint64_t index)
{
	const struct raft_log *log = &raft->log;
	size_t count = log->front <= log->back ? log->back - log->front : log->size - log->front + log->back;
	if (index <= log->offset || index - log->offset > count)
		return NULL;
	return &log->entries[(log->front + (index - log->offset - 1)) % log->size];
}

uint64_t libraft_term_at(struct raft *raft, uint64_t index)
{
	const struct raft_entry *entry = entry_at(raft, index);
	if (entry)
		return entry->term;
	return index == raft->log.snapshot.last_index ? raft->log.snapshot.last_term : 0;
}

size_t libraft_size_at(struct raft *raft, uint64_t index)
{
	const struct raft_entry *entry = entry_at(raft, index);
	return entry ? entry->buf.len : 0;
}

bool libraft_has_change_after(struct raft *raft, uint64_t index)
{
	for (uint64_t at = raft_last_index(raft); at > index; at--) {
		const struct raft_entry *entry = entry_at(raft, at);
		if (!entry || entry->type == RAFT_CHANGE)
			return entry != NULL;
	}
	return false;
}

const struct raft_configuration *libraft_members(const struct raft *raft)
{
	return &raft->configuration;
}

static int position_of(const struct raft *raft, uint64_t id)
{
	for (unsigned i = 0; i < raft->configuration.n; i++)
		if (raft->configuration.servers[i].id == id)
			return (int)i;
	return -1;
}

int libraft_role_of(const struct raft *raft, uint64_t id)
{
	int at = position_of(raft, id);
	return at < 0 ? NOT_A_MEMBER : raft->configuration.servers[at].role;
}

void libraft_set_own_role(struct raft *raft, int role)
{
	int at = position_of(raft, raft->id);
	if (at >= 0)
		raft->configuration.servers[at].role = role;
}

void libraft_set_address(struct raft *raft, uint64_t id, const char *address)
{
	int at = position_of(raft, id);
	if (at >= 0)
		text_replace(&raft->configuration.servers[at].address, address);
}

void libraft_forget_leader(struct raft *raft)
{
	if (raft->state == RAFT_FOLLOWER)
		raft->follower_state.current_leader.id = 0;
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

uint64_t libraft_match_index(const struct raft *raft, uint64_t id)
{
	int at = position_of(raft, id);
	return at < 0 || raft->state != RAFT_LEADER ? 0 : raft->leader_state.progress[at].match_index;
}

bool libraft_make_heartbeat_due(struct raft *raft, uint64_t id)
{
	int at = position_of(raft, id);
	if (at < 0 || raft->state != RAFT_LEADER || raft->leader_state.progress[at].state != PROGRESS_PIPELINE)
		return false;
	raft->leader_state.progress[at].last_send = 0;
	return true;
}

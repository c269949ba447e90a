/*
 * Tracks which managers are short of disk space. Each follower tells the leader, and the leader tells all of them when
 * a shortage endangers the cluster.
 */
#include "proto/base/log.h"
#include "proto/base/units.h"
#include "store/raft/private.h"

#define LEAST_RESERVE (64 * MIB)

void space_check(struct consensus *consensus)
{
	/* The reserve must fit another snapshot, since the next one is written before the last is deleted. */
	uint64_t reserve = LEAST_RESERVE + consensus->snapshot.digest.size + consensus->compaction.log_size;
	uint64_t free_space = consensus->options.disk->free_space(consensus->options.disk);
	bool is_short = free_space < reserve;
	/* A snapshot that is being staged may use the reserve, which is kept for that purpose. */
	if (is_short == consensus->is_short_of_space ||
	    (is_short && consensus->is_staging && free_space > LEAST_RESERVE))
		return;
	consensus->is_short_of_space = is_short;
	if (is_short)
		log_warning("the data directory's disk has %s free, which is below the reserve of %s",
			    size_text(free_space).text, size_text(reserve).text);
	else
		log_info("the data directory's disk has room again");
}

uint64_t consensus_short_of_space(struct consensus *consensus)
{
	if (raft_state(&consensus->raft) != RAFT_LEADER)
		return consensus->leader_says_short;
	if (consensus->is_short_of_space)
		return consensus->options.id;
	const struct raft_configuration *members = libraft_members(&consensus->raft);
	unsigned voters = 0, with_room = 0;
	uint64_t without = 0;
	for (const struct raft_server *server = members->servers; server < members->servers + members->n; server++) {
		if (server->role != RAFT_VOTER)
			continue;
		voters++;
		if (consensus_peer(consensus, server->id)->is_short_of_space)
			without = server->id;
		else
			with_room++;
	}
	return with_room > voters / 2 ? 0 : without;
}

void space_tell(struct consensus *consensus, struct peer_message *message)
{
	if (message->kind == MESSAGE_APPEND)
		message->short_of_space = consensus_short_of_space(consensus);
	else if (message->kind == MESSAGE_APPEND_RESULT && consensus->is_short_of_space)
		message->short_of_space = consensus->options.id;
}

void space_hear(struct consensus *consensus, uint64_t from, const struct peer_message *message)
{
	if (message->kind == MESSAGE_APPEND)
		consensus->leader_says_short = message->short_of_space;
	else if (message->kind == MESSAGE_APPEND_RESULT)
		consensus_peer(consensus, from)->is_short_of_space = message->short_of_space != 0;
}

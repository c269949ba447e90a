/*
 * Elects a successor at once when the leader's connection closes, without waiting for the election timeout.
 *
 * A follower that is hung up on forgets its leader and asks for pre-votes. Followers that still have the leader refuse,
 * so a false signal costs no term. When the leader did die, all survivors stand at the same moment, and would split the
 * vote. So they are ranked, by their logs and then by id: each gives way to a better one, and ignores a worse one.
 *
 * All of this only starts elections and drops messages, which Raft allows at any time. It ends by itself, in
 * case the best survivor is one that cannot win.
 */
#include "store/raft/private.h"

/* How long an election is left to finish before we begin another. */
enum { BALLOT_MS = 3 * CONSENSUS_TICK_MS };

static bool is_under_way(struct consensus *consensus)
{
	return consensus_now_ms(consensus) < consensus->failover.until_ms &&
	       raft_state(&consensus->raft) != RAFT_LEADER &&
	       libraft_role_of(&consensus->raft, consensus->options.id) == RAFT_VOTER;
}

static bool awaits_ballot(const struct consensus *consensus)
{
	return consensus_now_ms(consensus) < consensus->failover.ballot_until_ms;
}

static void await_ballot(struct consensus *consensus)
{
	consensus->failover.ballot_until_ms = consensus_now_ms(consensus) + BALLOT_MS;
}

void failover_begin(struct consensus *consensus, uint64_t hung_up)
{
	if (consensus_status(consensus).leader != hung_up)
		return;
	libraft_forget_leader(&consensus->raft);
	/* It outlasts the timeout, after which a voter that got no signal, or that runs 1.0.0, grants pre-votes too. */
	uint64_t lasts_ms = (uint64_t)consensus->options.election_timeout_ms * 3 / 2;
	consensus->failover =
		(struct failover){ .until_ms = consensus_now_ms(consensus) + lasts_ms, .wants_to_stand = true };
}

void failover_end(struct consensus *consensus)
{
	consensus->failover = (struct failover){ 0 };
}

bool failover_takes_turn(struct consensus *consensus)
{
	if (!consensus->failover.wants_to_stand || !is_under_way(consensus) || awaits_ballot(consensus) ||
	    !guards_allow_tick(consensus))
		return false;
	consensus->failover.wants_to_stand = false;
	return true;
}

static bool outranks(struct consensus *consensus, uint64_t rival, const struct peer_message *request)
{
	uint64_t index = raft_last_index(&consensus->raft), term = libraft_term_at(&consensus->raft, index);
	if (term != request->index_term)
		return term > request->index_term;
	return index != request->index ? index > request->index : consensus->options.id < rival;
}

bool failover_admits(struct consensus *consensus, uint64_t from, const struct peer_message *message)
{
	if (!is_under_way(consensus))
		return true;
	/* Once we have given way, the pre-votes that we had asked for must not start a second election. */
	if (message->kind == MESSAGE_VOTE_RESULT)
		return !(message->pre_vote && message->granted && awaits_ballot(consensus));
	if (message->kind != MESSAGE_VOTE)
		return true;
	/* The rival may have refused us while it still had the leader, so ask again. */
	if (message->pre_vote && outranks(consensus, from, message)) {
		consensus->failover.wants_to_stand = true;
		return false;
	}
	await_ballot(consensus);
	return true;
}

void failover_note_sent(struct consensus *consensus, const struct peer_message *message)
{
	if (message->kind == MESSAGE_VOTE && !message->pre_vote)
		await_ballot(consensus);
}

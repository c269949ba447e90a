/* The guards between the network and libraft. docs/raft.md says which fault each one is for. */
#include "store/raft/configuration.h"
#include "store/raft/private.h"

/* Guard 3: a sole voter becomes leader without an election, so give it the new term that an election would. */
int guards_correct_loaded(struct consensus *consensus, struct disk_image *image, struct error *err)
{
	struct bytes latest = image->snapshot.configuration;
	ARRAY_EACH(entry, &image->entries)
		if (entry->type == RAFT_CHANGE)
			latest = entry->data;
	if (!guard_is_on(consensus, GUARD_SOLE_VOTER) || !configuration_has_sole_voter(latest, consensus->options.id))
		return 0;
	image->term++;
	image->voted_for = consensus->options.id;
	return consensus->options.disk->write_vote(consensus->options.disk, image->term, image->voted_for, err);
}

/* Guard 11: an election must not begin while the log on disk lags the one in memory. */
bool guards_allow_tick(struct consensus *consensus)
{
	return consensus->jobs_pending == 0 || raft_state(&consensus->raft) == RAFT_LEADER;
}

static void fail_on_contradiction(struct consensus *consensus)
{
	consensus->host.fail(
		consensus->host.data,
		"Raft has stopped, as the log contradicts the leader's; remove this manager and join it again");
}

/* Guard 13: fail if libraft has given up. Guard 2: append a barrier as soon as we become leader. */
void guards_check_role(struct consensus *consensus)
{
	struct raft *raft = &consensus->raft;
	if (raft_state(raft) == RAFT_UNAVAILABLE)
		fail_on_contradiction(consensus);
	uint64_t term = libraft_counters(raft).term;
	if (raft_state(raft) != RAFT_LEADER || consensus->barrier_term == term ||
	    raft_barrier(raft, &consensus->barrier, NULL) != 0)
		return;
	consensus->barrier_term = term;
	consensus->barrier_index = raft_last_index(raft);
	ARRAY_EACH(peer, &consensus->peers) {
		peer->commit_told = 0;
		peer->is_committed_standby = false;
	}
}

static bool differs_from_committed(struct consensus *consensus, uint64_t index, uint64_t term)
{
	struct raft *raft = &consensus->raft;
	/* After a start or a rebuild, the host has applied entries that libraft does not yet know to be committed. */
	uint64_t committed = MAX(libraft_counters(raft).commit_index, consensus->host_index);
	uint64_t ours = index <= committed ? libraft_term_at(raft, index) : 0;
	return ours != 0 && ours != term;
}

/* Guard 13: whether a leader's message has another term for an entry that we know to be committed. */
static bool contradicts_committed(struct consensus *consensus, const struct peer_message *message)
{
	for (size_t i = 0; i < message->entries.count; i++)
		if (differs_from_committed(consensus, message->index + 1 + i, message->entries.items[i].term))
			return true;
	return differs_from_committed(consensus, message->index, message->index_term);
}

/* Returns the index at which this message would truncate our log, or 0. */
static uint64_t first_conflict(struct raft *raft, const struct peer_message *message)
{
	uint64_t ours = libraft_term_at(raft, message->index);
	if (message->kind == MESSAGE_SNAPSHOT)
		return ours > message->index_term ? message->index : 0;
	if (message->kind != MESSAGE_APPEND ||
	    (ours != message->index_term && message->index >= libraft_counters(raft).snapshot_index))
		return 0;
	for (size_t i = 0; i < message->entries.count; i++) {
		ours = libraft_term_at(raft, message->index + 1 + i);
		if (ours != 0 && ours != message->entries.items[i].term)
			return message->index + 1 + i;
	}
	return 0;
}

/*
 * Guards 7 and 15: returns the index of a truncation that libraft would get wrong, or 0. Those are one that rolls back
 * a configuration, and one for a snapshot.
 */
static uint64_t truncation_needing_rebuild(struct consensus *consensus, const struct peer_message *message)
{
	struct raft *raft = &consensus->raft;
	uint64_t conflict = message->term >= libraft_counters(raft).term ? first_conflict(raft, message) : 0;
	if (conflict <= libraft_counters(raft).commit_index)
		return 0;
	bool rolls_back = guard_is_on(consensus, GUARD_OWN_ROLLBACK) && libraft_has_change_after(raft, conflict - 1);
	return message->kind == MESSAGE_SNAPSHOT || rolls_back ? conflict : 0;
}

bool guards_must_hold(struct consensus *consensus, const struct peer_message *message)
{
	struct raft *raft = &consensus->raft;
	struct libraft_counters counters = libraft_counters(raft);
	/*
	 * Guard 2: hold results until our barrier is stored. libraft commits its last stored entry by counting
	 * acknowledgements, which is safe only for an entry of this term.
	 */
	if (message->kind == MESSAGE_APPEND_RESULT && raft_state(raft) == RAFT_LEADER &&
	    guard_is_on(consensus, GUARD_BARRIER_FIRST) &&
	    (consensus->barrier_term != counters.term || counters.last_stored < consensus->barrier_index))
		return true;
	if (consensus->jobs_pending == 0)
		return false;
	/* Guard 11: no change of role or term while a write is pending. A request for a pre-vote changes no term. */
	bool raises_term = message->term > counters.term && !(message->kind == MESSAGE_VOTE && message->pre_vote);
	return raises_term || consensus->installing || message->kind == MESSAGE_TIMEOUT_NOW ||
	       message->kind == MESSAGE_SNAPSHOT || truncation_needing_rebuild(consensus, message) != 0;
}

static void truncate_and_rebuild(struct consensus *consensus, uint64_t index, uint64_t term)
{
	struct disk *disk = consensus->options.disk;
	struct error err;
	if (term > libraft_counters(&consensus->raft).term)
		io_fail_on_error(consensus, disk->write_vote(disk, term, 0, &err), &err);
	io_fail_on_error(consensus,
			 disk->write_now(disk, &(struct disk_job){ .kind = JOB_TRUNCATE, .index = index }, &err), &err);
	consensus_rebuild(consensus);
}

/* Guard 17: libraft files a configuration under the index of its message's first new entry, so it must be the first. */
static void cut_before_later_change(log_entry_array *entries)
{
	size_t kept = 1;
	while (kept < entries->count && entries->items[kept].type != RAFT_CHANGE)
		kept++;
	while (entries->count > kept)
		bytes_clear(&entries->items[--entries->count].data);
}

static void correct_append(struct consensus *consensus, struct peer_message *message)
{
	/* Guard 6: skip the entries that our snapshot covers. They are committed, so they match the leader's log. */
	struct libraft_counters counters = libraft_counters(&consensus->raft);
	if (message->index < counters.snapshot_index && guard_is_on(consensus, GUARD_SKIP_COMPACTED)) {
		log_entry_array *entries = &message->entries;
		size_t covered = MIN(counters.snapshot_index - message->index, entries->count);
		for (size_t i = 0; i < covered; i++)
			bytes_clear(&entries->items[i].data);
		entries->count -= covered;
		if (entries->count > 0)
			memmove(entries->items, entries->items + covered, entries->count * sizeof(*entries->items));
		message->index = counters.snapshot_index;
		message->index_term = counters.snapshot_term;
	}
	if (guard_is_on(consensus, GUARD_CHANGE_FIRST))
		cut_before_later_change(&message->entries);
	/* Guard 4: commit no further than this message proves that our log matches the leader's. */
	if (guard_is_on(consensus, GUARD_PROVEN_COMMIT))
		message->commit = MIN(message->commit, message->index + message->entries.count);
}

static void pass_on(struct consensus *consensus, uint64_t from, struct peer_message *message)
{
	struct raft_message converted = message_to_raft(message, from);
	consensus->receive(&consensus->io, &converted);
}

/* Whether libraft may see this offer: either it needs no data from the snapshot, or we have fetched it all. */
static bool offer_is_ready(struct consensus *consensus, uint64_t from, const struct peer_message *offer)
{
	struct raft *raft = &consensus->raft;
	if (consensus->compaction.put)
		return false;
	return offer->index <= libraft_counters(raft).snapshot_index ||
	       libraft_term_at(raft, offer->index) == offer->index_term || fetch_take_offer(consensus, from, offer);
}

/*
 * 0.15.0 applies what an append commits only once it has stored the append's entries, and answers after that. This has
 * it apply them while the disk works, by a heartbeat that the leader could have sent just before, and that is not
 * answered.
 */
static void commit_ahead(struct consensus *consensus, uint64_t from, const struct peer_message *append)
{
	struct peer_message heartbeat = { MESSAGE_APPEND, append->term, append->index, append->index_term,
					  .commit = MIN(append->commit, append->index) };
	if (append->entries.count == 0 || heartbeat.commit <= libraft_counters(&consensus->raft).commit_index)
		return;
	consensus->is_muted = true;
	pass_on(consensus, from, &heartbeat);
	consensus->is_muted = false;
}

static void deliver_from_leader(struct consensus *consensus, uint64_t from, struct peer_message *message)
{
	if (contradicts_committed(consensus, message)) {
		fail_on_contradiction(consensus);
		return;
	}
	uint64_t cut = truncation_needing_rebuild(consensus, message);
	if (cut != 0) {
		truncate_and_rebuild(consensus, cut, message->term);
		return;
	}
	if (message->kind == MESSAGE_APPEND)
		correct_append(consensus, message);
	else if (!offer_is_ready(consensus, from, message))
		return;
	consensus->leader_heard_ms = consensus_now_ms(consensus);
	failover_end(consensus);
	consensus->proving = message->index + message->entries.count;
	pass_on(consensus, from, message);
	consensus->proving = 0;
	commit_ahead(consensus, from, message);
}

static void deliver_vote_request(struct consensus *consensus, uint64_t from, struct peer_message *message)
{
	struct raft *raft = &consensus->raft;
	struct libraft_counters counters = libraft_counters(raft);
	/* Guard 12: drop a second candidate's request in a term in which we have voted. */
	if (!message->pre_vote && message->term == counters.term && counters.voted_for != 0 &&
	    counters.voted_for != from)
		return;
	if (!guard_is_on(consensus, GUARD_MISSED_PROMOTION)) {
		pass_on(consensus, from, message);
		return;
	}
	/* Guard 9: answer as a voter, since whoever asks for our vote knows of a promotion that we may have missed. */
	if (consensus_now_ms(consensus) - consensus->leader_heard_ms >= consensus->options.election_timeout_ms)
		libraft_forget_leader(raft);
	int role = libraft_role_of(raft, consensus->options.id);
	libraft_set_own_role(raft, RAFT_VOTER);
	pass_on(consensus, from, message);
	libraft_set_own_role(raft, role);
}

void guards_deliver(struct consensus *consensus, uint64_t from, struct peer_message *message)
{
	/* Guard 20: libraft reads a candidate's state for any vote result, and so reads garbage in another role. */
	if (message->kind == MESSAGE_VOTE_RESULT && raft_state(&consensus->raft) != RAFT_CANDIDATE &&
	    guard_is_on(consensus, GUARD_LATE_VOTE))
		return;
	bool is_current = message->term >= libraft_counters(&consensus->raft).term;
	if (is_current)
		space_hear(consensus, from, message);
	if (message->kind == MESSAGE_APPEND_RESULT && is_current)
		consensus_peer(consensus, from)->is_committed_standby = message->is_committed_standby;
	if (message->kind == MESSAGE_VOTE)
		deliver_vote_request(consensus, from, message);
	else if (is_current && (message->kind == MESSAGE_APPEND || message->kind == MESSAGE_SNAPSHOT))
		deliver_from_leader(consensus, from, message);
	else if (message->kind != MESSAGE_SNAPSHOT) /* libraft would leak a stale one */
		pass_on(consensus, from, message);
}

/*
 * Guard 1: records how far our log is proved to match the leader's. It is called when libraft appends, installs or
 * answers success while it handles a message.
 */
void guards_note_accepted(struct consensus *consensus)
{
	consensus->verified = MAX(consensus->verified, consensus->proving);
}

void guards_correct_outbound(struct consensus *consensus, struct peer_message *message)
{
	struct raft *raft = &consensus->raft;
	struct libraft_counters counters = libraft_counters(raft);
	/* Guard 10: a refusal carries our own term, or pre-votes could deadlock. */
	if (message->kind == MESSAGE_VOTE_RESULT && !message->granted && guard_is_on(consensus, GUARD_REFUSAL_TERM))
		message->term = MAX(message->term, counters.term);
	/* Guard 19: libraft leaves the index unset when it refuses a stale term. Send what its other refusals do. */
	if (message->kind == MESSAGE_APPEND_RESULT && message->rejected != 0 &&
	    guard_is_on(consensus, GUARD_REFUSAL_INDEX))
		message->index = MIN(raft_last_index(raft), message->rejected - 1);
	if (message->kind != MESSAGE_APPEND_RESULT || message->rejected != 0)
		return;
	guards_note_accepted(consensus);
	if (guard_is_on(consensus, GUARD_VERIFIED_ACKS))
		message->index = MIN(consensus->verified, counters.last_stored);
	/* Guard 9: tell the leader once our promotion to standby is committed, so that it may make us a voter. */
	message->is_committed_standby = libraft_role_of(raft, consensus->options.id) == RAFT_STANDBY &&
					!libraft_has_change_after(raft, raft_last_applied(raft));
}

/*
 * Guard 21: a follower answers no offer while it fetches, so send it a heartbeat too. Its refusal of that makes libraft
 * offer again at once, hence the limit of one for each tick.
 */
void guards_accompany(struct consensus *consensus, uint64_t to, const struct peer_message *sent)
{
	if (sent->kind != MESSAGE_SNAPSHOT || !guard_is_on(consensus, GUARD_OFFER_HEARTBEAT))
		return;
	struct peer *peer = consensus_peer(consensus, to);
	uint64_t now = consensus_now_ms(consensus);
	if (now < peer->heartbeat_ms + CONSENSUS_TICK_MS)
		return;
	peer->heartbeat_ms = now;
	struct peer_message heartbeat = { MESSAGE_APPEND, sent->term, sent->index, sent->index_term,
					  .commit = sent->index };
	space_tell(consensus, &heartbeat);
	io_transmit(consensus, to, &heartbeat);
}

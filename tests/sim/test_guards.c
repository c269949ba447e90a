/* Guards for cases that the simulator seldom or never makes, or cannot see. Each test plays one manager's peer. */
#include "proto/base/log.h"
#include "store/raft/configuration.h"
#include "store/raft/consensus.h"
#include "store/raft/message.h"
#include "tests/check.h"
#include "tests/sim/model_disk.h"

enum { FOLLOWER = 1, LEADER = 2, TERM = 5, ENTRIES = 37 };

struct follower {
	struct model_disk disk;
	struct consensus *consensus;
	struct peer_message sent; /* its last message */
	struct error failure;
	uint64_t now_ms, compact_after, entries_kept;
	uint64_t unanswered; /* the index before the entries of its last append, or 0 */
};

static uint64_t host_now_ms(void *data)
{
	const struct follower *follower = data;
	return follower->now_ms;
}

static bool host_can_send(void *data, uint64_t peer)
{
	return true;
}

static void host_send(void *data, uint64_t peer, struct bytes message)
{
	struct follower *follower = data;
	schema_clear(&peer_message_schema, &follower->sent);
	assert_works(schema_unpack(&peer_message_schema, message, &follower->sent, &err));
	if (follower->sent.kind == MESSAGE_APPEND)
		follower->unanswered = follower->sent.index;
}

static void host_apply(void *data, uint64_t index, struct bytes entry)
{
}

static void host_save(void *data, size_t chunk_size, chunk_sink *sink, void *sink_data)
{
	sink(sink_data, (struct bytes){ (uint8_t *)"x", 1 });
}

static int host_load(void *data, struct bytes chunk, bool is_last, struct error *err)
{
	return error_set(err, -EBUSY, "it loaded a snapshot");
}

static void host_unload(void *data)
{
}

static void host_fail(void *data, const char *reason)
{
	struct follower *follower = data;
	error_format(&follower->failure, "%s", reason);
}

static void receive(struct follower *follower, struct peer_message message)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&peer_message_schema, &message, &packed);
	assert_works(consensus_receive(follower->consensus, LEADER, buffer_view(&packed), &err));
}

static void deliver(struct follower *follower, struct peer_message message)
{
	receive(follower, message);
	while (follower->disk.pending)
		model_disk_finish(&follower->disk);
}

/* Sends one entry of the leader's term, and commits all that is before it. */
static void append_entry(struct follower *follower, struct log_entry entry, uint64_t after, uint64_t after_term)
{
	deliver(follower, (struct peer_message){ MESSAGE_APPEND, entry.term, after, after_term, .commit = after,
						 .entries = { &entry, 1 } });
}

static void append(struct follower *follower, uint64_t term, uint64_t after, uint64_t after_term)
{
	append_entry(follower, (struct log_entry){ term, RAFT_COMMAND, { (uint8_t *)"x", 1 } }, after, after_term);
}

static struct bytes encode_voters(unsigned count)
{
	struct raft_server voters[] = { { FOLLOWER, "1", RAFT_VOTER },
					{ LEADER, "2", RAFT_VOTER },
					{ 3, "3", RAFT_VOTER },
					{ 4, "4", RAFT_VOTER } };
	return configuration_encode(&(struct raft_configuration){ voters, count });
}

static void follower_open(struct follower *follower, unsigned guards_off)
{
	struct consensus_options options = { FOLLOWER,
					     "here",
					     &follower->disk.disk,
					     .guards_off = guards_off,
					     .compact_after = follower->compact_after,
					     .entries_kept = follower->entries_kept };
	struct consensus_host host = { follower,         host_now_ms,       host_can_send,     host_send,
				       host_apply,       .save = host_save, .load = host_load, .unload = host_unload,
				       .fail = host_fail };
	assert_works(consensus_start(&options, &host, &follower->consensus, &err));
}

/* Leaves it with ENTRIES entries of TERM, all but the last of them committed. */
static void follower_start(struct follower *follower, unsigned guards_off)
{
	*follower = (struct follower){ 0 };
	model_disk_init(&follower->disk);
	struct disk *disk = &follower->disk.disk;
	AUTO(bytes_clear) struct bytes members = encode_voters(2);
	struct log_entry first = { TERM, RAFT_CHANGE, members };
	assert_works(disk->write_vote(disk, TERM, 0, &err));
	assert_works(disk->write_now(disk, &(struct disk_job){ JOB_APPEND, 1, { &first, 1 } }, &err));
	follower_open(follower, guards_off);
	for (uint64_t last = 1; last < ENTRIES; last++)
		append(follower, TERM, last, TERM);
	assert_int_equal(consensus_status(follower->consensus).commit_index, ENTRIES - 1);
	assert_int_equal(follower->sent.index, ENTRIES);
}

/* Leaves it with one more entry, and a snapshot of them all. */
static void follower_start_with_snapshot(struct follower *follower, unsigned guards_off)
{
	follower_start(follower, guards_off);
	consensus_free(follower->consensus);
	follower->compact_after = follower->entries_kept = 1;
	follower_open(follower, guards_off);
	struct log_entry barrier = { TERM, RAFT_BARRIER, { (uint8_t[8]){ 0 }, 8 } };
	deliver(follower, (struct peer_message){ MESSAGE_APPEND, TERM, ENTRIES, TERM, .entries = { &barrier, 1 } });
	deliver(follower, (struct peer_message){ MESSAGE_APPEND, TERM, ENTRIES + 1, TERM, .commit = ENTRIES + 1 });
	while (!follower->disk.staging_job && follower->now_ms++ < 10)
		consensus_tick(follower->consensus);
	model_disk_finish_staging(&follower->disk);
	while (follower->disk.pending)
		model_disk_finish(&follower->disk);
}

static void follower_stop(struct follower *follower)
{
	consensus_free(follower->consensus);
	schema_clear(&peer_message_schema, &follower->sent);
	model_disk_clear(&follower->disk);
}

static bool is_cowsql(void)
{
	return !text_equal(consensus_libraft_version(), "0.15.0");
}

static uint64_t commit_after_early_heartbeat(unsigned guards_off)
{
	struct follower follower;
	follower_start(&follower, guards_off);
	deliver(&follower, (struct peer_message){ MESSAGE_APPEND, TERM, ENTRIES / 2, TERM, .commit = ENTRIES });
	uint64_t commit = consensus_status(follower.consensus).commit_index;
	follower_stop(&follower);
	return commit;
}

/* Guard 4. Without it, 0.15.0 commits an entry that the heartbeat did not prove, and 0.22 lowers its commit index. */
static void a_heartbeat_below_the_commit_index_does_not_move_it(void **state)
{
	assert_int_equal(commit_after_early_heartbeat(0), ENTRIES - 1);
	assert_int_equal(commit_after_early_heartbeat(GUARD_PROVEN_COMMIT), is_cowsql() ? ENTRIES / 2 : ENTRIES);
}

/* The third member is committed by the message that brings a fourth, whom the next leader's log does not have. */
static size_t members_after_rollback(unsigned guards_off)
{
	struct follower follower;
	follower_start(&follower, guards_off);
	for (unsigned added = 0; added < 2; added++) {
		AUTO(bytes_clear) struct bytes members = encode_voters(3 + added);
		append_entry(&follower, (struct log_entry){ TERM, RAFT_CHANGE, members }, ENTRIES + added, TERM);
	}
	for (int tries = 0; tries < 2; tries++) /* the guard drops the first */
		append(&follower, TERM + 1, ENTRIES + 1, TERM);
	assert_int_equal(model_disk_term_at(&follower.disk, ENTRIES + 2), TERM + 1);
	size_t count = consensus_status(follower.consensus).member_count;
	follower_stop(&follower);
	return count;
}

/* Guard 7. The simulator meets the fault of 0.15.0, which is another. */
static void a_rollback_returns_to_the_committed_members(void **state)
{
	assert_int_equal(members_after_rollback(0), 3);
	if (is_cowsql())
		assert_int_equal(members_after_rollback(GUARD_OWN_ROLLBACK), 2);
}

/* The host has one loader, which may hold half of the leader's snapshot at that moment. */
static void a_rollback_does_not_load_the_managers_own_snapshot(void **state)
{
	struct follower follower;
	follower_start_with_snapshot(&follower, 0);
	AUTO(bytes_clear) struct bytes members = encode_voters(3);
	append_entry(&follower, (struct log_entry){ TERM, RAFT_CHANGE, members }, ENTRIES + 1, TERM);
	assert_int_equal(follower.disk.durable.snapshot.index, ENTRIES + 1);
	for (int tries = 0; tries < 2; tries++)
		append(&follower, TERM + 1, ENTRIES + 1, TERM);
	assert_string_equal(follower.failure.message, "");
	assert_int_equal(model_disk_term_at(&follower.disk, ENTRIES + 2), TERM + 1);
	follower_stop(&follower);
}

static uint64_t term_in_refusal_of_pre_vote(unsigned guards_off)
{
	struct follower follower;
	follower_start(&follower, guards_off);
	deliver(&follower, (struct peer_message){ MESSAGE_VOTE, TERM - 1, ENTRIES + 10, TERM - 2, .pre_vote = true });
	assert_true(follower.sent.kind == MESSAGE_VOTE_RESULT && !follower.sent.granted);
	uint64_t term = follower.sent.term;
	follower_stop(&follower);
	return term;
}

/* Guard 10. Otherwise a candidate in an older term never learns why it is refused. */
static void a_refused_pre_vote_tells_the_later_term(void **state)
{
	assert_int_equal(term_in_refusal_of_pre_vote(0), TERM);
	assert_int_equal(term_in_refusal_of_pre_vote(GUARD_REFUSAL_TERM), TERM - 1);
}

static void time_out(struct follower *follower)
{
	follower->now_ms += (uint64_t)3 * ELECTION_TIMEOUT_MS;
	consensus_tick(follower->consensus);
}

/* It wins one pre-vote, and then nobody answers. */
static uint64_t term_after_lost_elections(unsigned guards_off)
{
	struct follower follower;
	follower_start(&follower, guards_off);
	time_out(&follower);
	deliver(&follower, (struct peer_message){ MESSAGE_VOTE_RESULT, TERM + 1, .pre_vote = true, .granted = true });
	time_out(&follower);
	time_out(&follower);
	uint64_t term = consensus_status(follower.consensus).term;
	follower_stop(&follower);
	return term;
}

/* Guard 16. */
static void a_candidate_that_nobody_answers_keeps_its_term(void **state)
{
	assert_int_equal(term_after_lost_elections(0), TERM + 1);
	assert_int_equal(term_after_lost_elections(GUARD_PRE_VOTE_AGAIN), TERM + 3);
}

static void assert_contradictions_are_fatal(bool restarts)
{
	static const struct {
		uint64_t after, after_term;
		bool is_fatal;
	} cases[] = { { ENTRIES - 2, TERM, true },     /* its entry would replace a committed one */
		      { ENTRIES - 1, TERM + 1, true }, /* the entry before it has another term */
		      { ENTRIES - 1, TERM, false } /* it replaces one that is not committed */ };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct follower follower;
		follower_start(&follower, 0);
		if (restarts) {
			consensus_free(follower.consensus);
			follower_open(&follower, 0);
		}
		append(&follower, TERM + 1, cases[i].after, cases[i].after_term);
		if (cases[i].is_fatal)
			assert_contains(follower.failure.message, "contradicts the leader's");
		else
			assert_string_equal(follower.failure.message, "");
		assert_int_equal(model_disk_term_at(&follower.disk, ENTRIES - 1), TERM);
		assert_int_equal(model_disk_term_at(&follower.disk, ENTRIES), cases[i].is_fatal ? TERM : TERM + 1);
		follower_stop(&follower);
	}
}

/* Guard 13. */
static void a_leader_that_contradicts_a_committed_entry_stops_the_follower(void **state)
{
	assert_contradictions_are_fatal(false);
}

/* The host has applied the entry at its start, and libraft does not know that it is committed. */
static void a_contradiction_stops_a_follower_that_has_just_restarted(void **state)
{
	assert_contradictions_are_fatal(true);
}

static uint64_t index_in_refusal_of_stale_term(unsigned guards_off)
{
	struct follower follower;
	follower_start(&follower, guards_off);
	append(&follower, TERM - 1, ENTRIES + 10, TERM - 1);
	assert_int_equal(follower.sent.rejected, ENTRIES + 10);
	uint64_t index = follower.sent.index;
	follower_stop(&follower);
	return index;
}

/* Guard 19. */
static void a_refusal_of_a_stale_term_names_the_last_entry(void **state)
{
	assert_int_equal(index_in_refusal_of_stale_term(0), ENTRIES);
	assert_int_equal(index_in_refusal_of_stale_term(GUARD_REFUSAL_INDEX) != ENTRIES, is_cowsql());
}

/* The answer comes after a restart. A follower that knows no leader has zero where libraft would misread it. */
static uint64_t term_after_late_pre_vote(unsigned guards_off)
{
	struct follower follower;
	follower_start(&follower, guards_off);
	consensus_free(follower.consensus);
	follower_open(&follower, guards_off);
	deliver(&follower, (struct peer_message){ MESSAGE_VOTE_RESULT, TERM + 1, .pre_vote = true, .granted = true });
	uint64_t term = consensus_status(follower.consensus).term;
	follower_stop(&follower);
	return term;
}

/* Guard 20. A pre-vote's answer carries the term that the candidate would have, which nobody has yet. */
static void a_late_pre_vote_raises_no_term(void **state)
{
	assert_int_equal(term_after_late_pre_vote(0), TERM);
	assert_int_equal(term_after_late_pre_vote(GUARD_LATE_VOTE) != TERM, is_cowsql());
}

/* It is elected. The other voter has only the first entry, so it refuses each append and answers no offer. */
static int most_ticks_without_a_heartbeat(unsigned guards_off)
{
	struct follower follower;
	follower_start_with_snapshot(&follower, guards_off);
	time_out(&follower);
	deliver(&follower, (struct peer_message){ MESSAGE_VOTE_RESULT, TERM + 1, .pre_vote = true, .granted = true });
	deliver(&follower, (struct peer_message){ MESSAGE_VOTE_RESULT, TERM + 1, .granted = true });
	assert_int_equal(consensus_status(follower.consensus).leader, FOLLOWER);
	int most = 0;
	for (int tick = 0, last = 0; tick < 5 * ELECTION_TIMEOUT_MS / CONSENSUS_TICK_MS; tick++) {
		for (int answers = 0; follower.unanswered != 0; answers++) {
			assert_true(answers < 5);
			last = tick;
			uint64_t rejected = follower.unanswered;
			follower.unanswered = 0;
			deliver(&follower,
				(struct peer_message){ MESSAGE_APPEND_RESULT, TERM + 1, 1, .rejected = rejected });
		}
		most = MAX(most, tick - last);
		/* The first tick comes before a heartbeat is due, so nothing is answered after it. */
		follower.now_ms += tick == 0 ? CONSENSUS_TICK_MS / 2 : CONSENSUS_TICK_MS;
		consensus_tick(follower.consensus);
	}
	follower_stop(&follower);
	return most;
}

/* Guard 21. */
static void a_follower_that_fetches_a_snapshot_gets_heartbeats(void **state)
{
	assert_in_range(most_ticks_without_a_heartbeat(0), 0, 2);
	assert_int_equal(most_ticks_without_a_heartbeat(GUARD_OFFER_HEARTBEAT) > 5, is_cowsql());
}

/* The model of the disk asserts that a stored vote is never erased within its term. */
static void a_vote_that_is_asked_for_twice_stays_stored(void **state)
{
	struct follower follower;
	follower_start(&follower, 0);
	for (int i = 0; i < 2; i++)
		deliver(&follower,
			(struct peer_message){ MESSAGE_VOTE, TERM + 1, ENTRIES, TERM, .disrupts_leader = true });
	assert_true(follower.sent.granted);
	assert_int_equal(follower.disk.durable.voted_for, LEADER);
	follower_stop(&follower);
}

static void a_follower_applies_what_is_committed_while_it_stores_the_next_entry(void **state)
{
	struct follower follower;
	follower_start(&follower, 0);
	schema_clear(&peer_message_schema, &follower.sent);
	struct log_entry entry = { TERM, RAFT_COMMAND, { (uint8_t *)"x", 1 } };
	receive(&follower, (struct peer_message){ MESSAGE_APPEND, TERM, ENTRIES, TERM, .commit = ENTRIES,
						  .entries = { &entry, 1 } });
	assert_int_equal(consensus_status(follower.consensus).applied_index, ENTRIES);
	assert_int_equal(follower.sent.kind, 0);
	model_disk_finish(&follower.disk);
	assert_int_equal(follower.sent.index, ENTRIES + 1);
	follower_stop(&follower);
}

int main(void)
{
	log_silence();
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_heartbeat_below_the_commit_index_does_not_move_it),
		cmocka_unit_test(a_rollback_returns_to_the_committed_members),
		cmocka_unit_test(a_rollback_does_not_load_the_managers_own_snapshot),
		cmocka_unit_test(a_refused_pre_vote_tells_the_later_term),
		cmocka_unit_test(a_candidate_that_nobody_answers_keeps_its_term),
		cmocka_unit_test(a_leader_that_contradicts_a_committed_entry_stops_the_follower),
		cmocka_unit_test(a_contradiction_stops_a_follower_that_has_just_restarted),
		cmocka_unit_test(a_refusal_of_a_stale_term_names_the_last_entry),
		cmocka_unit_test(a_late_pre_vote_raises_no_term),
		cmocka_unit_test(a_follower_that_fetches_a_snapshot_gets_heartbeats),
		cmocka_unit_test(a_vote_that_is_asked_for_twice_stays_stored),
		cmocka_unit_test(a_follower_applies_what_is_committed_while_it_stores_the_next_entry),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

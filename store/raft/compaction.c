/* Decides when to take a snapshot, and keeps libraft's request pending while the snapshot is written. */
#include "proto/base/log.h"
#include "proto/base/units.h"
#include "store/raft/private.h"

#define MOST_BYTES_KEPT (4 * MIB)
enum { LEAST_PAUSE_MS = 2000, PAUSE_FACTOR = 10, SERVING_MS = 2000 };
enum { ENTRY_OVERHEAD = 128 }; /* what an entry costs in memory besides its data */
/* The replay of a log may take this long, or about as long as it takes to write the snapshot that would save it. */
#define LEAST_REPLAY_NS (2 * NS_PER_SECOND)
enum { REPLAY_NS_A_SNAPSHOT_BYTE = 8 };
enum { KEPT_FRACTION = 8 }; /* of a large snapshot's size */

void compaction_note_applied(struct consensus *consensus, struct applied_command command)
{
	struct compaction *compaction = &consensus->compaction;
	compaction->log_size += command.size + ENTRY_OVERHEAD;
	compaction->replay_ns += command.cost_ns;
	ARRAY_PUSH(&compaction->applied, command);
}

/* Begins to count from a new snapshot, behind which the log keeps the entries from `first_kept` on. */
static void count_anew(struct compaction *compaction, uint64_t first_kept)
{
	compaction->log_size = compaction->replay_ns = 0;
	size_t kept = 0;
	ARRAY_EACH(command, &compaction->applied)
		if (command->index >= first_kept)
			compaction->applied.items[kept++] = *command;
	compaction->applied.count = kept;
}

void compaction_note_restored(struct consensus *consensus)
{
	count_anew(&consensus->compaction, UINT64_MAX);
}

static uint64_t longest_replay_ns(const struct consensus *consensus)
{
	return MAX(LEAST_REPLAY_NS, REPLAY_NS_A_SNAPSHOT_BYTE * consensus->snapshot.digest.size);
}

/* Small entries can be dear to apply. Such snapshots may come too often for a follower to catch up, so they wait. */
static bool replay_is_long(const struct consensus *consensus)
{
	const struct compaction *compaction = &consensus->compaction;
	bool is_awaited = compaction->catching_up_ms != 0 &&
			  consensus_now_ms(consensus) < compaction->catching_up_ms + SERVING_MS;
	return compaction->replay_ns >= longest_replay_ns(consensus) && !is_awaited;
}

/* Whether libraft would record the right members in a snapshot at the applied index. */
static bool members_are_settled(struct consensus *consensus)
{
	struct raft *raft = &consensus->raft;
	/* Guard 18: libraft may ask between applying a configuration and noting it as committed. */
	if (guard_is_on(consensus, GUARD_NOTED_CHANGE) && libraft_has_uncommitted_change(raft))
		return false;
	/* Guard 8: a snapshot must not record an uncommitted configuration. */
	return !libraft_has_change_after(raft, raft_last_applied(raft));
}

bool compaction_is_due(struct consensus *consensus)
{
	const struct compaction *compaction = &consensus->compaction;
	uint64_t now = consensus_now_ms(consensus), applied = raft_last_applied(&consensus->raft);
	/* Pacing by size keeps the work of snapshots in proportion to the writes. */
	uint64_t enough = MAX(consensus->options.compact_after, consensus->snapshot.digest.size);
	/* Wait longer while a follower is fetching the last snapshot, since a new one would make it start again. */
	if (now < compaction->served_ms + SERVING_MS)
		enough *= 2;
	bool has_paused = now >= compaction->pause_until_ms;
	/* When space is short, take one early: after objects are removed, only a snapshot gives their space back. */
	bool is_urgent = compaction->is_wanted || (consensus->is_short_of_space && compaction->log_size > 0);
	bool is_wanted = is_urgent ? has_paused : compaction->log_size >= enough || replay_is_long(consensus);
	return is_wanted && !consensus->is_staging && !fetch_is_under_way(consensus) &&
	       applied >= consensus->host_index && members_are_settled(consensus);
}

void consensus_compact_through(struct consensus *consensus, uint64_t index)
{
	consensus->compaction.drop_through = index;
	consensus->compaction.is_wanted = true;
}

/* A large snapshot is dear to fetch, so more stays behind it: enough for a follower that was only restarted. */
unsigned compaction_entries_kept(struct consensus *consensus)
{
	const struct compaction *compaction = &consensus->compaction;
	uint64_t applied = raft_last_applied(&consensus->raft), size = 0, cost_ns = 0;
	size_t unseen = compaction->applied.count;
	unsigned kept = 1; /* libraft takes 0 to mean an install */
	for (; kept < applied && applied - kept > compaction->drop_through; kept++) {
		for (; unseen > 0 && compaction->applied.items[unseen - 1].index >= applied - kept; unseen--) {
			size += compaction->applied.items[unseen - 1].size + ENTRY_OVERHEAD;
			cost_ns += compaction->applied.items[unseen - 1].cost_ns;
		}
		bool is_few = kept < consensus->options.entries_kept && size <= MOST_BYTES_KEPT;
		bool is_cheap = unseen > 0 && size <= consensus->snapshot.digest.size / KEPT_FRACTION &&
				cost_ns <= longest_replay_ns(consensus);
		if (!is_few && !is_cheap)
			break;
	}
	return kept;
}

static void save_state(void *data, chunk_sink *sink, void *sink_data)
{
	const struct consensus *consensus = data;
	consensus->host.save(consensus->host.data, consensus->options.chunk_size, sink, sink_data);
}

void compaction_cancel(struct consensus *consensus)
{
	struct raft_io_snapshot_put *put = TAKE(consensus->compaction.put);
	consensus->compaction.is_under_way = false;
	stored_snapshot_clear(&consensus->compaction.snapshot);
	if (put)
		libraft_cancel_snapshot(&consensus->raft, put);
}

static void on_staged(struct staging_job *job, int code, const struct error *err)
{
	struct consensus *consensus = job->data;
	struct compaction *compaction = &consensus->compaction;
	uint64_t now = consensus_now_ms(consensus);
	consensus->is_staging = false;
	compaction->pause_until_ms = now + MAX(LEAST_PAUSE_MS, PAUSE_FACTOR * (now - compaction->begun_ms));
	/* This failure is not fatal, since the log still has every entry. */
	if (code < 0)
		log_warning("cannot write a snapshot, and will try again: %s", err->message);
	compaction->is_wanted = code < 0 || !compaction->put;
	if (compaction->is_wanted || consensus->halted) {
		compaction_cancel(consensus);
		return;
	}
	compaction->snapshot.digest = job->digest;
	io_adopt_staged(consensus, JOB_SNAPSHOT, compaction->first_kept, &compaction->snapshot, TAKE(compaction->put));
}

void compaction_begin(struct consensus *consensus, unsigned kept, struct stored_snapshot *snapshot,
		      struct raft_io_snapshot_put *put)
{
	struct compaction *compaction = &consensus->compaction;
	/* The last entries may be libraft's own. A rebuild must not load this snapshot, as a fetch may be loading. */
	consensus->host_index = MAX(consensus->host_index, snapshot->index);
	compaction->first_kept = snapshot->index - kept + 1;
	compaction->snapshot = *snapshot;
	*snapshot = (struct stored_snapshot){ 0 };
	compaction->put = put;
	compaction->is_under_way = true;
	count_anew(compaction, compaction->first_kept);
	compaction->begun_ms = consensus_now_ms(consensus);
	consensus_stage(consensus, (struct staging_job){ .source = save_state, .done = on_staged });
}

/* Shared by the files of this folder. "Guard N" refers to the list in docs/raft.md. */
#pragma once

#include "store/raft/consensus.h"
#include "store/raft/libraft.h"
#include "store/raft/message.h"

/* How long a leader waits for a snapshot to be installed before it offers its latest again. */
#define OFFER_AGAIN_MS 2000
#define MOST_ENTRIES_KEPT 128

struct inbound {
	uint64_t from;
	size_t size;
	struct peer_message message;
	bool is_hang_up; /* in place of a message: the sender's connection closed here */
	struct inbound *prev, *next;
};

struct peer {
	uint64_t id;
	uint64_t commit_told;
	uint64_t heartbeat_ms; /* when one last went with an offer */
	bool is_committed_standby;
	bool is_short_of_space;
	bool is_full; /* it has asked for no entries for now */
};

struct applied_command {
	uint64_t index;
	size_t size;
	uint64_t cost_ns;
};

struct compaction {
	size_t log_size;       /* bytes applied since the last snapshot began */
	uint64_t replay_ns;    /* what applying them has cost */
	bool is_under_way;     /* a snapshot has begun, and has yet to take the place of its entries */
	bool is_wanted;        /* a snapshot is wanted, whatever that size is */
	uint64_t drop_through; /* no entry up to this index is kept behind a snapshot */
	uint64_t begun_ms, pause_until_ms;
	uint64_t served_ms;                    /* when a follower last fetched a chunk */
	uint64_t catching_up_ms;               /* when one last did that, or lacked more entries than a message holds */
	ARRAY(struct applied_command) applied; /* those that are still in the log, in order */
	/* These are set while the snapshot is being staged. */
	struct raft_io_snapshot_put *put;
	struct stored_snapshot snapshot;
	uint64_t first_kept;
};

struct fetch {
	uint64_t from; /* the sender, or 0 if no fetch is under way */
	struct peer_message offer;
	struct snapshot_digest got;
	struct bytes chunk; /* the chunk that is being stored */
	uint64_t offered_ms, asked_ms, not_before_ms;
};

struct failover {
	uint64_t until_ms;
	uint64_t ballot_until_ms; /* an election, ours or a rival's, is left to run until then */
	bool wants_to_stand;
};

struct consensus {
	struct raft raft;
	struct raft_io io;
	struct raft_fsm fsm;
	struct consensus_options options;
	struct consensus_host host;
	bool has_started, halted;

	/* io.c */
	raft_io_tick_cb tick;
	raft_io_recv_cb receive;
	raft_io_close_cb closed;
	struct deferred *deferred;
	uint64_t term_on_disk;
	uint64_t next_index;
	unsigned jobs_pending;
	size_t unstored_size; /* of the entries in those jobs */
	bool installing;
	struct raft_buffer *installed_buffers;
	struct stored_snapshot snapshot; /* the one on the disk */
	struct error load_error;

	/* These survive when libraft is rebuilt. `host_index` is the index that the host's state stands at. */
	uint64_t host_index;
	struct compaction compaction;
	struct fetch fetch;
	struct staging_job staging; /* used by the compaction or the fetch, never both */
	bool is_staging;

	struct failover failover;

	/* space.c */
	bool is_short_of_space;
	uint64_t leader_says_short;

	/* guards.c */
	struct inbound *inbox;
	size_t inbox_size;
	uint64_t verified; /* our log is known to match this term's leader's up to here */
	uint64_t proving;  /* what the message being delivered will prove, if libraft accepts it */
	bool is_muted;     /* what libraft sends is dropped */
	uint64_t leader_heard_ms;
	uint64_t barrier_term;
	uint64_t barrier_index;

	ARRAY(struct peer) peers;
	/* Guard 5 allows one of each at a time. */
	struct raft_barrier barrier;
	struct raft_change change;
	struct raft_transfer transfer;
};

static inline bool guard_is_on(const struct consensus *consensus, enum guard guard)
{
	return !(consensus->options.guards_off & guard);
}

static inline uint64_t consensus_now_ms(const struct consensus *consensus)
{
	return consensus->host.now_ms(consensus->host.data);
}

/* consensus.c */
/* Takes ownership of the message, and delivers it after those that are already waiting. */
void consensus_enqueue(struct consensus *consensus, uint64_t from, struct peer_message *message, size_t size);
void consensus_stage(struct consensus *consensus, struct staging_job job);
struct peer *consensus_peer(struct consensus *consensus, uint64_t id);
/* Runs the deferred callbacks, and delivers the messages that need not be held. Every entry point ends with it. */
void consensus_settle(struct consensus *consensus);
/* Closes libraft and starts it again from the disk. */
void consensus_rebuild(struct consensus *consensus);

/* io.c */
void io_attach(struct consensus *consensus);
bool io_run_deferred(struct consensus *consensus);
void io_fail_on_error(struct consensus *consensus, int code, const struct error *err);
void io_transmit(struct consensus *consensus, uint64_t to, const struct peer_message *message);
/* Queues the job that adopts the staged snapshot. Takes ownership of `snapshot`. */
void io_adopt_staged(struct consensus *consensus, enum disk_job_kind kind, uint64_t first_kept,
		     struct stored_snapshot *snapshot, struct raft_io_snapshot_put *put);

/* compaction.c */
void compaction_note_applied(struct consensus *consensus, struct applied_command command);
/* Notes that the host's state was replaced by a snapshot's. */
void compaction_note_restored(struct consensus *consensus);
bool compaction_is_due(struct consensus *consensus);
/* Returns how many entries to keep behind a snapshot that is taken now. */
unsigned compaction_entries_kept(struct consensus *consensus);
/* Begins to stage a snapshot of the host's state. Takes ownership of `snapshot`. */
void compaction_begin(struct consensus *consensus, unsigned kept, struct stored_snapshot *snapshot,
		      struct raft_io_snapshot_put *put);
void compaction_cancel(struct consensus *consensus);

/* fetch.c */
bool fetch_is_under_way(const struct consensus *consensus);
/* Begins or continues to fetch the offered snapshot. Returns true once all of it is staged and loaded. */
bool fetch_take_offer(struct consensus *consensus, uint64_t from, const struct peer_message *offer);
void fetch_take_chunk(struct consensus *consensus, struct peer_message *message);
void fetch_serve(struct consensus *consensus, uint64_t to, struct peer_message *wanted);
void fetch_tick(struct consensus *consensus);
void fetch_end(struct consensus *consensus);

/* failover.c */
/* Does nothing unless it is our leader that has hung up. */
void failover_begin(struct consensus *consensus, uint64_t hung_up);
void failover_end(struct consensus *consensus);
/* Returns true, once, when it is time to ask for pre-votes. */
bool failover_takes_turn(struct consensus *consensus);
/* Whether libraft may see this message. */
bool failover_admits(struct consensus *consensus, uint64_t from, const struct peer_message *message);
void failover_note_sent(struct consensus *consensus, const struct peer_message *message);

/* space.c */
void space_check(struct consensus *consensus);
void space_tell(struct consensus *consensus, struct peer_message *message);
void space_hear(struct consensus *consensus, uint64_t from, const struct peer_message *message);

/* fsm.c */
void fsm_attach(struct consensus *consensus);
/* These two do nothing if the host's state has reached that index. The snapshot must have been loaded. */
void fsm_apply_if_new(struct consensus *consensus, uint64_t index, struct bytes entry);
void fsm_adopt_if_newer(struct consensus *consensus, uint64_t snapshot_index);

/* loading.c */
int loading_run(struct consensus *consensus, const struct disk_image *image, struct error *err);

/* back_pressure.c */
bool back_pressure_is_full(const struct consensus *consensus);
void back_pressure_correct_outbound(struct consensus *consensus, uint64_t to, struct peer_message *message);
/* Returns how many bytes of the message it has dropped. */
size_t back_pressure_correct_inbound(struct consensus *consensus, uint64_t from, struct peer_message *message);

/* guards.c */
bool guards_allow_tick(struct consensus *consensus);
void guards_check_role(struct consensus *consensus);
bool guards_must_hold(struct consensus *consensus, const struct peer_message *message);
void guards_deliver(struct consensus *consensus, uint64_t from, struct peer_message *message);
void guards_note_accepted(struct consensus *consensus);
void guards_correct_outbound(struct consensus *consensus, struct peer_message *message);
void guards_accompany(struct consensus *consensus, uint64_t to, const struct peer_message *sent);
int guards_correct_loaded(struct consensus *consensus, struct disk_image *image, struct error *err);

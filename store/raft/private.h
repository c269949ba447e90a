/* Shared by the files of this folder. "Guard N" refers to the list in docs/raft.md. */
#pragma once

#include "store/raft/consensus.h"
#include "store/raft/libraft.h"
#include "store/raft/message.h"

struct inbound {
	uint64_t from;
	size_t size;
	struct peer_message message;
	struct inbound *prev, *next;
};

struct peer {
	uint64_t id;
	uint64_t commit_told;
	bool is_committed_standby;
	/* The snapshot that it is sending us. */
	uint64_t snapshot_index;
	struct buffer snapshot;
};

struct consensus {
	struct raft raft;
	struct raft_io io;
	struct raft_fsm fsm;
	struct consensus_options options;
	struct consensus_host host;
	bool halted;

	/* io.c */
	raft_io_tick_cb tick;
	raft_io_recv_cb receive;
	raft_io_close_cb closed;
	struct deferred *deferred;
	uint64_t term_on_disk;
	uint64_t next_index;
	unsigned jobs_pending;
	bool installing;
	uint64_t restoring_index; /* of the snapshot that libraft is about to restore; it does not say */
	struct error load_error;

	/* fsm.c; these outlive a rebuilt libraft */
	uint64_t host_index;
	size_t log_size;
	size_t snapshot_size;

	/* guards.c */
	struct inbound *inbox;
	size_t inbox_size;
	uint64_t verified; /* our log is known to match this term's leader's up to here */
	uint64_t proving;  /* what the message being delivered will prove, if libraft accepts it */
	uint64_t leader_heard_ms;
	uint64_t barrier_term;
	uint64_t barrier_index;

	ARRAY(struct peer) peers;
	/* Guard 5 allows one of each at a time. */
	struct raft_apply apply;
	struct raft_barrier barrier;
	struct raft_change change;
	struct raft_transfer transfer;
};

static inline bool guard_is_on(const struct consensus *consensus, enum guard guard)
{
	return !(consensus->options.guards_off & guard);
}

/* consensus.c */
struct peer *consensus_peer(struct consensus *consensus, uint64_t id);
/* Runs all that waits for libraft to return. Every entry point ends with it. */
void consensus_settle(struct consensus *consensus);
/* Closes libraft and starts it again from the disk. */
void consensus_rebuild(struct consensus *consensus);

/* io.c */
void io_attach(struct consensus *consensus);
bool io_run_deferred(struct consensus *consensus);
void io_must(int code, const struct error *err);

/* fsm.c */
void fsm_attach(struct consensus *consensus);

/* guards.c */
bool guards_allow_tick(struct consensus *consensus);
void guards_check_role(struct consensus *consensus);
bool guards_must_hold(struct consensus *consensus, const struct peer_message *message);
void guards_deliver(struct consensus *consensus, uint64_t from, struct peer_message *message);
void guards_note_accepted(struct consensus *consensus);
void guards_mend_outbound(struct consensus *consensus, struct peer_message *message);
int guards_mend_loaded(struct consensus *consensus, struct disk_image *image, struct error *err);

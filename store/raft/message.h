/* Raft's messages in our own wire format, which the guards read and correct before libraft sees them. */
#pragma once

#include <raft.h>

#include "proto/schema/schema.h"
#include "store/log/disk.h"

/* The numbers are our own, since libraft's differ between its versions. */
enum message_kind {
	MESSAGE_APPEND = 1,
	MESSAGE_APPEND_RESULT,
	MESSAGE_VOTE,
	MESSAGE_VOTE_RESULT,
	MESSAGE_SNAPSHOT, /* only offers a snapshot; the data follows in chunks */
	MESSAGE_TIMEOUT_NOW,
	MESSAGE_CHUNK_WANTED,
	MESSAGE_CHUNK,
};

struct peer_message {
	uint32_t kind;
	uint64_t term;
	uint64_t index; /* the entry before `entries`; the sender's last; or the snapshot's */
	uint64_t index_term;
	uint64_t commit;
	log_entry_array entries;
	uint64_t rejected;
	bool is_committed_standby;
	bool is_full; /* the follower takes no entries for now */
	bool pre_vote;
	bool disrupts_leader;
	bool granted;
	uint64_t short_of_space; /* a manager's id, or 0 */
	uint64_t configuration_index;
	struct bytes configuration;
	struct snapshot_digest digest;
	uint64_t number; /* of the chunk */
	struct bytes chunk;
};
extern const struct schema peer_message_schema;

/* Decodes a message, and validates everything that libraft would take on trust. */
int message_decode(struct bytes packed, struct peer_message *ret, struct error *err);
/*
 * Converts a message of libraft's, leaving out the entries after `size_limit` bytes. The result borrows from `from`, so
 * free only `entries.items` and `configuration`.
 */
struct peer_message message_from_raft(const struct raft_message *from, size_t size_limit);
/* Converts a message for libraft. It makes copies, since libraft frees what it is handed. */
struct raft_message message_to_raft(const struct peer_message *message, uint64_t sender);
/* Returns a one-byte buffer, which libraft holds and frees in place of a snapshot's data. */
struct raft_buffer snapshot_token(void);

/* Copies entries for libraft, with all their data in one block that each `batch` points to. NULL if `count` is 0. */
struct raft_entry *entries_to_raft(const struct log_entry *entries, size_t count);
struct log_entry entry_from_raft(const struct raft_entry *entry);

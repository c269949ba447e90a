#include "store/raft/message.h"

#include "store/raft/configuration.h"
#include "store/raft/libraft.h"

/* Far enough below the limit of 64 bits that sums of indexes and terms cannot wrap. */
#define LARGEST_NUMBER (UINT64_C(1) << 62)

static const struct field log_entry_fields[] = {
	FIELD(log_entry, 1, term, KIND_U64),
	FIELD(log_entry, 2, type, KIND_U32),
	FIELD(log_entry, 3, data, KIND_BYTES),
};
static const struct schema log_entry_schema = SCHEMA(log_entry, log_entry_fields);

static const struct field peer_message_fields[] = {
	FIELD(peer_message, 1, kind, KIND_U32),
	FIELD(peer_message, 2, term, KIND_U64),
	FIELD(peer_message, 3, index, KIND_U64),
	FIELD(peer_message, 4, index_term, KIND_U64),
	FIELD(peer_message, 5, commit, KIND_U64),
	FIELD(peer_message, 6, entries, KIND_STRUCT, .array = true, .schema = &log_entry_schema),
	FIELD(peer_message, 7, rejected, KIND_U64),
	FIELD(peer_message, 8, is_committed_standby, KIND_BOOL),
	FIELD(peer_message, 9, pre_vote, KIND_BOOL),
	FIELD(peer_message, 10, disrupts_leader, KIND_BOOL),
	FIELD(peer_message, 11, granted, KIND_BOOL),
	FIELD(peer_message, 12, configuration_index, KIND_U64),
	FIELD(peer_message, 13, configuration, KIND_BYTES),
	FIELD(peer_message, 14, digest.size, KIND_U64),
	FIELD(peer_message, 15, number, KIND_U64),
	FIELD(peer_message, 16, chunk, KIND_BYTES),
	FIELD(peer_message, 17, digest.chunks, KIND_U64),
	FIELD(peer_message, 18, digest.checksum, KIND_U64),
	FIELD(peer_message, 19, short_of_space, KIND_ID),
	FIELD(peer_message, 25, is_full, KIND_BOOL, .since = CLUSTER_1_1),
};
const struct schema peer_message_schema = SCHEMA(peer_message, peer_message_fields);

static bool entry_is_valid(const struct log_entry *entry, uint64_t sender_term)
{
	if (entry->term == 0 || entry->term > sender_term || entry->data.size == 0)
		return false;
	return entry->type == RAFT_COMMAND || entry->type == RAFT_BARRIER ||
	       (entry->type == RAFT_CHANGE && configuration_is_valid(entry->data));
}

int message_decode(struct bytes packed, struct peer_message *ret, struct error *err)
{
	if (schema_unpack(&peer_message_schema, packed, ret, err) < 0)
		return -EINVAL;
	bool valid = ret->kind >= MESSAGE_APPEND && ret->kind <= MESSAGE_CHUNK &&
		     MAX(MAX(ret->term, ret->index), MAX(ret->commit, ret->rejected)) < LARGEST_NUMBER;
	ARRAY_EACH(entry, &ret->entries)
		valid = valid && entry_is_valid(entry, ret->term);
	if (ret->kind == MESSAGE_SNAPSHOT)
		valid = valid && ret->index > 0 && ret->index_term > 0 && ret->digest.chunks > 0 &&
			configuration_is_valid(ret->configuration);
	if (ret->kind == MESSAGE_CHUNK_WANTED || ret->kind == MESSAGE_CHUNK)
		valid = valid && ret->number < ret->digest.chunks &&
			(ret->chunk.size > 0) == (ret->kind == MESSAGE_CHUNK);
	return valid ? 0 : error_set(err, -EINVAL, "malformed Raft message");
}

struct log_entry entry_from_raft(const struct raft_entry *entry)
{
	return (struct log_entry){ entry->term, entry->type, { entry->buf.base, entry->buf.len } };
}

struct raft_entry *entries_to_raft(const struct log_entry *entries, size_t count)
{
	if (count == 0)
		return NULL;
	size_t total = 0;
	for (size_t i = 0; i < count; i++)
		total += roundup(entries[i].data.size, 8);
	struct raft_entry *converted = raft_calloc(count, sizeof(*converted));
	uint8_t *block = raft_malloc(total), *at = block;
	for (size_t i = 0; i < count; i++) {
		struct bytes data = entries[i].data;
		converted[i] = (struct raft_entry){ .term = entries[i].term,
						    .type = (unsigned short)entries[i].type,
						    .buf = { memcpy(at, data.data, data.size), data.size },
						    .batch = block };
		at += roundup(data.size, 8);
	}
	return converted;
}

static struct peer_message append_from_raft(const struct raft_append_entries *append, size_t size_limit)
{
	struct peer_message message = { .kind = MESSAGE_APPEND,
					.term = append->term,
					.index = append->prev_log_index,
					.index_term = append->prev_log_term,
					.commit = append->leader_commit };
	for (size_t i = 0, size = 0; i < append->n_entries && size < size_limit; i++) {
		ARRAY_PUSH(&message.entries, entry_from_raft(&append->entries[i]));
		size += append->entries[i].buf.len + sizeof(struct log_entry);
	}
	return message;
}

static enum message_kind kind_of(const struct raft_message *message)
{
	enum message_kind kind = MESSAGE_APPEND;
	while (kind < MESSAGE_TIMEOUT_NOW && libraft_message_types[kind] != (int)message->type)
		kind++;
	return kind;
}

struct peer_message message_from_raft(const struct raft_message *from, size_t size_limit)
{
	const struct raft_append_entries_result *result = &from->append_entries_result;
	const struct raft_request_vote *vote = &from->request_vote;
	const struct raft_request_vote_result *answer = &from->request_vote_result;
	const struct raft_install_snapshot *snapshot = &from->install_snapshot;
	const struct raft_timeout_now *timeout = &from->timeout_now;
	switch (kind_of(from)) {
	case MESSAGE_APPEND:
		return append_from_raft(&from->append_entries, size_limit);
	case MESSAGE_APPEND_RESULT:
		return (struct peer_message){ .kind = MESSAGE_APPEND_RESULT,
					      .term = result->term,
					      .index = result->last_log_index,
					      .rejected = result->rejected };
	case MESSAGE_VOTE:
		return (struct peer_message){ .kind = MESSAGE_VOTE,
					      .term = vote->term,
					      .index = vote->last_log_index,
					      .index_term = vote->last_log_term,
					      .pre_vote = vote->pre_vote,
					      .disrupts_leader = vote->disrupt_leader };
	case MESSAGE_VOTE_RESULT:
		return (struct peer_message){ .kind = MESSAGE_VOTE_RESULT,
					      .term = answer->term,
					      .granted = answer->vote_granted,
					      .pre_vote = libraft_answers_pre_vote(answer) };
	case MESSAGE_SNAPSHOT:
		return (struct peer_message){ .kind = MESSAGE_SNAPSHOT,
					      .term = snapshot->term,
					      .index = snapshot->last_index,
					      .index_term = snapshot->last_term,
					      .configuration_index = snapshot->conf_index,
					      .configuration = configuration_encode(&snapshot->conf) };
	default:
		return (struct peer_message){ .kind = MESSAGE_TIMEOUT_NOW,
					      .term = timeout->term,
					      .index = timeout->last_log_index,
					      .index_term = timeout->last_log_term };
	}
}

struct raft_buffer snapshot_token(void)
{
	return (struct raft_buffer){ raft_malloc(1), 1 };
}

struct raft_message message_to_raft(const struct peer_message *message, uint64_t sender)
{
	/* We route by id, but the address must be a string, since libraft copies a leader's. */
	struct raft_message to = { .type = libraft_message_types[MIN(message->kind, (uint32_t)MESSAGE_TIMEOUT_NOW)],
				   .server_id = sender,
				   .server_address = "-" };
	switch (message->kind) {
	case MESSAGE_APPEND:
		to.append_entries = (struct raft_append_entries){ .term = message->term,
								  .prev_log_index = message->index,
								  .prev_log_term = message->index_term,
								  .leader_commit = message->commit,
								  .entries = entries_to_raft(message->entries.items,
											     message->entries.count),
								  .n_entries = (unsigned)message->entries.count };
		break;
	case MESSAGE_APPEND_RESULT:
		to.append_entries_result = (struct raft_append_entries_result){ .term = message->term,
										.rejected = message->rejected,
										.last_log_index = message->index };
		break;
	case MESSAGE_VOTE:
		to.request_vote = (struct raft_request_vote){ .term = message->term,
							      .candidate_id = sender,
							      .last_log_index = message->index,
							      .last_log_term = message->index_term,
							      .disrupt_leader = message->disrupts_leader,
							      .pre_vote = message->pre_vote };
		break;
	case MESSAGE_VOTE_RESULT:
		to.request_vote_result =
			(struct raft_request_vote_result){ .term = message->term, .vote_granted = message->granted };
		break;
	case MESSAGE_SNAPSHOT:
		to.install_snapshot = (struct raft_install_snapshot){ .term = message->term,
								      .last_index = message->index,
								      .last_term = message->index_term,
								      .conf_index = message->configuration_index,
								      .data = snapshot_token() };
		configuration_decode(message->configuration, &to.install_snapshot.conf);
		break;
	default:
		to.timeout_now = (struct raft_timeout_now){ .term = message->term,
							    .last_log_index = message->index,
							    .last_log_term = message->index_term };
	}
	libraft_complete_message(&to, message->pre_vote);
	return to;
}

/*
 * Keeps a manager with a slow disk from taking entries faster than it can store and compact them. While it is full, it
 * drops the entries of the leader's messages, and its answers ask the leader to send none. The heartbeats go on, and so
 * does the majority. It catches up from the leader's log or snapshot, like one that was cut off.
 */
#include "store/raft/private.h"

/* These count chunks, which are also the size of a message's entries. */
enum { MOST_UNSTORED = 4, LEAST_ROOM_BESIDE_A_SNAPSHOT = 16 };

/* It is true only while some work is under way whose end makes room, so it cannot last for ever. */
bool back_pressure_is_full(const struct consensus *consensus)
{
	size_t chunk = consensus->options.chunk_size, unstored = consensus->unstored_size + consensus->inbox_size;
	uint64_t room = MAX(LEAST_ROOM_BESIDE_A_SNAPSHOT * chunk, consensus->snapshot.digest.size / 2);
	return unstored >= MOST_UNSTORED * chunk ||
	       (consensus->compaction.is_under_way && consensus->compaction.log_size + unstored >= room);
}

void back_pressure_correct_outbound(struct consensus *consensus, uint64_t to, struct peer_message *message)
{
	/* Ask after one whole message already, or a leader that waits for its answer sends it again at every tick. */
	bool has_enough = consensus->unstored_size >= consensus->options.chunk_size;
	if (message->kind == MESSAGE_APPEND_RESULT)
		message->is_full = has_enough || back_pressure_is_full(consensus);
	else if (message->kind == MESSAGE_APPEND && consensus_peer(consensus, to)->is_full)
		message->entries.count = 0;
}

size_t back_pressure_correct_inbound(struct consensus *consensus, uint64_t from, struct peer_message *message)
{
	if (message->kind == MESSAGE_APPEND_RESULT)
		consensus_peer(consensus, from)->is_full = message->is_full;
	/* These were on their way already, or come from a leader of release 1.0.0, which does not listen. */
	if (message->kind != MESSAGE_APPEND || !back_pressure_is_full(consensus))
		return 0;
	size_t dropped = 0;
	ARRAY_EACH(entry, &message->entries) {
		dropped += entry->data.size;
		bytes_clear(&entry->data);
	}
	array_clear(&message->entries);
	return dropped;
}

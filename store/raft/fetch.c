/*
 * Transfers snapshots between managers. libraft's message only offers a snapshot. The follower then asks for one chunk
 * at a time, and stores and loads each before it asks for the next, so a heartbeat never waits behind more than one.
 * libraft gets the offer only when every chunk has arrived, so its install is a rename and an exchange of pointers.
 */
#include "proto/base/log.h"
#include "proto/base/units.h"
#include "store/raft/private.h"

enum { ASK_AGAIN_MS = 1000, GIVE_UP_MS = 5 * OFFER_AGAIN_MS };

bool fetch_is_under_way(const struct consensus *consensus)
{
	return consensus->fetch.from != 0;
}

static bool is_complete(const struct fetch *fetch)
{
	return fetch->got.chunks == fetch->offer.digest.chunks;
}

static bool names_same_snapshot(const struct peer_message *message, uint64_t index,
				const struct snapshot_digest *digest)
{
	return message->index == index && digest_equal(&message->digest, digest);
}

void fetch_end(struct consensus *consensus)
{
	struct fetch *fetch = &consensus->fetch;
	schema_clear(&peer_message_schema, &fetch->offer);
	bytes_clear(&fetch->chunk);
	*fetch = (struct fetch){ .not_before_ms = fetch->not_before_ms };
	consensus->host.unload(consensus->host.data);
}

static void on_staging_deleted(struct staging_job *job, int code, const struct error *err)
{
	struct consensus *consensus = job->data;
	consensus->is_staging = false;
}

static void ask(struct consensus *consensus)
{
	struct fetch *fetch = &consensus->fetch;
	fetch->asked_ms = consensus_now_ms(consensus);
	if (consensus->host.can_send(consensus->host.data, fetch->from))
		io_transmit(consensus, fetch->from,
			    &(struct peer_message){ .kind = MESSAGE_CHUNK_WANTED,
						    .index = fetch->offer.index,
						    .digest = fetch->offer.digest,
						    .number = fetch->got.chunks });
}

bool fetch_take_offer(struct consensus *consensus, uint64_t from, const struct peer_message *offer)
{
	struct fetch *fetch = &consensus->fetch;
	uint64_t now = consensus_now_ms(consensus);
	bool is_new = !names_same_snapshot(offer, fetch->offer.index, &fetch->offer.digest);
	if (is_new && (consensus->is_staging || now < fetch->not_before_ms))
		return false;
	if (is_new) {
		fetch_end(consensus);
		log_info("fetching the leader's snapshot, of %s", size_text(offer->digest.size).text);
	}
	schema_clear(&peer_message_schema, &fetch->offer);
	schema_copy(&peer_message_schema, &fetch->offer, offer);
	fetch->from = from;
	fetch->offered_ms = now;
	if (is_new)
		ask(consensus);
	return is_complete(fetch) && !consensus->is_staging;
}

static void on_chunk_stored(struct staging_job *job, int code, const struct error *err)
{
	struct consensus *consensus = job->data;
	struct fetch *fetch = &consensus->fetch;
	consensus->is_staging = false;
	bytes_clear(&fetch->chunk);
	if (consensus->halted)
		return;
	if (code < 0) {
		log_warning("cannot store the leader's snapshot, and will try again: %s", err->message);
		fetch->not_before_ms = consensus_now_ms(consensus) + GIVE_UP_MS;
		fetch_end(consensus);
	} else if (is_complete(fetch)) {
		struct peer_message offer;
		schema_copy(&peer_message_schema, &offer, &fetch->offer);
		consensus_enqueue(consensus, fetch->from, &offer, 0);
	} else {
		ask(consensus);
	}
}

void fetch_take_chunk(struct consensus *consensus, struct peer_message *message)
{
	struct fetch *fetch = &consensus->fetch;
	if (!fetch_is_under_way(consensus) || !names_same_snapshot(message, fetch->offer.index, &fetch->offer.digest) ||
	    message->number != fetch->got.chunks || consensus->is_staging)
		return;
	digest_add(&fetch->got, message->chunk);
	if (is_complete(fetch) && !digest_equal(&fetch->got, &fetch->offer.digest)) {
		log_warning("the leader's snapshot does not match its checksum");
		fetch_end(consensus);
		return;
	}
	fetch->chunk = (struct bytes){ TAKE(message->chunk.data), message->chunk.size };
	consensus_stage(consensus, (struct staging_job){
					   .number = message->number, .chunk = fetch->chunk, .done = on_chunk_stored });
	struct error err;
	io_fail_on_error(consensus, consensus->host.load(consensus->host.data, fetch->chunk, is_complete(fetch), &err),
			 &err);
}

void fetch_tick(struct consensus *consensus)
{
	struct fetch *fetch = &consensus->fetch;
	uint64_t now = consensus_now_ms(consensus);
	if (!fetch_is_under_way(consensus) || consensus->is_staging || consensus->installing)
		return;
	if (now >= fetch->offered_ms + GIVE_UP_MS || consensus->host_index >= fetch->offer.index) {
		fetch_end(consensus);
		consensus_stage(consensus, (struct staging_job){ .done = on_staging_deleted });
	} else if (!is_complete(fetch) && now >= fetch->asked_ms + ASK_AGAIN_MS) {
		ask(consensus);
	}
}

void fetch_serve(struct consensus *consensus, uint64_t to, struct peer_message *wanted)
{
	struct disk *disk = consensus->options.disk;
	const struct stored_snapshot *snapshot = &consensus->snapshot;
	if (!names_same_snapshot(wanted, snapshot->index, &snapshot->digest) ||
	    !consensus->host.can_send(consensus->host.data, to))
		return;
	struct error err;
	bytes_clear(&wanted->chunk);
	if (disk->read_chunk(disk, snapshot, wanted->number, &wanted->chunk, &err) < 0) {
		/* The state in memory is sound, so writing a new snapshot repairs this. */
		if (!consensus->compaction.is_wanted)
			log_warning("writing a new snapshot, as this one cannot be sent: %s", err.message);
		consensus->compaction.is_wanted = true;
		return;
	}
	consensus->compaction.served_ms = consensus->compaction.catching_up_ms = consensus_now_ms(consensus);
	wanted->kind = MESSAGE_CHUNK;
	io_transmit(consensus, to, wanted);
}

/* libraft's `raft_io`, on a `struct disk` and the host's links. */
#include "proto/base/id.h"
#include "proto/base/table.h"
#include "store/raft/configuration.h"
#include "store/raft/private.h"

/* An offset for our clock. libraft takes time 0 to mean "long ago", which must be true from the first moment. */
#define TIME_ORIGIN_MS 3600000

/* A callback that is put off until libraft has returned, since it must never run from within its request. */
struct deferred {
	struct raft_io_send *send;
	int status;
	struct raft_io_snapshot_get *get;
	struct deferred *prev, *next;
};

struct io_job {
	struct disk_job job;
	struct consensus *consensus;
	struct raft_io_append *append;
	struct raft_io_snapshot_put *put;
	size_t entries_size;
	double submitted_s;
};

/* Guard 13: a failed write is fatal, since memory and disk would no longer agree. */
void io_fail_on_error(struct consensus *consensus, int code, const struct error *err)
{
	if (code < 0)
		consensus->host.fail(consensus->host.data, err->message);
}

static int io_init(struct raft_io *io, raft_id id, const char *address)
{
	return 0;
}

static void io_close(struct raft_io *io, raft_io_close_cb closed)
{
	struct consensus *consensus = io->impl;
	consensus->closed = closed;
}

static struct raft_snapshot *snapshot_to_raft(const struct stored_snapshot *stored)
{
	struct raft_snapshot *snapshot = NEW(struct raft_snapshot);
	*snapshot = (struct raft_snapshot){ .index = stored->index,
					    .term = stored->term,
					    .configuration_index = stored->configuration_index,
					    .bufs = NEW(struct raft_buffer),
					    .n_bufs = 1 };
	configuration_decode(stored->configuration, &snapshot->configuration);
	snapshot->bufs[0] = snapshot_token();
	return snapshot;
}

static void note_snapshot(struct consensus *consensus, const struct stored_snapshot *stored)
{
	stored_snapshot_clear(&consensus->snapshot);
	consensus->snapshot = stored_snapshot_copy(stored);
}

static int io_load(struct raft_io *io, raft_term *ret_term, raft_id *ret_vote, struct raft_snapshot **ret_snapshot,
		   raft_index *ret_start, struct raft_entry **ret_entries, size_t *ret_count)
{
	struct consensus *consensus = io->impl;
	struct disk *disk = consensus->options.disk;
	AUTO(disk_image_clear) struct disk_image image = { 0 };
	struct error *err = &consensus->load_error;
	if (disk->load(disk, &image, err) < 0 || (!consensus->has_started && loading_run(consensus, &image, err) < 0) ||
	    guards_correct_loaded(consensus, &image, err) < 0)
		return RAFT_IOERR;
	*ret_term = consensus->term_on_disk = image.term;
	*ret_vote = image.voted_for;
	*ret_snapshot = image.snapshot.index > 0 ? snapshot_to_raft(&image.snapshot) : NULL;
	*ret_start = image.first_index;
	*ret_entries = entries_to_raft(image.entries.items, image.entries.count);
	*ret_count = image.entries.count;
	consensus->next_index = image.first_index + image.entries.count;
	note_snapshot(consensus, &image.snapshot);
	return 0;
}

static int io_start(struct raft_io *io, unsigned period_ms, raft_io_tick_cb tick, raft_io_recv_cb receive)
{
	struct consensus *consensus = io->impl;
	consensus->tick = tick;
	consensus->receive = receive;
	return 0;
}

static int store_vote(struct consensus *consensus, uint64_t term, uint64_t voted_for)
{
	struct error err;
	io_fail_on_error(consensus, consensus->options.disk->write_vote(consensus->options.disk, term, voted_for, &err),
			 &err);
	return 0;
}

static int io_set_term(struct raft_io *io, raft_term term)
{
	struct consensus *consensus = io->impl;
	if (term == consensus->term_on_disk)
		return 0; /* 0.22 sets the term with every vote, which must not erase a vote that is stored */
	consensus->term_on_disk = term;
	consensus->verified = 0; /* guard 1: the new term's leader has proved nothing yet */
	return store_vote(consensus, term, 0);
}

static int io_set_vote(struct raft_io *io, raft_id id)
{
	if (id == 0)
		return 0; /* 0.22 clears the vote after each new term, which we stored with no vote */
	/*
	 * Use the term on disk if it is higher, since a candidate votes for itself before it raises the term in memory.
	 */
	struct consensus *consensus = io->impl;
	return store_vote(consensus, MAX(consensus->term_on_disk, libraft_counters(&consensus->raft).term), id);
}

void io_transmit(struct consensus *consensus, uint64_t to, const struct peer_message *message)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&peer_message_schema, message, &packed);
	consensus->host.send(consensus->host.data, to, buffer_view(&packed));
}

/* Always returns 0, and reports failure by callback. On an error return, libraft stops or frees memory twice. */
static int io_send(struct raft_io *io, struct raft_io_send *request, const struct raft_message *message,
		   raft_io_send_cb done)
{
	struct consensus *consensus = io->impl;
	/* libraft addresses an answer to 0 if it has forgotten the leader meanwhile. Such an answer is dropped. */
	bool whole = message->server_id != 0 && !consensus->is_muted &&
		     consensus->host.can_send(consensus->host.data, message->server_id);
	if (whole) {
		struct peer_message ours = message_from_raft(message, consensus->options.chunk_size);
		if (ours.kind == MESSAGE_SNAPSHOT)
			ours.digest = consensus->snapshot.digest;
		space_tell(consensus, &ours);
		back_pressure_correct_outbound(consensus, message->server_id, &ours);
		guards_correct_outbound(consensus, &ours);
		io_transmit(consensus, message->server_id, &ours);
		guards_accompany(consensus, message->server_id, &ours);
		failover_note_sent(consensus, &ours);
		if (ours.kind == MESSAGE_APPEND) {
			/*
			 * Report a shortened message as failed, which makes libraft go on from the follower's answer.
			 */
			whole = ours.entries.count == message->append_entries.n_entries;
			if (!whole && ours.entries.count > 0)
				consensus->compaction.catching_up_ms = consensus_now_ms(consensus);
			consensus_peer(consensus, message->server_id)->commit_told =
				MIN(ours.commit, libraft_match_index(&consensus->raft, message->server_id));
		}
		array_clear(&ours.entries);
		bytes_clear(&ours.configuration);
	}
	if (done) {
		struct deferred *deferred = NEW(struct deferred);
		*deferred = (struct deferred){ .send = request, .status = whole ? 0 : RAFT_NOCONNECTION };
		request->cb = done;
		DL_APPEND(consensus->deferred, deferred);
	}
	return 0;
}

static void on_job_done(struct disk_job *done, int code, const struct error *err)
{
	AUTO_FREE struct io_job *job = (struct io_job *)done;
	struct consensus *consensus = job->consensus;
	io_fail_on_error(consensus, code, err);
	consensus->jobs_pending--;
	consensus->unstored_size -= job->entries_size;
	struct consensus_timings *timings = consensus->options.timings;
	if (job->append && timings)
		histogram_add(&timings->sync, timings->now_s() - job->submitted_s);
	if (job->append)
		job->append->cb(job->append, 0);
	if (job->put) {
		note_snapshot(consensus, &done->snapshot);
		consensus->compaction.is_under_way = false;
		if (done->kind == JOB_INSTALL && consensus->halted)
			libraft_discard_install(job->put, consensus->installed_buffers);
		else
			job->put->cb(job->put, 0);
	}
	if (done->kind == JOB_INSTALL) {
		consensus->installing = false;
		libraft_forget_uncommitted_change(&consensus->raft); /* guard 7 */
	}
	array_clear(&done->entries);
	bytes_clear(&done->snapshot.configuration);
	consensus_settle(consensus);
}

static int submit(struct consensus *consensus, struct io_job job)
{
	job.consensus = consensus;
	job.job.done = on_job_done;
	job.submitted_s = consensus->options.timings ? consensus->options.timings->now_s() : 0;
	consensus->jobs_pending++;
	ARRAY_EACH(entry, &job.job.entries)
		job.entries_size += entry->data.size;
	consensus->unstored_size += job.entries_size;
	consensus->options.disk->submit(consensus->options.disk, xmemdup(&job, sizeof(job)));
	return 0;
}

static int io_append(struct raft_io *io, struct raft_io_append *request, const struct raft_entry entries[],
		     unsigned count, raft_io_append_cb done)
{
	struct consensus *consensus = io->impl;
	struct io_job job = { { JOB_APPEND, consensus->next_index }, .append = request };
	for (unsigned i = 0; i < count; i++)
		ARRAY_PUSH(&job.job.entries, entry_from_raft(&entries[i]));
	consensus->next_index += count;
	assert(consensus->next_index == raft_last_index(&consensus->raft) + 1);
	guards_note_accepted(consensus);
	request->cb = done;
	return submit(consensus, job);
}

static int io_truncate(struct raft_io *io, raft_index index)
{
	struct consensus *consensus = io->impl;
	if (index == consensus->next_index)
		return 0; /* 0.22 truncates before every append */
	/* Not the commit index, which 0.22 has by now raised over the entries that will replace these. */
	assert(index > raft_last_applied(&consensus->raft));
	consensus->next_index = index;
	return submit(consensus, (struct io_job){ { JOB_TRUNCATE, index } });
}

void io_adopt_staged(struct consensus *consensus, enum disk_job_kind kind, uint64_t first_kept,
		     struct stored_snapshot *snapshot, struct raft_io_snapshot_put *put)
{
	submit(consensus, (struct io_job){ { kind, first_kept, .snapshot = *snapshot }, .put = put });
	*snapshot = (struct stored_snapshot){ 0 };
}

static int io_snapshot_put(struct raft_io *io, unsigned trailing, struct raft_io_snapshot_put *request,
			   const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
	struct consensus *consensus = io->impl;
	struct stored_snapshot stored = { .index = snapshot->index,
					  .term = snapshot->term,
					  .configuration_index = snapshot->configuration_index,
					  .configuration = configuration_encode(&snapshot->configuration) };
	request->cb = done;
	if (trailing > 0) {
		compaction_begin(consensus, trailing, &stored, request);
		return 0;
	}
	assert(consensus->fetch.offer.index == snapshot->index);
	stored.digest = consensus->fetch.got;
	consensus->installing = true;
	consensus->installed_buffers = snapshot->bufs;
	consensus->next_index = snapshot->index + 1;
	guards_note_accepted(consensus);
	io_adopt_staged(consensus, JOB_INSTALL, 0, &stored, request);
	return 0;
}

static int io_snapshot_get(struct raft_io *io, struct raft_io_snapshot_get *request, raft_io_snapshot_get_cb done)
{
	struct consensus *consensus = io->impl;
	struct deferred *deferred = NEW(struct deferred);
	deferred->get = request;
	request->cb = done;
	DL_APPEND(consensus->deferred, deferred);
	return 0;
}

bool io_run_deferred(struct consensus *consensus)
{
	AUTO_FREE struct deferred *deferred = consensus->deferred;
	if (!deferred)
		return false;
	DL_DELETE(consensus->deferred, deferred);
	if (deferred->send)
		deferred->send->cb(deferred->send, deferred->status);
	else
		deferred->get->cb(deferred->get, snapshot_to_raft(&consensus->snapshot), 0);
	return true;
}

static raft_time io_time(struct raft_io *io)
{
	return TIME_ORIGIN_MS + consensus_now_ms(io->impl);
}

static int io_random(struct raft_io *io, int least, int most)
{
	struct consensus *consensus = io->impl;
	return least + (int)(id_next(&consensus->options.seed) % (uint64_t)MAX(most - least, 1));
}

void io_attach(struct consensus *consensus)
{
	/* We never call raft_bootstrap or raft_recover, and version 1 has no async_work. */
	consensus->io = (struct raft_io){
		.version = 1,
		.impl = consensus,
		.init = io_init,
		.close = io_close,
		.load = io_load,
		.start = io_start,
		.set_term = io_set_term,
		.set_vote = io_set_vote,
		.send = io_send,
		.append = io_append,
		.truncate = io_truncate,
		.snapshot_put = io_snapshot_put,
		.snapshot_get = io_snapshot_get,
		.time = io_time,
		.random = io_random,
	};
}

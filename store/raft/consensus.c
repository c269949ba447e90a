/* Starts and stops libraft, and delivers ticks and messages to it in a safe order. */
#include "proto/base/table.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/raft/configuration.h"
#include "store/raft/private.h"

#define DEFAULT_COMPACT_AFTER MIB
#define LARGEST_INBOX (64 * MIB)
/* Below a tick, since libraft sends a heartbeat at the first tick after this long, and ticks may come early. */
enum { HEARTBEAT_MS = CONSENSUS_TICK_MS * 3 / 4 };

static void *heap_malloc(void *data, size_t size)
{
	return xcalloc(1, size); /* libraft stores and sends some bytes that it never sets */
}

static void *heap_calloc(void *data, size_t count, size_t size)
{
	return xcalloc(count, size);
}

static void *heap_realloc(void *data, void *block, size_t size)
{
	return xrealloc(block, size);
}

static void heap_free(void *data, void *block)
{
	free(block);
}

/* Gives libraft our allocator, so blocks change owner without a copy, and it never sees an allocation fail. */
static void share_our_heap(void)
{
	static struct raft_heap heap = {
		.malloc = heap_malloc, .free = heap_free, .calloc = heap_calloc, .realloc = heap_realloc
	};
	raft_heap_set(&heap);
}

static struct bytes sole_voter(uint64_t id, const char *address)
{
	share_our_heap();
	struct raft_server self = { id, (char *)address, RAFT_VOTER };
	return configuration_encode(&(struct raft_configuration){ &self, 1 });
}

int consensus_bootstrap(struct disk *disk, uint64_t id, const char *address, struct bytes first_entry,
			struct error *err)
{
	AUTO(bytes_clear) struct bytes members = sole_voter(id, address);
	struct log_entry entries[] = { { 1, RAFT_CHANGE, members }, { 1, RAFT_COMMAND, first_entry } };
	int r = disk->write_vote(disk, 1, 0, err);
	return r < 0 ? r
		     : disk->write_now(disk, &(struct disk_job){ JOB_APPEND, 1, { entries, COUNT_OF(entries) } }, err);
}

int consensus_reset(struct disk *disk, uint64_t id, const char *address, uint64_t index, chunk_source *snapshot,
		    void *data, struct error *err)
{
	AUTO(disk_image_clear) struct disk_image old = { 0 };
	struct staging_job staging = { snapshot, data };
	int r = disk->load(disk, &old, err);
	if (r == 0)
		r = disk->stage_now(disk, &staging, err);
	if (r < 0)
		return r;
	index = MAX(index, old.first_index + old.entries.count);
	uint64_t term = MAX(old.term, old.snapshot.term);
	ARRAY_EACH(entry, &old.entries)
		term = MAX(term, entry->term);
	AUTO(bytes_clear) struct bytes members = sole_voter(id, address);
	struct disk_job job = { JOB_INSTALL, .snapshot = { .index = index,
							   .term = term + 1,
							   .configuration_index = index,
							   .configuration = members,
							   .digest = staging.digest } };
	/* Write the vote first, since the log must never be of a later term than the vote. */
	r = disk->write_vote(disk, job.snapshot.term, id, err);
	return r < 0 ? r : disk->write_now(disk, &job, err);
}

bool consensus_entry_is_hosts(const struct log_entry *entry)
{
	return entry->type == RAFT_COMMAND;
}

static int open_libraft(struct consensus *consensus, struct error *err)
{
	struct raft *raft = memset(&consensus->raft, 0, sizeof(*raft));
	io_attach(consensus);
	fsm_attach(consensus);
	consensus->verified = consensus->barrier_term = 0;
	int r = raft_init(raft, &consensus->io, &consensus->fsm, consensus->options.id, consensus->options.address);
	assert(r == 0);
	libraft_configure(raft);
	raft_set_pre_vote(raft, true);
	raft_set_election_timeout(raft, consensus->options.election_timeout_ms);
	raft_set_heartbeat_timeout(raft, HEARTBEAT_MS);
	raft_set_install_snapshot_timeout(raft, OFFER_AGAIN_MS);
	raft_set_snapshot_threshold(raft, 1); /* libraft always asks, and compaction.c decides */
	r = raft_start(raft);
	if (r != 0)
		return error_set(err, -EIO, "%s", text_or(consensus->load_error.message, raft_strerror(r)));
	return 0;
}

static void finish_closing(struct consensus *consensus)
{
	assert(consensus->jobs_pending == 0);
	compaction_cancel(consensus);
	while (io_run_deferred(consensus))
		continue;
	consensus->closed(&consensus->io);
}

void consensus_rebuild(struct consensus *consensus)
{
	struct error err;
	raft_close(&consensus->raft, NULL);
	finish_closing(consensus);
	io_fail_on_error(consensus, open_libraft(consensus, &err), &err);
}

int consensus_start(const struct consensus_options *options, const struct consensus_host *host, struct consensus **ret,
		    struct error *err)
{
	share_our_heap();
	struct consensus *consensus = NEW(struct consensus);
	consensus->options = *options;
	consensus->options.compact_after = options->compact_after > 0 ? options->compact_after : DEFAULT_COMPACT_AFTER;
	consensus->options.entries_kept = options->entries_kept > 0 ? options->entries_kept : MOST_ENTRIES_KEPT;
	consensus->options.chunk_size = options->chunk_size > 0 ? options->chunk_size : DEFAULT_CHUNK_SIZE;
	consensus->options.election_timeout_ms = options->election_timeout_ms ?: ELECTION_TIMEOUT_MS;
	consensus->options.guards_off |= libraft_needless_guards;
	consensus->host = *host;
	int r = open_libraft(consensus, err);
	if (r < 0) {
		consensus_free(consensus);
		return r;
	}
	consensus->has_started = true;
	*ret = consensus;
	space_check(consensus);
	consensus_settle(consensus);
	return 0;
}

void consensus_halt(struct consensus *consensus)
{
	if (!consensus->halted)
		raft_close(&consensus->raft, NULL);
	consensus->halted = true;
}

static struct inbound *take_inbound(struct consensus *consensus)
{
	struct inbound *inbound = consensus->inbox;
	DL_DELETE(consensus->inbox, inbound);
	consensus->inbox_size -= inbound->size;
	return inbound;
}

static void inbound_free(struct inbound *inbound)
{
	schema_clear(&peer_message_schema, &inbound->message);
	free(inbound);
}

void consensus_free(struct consensus *consensus)
{
	if (!consensus)
		return;
	consensus_halt(consensus);
	finish_closing(consensus);
	while (consensus->inbox)
		inbound_free(take_inbound(consensus));
	assert(!consensus->is_staging);
	fetch_end(consensus);
	stored_snapshot_clear(&consensus->snapshot);
	array_clear(&consensus->peers);
	array_clear(&consensus->compaction.applied);
	free(consensus);
}

struct peer *consensus_peer(struct consensus *consensus, uint64_t id)
{
	ARRAY_EACH(peer, &consensus->peers)
		if (peer->id == id)
			return peer;
	struct peer *added = ARRAY_ADD(&consensus->peers);
	added->id = id;
	return added;
}

static void tick_libraft(struct consensus *consensus)
{
	if (guard_is_on(consensus, GUARD_PRE_VOTE_AGAIN))
		libraft_pre_vote_if_timed_out(&consensus->raft);
	consensus->tick(&consensus->io);
	raft_set_heartbeat_timeout(&consensus->raft, HEARTBEAT_MS); /* after libraft_make_heartbeat_due */
}

static void deliver_next(struct consensus *consensus)
{
	struct inbound *inbound = take_inbound(consensus);
	if (inbound->is_hang_up)
		failover_begin(consensus, inbound->from);
	else if (failover_admits(consensus, inbound->from, &inbound->message))
		guards_deliver(consensus, inbound->from, &inbound->message);
	inbound_free(inbound);
}

void consensus_settle(struct consensus *consensus)
{
	while (!consensus->halted) {
		guards_check_role(consensus);
		if (io_run_deferred(consensus))
			continue;
		/* A held message blocks all those behind it, which keeps each link's order. */
		if (consensus->inbox && !guards_must_hold(consensus, &consensus->inbox->message)) {
			deliver_next(consensus);
		} else if (failover_takes_turn(consensus)) {
			libraft_expire_election_timer(&consensus->raft);
			tick_libraft(consensus);
		} else {
			return;
		}
	}
}

void consensus_tick(struct consensus *consensus)
{
	space_check(consensus);
	fetch_tick(consensus);
	if (guards_allow_tick(consensus))
		tick_libraft(consensus);
	consensus->failover.wants_to_stand = true; /* while one is under way, it tries again at every tick */
	consensus_settle(consensus);
}

void consensus_stage(struct consensus *consensus, struct staging_job job)
{
	assert(!consensus->is_staging);
	consensus->is_staging = true;
	consensus->staging = job;
	consensus->staging.data = consensus;
	consensus->options.disk->submit_staging(consensus->options.disk, &consensus->staging);
}

static void add_inbound(struct consensus *consensus, const struct inbound *added)
{
	struct inbound *inbound = xmemdup(added, sizeof(*added));
	inbound->size += sizeof(*inbound);
	consensus->inbox_size += inbound->size;
	DL_APPEND(consensus->inbox, inbound);
	consensus_settle(consensus);
}

void consensus_enqueue(struct consensus *consensus, uint64_t from, struct peer_message *message, size_t size)
{
	struct inbound inbound = { from, size, *message };
	*message = (struct peer_message){ 0 };
	add_inbound(consensus, &inbound);
}

/* It waits behind the peer's held messages, which would otherwise make it our leader again. */
void consensus_peer_hung_up(struct consensus *consensus, uint64_t peer)
{
	add_inbound(consensus, &(struct inbound){ peer, .is_hang_up = true });
}

int consensus_receive(struct consensus *consensus, uint64_t from, struct bytes message, struct error *err)
{
	SCOPED(peer_message, decoded);
	int r = message_decode(message, &decoded, err);
	if (r < 0)
		return r;
	size_t size = message.size - back_pressure_correct_inbound(consensus, from, &decoded);
	/* Chunks never reach libraft, so they bypass the inbox. */
	if (decoded.kind == MESSAGE_CHUNK_WANTED)
		fetch_serve(consensus, from, &decoded);
	else if (decoded.kind == MESSAGE_CHUNK)
		fetch_take_chunk(consensus, &decoded);
	else if (consensus->inbox_size <= LARGEST_INBOX)
		consensus_enqueue(consensus, from, &decoded, size);
	return 0;
}

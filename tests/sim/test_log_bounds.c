/*
 * What keeps a log short: back-pressure on slow disks, and snapshots by the cost of replay. Three managers run on model
 * disks. Sizes are a 256th of the real ones, and times are real.
 */
#include "proto/base/log.h"
#include "proto/base/table.h"
#include "store/raft/configuration.h"
#include "store/raft/consensus.h"
#include "store/raft/message.h"
#include "tests/check.h"
#include "tests/sim/model_disk.h"

enum { MANAGERS = 3, CHUNK = 4096, RESERVE = 64 * CHUNK, SYNC_MS = 2, SLOW_SYNC_MS = 3000, SYNCS_A_STAGING = 3 };
enum { LARGE_ENTRY = 2400, SMALL_ENTRY = 8, WRITE_EVERY_MS = 20, WRITING_MS = 30000, NS_A_MS = 1000000 };

struct packet {
	uint64_t from;
	struct bytes bytes;
	struct packet *prev, *next;
};

struct manager {
	uint64_t id;
	struct model_disk disk;
	struct consensus *consensus;
	struct packet *inbox;
	uint64_t applied, loaded; /* its state is the number of entries that it has applied */
	uint64_t sync_ms, synced_ms, staged_ms;
	size_t jobs_syncing;
	size_t longest_log, bytes_received;
};

static struct trio {
	struct manager managers[MANAGERS];
	uint64_t now_ms, cpu_ns;
	uint64_t apply_ns, written, pauses;
	size_t compact_after, state_size;
	bool ignores_fullness; /* as a leader of release 1.0.0 does */
} cluster;

#define MANAGERS_EACH(manager)                                                                                         \
	for (struct manager *manager = cluster.managers; manager < cluster.managers + MANAGERS; manager++)

static uint64_t host_now_ms(void *data)
{
	return cluster.now_ms;
}

static bool host_can_send(void *data, uint64_t peer)
{
	return cluster.managers[peer - 1].consensus != NULL;
}

static void host_send(void *data, uint64_t peer, struct bytes bytes)
{
	SCOPED(peer_message, message);
	assert_works(message_decode(bytes, &message, &err));
	message.is_full &= !cluster.ignores_fullness;
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&peer_message_schema, &message, &packed);
	struct packet *packet = NEW(struct packet);
	*packet = (struct packet){ ((struct manager *)data)->id, bytes_copy(buffer_view(&packed)) };
	DL_APPEND(cluster.managers[peer - 1].inbox, packet);
}

static void host_apply(void *data, uint64_t index, struct bytes entry)
{
	struct manager *manager = data;
	assert_int_equal(load_u64(entry.data), manager->applied++);
	cluster.cpu_ns += cluster.apply_ns;
}

static void host_save(void *data, size_t chunk_size, chunk_sink *sink, void *sink_data)
{
	uint8_t chunk[CHUNK] = { 0 };
	store_u64(chunk, ((struct manager *)data)->applied);
	for (size_t saved = 0; saved < cluster.state_size; saved += CHUNK)
		sink(sink_data, (struct bytes){ chunk, CHUNK });
}

static int host_load(void *data, struct bytes chunk, bool is_last, struct error *err)
{
	((struct manager *)data)->loaded = load_u64(chunk.data);
	return 0;
}

static void host_adopt(void *data, uint64_t index)
{
	struct manager *manager = data;
	manager->applied = manager->loaded;
}

static void host_unload(void *data)
{
}

static void host_fail(void *data, const char *reason)
{
	fail_msg("%s", reason);
}

static uint64_t cpu_ns(void)
{
	return cluster.cpu_ns;
}

static void count_pause(void)
{
	cluster.pauses++;
}

static void start(struct manager *manager)
{
	struct consensus_options options = { .id = manager->id,
					     .address = "here",
					     .disk = &manager->disk.disk,
					     .seed = manager->id,
					     .compact_after = cluster.compact_after,
					     .entries_kept = 8,
					     .chunk_size = CHUNK,
					     .cpu_ns = cpu_ns,
					     .while_loading = count_pause };
	struct consensus_host host = { .data = manager,
				       .now_ms = host_now_ms,
				       .can_send = host_can_send,
				       .send = host_send,
				       .apply = host_apply,
				       .save = host_save,
				       .load = host_load,
				       .adopt = host_adopt,
				       .unload = host_unload,
				       .fail = host_fail };
	manager->applied = manager->loaded = 0;
	assert_works(consensus_start(&options, &host, &manager->consensus, &err));
}

static void receive(struct manager *manager)
{
	while (manager->inbox) {
		AUTO_FREE struct packet *packet = manager->inbox;
		DL_DELETE(manager->inbox, packet);
		manager->bytes_received += packet->bytes.size;
		if (manager->consensus)
			assert_works(consensus_receive(manager->consensus, packet->from, packet->bytes, &err));
		bytes_clear(&packet->bytes);
	}
}

static void stop(struct manager *manager)
{
	consensus_halt(manager->consensus);
	while (manager->disk.pending)
		model_disk_finish(&manager->disk);
	if (manager->disk.staging_job)
		model_disk_finish_staging(&manager->disk);
	consensus_free(TAKE(manager->consensus));
	manager->jobs_syncing = manager->staged_ms = 0;
	receive(manager);
}

/* One sync serves the jobs that were waiting when it began. */
static void run_disk(struct manager *manager)
{
	for (; manager->jobs_syncing > 0 && cluster.now_ms >= manager->synced_ms; manager->jobs_syncing--)
		model_disk_finish(&manager->disk);
	if (manager->jobs_syncing == 0) {
		const struct disk_job *job;
		DL_COUNT(manager->disk.pending, job, manager->jobs_syncing);
		manager->synced_ms = cluster.now_ms + manager->sync_ms;
	}
	if (manager->disk.staging_job && manager->staged_ms == 0)
		manager->staged_ms = cluster.now_ms + SYNCS_A_STAGING * manager->sync_ms;
	if (manager->disk.staging_job && cluster.now_ms >= manager->staged_ms) {
		manager->staged_ms = 0;
		model_disk_finish_staging(&manager->disk);
	}
}

/* What is on the disk and what waits for it. libraft has all of that in memory too. */
static size_t log_size(const struct manager *manager)
{
	size_t size = 0;
	ARRAY_EACH(entry, &manager->disk.durable.entries)
		size += entry->data.size;
	for (const struct disk_job *job = manager->disk.pending; job; job = job->next)
		ARRAY_EACH(entry, &job->entries)
			size += entry->data.size;
	return size;
}

static void pass_time(uint64_t ms)
{
	for (uint64_t until_ms = cluster.now_ms + ms; cluster.now_ms < until_ms; cluster.now_ms++) {
		MANAGERS_EACH(manager)
		{
			if (!manager->consensus)
				continue;
			receive(manager);
			manager->longest_log = MAX(manager->longest_log, log_size(manager));
			run_disk(manager);
			if (cluster.now_ms % CONSENSUS_TICK_MS == 0)
				consensus_tick(manager->consensus);
			consensus_announce(manager->consensus);
		}
	}
}

static struct manager *find(bool leads)
{
	MANAGERS_EACH(manager)
	if (manager->consensus && consensus_status(manager->consensus).leads == leads)
		return manager;
	fail_msg("there is no %s", leads ? "leader" : "follower");
	abort();
}

/* Returns how many writes the leader had no room for when they came. */
static unsigned write_for(uint64_t ms, size_t size)
{
	unsigned delayed = 0;
	for (uint64_t i = 0; i < ms / WRITE_EVERY_MS; i++, pass_time(WRITE_EVERY_MS)) {
		if (!consensus_is_idle(find(true)->consensus)) {
			delayed++;
			continue;
		}
		struct bytes entry = { xcalloc(1, size), size };
		store_u64(entry.data, cluster.written++);
		consensus_propose(find(true)->consensus, entry);
	}
	return delayed;
}

static void cluster_start(size_t compact_after, size_t state_size)
{
	cluster = (struct trio){ .compact_after = compact_after, .state_size = state_size };
	struct raft_server voters[] = { { 1, "1", RAFT_VOTER }, { 2, "2", RAFT_VOTER }, { 3, "3", RAFT_VOTER } };
	AUTO(bytes_clear) struct bytes members = configuration_encode(&(struct raft_configuration){ voters, MANAGERS });
	struct log_entry first = { 1, RAFT_CHANGE, members };
	MANAGERS_EACH(manager)
	{
		*manager = (struct manager){ .id = (uint64_t)(manager - cluster.managers) + 1, .sync_ms = SYNC_MS };
		model_disk_init(&manager->disk);
		struct disk *disk = &manager->disk.disk;
		assert_works(disk->write_vote(disk, 1, 0, &err));
		assert_works(disk->write_now(disk, &(struct disk_job){ JOB_APPEND, 1, { &first, 1 } }, &err));
		start(manager);
	}
	pass_time(5 * ELECTION_TIMEOUT_MS);
}

static int cluster_stop(void **state)
{
	MANAGERS_EACH(manager)
	{
		stop(manager);
		model_disk_clear(&manager->disk);
	}
	return 0;
}

/* Rewrites a small state 900 times over, and then gives the slow manager time to catch up. */
static unsigned write_past(struct manager *slow)
{
	uint64_t term = consensus_status(slow->consensus).term;
	slow->sync_ms = SLOW_SYNC_MS;
	unsigned delayed = write_for(WRITING_MS, LARGE_ENTRY);
	pass_time(20 * SLOW_SYNC_MS);
	MANAGERS_EACH(manager)
	{
		assert_in_range(manager->longest_log, 1, RESERVE);
		assert_int_equal(manager->applied, cluster.written);
		assert_int_equal(consensus_status(manager->consensus).term, term);
	}
	return delayed;
}

static void a_slow_follower_stays_small_and_delays_nobody(void **state)
{
	cluster_start(CHUNK, CHUNK);
	struct manager *slow = find(false);
	assert_int_equal(write_past(slow), 0);
	assert_in_range(slow->bytes_received, 1, cluster.written * LARGE_ENTRY / 4);
}

static void it_does_so_under_a_leader_that_sends_all_the_same(void **state)
{
	cluster_start(CHUNK, CHUNK);
	cluster.ignores_fullness = true;
	assert_int_equal(write_past(find(false)), 0);
}

/* The leader still has the entries that it lacks, so it is the follower's word that holds them back. */
static void a_full_follower_is_sent_no_entries(void **state)
{
	cluster_start(SIZE_MAX / 2, CHUNK);
	struct manager *slow = find(false);
	slow->sync_ms = SLOW_SYNC_MS;
	assert_int_equal(write_for(WRITING_MS, LARGE_ENTRY), 0);
	assert_in_range(slow->bytes_received, 1, cluster.written * LARGE_ENTRY / 4);
	slow->sync_ms = SYNC_MS;
	pass_time(3 * SLOW_SYNC_MS);
	assert_int_equal(slow->applied, cluster.written);
}

static void a_slow_leader_stays_small(void **state)
{
	cluster_start(CHUNK, CHUNK);
	write_past(find(true));
}

static uint64_t entries_replayed_by_restart(struct manager *manager)
{
	stop(manager);
	cluster.pauses = 0;
	start(manager);
	/* It has heard from nobody, and only the last entry may be uncommitted. */
	assert_in_range(manager->applied, cluster.written - 1, cluster.written);
	assert_true(cluster.pauses >= manager->applied - manager->loaded);
	return manager->applied - manager->loaded;
}

static void small_entries_are_compacted_only_if_they_are_dear(void **state)
{
	cluster_start(SIZE_MAX / 2, CHUNK);
	write_for(5000, SMALL_ENTRY);
	assert_int_equal(entries_replayed_by_restart(find(false)), cluster.written - 1);
	cluster.apply_ns = 100 * NS_A_MS;
	write_for(5000, SMALL_ENTRY);
	assert_in_range(entries_replayed_by_restart(find(false)), 0, 2000 / 100 + 1);
}

static void a_large_snapshot_leaves_entries_for_a_restarted_follower(void **state)
{
	cluster_start(CHUNK, 64 * CHUNK);
	write_for(2000, SMALL_ENTRY);
	struct manager *leader = find(true);
	uint64_t first = leader->disk.durable.snapshot.index;
	while (leader->disk.durable.snapshot.index == first)
		write_for(WRITE_EVERY_MS, SMALL_ENTRY);
	uint64_t kept = leader->disk.durable.snapshot.index - leader->disk.durable.first_index;
	assert_in_range(kept, 200, 64 * CHUNK / 8 / 128);
}

int main(void)
{
	log_silence();
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_slow_follower_stays_small_and_delays_nobody, cluster_stop),
		cmocka_unit_test_teardown(it_does_so_under_a_leader_that_sends_all_the_same, cluster_stop),
		cmocka_unit_test_teardown(a_full_follower_is_sent_no_entries, cluster_stop),
		cmocka_unit_test_teardown(a_slow_leader_stays_small, cluster_stop),
		cmocka_unit_test_teardown(small_entries_are_compacted_only_if_they_are_dear, cluster_stop),
		cmocka_unit_test_teardown(a_large_snapshot_leaves_entries_for_a_restarted_follower, cluster_stop),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

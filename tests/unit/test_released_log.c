/* A log that release 1.0.0 recorded must replay to the same answers and states. Its README describes the file. */
#include <stdio.h>
#include <xxhash.h>

#include "proto/base/files.h"
#include "proto/base/units.h"
#include "store/apply/commands.h"
#include "store/state/snapshot.h"
#include "tests/check.h"

#define LOG_PATH "tests/data/log-1.0.0/log.xz"
enum { RECORDED_CLUSTERS = 7, RESTORE_EVERY = 10, RAISE_EVERY = 120, ENTRIES_AFTER_RAISE = 40 };

/* An entry, and what 1.0.0 made of it. */
struct recorded_entry {
	unsigned cluster;
	uint64_t index;
	struct bytes packed; /* points into `file` */
	uint32_t answers_hash, snapshot_hash;
};

static struct buffer file;
static ARRAY(struct recorded_entry) recording;

static bool begins_a_cluster(struct bytes packed)
{
	SCOPED(entry, entry);
	assert_works(schema_unpack(&entry_schema, packed, &entry, &err));
	return entry.seed == 1;
}

static int read_recording(void **unused)
{
	FILE *xz = must_have(popen("xz -dc " LOG_PATH, "r"));
	assert_works(file_read_fd(fileno(xz), LOG_PATH, 16 * MIB, &file, &err));
	assert_int_equal(pclose(xz), 0);
	struct recorded_entry next = { 0 };
	for (uint8_t *at = file.data; at < file.data + file.size; at += next.packed.size + 12) {
		next.packed = (struct bytes){ at + 4, load_u32(at) };
		next.answers_hash = load_u32(at + 4 + next.packed.size);
		next.snapshot_hash = load_u32(at + 8 + next.packed.size);
		bool is_first = begins_a_cluster(next.packed);
		next.cluster += is_first;
		next.index = is_first ? 1 : next.index + 1;
		ARRAY_PUSH(&recording, next);
	}
	assert_int_equal(next.cluster, RECORDED_CLUSTERS);
	return 0;
}

static int free_recording(void **unused)
{
	array_clear(&recording);
	buffer_clear(&file);
	return 0;
}

static uint32_t hash_of(const struct buffer *buffer)
{
	return (uint32_t)XXH64(buffer->data, buffer->size, 0);
}

static void fail_at(const struct recorded_entry *recorded, const char *what, const char *answers)
{
	SCOPED(entry, entry);
	assert_works(schema_unpack(&entry_schema, recorded->packed, &entry, &err));
	AUTO_BUFFER struct buffer ops = { 0 };
	ARRAY_EACH(command, &entry.commands)
		buffer_printf(&ops, " %u", command->op);
	fail_msg("cluster %u, entry %" PRIu64 ", with the commands%s: %s from 1.0.0's\n%s", recorded->cluster,
		 recorded->index, buffer_text(&ops), what, answers);
}

static void note_answer(void *answers, uint64_t id, const struct outcome *outcome)
{
	buffer_printf(answers, "%u %s\n", outcome->status, text_or(outcome->message, ""));
}

/* Applies the entry and checks its answers. The first entry of a cluster empties the state. */
static void replay(struct state *state, const struct recorded_entry *recorded)
{
	if (recorded->index == 1)
		state_clear(state);
	AUTO_BUFFER struct buffer answers = { 0 };
	assert_works(state_apply(state, recorded->index, recorded->packed, note_answer, &answers, &err));
	if (hash_of(&answers) != recorded->answers_hash)
		fail_at(recorded, "these answers differ", buffer_text(&answers));
}

static void save_and_compare(const struct state *state, const struct recorded_entry *recorded, struct buffer *out)
{
	state_save(state, out);
	if (hash_of(out) != recorded->snapshot_hash)
		fail_at(recorded, "the snapshot differs", "");
}

static void every_entry_gives_the_same_snapshot(void **unused)
{
	AUTO(state_clear) struct state state = { 0 };
	ARRAY_EACH(recorded, &recording) {
		AUTO_BUFFER struct buffer snapshot = { 0 };
		replay(&state, recorded);
		save_and_compare(&state, recorded, &snapshot);
	}
}

/* Indexes are rebuilt from a snapshot, so this finds one whose order or content depends on how it came about. */
static void a_manager_that_restarts_from_snapshots_agrees(void **unused)
{
	AUTO(state_clear) struct state state = { 0 };
	ARRAY_EACH(recorded, &recording) {
		replay(&state, recorded);
		if (recorded->index % RESTORE_EVERY != 0)
			continue;
		AUTO_BUFFER struct buffer snapshot = { 0 };
		save_and_compare(&state, recorded, &snapshot);
		assert_works(state_restore(&state, recorded->index, buffer_view(&snapshot), &err));
	}
}

/* Returns the snapshot's format. */
static uint32_t restart_from_snapshot(struct state *state, const struct state *from)
{
	AUTO_BUFFER struct buffer snapshot = { 0 };
	state_save(from, &snapshot);
	assert_works(state_restore(state, from->index, buffer_view(&snapshot), &err));
	return load_u32(snapshot.data);
}

static void raise_version(struct state *state)
{
	SCOPED(outcome, outcome);
	state_run(state, UINT64_MAX, OP_VERSION_RAISE, &(struct version_raise){ CLUSTER_VERSION },
		  UINT64_C(1800000000000), &outcome);
	assert_int_equal(outcome.status, STATUS_OK);
	assert_int_equal(state->cluster.version, CLUSTER_VERSION);
}

static void assert_alike(const struct state *a, const struct state *b, const struct recorded_entry *raised_after)
{
	AUTO_BUFFER struct buffer of_a = { 0 }, of_b = { 0 };
	state_save(a, &of_a);
	state_save(b, &of_b);
	if (!bytes_equal(buffer_view(&of_a), buffer_view(&of_b)))
		fail_msg("cluster %u, raised after entry %" PRIu64 ": two managers differ %" PRIu64 " entries later",
			 raised_after->cluster, raised_after->index, a->index - raised_after->index - 1);
}

/* One manager has applied the whole log. The other starts from a snapshot just before the raise, and often after. */
static void raise_after(const struct recorded_entry *last)
{
	AUTO(state_clear) struct state steady = { 0 }, restarted = { 0 };
	for (const struct recorded_entry *recorded = last + 1 - last->index; recorded <= last; recorded++)
		replay(&steady, recorded);
	assert_int_equal(restart_from_snapshot(&restarted, &steady), 1);
	raise_version(&steady);
	raise_version(&restarted);
	assert_alike(&steady, &restarted, last);

	const struct recorded_entry *end = MIN(last + ENTRIES_AFTER_RAISE, recording.items + recording.count - 1);
	for (const struct recorded_entry *next = last + 1; next <= end && next->cluster == last->cluster; next++) {
		if (next->index % RESTORE_EVERY == 1) {
			assert_int_equal(restart_from_snapshot(&restarted, &restarted), SNAPSHOT_FORMAT);
			assert_alike(&steady, &restarted, last);
		}
		assert_works(state_apply(&steady, steady.index + 1, next->packed, NULL, NULL, &err));
		assert_works(state_apply(&restarted, restarted.index + 1, next->packed, NULL, NULL, &err));
	}
	assert_alike(&steady, &restarted, last);
}

static void every_manager_migrates_to_the_same_state(void **unused)
{
	ARRAY_EACH(recorded, &recording)
		if (recorded->index % RAISE_EVERY == 0)
			raise_after(recorded);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_entry_gives_the_same_snapshot),
		cmocka_unit_test(a_manager_that_restarts_from_snapshots_agrees),
		cmocka_unit_test(every_manager_migrates_to_the_same_state),
	};
	return cmocka_run_group_tests_name("released log", tests, read_recording, free_recording);
}

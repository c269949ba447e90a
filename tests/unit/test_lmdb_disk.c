#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/units.h"
#include "store/log/lmdb_disk.h"
#include "store/log/lmdb_file.h"
#include "tests/check.h"

#define DISK_TEST(test) cmocka_unit_test_setup_teardown(test, make_disk, remove_disk)

static char *directory, *log_path;
static struct disk *disk;
static struct disk_image image;
static struct buffer snapshot_data;
static id_array done_order;

static int make_disk(void **unused)
{
	directory = must_have(mkdtemp(xasprintf("%s/paddock-test-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"))));
	log_path = xasprintf("%s/log.mdb", directory);
	return lmdb_disk_open(uv_default_loop(), directory, true, &disk, &(struct error){ "" });
}

static int remove_disk(void **unused)
{
	lmdb_disk_close(&disk);
	disk_image_clear(&image);
	buffer_clear(&snapshot_data);
	array_clear(&done_order);
	directory_remove(directory);
	free(directory);
	free(log_path);
	return 0;
}

static int keep_chunk(void *unused, struct bytes chunk, bool is_last, struct error *err)
{
	buffer_add(&snapshot_data, chunk.data, chunk.size);
	return 0;
}

static int reopen(struct error *err)
{
	lmdb_disk_close(&disk);
	disk_image_clear(&image);
	buffer_clear(&snapshot_data);
	int r = lmdb_disk_open(uv_default_loop(), directory, false, &disk, err);
	if (r == 0)
		r = disk->load(disk, &image, err);
	return r < 0 ? r : disk_read_snapshot(disk, &image.snapshot, keep_chunk, NULL, err);
}

static char *path_of(const char *name)
{
	return xasprintf("%s/%s", directory, name);
}

static bool has_file(const char *name)
{
	AUTO_FREE char *path = path_of(name);
	return file_exists(path);
}

static void give_words(void *text, chunk_sink *sink, void *sink_data)
{
	for (uint8_t *at = text; *at; at += strcspn((char *)at + 1, " ") + 1)
		sink(sink_data, (struct bytes){ at, strcspn((char *)at + 1, " ") + 1 });
}

/* Each word is a chunk. */
static void store_snapshot(enum disk_job_kind kind, uint64_t index, const char *text)
{
	struct staging_job staging = { give_words, (char *)text };
	assert_works(disk->stage_now(disk, &staging, &err));
	struct disk_job job = { kind, index - 1,
				.snapshot = { .index = index,
					      .term = 1,
					      .configuration_index = 1,
					      .configuration = { (uint8_t *)"c", 1 },
					      .digest = staging.digest } };
	assert_works(disk->write_now(disk, &job, &err));
}

static void append(uint64_t index, const char *text)
{
	struct log_entry entry = { 1, 1, { (uint8_t *)text, strlen(text) } };
	assert_works(disk->write_now(disk, &(struct disk_job){ JOB_APPEND, index, { &entry, 1 } }, &err));
}

static void note_done(struct disk_job *job, int code, const struct error *err)
{
	assert_int_equal(code, 0);
	ARRAY_PUSH(&done_order, job->kind);
}

static void jobs_finish_in_order_and_survive_a_restart(void **state)
{
	struct log_entry old[] = { { 1, 1, { (uint8_t *)"a", 1 } }, { 1, 1, { (uint8_t *)"b", 1 } } },
			 new = { 2, 2, { (uint8_t *)"c", 1 } };
	struct disk_job jobs[] = { { JOB_APPEND, 1, { old, 2 }, .done = note_done },
				   { JOB_TRUNCATE, 2, .done = note_done },
				   { JOB_APPEND, 2, { &new, 1 }, .done = note_done } };
	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		disk->submit(disk, &jobs[i]);
	assert_int_equal(done_order.count, 0);
	assert_works(disk->write_vote(disk, 5, 9, &err));
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	assert_memory_equal(done_order.items, ((uint64_t[]){ JOB_APPEND, JOB_TRUNCATE, JOB_APPEND }),
			    3 * sizeof(uint64_t));
	assert_works(reopen(&err));
	assert_true(image.term == 5 && image.voted_for == 9 && image.first_index == 1 && image.entries.count == 2);
	assert_true(image.entries.items[1].term == 2 && image.entries.items[1].type == 2 &&
		    bytes_equal(image.entries.items[1].data, new.data));
}

static void a_snapshot_compacts_and_an_install_replaces_the_log(void **state)
{
	for (uint64_t index = 1; index <= 6; index++)
		append(index, "entry");
	store_snapshot(JOB_SNAPSHOT, 5, "one two three");
	assert_works(reopen(&err));
	assert_true(image.first_index == 4 && image.entries.count == 3 && image.snapshot.index == 5);
	assert_string_equal(buffer_text(&snapshot_data), "one two three");

	store_snapshot(JOB_INSTALL, 50, "small");
	append(51, "next");
	assert_works(reopen(&err));
	assert_true(image.first_index == 51 && image.entries.count == 1);
	assert_string_equal(buffer_text(&snapshot_data), "small");
	assert_true(has_file("snapshot-50.mdb") && !has_file("snapshot-5.mdb"));
}

static int staging_code;

static void note_staged(struct staging_job *job, int code, const struct error *err)
{
	staging_code = code;
}

static void a_staged_snapshot_holds_memory_as_it_was_and_counts_only_once_adopted(void **state)
{
	store_snapshot(JOB_INSTALL, 5, "old");
	char text[] = "as it was";
	struct staging_job staging = { give_words, text, .done = note_staged };
	for (int adopts = 0; adopts < 2; adopts++) {
		text[0] = 'a';
		disk->submit_staging(disk, &staging);
		text[0] = 'X';
		uv_run(uv_default_loop(), UV_RUN_DEFAULT);
		assert_int_equal(staging_code, 0);
		struct disk_job job = { JOB_INSTALL, .snapshot = { 9, 1, .digest = staging.digest },
					.done = note_done };
		if (adopts)
			disk->submit(disk, &job);
		uv_run(uv_default_loop(), UV_RUN_DEFAULT);
		assert_int_equal(has_file("snapshot-5.mdb"), !adopts);
		assert_works(reopen(&err));
		assert_string_equal(buffer_text(&snapshot_data), adopts ? "as it was" : "old");
		assert_false(has_file("draft.mdb"));
	}
}

static void die_half_way(void *unused, chunk_sink *sink, void *sink_data)
{
	give_words("half of it", sink, sink_data);
	raise(SIGKILL);
}

static void a_killed_snapshot_writer_is_an_error_and_leaves_nothing(void **state)
{
	struct staging_job staging = { die_half_way, .done = note_staged };
	disk->submit_staging(disk, &staging);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	assert_int_equal(staging_code, -EIO);
	assert_false(has_file("draft.mdb"));
}

static void flip_a_byte_of(const char *name, const char *text)
{
	AUTO_FREE char *path = path_of(name);
	AUTO_BUFFER struct buffer file = { 0 };
	assert_works(file_read(path, 64 * MIB, &file, &err));
	uint8_t *at = file.data;
	while ((at = memmem(at, file.size - (size_t)(at - file.data), text, strlen(text))))
		*at ^= 1;
	assert_works(file_replace(path, buffer_view(&file), &err));
}

static void a_changed_entry_is_named(void **state)
{
	append(1, "first");
	append(2, "the second entry");
	flip_a_byte_of("log.mdb", "second entry");
	assert_refused(reopen(&err),
		       "log.mdb is damaged: the checksum of record l2 does not match; remove this manager");
}

static void a_changed_snapshot_is_named(void **state)
{
	store_snapshot(JOB_INSTALL, 5, "all the state");
	flip_a_byte_of("snapshot-5.mdb", " state");
	assert_refused(reopen(&err), "snapshot-5.mdb is damaged: the checksum of record c2 does not match");
}

static void another_snapshots_file_is_not_taken_for_it(void **state)
{
	AUTO_FREE char *first = path_of("snapshot-5.mdb");
	AUTO_FREE char *second = path_of("snapshot-6.mdb");
	AUTO_BUFFER struct buffer file = { 0 };
	store_snapshot(JOB_INSTALL, 5, "state five");
	assert_works(file_read(first, MIB, &file, &err));
	store_snapshot(JOB_INSTALL, 6, "state six!");
	assert_works(file_replace(second, buffer_view(&file), &err));
	assert_refused(reopen(&err), "it is not the one that the log names");
}

static struct snapshot_digest digest_of_all_that_was_read(void)
{
	struct snapshot_digest all = { image.term, image.voted_for, image.first_index };
	digest_add(&all, buffer_view(&snapshot_data));
	ARRAY_EACH(entry, &image.entries)
		digest_add(&all, entry->data);
	return all;
}

/* Returns whether the damage was noticed. Bytes that are not in use may change with no harm. */
static bool open_damaged(const char *name, struct bytes content, const struct snapshot_digest *expected)
{
	AUTO_FREE char *path = path_of(name);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
	int ends[2];
	assert_true(file_write_all(fd, content.data, content.size) == 0 && ftruncate(fd, (off_t)content.size) == 0);
	assert_int_equal(pipe(ends), 0);
	pid_t child = fork();
	if (child == 0) {
		struct error err;
		dup2(ends[1], STDERR_FILENO);
		if (reopen(&err) < 0)
			_exit(dprintf(STDERR_FILENO, "%s", err.message) > 0);
		struct snapshot_digest found = digest_of_all_that_was_read();
		_exit(digest_equal(&found, expected) ? 0 : 2);
	}
	close(ends[1]);
	AUTO_BUFFER struct buffer said = { 0 };
	assert_works(file_read_fd(ends[0], "the pipe", MIB, &said, &err));
	close(ends[0]);
	int status;
	waitpid(child, &status, 0);
	AUTO_FREE char *sentence = xasprintf("%s is damaged: ", name);
	if (status != 0 && (!WIFEXITED(status) || WEXITSTATUS(status) != 1 ||
			    !strstr(buffer_text(&said), DAMAGE_REMEDY) || !strstr(buffer_text(&said), sentence)))
		fail_msg("damage to %s gave wait status %#x and \"%s\"", name, status, buffer_text(&said));
	return status != 0;
}

static void damage_everywhere(const char *name, const struct snapshot_digest *expected)
{
	/* LMDB's two headers take this much of their pages. */
	enum { HEADER_SIZE = 152, USUAL_FLIPS = 150 };
	AUTO_FREE char *path = path_of(name);
	AUTO_BUFFER struct buffer file = { 0 };
	assert_works(file_read(path, MIB, &file, &err));
	size_t page = (size_t)getpagesize(), pages = MAX(file.size / page, 1), noticed = 0;
	for (size_t size = 0; size < file.size; size += page)
		noticed += open_damaged(name, (struct bytes){ file.data, size }, expected);
	assert_true(noticed >= 3);

	/* Which header is the newer hangs on the low byte of its last field. */
	for (size_t at = HEADER_SIZE - 8; at < 2 * page; at += page) {
		for (int bit = 0; bit < 8; bit++) {
			file.data[at] ^= 1 << bit;
			open_damaged(name, buffer_view(&file), expected);
			file.data[at] ^= 1 << bit;
		}
	}
	uint64_t flips = strtoull(text_or(getenv("DAMAGE_FLIPS"), "0"), NULL, 10) + USUAL_FLIPS;
	noticed = 0;
	for (uint64_t seed = 1; flips > 0; flips--) {
		/* A page's structure is at its start, and its records are at its end. */
		size_t within = id_next(&seed) % 3 == 0 ? page - 1 - id_next(&seed) % 256 : id_next(&seed) % 32;
		size_t at = id_next(&seed) % pages * page + within;
		if (id_next(&seed) % 3 == 0)
			at = at / page % 2 * page + id_next(&seed) % HEADER_SIZE;
		uint8_t bits = (uint8_t)(id_next(&seed) % 2 == 0 ? 1u << id_next(&seed) % 8 : 0xff);
		file.data[at] ^= bits;
		noticed += open_damaged(name, buffer_view(&file), expected);
		file.data[at] ^= bits;
	}
	assert_true(noticed >= 10);
	assert_false(open_damaged(name, buffer_view(&file), expected));
}

/* DAMAGE_FLIPS=N tries that many more in each file. */
static void damage_is_named_or_harmless_wherever_it_falls(void **state)
{
	for (uint64_t index = 1; index <= 40; index++) {
		AUTO_FREE char *text = xasprintf("%*" PRIu64, index == 30 ? 6000 : 200, index);
		append(index, text);
		if (index == 10)
			store_snapshot(JOB_SNAPSHOT, 8, "a state in five chunks");
		if (index % 10 == 0)
			assert_works(disk->write_vote(disk, index, index + 1, &err));
	}
	assert_works(reopen(&err));
	lmdb_disk_close(&disk);
	struct snapshot_digest expected = digest_of_all_that_was_read();
	damage_everywhere("log.mdb", &expected);
	damage_everywhere("vote.mdb", &expected);
	damage_everywhere("snapshot-8.mdb", &expected);
}

static void a_missing_vote_is_not_started_afresh(void **state)
{
	AUTO_FREE char *path = xasprintf("%s/vote.mdb", directory);
	unlink(path);
	assert_refused(reopen(&err), "vote.mdb is damaged: it is missing");
}

static void a_newer_format_is_refused_and_left_alone(void **state)
{
	lmdb_disk_close(&disk);
	struct lmdb_file *file = NULL;
	struct error why;
	assert_works(lmdb_file_open(log_path, 0, &file, &err));
	struct lmdb_txn txn = lmdb_begin(file, true, &why);
	lmdb_put(&txn, 'f', 0, (struct bytes){ (uint8_t[]){ 0, 0, 0, 2 }, 4 }, (struct bytes){ 0 });
	assert_int_equal(lmdb_end(&txn), 0);
	lmdb_file_close(file);
	AUTO_BUFFER struct buffer before = { 0 };
	AUTO_BUFFER struct buffer after = { 0 };
	assert_works(file_read(log_path, MIB, &before, &err));
	assert_refused(reopen(&err), "the Raft log has format 2");
	assert_works(file_read(log_path, MIB, &after, &err));
	assert_true(bytes_equal(buffer_view(&before), buffer_view(&after)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DISK_TEST(jobs_finish_in_order_and_survive_a_restart),
		DISK_TEST(a_snapshot_compacts_and_an_install_replaces_the_log),
		DISK_TEST(a_staged_snapshot_holds_memory_as_it_was_and_counts_only_once_adopted),
		DISK_TEST(a_killed_snapshot_writer_is_an_error_and_leaves_nothing),
		DISK_TEST(a_changed_entry_is_named),
		DISK_TEST(a_changed_snapshot_is_named),
		DISK_TEST(another_snapshots_file_is_not_taken_for_it),
		DISK_TEST(damage_is_named_or_harmless_wherever_it_falls),
		DISK_TEST(a_missing_vote_is_not_started_afresh),
		DISK_TEST(a_newer_format_is_refused_and_left_alone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

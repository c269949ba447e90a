#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/units.h"
#include "store/log/lmdb_disk.h"
#include "store/log/lmdb_file.h"
#include "tests/check.h"

#define DISK_TEST(test) cmocka_unit_test_setup_teardown(test, make_disk, remove_disk)

static char *directory, *log_path;
static struct disk *disk;
static struct disk_image image;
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
	array_clear(&done_order);
	directory_remove(directory);
	free(directory);
	free(log_path);
	return 0;
}

static int reopen(struct error *err)
{
	lmdb_disk_close(&disk);
	disk_image_clear(&image);
	int r = lmdb_disk_open(uv_default_loop(), directory, false, &disk, err);
	return r < 0 ? r : disk->load(disk, &image, err);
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
	AUTO(bytes_clear) struct bytes large = { xcalloc(1, 17 * MIB + 5), 17 * MIB + 5 };
	for (size_t i = 0; i < large.size; i += 4093)
		large.data[i] = (uint8_t)i;
	assert_works(disk->write_now(
		disk, &(struct disk_job){ JOB_SNAPSHOT, 4, .snapshot = { 5, 1, 1, { (uint8_t *)"c", 1 }, large } },
		&err));
	assert_works(reopen(&err));
	assert_true(image.first_index == 4 && image.entries.count == 3 && image.snapshot.index == 5);
	assert_true(bytes_equal(image.snapshot.data, large));

	struct bytes small = { (uint8_t *)"small", 5 };
	assert_works(
		disk->write_now(disk, &(struct disk_job){ JOB_INSTALL, .snapshot = { 50, 3, .data = small } }, &err));
	append(51, "next");
	assert_works(reopen(&err));
	assert_true(image.first_index == 51 && image.entries.count == 1 && bytes_equal(image.snapshot.data, small));
}

static void flip_a_byte_of(const char *text)
{
	AUTO_BUFFER struct buffer file = { 0 };
	assert_works(file_read(log_path, 64 * MIB, &file, &err));
	uint8_t *at = file.data;
	while ((at = memmem(at, file.size - (size_t)(at - file.data), text, strlen(text))))
		*at ^= 1;
	assert_works(file_replace(log_path, buffer_view(&file), &err));
}

static void a_changed_entry_is_named(void **state)
{
	append(1, "first");
	append(2, "the second entry");
	flip_a_byte_of("second entry");
	assert_refused(reopen(&err),
		       "log.mdb is damaged: the checksum of record l2 does not match; remove this manager");
}

static void a_changed_snapshot_is_named(void **state)
{
	assert_works(disk->write_now(
		disk,
		&(struct disk_job){ JOB_INSTALL, .snapshot = { 5, 1, .data = { (uint8_t *)"all the state", 13 } } },
		&err));
	flip_a_byte_of("the state");
	assert_refused(reopen(&err), "log.mdb is damaged");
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
	assert_works(lmdb_file_open(log_path, false, &file, &err));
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
		DISK_TEST(a_changed_entry_is_named),
		DISK_TEST(a_changed_snapshot_is_named),
		DISK_TEST(a_missing_vote_is_not_started_afresh),
		DISK_TEST(a_newer_format_is_refused_and_left_alone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

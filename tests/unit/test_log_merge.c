/* Merging logs into pages. The chunks come from real files, through the agent's own reader. */
#include <stdio.h>

#include "agent/observe/logs.h"
#include "proto/base/files.h"
#include "proto/base/units.h"
#include "proto/messages/log_merge.h"
#include "tests/check.h"

#define MERGE_TEST(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)
#define FIRST_NS UINT64_C(1700000000000000000)

struct written {
	uint64_t task, wall_ns;
	size_t number;
	bool is_wanted;
};

static char *root;
static ARRAY(struct written) written;
static struct log_page_request request;
static struct buffer shown; /* "TASK:NUMBER " for each line */
static size_t fetches, pages, misses;
static uint64_t unreachable; /* a task whose chunks cannot be had */
static unsigned seed;

static int make_root(void **unused)
{
	root = must_have(mkdtemp(xasprintf("%s/paddock-test-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"))));
	fetches = pages = misses = unreachable = 0;
	return 0;
}

static int remove_root(void **unused)
{
	directory_remove(root);
	free(root);
	array_clear(&written);
	buffer_clear(&shown);
	schema_clear(&log_page_request_schema, &request);
	return 0;
}

static size_t random_below(size_t bound)
{
	return (size_t)rand_r(&seed) % bound;
}

/* Appends lines of about `width` bytes. Each is up to `gap_ns` after the last, so with 1 they all share a time. */
static void write_lines(uint64_t task, uint32_t file, size_t count, int width, uint64_t *wall_ns, size_t gap_ns)
{
	AUTO_FREE char *directory = xasprintf("%s/%" PRIu64, root, task);
	AUTO_FREE char *path = xasprintf("%s/log.%u", directory, file);
	assert_works(directory_make(directory, &err));
	FILE *out = must_have(fopen(path, "ae"));
	for (size_t i = 0; i < count; i++) {
		*wall_ns += random_below(gap_ns);
		fprintf(out, "%" PRIu64 " o %-*zu\n", *wall_ns, width, written.count);
		ARRAY_PUSH(&written,
			   ((struct written){
				   .task = task, .wall_ns = *wall_ns, .number = written.count, .is_wanted = true }));
	}
	assert_int_equal(fclose(out), 0);
}

static void answer(struct log_merge *merge, const struct log_request *wanted)
{
	AUTO_FREE char *directory = xasprintf("%s/%" PRIu64, root, wanted->task);
	SCOPED(log_chunk, chunk);
	fetches++;
	assert_works(log_read(directory, wanted, &chunk, &err));
	if (wanted->task == unreachable)
		log_merge_miss(merge, wanted->task, "its node is down");
	else
		log_merge_take(merge, wanted->task, &chunk);
}

/* Answers in a random order, and now and then cuts the page short, as a manager's deadline would. */
static void read_page(uint64_t tasks, size_t page_size)
{
	struct log_merge *merge = log_merge_new(&request, page_size);
	for (uint64_t task = 1; task <= tasks; task++)
		log_merge_add_task(merge, task);
	AUTO_ARRAY ARRAY(struct log_request) open = { 0 };
	for (;;) {
		for (struct log_request wanted; log_merge_next(merge, &wanted);)
			ARRAY_PUSH(&open, wanted);
		if (open.count == 0)
			break;
		struct log_request *chosen = &open.items[random_below(open.count)];
		answer(merge, chosen);
		ARRAY_REMOVE(&open, chosen);
		if (random_below(20) == 0)
			log_merge_cut_short(merge);
	}
	SCOPED(log_page, page);
	log_merge_finish(merge, &page);
	size_t size = 0;
	ARRAY_EACH(line, &page.lines) {
		assert_true(size < page_size);
		size += line->text.size;
		AUTO_FREE char *text = xstrndup((const char *)line->text.data, line->text.size);
		buffer_printf(&shown, "%" PRIu64 ":%lu ", line->task, strtoul(text, NULL, 10));
	}
	misses += page.misses.count;
	assert_true(++pages < 100000);
	schema_clear(&log_bookmark_schema, &request.bookmark);
	schema_copy(&log_bookmark_schema, &request.bookmark, &page.bookmark);
	request.from_tail = false;
}

static void read_round(uint64_t tasks, size_t page_size)
{
	do
		read_page(tasks, page_size);
	while (request.bookmark.in_round);
}

static int compare_written(const void *left, const void *right)
{
	const struct written *a = left, *b = right;
	return COMPARE(a->wall_ns, b->wall_ns) ?: COMPARE(a->task, b->task) ?: COMPARE(a->number, b->number);
}

/* Checks that exactly the wanted lines were shown, in order, and then counts them as seen. */
static void assert_shown_in_order(void)
{
	AUTO_BUFFER struct buffer expected = { 0 };
	ARRAY_SORT(&written, compare_written);
	ARRAY_EACH(line, &written) {
		if (line->is_wanted)
			buffer_printf(&expected, "%" PRIu64 ":%zu ", line->task, line->number);
		line->is_wanted = false;
	}
	assert_int_equal(shown.size, expected.size);
	assert_true(text_equal(buffer_text(&shown), buffer_text(&expected)));
	buffer_clear(&shown);
}

static void keep_only_last(uint64_t task, size_t count)
{
	for (size_t i = written.count; i-- > 0;)
		if (written.items[i].task == task && count > 0)
			count--;
		else if (written.items[i].task == task)
			written.items[i].is_wanted = false;
}

static void any_paging_gives_the_lines_of_one_sort(void **unused)
{
	for (unsigned run = 1; run <= 40; run++) {
		seed = run;
		uint64_t tasks = 1 + random_below(run % 8 == 0 ? 24 : 5);
		request.from_tail = run % 2 == 0;
		request.tail = (uint32_t)random_below(400);
		request.since_ms = run % 3 == 0 ? FIRST_NS / 1000000 + random_below(50) : 0;
		for (uint64_t task = 1; task <= tasks; task++) {
			uint64_t wall_ns = FIRST_NS;
			for (uint32_t file = 3, last = file + (uint32_t)random_below(3); file <= last; file++)
				write_lines(task, file, random_below(300), 1 << random_below(11), &wall_ns,
					    random_below(3) == 0 ? 1 : 1000000);
			keep_only_last(task, request.from_tail ? request.tail : SIZE_MAX);
		}
		ARRAY_EACH(line, &written)
			line->is_wanted &= line->wall_ns / 1000000 >= request.since_ms;
		read_round(tasks, (size_t)1024 << random_below(10));
		assert_shown_in_order();
		remove_root(NULL);
		make_root(NULL);
	}
}

static void a_page_may_end_within_a_tail_that_begins_in_an_earlier_file(void **unused)
{
	uint64_t wall_ns = FIRST_NS;
	write_lines(1, 1, 400, 1000, &wall_ns, 1);
	write_lines(1, 2, 5, 1000, &wall_ns, 1);
	request = (struct log_page_request){ .from_tail = true, .tail = 15 };
	keep_only_last(1, 15);
	read_page(1, 1060);
	assert_int_not_equal(request.bookmark.positions.items[0].before_end, 0);
	read_round(1, 3000);
	assert_shown_in_order();
}

static void later_rounds_show_only_what_is_new_and_new_tasks_whole(void **unused)
{
	uint64_t wall_ns = FIRST_NS;
	write_lines(1, 1, 10, 10, &wall_ns, 1000);
	request = (struct log_page_request){ .from_tail = true, .tail = 2 };
	keep_only_last(1, 2);
	read_round(1, MIB);
	assert_shown_in_order();
	write_lines(1, 1, 3, 10, &wall_ns, 1000);
	write_lines(2, 1, 7, 10, &wall_ns, 1000);
	write_lines(1, 2, 3, 10, &wall_ns, 1000);
	read_round(2, MIB);
	assert_shown_in_order();
}

static void a_log_that_cannot_be_had_is_reported_once_and_read_when_it_can(void **unused)
{
	uint64_t wall_ns = FIRST_NS;
	write_lines(1, 1, 10, 10, &wall_ns, 1000);
	request = (struct log_page_request){ .from_tail = true, .tail = 4 };
	keep_only_last(1, 4);
	unreachable = 1;
	read_round(1, MIB);
	read_round(1, MIB);
	assert_int_equal(shown.size, 0);
	assert_int_equal(misses, 1);
	unreachable = 0;
	read_round(1, MIB);
	assert_shown_in_order();
}

static void a_log_is_not_fetched_for_pages_before_its_turn(void **unused)
{
	enum { TASKS = 200 };
	uint64_t wall_ns = FIRST_NS;
	for (uint64_t task = 1; task <= TASKS; task++)
		write_lines(task, 1, 50, 100, &wall_ns, 1000);
	read_round(TASKS, 65536);
	assert_shown_in_order();
	assert_true(pages >= 20);
	assert_true(fetches < TASKS * pages / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MERGE_TEST(any_paging_gives_the_lines_of_one_sort),
		MERGE_TEST(a_page_may_end_within_a_tail_that_begins_in_an_earlier_file),
		MERGE_TEST(later_rounds_show_only_what_is_new_and_new_tasks_whole),
		MERGE_TEST(a_log_that_cannot_be_had_is_reported_once_and_read_when_it_can),
		MERGE_TEST(a_log_is_not_fetched_for_pages_before_its_turn),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "proto/base/id.h"
#include "store/state/state.h"
#include "tests/check.h"

enum { TASKS = 600 };

static struct task_info tasks[TASKS];
static bool is_indexed[TASKS];

static void check_prefix(const struct task_index *index, uint64_t id, size_t length)
{
	struct short_text prefix = id_text(id);
	prefix.text[length] = '\0';
	size_t expected = 0;
	for (size_t i = 0; i < TASKS; i++)
		expected += is_indexed[i] && id_has_prefix(tasks[i].task.id, prefix.text);
	struct task_info *found = NULL;
	assert_int_equal(task_index_find_prefix(index, prefix.text, &found), expected);
	assert_true(expected == 0 ? !found : id_has_prefix(found->task.id, prefix.text));
}

/* The ids crowd into four shards and have few low bits, so that probes are long and wrap around. */
static void the_index_agrees_with_a_list_as_it_grows_and_shrinks(void **unused)
{
	uint64_t seed = 1;
	for (size_t i = 0; i < TASKS; i++)
		tasks[i].task.id = id_next(&seed) | UINT64_C(0xee00000000000078);
	AUTO(task_index_clear) struct task_index index = { 0 };
	size_t count = 0;
	for (unsigned step = 0; step < 8 * 3000; step++) {
		size_t at = id_next(&seed) % TASKS;
		bool adds = (step / 3000 % 2 == 0) != (id_next(&seed) % 50 == 0);
		if (adds && !is_indexed[at])
			task_index_add(&index, tasks[at].task.id, &tasks[at]);
		if (!adds && is_indexed[at])
			task_index_remove(&index, tasks[at].task.id);
		count += (size_t)adds - is_indexed[at];
		is_indexed[at] = adds;
		assert_int_equal(index.count, count);
		if (step % 25 != 0)
			continue;
		for (size_t i = 0; i < TASKS; i++)
			assert_ptr_equal(task_index_find(&index, tasks[i].task.id), is_indexed[i] ? &tasks[i] : NULL);
		check_prefix(&index, tasks[at].task.id, 1 + step / 25 % 16);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_index_agrees_with_a_list_as_it_grows_and_shrinks) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Tasks that keep failing must not crowd the other events out. */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "tests/unit/world.h"

static size_t events_of(const char *kind)
{
	size_t count = 0;
	ARRAY_EACH(event, &world.state.events)
		count += text_equal(event->kind, kind);
	return count;
}

/* Fails all of the service's running tasks, and lets their successors start. */
static void crash_all(const char *service, const char *message)
{
	TABLE_EACH(node, world.state.nodes) {
		AUTO_ARRAY ARRAY(struct task_status) statuses = { 0 };
		NODE_TASKS_EACH(task, node)
			if (task->service == service_named(service) && task->task.state == TASK_RUNNING)
				*ARRAY_ADD(&statuses) =
					(struct task_status){ task->task.id, TASK_FAILED, (char *)message };
		run(OP_NODE_REPORT,
		    &(struct node_report){ node->node.id, .statuses = { statuses.items, statuses.count } });
	}
	settle();
	pass_ms(60000);
}

static const struct event *last_event(void)
{
	return &world.state.events.items[world.state.events.count - 1];
}

static void a_crash_loop_of_200_tasks_is_folded(void **state)
{
	add_node("m", "");
	add_node("n", "");
	deploy("a: {deploy: {replicas: 200}}");
	for (int round = 0; round < 8; round++)
		crash_all("a", "exit status 1");
	assert_int_equal(events_of("node"), 2);
	assert_int_equal(events_of("task"), 200 + 1);
	assert_int_equal(last_event()->count, 7 * 200);
	assert_int_equal(last_event()->number, world.state.events.count - 1 + 7 * 200);

	change_leader();
	crash_all("a", "killed by SIGSEGV");
	assert_int_equal(last_event()->count, 200);
	crash_all("a", "exit status 1");
	assert_int_equal(last_event()->count, 8 * 200);
	assert_int_equal(events_of("task"), 200 + 2);
}

static void failures_that_all_differ_push_out_only_each_other(void **state)
{
	add_node("m", "");
	deploy("a: {deploy: {replicas: 1200}}");
	size_t others = world.state.events.count;
	crash_all("a", "exit status 1");
	assert_in_range(events_of("task"), 900, 1100);
	assert_int_equal(world.state.events.count - events_of("task"), others);
}

/* Fills the list to its bound of 1,100, with the routine events last, and returns how many outlast the next drop. */
static size_t routine_left_of(size_t routine)
{
	struct applying applying = { &world.state };
	while (world.state.events.count < 1100)
		apply_event(&applying, world.state.events.count < 1100 - routine ? "cluster" : "task", "a", "changed");
	apply_event(&applying, "cluster", "a", "changed");
	assert_int_equal(world.state.events.count, 1001);
	assert_int_equal(last_event()->number, 1101);
	for (size_t i = 1; i < world.state.events.count; i++)
		assert_true(world.state.events.items[i - 1].number < world.state.events.items[i].number);
	return events_of("task");
}

static void the_oldest_go_first_while_500_are_routine(void **state)
{
	assert_int_equal(routine_left_of(500), 500);
}

static void routine_events_go_first_once_501_are(void **state)
{
	assert_int_equal(routine_left_of(501), 401);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_crash_loop_of_200_tasks_is_folded),
		WORLD_TEST(failures_that_all_differ_push_out_only_each_other),
		WORLD_TEST(the_oldest_go_first_while_500_are_routine),
		WORLD_TEST(routine_events_go_first_once_501_are),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* `task restart`: which task is replaced, in what order, and what the wait says. */
#include "manager/views/restarts.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "tests/unit/world.h"

#define START_FIRST "update_config: {order: start-first}"

static uint64_t restarted;

static int restart(const char *names)
{
	SCOPED(tasks_restart, request);
	text_split(names, " ", &request.tasks);
	pass_ms(1);
	int r = run(OP_TASKS_RESTART, &request);
	restarted = r == 0 ? world.outcome.changes.items[0].id : 0;
	if (r == 0)
		settle();
	return r;
}

static void assert_not_restarted(const char *names, const char *why)
{
	assert_true(restart(names) < 0);
	assert_contains(world.outcome.message, why);
}

static void assert_progress(const char *slot, enum progress_phase phase, const char *text)
{
	SCOPED(progress, progress);
	progress = restart_progress(&world.state, restarted, slot);
	assert_contains(progress.message, text);
	assert_int_equal(progress.phase, phase);
}

static void only_that_task_is_replaced_and_no_attempt_is_used(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 2, restart_policy: {condition: none}}}");
	const struct task_info *old = task_in("a", 1);
	world.agents_stop = false;
	assert_int_equal(restart("s_a.1 s_a.1"), 0);
	assert_progress("s_a.1", PROGRESS_WAITING, "stopping");
	assert_int_equal(records_of("a"), 2);
	assert_string_equal(old->task.message, "restarted on request");
	change_leader();
	world.agents_stop = true;
	settle();
	assert_progress("s_a.1", PROGRESS_DONE, "running on n1");
	const struct task_info *other = task_in("a", 2);
	assert_true(task_is_serving(other) && other->task.replaces == 0);
	assert_int_equal(task_in("a", 1)->task.attempts, 0);
	assert_int_equal(service_named("a")->service.versions.count, 1);
	pass_ms(60000);
	assert_int_equal(records_of("a"), 3);
}

static void start_first_keeps_the_old_task_until_the_new_one_is_proven(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {" START_FIRST "}}");
	restart("s_a.1");
	assert_layout("a", "2");
	assert_progress("s_a.1", PROGRESS_WAITING, "the old one has yet to stop");
	assert_not_restarted(id_text(restarted).text, "replaced already");
	assert_not_restarted("s_a.1", "yet to take over");
	pass_ms(1000);
	assert_layout("a", "1");
}

static void a_successor_that_fails_leaves_the_old_task(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {restart_policy: {condition: none}, " START_FIRST "}}");
	restart("s_a.1");
	end_task(task_in("a", 1), TASK_FAILED);
	assert_progress("s_a.1", PROGRESS_FAILED, "it runs on, since the new task did not take over: it ended");
	pass_ms(60000);
	assert_int_equal(task_in("a", 1)->task.id, restarted);
	restart("s_a.1");
	pass_ms(1000);
	assert_progress("s_a.1", PROGRESS_DONE, "running");
}

static void a_stop_first_successor_that_fails_is_reported(void **unused)
{
	add_node("n1", "");
	deploy("a: {}");
	restart("s_a.1");
	end_task(task_in("a", 1), TASK_FAILED);
	assert_progress("s_a.1", PROGRESS_FAILED, "the new task did not stay up: it ended");
}

static void several_tasks_go_one_at_a_time(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 3}}");
	restart("s_a.1 s_a.2 s_a.3");
	for (size_t records = 4; records <= 6; records++) {
		assert_int_equal(records_of("a"), records);
		pass_ms(1000);
	}
}

static void a_failure_spares_the_tasks_that_wait_for_their_turn(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 3}}");
	uint64_t third = task_in("a", 3)->task.id;
	restart("s_a.1 s_a.2 s_a.3");
	change_leader();
	end_task(task_in("a", 1), TASK_FAILED);
	pass_ms(60000);
	assert_int_equal(records_of("a"), 5);
	restarted = third;
	assert_progress("s_a.3", PROGRESS_FAILED, "it runs on, since the new s_a.1 did not stay up: it ended");
}

static void the_failure_action_continue_restarts_them_all(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 2, update_config: {failure_action: continue}}}");
	restart("s_a.1 s_a.2");
	end_task(task_in("a", 1), TASK_FAILED);
	assert_int_not_equal(task_in("a", 2)->task.replaces, 0);
}

static void a_paused_update_is_not_carried_on_by_restarts(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 3}}");
	restart("s_a.1 s_a.2 s_a.3");
	deploy("a: {deploy: {replicas: 3, resources: {reservations: {memory: 100G}}}}");
	for (int minute = 0; minute < 5; minute++)
		pass_ms(60000);
	assert_int_equal(service_named("a")->service.rollout.state, ROLLOUT_PAUSED);
	assert_layout("a", "2");
}

static void no_further_task_is_stopped_while_no_node_takes_one(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 3}}");
	set_availability("n1", AVAILABILITY_PAUSE);
	assert_not_restarted("s_a.1", "no node takes a new task");
	set_availability("n1", AVAILABILITY_ACTIVE);
	restart("s_a.1 s_a.2 s_a.3");
	set_availability("n1", AVAILABILITY_PAUSE);
	for (int minute = 0; minute < 3; minute++)
		pass_ms(60000);
	assert_layout("a", "2");
	set_availability("n1", AVAILABILITY_ACTIVE);
	pass_ms(1000);
	assert_layout("a", "3");
	assert_int_equal(records_of("a"), 6);
}

static void a_slot_that_waits_or_has_given_up_starts_at_once(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {restart_policy: {delay: 24h}}}, b: {deploy: {restart_policy: {condition: none}}}, "
	       "c: {deploy: {mode: replicated-job}}");
	end_task(task_in("a", 1), TASK_FAILED);
	end_task(task_in("b", 1), TASK_FAILED);
	end_task(task_in("c", 1), TASK_COMPLETE);
	restart("s_a.1");
	assert_progress("s_a.1", PROGRESS_DONE, "running");
	restart("s_b.1");
	assert_progress("s_b.1", PROGRESS_DONE, "running");
	restart("s_c.1");
	assert_progress("s_c.1", PROGRESS_WAITING, "yet to complete");
	end_task(task_in("c", 1), TASK_COMPLETE);
	assert_progress("s_c.1", PROGRESS_DONE, "complete");
	assert_int_equal(records_of("c"), 2);
}

static void a_global_task_is_restarted_on_its_node(void **unused)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {deploy: {mode: global}}");
	restart("s_a.n2");
	assert_progress("s_a.n2", PROGRESS_DONE, "running on n2");
	assert_int_equal(records_of("a"), 3);
	set_availability("n1", AVAILABILITY_PAUSE);
	assert_not_restarted("s_a.n1", "it can run only on n1, which takes no new task");
}

static void a_refusal_restarts_nothing(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 2}}");
	assert_not_restarted("s_a.1 s_a.3", "there is no task \"s_a.3\"");
	assert_not_restarted("s_a", "`ctl service update --force s_a`");
	settle();
	assert_int_equal(records_of("a"), 2);
	struct short_text first = id_text(task_in("a", 1)->task.id);
	deploy("a: {command: [broken], deploy: {replicas: 2}}");
	end_task(task_in("a", 1), TASK_FAILED);
	assert_not_restarted(first.text, "was replaced already");
	assert_not_restarted("s_a.2", "version 2, whose update is paused");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(only_that_task_is_replaced_and_no_attempt_is_used),
		WORLD_TEST(start_first_keeps_the_old_task_until_the_new_one_is_proven),
		WORLD_TEST(a_successor_that_fails_leaves_the_old_task),
		WORLD_TEST(a_stop_first_successor_that_fails_is_reported),
		WORLD_TEST(several_tasks_go_one_at_a_time),
		WORLD_TEST(a_failure_spares_the_tasks_that_wait_for_their_turn),
		WORLD_TEST(the_failure_action_continue_restarts_them_all),
		WORLD_TEST(a_paused_update_is_not_carried_on_by_restarts),
		WORLD_TEST(no_further_task_is_stopped_while_no_node_takes_one),
		WORLD_TEST(a_slot_that_waits_or_has_given_up_starts_at_once),
		WORLD_TEST(a_global_task_is_restarted_on_its_node),
		WORLD_TEST(a_refusal_restarts_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

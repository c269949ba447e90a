/* Updates, drains and jobs that meet one another, or a failure. */
#include <inttypes.h>

#include "manager/scheduler/rebalance.h"
#include "manager/views/drain.h"
#include "manager/views/progress.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "tests/unit/world.h"

#define START_FIRST "update_config: {order: start-first}"
#define NO_RESTART "restart_policy: {condition: none}"

static void pass_seconds(unsigned seconds)
{
	for (unsigned i = 0; i < 2 * seconds; i++)
		pass_ms(500);
}

static uint32_t serving(uint32_t version)
{
	uint32_t count = 0;
	SERVICE_TASKS_EACH(task, service_named("a"))
		count += task_is_serving(task) && task->task.version == version;
	return count;
}

static const struct task_info *newest_task(void)
{
	return service_named("a")->tasks->prev_in_service;
}

/* Lets time pass, in which each task of the version fails as soon as it runs. */
static void crash_for(unsigned seconds, uint32_t version)
{
	for (unsigned i = 0; i < 2 * seconds; i++) {
		for (uint32_t slot = 1; slot <= service_named("a")->service.replicas; slot++)
			if (task_is_serving(task_in("a", slot)) && task_in("a", slot)->task.version == version)
				end_task(task_in("a", slot), TASK_FAILED);
		pass_ms(500);
	}
}

/* Checks and frees `progress`. */
static void assert_phase(struct progress progress, enum progress_phase phase, const char *message)
{
	assert_contains(progress.message, message);
	assert_int_equal(progress.phase, phase);
	free(progress.message);
}

static void assert_progress(const char *service, uint32_t version, enum progress_phase phase, const char *message)
{
	assert_phase(service_progress(&world.state, service_named(service)->service.id, version), phase, message);
}

static void assert_drain(const char *node, enum progress_phase phase, const char *message)
{
	assert_phase(drain_progress(&world.state, node_named(node)->node.id), phase, message);
}

static void begin_rebalance(void)
{
	SCOPED(rebalance, plan);
	assert_works(rebalance_plan(&world.state, service_named("a"), world.now_ms, &plan, &err));
	assert_int_equal(run(OP_SERVICE_REBALANCE, &plan), 0);
}

static void an_update_goes_past_a_slot_that_died_after_its_monitor_time(void **state)
{
	add_node("n1", "");
	deploy("a: {command: [v1], deploy: {replicas: 3}}");
	deploy("a: {command: [v2], deploy: {replicas: 3, " NO_RESTART ", update_config: {delay: 10s}}}");
	pass_seconds(7);
	end_task(task_in("a", 1), TASK_FAILED);
	pass_seconds(30);
	assert_progress("a", 2, PROGRESS_FAILED, "2 of 3 running; it ended");
}

static void an_update_goes_past_a_dead_task_that_it_had_kept(void **state)
{
	add_node("n1", "x=y");
	add_node("n2", "");
	deploy("a: {deploy: {replicas: 4}}");
	pass_seconds(10);
	deploy("a: {deploy: {replicas: 4, " NO_RESTART ", placement: {constraints: [node.labels.x == y]}}}");
	end_task(node_named("n1")->tasks, TASK_FAILED);
	pass_seconds(30);
	assert_layout("a", "3 0");
	assert_progress("a", 2, PROGRESS_FAILED, "3 of 4 running; it ended");
}

static void resuming_tries_a_slot_again_that_was_given_up(void **state)
{
	static const char next[] = "a: {command: [v2], deploy: {replicas: 3, " NO_RESTART "}}";
	add_node("n1", "");
	deploy("a: {command: [v1], deploy: {replicas: 3}}");
	deploy(next);
	end_task(task_in("a", 1), TASK_FAILED);
	pass_seconds(10);
	deploy(next);
	pass_seconds(20);
	assert_progress("a", 2, PROGRESS_DONE, "3 of 3 running");
}

static void a_version_that_never_ran_is_not_rolled_out(void **state)
{
	add_node("n1", "");
	deploy("a: {command: [v1]}");
	end_task(task_in("a", 1), TASK_FAILED);
	deploy("a: {command: [v2], deploy: {placement: {constraints: [node.labels.x == y]}}}");
	pass_seconds(61);
	assert_progress("a", 2, PROGRESS_FAILED, "could not be placed in 1m");
}

static void pausing_a_node_does_not_let_an_update_stop_all_its_tasks(void **state)
{
	add_node("n1", "");
	deploy("a: {command: [v1], deploy: {replicas: 4}}");
	deploy("a: {command: [v2], deploy: {replicas: 4, placement: {constraints: [node.labels.x == y]}}}");
	set_availability("n1", AVAILABILITY_PAUSE);
	pass_seconds(61);
	assert_int_equal(serving(1), 3);
	assert_progress("a", 2, PROGRESS_FAILED, "could not be placed in 1m");
}

static void an_update_outlives_scaling_and_a_lost_node(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {command: [v1], deploy: {replicas: 4}}");
	deploy("a: {command: [v2], deploy: {replicas: 4, " START_FIRST "}}");
	scale("a", 6);
	lose_node("n1");
	scale("a", 3);
	pass_seconds(20);
	assert_progress("a", 2, PROGRESS_DONE, "3 of 3 running");
}

static void a_global_update_outlives_a_lost_node(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	add_node("n3", "");
	deploy("a: {command: [v1], deploy: {mode: global}}");
	deploy("a: {command: [v2], deploy: {mode: global, " START_FIRST "}}");
	const char *lost = newest_task()->node->node.name;
	lose_node(lost);
	pass_seconds(20);
	assert_progress("a", 2, PROGRESS_DONE, "2 of 2 running");
	regain_node(lost);
	pass_seconds(5);
	assert_progress("a", 2, PROGRESS_DONE, "3 of 3 running");
}

static void a_paused_node_finishes_the_hand_over_of_a_global_task(void **state)
{
	add_node("n1", "");
	deploy("a: {command: [v1], deploy: {mode: global}}");
	deploy("a: {command: [v2], deploy: {mode: global, " START_FIRST "}}");
	set_availability("n1", AVAILABILITY_PAUSE);
	pass_seconds(10);
	assert_layout("a", "1");
	assert_int_equal(serving(2), 1);
}

static void a_paused_node_keeps_a_global_task_whose_successor_is_pending(void **state)
{
	add_node("n1", "");
	deploy("b: {deploy: {resources: {reservations: {memory: 5G}}}}, a: {deploy: {mode: global}}");
	deploy("a: {deploy: {mode: global, resources: {reservations: {memory: 5G}}, " START_FIRST "}}");
	set_availability("n1", AVAILABILITY_PAUSE);
	pass_seconds(10);
	assert_int_equal(serving(1), 1);
}

static void a_start_first_drain_with_nowhere_to_go_ends_at_the_deadline(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 3, " START_FIRST "}}");
	set_availability("n1", AVAILABILITY_DRAIN);
	pass_seconds(59);
	assert_layout("a", "3");
	assert_drain("n1", PROGRESS_WAITING, "1 waiting");
	pass_seconds(2);
	assert_drain("n1", PROGRESS_DONE, "drained; 3 waiting");
}

static void a_drain_goes_first_in_an_update(void **state)
{
	add_node("n1", "");
	deploy("a: {command: [v1], deploy: {replicas: 4}}");
	add_node("n2", "");
	scale("a", 5);
	deploy("a: {command: [v2], deploy: {replicas: 5, update_config: {delay: 10s}}}");
	set_availability("n2", AVAILABILITY_DRAIN);
	pass_seconds(21);
	assert_drain("n2", PROGRESS_DONE, "drained");
}

static void a_failed_rebalance_does_not_hold_up_a_drain(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {deploy: {replicas: 3}}");
	add_node("n3", "");
	begin_rebalance();
	settle();
	const char *other =
		state_task(&world.state, newest_task()->task.replaces)->node == node_named("n1") ? "n2" : "n1";
	end_task(newest_task(), TASK_FAILED);
	assert_progress("a", 0, PROGRESS_FAILED, "stays where it is");
	set_availability(other, AVAILABILITY_DRAIN);
	pass_seconds(10);
	assert_drain(other, PROGRESS_DONE, "drained");
}

static void a_rebalanced_slot_is_not_tied_to_a_lost_target(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 2}}");
	add_node("n2", "");
	begin_rebalance();
	lose_node("n2");
	end_task(state_task(&world.state, newest_task()->task.replaces), TASK_FAILED);
	pass_seconds(10);
	assert_layout("a", "2 0");
}

static void drain_into_a_broken_version(const char *policy, uint32_t left)
{
	AUTO_FREE char *broken = xasprintf("a: {command: [broken], deploy: {replicas: 4, %s}}", policy);
	add_node("n1", "");
	deploy("a: {command: [good], deploy: {replicas: 4}}");
	add_node("n2", "");
	deploy(broken);
	crash_for(1, 2);
	set_availability("n1", AVAILABILITY_DRAIN);
	crash_for(40, 2);
	assert_int_equal(serving(1), left);
	assert_drain("n1", PROGRESS_FAILED, "it ended");
	assert_int_equal(run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_a" }), 0);
	pass_seconds(20);
	assert_drain("n1", PROGRESS_DONE, "drained");
	assert_layout("a", "0 4");
}

static void a_stop_first_drain_halts_at_a_successor_that_keeps_failing(void **state)
{
	drain_into_a_broken_version("", 3);
}

static void a_start_first_drain_halts_at_a_successor_that_keeps_failing(void **state)
{
	drain_into_a_broken_version(START_FIRST, 4);
}

static void a_drain_halts_at_a_successor_that_is_not_restarted(void **state)
{
	drain_into_a_broken_version(START_FIRST ", " NO_RESTART, 4);
}

static void a_drained_job_runs_elsewhere(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {mode: replicated-job, replicas: 2, " NO_RESTART "}, x-paddock: {max_concurrent: 1}}");
	end_task(task_in("a", 1), TASK_COMPLETE);
	add_node("n2", "");
	set_availability("n1", AVAILABILITY_DRAIN);
	assert_drain("n1", PROGRESS_DONE, "drained");
	end_task(task_in("a", 2), TASK_COMPLETE);
	assert_progress("a", 1, PROGRESS_DONE, "2 of 2 complete");
}

static void a_job_that_fails_slowly_fails_its_wait(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {mode: replicated-job}}");
	for (int i = 0; i < 3; i++) {
		pass_seconds(30);
		assert_progress("a", 1, PROGRESS_WAITING, "1 running");
		end_task(task_in("a", 1), TASK_FAILED);
	}
	assert_progress("a", 1, PROGRESS_FAILED, "it ended");
}

static void a_wait_ends_when_a_dependency_has_failed(void **state)
{
	add_node("n1", "");
	deploy("job: {deploy: {mode: replicated-job, " NO_RESTART "}},"
	       "b: {depends_on: {job: {condition: service_completed_successfully}}}, a: {depends_on: [b]}");
	end_task(task_in("job", 1), TASK_FAILED);
	assert_progress("b", 1, PROGRESS_FAILED, "waits for s_job to complete, and s_job has failed");
	assert_progress("a", 1, PROGRESS_FAILED, "waits for s_b to start, and s_job has failed");
	run(OP_SERVICES_REMOVE, &(struct removal){ { &(char *){ "s_job" }, 1 } });
	settle();
	assert_progress("a", 1, PROGRESS_DONE, "1 of 1 running");
}

static void a_wait_ends_when_a_dependency_exits_before_it_is_healthy(void **state)
{
	add_node("n1", "");
	world.agents_start = false;
	deploy("db: {healthcheck: {test: 'true'}, deploy: {" NO_RESTART "}},"
	       "a: {depends_on: {db: {condition: service_healthy}}}");
	end_task(task_in("db", 1), TASK_COMPLETE);
	assert_progress("a", 1, PROGRESS_FAILED, "waits for s_db to be healthy, and s_db has ended");
}

static uint64_t dice;

static uint32_t roll(uint32_t sides)
{
	return (uint32_t)(id_next(&dice) >> 8) % sides;
}

static void deploy_at_random(bool is_global)
{
	static const char *const restarts[] = { "", "condition: none", "max_attempts: 1" },
				 *const actions[] = { "pause", "rollback", "continue" },
				 *const ratios[] = { "0", "0.3", "1" };
	uint32_t command = roll(3), replicas = 1 + roll(5), has_port = roll(4) == 0, restart = roll(3), order = roll(2),
		 parallelism = roll(3), delay = 4 * roll(3), action = roll(3), ratio = roll(3);
	AUTO_FREE char *size = is_global ? xstrdup("mode: global")
					 : xasprintf("replicas: %u", has_port ? MIN(replicas, 3u) : replicas);
	AUTO_FREE char *text = xasprintf(
		"a: {command: [v%u], ports: [%s], deploy: {%s, restart_policy: {%s}, update_config: {order: %s, "
		"parallelism: %u, delay: %us, failure_action: %s, max_failure_ratio: %s}}}",
		command, has_port ? "'80:80'" : "", size, restarts[restart], order ? "start-first" : "stop-first",
		parallelism, delay, actions[action], ratios[ratio]);
	assert_int_equal(deploy(text), 0);
}

static void end_a_task_at_random(void)
{
	AUTO_ARRAY ARRAY(const struct task_info *) tasks = { 0 };
	SERVICE_TASKS_EACH(task, service_named("a"))
		if (task_is_active(&task->task) && task->node && !task_is_on_down_node(task))
			ARRAY_PUSH(&tasks, task);
	if (tasks.count == 0)
		return;
	const struct task_info *task = tasks.items[roll(2) ? tasks.count - 1 : roll((uint32_t)tasks.count)];
	end_task(task, roll(4) ? TASK_FAILED : TASK_COMPLETE);
}

/* The command v0 fails whenever it runs. */
static void fail_broken_tasks(void)
{
	for (bool has_failed = true; has_failed;) {
		const struct task_info *broken = NULL;
		SERVICE_TASKS_EACH(task, service_named("a"))
			if (task_is_serving(task) && text_equal(task->profile->spec.command.items[0], "v0"))
				broken = task;
		has_failed = broken != NULL;
		if (broken)
			end_task(broken, TASK_FAILED);
	}
}

static void disturb(bool is_global)
{
	const char *node = (const char *const[]){ "n1", "n2", "n3", "n4" }[roll(4)];
	SCOPED(rebalance, plan);
	struct error ignored;
	uint32_t choice = roll(14);
	if (choice < 3)
		deploy_at_random(is_global);
	else if (choice < 6)
		end_a_task_at_random();
	else if (choice == 6 && !is_global)
		scale("a", roll(4));
	else if (choice == 7)
		(roll(2) ? lose_node : regain_node)(node);
	else if (choice == 8)
		set_availability(node, (enum availability)roll(3));
	else if (choice == 9)
		run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_a" });
	else if (choice == 10 && rebalance_plan(&world.state, service_named("a"), world.now_ms, &plan, &ignored) == 0)
		run(OP_SERVICE_REBALANCE, &plan);
	else if (choice == 11)
		world.agents_start = !world.agents_start;
	else
		pass_seconds(roll(8));
	settle();
	if (roll(2))
		fail_broken_tasks();
}

/* Checks and frees `progress`. Only a lack of room may keep a wait open, and the message must then say so. */
static void assert_over(struct progress progress, uint64_t seed)
{
	if (progress.phase == PROGRESS_WAITING && !(progress.total > 3 && strstr(progress.message, "no node fits")))
		fail_msg("seed %" PRIu64 " still waits: %s", seed, progress.message);
	free(progress.message);
}

static void every_wait_ends_once_the_cluster_is_left_alone(void **state)
{
	for (uint64_t seed = 1; seed <= 300; seed++) {
		static const char *const nodes[] = { "n1", "n2", "n3", "n4" };
		world_teardown(state);
		world_setup(state);
		dice = seed;
		for (size_t i = 0; i < COUNT_OF(nodes); i++)
			add_node(nodes[i], "");
		bool is_global = roll(4) == 0;
		deploy_at_random(is_global);
		for (uint32_t steps = 3 + roll(25); steps > 0; steps--)
			disturb(is_global);
		world.agents_start = true;
		for (size_t i = 0; i < COUNT_OF(nodes); i++) {
			regain_node(nodes[i]);
			set_availability(nodes[i], i == 0 ? AVAILABILITY_DRAIN : AVAILABILITY_ACTIVE);
		}
		for (int i = 0; i < 100; i++) {
			pass_ms(4000);
			fail_broken_tasks();
		}
		const struct service *service = &service_named("a")->service;
		assert_over(service_progress(&world.state, service->id, service_current(service)->number), seed);
		assert_over(drain_progress(&world.state, node_named("n1")->node.id), seed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(an_update_goes_past_a_slot_that_died_after_its_monitor_time),
		WORLD_TEST(an_update_goes_past_a_dead_task_that_it_had_kept),
		WORLD_TEST(resuming_tries_a_slot_again_that_was_given_up),
		WORLD_TEST(a_version_that_never_ran_is_not_rolled_out),
		WORLD_TEST(pausing_a_node_does_not_let_an_update_stop_all_its_tasks),
		WORLD_TEST(an_update_outlives_scaling_and_a_lost_node),
		WORLD_TEST(a_global_update_outlives_a_lost_node),
		WORLD_TEST(a_paused_node_finishes_the_hand_over_of_a_global_task),
		WORLD_TEST(a_paused_node_keeps_a_global_task_whose_successor_is_pending),
		WORLD_TEST(a_start_first_drain_with_nowhere_to_go_ends_at_the_deadline),
		WORLD_TEST(a_drain_goes_first_in_an_update),
		WORLD_TEST(a_failed_rebalance_does_not_hold_up_a_drain),
		WORLD_TEST(a_rebalanced_slot_is_not_tied_to_a_lost_target),
		WORLD_TEST(a_stop_first_drain_halts_at_a_successor_that_keeps_failing),
		WORLD_TEST(a_start_first_drain_halts_at_a_successor_that_keeps_failing),
		WORLD_TEST(a_drain_halts_at_a_successor_that_is_not_restarted),
		WORLD_TEST(a_drained_job_runs_elsewhere),
		WORLD_TEST(a_job_that_fails_slowly_fails_its_wait),
		WORLD_TEST(a_wait_ends_when_a_dependency_has_failed),
		WORLD_TEST(a_wait_ends_when_a_dependency_exits_before_it_is_healthy),
		WORLD_TEST(every_wait_ends_once_the_cluster_is_left_alone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

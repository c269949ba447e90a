/* What failures, updates and scaling do to a gang that has been placed. */
#include "manager/scheduler/explain.h"
#include "store/state/gangs.h"
#include "tests/unit/gpu_world.h"

#define QUICK "restart_policy: {delay: 1s}"

static void a_failure_restarts_the_gang_whole(void **state)
{
	add_listed_nodes("4 4 4");
	deploy("a: " GPU_KEYS("1", "4", QUICK,
			      "priority: 1, gang: {name: g}") ", b: " GPUS(2, 4, "priority: 1, gang: {name: g}"));
	deploy("low: " GPUS(1, 1, ""));
	end_task(task_in("a", 1), TASK_FAILED);
	assert_int_equal(stopped_for(REASON_GANG_STOPPED), 2);
	assert_waits("b", 1, "the gang g waits for s_a.1, which restarts 1s after");
	assert_layout("low", "0 0 0");
	pass_ms(1000);
	assert_int_equal(service_named("a")->serving + service_named("b")->serving, 3);
	assert_int_equal(task_in("a", 1)->task.attempts, 1);
	assert_int_equal(task_in("b", 1)->task.attempts, 0);
	assert_int_equal(stopped_for(REASON_PREEMPTED), 0);
}

static void a_member_that_is_not_restarted_ends_the_gang(void **state)
{
	add_listed_nodes("4 4 4");
	deploy("a: " GPU_KEYS("1", "4", "mode: replicated-job, restart_policy: {condition: none}",
			      "gang: {name: g}") ", b: " GPU_JOB(2, 4, "gang: {name: g}"));
	end_task(task_in("b", 2), TASK_COMPLETE);
	assert_int_equal(stopped_for(REASON_GANG_STOPPED), 0);
	end_task(task_in("a", 1), TASK_FAILED);
	assert_int_equal(task_in("b", 1)->task.state, TASK_SHUTDOWN);
	assert_int_equal(service_phase("a"), PROGRESS_FAILED);
	assert_int_equal(service_phase("b"), PROGRESS_FAILED);

	assert_int_equal(run(OP_TASKS_RESTART, &(struct tasks_restart){ { &(char *){ "s_a.1" }, 1 } }), 0);
	settle();
	assert_int_equal(service_named("a")->serving + service_named("b")->serving, 2);
	assert_int_equal(task_in("b", 2)->task.state, TASK_COMPLETE);
}

static void a_lost_or_drained_node_moves_the_gang_whole(void **state)
{
	add_listed_nodes("4,rack=a 4,rack=a 4,rack=b 4,rack=b");
	deploy("g: " GPUS(2, 4, "gang: {within: rack}"));
	lose_node("n1");
	assert_layout("g", "0 0 1 1");
	set_availability("n3", AVAILABILITY_DRAIN);
	assert_layout("g", "0 0 0 0");
	assert_int_equal(service_phase("g"), PROGRESS_WAITING);
	regain_node("n1");
	assert_layout("g", "1 1 0 0");
}

static void check_one_version_runs(const struct plan *plan)
{
	uint32_t version = 0;
	SERVICE_TASKS_EACH(task, service_named("g")) {
		if (task_holds(&task->task)) {
			version = version ?: task->task.version;
			assert_int_equal(task->task.version, version);
		}
	}
}

static void an_update_replaces_the_gang_whole(void **state)
{
	add_listed_nodes("4 4 4");
	deploy("g: " GPUS(3, 4, ""));
	world.after_plan = check_one_version_runs;
	const char *const versions[] = { "g: " GPUS(3, 4, "gang: true"), "g: " GPUS(3, 3, "gang: true") };
	for (uint32_t i = 0; i < COUNT_OF(versions); i++) {
		deploy(versions[i]);
		pass_ms(60000);
		assert_layout("g", "1 1 1");
		assert_int_equal(task_in("g", 3)->task.version, i + 2);
		assert_int_equal(service_named("g")->service.rollout.state, ROLLOUT_COMPLETED);
	}
	uint64_t kept = task_in("g", 1)->task.id;
	deploy("g: " GPUS(3, 3, "gang: {min: 2}, priority: 1"));
	assert_int_equal(task_in("g", 1)->task.id, kept);
}

static void an_update_that_cannot_fit_is_rolled_back(void **state)
{
	add_listed_nodes("4 4");
	deploy("g: " GPUS(4, 2, "gang: true"));
	deploy("g: " GPU_KEYS("4", "3", "update_config: {failure_action: rollback}", "gang: true"));
	pass_ms(60000);
	assert_layout("g", "2 2");
	assert_true(service_named("g")->service.rollout.is_rollback);
}

static void scaling_keeps_ranks_and_size_true(void **state)
{
	add_listed_nodes("8 8");
	deploy("a: " GPUS(2, 1, "gang: {name: g}") ", b: " GPUS(2, 1, "gang: {name: g}"));
	scale("a", 3);
	assert_int_equal(stopped_for(REASON_GANG_STOPPED), 4);
	assert_int_equal(task_rank(task_in("b", 1)), 3);
	remove_service("a");
	assert_int_equal(service_named("b")->serving, 2);
	assert_int_equal(task_rank(task_in("b", 1)), 0);
	assert_int_equal(service_named("b")->service.ranks.size, 2);
	scale("b", 0);
	assert_int_equal(records_of("b"), 0);

	deploy("loose: " GPUS(5, 1, "gang: {min: 2}"));
	uint64_t first = task_in("loose", 1)->task.id, second = task_in("loose", 2)->task.id;
	scale("loose", 2);
	assert_int_equal(task_in("loose", 1)->task.id, first);
	assert_int_equal(task_in("loose", 2)->task.id, second);
	assert_int_equal(records_of("loose"), 2);
}

static void a_scheduled_gang_runs_again_after_a_failed_run(void **state)
{
	add_listed_nodes("4 4");
	deploy("g: " GPU_KEYS("2", "4", "mode: replicated-job, restart_policy: {condition: none}",
			      "gang: true, schedule: {cron: '0 * * * *'}"));
	for (uint32_t run = 1; run <= 2; run++) {
		pass_ms(3600000);
		assert_layout("g", "1 1");
		end_task(task_in("g", 1), TASK_FAILED);
		assert_int_equal(service_named("g")->service.run.number, run);
		assert_int_equal(service_named("g")->service.run.failed, 2);
	}
}

static void an_update_allows_for_members_that_are_slow_to_stop(void **state)
{
	add_listed_nodes("4 4");
#define SLOW(gpus)                                                                                                     \
	"g: {stop_grace_period: 5m, deploy: {replicas: 2}, x-paddock: {gang: true, devices: {" GPU ": " gpus "}}}"
	deploy(SLOW("4"));
	world.agents_stop = false;
	deploy(SLOW("3"));
	end_task(task_in("g", 1), TASK_SHUTDOWN);
	pass_ms(240000);
	assert_int_equal(service_named("g")->service.rollout.state, ROLLOUT_UPDATING);
}

static const struct task_info *exits_with_next_task;

/* An entry holds a plan and then the reports that have come meanwhile. */
static void exit_with_next_task(const struct plan *plan)
{
	if (plan->new_tasks.count > 0 && exits_with_next_task)
		report_task(TAKE(exits_with_next_task), TASK_SHUTDOWN, REASON_NONE);
}

static void a_gang_keeps_its_room_while_its_members_exit_one_by_one(void **state)
{
	add_listed_nodes("4 4 4");
	set_gpu_quota(12);
	deploy("g: " GPU_KEYS("3", "4", QUICK, "priority: 1, preempt: false, gang: true"));
	world.stack = "other", world.team = NULL;
	deploy("low: " GPUS(3, 1, ""));
	world.stack = NULL;
	world.agents_stop = false;
	const struct task_info *first = task_in("g", 1);
	exits_with_next_task = task_in("g", 2);
	end_task(task_in("g", 3), TASK_FAILED);
	assert_int_equal(node_named("n3")->allocated.active, 0);
	report_task(first, TASK_SHUTDOWN, REASON_NONE);
	world.after_plan = exit_with_next_task;
	settle();
	pass_ms(1000);
	assert_layout("g", "1 1 1");
}

static void a_saved_case_has_the_room_that_is_held_for_members_that_have_exited(void **state)
{
	add_listed_nodes("4 4 4");
	deploy("g: " GPU_KEYS("3", "4", QUICK, "priority: 1, preempt: false, gang: true") ", low: " GPUS(1, 1, ""));
	world.agents_stop = false;
	const struct task_info *first = task_in("g", 1), *second = task_in("g", 2);
	end_task(task_in("g", 3), TASK_FAILED);
	report_task(first, TASK_SHUTDOWN, REASON_NONE);
	settle();
	/* The orchestrator has yet to give this one a successor. */
	report_task(second, TASK_SHUTDOWN, REASON_NONE);
	SCOPED(scenario, saved);
	explain_capture(&world.state, service_named("low"), world.now_ms, &saved);
	assert_int_equal(saved.placed.count, 3);
	ARRAY_EACH(placed, &saved.placed)
		assert_string_equal(placed->service, "s_g");
}

static void a_deploy_is_done_once_the_min_runs_and_no_more_fit(void **state)
{
	add_listed_nodes("4 4");
	deploy("other: " GPUS(1, 4, ""));
	deploy("g: " GPUS(3, 4, "gang: {min: 2}") ", after: {depends_on: [g]}");
	assert_int_equal(service_phase("g"), PROGRESS_WAITING);
	world.agents_start = false;
	remove_service("other");
	assert_int_equal(service_phase("g"), PROGRESS_WAITING);
	world.agents_start = true;
	settle();
	assert_int_equal(service_phase("g"), PROGRESS_DONE);
	assert_int_equal(service_phase("after"), PROGRESS_WAITING);
}

static void complete(const char *service)
{
	for (uint32_t slot = 1; slot <= service_named(service)->service.replicas; slot++)
		end_task(task_in(service, slot), TASK_COMPLETE);
}

static void a_change_to_one_job_runs_the_completed_ones_again(void **state)
{
	add_listed_nodes("8 8");
	deploy("a: " GPU_JOB(1, 1, "gang: {name: g}"));
	complete("a");
	const char *const changes[] = { "b: " GPU_JOB(2, 1, "gang: {name: g}"), "b: " GPU_JOB(2, 2, "gang: {name: g}"),
					"b: " GPU_JOB(3, 2, "gang: {name: g}") };
	for (size_t i = 0; i < COUNT_OF(changes); i++) {
		deploy(changes[i]);
		change_leader();
		assert_int_equal(service_named("a")->serving, 1);
		assert_int_equal(service_named("b")->serving, service_named("b")->service.replicas);
		complete("a");
		complete("b");
		deploy(changes[i]);
		assert_int_equal(service_named("a")->serving + service_named("b")->serving, 0);
		assert_int_equal(service_phase("a"), PROGRESS_DONE);
	}
	scale("b", 1);
	remove_service("b");
	assert_int_equal(service_named("a")->serving, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GPU_TEST(a_failure_restarts_the_gang_whole),
		GPU_TEST(a_member_that_is_not_restarted_ends_the_gang),
		GPU_TEST(a_lost_or_drained_node_moves_the_gang_whole),
		GPU_TEST(an_update_replaces_the_gang_whole),
		GPU_TEST(an_update_that_cannot_fit_is_rolled_back),
		GPU_TEST(scaling_keeps_ranks_and_size_true),
		GPU_TEST(a_scheduled_gang_runs_again_after_a_failed_run),
		GPU_TEST(an_update_allows_for_members_that_are_slow_to_stop),
		GPU_TEST(a_gang_keeps_its_room_while_its_members_exit_one_by_one),
		GPU_TEST(a_saved_case_has_the_room_that_is_held_for_members_that_have_exited),
		GPU_TEST(a_deploy_is_done_once_the_min_runs_and_no_more_fit),
		GPU_TEST(a_change_to_one_job_runs_the_completed_ones_again),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

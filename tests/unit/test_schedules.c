/* The runs of scheduled jobs, against the real planner and state machine. */
#include "manager/views/progress.h"
#include "tests/unit/world.h"

#define HOUR_MS UINT64_C(3600000)

static void add_new_node(const char *name)
{
	add_node(name, "");
	node_named(name)->node.agent_version = CLUSTER_VERSION;
}

static void deploy_job(const char *deploy_keys, const char *overlap, const char *more)
{
	AUTO_FREE char *text =
		xasprintf("j: {deploy: {%s}, x-paddock: {schedule: {cron: '0 * * * *', overlap: %s}, %s}}", deploy_keys,
			  overlap, more);
	assert_int_equal(deploy(text), 0);
}

static void reach_next_hour(void)
{
	pass_ms(HOUR_MS - world.now_ms % HOUR_MS);
}

static const struct job_run *last_run(void)
{
	return &service_named("j")->service.run;
}

static size_t events_with(const char *text)
{
	size_t count = 0;
	ARRAY_EACH(event, &world.state.events)
		count += strstr(event->message, text) != NULL;
	return count;
}

static void it_runs_at_its_times_and_once_whoever_leads(void **state)
{
	add_new_node("n1");
	deploy_job("mode: replicated-job", "skip", "");
	SCOPED(progress, progress);
	progress = service_progress(&world.state, service_named("j")->service.id, 1);
	assert_int_equal(progress.phase, PROGRESS_DONE);
	for (uint32_t number = 1; number <= 3; number++) {
		change_leader();
		settle();
		assert_int_equal(records_of("j"), number - 1);
		reach_next_hour();
		assert_layout("j", "1");
		end_task(task_in("j", 1), TASK_COMPLETE);
		assert_false(job_run_is_open(last_run()));
		assert_int_equal(last_run()->number, number);
	}
	/* The next leader's clock is behind, and passes the same hour again. */
	world.now_ms -= 5000;
	change_leader();
	pass_ms(10000);
	assert_int_equal(records_of("j"), 3);
	assert_int_equal(service_current(&service_named("j")->service)->number, 1);
}

static void a_step_that_is_applied_twice_starts_one_run(void **state)
{
	deploy_job("mode: replicated-job", "replace", "");
	struct run_step step = { service_named("j")->service.id, RUN_START,    0,
				 last_run()->handled_ms,         world.now_ms, world.now_ms };
	for (int i = 0; i < 2; i++)
		assert_int_equal(run(OP_PLAN, &(struct plan){ .run_steps = { &step, 1 } }), 0);
	assert_int_equal(last_run()->number, 1);
}

static void missed_times_make_one_late_run(void **state)
{
	add_new_node("n1");
	deploy_job("mode: replicated-job", "replace", "");
	world.now_ms += 5 * HOUR_MS;
	change_leader();
	pass_ms(1);
	assert_int_equal(last_run()->number, 1);
	assert_int_equal(events_with("late, for all that were due since"), 1);
}

static void an_overlapping_run_is_skipped(void **state)
{
	add_new_node("n1");
	deploy_job("mode: replicated-job", "skip", "");
	reach_next_hour();
	reach_next_hour();
	end_task(task_in("j", 1), TASK_COMPLETE);
	assert_int_equal(records_of("j"), 1);
	assert_int_equal(events_with("a run is skipped"), 1);
	reach_next_hour();
	assert_layout("j", "1");
}

static void an_overlapping_run_replaces_the_last_once_that_has_stopped(void **state)
{
	add_new_node("n1");
	deploy_job("mode: replicated-job", "replace", "");
	reach_next_hour();
	world.agents_stop = false;
	reach_next_hour();
	assert_int_equal(records_of("j"), 1);
	assert_string_equal(task_in("j", 1)->task.message, "replaced by run 2");
	world.agents_stop = true;
	settle();
	assert_int_equal(task_in("j", 1)->task.run, 2);
	assert_layout("j", "1");
}

static void a_new_version_leaves_a_run_alone_and_starts_none(void **state)
{
	add_new_node("n1");
	deploy_job("mode: replicated-job, replicas: 2", "skip", "max_concurrent: 1");
	reach_next_hour();
	deploy_job("mode: replicated-job, replicas: 2, labels: [a=b]", "skip", "max_concurrent: 1");
	assert_true(task_is_serving(task_in("j", 1)));
	end_task(task_in("j", 1), TASK_COMPLETE);
	assert_int_equal(task_in("j", 2)->task.version, 2);
	end_task(task_in("j", 2), TASK_COMPLETE);
	deploy_job("mode: replicated-job, replicas: 3", "skip", "");
	assert_int_equal(records_of("j"), 2);
	assert_int_equal(events_with("run 1 is complete"), 1);
}

static void each_run_has_its_own_attempts(void **state)
{
	add_new_node("n1");
	deploy_job("mode: replicated-job, restart_policy: {max_attempts: 1, delay: 1s}", "skip", "");
	for (int round = 0; round < 2; round++) {
		reach_next_hour();
		for (int attempt = 0; attempt < 2; attempt++) {
			assert_layout("j", "1");
			end_task(task_in("j", 1), TASK_FAILED);
			pass_ms(5000);
		}
		assert_layout("j", "0");
		assert_int_equal(last_run()->failed, 1);
	}
}

static void a_node_that_joins_between_runs_waits_for_the_next(void **state)
{
	add_new_node("n1");
	deploy_job("mode: global-job", "skip", "");
	reach_next_hour();
	end_task(service_named("j")->tasks, TASK_COMPLETE);
	add_new_node("n2");
	settle();
	assert_layout("j", "0 0");
	reach_next_hour();
	assert_layout("j", "1 1");
}

static void a_leader_without_the_zone_says_so_and_catches_up_when_it_has_it(void **state)
{
	add_new_node("n1");
	assert_int_equal(deploy("j: {deploy: {mode: global-job}, x-paddock: {schedule: {cron: '@hourly', timezone: "
				"Europe/Berlin}}}"),
			 0);
	setenv("TZDIR", "/nonexistent", 1);
	reach_next_hour();
	unsetenv("TZDIR");
	assert_contains(last_run()->fault, "tzdata");
	assert_layout("j", "0");
	pass_ms(60000);
	assert_null(last_run()->fault);
	assert_layout("j", "1");
}

static void an_old_failure_of_a_forced_run_fails_no_deploy(void **state)
{
	add_new_node("n1");
	deploy_job("mode: replicated-job, restart_policy: {condition: none}", "skip", "");
	const struct service *job = &service_named("j")->service;
	struct service_definition forced = { .name = job->name,
					     .mode = job->mode,
					     .keep_replicas = true,
					     .forced = true,
					     .spec = service_current(job)->spec };
	assert_int_equal(run(OP_SERVICES_PUT, &(struct services_put){ .stack = "",
								      .is_update = true,
								      .client_version = CLUSTER_VERSION,
								      .services = { &forced, 1 } }),
			 0);
	settle();
	end_task(task_in("j", 1), TASK_FAILED);
	/* By the real clock, this world's time is decades ago. */
	SCOPED(progress, progress);
	progress = service_progress(&world.state, job->id, 2);
	assert_int_equal(progress.phase, PROGRESS_DONE);
	assert_contains(progress.message, "the last run failed");
}

static void the_events_of_runs_crowd_out_no_others(void **state)
{
	add_new_node("n1");
	deploy_job("mode: replicated-job, replicas: 0", "skip", "");
	size_t before = events_with("created");
	for (int i = 0; i < 700; i++)
		reach_next_hour();
	assert_int_equal(events_with("run 700 ends, but none of its tasks has completed"), 1);
	assert_int_equal(events_with("run 1 starts"), 0);
	assert_true(before > 0 && events_with("created") == before);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(it_runs_at_its_times_and_once_whoever_leads),
		WORLD_TEST(a_step_that_is_applied_twice_starts_one_run),
		WORLD_TEST(missed_times_make_one_late_run),
		WORLD_TEST(an_overlapping_run_is_skipped),
		WORLD_TEST(an_overlapping_run_replaces_the_last_once_that_has_stopped),
		WORLD_TEST(a_new_version_leaves_a_run_alone_and_starts_none),
		WORLD_TEST(each_run_has_its_own_attempts),
		WORLD_TEST(a_node_that_joins_between_runs_waits_for_the_next),
		WORLD_TEST(a_leader_without_the_zone_says_so_and_catches_up_when_it_has_it),
		WORLD_TEST(an_old_failure_of_a_forced_run_fails_no_deploy),
		WORLD_TEST(the_events_of_runs_crowd_out_no_others),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

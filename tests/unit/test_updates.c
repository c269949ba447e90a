/* Rolling updates, rollbacks, drains, rebalances and jobs. */
#include "manager/scheduler/rebalance.h"
#include "manager/views/progress.h"
#include "proto/base/text.h"
#include "tests/unit/world.h"

#define START_FIRST "update_config: {order: start-first}"

static uint32_t least_running, most_holding;

static void note_extremes(const struct plan *plan)
{
	uint32_t holding = 0;
	SERVICE_TASKS_EACH(task, service_named("a"))
		holding += task_holds(&task->task);
	least_running = MIN(least_running, service_named("a")->serving);
	most_holding = MAX(most_holding, holding);
}

static void watch_a(void)
{
	least_running = UINT32_MAX;
	most_holding = 0;
	world.after_plan = note_extremes;
}

static void pass_seconds(unsigned seconds)
{
	for (unsigned i = 0; i < 2 * seconds; i++)
		pass_ms(500);
}

static void add_nodes(unsigned count)
{
	for (unsigned i = 1; i <= count; i++) {
		AUTO_FREE char *name = xasprintf("n%u", i);
		add_node(name, "");
	}
}

static uint32_t version_of(const char *service)
{
	return service_current(&service_named(service)->service)->number;
}

static const char *command_of(const char *service)
{
	return service_current(&service_named(service)->service)->spec.command.items[0];
}

static uint32_t serving(uint32_t version)
{
	uint32_t count = 0;
	SERVICE_TASKS_EACH(task, service_named("a"))
		count += task_is_serving(task) && task->task.version == version;
	return count;
}

static void assert_progress(const char *service, uint32_t version, enum progress_phase phase, const char *message)
{
	SCOPED(progress, progress);
	progress = service_progress(&world.state, service_named(service)->service.id, version);
	assert_contains(progress.message, message);
	assert_int_equal(progress.phase, phase);
}

static int roll_back(uint32_t to)
{
	int r = run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_a", to });
	settle();
	return r;
}

static size_t rebalance(void)
{
	SCOPED(rebalance, plan);
	assert_works(rebalance_plan(&world.state, service_named("a"), world.now_ms, &plan, &err));
	assert_int_equal(run(OP_SERVICE_REBALANCE, &plan), 0);
	pass_seconds(20);
	return plan.moves.count;
}

static void parallelism_and_delay_pace_an_update_across_leaders(void **state)
{
	add_nodes(2);
	deploy("a: {command: [v1], deploy: {replicas: 6}}");
	watch_a();
	deploy("a: {command: [v2], deploy: {replicas: 6, update_config: {parallelism: 2, delay: 10s}}}");
	for (uint32_t updated = 2; updated < 6; updated += 2) {
		pass_ms(9999);
		assert_int_equal(serving(2), updated);
		change_leader();
		pass_ms(1);
	}
	assert_int_equal(serving(2), 6);
	assert_progress("a", 2, PROGRESS_WAITING, "watching them for 5s");
	pass_ms(5000);
	assert_progress("a", 2, PROGRESS_DONE, "6 of 6 running");
	assert_int_equal(least_running, 4);
	assert_int_equal(most_holding, 6);
}

static void start_first_never_dips(void **state)
{
	add_nodes(2);
	deploy("a: {command: [v1], deploy: {replicas: 3}}");
	watch_a();
	deploy("a: {command: [v2], deploy: {replicas: 3, " START_FIRST "}}");
	pass_seconds(10);
	assert_progress("a", 2, PROGRESS_DONE, "3 of 3 running");
	assert_int_equal(least_running, 3);
	assert_int_equal(most_holding, 4);
}

static void start_first_gives_way_where_the_old_task_blocks_it(void **state)
{
	static const char *const blocks[][2] = {
		{ "", "placement: {max_replicas_per_node: 1}," },
		{ "ports: ['80:80'],", "" },
		{ "x-paddock: {cpus: {exclusive: 9}},", "" },
		{ "x-paddock: {avoid: [{service: a}]},", "" },
	};
	add_nodes(2);
	for (size_t i = 0; i < COUNT_OF(blocks); i++) {
		for (int version = 1; version <= 2; version++) {
			AUTO_FREE char *text =
				xasprintf("a: {command: [v%d], %s deploy: {replicas: 2, %s " START_FIRST "}}", version,
					  blocks[i][0], blocks[i][1]);
			deploy(text);
			watch_a();
		}
		pass_seconds(10);
		assert_progress("a", 2, PROGRESS_DONE, "2 went stop-first");
		assert_int_equal(least_running, 1);
		world.after_plan = NULL;
		run(OP_STACKS_REMOVE, &(struct removal){ { &(char *){ "s" }, 1 } });
		settle();
	}
}

static void start_first_updates_keep_a_hard_spread(void **state)
{
	add_nodes(3);
	for (uint32_t version = 1; version <= 21; version++) {
		AUTO_FREE char *text = xasprintf(
			"a: {command: [v%u], x-paddock: {spread: [{by: node}]}, deploy: {replicas: 5, " START_FIRST
			"}}",
			version);
		deploy(text);
		pass_seconds(15);
		assert_int_equal(serving(version), 5);
		assert_contains("2 2 1,2 1 2,1 2 2", layout_of("a"));
	}
}

static void an_update_that_fits_nowhere_fails_at_its_deadline(void **state)
{
	add_nodes(2);
	deploy("a: {deploy: {replicas: 3}}");
	deploy("a: {command: [v2], deploy: {replicas: 3, placement: {constraints: [node.labels.x == y]}}}");
	pass_seconds(59);
	assert_progress("a", 2, PROGRESS_WAITING, "no node fits");
	pass_seconds(1);
	assert_progress("a", 2, PROGRESS_FAILED, "could not be placed in 1m");
	assert_int_equal(serving(1), 2);
	assert_int_equal(roll_back(0), 0);
	pass_seconds(10);
	assert_progress("a", 3, PROGRESS_DONE, "3 of 3 running");
}

static void a_change_that_tasks_do_not_feel_restarts_none(void **state)
{
	add_nodes(1);
	deploy("a: {}");
	uint64_t task = task_in("a", 1)->task.id;
	deploy("a: {deploy: {restart_policy: {delay: 1s}, " START_FIRST "}}");
	assert_int_equal(task_in("a", 1)->task.id, task);
	assert_progress("a", 2, PROGRESS_DONE, "1 of 1 running");
}

static void a_failed_version_does_not_come_back(void **state)
{
	add_nodes(2);
	deploy("a: {command: [good], deploy: {replicas: 3}}");
	uint64_t untouched = task_in("a", 3)->task.id;
	deploy("a: {command: [broken], deploy: {replicas: 3, update_config: {failure_action: rollback}}}");
	end_task(task_in("a", 1), TASK_FAILED);
	pass_seconds(10);
	assert_progress("a", 2, PROGRESS_FAILED, "rolled back to version 1: s_a.1: it ended");
	assert_int_equal(serving(3), 3);
	assert_int_equal(task_in("a", 3)->task.id, untouched);
	assert_int_equal(roll_back(0), -EEXIST);
	assert_string_equal(command_of("a"), "good");
	assert_int_equal(roll_back(9), -ENOENT);
	assert_int_equal(roll_back(2), 0);
	assert_string_equal(command_of("a"), "broken");
}

static void plain_rollbacks_walk_back_through_good_versions(void **state)
{
	add_nodes(1);
	static const char *const files[] = { "a: {command: [v1]}", "a: {command: [v2]}", "a: {command: [v3]}" };
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		deploy(files[i]);
		pass_seconds(6);
	}
	assert_int_equal(roll_back(0), 0);
	assert_string_equal(command_of("a"), "v2");
	pass_seconds(6);
	assert_int_equal(roll_back(0), 0);
	assert_string_equal(command_of("a"), "v1");
	assert_int_equal(version_of("a"), 5);
}

static void failures_are_borne_up_to_the_ratio_and_a_pause_can_be_resumed(void **state)
{
	static const char next[] =
		"a: {command: [v2], deploy: {replicas: 4, update_config: {max_failure_ratio: 0.25}}}";
	add_nodes(1);
	deploy("a: {command: [v1], deploy: {replicas: 4}}");
	deploy(next);
	end_task(task_in("a", 1), TASK_FAILED);
	assert_int_equal(serving(2), 1);
	end_task(task_in("a", 2), TASK_FAILED);
	pass_seconds(20);
	assert_progress("a", 2, PROGRESS_FAILED, "the update is paused: s_a.2");
	assert_int_equal(serving(1), 2);
	deploy(next);
	pass_seconds(20);
	assert_progress("a", 2, PROGRESS_DONE, "4 of 4 running");
}

static void continue_goes_through_failures(void **state)
{
	add_nodes(1);
	deploy("a: {command: [v1], deploy: {replicas: 3}}");
	deploy("a: {command: [v2], deploy: {replicas: 3, update_config: {failure_action: continue}}}");
	for (uint32_t slot = 1; slot <= 3; slot++) {
		assert_int_equal(task_in("a", slot)->task.version, 2);
		end_task(task_in("a", slot), TASK_FAILED);
	}
	assert_progress("a", 2, PROGRESS_FAILED, "went on through 3 failures");
}

static void a_failed_start_first_update_costs_nothing(void **state)
{
	add_nodes(1);
	deploy("a: {command: [v1], deploy: {replicas: 2}}");
	watch_a();
	deploy("a: {command: [v2], deploy: {replicas: 2, " START_FIRST "}}");
	end_task(task_in("a", 1), TASK_FAILED);
	pass_seconds(30);
	assert_progress("a", 2, PROGRESS_FAILED, "paused");
	assert_int_equal(serving(1), 2);
	assert_int_equal(least_running, 2);
}

static void a_drain_waits_for_a_slow_successor(void **state)
{
	add_nodes(2);
	deploy("a: {deploy: {" START_FIRST "}}");
	watch_a();
	world.agents_start = false;
	set_availability("n1", AVAILABILITY_DRAIN);
	pass_seconds(3);
	assert_layout("a", "1 0");
	world.agents_start = true;
	pass_seconds(3);
	assert_layout("a", "0 1");
	assert_int_equal(least_running, 1);
}

static void a_drain_keeps_to_the_parallelism(void **state)
{
	add_nodes(1);
	deploy("a: {deploy: {replicas: 6, update_config: {parallelism: 2}}}");
	add_node("n2", "");
	watch_a();
	set_availability("n1", AVAILABILITY_DRAIN);
	pass_seconds(10);
	assert_layout("a", "0 6");
	assert_int_equal(least_running, 4);
}

static void a_rebalance_moves_one_task_and_then_none(void **state)
{
	add_nodes(4);
	deploy("a: {deploy: {replicas: 5}}");
	add_node("n5", "");
	pass_seconds(30);
	assert_layout("a", "2 1 1 1 0");
	watch_a();
	assert_int_equal(rebalance(), 1);
	assert_layout("a", "1 1 1 1 1");
	assert_int_equal(least_running, 5);
	assert_int_equal(rebalance(), 0);
}

static void losing_a_node_is_no_attempt(void **state)
{
	add_nodes(1);
	deploy("a: {deploy: {restart_policy: {max_attempts: 2}}}");
	for (int i = 0; i < 5; i++) {
		lose_node("n1");
		regain_node("n1");
	}
	assert_layout("a", "1");
}

static void a_job_runs_its_completions_so_many_at_a_time(void **state)
{
	add_nodes(1);
	deploy("a: {deploy: {mode: replicated-job, replicas: 5}, x-paddock: {max_concurrent: 2}}");
	watch_a();
	end_task(task_in("a", 1), TASK_FAILED);
	pass_seconds(5);
	for (int done = 0; done < 5; done++) {
		assert_progress("a", 1, PROGRESS_WAITING, "of 5 complete");
		uint32_t slot = 1;
		while (!task_is_serving(task_in("a", slot)))
			slot++;
		end_task(task_in("a", slot), TASK_COMPLETE);
	}
	pass_seconds(30);
	assert_progress("a", 1, PROGRESS_DONE, "5 of 5 complete");
	assert_int_equal(most_holding, 2);
	assert_layout("a", "0");
}

static void a_global_job_runs_once_on_every_node(void **state)
{
	add_nodes(1);
	deploy("a: {deploy: {mode: global-job}}");
	SERVICE_TASKS_EACH(task, service_named("a"))
		end_task(task, TASK_COMPLETE);
	add_node("n2", "");
	pass_seconds(30);
	assert_layout("a", "0 1");
	assert_progress("a", 1, PROGRESS_WAITING, "1 of 2 complete");
}

static void depends_on_orders_only_the_first_start(void **state)
{
	add_nodes(1);
	world.agents_start = false;
	deploy("db: {healthcheck: {test: 'true'}}, migrate: {deploy: {mode: replicated-job}, depends_on: {db: "
	       "{condition: service_healthy}}},"
	       "a: {depends_on: {migrate: {condition: service_completed_successfully}}}");
	assert_progress("migrate", 1, PROGRESS_WAITING, "waits for s_db to be healthy");
	world.agents_start = true;
	settle();
	assert_layout("migrate", "1");
	assert_progress("a", 1, PROGRESS_WAITING, "waits for s_migrate to complete");
	end_task(task_in("migrate", 1), TASK_COMPLETE);
	assert_layout("a", "1");
	run(OP_SERVICES_REMOVE, &(struct removal){ { &(char *){ "s_migrate" }, 1 } });
	scale("a", 2);
	assert_layout("a", "2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(parallelism_and_delay_pace_an_update_across_leaders),
		WORLD_TEST(start_first_never_dips),
		WORLD_TEST(start_first_gives_way_where_the_old_task_blocks_it),
		WORLD_TEST(start_first_updates_keep_a_hard_spread),
		WORLD_TEST(an_update_that_fits_nowhere_fails_at_its_deadline),
		WORLD_TEST(a_change_that_tasks_do_not_feel_restarts_none),
		WORLD_TEST(a_failed_version_does_not_come_back),
		WORLD_TEST(plain_rollbacks_walk_back_through_good_versions),
		WORLD_TEST(failures_are_borne_up_to_the_ratio_and_a_pause_can_be_resumed),
		WORLD_TEST(continue_goes_through_failures),
		WORLD_TEST(a_failed_start_first_update_costs_nothing),
		WORLD_TEST(a_drain_waits_for_a_slow_successor),
		WORLD_TEST(a_drain_keeps_to_the_parallelism),
		WORLD_TEST(a_rebalance_moves_one_task_and_then_none),
		WORLD_TEST(losing_a_node_is_no_attempt),
		WORLD_TEST(a_job_runs_its_completions_so_many_at_a_time),
		WORLD_TEST(a_global_job_runs_once_on_every_node),
		WORLD_TEST(depends_on_orders_only_the_first_start),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

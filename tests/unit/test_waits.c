/* What a deploy or an update waits for: periodic tasks, neighbours that were failing, and tasks that do not stop. */
#include "manager/views/progress.h"
#include "manager/views/watched.h"
#include "proto/base/text.h"
#include "tests/unit/world.h"

#define DAILY "restart_policy: {condition: any, delay: 24h}"
enum { MINUTE_MS = 60000 };

static void assert_progress(const char *service, enum progress_phase phase, const char *text)
{
	const struct service *record = &service_named(service)->service;
	SCOPED(progress, progress);
	progress = service_progress(&world.state, record->id, service_current(record)->number);
	assert_contains(progress.message, text);
	assert_int_equal(progress.phase, phase);
}

static void assert_next_run_in(const char *service, uint64_t ms)
{
	pass_ms(ms - 1);
	assert_int_equal(task_in(service, 1)->task.state, TASK_PENDING);
	pass_ms(1);
	assert_int_equal(task_in(service, 1)->task.state, TASK_RUNNING);
}

static void a_periodic_task_that_succeeds_ends_a_deploy_and_keeps_its_period(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {" DAILY "}}");
	for (int day = 0; day < 5; day++) {
		end_task(task_in("a", 1), TASK_COMPLETE);
		change_leader();
		deploy("a: {deploy: {" DAILY "}}");
		assert_progress("a", PROGRESS_DONE, "0 of 1 running, 1 complete");
		assert_next_run_in("a", DAY_MS);
	}
	end_task(task_in("a", 1), TASK_FAILED);
	assert_progress("a", PROGRESS_FAILED, "after the last task's end: it ended");
}

static void successes_do_not_back_off(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {restart_policy: {delay: 2s}}}, b: {deploy: {restart_policy: {delay: 0s}}}");
	for (int run = 0; run < 8; run++) {
		end_task(task_in("a", 1), TASK_COMPLETE);
		end_task(task_in("b", 1), TASK_COMPLETE);
		assert_next_run_in("a", 2000);
	}
	end_task(task_in("b", 1), TASK_COMPLETE);
	assert_next_run_in("b", 1000);
	end_task(task_in("a", 1), TASK_COMPLETE);
	assert_progress("a", PROGRESS_FAILED, "restarts 2s after");
}

static void update_periodic_tasks(const char *order, bool are_running)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 2, " DAILY "}}");
	for (uint32_t slot = 1; slot <= 2 && !are_running; slot++)
		end_task(task_in("a", slot), TASK_COMPLETE);
	AUTO_FREE char *next =
		xasprintf("a: {command: [new], deploy: {replicas: 2, update_config: {order: %s}, " DAILY "}}", order);
	deploy(next);
	for (uint32_t slot = 1; slot <= 2; slot++) {
		assert_int_equal(task_in("a", slot)->task.version, 2);
		end_task(task_in("a", slot), TASK_COMPLETE);
	}
	assert_int_equal(service_named("a")->service.rollout.state, ROLLOUT_COMPLETED);
	assert_progress("a", PROGRESS_DONE, "0 of 2 running, 2 complete");
	assert_next_run_in("a", DAY_MS);
}

static void an_update_between_runs_completes(void **unused)
{
	update_periodic_tasks("stop-first", false);
}

static void a_stop_first_update_during_a_run_completes(void **unused)
{
	update_periodic_tasks("stop-first", true);
}

static void a_start_first_update_during_a_run_completes(void **unused)
{
	update_periodic_tasks("start-first", true);
}

static void a_periodic_task_that_fails_pauses_an_update(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {" DAILY "}}");
	deploy("a: {command: [new], deploy: {" DAILY "}}");
	end_task(task_in("a", 1), TASK_FAILED);
	assert_progress("a", PROGRESS_FAILED, "the update is paused");
}

static void only_a_shorter_delay_ends_the_wait_for_the_next_run(void **unused)
{
	add_node("n1", "");
	deploy("a: {deploy: {" DAILY "}}");
	end_task(task_in("a", 1), TASK_COMPLETE);
	deploy("a: {labels: {x: y}, deploy: {" DAILY "}}");
	assert_progress("a", PROGRESS_DONE, "1 complete");
	deploy("a: {deploy: {restart_policy: {delay: 1h}}}");
	assert_layout("a", "1");
}

static void services_with_all_their_replicas_are_skipped(void **unused)
{
	add_node("n1", "");
	deploy("a: {}, b: {deploy: {placement: {constraints: [node.hostname == n2]}}}, c: {}");
	uint64_t gone = 1;
	uint64_t ids[] = { service_named("a")->service.id, gone, service_named("b")->service.id,
			   service_named("c")->service.id };
	struct watch_request request = { .services = { ids, COUNT_OF(ids) } };
	assert_int_equal(watched_skip_complete(&world.state, &request, 0), 2);
	add_node("n2", "");
	pass_ms(1000);
	assert_int_equal(watched_skip_complete(&world.state, &request, 2), 4);
}

static struct watch_memory memory;

/* Checks the phase of `app`, in a deploy that changed only `db`. */
static void assert_neighbour(enum progress_phase phase)
{
	uint64_t ids[] = { service_named("app")->service.id, service_named("db")->service.id };
	struct watch_request request = { .services = { ids, 2 },
					 .versions = { (uint32_t[]){ 1, 2 }, 2 },
					 .unchanged = { ids, 1 } };
	AUTO(progress_array_clear) progress_array all = watched_progress(&world.state, &request, &memory);
	assert_int_equal(all.items[0].phase, phase);
}

static void mend_db_while_app_crashes(void)
{
	watch_memory_clear(&memory);
	add_node("n1", "");
	deploy("app: {}, db: {}");
	for (int crash = 0; crash < 3; crash++) {
		pass_ms(crash > 0 ? 10000 : 0);
		end_task(task_in("app", 1), TASK_FAILED);
	}
	deploy("app: {}, db: {command: [mended], deploy: {update_config: {monitor: 30s}}}");
	assert_progress("app", PROGRESS_FAILED, "it ended");
	assert_neighbour(PROGRESS_WAITING);
	pass_ms(20000);
	end_task(task_in("app", 1), TASK_FAILED);
	assert_neighbour(PROGRESS_WAITING);
	pass_ms(10000);
	assert_progress("db", PROGRESS_DONE, "1 of 1 running");
	assert_neighbour(PROGRESS_WAITING);
	pass_ms(30000);
}

static void a_neighbour_that_recovers_is_not_blamed_for_old_crashes(void **unused)
{
	mend_db_while_app_crashes();
	assert_neighbour(PROGRESS_DONE);
}

static void a_neighbour_that_crashes_after_the_change_fails_the_deploy(void **unused)
{
	mend_db_while_app_crashes();
	end_task(task_in("app", 1), TASK_FAILED);
	assert_neighbour(PROGRESS_FAILED);
}

static void get_stuck(const struct task_info *task)
{
	struct task_status status = { .id = task->task.id, .state = TASK_RUNNING, .fault = REASON_STUCK };
	run(OP_NODE_REPORT, &(struct node_report){ task->task.node, .statuses = { &status, 1 } });
	settle();
}

static void an_update_fails_behind_a_task_that_cannot_be_killed(void **unused)
{
	add_node("n1", "");
	deploy("a: {ports: ['80:80']}");
	const struct task_info *old = task_in("a", 1);
	world.agents_stop = false;
	deploy("a: {ports: ['80:80'], command: [new]}");
	get_stuck(old);
	pass_ms(MINUTE_MS - 1);
	assert_progress("a", PROGRESS_WAITING, "cannot be killed");
	pass_ms(1);
	assert_progress("a", PROGRESS_FAILED, "cannot be killed, and holds its host port on n1");
}

static void an_update_fails_behind_a_task_that_was_stuck_before_it(void **unused)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {ports: ['80:80'], deploy: {mode: global}}");
	world.agents_stop = false;
	get_stuck(node_named("n1")->tasks);
	deploy("a: {ports: ['80:80'], command: [new], deploy: {mode: global}}");
	end_task(node_named("n2")->tasks, TASK_SHUTDOWN);
	pass_ms(MINUTE_MS);
	assert_progress("a", PROGRESS_FAILED, "cannot be killed, and holds its host port on n1");
}

static void an_update_fails_behind_a_task_whose_agent_reports_nothing(void **unused)
{
	add_node("n1", "");
	deploy("a: {stop_grace_period: 5m}");
	world.agents_stop = false;
	deploy("a: {command: [new]}");
	change_leader();
	pass_ms(6 * MINUTE_MS - 1);
	assert_progress("a", PROGRESS_WAITING, "1 stopping");
	pass_ms(1);
	assert_progress("a", PROGRESS_FAILED, "s_a.1 on n1 has not stopped 1m0s after its stop grace period");
}

static void assert_watched(const char *service, int phase, const char *message)
{
	struct watch_request request = { .services = { &service_named(service)->service.id, 1 } };
	AUTO(progress_array_clear) progress_array all = watched_progress(&world.state, &request, &memory);
	assert_int_equal(all.items[0].phase, phase);
	assert_contains(all.items[0].message, message);
}

static void a_large_service_that_was_done_is_judged_again_after_a_change(void **state)
{
	watch_memory_clear(&memory);
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {deploy: {replicas: 1000}}");
	assert_watched("a", PROGRESS_DONE, "1000 of 1000 running");
	assert_watched("a", PROGRESS_DONE, "1000 of 1000 running");
	/* This changes none of the service's records. */
	run(OP_PLAN, &(struct plan){ .down_nodes = { &node_named("n2")->node.id, 1 } });
	assert_watched("a", PROGRESS_WAITING, "500 of 1000 running");
	regain_node("n2");
	assert_watched("a", PROGRESS_DONE, "1000 of 1000 running");
	/* This leaves as many serving. */
	run(OP_SERVICES_SCALE, &(struct services_scale){ { &(struct service_scale){ "s_a", 1001 }, 1 } });
	assert_watched("a", PROGRESS_WAITING, "1000 of 1001 running");

	/* A snapshot gives every service the same revision, whatever has changed since the one before. */
	scale("a", 1000);
	change_leader();
	assert_watched("a", PROGRESS_DONE, "1000 of 1000 running");
	run(OP_SERVICES_SCALE, &(struct services_scale){ { &(struct service_scale){ "s_a", 1001 }, 1 } });
	change_leader();
	assert_watched("a", PROGRESS_WAITING, "1000 of 1001 running");
	watch_memory_clear(&memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_periodic_task_that_succeeds_ends_a_deploy_and_keeps_its_period),
		WORLD_TEST(successes_do_not_back_off),
		WORLD_TEST(an_update_between_runs_completes),
		WORLD_TEST(a_stop_first_update_during_a_run_completes),
		WORLD_TEST(a_start_first_update_during_a_run_completes),
		WORLD_TEST(a_periodic_task_that_fails_pauses_an_update),
		WORLD_TEST(only_a_shorter_delay_ends_the_wait_for_the_next_run),
		WORLD_TEST(a_large_service_that_was_done_is_judged_again_after_a_change),
		WORLD_TEST(services_with_all_their_replicas_are_skipped),
		WORLD_TEST(a_neighbour_that_recovers_is_not_blamed_for_old_crashes),
		WORLD_TEST(a_neighbour_that_crashes_after_the_change_fails_the_deploy),
		WORLD_TEST(an_update_fails_behind_a_task_that_cannot_be_killed),
		WORLD_TEST(an_update_fails_behind_a_task_that_was_stuck_before_it),
		WORLD_TEST(an_update_fails_behind_a_task_whose_agent_reports_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

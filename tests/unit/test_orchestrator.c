/* The orchestrator and liveness: slots, restarts, scaling and lost nodes. */
#include "manager/views/progress.h"
#include "tests/unit/world.h"

static void assert_progress(uint64_t service, enum progress_phase phase, const char *message)
{
	SCOPED(progress, progress);
	progress = service_progress(&world.state, service, 0);
	assert_contains(progress.message, message);
	assert_int_equal(progress.phase, phase);
}

static uint64_t id_of(const char *service)
{
	return service_named(service)->service.id;
}

static void scaling_takes_the_lowest_free_slots_and_keeps_the_version(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 3}}");
	uint64_t first = task_in("a", 1)->task.id;
	scale("a", 1);
	assert_int_equal(records_of("a"), 1);
	scale("a", 2);
	assert_int_equal(task_in("a", 1)->task.id, first);
	assert_int_equal(task_in("a", 2)->task.version, 1);
	assert_progress(id_of("a"), PROGRESS_DONE, "2 of 2 running");
}

static void a_service_larger_than_one_plan_converges(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 9000}}");
	assert_layout("a", "9000");
	scale("a", 1);
	assert_int_equal(records_of("a"), 1);
}

static void an_unchanged_file_changes_nothing(void **state)
{
	add_node("n1", "");
	deploy("a: {environment: {X: 1, Y: 2}}");
	scale("a", 3);
	deploy("a: {environment: [Y=2, X=1]}");
	assert_int_equal(world.outcome.changes.items[0].action, ACTION_UNCHANGED);
	assert_layout("a", "3");
	assert_int_equal(records_of("a"), 3);
}

static void restarts_back_off_until_a_task_has_been_steady(void **state)
{
	add_node("n1", "");
	deploy("a: {}");
	static const uint64_t waits_ms[] = { 5000, 10000, 20000, 40000, 60000, 60000 };
	for (size_t i = 0; i < COUNT_OF(waits_ms); i++) {
		end_task(task_in("a", 1), TASK_FAILED);
		pass_ms(waits_ms[i] - 1);
		assert_layout("a", "0");
		assert_progress(id_of("a"), i < 2 ? PROGRESS_WAITING : PROGRESS_FAILED,
				"after the last task's end: it ended");
		pass_ms(1);
		assert_layout("a", "1");
	}
	assert_int_equal(records_of("a"), DEFAULT_TASK_HISTORY);
	pass_ms(10000);
	end_task(task_in("a", 1), TASK_FAILED);
	assert_int_equal(task_in("a", 1)->task.not_before_ms, world.now_ms + 5000);
}

static void the_condition_decides_what_is_restarted(void **state)
{
	add_node("n1", "");
	deploy("never: {deploy: {restart_policy: {condition: none}}}, job: {deploy: {replicas: 2, restart_policy: "
	       "{condition: on-failure}}}, always: {}");
	end_task(task_in("never", 1), TASK_FAILED);
	end_task(task_in("job", 1), TASK_COMPLETE);
	end_task(task_in("job", 2), TASK_FAILED);
	end_task(task_in("always", 1), TASK_COMPLETE);
	pass_ms(5000);
	assert_progress(id_of("never"), PROGRESS_FAILED, "it ended");
	assert_progress(id_of("job"), PROGRESS_DONE, "1 of 2 running, 1 complete");
	assert_layout("always", "1");
}

static void attempts_run_out_and_a_new_version_gets_its_own(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {restart_policy: {max_attempts: 2}}}");
	for (int runs = 0; runs < 3; runs++) {
		assert_layout("a", "1");
		end_task(task_in("a", 1), TASK_FAILED);
		pass_ms(60000);
	}
	assert_layout("a", "0");
	deploy("a: {command: fixed, deploy: {restart_policy: {max_attempts: 2}}}");
	assert_layout("a", "1");
}

static void attempts_outside_the_window_are_forgiven(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {restart_policy: {max_attempts: 1, window: 1m}}}");
	for (int runs = 0; runs < 3; runs++) {
		end_task(task_in("a", 1), TASK_FAILED);
		pass_ms(runs < 2 ? 61000 : 30000);
		assert_layout("a", "1");
	}
	end_task(task_in("a", 1), TASK_FAILED);
	pass_ms(600000);
	change_leader();
	settle();
	assert_layout("a", "0");
}

static void losing_a_node_is_no_attempt(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {restart_policy: {condition: none, max_attempts: 2}}}");
	for (int losses = 0; losses < 5; losses++) {
		lose_node("n1");
		regain_node("n1");
		assert_layout("a", "1");
	}
}

static void a_down_node_keeps_its_holdings_and_nothing_waits_on_it(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {ports: ['80:80']}");
	uint64_t id = id_of("a");
	lose_node("n1");
	assert_layout("a", "0 1");
	assert_int_equal(node_named("n1")->allocated.active, 0);
	assert_int_equal(node_named("n1")->allocated.ports.count, 1);
	run(OP_STACKS_REMOVE, &(struct removal){ { (char *[]){ "s" }, 1 } });
	settle();
	assert_progress(id, PROGRESS_DONE, "no tasks left");
	assert_int_equal(deploy("a: {}"), 0);
	regain_node("n1");
	assert_int_equal(node_named("n1")->allocated.ports.count, 0);
	assert_null(state_service(&world.state, id));
}

static void a_drain_stops_first_and_a_pause_stops_nothing(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {deploy: {replicas: 2}}");
	set_availability("n1", AVAILABILITY_PAUSE);
	assert_layout("a", "1 1");
	world.agents_stop = false;
	set_availability("n1", AVAILABILITY_DRAIN);
	assert_layout("a", "0 1");
	world.agents_stop = true;
	settle();
	assert_layout("a", "0 2");
}

static void a_task_leaves_a_node_that_no_longer_meets_its_constraints(void **state)
{
	add_node("n1", "disk=ssd");
	add_node("n2", "disk=ssd");
	deploy("a: {deploy: {placement: {constraints: [node.labels.disk==ssd]}}}");
	run(OP_NODE_UPDATE, &(struct node_update){ "n1", .add_labels = { &(struct label){ "disk", "hdd" }, 1 } });
	settle();
	assert_layout("a", "0 1");
}

static void a_global_service_follows_the_nodes(void **state)
{
	add_node("n1", "");
	add_node("n2", "skip=yes");
	deploy("g: {deploy: {mode: global, placement: {constraints: [node.labels.skip!=yes]}}}");
	add_node("n3", "");
	assert_layout("g", "1 0 1");
	lose_node("n3");
	assert_progress(id_of("g"), PROGRESS_DONE, "1 of 1 running");
	regain_node("n3");
	assert_int_equal(records_of("g"), 2);
	set_availability("n1", AVAILABILITY_DRAIN);
	assert_layout("g", "0 0 1");
	set_availability("n1", AVAILABILITY_ACTIVE);
	run(OP_NODES_REMOVE, &(struct removal){ { (char *[]){ "n3" }, 1 }, true });
	settle();
	assert_layout("g", "1 0");
	assert_int_equal(records_of("g"), 1);
}

static void an_update_goes_a_slot_at_a_time_across_leaders(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 3}}");
	deploy("a: {command: two}");
	assert_progress(id_of("a"), PROGRESS_WAITING, "1 of 3 running, 2 yet to be updated");
	change_leader();
	pass_ms(1000);
	assert_progress(id_of("a"), PROGRESS_WAITING, "2 of 3 running, 1 yet to be updated");
	pass_ms(1000);
	assert_progress(id_of("a"), PROGRESS_DONE, "3 of 3 running");
}

static void bad_updates_cost_one_slot_in_all(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 3}}");
	deploy("a: {deploy: {resources: {reservations: {memory: 99G}}}}");
	pass_ms(60000);
	deploy("a: {deploy: {resources: {reservations: {memory: 98G}}}}");
	pass_ms(60000);
	assert_layout("a", "2");
	assert_progress(id_of("a"), PROGRESS_WAITING, "needs 98 GiB");
}

static void an_update_goes_on_after_a_node_is_lost(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	add_node("n3", "");
	deploy("a: {ports: ['80:80'], deploy: {replicas: 3}}");
	deploy("a: {ports: ['80:80'], deploy: {resources: {reservations: {memory: 99G}}}}");
	set_availability("n3", AVAILABILITY_DRAIN);
	deploy("a: {ports: ['80:80'], command: three}");
	pass_ms(1000);
	assert_progress(id_of("a"), PROGRESS_WAITING, "2 of 3 running; no node fits");
}

static void a_slot_that_never_fitted_does_not_block_an_update(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {ports: ['80:80'], deploy: {replicas: 3}}");
	deploy("a: {ports: ['80:80'], command: two}");
	pass_ms(1000);
	assert_progress(id_of("a"), PROGRESS_WAITING, "2 of 3 running; no node fits");
}

/* Time passes in steps, in which only `heard` report. */
static void pass_hearing(uint64_t ms, const char *heard)
{
	for (uint64_t until_ms = world.now_ms + ms; world.now_ms < until_ms;) {
		world.now_ms += 200;
		TABLE_EACH(node, world.state.nodes)
			if (strstr(heard, node->node.name))
				liveness_heard(&world.planner.liveness, node->node.id, world.now_ms);
		settle();
	}
}

static unsigned down_nodes(void)
{
	unsigned count = 0;
	TABLE_EACH(node, world.state.nodes)
		count += node->node.state == NODE_DOWN;
	return count;
}

static void silence_counts_from_each_leaders_election(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	pass_hearing(9000, "n2");
	change_leader();
	settle();
	pass_hearing(9800, "n2");
	assert_int_equal(down_nodes(), 0);
	pass_hearing(200, "n2");
	assert_int_equal(node_named("n1")->node.state, NODE_DOWN);
	assert_int_equal(down_nodes(), 1);
}

static void a_leader_that_stood_still_blames_no_node(void **state)
{
	add_node("n1", "");
	pass_hearing(1000, "n1");
	world.now_ms += 60000;
	pass_hearing(2000, "");
	assert_int_equal(down_nodes(), 0);
}

static void mass_silence_is_throttled(void **state)
{
	for (char name[] = "n1"; name[1] <= '6'; name[1]++)
		add_node(name, "");
	pass_hearing(1000, "n1 n2 n3 n4 n5 n6");
	pass_hearing(10400, "n1");
	assert_int_equal(down_nodes(), 1);
	pass_hearing(5000, "n1");
	assert_int_equal(down_nodes(), 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(scaling_takes_the_lowest_free_slots_and_keeps_the_version),
		WORLD_TEST(a_service_larger_than_one_plan_converges),
		WORLD_TEST(an_unchanged_file_changes_nothing),
		WORLD_TEST(restarts_back_off_until_a_task_has_been_steady),
		WORLD_TEST(the_condition_decides_what_is_restarted),
		WORLD_TEST(attempts_run_out_and_a_new_version_gets_its_own),
		WORLD_TEST(attempts_outside_the_window_are_forgiven),
		WORLD_TEST(losing_a_node_is_no_attempt),
		WORLD_TEST(a_down_node_keeps_its_holdings_and_nothing_waits_on_it),
		WORLD_TEST(a_drain_stops_first_and_a_pause_stops_nothing),
		WORLD_TEST(a_task_leaves_a_node_that_no_longer_meets_its_constraints),
		WORLD_TEST(a_global_service_follows_the_nodes),
		WORLD_TEST(an_update_goes_a_slot_at_a_time_across_leaders),
		WORLD_TEST(bad_updates_cost_one_slot_in_all),
		WORLD_TEST(an_update_goes_on_after_a_node_is_lost),
		WORLD_TEST(a_slot_that_never_fitted_does_not_block_an_update),
		WORLD_TEST(silence_counts_from_each_leaders_election),
		WORLD_TEST(a_leader_that_stood_still_blames_no_node),
		WORLD_TEST(mass_silence_is_throttled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

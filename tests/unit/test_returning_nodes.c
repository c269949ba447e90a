/* Tasks on nodes that go down and return, and tasks that are unhealthy or cannot be killed. */
#include "manager/views/progress.h"
#include "proto/base/text.h"
#include "store/state/stranded.h"
#include "tests/unit/world.h"

#define ON_A "placement: {constraints: [node.hostname==a]}"

static void offer_networks(struct node_description *machine)
{
	machine->does_networks = machine->runs_containers = true;
	text_replace(&machine->address, "192.0.2.1");
}

static void add_two_nodes(void)
{
	add_node("a", "");
	add_node("b", "");
	redescribe_node("a", offer_networks);
	redescribe_node("b", offer_networks);
}

static void deploy_with_volume(const char *keys)
{
	AUTO_FREE char *text =
		xasprintf("db: {runtime: runc, image: app, volumes: ['data:/data'], %s}}\nvolumes: {data: {}", keys);
	assert_int_equal(deploy(text), 0);
}

static const struct task_info *task_of(uint64_t id)
{
	return state_task(&world.state, id);
}

static void report(uint64_t id, enum task_state state, enum task_reason fault)
{
	struct task_status status = { .id = id, .state = (int)state, .message = "trouble", .fault = (int)fault };
	run(OP_NODE_REPORT, &(struct node_report){ task_of(id)->task.node, .statuses = { &status, 1 } });
	settle();
}

static void assert_kept_through_outage(void)
{
	add_two_nodes();
	deploy_with_volume("");
	uint64_t id = task_in("db", 1)->task.id;
	for (int outage = 0; outage < 2; outage++) {
		lose_node("a");
		change_leader();
		pass_ms(3600000);
		assert_waits("db", 1, "is on a, which is down");
		assert_int_equal(service_named("db")->serving, 0);
		assert_true(task_may_answer(task_of(id)));
		regain_node("a");
		assert_true(task_is_serving(task_of(id)) && task_is_staying(&task_of(id)->task));
		assert_int_equal(records_of("db"), 1);
	}
}

static void a_task_whose_successor_waits_is_kept(void **unused)
{
	assert_kept_through_outage();
}

static void it_is_kept_at_the_first_cluster_version_too(void **unused)
{
	world.state.cluster.version = CLUSTER_1_0;
	assert_kept_through_outage();
}

static void assert_answers_until_successor_serves(uint64_t clock_set_back_ms)
{
	add_two_nodes();
	deploy("web: {}");
	uint64_t id = task_in("web", 1)->task.id;
	world.agents_start = false;
	world.now_ms -= clock_set_back_ms;
	lose_node("a");
	change_leader();
	assert_int_equal(task_of(id)->task.desired, DESIRED_SHUTDOWN);
	assert_true(task_may_answer(task_of(id)));
	world.agents_start = true;
	settle();
	assert_false(task_may_answer(task_of(id)));
	change_leader();
	assert_false(task_may_answer(task_of(id)));
	regain_node("a");
	assert_layout("web", "0 1");
	assert_true(task_has_ended(&task_of(id)->task));
}

static void a_replaced_task_answers_until_its_successor_serves(void **unused)
{
	assert_answers_until_successor_serves(0);
}

static void a_successor_counts_even_if_the_clock_was_set_back(void **unused)
{
	assert_answers_until_successor_serves(3600000);
}

static void a_start_that_is_reported_after_its_successors_brings_no_traffic(void **unused)
{
	add_two_nodes();
	world.agents_start = false;
	deploy("web: {}");
	const struct task_info *old = task_in("web", 1);
	lose_node("a");
	assert_int_equal(old->task.desired, DESIRED_SHUTDOWN);
	report(task_in("web", 1)->task.id, TASK_RUNNING, REASON_NONE);
	struct task_status late = { .id = old->task.id, .state = TASK_RUNNING };
	run(OP_NODE_REPORT, &(struct node_report){ old->task.node, .statuses = { &late, 1 } });
	lose_node("a");
	assert_true(old->task.state == TASK_RUNNING && task_is_on_down_node(old));
	assert_false(task_may_answer(old));
}

static void it_answers_at_the_first_cluster_version_too(void **unused)
{
	world.state.cluster.version = CLUSTER_1_0;
	assert_answers_until_successor_serves(0);
}

static void a_task_that_was_stopping_gets_no_traffic_when_its_node_goes_down(void **unused)
{
	add_two_nodes();
	deploy("web: {}");
	uint64_t id = task_in("web", 1)->task.id;
	world.agents_stop = world.agents_start = false;
	deploy("web: {environment: [A=1]}");
	lose_node("a");
	assert_false(task_may_answer(task_of(id)));
}

static void a_job_that_completed_meanwhile_is_not_run_again(void **unused)
{
	add_two_nodes();
	deploy("job: {deploy: {mode: replicated-job, " ON_A "}}");
	uint64_t id = task_in("job", 1)->task.id;
	lose_node("a");
	assert_int_equal(records_of("job"), 2);
	report(id, TASK_COMPLETE, REASON_NONE);
	pass_ms(60000);
	assert_int_equal(records_of("job"), 1);
	assert_int_equal(service_completed(service_named("job")), 1);
}

static void nor_is_it_if_its_node_is_then_removed(void **unused)
{
	add_two_nodes();
	deploy("job: {deploy: {mode: replicated-job, " ON_A "}}");
	uint64_t id = task_in("job", 1)->task.id;
	lose_node("a");
	struct task_status done = { .id = id, .state = TASK_COMPLETE };
	run(OP_NODE_REPORT, &(struct node_report){ task_of(id)->task.node, .statuses = { &done, 1 } });
	run(OP_NODES_REMOVE, &(struct removal){ { &(char *){ "a" }, 1 }, true });
	add_node("a", "");
	pass_ms(60000);
	assert_int_equal(records_of("job"), 1);
	assert_int_equal(service_completed(service_named("job")), 1);
}

static void an_update_during_the_outage_still_stops_first(void **unused)
{
	add_two_nodes();
	deploy_with_volume("");
	uint64_t id = task_in("db", 1)->task.id;
	lose_node("a");
	deploy_with_volume("environment: [A=1]");
	assert_true(task_is_active(&task_of(id)->task));
	world.agents_stop = false;
	regain_node("a");
	assert_int_equal(task_of(id)->task.desired, DESIRED_SHUTDOWN);
	assert_int_equal(node_named("a")->allocated.active, 0);
	world.agents_stop = true;
	settle();
	assert_layout("db", "1 0");
	assert_int_equal(task_in("db", 1)->task.version, 2);
}

static void a_task_is_not_kept_beside_one_that_it_must_avoid(void **unused)
{
	add_node("a", "zone=x");
	add_node("b", "zone=x");
	assert_int_equal(deploy("web: {deploy: {replicas: 2}, x-paddock: {avoid: [{service: web, by: zone}]}}"), 0);
	assert_layout("web", "1 0");
	lose_node("a");
	assert_layout("web", "0 1");
	regain_node("a");
	assert_layout("web", "0 1");
}

static void waiting_tasks_name_the_node_that_holds_the_addresses(void **unused)
{
	add_two_nodes();
	assert_int_equal(deploy("web: {runtime: runc, image: app, deploy: {replicas: 10}}}\n"
				"networks: {default: {ipam: {config: [{subnet: 10.1.0.0/28}]}}"),
			 0);
	lose_node("a");
	assert_layout("web", "0 8");
	assert_contains(service_named("web")->service.waiting_message,
			"a is down and holds 5; bring it back, or free them with `ctl node rm a`");
	regain_node("a");
	assert_layout("web", "2 8");
}

static void an_unhealthy_task_leaves_the_rotation_before_it_ends(void **unused)
{
	add_two_nodes();
	deploy("web: {deploy: {replicas: 2}}");
	uint64_t id = task_in("web", 1)->task.id;
	report(id, TASK_RUNNING, REASON_UNHEALTHY);
	change_leader();
	assert_int_equal(service_named("web")->serving, 1);
	assert_false(task_may_answer(task_of(id)));
	assert_int_equal(records_of("web"), 2);
}

static uint64_t get_stuck(const char *service)
{
	uint64_t id = task_in(service, 1)->task.id;
	world.agents_stop = false;
	report(id, TASK_RUNNING, REASON_STUCK);
	change_leader();
	settle();
	return id;
}

static void a_stuck_task_is_replaced_as_its_policy_says(void **unused)
{
	add_node("a", "");
	deploy("web: {}, once: {deploy: {restart_policy: {condition: none}}}");
	get_stuck("web");
	get_stuck("once");
	assert_layout("web", "1");
	assert_int_equal(records_of("once"), 1);
}

static void a_successor_says_what_the_stuck_task_holds(void **unused)
{
	add_node("a", "");
	deploy("web: {ports: ['80:80']}");
	get_stuck("web");
	assert_waits("web", 1, "cannot be killed, and holds its host port on a");
	add_node("b", "");
	settle();
	assert_layout("web", "0 1");
}

static void no_successor_shares_a_stuck_tasks_volume(void **unused)
{
	add_two_nodes();
	deploy_with_volume("");
	uint64_t id = get_stuck("db");
	assert_waits("db", 1, "cannot be killed, and holds its volume on a");
	report(id, TASK_FAILED, REASON_NONE);
	assert_layout("db", "1 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_task_whose_successor_waits_is_kept),
		WORLD_TEST(it_is_kept_at_the_first_cluster_version_too),
		WORLD_TEST(a_replaced_task_answers_until_its_successor_serves),
		WORLD_TEST(a_start_that_is_reported_after_its_successors_brings_no_traffic),
		WORLD_TEST(a_successor_counts_even_if_the_clock_was_set_back),
		WORLD_TEST(it_answers_at_the_first_cluster_version_too),
		WORLD_TEST(a_task_that_was_stopping_gets_no_traffic_when_its_node_goes_down),
		WORLD_TEST(a_job_that_completed_meanwhile_is_not_run_again),
		WORLD_TEST(nor_is_it_if_its_node_is_then_removed),
		WORLD_TEST(an_update_during_the_outage_still_stops_first),
		WORLD_TEST(a_task_is_not_kept_beside_one_that_it_must_avoid),
		WORLD_TEST(waiting_tasks_name_the_node_that_holds_the_addresses),
		WORLD_TEST(an_unhealthy_task_leaves_the_rotation_before_it_ends),
		WORLD_TEST(a_stuck_task_is_replaced_as_its_policy_says),
		WORLD_TEST(a_successor_says_what_the_stuck_task_holds),
		WORLD_TEST(no_successor_shares_a_stuck_tasks_volume),
	};
	return cmocka_run_group_tests_name("returning nodes", tests, NULL, NULL);
}

/* Teams: their quotas in the scheduler and in `apply`, and their fair shares. */
#include "manager/views/reasons.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/state/teams.h"
#include "tests/unit/gpu_world.h"

static int put_team(const char *name, const char *key, uint64_t value)
{
	struct amount bound = { (char *)key, value };
	int r = run(OP_TEAM_PUT, &(struct team_put){ (char *)name,
						     state_team_named(&world.state, name) != NULL,
						     { &bound, key != NULL } });
	settle();
	return r;
}

/* The stack has the team's name. */
static void work_for(const char *team)
{
	world.stack = world.team = team;
}

static uint64_t held(const char *team, const char *key)
{
	return amounts_total(&((struct team_info *)must_have(state_team_named(&world.state, team)))->held, key);
}

static void a_task_past_the_quota_waits_with_the_figures(void **unused)
{
	add_gpu_nodes(4, 4);
	put_team("a", GPU, 5);
	work_for("a");
	deploy_gpus("web", 4, 2, "");
	assert_int_equal(service_named("web")->serving, 2);
	assert_string_equal(task_message(task_in("web", 3)),
			    "over quota: needs 2 of " GPU ", and team a holds 4 of its 5");
	assert_string_equal(task_reason_word(&world.state, task_in("web", 3), world.now_ms), "over-quota");
	deploy("idle: {}");
	assert_int_equal(service_named("idle")->serving, 1);
	change_leader();
	put_team("a", GPU, 6);
	assert_int_equal(held("a", GPU), 6);
	run(OP_TEAM_PUT, &(struct team_put){ "a", true, { &(struct amount){ GPU, 1 }, 1 } });
	assert_contains(world.outcome.warnings.items[0], "holds 6 of " GPU ", past its quota of 1");
	settle();
	assert_int_equal(service_named("web")->serving, 3);
	run(OP_TEAM_PUT, &(struct team_put){ "a", true, .lifted = { (char *[]){ GPU }, 1 } });
	settle();
	assert_int_equal(service_named("web")->serving, 4);
}

static void each_key_bounds_what_it_names(void **unused)
{
	static const struct {
		const char *key;
		uint64_t bound;
		const char *resources, *keys;
		uint32_t running;
	} cases[] = {
		{ "tasks", 3, "", "", 3 },
		{ "tasks", 0, "", "", 0 },
		{ "cpus", 1250000000, "cpus: 0.5", "", 2 },
		{ "cpus", 5 * NANO_PER_CPU, "", "cpus: {exclusive: 2}", 2 },
		{ "memory", 300 * MIB, "memory: 100M", "", 3 },
		{ "memory", 0, "cpus: 0.5", "", 5 },
		{ "exclusive_cpus", 3, "", "cpus: {exclusive: 1}", 3 },
		{ "exclusive_cpus", 3, "", "cpus: {exclusive: 1, whole_cores: true}", 1 },
		{ "gpu", 2, "", "devices: {" GPU ": 1}", 2 },
	};
	add_gpu_nodes(2, 4);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *name = xasprintf("t%zu", i);
		AUTO_FREE char *text =
			xasprintf("web: {deploy: {replicas: 5, resources: {reservations: {%s}}}, x-paddock: {%s}}",
				  cases[i].resources, cases[i].keys);
		put_team(name, cases[i].key, cases[i].bound);
		work_for(name);
		assert_int_equal(deploy(text), 0);
		assert_int_equal(service_named("web")->serving, cases[i].running);
		scale("web", 0);
		assert_int_equal(held(name, cases[i].key), 0);
	}
}

/* The first node gets four, and the others two. */
static void offer_cdi_gpus(struct node_description *machine)
{
	unsigned count = node_named("n1")->node.description.devices.count == 0 ? 4 : 2;
	machine->runs_containers = true;
	for (unsigned i = 0; i < count; i++) {
		struct device *device = ARRAY_ADD(&machine->devices);
		*device = (struct device){ xstrdup("nvidia.com/gpu"), xasprintf("nvidia.com/gpu=%u", i), UNKNOWN_NUMA };
		ARRAY_PUSH(&device->names, xasprintf("%u", i));
	}
}

static void all_gpus_of_any_vendor_count_as_what_the_node_has(void **unused)
{
	add_gpu_nodes(3, 0);
	TABLE_EACH(node, world.state.nodes)
		redescribe_node(node->node.name, offer_cdi_gpus);
	put_team("a", "nvidia.com/gpu", 3);
	work_for("a");
	deploy("web: {runtime: runc, image: app, network_mode: host, gpus: all, deploy: {replicas: 2}}");
	assert_layout("web", "0 1 0");
	assert_waits("web", 2, "over quota");
	put_team("a", "nvidia.com/gpu", 4);
	assert_layout("web", "0 1 1");
}

static void lower_the_quota_unseen(const struct plan *plan)
{
	if (plan->bindings.count == 3)
		state_team_named(&world.state, "a")->team.quota.items[0].value = 2;
}

static void apply_refuses_a_binding_past_the_quota(void **unused)
{
	add_gpu_nodes(1, 4);
	put_team("a", GPU, 3);
	work_for("a");
	world.before_plan = lower_the_quota_unseen;
	deploy_gpus("web", 3, 1, "");
	assert_int_equal(held("a", GPU), 2);
}

static void a_task_past_the_quota_evicts_nobody(void **unused)
{
	add_gpu_nodes(1, 4);
	put_team("a", GPU, 4);
	work_for("a");
	deploy_gpus("low", 4, 1, "");
	deploy_gpus("high", 1, 1, "priority: 5");
	assert_layout("low", "4");
	assert_waits("high", 1, "over quota");
	put_team("a", GPU, 5);
	assert_layout("high", "1");
}

static void the_tasks_of_a_lost_node_are_replaced_at_the_quota(void **unused)
{
	add_gpu_nodes(2, 4);
	put_team("a", GPU, 2);
	work_for("a");
	deploy_gpus("web", 2, 1, "");
	lose_node("n1");
	assert_layout("web", "0 2");
	change_leader();
	assert_int_equal(held("a", GPU), 2);
	regain_node("n1");
	assert_int_equal(held("a", GPU), 2);
}

static const char *last_team_event(void)
{
	const char *message = "";
	ARRAY_EACH(event, &world.state.events)
		message = text_equal(event->kind, "team") ? event->message : message;
	return message;
}

/* A global service's task is not replaced, so nothing stops it when its node is back. */
static void a_node_that_takes_a_team_past_its_quota_is_an_event(void **unused)
{
	add_gpu_nodes(2, 4);
	put_team("a", GPU, 2);
	work_for("a");
	deploy("each: {deploy: {mode: global}, x-paddock: {devices: {" GPU ": 1}}}");
	lose_node("n1");
	regain_node("n1");
	assert_null(strstr(last_team_event(), "past its quota"));
	deploy_gpus("web", 1, 1, "");
	lose_node("n1");
	regain_node("n1");
	assert_string_equal(last_team_event(), "holds 3 of " GPU " now that n1 is back, past its quota of 2");
	assert_int_equal(held("a", GPU), 3);
}

/* A node's tasks are in another order on a manager that has loaded a snapshot. */
static void such_events_are_in_the_order_of_the_teams(void **unused)
{
	add_gpu_nodes(1, 4);
	put_team("a", GPU, 2);
	put_team("b", GPU, 2);
	work_for("b");
	deploy("two: {deploy: {mode: global}, x-paddock: {devices: {" GPU ": 2}}}");
	work_for("a");
	deploy("one: {deploy: {mode: global}, x-paddock: {devices: {" GPU ": 1}}}");
	lose_node("n1");
	put_team("a", GPU, 0);
	put_team("b", GPU, 0);
	regain_node("n1");
	assert_contains(last_team_event(), "holds 2 of");
}

static void a_rollback_grows_no_task_past_the_quota(void **unused)
{
	add_gpu_nodes(1, 4);
	put_team("a", "memory", 300 * MIB);
	work_for("a");
	deploy("web: {deploy: {resources: {reservations: {memory: 200M}}}}");
	pass_ms(10000);
	deploy("web: {deploy: {resources: {reservations: {memory: 100M}}}}");
	pass_ms(10000);
	deploy("db: {deploy: {resources: {reservations: {memory: 200M}}}}");
	assert_int_equal(run(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "a_web" }), 0);
	settle();
	assert_in_range(held("a", "memory"), 200 * MIB, 300 * MIB);
	assert_waits("web", 1, "over quota");
}

static void a_new_stack_without_a_team_is_warned_of_once(void **unused)
{
	deploy("web: {}");
	assert_int_equal(world.outcome.warnings.count, 0);
	put_team("a", NULL, 0);
	work_for("a");
	deploy("web: {}");
	run(OP_STACKS_REMOVE, &(struct removal){ { (char *[]){ "a" }, 1 } });
	world.team = NULL;
	deploy("web: {}");
	assert_int_equal(world.outcome.warnings.count, 1);
	assert_contains(world.outcome.warnings.items[0], "the stack a belongs to no team");
	deploy("db: {}");
	assert_int_equal(world.outcome.warnings.count, 0);
}

static void assert_within_two_tasks(const struct plan *plan)
{
	assert_in_range(held("a", "tasks"), 1, 2);
}

static void a_start_first_update_at_the_quota_stops_first(void **unused)
{
	add_gpu_nodes(2, 4);
	put_team("a", "tasks", 2);
	work_for("a");
	deploy("web: {deploy: {replicas: 2}}");
	world.after_plan = assert_within_two_tasks;
	deploy("web: {command: [new], deploy: {replicas: 2, update_config: {order: start-first}}}");
	for (int i = 0; i < 5; i++)
		pass_ms(5000);
	assert_int_equal(service_named("web")->service.rollout.state, ROLLOUT_COMPLETED);
	assert_int_equal(service_named("web")->serving, 2);
	assert_contains(task_message(state_task(&world.state, task_in("web", 1)->task.replaces)),
			"team a holds 2 of its 2");
}

static void a_task_grows_in_place_only_within_the_quota(void **unused)
{
	add_gpu_nodes(1, 4);
	put_team("a", "memory", 200 * MIB);
	work_for("a");
	deploy("web: {deploy: {resources: {reservations: {memory: 100M}}}}");
	uint64_t first = task_in("web", 1)->task.id;
	deploy("web: {deploy: {resources: {reservations: {memory: 200M}}}}");
	assert_int_equal(task_in("web", 1)->task.id, first);
	assert_int_equal(held("a", "memory"), 200 * MIB);
	deploy("web: {deploy: {resources: {reservations: {memory: 201M}}, update_config: {order: start-first}}}");
	assert_int_equal(held("a", "memory"), 200 * MIB);
	assert_true(task_is_serving(state_task(&world.state, first)));
	assert_waits("web", 1, "over quota");
}

static void a_one_off_counts_for_its_service_s_team(void **unused)
{
	add_gpu_nodes(1, 4);
	put_team("a", GPU, 1);
	work_for("a");
	deploy_gpus("web", 1, 1, "");
	assert_int_equal(run(OP_SERVICE_RUN, &(struct service_run){ "a_web" }), 0);
	const struct task_info *one_off = state_task(&world.state, world.outcome.changes.items[0].id);
	settle();
	assert_contains(task_message(one_off), "over quota");
	put_team("a", GPU, 2);
	assert_int_equal(held("a", GPU), 2);
}

static void a_stack_keeps_its_team_until_it_is_given_another(void **unused)
{
	add_gpu_nodes(1, 4);
	world.team = "a";
	assert_int_equal(deploy("web: {}"), -ENOENT);
	assert_null(world.state.services);
	put_team("a", NULL, 0);
	put_team("b", NULL, 0);
	deploy("web: {}");
	uint64_t first = task_in("web", 1)->task.id;
	world.team = NULL;
	deploy("db: {}");
	assert_int_equal(held("a", "tasks"), 2);
	struct removal team_a = { { (char *[]){ "a" }, 1 } }, team_b = { { (char *[]){ "b" }, 1 } };
	assert_int_equal(run(OP_TEAMS_REMOVE, &team_a), -EEXIST);
	world.team = "b";
	deploy("db: {}");
	assert_int_equal(held("b", "tasks"), 2);
	assert_int_equal(task_in("web", 1)->task.id, first);
	assert_int_equal(run(OP_TEAMS_REMOVE, &team_a), 0);
	world.team = "none";
	deploy("db: {}");
	assert_int_equal(held("b", "tasks"), 0);
	world.team = "b";
	deploy("db: {}");
	/* Its tasks are still stopping when the team goes. */
	run(OP_STACKS_REMOVE, &(struct removal){ { (char *[]){ "s" }, 1 } });
	assert_int_equal(run(OP_TEAMS_REMOVE, &team_b), 0);
	change_leader();
	settle();
	assert_int_equal(world.state.tasks.count, 0);
}

static void freed_room_goes_to_the_team_with_the_smaller_share(void **unused)
{
	add_gpu_nodes(4, 4);
	put_team("a", NULL, 0);
	put_team("b", NULL, 0);
	work_for("a");
	deploy_gpus("web", 20, 1, "");
	work_for("b");
	deploy_gpus("web", 4, 1, "");
	work_for("a");
	for (uint32_t slot = 1; slot <= 6; slot++) {
		end_task(task_in("web", slot), TASK_COMPLETE);
		assert_int_equal(held("b", GPU), MIN(slot, 4));
		assert_int_equal(held("a", GPU), 16 - MIN(slot, 4));
	}
}

static void let_nodes_take_tasks(void)
{
	TABLE_EACH(node, world.state.nodes)
		run(OP_NODE_UPDATE, &(struct node_update){ node->node.name, true, AVAILABILITY_ACTIVE });
	settle();
}

/* The example of Ghodsi et al., "Dominant Resource Fairness", with 9 GPUs for its 9 CPUs and 450M for each GB. */
static void shares_are_of_each_team_s_dominant_resource(void **unused)
{
	add_gpu_nodes(1, 9);
	set_availability("n1", AVAILABILITY_PAUSE);
	put_team("a", NULL, 0);
	put_team("b", NULL, 0);
	work_for("a");
	deploy("web: {deploy: {replicas: 9, resources: {reservations: {memory: 1800M}}}, x-paddock: {devices: {" GPU
	       ": 1}}}");
	work_for("b");
	deploy("web: {deploy: {replicas: 9, resources: {reservations: {memory: 450M}}}, x-paddock: {devices: {" GPU
	       ": 3}}}");
	let_nodes_take_tasks();
	assert_int_equal(held("a", "tasks"), 3);
	assert_int_equal(held("b", "tasks"), 2);
}

static void priority_comes_first_and_a_team_that_cannot_start_holds_nobody_up(void **unused)
{
	add_gpu_nodes(4, 4);
	TABLE_EACH(node, world.state.nodes)
		set_availability(node->node.name, AVAILABILITY_PAUSE);
	deploy_gpus("lowest", 20, 1, "priority: -1");
	deploy_gpus("teamless", 20, 1, "preempt: false");
	put_team("a", NULL, 0);
	put_team("b", "tasks", 0);
	work_for("a");
	deploy_gpus("urgent", 2, 1, "priority: 1, preempt: false");
	deploy_gpus("one", 3, 1, "preempt: false");
	deploy_gpus("two", 20, 1, "preempt: false");
	work_for("b");
	deploy_gpus("web", 20, 1, "preempt: false");
	let_nodes_take_tasks();
	assert_int_equal(held("a", GPU), 8);
	world.stack = NULL;
	assert_int_equal(service_named("teamless")->serving, 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_task_past_the_quota_waits_with_the_figures),
		WORLD_TEST(each_key_bounds_what_it_names),
		WORLD_TEST(all_gpus_of_any_vendor_count_as_what_the_node_has),
		WORLD_TEST(apply_refuses_a_binding_past_the_quota),
		WORLD_TEST(a_task_past_the_quota_evicts_nobody),
		WORLD_TEST(the_tasks_of_a_lost_node_are_replaced_at_the_quota),
		WORLD_TEST(a_node_that_takes_a_team_past_its_quota_is_an_event),
		WORLD_TEST(such_events_are_in_the_order_of_the_teams),
		WORLD_TEST(a_rollback_grows_no_task_past_the_quota),
		WORLD_TEST(a_new_stack_without_a_team_is_warned_of_once),
		WORLD_TEST(a_start_first_update_at_the_quota_stops_first),
		WORLD_TEST(a_task_grows_in_place_only_within_the_quota),
		WORLD_TEST(a_one_off_counts_for_its_service_s_team),
		WORLD_TEST(a_stack_keeps_its_team_until_it_is_given_another),
		WORLD_TEST(freed_room_goes_to_the_team_with_the_smaller_share),
		WORLD_TEST(shares_are_of_each_team_s_dominant_resource),
		WORLD_TEST(priority_comes_first_and_a_team_that_cannot_start_holds_nobody_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

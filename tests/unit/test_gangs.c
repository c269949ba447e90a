/* Gangs: where they go, whom they evict, and what `apply` refuses of them. */
#include "manager/scheduler/scheduler.h"
#include "store/state/gangs.h"
#include "store/state/teams.h"
#include "tests/unit/gpu_world.h"

static void a_gang_that_cannot_start_evicts_nobody_and_says_so(void **state)
{
	add_listed_nodes("4 4 4 4");
	deploy("low: " GPUS(4, 4, ""));
	deploy("train: " GPU_JOB(5, 4, "priority: 9, gang: true"));
	assert_int_equal(stopped_for(REASON_PREEMPTED), 0);
	assert_waits("train", 5, "needs 5 tasks placed together, and even on empty nodes there is room for 4");
	assert_int_equal(service_phase("train"), PROGRESS_FAILED);
	end_task(task_in("low", 1), TASK_FAILED);
	pass_ms(DEFAULT_RESTART_DELAY_MS);
	assert_layout("low", "1 1 1 1");

	add_listed_nodes("4");
	assert_layout("train", "1 1 1 1 1");
	assert_int_equal(stopped_for(REASON_PREEMPTED), 4);
}

static void services_that_fit_alone_may_never_fit_together(void **state)
{
	add_listed_nodes("4 4 4 4");
	deploy("a: " GPUS(3, 4, "gang: {name: g}") ", b: " GPUS(2, 3, "gang: {name: g}"));
	assert_waits("b", 1, "no nodes could ever fit it");
	deploy("c: " GPUS(2, 1, "gang: {within: rack}"));
	assert_waits("c", 1, "no node has the label rack");
	add_listed_nodes("4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4 4");
	deploy("d: " GPUS(16, 4, "gang: {name: h}") ", e: " GPUS(15, 4, "gang: {name: h}"));
	assert_waits("d", 1, "no nodes could ever fit it");
}

static void of_two_gangs_one_runs_and_the_other_holds_nothing(void **state)
{
	add_listed_nodes("4 4 4 4");
	deploy("a: " GPUS(3, 4, "gang: true") ", b: " GPUS(3, 4, "gang: true"));
	assert_layout("a", "1 1 1 0");
	assert_waits("b", 1,
		     "the gang s_b needs 3 tasks placed together, and there is room for 1; 4 nodes: needs 4 of");
	assert_int_equal(service_phase("b"), PROGRESS_WAITING);
	deploy("one: " GPUS(1, 4, ""));
	assert_layout("one", "0 0 0 1");
	remove_service("a");
	assert_layout("b", "1 1 1 0");
}

static void within_takes_the_tightest_domain_and_keeps_to_it(void **state)
{
	add_listed_nodes(
		"4,rack=big 4,rack=big 4,rack=big 4,rack=big 4,rack=tiny 4,rack=snug 4,rack=snug 4,rack=snug 8");
	deploy("g: " GPUS(2, 4, "gang: {within: rack, min: 2}"));
	assert_layout("g", "0 0 0 0 0 1 1 0 0");
	scale("g", 4);
	assert_layout("g", "0 0 0 0 0 1 1 1 0");
	assert_waits("g", 4, "its gang is within the rack snug");
	assert_int_equal(stopped_for(REASON_GANG_STOPPED), 0);
	deploy("all: " GPUS(4, 4, "gang: {within: rack, min: 1}") ", one: " GPUS(3, 2, "gang: {within: node}"));
	assert_layout("all", "1 1 1 1 0 0 0 0 0");
	assert_layout("one", "0 0 0 0 0 0 0 0 3");
}

static void min_allows_fewer(void **state)
{
	add_listed_nodes("4 4");
	deploy("g: " GPUS(5, 4, "gang: {min: 3}"));
	assert_layout("g", "0 0");
	add_listed_nodes("4");
	assert_layout("g", "1 1 1");
	add_listed_nodes("4");
	assert_layout("g", "1 1 1 1");
	end_task(task_in("g", 4), TASK_FAILED);
	assert_int_equal(service_named("g")->serving, 3 + (task_in("g", 5)->node != NULL));
	assert_int_equal(stopped_for(REASON_GANG_STOPPED), 0);
}

static void members_see_each_others_rules(void **state)
{
	add_listed_nodes("4 4 4");
	deploy("boss: " GPUS(1, 3, "gang: {name: g}, near: [hand]") ", hand: " GPUS(
		1, 1, "gang: {name: g}") ", loner: " GPUS(2, 1, "gang: {name: g}, avoid: [hand, loner]"));
	assert_ptr_equal(must_have(task_in("boss", 1)->node), task_in("hand", 1)->node);
	assert_ptr_not_equal(task_in("loner", 1)->node, task_in("loner", 2)->node);
	assert_int_equal(task_rank(task_in("boss", 1)), 0);
	assert_int_equal(task_rank(task_in("loner", 2)), 3);
	assert_int_equal(service_named("hand")->service.ranks.size, 4);
}

static void a_gang_evicts_the_least_once_and_holds_the_room(void **state)
{
	add_listed_nodes("4 4 4 4");
	deploy("small: " GPUS(4, 1, "gang: {within: node}") ", mid: " GPUS(1, 4, "priority: 1") ", low: " GPUS(1, 4,
													       ""));
	world.agents_stop = false;
	deploy("g: " GPUS(2, 4, "priority: 9, gang: true"));
	assert_int_equal(stopped_for(REASON_PREEMPTED), 1);
	assert_int_equal(task_in("low", 1)->task.desired, DESIRED_SHUTDOWN);
	assert_waits("g", 1, "room is held on");
	change_leader();
	deploy("equal: " GPUS(1, 1, "priority: 9, preempt: false") ", next: " GPUS(1, 4, "priority: 8, gang: true"));
	assert_layout("equal", "0 0 0 0");
	assert_layout("g", "0 0 0 0");
	assert_waits("next", 1, "room is held for the gang s_g first");
	assert_int_equal(stopped_for(REASON_PREEMPTED), 1);
	remove_service("equal");
	world.agents_stop = true;
	settle();
	assert_int_equal(service_named("g")->serving, 2);
	assert_int_equal(service_named("next")->serving, 1);
	assert_int_equal(service_named("mid")->serving, 1);
	assert_int_equal(stopped_for(REASON_PREEMPTED), 5);
}

/* The scheduler can run between a change to a gang and the orchestrator's answer to it. */
static void a_gang_in_mid_change_gives_up_its_room_when_another_evicts(void **state)
{
	add_listed_nodes("4 4 4 4");
	deploy("low: " GPUS(4, 4, ""));
	world.agents_stop = false;
	deploy("a: " GPUS(2, 4, "priority: 9, gang: true"));
	deploy("b: " GPUS(2, 4, "priority: 9, gang: true"));
	assert_int_equal(service_named("a")->nominated, 2);
	assert_int_equal(service_named("b")->nominated, 0);

	run(OP_SERVICES_SCALE, &(struct services_scale){ { &(struct service_scale){ "s_a", 3 }, 1 } });
	AUTO(sweep_clear) struct sweep sweep = { 0 };
	SCOPED(plan, plan);
	schedule(&world.state, &sweep, world.now_ms, &plan);
	assert_int_equal(run(OP_PLAN, &plan), 0);
	assert_int_equal(service_named("b")->nominated, 2);
	assert_int_equal(service_named("a")->nominated, 0);
	settle();
	assert_waits("a", 1, "room is held for the gang s_b first");
	assert_int_equal(stopped_for(REASON_PREEMPTED), 2);
}

static void check_evicted_whole(const struct plan *plan)
{
	assert_true(service_named("g")->serving % 3 == 0);
}

static void a_gang_is_evicted_whole_and_last(void **state)
{
	add_listed_nodes("4 4 4 4");
	deploy("g: " GPUS(3, 4, "gang: {min: 1}") ", plain: " GPUS(2, 2, ""));
	world.after_plan = check_evicted_whole;
	deploy("first: " GPUS(1, 4, "priority: 9"));
	assert_layout("g", "1 1 1 0");
	world.agents_stop = false;
	deploy("second: " GPUS(1, 4, "priority: 9"));
	assert_layout("g", "0 0 0 0");
	assert_contains(task_in("g", 3)->task.message, "evicted with its gang for s_second");
}

static void assert_deploy_refused(const char *services, const char *words)
{
	assert_int_equal(deploy(services), -EINVAL);
	assert_contains(world.outcome.message, words);
}

static void a_gang_that_makes_no_sense_is_refused(void **state)
{
	assert_deploy_refused("g: " GPUS(2, 1, "gang: {min: 3}"), "has a min of 3, and only 2 replicas");
	assert_deploy_refused("g: " GPUS(20000, 1, "gang: true"), "at most 16384");
#define BESIDE_A(ours) "a: " GPUS(2, 1, "gang: {name: g}") ", b: " GPUS(2, 1, ours)
	assert_deploy_refused(BESIDE_A("gang: {name: g, min: 2}"),
			      "s_a and s_b are in the gang g, and disagree on gang.min");
	assert_deploy_refused(BESIDE_A("gang: {name: g, within: rack}"), "disagree on gang.within");
	assert_deploy_refused(BESIDE_A("gang: {name: g}, priority: 1"), "disagree on priority");
	assert_deploy_refused(
		"a: {x-paddock: {gang: {name: g}}}, between: {depends_on: [a]}, b: {depends_on: [between], x-paddock: "
		"{gang: {name: g}}}",
		"s_b depends on s_a");
	assert_null(world.state.services);

	assert_int_equal(
		deploy("a: " GPUS(2, 1, "gang: {name: g, min: 3}") ", b: " GPUS(1, 1, "gang: {name: g, min: 3}")), 0);
	assert_deploy_refused("c: " GPUS(1, 1, "gang: {name: g}"), "disagree on gang.min");
	assert_int_equal(run(OP_SERVICES_SCALE, &(struct services_scale){ { &(struct service_scale){ "s_a", 1 }, 1 } }),
			 -EINVAL);
	remove_service("b");
	assert_waits("a", 1, "has a min of 3, and only 2 replicas");
}

static size_t bound_by(void (*spoil)(binding_array *bindings))
{
	AUTO(sweep_clear) struct sweep sweep = { 0 };
	SCOPED(plan, plan);
	schedule(&world.state, &sweep, world.now_ms, &plan);
	assert_int_equal(plan.bindings.count, 3);
	spoil(&plan.bindings);
	assert_int_equal(run(OP_PLAN, &plan), 0);
	return service_named("g")->tasks_by_state[TASK_ASSIGNED];
}

static void drop_one(binding_array *bindings)
{
	schema_clear(&binding_schema, &bindings->items[--bindings->count]);
}

static void share_a_device(binding_array *bindings)
{
	bindings->items[2].node = bindings->items[0].node;
}

static void leave_the_rack(binding_array *bindings)
{
	bindings->items[1].node = node_named("n4")->node.id;
}

static void repeat_a_task(binding_array *bindings)
{
	bindings->items[2].task = bindings->items[0].task;
}

static void change_nothing(binding_array *bindings)
{
}

static void apply_binds_all_or_none(void **state)
{
	add_listed_nodes("1,rack=a 1,rack=a 1,rack=a 1,rack=b");
	set_availability("n1", AVAILABILITY_PAUSE);
	deploy("g: " GPUS(3, 1, "gang: {within: rack}"));
	run(OP_NODE_UPDATE, &(struct node_update){ "n1", true, AVAILABILITY_ACTIVE });
	assert_int_equal(bound_by(drop_one), 0);
	assert_int_equal(bound_by(share_a_device), 0);
	assert_int_equal(bound_by(leave_the_rack), 0);
	assert_int_equal(bound_by(repeat_a_task), 0);
	assert_int_equal(bound_by(change_nothing), 3);
}

static void a_gang_fits_its_quota_whole_or_takes_nothing(void **state)
{
	add_listed_nodes("4 4 4");
	world.stack = "other";
	deploy("low: " GPUS(2, 4, ""));
	world.stack = NULL;
	set_gpu_quota(7);
	deploy("a: " GPUS(1, 4, "priority: 9, gang: {name: g}") ", b: " GPUS(2, 2, "priority: 9, gang: {name: g}"));
	assert_waits("b", 1, "over quota: the gang g needs 8 of " GPU ", and team a holds 0 of its 7");
	assert_int_equal(stopped_for(REASON_PREEMPTED), 0);
	deploy("patient: " GPUS(1, 4, "priority: 5, preempt: false") ", late: " GPUS(1, 4,
										     "priority: 5, preempt: false"));
	assert_string_equal(task_message(task_in("late", 1)) ?: task_message(task_in("patient", 1)),
			    "over quota: needs 4 of " GPU ", and team a holds 4 of its 7");
	set_gpu_quota(12);
	settle();
	assert_int_equal(service_named("a")->serving + service_named("b")->serving, 3);
}

static void lower_the_quota(binding_array *bindings)
{
	state_team_named(&world.state, "a")->team.quota.items->value = 2;
}

static void apply_holds_a_gang_to_its_quota(void **state)
{
	add_listed_nodes("1 1 1");
	set_gpu_quota(2);
	deploy("g: " GPUS(3, 1, "gang: true"));
	set_gpu_quota(3);
	assert_int_equal(bound_by(lower_the_quota), 0);
}

static void add_container_nodes(void)
{
	add_listed_nodes("0 0");
	TABLE_EACH(node, world.state.nodes)
		node->node.description.runs_containers = node->node.description.does_networks = true;
}

#define CONTAINER(keys) "{runtime: runc, image: app, x-paddock: {gang: {name: g}}, " keys "}"

static void services_that_share_a_volume_share_its_node(void **state)
{
	add_container_nodes();
	deploy("a: " CONTAINER("network_mode: host, volumes: ['data:/data']") ", b: " CONTAINER(
		"network_mode: host, volumes: ['data:/data']") "}\nvolumes: {data: {}");
	assert_layout("a", "1 0");
	assert_layout("b", "1 0");
	lose_node("n1");
	assert_waits("b", 1, "its volume s_data is on n1, which is down");
}

static void a_gang_needs_addresses_for_all_of_it(void **state)
{
	add_container_nodes();
	deploy("a: " CONTAINER("networks: [small], deploy: {replicas: 6}") "}\nnetworks: {small: {ipam: {config: "
									   "[{subnet: 10.9.0.0/29}]}}");
	assert_waits("a", 1, "the network s_small has too few free addresses for the gang g");
	assert_layout("a", "0 0");
	scale("a", 4);
	assert_layout("a", "2 2");
}

static void an_encrypted_gang_that_fits_nowhere_keeps_no_plain_one_waiting(void **state)
{
	add_container_nodes();
	deploy("a: {runtime: runc, image: app, networks: [secret], x-paddock: {gang: true}}, "
	       "b: {runtime: runc, image: app, networks: [plain], x-paddock: {gang: true}}}\n"
	       "networks: {plain: {}, secret: {driver_opts: {encrypted: ''}}");
	assert_waits("a", 1, "no nodes could ever fit it");
	assert_layout("b", "1 0");
}

static void gangs_of_one_round_see_each_others_room(void **state)
{
	add_listed_nodes("4,rack=a 4,rack=a 6,rack=b 6,rack=b");
	deploy("a: " GPUS(2, 4, "gang: {within: rack}") ", b: " GPUS(2, 4, "gang: {within: rack}") ", c: " GPUS(
		2, 2, "gang: {within: rack}"));
	assert_layout("a", "1 1 0 0");
	assert_layout("b", "0 0 1 1");
	assert_layout("c", "0 0 1 1");
}

static void nothing_waits_for_a_victim_that_cannot_be_killed(void **state)
{
	add_listed_nodes("4 4 4");
	deploy("low: " GPUS(3, 4, ""));
	world.agents_stop = false;
	deploy("g: " GPUS(2, 4, "priority: 9, gang: true"));
	SERVICE_TASKS_EACH(task, service_named("low")) {
		if (task->task.reason == REASON_PREEMPTED) {
			report_task(task, TASK_RUNNING, REASON_STUCK);
			break;
		}
	}
	assert_int_equal(service_named("low")->serving, 1);
	settle();
	assert_int_equal(service_named("low")->serving, 0);
}

static void a_spare_member_does_not_keep_other_gangs_from_evicting(void **state)
{
	add_listed_nodes("4,rack=a 4,rack=a 4,rack=b");
	deploy("equal: " GPUS(1, 4, "priority: 9") ", low: " GPUS(1, 4, "nodeSelector: {rack: b}"));
	deploy("g: " GPUS(2, 4, "priority: 9, gang: {min: 1, within: rack}"));
	assert_layout("g", "0 1 0");
	deploy("next: " GPUS(1, 4, "priority: 5, gang: true"));
	assert_layout("next", "0 0 1");
}

static void a_large_gang_checks_its_held_room_again_after_a_rest(void **state)
{
	add_listed_nodes("0 0");
#define MANY(count, ours)                                                                                              \
	"{deploy: {replicas: " count ", resources: {reservations: {memory: 16M}}}, x-paddock: {" ours "}}"
	deploy("low: " MANY("1024", ""));
	world.agents_stop = false;
	deploy("g: " MANY("512", "priority: 5, gang: true"));
	assert_int_equal(stopped_for(REASON_PREEMPTED), 512);
	assert_true(world.planner.sweep.kept.until_ms > world.now_ms);
	deploy("high: " MANY("1", "priority: 9"));
	pass_ms(10000);
	assert_int_equal(stopped_for(REASON_PREEMPTED), 513);
	world.agents_stop = true;
	settle();
	assert_int_equal(service_named("g")->serving + service_named("high")->serving, 513);
}

static void check_bound_at_once(const struct plan *plan)
{
	assert_true(plan->bindings.count == 0 || plan->bindings.count == 5000);
}

static void a_gang_larger_than_a_plan_is_bound_at_once(void **state)
{
	add_listed_nodes("0 0");
	world.after_plan = check_bound_at_once;
	deploy("g: {deploy: {replicas: 5000}, x-paddock: {gang: {min: 10}}}");
	assert_layout("g", "2500 2500");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GPU_TEST(a_gang_that_cannot_start_evicts_nobody_and_says_so),
		GPU_TEST(services_that_fit_alone_may_never_fit_together),
		GPU_TEST(of_two_gangs_one_runs_and_the_other_holds_nothing),
		GPU_TEST(within_takes_the_tightest_domain_and_keeps_to_it),
		GPU_TEST(min_allows_fewer),
		GPU_TEST(members_see_each_others_rules),
		GPU_TEST(a_gang_evicts_the_least_once_and_holds_the_room),
		GPU_TEST(a_gang_in_mid_change_gives_up_its_room_when_another_evicts),
		GPU_TEST(a_gang_is_evicted_whole_and_last),
		GPU_TEST(a_gang_that_makes_no_sense_is_refused),
		GPU_TEST(apply_binds_all_or_none),
		GPU_TEST(a_gang_fits_its_quota_whole_or_takes_nothing),
		GPU_TEST(apply_holds_a_gang_to_its_quota),
		GPU_TEST(services_that_share_a_volume_share_its_node),
		GPU_TEST(a_gang_needs_addresses_for_all_of_it),
		GPU_TEST(an_encrypted_gang_that_fits_nowhere_keeps_no_plain_one_waiting),
		GPU_TEST(gangs_of_one_round_see_each_others_room),
		GPU_TEST(nothing_waits_for_a_victim_that_cannot_be_killed),
		GPU_TEST(a_spare_member_does_not_keep_other_gangs_from_evicting),
		GPU_TEST(a_large_gang_checks_its_held_room_again_after_a_rest),
		GPU_TEST(a_gang_larger_than_a_plan_is_bound_at_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

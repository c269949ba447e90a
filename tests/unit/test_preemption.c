/* Priorities: which tasks are evicted, and how their room is held. */
#include "manager/scheduler/explain.h"
#include "store/state/room.h"
#include "tests/unit/world.h"

#define TAKES(memory, priority)                                                                                        \
	"deploy: {resources: {reservations: {memory: " memory "}}}, x-paddock: {priority: " priority "}"
#define MANY(replicas, memory, priority)                                                                               \
	"deploy: {replicas: " replicas ", resources: {reservations: {memory: " memory                                  \
	"}}}, x-paddock: {priority: " priority "}"

#define SPREAD_OVER_WEB                                                                                                \
	"topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, "               \
	"labelSelector: {matchLabels: {app: web}}}]"

static size_t evictions(void)
{
	size_t count = 0;
	STATE_TASKS_EACH(task, &world.state)
		count += text_after(text_or(task->task.message, ""), "evicted for") != NULL;
	return count;
}

static void the_room_is_held_until_the_victims_have_exited(void **state)
{
	add_node("n1", "");
	deploy("older: {" MANY("0", "4G", "9") "}, low: {" MANY("4", "2G", "0") "}");
	world.agents_stop = false;
	deploy("high: {" TAKES("3G", "9") "}");
	assert_int_equal(evictions(), 2);
	assert_waits("high", 1, "room is held on n1; waits for 2 evicted tasks to exit");
	change_leader();
	deploy("small: {" TAKES("2G", "0") "}, equal: {deploy: {resources: {reservations: {memory: 2G}}}, x-paddock: "
					   "{priority: 9, preempt: false}}");

	end_task(state_task(&world.state, task_in("high", 1)->task.victims.items[0]), TASK_SHUTDOWN);
	assert_int_equal(task_in("high", 1)->task.state, TASK_PENDING);
	assert_layout("small", "0");
	assert_layout("equal", "0");
	world.agents_stop = true;
	settle();
	assert_layout("high", "1");
	assert_layout("low", "2");
	assert_int_equal(evictions(), 2);
}

static void the_lowest_priority_goes_even_if_that_takes_more(void **state)
{
	add_node("n1", "");
	deploy("middle: {" TAKES("4G", "5") "}, low: {" MANY("2", "2G", "-1") "}");
	deploy("high: {" TAKES("4G", "9") "}");
	assert_layout("middle", "1");
	assert_layout("low", "0");
	assert_layout("high", "1");
}

static void among_equals_the_fewest_go_across_nodes(void **state)
{
	add_node("n1", "");
	deploy("crumbs: {" MANY("8", "1G", "0") "}");
	add_node("n2", "");
	deploy("mixed: {" MANY("4", "1G", "0") "}, lump: {" TAKES("4G", "0") "}");
	deploy("high: {" TAKES("4G", "1") "}");
	assert_int_equal(evictions(), 1);
	assert_layout("lump", "0 0");
}

/* The greedy search alone would evict two tasks here, although evicting one is enough. */
static void the_fewest_are_found_where_greed_fails(void **state)
{
	add_node("n1", "");
	deploy("both: {deploy: {resources: {reservations: {memory: 2G, cpus: 4}}}}, memory: {" TAKES(
		"6G", "0") "},"
			   "cpus: {deploy: {resources: {reservations: {cpus: 12}}}}");
	deploy("high: {deploy: {resources: {reservations: {memory: 2G, cpus: 4}}}, x-paddock: {priority: 1}}");
	assert_int_equal(evictions(), 1);
	assert_layout("both", "0");
}

static void nobody_is_evicted_in_vain(void **state)
{
	add_node("n1", "");
	deploy("peer: {" TAKES("5G", "9") "}, low: {" TAKES("3G", "0") "}");
	deploy("too-big: {" TAKES("4G", "9") "}, polite: {deploy: {resources: {reservations: {memory: 1G}}}, "
					     "x-paddock: {priority: 9, preempt: false}},"
					     "needy: {deploy: {resources: {reservations: {memory: 1G}}}, x-paddock: "
					     "{priority: 9, near: [s_low]}}");
	assert_int_equal(evictions(), 0);
	assert_waits("too-big", 1, "needs 4 GiB");
}

static void ports_and_anti_affinity_are_recounted(void **state)
{
	add_node("n1", "");
	deploy("port: {ports: ['80:80']}, hermit: {x-paddock: {avoid: [s_high]}}, shunned: {}, bystander: {}");
	deploy("high: {ports: ['80:80'], x-paddock: {priority: 1, avoid: [s_shunned]}}");
	assert_layout("high", "1");
	assert_layout("bystander", "1");
	assert_int_equal(evictions(), 3);
}

static void a_victim_of_spread_is_waited_for_too(void **state)
{
	add_node("n1", "zone=a");
	deploy("low: {labels: [app=web]}");
	add_node("n2", "zone=b");
	taint_node("n2", "closed:NoSchedule");
	world.agents_stop = false;
	deploy("high: {labels: [app=web], x-paddock: {priority: 1, " SPREAD_OVER_WEB "}}");
	assert_waits("high", 1, "waits for 1 evicted task");
	world.agents_stop = true;
	settle();
	assert_layout("high", "1 0");
}

static void end_first_victim(const char *service)
{
	ARRAY_EACH(id, &task_in(service, 1)->task.victims) {
		const struct task_info *victim = state_task(&world.state, *id);
		if (victim && !task_has_ended(&victim->task)) {
			end_task(victim, TASK_SHUTDOWN);
			return;
		}
	}
	fail_msg("no victim is left");
}

static void a_victims_successor_keeps_out_of_the_spread_that_it_left(void **state)
{
	add_node("n1", "zone=a");
	deploy("low: {labels: [app=web], deploy: {replicas: 3}}");
	add_node("n2", "zone=b");
	taint_node("n2", "closed:NoSchedule");
	world.agents_stop = false;
	deploy("high: {labels: [app=web], x-paddock: {priority: 1, " SPREAD_OVER_WEB "}}");
	end_first_victim("high");
	assert_contains(service_named("low")->service.waiting_message, "room in the spread by zone is held for s_high");
	end_first_victim("high");
	end_first_victim("high");
	assert_layout("high", "1 0");
	assert_layout("low", "3 0");
	assert_int_equal(evictions(), 3);
}

static void a_second_eviction_keeps_the_first_victims_on_the_list(void **state)
{
	add_node("n1", "zone=a");
	deploy("low: {labels: [app=web]}");
	add_node("n2", "zone=b");
	taint_node("n2", "closed:NoSchedule");
	deploy("hog: {" TAKES("4G", "0") "}");
	world.agents_stop = false;
	deploy("high: {labels: [app=web], deploy: {resources: {reservations: {memory: 4G}}}, x-paddock: {priority: "
	       "1, " SPREAD_OVER_WEB "}}");
	deploy("higher: {" TAKES("4G", "2") "}");
	assert_waits("high", 1, "waits for 2 evicted tasks");
	end_task(task_in("hog", 1), TASK_SHUTDOWN);
	assert_int_equal(task_in("high", 1)->task.state, TASK_PENDING);
}

static void explain_names_the_victims(void **state)
{
	add_node("n1", "");
	deploy("low: {" TAKES("8G", "0") "}, high: {" MANY("0", "1G", "1") "}");
	SCOPED(explanation, explanation);
	explain_placement(&world.state, service_profile(service_named("high")), 0, world.now_ms, 1, &explanation);
	assert_string_equal(explanation.preempts_on, "n1");
	assert_int_equal(explanation.victims.count, 1);
	assert_string_equal(explanation.victims.items[0], "s_low.1");
}

static void twins_each_get_their_own_cpus(void **state)
{
	add_node("n1", "");
	deploy("low: {deploy: {replicas: 4}, x-paddock: {cpus: {exclusive: 4}}}");
	deploy("high: {deploy: {replicas: 3}, x-paddock: {priority: 1, cpus: {exclusive: 2}}}");
	assert_layout("high", "3");
	assert_int_equal(evictions(), 2);
}

static void promised_cpus_stay_out_of_the_shared_pool_without_their_victim(void **state)
{
	add_node("n1", "");
	deploy("low: {x-paddock: {cpus: {exclusive: 4}}}");
	const struct task_info *victim = task_in("low", 1);
	uint64_t shared = room_nano_cpus(victim->node, &victim->node->allocated);
	AUTO(round_end) struct round round = round_begin(&world.state, world.now_ms);
	struct candidate_node *candidate = round.candidates.items;
	round_promise(&round, candidate, &(struct task){ .state = TASK_ASSIGNED, .held = victim->task.held },
		      victim->profile);
	round_book(&round, candidate, &victim->task, victim->profile, -1);
	assert_int_equal(room_nano_cpus(victim->node, candidate->allocated), shared);
}

static void a_stopping_task_is_waited_for_rather_than_another_evicted(void **state)
{
	add_node("n1", "");
	deploy("low: {" MANY("2", "4G", "0") "}");
	world.agents_stop = false;
	scale("low", 1);
	deploy("high: {" TAKES("4G", "1") "}");
	assert_waits("high", 1, "waits for the tasks that are stopping");
	assert_int_equal(evictions(), 0);
}

static void losing_the_node_frees_the_task_to_look_again(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("low: {" MANY("2", "8G", "0") "}");
	world.agents_stop = false;
	deploy("high: {" TAKES("8G", "1") "}");
	lose_node(state_node(&world.state, task_in("high", 1)->task.nominated_node)->node.name);
	world.agents_stop = true;
	settle();
	assert_int_equal(service_named("high")->serving, 1);
}

static void restarts_and_updates_evict_nobody_again(void **state)
{
	add_node("n1", "");
	deploy("low: {" TAKES("8G", "0") "}");
	deploy("high: {" TAKES("8G", "1") "}");
	for (int crashes = 0; crashes < 3; crashes++) {
		end_task(task_in("high", 1), TASK_FAILED);
		assert_layout("low", "0");
		pass_ms(60000);
	}
	deploy("high: {command: two, " TAKES("8G", "1") "}");
	assert_int_equal(task_in("high", 1)->task.version, 2);
	assert_layout("high", "1");
	assert_int_equal(evictions(), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(the_room_is_held_until_the_victims_have_exited),
		WORLD_TEST(the_lowest_priority_goes_even_if_that_takes_more),
		WORLD_TEST(among_equals_the_fewest_go_across_nodes),
		WORLD_TEST(the_fewest_are_found_where_greed_fails),
		WORLD_TEST(nobody_is_evicted_in_vain),
		WORLD_TEST(ports_and_anti_affinity_are_recounted),
		WORLD_TEST(a_victim_of_spread_is_waited_for_too),
		WORLD_TEST(a_victims_successor_keeps_out_of_the_spread_that_it_left),
		WORLD_TEST(a_second_eviction_keeps_the_first_victims_on_the_list),
		WORLD_TEST(explain_names_the_victims),
		WORLD_TEST(twins_each_get_their_own_cpus),
		WORLD_TEST(promised_cpus_stay_out_of_the_shared_pool_without_their_victim),
		WORLD_TEST(a_stopping_task_is_waited_for_rather_than_another_evicted),
		WORLD_TEST(losing_the_node_frees_the_task_to_look_again),
		WORLD_TEST(restarts_and_updates_evict_nobody_again),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

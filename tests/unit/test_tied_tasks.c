/* The scheduler, `service explain` and saved scenarios agree on tasks that are tied to a node, or kept off one. */
#include "manager/scheduler/explain.h"
#include "proto/base/text.h"
#include "store/state/volumes.h"
#include "tests/unit/world.h"
#include "tools/fleet/simulate.h"

#define FULL_SIZE "resources: {reservations: {memory: 8G}}"

static void offer_containers(struct node_description *machine)
{
	machine->runs_containers = true;
}

static void add_two_nodes(void)
{
	add_node("n1", "");
	add_node("n2", "");
	redescribe_node("n1", offer_containers);
	redescribe_node("n2", offer_containers);
}

/* Deploys a container service that mounts the volume `data`. */
static void deploy_with_volume(const char *name, const char *keys)
{
	AUTO_FREE char *text =
		xasprintf("%s: {runtime: runc, image: app, network_mode: host, volumes: ['data:/data'], %s}}\n"
			  "volumes: {data: {}",
			  name, keys);
	assert_int_equal(deploy(text), 0);
}

/* Checks where both say that the next task of `a` would go, and where it would evict. "" is nowhere. */
static void assert_explained_among(uint32_t nodes, const char *chosen, const char *preempts_on)
{
	SCOPED(explanation, explanation);
	explain_service(&world.state, service_named("a"), world.now_ms, 5, &explanation);
	assert_int_equal(explanation.nodes, nodes);
	assert_string_equal(text_or(explanation.chosen, ""), chosen);
	assert_string_equal(text_or(explanation.preempts_on, ""), preempts_on);

	SCOPED(scenario, scenario);
	explain_capture(&world.state, service_named("a"), world.now_ms, &scenario);
	json_auto_t *saved = schema_to_brief_json(&scenario_schema, &scenario);
	json_auto_t *answer = NULL;
	assert_works(simulate_scenario(saved, &answer, &err));
	assert_string_equal(text_or(json_string_value(json_object_get(answer, "chosen")), ""), chosen);
	assert_string_equal(text_or(json_string_value(json_object_get(answer, "preempts_on")), ""), preempts_on);
}

static void assert_explained(const char *chosen, const char *preempts_on)
{
	assert_explained_among(1, chosen, preempts_on);
}

static void a_volume_ties_a_task_to_its_paused_node(void **state)
{
	add_two_nodes();
	deploy_with_volume("a", "");
	assert_layout("a", "1 0");
	set_availability("n1", AVAILABILITY_PAUSE);
	end_task(task_in("a", 1), TASK_FAILED);
	pass_ms(10000);
	assert_waits("a", 1, "its volume s_data is on n1, which does not take it (no node fits: 1 node: paused)");
	assert_explained("", "");
	set_availability("n1", AVAILABILITY_ACTIVE);
	assert_layout("a", "1 0");
}

static void a_volume_ties_a_task_to_a_node_that_has_left(void **state)
{
	add_two_nodes();
	deploy_with_volume("a", "");
	lose_node("n1");
	assert_int_equal(run(OP_NODES_REMOVE, &(struct removal){ .names = { &(char *){ "n1" }, 1 }, .force = true }),
			 0);
	pass_ms(10000);
	assert_waits("a", 1, "which has left the cluster");
	assert_explained("", "");
}

static void a_volume_ties_the_next_task_of_a_service_that_is_scaled_down(void **state)
{
	add_two_nodes();
	set_availability("n1", AVAILABILITY_PAUSE);
	deploy_with_volume("a", "");
	set_availability("n1", AVAILABILITY_ACTIVE);
	scale("a", 0);
	assert_explained("n2", "");
	scale("a", 1);
	assert_layout("a", "0 1");
}

static void a_global_task_is_tied_to_its_node(void **state)
{
	add_two_nodes();
	deploy("b: {deploy: {" FULL_SIZE "}}");
	deploy("a: {deploy: {mode: global, resources: {reservations: {memory: 1G}}}}");
	assert_layout("a", "0 1");
	assert_explained("", "");
}

static void move_a_to(const char *node)
{
	struct move move = { task_in("a", 1)->task.id, node_named(node)->node.id };
	struct rebalance rebalance = { service_named("a")->service.id, { &move, 1 } };
	assert_int_equal(run(OP_SERVICE_REBALANCE, &rebalance), 0);
	settle();
}

static void a_rebalance_ties_a_successor_to_its_target_and_evicts_nothing(void **state)
{
	add_two_nodes();
	deploy("a: {deploy: {resources: {reservations: {memory: 1G}}}, x-paddock: {priority: 5}}");
	deploy("b: {deploy: {" FULL_SIZE "}}");
	move_a_to("n2");
	assert_int_equal(service_named("a")->waiting, 1);
	assert_layout("b", "0 1");
	assert_explained("", "");
}

static void room_held_elsewhere_is_given_up_for_the_node_of_a_volume(void **state)
{
	add_two_nodes();
	deploy("b: {deploy: {replicas: 2, " FULL_SIZE "}}");
	world.agents_stop = false;
	deploy_with_volume("a", "deploy: {" FULL_SIZE "}, x-paddock: {priority: 5}");
	char *other = task_in("a", 1)->task.nominated_node == node_named("n1")->node.id ? "n2" : "n1";
	assert_int_equal(run(OP_VOLUME_UPDATE,
			     &(struct volume_request){ .action = VOLUME_CREATE, .name = "s_data", .node = other }),
			 0);
	world.agents_stop = true;
	pass_ms(10000);
	assert_ptr_equal(task_in("a", 1)->node, node_named(other));
}

static void update_volume(int action, const char *name, const char *node)
{
	assert_int_equal(run(OP_VOLUME_UPDATE,
			     &(struct volume_request){ .action = action, .name = (char *)name, .node = (char *)node }),
			 0);
	settle();
}

/* Leaves a volume on the node that no slot claims, with its removal under way. */
static void begin_erasing(const char *name, const char *node)
{
	update_volume(VOLUME_CREATE, name, node);
	update_volume(VOLUME_RELEASE, name, node);
	update_volume(VOLUME_BEGIN_ERASE, name, node);
}

static void a_task_avoids_a_node_where_its_volume_is_being_removed(void **state)
{
	add_two_nodes();
	begin_erasing("s_data", "n1");
	deploy_with_volume("a", "deploy: {replicas: 0}");
	assert_explained_among(2, "n2", "");
	scale("a", 3);
	assert_layout("a", "0 3");
}

static void a_task_waits_until_its_volume_is_removed(void **state)
{
	add_two_nodes();
	set_availability("n2", AVAILABILITY_PAUSE);
	begin_erasing("s_data", "n1");
	deploy_with_volume("a", "");
	assert_waits("a", 1, "no node fits: 1 node: paused; 1 node: the volume s_data is being removed from n1");
	assert_explained_among(2, "", "");
	update_volume(VOLUME_FORGET, "s_data", "n1");
	assert_layout("a", "1 0");
}

static void a_task_that_is_tied_to_such_a_volume_waits_too(void **state)
{
	add_two_nodes();
	deploy_with_volume("a", "");
	scale("a", 0);
	update_volume(VOLUME_BEGIN_ERASE, "s_data", "n1");
	scale("a", 1);
	assert_waits("a", 1, "the volume s_data is being removed from n1");
	assert_explained("", "");
	update_volume(VOLUME_CANCEL_ERASE, "s_data", "n1");
	assert_layout("a", "1 0");
}

static void only_the_slot_whose_volume_is_being_removed_waits(void **state)
{
	add_two_nodes();
	set_availability("n2", AVAILABILITY_PAUSE);
	begin_erasing("data-2", "n1");
	assert_int_equal(deploy("a: {runtime: runc, image: app, network_mode: host, volumes: ['data:/data'], "
				"deploy: {replicas: 5, resources: {reservations: {memory: 4G}}}}}\n"
				"volumes: {data: {name: 'data-{{.Task.Slot}}'}"),
			 0);
	assert_true(task_is_serving(task_in("a", 1)) && task_is_serving(task_in("a", 3)));
	assert_waits("a", 2, "the volume data-2 is being removed from n1");
	assert_waits("a", 4, "needs 4 GiB of memory");
}

static void remove_stack(void)
{
	assert_int_equal(run(OP_STACKS_REMOVE, &(struct removal){ { (char *[]){ "s" }, 1 } }), 0);
	settle();
}

static void a_renamed_service_waits_for_the_removed_one_on_a_shared_volume(void **state)
{
	static const char format[] = "%s: {runtime: runc, image: app, network_mode: host, volumes: ['data:/data'], "
				     "deploy: {replicas: %d}}}\n"
				     "volumes: {data: {driver_opts: {type: nfs, device: 'nas:/x'}}";
	AUTO_FREE char *before = xasprintf(format, "a", 1);
	AUTO_FREE char *after = xasprintf(format, "b", 2);
	add_two_nodes();
	node_named("n1")->node.agent_version = node_named("n2")->node.agent_version = CLUSTER_VERSION;
	assert_int_equal(deploy(before), 0);
	world.agents_stop = false;
	remove_stack();
	assert_int_equal(deploy(after), 0);
	assert_waits("b", 1, "waits for the earlier s_a.1 on n1 to exit");
	assert_waits("b", 2, "waits for the tasks of the removed service s_a");
	world.agents_stop = true;
	settle();
	assert_layout("b", "1 1");
}

static void a_rebalance_stops_a_writer_to_shared_storage_first(void **state)
{
	add_two_nodes();
	node_named("n1")->node.agent_version = node_named("n2")->node.agent_version = CLUSTER_VERSION;
	set_availability("n2", AVAILABILITY_PAUSE);
	assert_int_equal(deploy("a: {runtime: runc, image: app, network_mode: host, volumes: ['data:/data'], "
				"deploy: {replicas: 2}}}\n"
				"volumes: {data: {driver_opts: {type: nfs, device: 'nas:/{{.Task.Slot}}'}}"),
			 0);
	set_availability("n2", AVAILABILITY_ACTIVE);
	world.agents_stop = false;
	move_a_to("n2");
	assert_int_equal(records_of("a"), 2);
	assert_string_equal(task_in("a", 1)->task.message, "moved by a rebalance");
	world.agents_stop = true;
	settle();
	assert_layout("a", "1 1");
}

static void a_successor_waits_for_a_writer_whose_node_has_returned(void **state)
{
	add_two_nodes();
	deploy_with_volume("a", "");
	lose_node("n1");
	remove_stack();
	deploy_with_volume("a", "");
	world.agents_stop = false;
	regain_node("n1");
	assert_waits("a", 1, "waits for the earlier s_a.1 on n1 to exit");
	world.agents_stop = true;
	settle();
	assert_layout("a", "1 0");
}

static void a_start_first_update_overlaps_on_its_volume(void **state)
{
	add_two_nodes();
	deploy_with_volume("a", "deploy: {update_config: {order: start-first}}");
	world.agents_stop = false;
	deploy_with_volume("a", "user: x, deploy: {update_config: {order: start-first}}");
	assert_layout("a", "2 0");
}

static void stop_pinned_stops_every_replica_until_the_node_returns(void **state)
{
	add_node("n1", "");
	redescribe_node("n1", offer_containers);
	deploy_with_volume("a", "deploy: {replicas: 3, update_config: {order: start-first}}");
	add_node("n2", "");
	redescribe_node("n2", offer_containers);
	assert_int_equal(
		run(OP_NODE_UPDATE, &(struct node_update){ "n1", true, AVAILABILITY_DRAIN, .stops_pinned = true }), 0);
	change_leader();
	settle();
	assert_layout("a", "0 0");
	set_availability("n1", AVAILABILITY_ACTIVE);
	assert_layout("a", "3 0");
	set_availability("n1", AVAILABILITY_DRAIN);
	assert_layout("a", "3 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_volume_ties_a_task_to_its_paused_node),
		WORLD_TEST(a_renamed_service_waits_for_the_removed_one_on_a_shared_volume),
		WORLD_TEST(a_rebalance_stops_a_writer_to_shared_storage_first),
		WORLD_TEST(a_successor_waits_for_a_writer_whose_node_has_returned),
		WORLD_TEST(a_start_first_update_overlaps_on_its_volume),
		WORLD_TEST(stop_pinned_stops_every_replica_until_the_node_returns),
		WORLD_TEST(a_volume_ties_a_task_to_a_node_that_has_left),
		WORLD_TEST(a_volume_ties_the_next_task_of_a_service_that_is_scaled_down),
		WORLD_TEST(a_global_task_is_tied_to_its_node),
		WORLD_TEST(a_rebalance_ties_a_successor_to_its_target_and_evicts_nothing),
		WORLD_TEST(room_held_elsewhere_is_given_up_for_the_node_of_a_volume),
		WORLD_TEST(a_task_avoids_a_node_where_its_volume_is_being_removed),
		WORLD_TEST(a_task_waits_until_its_volume_is_removed),
		WORLD_TEST(a_task_that_is_tied_to_such_a_volume_waits_too),
		WORLD_TEST(only_the_slot_whose_volume_is_being_removed_waits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A snapshot keeps neither the order of a node's tasks nor that of a network's leases, so `apply` must ignore both. */
#include "store/state/snapshot.h"
#include "tests/unit/world.h"

static void reverse_lists(struct state *state)
{
	TABLE_EACH(node, state->nodes) {
		struct task_info *reversed = NULL;
		while (node->tasks) {
			struct task_info *task = node->tasks;
			DL_DELETE2(node->tasks, task, prev_on_node, next_on_node);
			DL_PREPEND2(reversed, task, prev_on_node, next_on_node);
		}
		node->tasks = reversed;
	}
	TABLE_EACH(network, state->leases.by_network) {
		struct lease *reversed = NULL;
		while (network->leases) {
			struct lease *lease = network->leases;
			DL_DELETE(network->leases, lease);
			DL_PREPEND(reversed, lease);
		}
		network->leases = reversed;
	}
}

/* Applies the command in both orders, and returns its outcome's code. The receipt makes the outcome part of the state.
 */
static int run_in_both_orders(enum op op, const void *payload)
{
	AUTO_BUFFER struct buffer before = { 0 }, ours = { 0 }, theirs = { 0 };
	AUTO(state_clear) struct state other = { 0 };
	change_leader();
	state_save(&world.state, &before);
	assert_works(state_restore(&other, world.state.index, buffer_view(&before), &err));
	reverse_lists(&other);
	state_run(&other, 7, op, payload, world.now_ms, NULL);
	int r = run_as(7, op, payload);
	state_save(&world.state, &ours);
	state_save(&other, &theirs);
	assert_true(bytes_equal(buffer_view(&ours), buffer_view(&theirs)));
	return r;
}

static void offer_containers(struct node_description *machine)
{
	machine->runs_containers = machine->does_networks = true;
}

static void add_container_node(void)
{
	add_node("n1", "");
	redescribe_node("n1", offer_containers);
}

static void the_same_user_of_a_volume_is_named(void **state)
{
	add_container_node();
	assert_int_equal(deploy("a: {runtime: runc, image: app, volumes: ['data:/data'], deploy: {replicas: 2}}}\n"
				"volumes: {data: {}"),
			 0);
	struct volume_request erase = { VOLUME_BEGIN_ERASE, "s_data" };
	assert_int_equal(run_in_both_orders(OP_VOLUME_UPDATE, &erase), -EEXIST);
	assert_contains(world.outcome.message, "in use by s_a.1");
}

static void deploy_on(const char *network)
{
	AUTO_FREE char *text = xasprintf("a: &a {runtime: runc, image: app, networks: [%s], "
					 "deploy: {update_config: {order: start-first}}}, b: *a}\nnetworks: {%s: {}",
					 network, network);
	assert_int_equal(deploy(text), 0);
}

static void the_same_user_of_a_network_is_named(void **state)
{
	add_container_node();
	deploy_on("old");
	world.agents_start = false;
	deploy_on("new");
	struct removal removal = { { (char *[]){ "s_old" }, 1 } };
	assert_int_equal(run_in_both_orders(OP_NETWORKS_REMOVE, &removal), -EEXIST);
	assert_contains(world.outcome.message, "in use by s_a");
}

static void the_same_failed_move_is_remembered(void **state)
{
	add_node("n1", "");
	deploy("a: {deploy: {replicas: 4, update_config: {parallelism: 0}}}");
	add_node("n2", "");
	world.agents_start = false;
	struct move moves[] = { { task_in("a", 1)->task.id, node_named("n2")->node.id },
				{ task_in("a", 2)->task.id, node_named("n2")->node.id } };
	assert_int_equal(run(OP_SERVICE_REBALANCE, &(struct rebalance){ service_named("a")->service.id, { moves, 2 } }),
			 0);
	settle();
	struct removal removal = { { (char *[]){ "n2" }, 1 }, true };
	assert_int_equal(run_in_both_orders(OP_NODES_REMOVE, &removal), 0);
	assert_contains(service_named("a")->service.move_failure, "s_a.2 stays where it is");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(the_same_user_of_a_volume_is_named),
		WORLD_TEST(the_same_user_of_a_network_is_named),
		WORLD_TEST(the_same_failed_move_is_remembered),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

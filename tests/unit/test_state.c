#include "proto/base/id.h"
#include "proto/base/units.h"
#include "store/state/lookup.h"
#include "store/state/snapshot.h"
#include "tests/unit/world.h"

static int put(uint64_t id, const char *stack, const char *first, const char *second)
{
	struct service_definition services[] = { { .name = (char *)first }, { .name = (char *)second } };
	return run_as(id, OP_SERVICES_PUT,
		      &(struct services_put){ (char *)stack, .services = { services, second ? 2 : 1 } });
}

static void a_repeated_command_gets_its_first_answer(void **state)
{
	assert_int_equal(put(77, "", "a", NULL), 0);
	change_leader();
	assert_int_equal(put(77, "", "a", NULL), 0);
	assert_int_equal(world.outcome.changes.items[0].action, ACTION_CREATED);
	assert_int_equal(put(78, "", "a", NULL), -EEXIST);
	world.now_ms += RECEIPT_LIFE_MS + 1;
	run(OP_BARRIER, NULL);
	assert_non_null(state_receipt(&world.state, 77)); /* the wall clock may have jumped */
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, &(struct entry){ ENTRY_FORMAT, .elapsed_ms = RECEIPT_LIFE_MS + 1 }, &packed);
	assert_works(state_apply(&world.state, world.state.index + 1, buffer_view(&packed), NULL, NULL, &err));
	assert_null(world.state.receipts);
}

static void a_stack_is_taken_whole_or_not_at_all(void **state)
{
	assert_int_equal(put(0, "a", "a_b_c", NULL), 0);
	assert_int_equal(put(0, "a_b", "a_b_new", "a_b_c"), -EEXIST);
	assert_contains(world.outcome.message, "belongs to the stack a");
	assert_null(state_service_named(&world.state, "a_b_new"));
}

static void a_tasks_state_only_advances_and_only_by_its_own_node(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	deploy("a: {deploy: {restart_policy: {condition: none}}}");
	const struct task_info *task = task_in("a", 1);
	run(OP_NODE_REPORT,
	    &(struct node_report){ node_named("n2")->node.id,
				   .statuses = { &(struct task_status){ task->task.id, TASK_FAILED }, 1 } });
	end_task(task, TASK_ASSIGNED);
	assert_int_equal(task->task.state, TASK_RUNNING);
	end_task(task, TASK_COMPLETE);
	end_task(task, TASK_RUNNING);
	end_task(task, TASK_FAILED);
	assert_int_equal(task->task.state, TASK_COMPLETE);
}

static void only_a_down_nodes_name_is_taken_over(void **state)
{
	add_node("n1", "zone=a");
	deploy("a: {}");
	uint64_t old = node_named("n1")->node.id;
	run(OP_NODE_UPDATE, &(struct node_update){ "n1", .add_labels = { &(struct label){ "zone", "mine" }, 1 } });
	assert_int_equal(run(OP_NODE_JOIN, &(struct node){ .id = 9, .name = "n1" }), -EEXIST);
	lose_node("n1");
	add_node("n1", "zone=b");
	assert_string_equal(node_label(&node_named("n1")->node, "zone"), "mine");
	assert_string_equal(layout_of("a"), "1");
	assert_int_equal(run(OP_NODE_REPORT, &(struct node_report){ old }), -EIDRM);
}

static void names_prefixes_and_slips_are_told_apart(void **state)
{
	run(OP_NODE_JOIN, &(struct node){ .id = 0xab10000000000000, .name = "alpha" });
	run(OP_NODE_JOIN, &(struct node){ .id = 0xab20000000000000, .name = "ab1" });
	struct node_info *node;
	assert_works(lookup_node(&world.state, "ab1", &node, &err));
	assert_string_equal(node->node.name, "ab1");
	assert_works(lookup_node(&world.state, "ab10", &node, &err));
	assert_string_equal(node->node.name, "alpha");
	assert_refused(lookup_node(&world.state, "ab", &node, &err), "begins the ids of 2 nodes");
	assert_refused(lookup_node(&world.state, "aplha", &node, &err), "did you mean alpha?");
	assert_refused(lookup_node(&world.state, "", &node, &err), "there is no node");
}

static void newer_formats_are_refused_by_name(void **state)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, &(struct entry){ ENTRY_FORMAT + 1 }, &packed);
	assert_refused(state_apply(&world.state, 9, buffer_view(&packed), NULL, NULL, &err), "the entry has format 3");
	assert_refused(state_restore(&world.state, 9, (struct bytes){ (uint8_t[]){ 0, 0, 0, 3 }, 4 }, &err),
		       "the snapshot has format 3");
	assert_int_equal(world.state.index, 1);
}

static void check_against_recount(const struct node_info *node)
{
	uint32_t active = 0, cpus = 0;
	uint64_t memory = 0, nano = 0;
	size_t ports = 0;
	STATE_TASKS_EACH(task, &world.state) {
		if (task->task.node != node->node.id || task_has_ended(&task->task))
			continue;
		const struct service_spec *spec = &task->profile->spec;
		active += task->task.desired == DESIRED_RUNNING && !task->task.is_outgoing;
		cpus += spec->exclusive_cpus;
		memory += spec->reservations.memory_bytes;
		nano += spec->reservations.nano_cpus;
		ports += spec->ports.count;
	}
	assert_int_equal(node->allocated.active, active);
	assert_int_equal(cpuset_count(node->allocated.exclusive_cpus), cpus);
	assert_int_equal(node->allocated.memory_bytes, memory);
	assert_int_equal(node->allocated.shared_nano_cpus, nano);
	assert_int_equal(node->allocated.ports.count, ports);
	assert_true(ports <= 1 && memory <= 8192 * MIB && nano + cpus * NANO_PER_CPU <= 16 * NANO_PER_CPU);
}

static void deploy_at_random(uint64_t *seed)
{
	static const char *const kinds[] = { "ports: ['80:80']", "x-paddock: {cpus: {exclusive: 5}}",
					     "labels: [plain]" };
	uint64_t kind = id_next(seed) % 3, service = id_next(seed) % 4, replicas = id_next(seed) % 6,
		 memory = id_next(seed) % 4;
	AUTO_FREE char *text =
		xasprintf("a%d: {%s, deploy: {replicas: %d, resources: {reservations: {memory: %dG, cpus: %d}}}}",
			  (int)service, kinds[kind], (int)replicas, (int)memory, kind == 1 ? 0 : 2);
	assert_int_equal(deploy(text), 0);
}

static void change_at_random(uint64_t *seed)
{
	char node[] = { 'n', (char)('1' + id_next(seed) % 3), '\0' };
	const struct task_info *task = node_named(node)->tasks;
	uint64_t choice = id_next(seed) % 20;
	world.agents_start = id_next(seed) % 4 != 0;
	world.agents_stop = id_next(seed) % 3 != 0;
	if (choice < 6)
		deploy_at_random(seed);
	else if (choice < 10 && task)
		end_task(task->prev_on_node, TASK_FAILED);
	else if (choice < 13)
		(choice == 10 ? lose_node : regain_node)(node);
	else if (choice < 16)
		set_availability(node, choice == 13 ? AVAILABILITY_DRAIN : AVAILABILITY_ACTIVE);
	else if (choice == 16)
		run(OP_SERVICES_REMOVE, &(struct removal){ { (char *[]){ "s_a0" }, 1 } });
	else if (choice == 17 && run(OP_NODES_REMOVE, &(struct removal){ { (char *[]){ node }, 1 }, true }) == 0)
		add_node(node, "");
	else
		pass_ms(7000);
}

static void node_info_equals_a_recount_and_survives_snapshots(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	add_node("n3", "");
	size_t most_tasks = 0;
	for (uint64_t seed = 1, steps = 0; steps < 1500; steps++) {
		change_at_random(&seed);
		most_tasks = MAX(most_tasks, world.state.tasks.count);
		if (steps % 50 == 0) {
			AUTO_BUFFER struct buffer before = { 0 };
			AUTO_BUFFER struct buffer after = { 0 };
			state_save(&world.state, &before);
			change_leader();
			state_save(&world.state, &after);
			assert_true(bytes_equal(buffer_view(&before), buffer_view(&after)));
		}
		TABLE_EACH(node, world.state.nodes)
			check_against_recount(node);
	}
	assert_in_range(most_tasks, 20, 150);
}

static void a_node_update_is_whole_or_nothing(void **state)
{
	add_node("n1", "zone=a");
	struct label rack = { "rack", "" }, bad = { "a=b", "c" };
	struct node_update update = { "n1", .add_labels = { &rack, 1 } };
	const label_array *labels = &node_named("n1")->node.labels;
	assert_int_equal(run(OP_NODE_UPDATE, &update), 0);
	assert_int_equal(world.outcome.changes.items[0].action, ACTION_UPDATED);
	assert_int_equal(run(OP_NODE_UPDATE, &update), 0);
	assert_int_equal(world.outcome.changes.items[0].action, ACTION_UNCHANGED);

	update = (struct node_update){ "n1", .add_labels = { &bad, 1 }, .remove_labels = { &rack.key, 1 } };
	assert_int_equal(run(OP_NODE_UPDATE, &update), -EINVAL);
	update = (struct node_update){ "n1", .remove_labels = { &rack.key, 1 },
				       .remove_taints = { &(struct taint){ "none" }, 1 } };
	assert_int_equal(run(OP_NODE_UPDATE, &update), -ENOENT);
	assert_int_equal(labels->count, 1);
	assert_string_equal(labels_get(labels, "rack"), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_node_update_is_whole_or_nothing),
		WORLD_TEST(a_repeated_command_gets_its_first_answer),
		WORLD_TEST(a_stack_is_taken_whole_or_not_at_all),
		WORLD_TEST(a_tasks_state_only_advances_and_only_by_its_own_node),
		WORLD_TEST(only_a_down_nodes_name_is_taken_over),
		WORLD_TEST(names_prefixes_and_slips_are_told_apart),
		WORLD_TEST(newer_formats_are_refused_by_name),
		WORLD_TEST(node_info_equals_a_recount_and_survives_snapshots),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

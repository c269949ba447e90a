/* Where the task of a `service run` goes, what it counts as, and when it is removed. */
#include "proto/base/text.h"
#include "store/state/volumes.h"
#include "tests/unit/world.h"

static void add_new_agent(const char *name)
{
	add_node(name, "");
	node_named(name)->node.agent_version = CLUSTER_VERSION;
}

static uint64_t start(const char *service, bool has_command)
{
	assert_int_equal(
		run(OP_SERVICE_RUN, &(struct service_run){ service_named(service)->service.name, has_command }), 0);
	uint64_t id = world.outcome.changes.items[0].id;
	settle();
	change_leader();
	settle();
	return id;
}

static const struct task_info *task_of(uint64_t id)
{
	return state_task(&world.state, id);
}

static void assert_gone(uint64_t id)
{
	assert_null(task_of(id));
	TABLE_EACH(service, world.state.services)
		assert_null(service->service.origin);
}

static void it_neither_obeys_nor_sets_off_rules_between_replicas(void **unused)
{
	add_new_agent("n1");
	deploy("a: {labels: {app: a}, ports: ['80:80'], deploy: {placement: {max_replicas_per_node: 1}}, x-paddock: "
	       "{affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: "
	       "kubernetes.io/hostname, labelSelector: {matchLabels: {app: a}}}]}}}}");
	uint64_t id = start("a", true);
	assert_int_equal(task_of(id)->task.state, TASK_RUNNING);
	assert_int_equal(service_named("a")->serving, 1);
	scale("a", 0);
	scale("a", 1);
	assert_layout("a", "1");
	end_task(task_of(id), TASK_FAILED);
	assert_gone(id);
}

static void it_keeps_its_rules_about_other_services(void **unused)
{
	add_new_agent("n1");
	deploy("b: {}, a: {deploy: {replicas: 0}, x-paddock: {avoid: [b]}}");
	assert_contains(task_message(task_of(start("a", true))), "s_b");
}

static void the_services_own_command_needs_its_host_ports(void **unused)
{
	add_new_agent("n1");
	deploy("a: {ports: ['80:80']}");
	uint64_t id = start("a", false);
	pass_ms(DEFAULT_PROGRESS_DEADLINE_MS - 1);
	assert_contains(task_message(task_of(id)), "host port 80/tcp is in use");
	pass_ms(1);
	assert_gone(id);
}

static void it_evicts_nothing(void **unused)
{
	add_new_agent("n1");
	deploy("low: {deploy: {resources: {reservations: {memory: 5G}}}}, "
	       "a: {deploy: {replicas: 0, resources: {reservations: {memory: 5G}}}, x-paddock: {priority: 5}}");
	assert_int_equal(task_of(start("a", true))->task.state, TASK_PENDING);
	assert_layout("low", "1");
}

static void it_is_not_run_again_when_its_node_is_lost(void **unused)
{
	add_new_agent("n1");
	deploy("a: {deploy: {replicas: 0}}");
	uint64_t id = start("a", true);
	add_new_agent("n2");
	lose_node("n1");
	assert_int_equal(world.state.tasks.count, 1);
	regain_node("n1");
	assert_gone(id);
}

static void it_ignores_a_schedule_and_takes_the_last_record_of_a_stack_with_it(void **unused)
{
	add_new_agent("n1");
	deploy("a: {deploy: {mode: global-job}, x-paddock: {schedule: {cron: '@yearly'}}}");
	uint64_t id = start("a", false);
	assert_int_equal(run(OP_SERVICES_REMOVE, &(struct removal){ { (char *[]){ "s_a" }, 1 } }), 0);
	settle();
	assert_true(task_is_serving(task_of(id)));
	end_task(task_of(id), TASK_COMPLETE);
	assert_gone(id);
	assert_null(state_stack_named(&world.state, "s"));
}

static void offer_containers(struct node_description *machine)
{
	machine->runs_containers = true;
}

static void add_container_node(const char *name)
{
	add_node(name, "");
	redescribe_node(name, offer_containers);
	node_named(name)->node.agent_version = CLUSTER_VERSION;
}

static void deploy_with_volume(const char *keys)
{
	AUTO_FREE char *text =
		xasprintf("a: {runtime: runc, image: app, network_mode: host, volumes: ['data:/data'], deploy: {%s}}}\n"
			  "volumes: {data: {}",
			  keys);
	assert_int_equal(deploy(text), 0);
}

static void a_global_services_volume_ties_it_to_no_node(void **unused)
{
	add_container_node("n1");
	deploy_with_volume("mode: global");
	add_container_node("n2");
	settle();
	lose_node("n1");
	uint64_t id = start("a", true);
	assert_ptr_equal(task_of(id)->node, node_named("n2"));
}

static void it_does_not_tie_slot_1_to_another_slots_volume(void **unused)
{
	add_container_node("n1");
	add_container_node("n2");
	deploy_with_volume("replicas: 2, placement: {max_replicas_per_node: 1}");
	struct node_info *lost = task_in("a", 1)->node;
	lose_node(lost->node.name);
	struct volume_request release = { .action = VOLUME_RELEASE, .name = "s_data", .node = lost->node.name };
	assert_int_equal(run(OP_VOLUME_UPDATE, &release), 0);
	end_task(task_of(start("a", true)), TASK_COMPLETE);
	add_container_node("n3");
	settle();
	assert_ptr_equal(task_in("a", 1)->node, node_named("n3"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(it_neither_obeys_nor_sets_off_rules_between_replicas),
		WORLD_TEST(it_keeps_its_rules_about_other_services),
		WORLD_TEST(the_services_own_command_needs_its_host_ports),
		WORLD_TEST(it_evicts_nothing),
		WORLD_TEST(it_is_not_run_again_when_its_node_is_lost),
		WORLD_TEST(it_ignores_a_schedule_and_takes_the_last_record_of_a_stack_with_it),
		WORLD_TEST(a_global_services_volume_ties_it_to_no_node),
		WORLD_TEST(it_does_not_tie_slot_1_to_another_slots_volume),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

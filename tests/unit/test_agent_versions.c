/* A task goes only to an agent that understands all of its spec. */
#include "manager/scheduler/explain.h"
#include "proto/base/text.h"
#include "proto/placement/suitability.h"
#include "store/state/tables.h"
#include "tests/unit/world.h"

static void set_agent(const char *name, uint32_t version, const char *release)
{
	struct node_info *node = node_named(name);
	node->node.agent_version = version;
	text_replace(&node->node.release, release);
	tables_node_changed(&world.state, node);
	settle();
}

/* Makes the profile of `a` what it would be if its spec used a field that is new in cluster version 2. */
static void give_a_a_new_field(void)
{
	struct service_info *service = service_named("a");
	service->profiles.items[service->profiles.count - 1]->agent_need =
		(struct version_need){ CLUSTER_1_1, "new_field" };
}

static void add_old_nodes(void)
{
	add_node("n1", "");
	add_node("n2", "");
	set_agent("n1", 0, "");
	set_agent("n2", CLUSTER_1_0, "1.0.3");
}

static void a_spec_of_the_first_version_goes_anywhere(void **state)
{
	add_old_nodes();
	deploy("a: {deploy: {replicas: 2}}");
	assert_int_equal(service_profile(service_named("a"))->agent_need.version, CLUSTER_1_0);
	assert_layout("a", "1 1");
}

static void a_task_waits_for_a_newer_agent_and_says_so(void **state)
{
	add_old_nodes();
	deploy("a: {deploy: {replicas: 0}}");
	give_a_a_new_field();
	scale("a", 2);
	assert_waits("a", 1,
		     "no node fits: 2 nodes: new_field needs Paddock 1.1.0, and their agents are older (1.0.0 on n1)");
	SCOPED(explanation, explanation);
	explain_service(&world.state, service_named("a"), world.now_ms, 5, &explanation);
	assert_string_equal(explanation.refused.items[0].rule, "agent-version");
	assert_string_equal(explanation.misses.items[1].reasons.items[0],
			    "new_field needs Paddock 1.1.0, and the agent on n2 is older (1.0.3)");
	set_agent("n2", CLUSTER_1_1, "1.1.0");
	assert_layout("a", "0 2");
}

static void a_downgraded_agent_loses_the_tasks_that_it_cannot_understand(void **state)
{
	add_old_nodes();
	set_agent("n1", CLUSTER_1_1, "1.1.0");
	set_agent("n2", CLUSTER_1_1, "1.1.0");
	deploy("a: {deploy: {replicas: 2}}, b: {deploy: {replicas: 2}}");
	give_a_a_new_field();
	const struct task_info *first = task_in("a", 1);
	const char *node = first->node->node.name;
	set_agent(node, CLUSTER_1_0, "1.0.0");
	AUTO_FREE char *why =
		xasprintf("new_field needs Paddock 1.1.0, and the agent on %s is now older (1.0.0)", node);
	assert_string_equal(first->task.message, why);
	assert_layout("a", first->node == node_named("n1") ? "0 2" : "2 0");
	assert_layout("b", "1 1");
}

static void a_global_service_follows_the_agents_versions(void **state)
{
	deploy("a: {deploy: {mode: global}}");
	give_a_a_new_field();
	add_old_nodes();
	assert_int_equal(records_of("a"), 0);
	set_agent("n1", CLUSTER_1_1, "1.1.0");
	assert_layout("a", "1 0");
	set_agent("n1", CLUSTER_1_0, "1.0.0");
	assert_int_equal(records_of("a"), 0);
}

/* An update leaves a task running only on a node that the new version selects. */
static void an_older_node_is_not_selected(void **state)
{
	add_old_nodes();
	set_agent("n2", CLUSTER_1_1, "1.1.0");
	deploy("a: {deploy: {replicas: 0}}");
	give_a_a_new_field();
	assert_false(node_is_selected(service_profile(service_named("a")), &node_named("n1")->node));
	assert_true(node_is_selected(service_profile(service_named("a")), &node_named("n2")->node));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_spec_of_the_first_version_goes_anywhere),
		WORLD_TEST(a_task_waits_for_a_newer_agent_and_says_so),
		WORLD_TEST(a_downgraded_agent_loses_the_tasks_that_it_cannot_understand),
		WORLD_TEST(a_global_service_follows_the_agents_versions),
		WORLD_TEST(an_older_node_is_not_selected),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

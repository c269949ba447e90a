/* A saved scenario has everything that placement reads, so `simulate` answers as the scheduler does. */
#include <glob.h>

#include "manager/scheduler/explain.h"
#include "proto/base/files.h"
#include "proto/base/units.h"
#include "tests/unit/world.h"
#include "tools/fleet/simulate.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static const struct field *field_named(const struct schema *schema, const char *name)
{
	for (size_t i = 0; i < schema->count; i++)
		if (text_equal(schema->fields[i].name, name))
			return &schema->fields[i];
	return NULL;
}

/* Fails unless scenarios have the member that `code` begins with, such as "container->image". */
static void assert_in_scenarios(const char *file, const char *code, const struct schema *schema)
{
	AUTO_FREE char *name = xstrndup(code, strspn(code, NAME_LETTERS));
	/* Every member of `placement` is saved, and so are the ports, in another form. */
	if (text_equal(name, "placement") || text_equal(name, "ports"))
		return;
	const struct field *field = field_named(schema, name);
	if (!field)
		fail_msg("%s reads the spec's %s, so its row needs .affects_placement", file, name);
	const char *inner = text_after(code + strlen(name), "->") ?: text_after(code + strlen(name), ".");
	if (field && inner && field->kind == KIND_STRUCT && !field->array && !field_setting(field)->affects_placement)
		assert_in_scenarios(file, inner, field->schema);
}

static size_t check_reads_in(const char *file, const char *prefix)
{
	AUTO_BUFFER struct buffer source = { 0 };
	assert_works(file_read(file, MIB, &source, &err));
	size_t reads = 0;
	for (const char *at = buffer_text(&source); (at = strstr(at, prefix)); reads++) {
		at += strlen(prefix);
		if (strspn(at, NAME_LETTERS) > 0)
			assert_in_scenarios(file, at, &scenario_task_schema);
	}
	return reads;
}

/* A new rule may not matter to any case below, so this test looks at what the scheduler's code reads. */
static void every_field_that_the_scheduler_reads_is_saved(void **state)
{
	static const char *const patterns[] = { "manager/scheduler/*.[ch]", "manager/scheduler/*/*.[ch]",
						"proto/placement/*.[ch]", "store/state/room.c",
						"store/state/allocations.c" };
	size_t reads = 0;
	for (size_t i = 0; i < COUNT_OF(patterns); i++) {
		glob_t files;
		assert_int_equal(glob(patterns[i], 0, NULL, &files), 0);
		for (char **file = files.gl_pathv; *file; file++)
			if (!strstr(*file, "/scenario."))
				reads += check_reads_in(*file, "spec->") + check_reads_in(*file, "spec.");
		globfree(&files);
	}
	assert_true(reads > 100);
}

/* Checks that `simulate` gives the same choice and reasons as `explain` for `a`, and that `reason` is among them. */
static void assert_agree(const char *chosen, const char *reason)
{
	SCOPED(explanation, explanation);
	explain_service(&world.state, service_named("a"), world.now_ms, SIZE_MAX, &explanation);
	assert_string_equal(text_or(explanation.chosen, ""), chosen);
	SCOPED(scenario, scenario);
	explain_capture(&world.state, service_named("a"), world.now_ms, &scenario);
	json_auto_t *saved = schema_to_brief_json(&scenario_schema, &scenario);
	AUTO_FREE char *text = json_dumps(saved, 0);
	assert_null(strstr(text, "private"));
	json_auto_t *answer = NULL;
	assert_works(simulate_scenario(saved, &answer, &err));
	assert_string_equal(text_or(json_string_value(json_object_get(answer, "chosen")), ""), chosen);
	json_t *refused = json_object_get(answer, "refused");
	assert_int_equal(json_object_size(refused), explanation.misses.count);
	ARRAY_EACH(miss, &explanation.misses)
		assert_string_equal(json_string_value(json_object_get(refused, miss->node)), miss->reasons.items[0]);
	assert_contains(explanation.misses.count > 0 ? explanation.misses.items[0].reasons.items[0] : "", reason);
}

static void offer_containers(struct node_description *machine)
{
	machine->runs_containers = true;
}

static void offer_networks(struct node_description *machine)
{
	machine->runs_containers = machine->does_networks = true;
	text_replace(&machine->address, "192.0.2.1");
}

static void a_cpuset_that_is_taken(void **state)
{
	add_node("n1", "");
	assert_int_equal(deploy("a: {cpuset: '2', environment: {KEY: private}}"), 0);
	assert_layout("a", "1");
	assert_agree("", "CPU");
}

static void a_node_without_containers(void **state)
{
	add_node("n1", "");
	assert_int_equal(deploy("a: {runtime: runc, image: private, network_mode: host}"), 0);
	assert_agree("", "containers need");
}

static void a_node_without_networks(void **state)
{
	add_node("n1", "");
	redescribe_node("n1", offer_containers);
	assert_int_equal(deploy("a: {runtime: runc, image: app, dns_search: private}"), 0);
	assert_agree("", "cannot do networks");
}

static void an_ingress_port_is_held_by_no_task(void **state)
{
	add_node("n1", "");
	redescribe_node("n1", offer_networks);
	assert_int_equal(deploy("a: {runtime: runc, image: app, ports: ['80:80']}"), 0);
	assert_layout("a", "1");
	assert_agree("n1", "");
}

static void a_network_that_is_full(void **state)
{
	add_node("n1", "");
	redescribe_node("n1", offer_networks);
	assert_int_equal(deploy("a: {runtime: runc, image: app, networks: [small], deploy: {replicas: 9}}}\n"
				"networks: {small: {ipam: {config: [{subnet: 10.9.0.0/29}]}}"),
			 0);
	assert_agree("", "has no free address in 10.9.0.0/29");
}

static void an_agent_that_is_too_old(void **state)
{
	add_node("n1", "");
	add_node("n2", "");
	assert_int_equal(deploy("a: {}"), 0);
	node_named("n1")->node.agent_version = CLUSTER_1_0;
	node_named("n2")->node.agent_version = CLUSTER_1_1;
	((struct profile *)service_profile(service_named("a")))->agent_need =
		(struct version_need){ CLUSTER_1_1, "trial" };
	assert_agree("n2", "trial needs Paddock 1.1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_that_the_scheduler_reads_is_saved),
		WORLD_TEST(a_cpuset_that_is_taken),
		WORLD_TEST(a_node_without_containers),
		WORLD_TEST(a_node_without_networks),
		WORLD_TEST(an_ingress_port_is_held_by_no_task),
		WORLD_TEST(a_network_that_is_full),
		WORLD_TEST(an_agent_that_is_too_old),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * Random services and changes, some slipped in between a plan and its application. Every binding is judged by naive
 * recounts over the task records, which share no code with the scheduler's indexes.
 */
#include "manager/scheduler/explain.h"
#include "proto/base/id.h"
#include "proto/base/units.h"
#include "tests/unit/world.h"

enum { NODES = 6, SERVICES = 6 };

static uint64_t seed;
static struct {
	unsigned bindings, slipped, evictions, waits;
} seen;

static unsigned below(unsigned limit)
{
	return (unsigned)(id_next(&seed) % limit);
}

static const char *domain_of(const struct node_info *node, const char *by)
{
	return text_equal(by, "node") ? node->node.name : node_label(&node->node, by);
}

static bool share_domain(const struct node_info *a, const struct node_info *b, const char *by)
{
	return domain_of(a, by) && text_equal(domain_of(a, by), domain_of(b, by));
}

static bool is_usable(const struct node_info *node, const struct service_spec *spec)
{
	const char *wanted = labels_get(&spec->placement.rules.node_selector, "disk");
	return node->node.state == NODE_READY && node->node.availability == AVAILABILITY_ACTIVE &&
	       node->node.taints.count == 0 && (!wanted || text_equal(wanted, node_label(&node->node, "disk")));
}

/* Loops over the tasks that hold room on a ready node, except `unbound`: those that the plan binds later. */
#define RESIDENTS_EACH(each, unbound)                                                                                  \
	STATE_TASKS_EACH(each, &world.state)                                                                           \
		if (task_holds(&each->task) && !task_is_on_down_node(each) && !id_array_has(unbound, each->task.id))

static bool avoids(const struct service_spec *spec, const char *service, const struct node_info *here,
		   const struct node_info *there)
{
	ARRAY_EACH(rule, &spec->placement.avoid)
		if (text_equal(rule->service, service) && share_domain(here, there, rule->by))
			return true;
	return false;
}

static bool spread_holds(const struct task_info *task, const struct node_info *node, const char *by,
			 const id_array *unbound)
{
	unsigned here = 0, least = UINT32_MAX;
	TABLE_EACH(other, world.state.nodes) {
		if (!is_usable(other, &task->profile->spec) || !domain_of(other, by))
			continue;
		unsigned count = 0;
		RESIDENTS_EACH(each, unbound)
			count += each->service == task->service && task_is_active(&each->task) &&
				 is_usable(each->node, &task->profile->spec) && share_domain(each->node, other, by);
		least = MIN(least, count);
		here = other == node ? count : here;
	}
	return domain_of(node, by) && here <= least;
}

/* Returns the hard rule that the task would break on that node, or NULL. */
static const char *broken_rule(const struct task_info *task, const struct node_info *node, const id_array *unbound)
{
	const struct service_spec *spec = &task->profile->spec;
	uint64_t memory = spec->reservations.memory_bytes, siblings = 0;
	bool is_near = spec->placement.near.count == 0;
	RESIDENTS_EACH(each, unbound) {
		const struct service_spec *theirs = &each->profile->spec;
		const char *their_name = each->service->service.name;
		if (avoids(spec, their_name, node, each->node) ||
		    avoids(theirs, task->service->service.name, node, each->node))
			return "avoid";
		ARRAY_EACH(rule, &spec->placement.near)
			is_near |= task_is_active(&each->task) && text_equal(rule->service, their_name) &&
				   share_domain(node, each->node, rule->by);
		if (each->node != node)
			continue;
		if (spec->ports.count > 0 && theirs->ports.count > 0)
			return "port";
		memory += theirs->reservations.memory_bytes;
		siblings += each->service == task->service && task_is_active(&each->task);
	}
	ARRAY_EACH(rule, &spec->placement.spread)
		if (!spread_holds(task, node, rule->by, unbound))
			return "spread";
	if (spec->placement.max_replicas_per_node > 0 && siblings >= spec->placement.max_replicas_per_node)
		return "cap";
	return !is_usable(node, spec) ? "node" : !is_near ? "near" : memory > 8192 * MIB ? "memory" : NULL;
}

static void judge_plan(const struct plan *plan)
{
	AUTO_ARRAY id_array unbound = { 0 };
	for (size_t i = plan->bindings.count; i-- > 0;) {
		const struct task_info *task = must_have(state_task(&world.state, plan->bindings.items[i].task));
		ARRAY_PUSH(&unbound, task->task.id);
		/* An eviction later in the same plan may have taken away a task that the binding rested on. */
		const char *broken = broken_rule(task, must_have(task->node), &unbound);
		if (broken &&
		    !(plan->desires.count > 0 && (text_equal(broken, "near") || text_equal(broken, "spread"))))
			fail_msg("a binding of %s broke the rule: %s", task->service->service.name, broken);
		seen.bindings++;
	}
	seen.evictions += plan->generation != 0 ? (unsigned)plan->desires.count : 0;
}

static void change_a_node(void)
{
	static const char *const zones[] = { "a", "b", "c" };
	char name[] = { 'n', (char)('0' + below(NODES)), '\0' };
	struct label label = below(2) ? (struct label){ "zone", (char *)zones[below(3)] }
				      : (struct label){ "disk", below(2) ? "ssd" : "hdd" };
	struct taint taint = { "t", "", below(2) ? EFFECT_NO_SCHEDULE : EFFECT_NO_EXECUTE };
	unsigned choice = below(12);
	if (choice < 3)
		run(OP_NODE_UPDATE, &(struct node_update){ name, .add_labels = { &label, 1 } });
	else if (choice < 6)
		run(OP_NODE_UPDATE,
		    &(struct node_update){ name, true, choice == 3 ? (int)below(3) : AVAILABILITY_ACTIVE });
	else if (choice == 6 && below(2))
		run(OP_NODE_UPDATE, &(struct node_update){ name, .add_taints = { &taint, 1 } });
	else if (choice < 9)
		run(OP_NODE_UPDATE, &(struct node_update){ name, .remove_taints = { &(struct taint){ "t" }, 1 } });
	else if (choice == 9 && below(2))
		run(OP_PLAN, &(struct plan){ .down_nodes = { &node_named(name)->node.id, 1 } });
	else
		run(OP_NODE_REPORT, &(struct node_report){ node_named(name)->node.id });
}

/* Applies a rival plan, which stops a task, or puts one of this plan's tasks where this plan would put another. */
static void slip_in_a_change(const struct plan *plan)
{
	if (plan->bindings.count == 0 || below(3) != 0)
		return;
	const struct node_info *target = state_node(&world.state, plan->bindings.items[0].node);
	struct binding rival = { plan->bindings.items[plan->bindings.count - 1].task, target->node.id };
	unsigned choice = below(3);
	if (choice == 0)
		change_a_node();
	else if (choice == 1 && target->tasks)
		run(OP_PLAN,
		    &(struct plan){ .desires = { &(struct desire){ .task = target->tasks->prev_on_node->task.id,
								   .desired = DESIRED_SHUTDOWN },
						 1 } });
	else
		run(OP_PLAN, &(struct plan){ .bindings = { &rival, 1 }, .generation = world.state.generation });
	seen.slipped++;
}

static void deploy_at_random(void)
{
	static const char *const keys[] = { "node", "zone" };
	unsigned self = below(SERVICES), priority = below(3), replicas = below(6), memory = below(5), cap = below(3);
	AUTO_BUFFER struct buffer text = { 0 };
	buffer_printf(&text,
		      "a%u: {deploy: {replicas: %u, placement: {max_replicas_per_node: %u}, resources: {reservations: "
		      "{memory: %uG}}}, ",
		      self, replicas, cap, memory);
	buffer_printf(&text, "ports: [%s], x-paddock: {priority: %u", below(5) == 0 ? "'80:80'" : "", priority);
	const char *key = keys[below(2)];
	if (below(3) == 0)
		buffer_printf(&text, ", spread: [%s]", key);
	if (below(3) == 0)
		buffer_printf(&text, ", avoid: [{service: s_a%u, by: %s}]", below(SERVICES), key);
	if (below(5) == 0)
		buffer_printf(&text, ", near: [{service: s_a%u, by: zone}]",
			      (self + 1 + below(SERVICES - 1)) % SERVICES);
	if (below(5) == 0)
		buffer_add_text(&text, ", nodeSelector: {disk: ssd}");
	buffer_add_text(&text, "}}");
	assert_int_equal(deploy(buffer_text(&text)), 0);
}

/* Checks that the scheduler and a recount agree on how many nodes fit, and that no task that fits is left waiting. */
static void judge_waiting(bool at_rest)
{
	STATE_TASKS_EACH(task, &world.state) {
		if (task->task.state != TASK_PENDING || task->task.not_before_ms > world.now_ms)
			continue;
		unsigned fitting = 0;
		TABLE_EACH(node, world.state.nodes)
			fitting += !broken_rule(task, node, &(id_array){ 0 });
		SCOPED(explanation, explanation);
		explain_placement(&world.state, task->profile, 0, world.now_ms, 1, &explanation);
		assert_int_equal(explanation.feasible, fitting);
		if (at_rest)
			assert_int_equal(fitting, 0);
		seen.waits++;
	}
}

static void no_binding_breaks_a_rule_and_nothing_waits_that_fits(void **state)
{
	seed = 3;
	for (char name[] = "n0"; name[1] < '0' + NODES; name[1]++)
		add_node(name, name[1] == '0' ? "" : name[1] % 2 ? "zone=a,disk=ssd" : "zone=b");
	world.before_plan = slip_in_a_change;
	world.after_plan = judge_plan;
	for (int steps = 0; steps < 1500; steps++) {
		world.agents_stop = below(3) != 0;
		unsigned choice = below(10);
		if (choice < 4)
			deploy_at_random();
		else if (choice < 8)
			change_a_node();
		else if (choice == 8)
			change_leader();
		pass_ms(1000);
		judge_waiting(world.agents_stop);
	}
	assert_true(seen.bindings > 500 && seen.slipped > 100 && seen.evictions > 30 && seen.waits > 500);
}

static void equal_states_give_equal_plans(void **state)
{
	AUTO_BUFFER struct buffer first = { 0 };
	AUTO_BUFFER struct buffer second = { 0 };
	for (int run_number = 0; run_number < 2; run_number++) {
		world_teardown(NULL);
		world_setup(NULL);
		seed = 5;
		for (char name[] = "n0"; name[1] < '0' + NODES; name[1]++)
			add_node(name, name[1] % 2 ? "zone=a,disk=ssd" : "zone=b");
		for (int steps = 0; steps < 150; steps++) {
			deploy_at_random();
			if (run_number == 1)
				change_leader(); /* a restored state lists a node's tasks in another order */
			pass_ms(1000);
		}
		STATE_TASKS_EACH(task, &world.state)
			buffer_printf(run_number == 0 ? &first : &second, "%s.%u@%s ", task->service->service.name,
				      task->task.slot, task->node ? task->node->node.name : "");
	}
	assert_true(first.size > 100);
	assert_string_equal(buffer_text(&first), buffer_text(&second));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(no_binding_breaks_a_rule_and_nothing_waits_that_fits),
		WORLD_TEST(equal_states_give_equal_plans),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

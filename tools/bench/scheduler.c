/*
 * Measures the scheduler's CPU time for each task, with each kind of rule, as the cluster grows. An optional argument
 * picks the workloads whose names begin with it.
 */
#include <math.h>
#include <stdio.h>

#include "manager/orchestrator/orchestrator.h"
#include "manager/scheduler/scheduler.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "tools/bench/cpu_time.h"
#include "tools/bench/model_cluster.h"

enum { REGIONS = 10, TASKS_A_NODE = 4, RUNS = 3, SMALL_SERVICES = 2000, MOST_SMALL_REPLICAS = 3 };

/* One with `resident` is one large service. The others are many small ones, with the keys of `small_kinds`. */
static const struct workload {
	const char *name, *web, *resident;
} workloads[] = {
	{ "plain", "", "" },
	{ "spread, hard", "spread: [{by: region}]", "" },
	{ "spread, soft", "spread: [{by: region, soft: true}]", "" },
	{ "affinity, hard", "near: [{service: resident, by: region}]", "" },
	{ "affinity, soft", "near: [{service: resident, by: region, soft: true}]", "" },
	{ "anti-affinity, hard", "avoid: [{service: resident, by: region}]", "" },
	{ "anti-affinity, soft", "avoid: [{service: resident, by: region, soft: true}]", "" },
	{ "residents' anti-affinity, hard", "", "avoid: [{service: web, by: region}]" },
	{ "residents' anti-affinity, soft", "", "avoid: [{service: web, by: region, soft: true}]" },
	{ "spread by region and by node", "spread: [{by: region}, {by: node, soft: true}]", "" },
	{ "exclusive CPUs, one NUMA node", "cpus: {exclusive: 2}, numa: single", "" },
	{ "2,000 small services with mixed rules", "" },
	{ "2,000 small services that also pack", "packing: pack" },
};

/* The small services take these in turn. `peer` begins a rule about the service before. */
static const struct small_kind {
	const char *keys, *placement, *peer;
} small_kinds[] = {
	{ "", "" },
	{ "", "", "avoid: [{service: " },
	{ "nodeSelector: {half: low},", "" },
	{ "spread: [{by: region}],", "" },
	{ "spread: [{by: region, soft: true}],", "constraints: [node.labels.half==high]" },
	{ "", "", "near: [{by: region, soft: true, service: " },
	{ "spread: [{by: node}],", "", "avoid: [{soft: true, service: " },
	{ "", "preferences: [{spread: node.labels.region}]" },
	{ "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, "
	  "preference: {matchExpressions: [{key: half, operator: In, values: [low]}]}}]}},",
	  "" },
};

static void add_node(struct state *state, unsigned number)
{
	SCOPED(node, node);
	model_describe_node(number, &node);
	AUTO_FREE char *region = xasprintf("%u", number % REGIONS);
	labels_set(&node.description.labels, "region", region);
	labels_set(&node.description.labels, "half", number % REGIONS < REGIONS / 2 ? "low" : "high");
	model_run(state, OP_NODE_JOIN, &node);
}

/* Makes the tasks a slice at a time and binds each slice, as a leader does. Returns the scheduler's time. */
static double place(struct state *state, const char *prefix, unsigned tasks)
{
	double spent_us = 0;
	AUTO(sweep_clear) struct sweep sweep = { 0 };
	for (size_t bound = 0; bound < tasks;) {
		SCOPED(plan, making);
		SCOPED(plan, binding);
		TABLE_EACH(service, state->services)
			if (text_after(service->service.name, prefix) && plan_has_room(state, &making))
				orchestrate(state, service, model_now_ms, &making);
		model_run(state, OP_PLAN, &making);
		spent_us -= cpu_us();
		schedule(state, &sweep, model_now_ms, &binding);
		spent_us += cpu_us();
		if (binding.bindings.count == 0)
			log_fatal("only %zu tasks of %s were placed", bound, prefix);
		bound += binding.bindings.count;
		model_run(state, OP_PLAN, &binding);
	}
	return spent_us;
}

/* Both return how many tasks they have asked for. */
static unsigned deploy_large(struct state *state, const struct workload *workload, unsigned nodes)
{
	unsigned residents = nodes / 5, tasks = nodes * TASKS_A_NODE;
	AUTO_FREE char *text = xasprintf("services:\n"
					 "  resident: {runtime: process, command: [a], deploy: {replicas: %u}, "
					 "x-paddock: {nodeSelector: {half: low}, %s}}\n"
					 "  web: {runtime: process, command: [a], deploy: {replicas: %u, resources: "
					 "{reservations: {memory: 128M}}},"
					 " x-paddock: {%s}}\n",
					 residents, workload->resident, tasks, workload->web);
	model_deploy(state, text);
	place(state, "s_resident", residents);
	return tasks;
}

static unsigned deploy_small(struct state *state, const struct workload *workload)
{
	AUTO_BUFFER struct buffer text = { 0 };
	buffer_add_text(&text, "services:\n");
	unsigned tasks = 0;
	for (unsigned i = 0; i < SMALL_SERVICES; i++) {
		const struct small_kind *kind = &small_kinds[i % COUNT_OF(small_kinds)];
		unsigned replicas = 1 + i / (unsigned)COUNT_OF(small_kinds) % MOST_SMALL_REPLICAS;
		buffer_printf(&text,
			      "  web%u: {runtime: process, command: [a], deploy: {replicas: %u, placement: {%s}, "
			      "resources: {reservations: {memory: %uG}}}, x-paddock: {%s",
			      i, replicas, kind->placement, 1 + i % 2, kind->keys);
		if (kind->peer)
			buffer_printf(&text, "%sweb%u}],", kind->peer, i - 1);
		buffer_printf(&text, "%s}}\n", workload->web);
		tasks += replicas;
	}
	model_deploy(state, buffer_text(&text));
	return tasks;
}

static double us_a_task(const struct workload *workload, unsigned nodes)
{
	struct state state = { 0 };
	model_found(&state);
	for (unsigned number = 0; number < nodes; number++)
		add_node(&state, number);
	unsigned tasks = workload->resident ? deploy_large(&state, workload, nodes) : deploy_small(&state, workload);
	double spent_us = place(&state, "s_web", tasks);
	state_clear(&state);
	return spent_us / tasks;
}

static double least_us_a_task(const struct workload *workload, unsigned nodes)
{
	double least = us_a_task(workload, nodes);
	for (unsigned run = 1; run < RUNS; run++)
		least = fmin(least, us_a_task(workload, nodes));
	return least;
}

int main(int argc, char **argv)
{
	static const unsigned sizes[] = { 500, 5000, 50000 };
	log_silence();
	printf("| Microseconds a task | 500 nodes | 5,000 | 50,000 | Growth from 5,000 |\n|---|---|---|---|---|\n");
	for (size_t i = 0; i < COUNT_OF(workloads); i++) {
		if (argc > 1 && !text_after(workloads[i].name, argv[1]))
			continue;
		double costs[COUNT_OF(sizes)];
		for (size_t size = 0; size < COUNT_OF(sizes); size++)
			costs[size] = least_us_a_task(&workloads[i], sizes[size]);
		printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", workloads[i].name, costs[0], costs[1], costs[2],
		       costs[2] / costs[1]);
		fflush(stdout);
	}
	return 0;
}

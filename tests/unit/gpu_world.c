#include "tests/unit/gpu_world.h"

#include "proto/base/id.h"

int gpu_world_setup(void **unused)
{
	int r = world_setup(unused);
	world.state.cluster.settings.defaults = DEFAULTS_1_1;
	return r;
}

static void add_gpu_node(unsigned gpus, const char *labels)
{
	SCOPED(node, node);
	node = (struct node){ .id = id_next(&world.seed), .name = xasprintf("n%u", HASH_COUNT(world.state.nodes) + 1) };
	describe_machine(&node.description);
	for (unsigned gpu = 0; gpu < gpus; gpu++)
		*ARRAY_ADD(&node.description.devices) =
			(struct device){ xstrdup(GPU), xasprintf("0000:%02x:00.0", gpu + 1), 2 * gpu >= gpus };
	AUTO(string_array_clear) string_array pairs = { 0 };
	text_split(labels, ",", &pairs);
	ARRAY_EACH(pair, &pairs)
		labels_set_text(&node.description.labels, *pair);
	assert_int_equal(run(OP_NODE_JOIN, &node), 0);
	node_named(node.name)->node.agent_version = CLUSTER_VERSION;
}

void add_gpu_nodes(unsigned count, unsigned gpus)
{
	for (unsigned i = 0; i < count; i++)
		add_gpu_node(gpus, "");
	settle();
}

void add_listed_nodes(const char *words)
{
	AUTO(string_array_clear) string_array all = { 0 };
	text_split(words, " ", &all);
	ARRAY_EACH(word, &all) {
		char *labels;
		unsigned gpus = (unsigned)strtoul(*word, &labels, 10);
		add_gpu_node(gpus, labels);
	}
	settle();
}

void deploy_gpus(const char *name, unsigned replicas, unsigned gpus, const char *keys)
{
	AUTO_FREE char *text = xasprintf("%s: {deploy: {replicas: %u}, x-paddock: {devices: {" GPU ": %u}, %s}}", name,
					 replicas, gpus, keys);
	assert_int_equal(deploy(text), 0);
}

void remove_service(const char *name)
{
	AUTO_FREE char *full = xasprintf("s_%s", name);
	assert_int_equal(run(OP_SERVICES_REMOVE, &(struct removal){ { &full, 1 } }), 0);
	settle();
}

size_t stopped_for(enum task_reason reason)
{
	size_t count = 0;
	STATE_TASKS_EACH(task, &world.state)
		count += task->task.desired != DESIRED_RUNNING && task->task.reason == (int)reason;
	return count;
}

enum progress_phase service_phase(const char *service)
{
	SCOPED(progress, progress);
	progress = service_progress(&world.state, service_named(service)->service.id, 0);
	return (enum progress_phase)progress.phase;
}

void set_gpu_quota(uint64_t gpus)
{
	bool exists = world.state.teams != NULL;
	assert_int_equal(run(OP_TEAM_PUT, &(struct team_put){ "a", exists, { &(struct amount){ GPU, gpus }, 1 } }), 0);
	world.team = "a";
}

void report_task(const struct task_info *task, enum task_state state, enum task_reason fault)
{
	struct task_status status = { .id = task->task.id, .state = state, .fault = fault };
	run(OP_NODE_REPORT, &(struct node_report){ task->task.node, .statuses = { &status, 1 } });
}

#include "tests/fuzz/examples.h"

#include "store/apply/rotation_commands.h"
#include "store/state/documents.h"
#include "store/state/tables.h"
#include "tests/unit/world.h"

#define NAMES(...)                                                                                                     \
	{                                                                                                              \
		(char *[]){ __VA_ARGS__ }, COUNT_OF(((char *[]){ __VA_ARGS__ }))                                       \
	}

static struct label label = { "owner", "us" };

static void offer_containers(struct node_description *machine)
{
	machine->runs_containers = machine->does_networks = true;
}

static void add_current_node(const char *name, const char *labels)
{
	add_node(name, labels);
	redescribe_node(name, offer_containers);
	node_named(name)->node.agent_version = CLUSTER_VERSION;
	node_named(name)->node.instance = 1;
}

static struct document document_of(int kind, char *name, char *text)
{
	struct bytes content = { (uint8_t *)text, strlen(text) };
	return (struct document){
		.name = name, .kind = kind, .size = (uint32_t)content.size, .content = content, .digest = content
	};
}

static void add_objects(void)
{
	struct document documents[] = { document_of(DOCUMENT_SECRET, "key", "a"),
					document_of(DOCUMENT_CONFIG, "conf", "b") };
	struct team_put team = { "red", .quota = { &(struct amount){ QUOTA_TASKS, 20 }, 1 },
				 .granted = NAMES("processes", "secret:*", "config:conf") };
	struct context deployer = { .id = EXAMPLE_DEPLOYER,
				    .name = "ci",
				    .role = CONTEXT_DEPLOYER,
				    .expires_ms = 36500 * DAY_MS,
				    .team = "red" };
	assert_int_equal(run(OP_SERVICES_PUT, &(struct services_put){ "", .documents = { documents, 2 } }), 0);
	assert_int_equal(run(OP_TEAM_PUT, &team), 0);
	assert_int_equal(run(OP_CONTEXT_ADD, &deployer), 0);
}

void examples_populate_world(void)
{
	world_setup(NULL);
	add_current_node("n1", "zone=a");
	add_current_node("n2", "zone=b");
	add_objects();
	world.team = "red";
	int r = deploy(
		"web: {ports: ['80:80'], deploy: {replicas: 3, placement: {constraints: [node.labels.zone!=c]}}},"
		"fast: {x-paddock: {cpus: {exclusive: 2}, numa: single, spread: [zone], avoid: [web], priority: 1}},"
		"each: {deploy: {mode: global, resources: {reservations: {memory: 1M}}}},"
		"pair: {deploy: {replicas: 2}, x-paddock: {gang: true}},"
		"cron: {deploy: {mode: replicated-job}, x-paddock: {schedule: {cron: '@daily'}}},"
		"db: {runtime: runc, image: app, environment: [P=" EXAMPLE_PASSWORD "], ports: ['8080:80'], "
		"volumes: ['data:/data'], secrets: [key], configs: [conf], healthcheck: {test: check}, "
		"deploy: {endpoint_mode: vip}}}\n"
		"secrets: {key: {external: true}}\nconfigs: {conf: {external: true}}\nvolumes: {data: {}");
	assert_int_equal(r, 0);
	end_task(task_in("web", 1), TASK_FAILED);
	/* All but one, to keep snapshots short. */
	while (HASH_COUNT(world.state.receipts) > 1)
		tables_delete_receipt(&world.state, world.state.receipts);
}

static void (*user)(enum op op, const void *payload);
static bool has_example[OP_END];

static void show(enum op op, const void *payload)
{
	has_example[op] = true;
	user(op, payload);
}

static void show_deploys(void)
{
	TABLE_EACH(info, world.state.services) {
		struct service_definition service = { .name = info->service.name,
						      .mode = info->service.mode,
						      .replicas = 2,
						      .spec = service_current(&info->service)->spec,
						      .forced = true };
		show(OP_SERVICES_PUT, &(struct services_put){ "s", .services = { &service, 1 },
							      .client_version = CLUSTER_VERSION, .team = "red" });
	}
	struct document document = document_of(DOCUMENT_SECRET, "key", "new");
	struct network network = { .name = "lan", .subnet = "10.1.0.0/29", .mtu = 1400 };
	show(OP_SERVICES_PUT, &(struct services_put){ "", .documents = { &document, 1 }, .replaces_documents = true });
	show(OP_SERVICES_PUT, &(struct services_put){ "s", true, .networks = { &network, 1 } });
}

static void show_service_commands(void)
{
	const struct task *task = &task_in("fast", 1)->task, *waiting = &task_in("web", 3)->task;
	uint64_t other_node = node_named(task->node == node_named("n1")->node.id ? "n2" : "n1")->node.id;
	struct binding binding = { waiting->id, task->node, { "1-2" } };
	struct planned_move planned = { task->id, other_node, *task_held(task) };
	show(OP_SERVICES_SCALE, &(struct services_scale){ { &(struct service_scale){ "s_pair", 1 }, 1 } });
	show(OP_SERVICES_REMOVE, &(struct removal){ NAMES("s_web") });
	show(OP_STACKS_REMOVE, &(struct removal){ NAMES("s") });
	show(OP_SERVICE_ROLLBACK, &(struct service_rollback){ "s_web", 1 });
	show(OP_SERVICE_REBALANCE, &(struct rebalance){ task->service, { &(struct move){ task->id, other_node }, 1 } });
	show(OP_SERVICE_RUN, &(struct service_run){ "s_db", true, true, "sh" });
	show(OP_TASKS_RESTART, &(struct tasks_restart){ NAMES("s_db.1", "s_pair.2") });
	show(OP_MAKE_ROOM, &(struct room_plan){ waiting->service,
						{ &planned, 1 },
						1,
						1,
						.places = { &(struct move){ waiting->id, task->node }, 1 } });
	show(OP_PLAN, &(struct plan){ .bindings = { &binding, 1 }, .generation = world.state.generation });
}

static void show_object_commands(void)
{
	const struct document *config = state_document_named(&world.state, DOCUMENT_CONFIG, "conf");
	show(OP_DOCUMENTS_REMOVE, &(struct document_request){ DOCUMENT_SECRET, NAMES("key") });
	show(OP_DOCUMENT_RELABEL, &(struct document_relabel){ config->id, config->index, { &label, 1 } });
	show(OP_NETWORKS_REMOVE, &(struct removal){ NAMES("s_default") });
	show(OP_VOLUME_UPDATE, &(struct volume_request){ VOLUME_CREATE, "s_new", "n1", { &label, 1 } });
	show(OP_VOLUME_UPDATE, &(struct volume_request){ VOLUME_RELEASE, "s_data" });
	show(OP_TEAM_PUT, &(struct team_put){ "red",
					      true,
					      { &(struct amount){ QUOTA_MEMORY, 1 }, 1 },
					      NAMES(QUOTA_TASKS),
					      NAMES("volume:x*"),
					      NAMES("processes"),
					      true,
					      5 });
	show(OP_TEAMS_REMOVE, &(struct removal){ NAMES("red") });
	show(OP_CONTEXT_ADD, &(struct context){ .id = 8, .name = "ops", .role = CONTEXT_ADMIN, .expires_ms = 9 });
	show(OP_CONTEXTS_REMOVE, &(struct removal){ NAMES("ci") });
	show(OP_AUDIT,
	     &(struct audit_batch){ { &(struct audit_record){ .actor = "ci", .outcome = AUDIT_DENIED }, 1 } });
}

static void show_node_commands(void)
{
	const struct task_info *task = task_in("db", 1);
	struct node *node = &task->node->node;
	struct task_status status = { task->task.id, TASK_RUNNING, "unwell",
				      .health = &(struct health_status){ false, 3, "no" }, .fault = REASON_UNHEALTHY };
	show(OP_NODES_REMOVE, &(struct removal){ NAMES("n1"), true });
	show(OP_NODE_JOIN, &(struct node){ .id = 7, .name = "n3", .description = node->description });
	show(OP_NODE_UPDATE,
	     &(struct node_update){ "n1", true, AVAILABILITY_DRAIN, { &label, 1 }, .stops_pinned = true });
	show(OP_NODE_REPORT, &(struct node_report){ node->id, &node->description, { &status, 1 } });
	status = (struct task_status){ task->task.id, TASK_FAILED };
	show(OP_NODE_REPORT,
	     &(struct node_report){ node->id, NULL, { &status, 1 }, .session = 1, .number = 1, .takes_over = true });
	show(OP_NODE_CLAIM, &(struct node_claim){ node->id, 3, "10.0.0.2" });
	show(OP_NODE_DEFENCE, &(struct node_defence){ node->id, node->instance, { &(uint64_t){ 3 }, 1 } });
	show(OP_NODE_KEYS, &(struct node_keys){ node->id, 1, 2, 3 });
}

static void show_cluster_commands(void)
{
	const struct cluster *cluster = &world.state.cluster;
	struct document resealed = *state_document_named(&world.state, DOCUMENT_SECRET, "key");
	show(OP_BARRIER, NULL);
	show(OP_CLUSTER_INIT, &(struct cluster_init){ *cluster, world.state.managers.items[0] });
	show(OP_CLUSTER_UPDATE, &(struct cluster_settings){ .defaults = DEFAULTS_1_1,
							    .packing = PACKING_PACK,
							    .protected_labels = NAMES("zone") });
	show(OP_VERSION_RAISE, &(struct version_raise){ CLUSTER_VERSION });
	show(OP_MANAGER_ADD, &(struct manager_record){ 2, "m2", "m2:1", CLUSTER_VERSION });
	show(OP_MANAGER_MOVE, &(struct manager_record){ 1, "m1", "m1:2" });
	show(OP_MANAGER_REMOVE, &(struct name_request){ "m1" });
	show(OP_TOKEN_ROTATE, &(struct token_rotation){ NODE_WORKER, resealed.content });
	show(OP_ROTATION_BEGIN, &(struct rotation_request){ ROTATE_CA });
	show(OP_ROTATION_ADVANCE, &(struct rotation_advance){ cluster->index, ROTATION_SHARE_KEY, 1 });
	show(OP_ROTATION_READY, &(struct rotation_ready){ 1, cluster->rotation.round });
	show(OP_DOCUMENTS_RESEAL, &(struct documents_reseal){ { &resealed, 1 } });
}

void examples_each_command(void (*use)(enum op op, const void *payload))
{
	user = use;
	show_deploys();
	show_service_commands();
	show_object_commands();
	show_node_commands();
	show_cluster_commands();
	for (enum op op = 0; op < OP_END; op++)
		if (op_find(op, CLUSTER_VERSION) && !has_example[op])
			fail_msg("the command %s needs an example here", op_find(op, CLUSTER_VERSION)->name);
}

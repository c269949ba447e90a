/* What operators ask of the cluster, and what it must come to. A new kind of service or of change is one row. */
#include "manager/scheduler/rebalance.h"
#include "manager/views/progress.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tests/sim/sim.h"

enum { CPUS = 5, RIVALS = 2, MOST_ASKED = 4, UNLIMITED = 100 };
#define LARGE_RESERVATION (300 * MIB)

/* Each kind is a stack of RIVALS services that compete for one thing, of which a node has enough for `room` tasks. */
static const struct kind {
	const char *name;
	unsigned room;
	const char *keys, *deploy_keys;
	bool is_global, is_job, is_container;
} kinds[] = {
	{ "plain", UNLIMITED, "x-paddock: {spread: [{by: node, soft: true}]},", "" },
	{ "port", 1, "ports: ['80:80'],", "" },
	{ "cpus", 2, "x-paddock: {cpus: {exclusive: 2}},", "" },
	{ "gpu", 2, "",
	  "resources: {reservations: {generic_resources: [{discrete_resource_spec: {kind: gpu, value: 1}}]}}," },
	{ "nic", 2, "x-paddock: {devices: {acme.io/nic: 1}},", "" },
	{ .name = "net", .room = UNLIMITED, .keys = "", .deploy_keys = "", .is_container = true },
	{ .name = "each", .room = UNLIMITED, .keys = "", .deploy_keys = "mode: global,", .is_global = true },
	{ .name = "job",
	  .room = UNLIMITED,
	  .keys = "x-paddock: {max_concurrent: 2},",
	  .deploy_keys = "mode: replicated-job,",
	  .is_global = false,
	  .is_job = true },
	{ .name = "sweep",
	  .room = UNLIMITED,
	  .keys = "",
	  .deploy_keys = "mode: global-job,",
	  .is_global = true,
	  .is_job = true },
};

void workload_describe_machine(struct node_description *ret)
{
	*ret = (struct node_description){ .address = xstrdup("10.0.0.1"),
					  .os = xstrdup("linux"),
					  .arch = xstrdup("x86_64"),
					  .enforcement = ENFORCEMENT_CGROUP_V2,
					  .runs_containers = true,
					  .does_networks = true,
					  .shared_cpus = xstrdup("0"),
					  .memory_bytes = 1024 * MIB };
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		*ARRAY_ADD(&ret->cpus) = (struct cpu){ cpu, cpu };
	*ARRAY_ADD(&ret->numa) = (struct numa_node){ 0, ret->memory_bytes };
	for (int function = 0; function < 2; function++)
		*ARRAY_ADD(&ret->devices) = (struct device){ .resource = xstrdup("acme.io/nic"),
							     .address = xasprintf("0000:01:00.%d", function) };
	struct offered_resource *gpus = ARRAY_ADD(&ret->resources);
	gpus->kind = xstrdup("gpu");
	text_split("a,b", ",", &gpus->ids);
	*ARRAY_ADD(&ret->resources) = (struct offered_resource){ .kind = xstrdup(GANG_RESOURCE), .count = GANG_ROOM };
	*ARRAY_ADD(&ret->resources) = (struct offered_resource){ .kind = xstrdup(ROOM_RESOURCE), .count = ROOM_A_NODE };
	*ARRAY_ADD(&ret->resources) =
		(struct offered_resource){ .kind = xstrdup(SEAT_RESOURCE), .count = SEATS_A_NODE };
	labels_set(&ret->labels, CLAIMED_LABEL, "yes");
}

static void add_named(const label_array *named, string_array *ret)
{
	ARRAY_EACH(of_kind, named) {
		AUTO(string_array_clear) string_array ids = { 0 };
		text_split(of_kind->value, ",", &ids);
		ARRAY_EACH(id, &ids)
			ARRAY_PUSH(ret, xasprintf("%s %s", of_kind->key, *id));
	}
}

void workload_holdings(const struct service_spec *spec, const struct holdings *held, string_array *ret)
{
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(held->cpus);
	CPUS_EACH(cpu, cpus)
		ARRAY_PUSH(ret, xasprintf("CPU %d", cpu));
	ARRAY_EACH(port, &spec->ports)
		if (!port->is_ingress)
			ARRAY_PUSH(ret, xasprintf("port %u/%d", port->published, port->protocol));
	add_named(&held->named_resources, ret);
	add_named(&held->devices, ret);
}

static const struct kind *any_kind(struct sim *sim)
{
	return &kinds[sim_below(sim, COUNT_OF(kinds))];
}

static char *service_name(const struct kind *kind, uint64_t rival)
{
	return xasprintf("%s_s%" PRIu64, kind->name, rival);
}

static char *any_service(struct sim *sim)
{
	const struct kind *kind = any_kind(sim);
	return service_name(kind, sim_below(sim, RIVALS));
}

static char *any_update_policy(struct sim *sim)
{
	const char *order = enum_name(update_order_names, (int)sim_below(sim, ORDER_START_FIRST + 1));
	const char *action = enum_name(failure_action_names, (int)sim_below(sim, FAILURE_ROLLBACK + 1));
	return xasprintf("update_config: {order: %s, failure_action: %s, parallelism: %" PRIu64 ", monitor: 1s},",
			 order, action, sim_below(sim, 3));
}

/* Makes a service, or scales it, or now and then updates it. */
static void deploy_stack(struct sim *sim, struct server *through)
{
	const struct kind *kind = any_kind(sim);
	uint64_t rival = sim_below(sim, RIVALS), replicas = sim_below(sim, MOST_ASKED + 1);
	AUTO_FREE char *count = kind->is_global ? xstrdup("") : xasprintf("replicas: %" PRIu64 ",", replicas);
	AUTO_FREE char *policy = kind->is_job ? xstrdup("") : any_update_policy(sim);
	AUTO_FREE char *text =
		xasprintf("services: {s%" PRIu64 ": {%s, command: [%s, v%d], %s labels: {tier: %s}, deploy: {%s %s %s "
			  "restart_policy: {delay: 100ms, max_attempts: 0}}}}",
			  rival, kind->is_container ? "image: app" : "runtime: process", kind->is_job ? "job" : "serve",
			  sim_below(sim, 4) == 0, kind->keys, kind->name, kind->deploy_keys, count, policy);
	SCOPED(services_put, put);
	operator_read_file(kind->name, text, &put);
	put.team = teams_any(sim, replica_state(through->replica));
	operator_submit(through, OP_SERVICES_PUT, &put);
}

/* It borrows from the service. */
static struct service_definition definition_of(const struct service *service)
{
	return (struct service_definition){ .name = service->name,
					    .mode = service->mode,
					    .keep_replicas = true,
					    .spec = service_current(service)->spec };
}

static void scale_service(struct sim *sim, struct server *through)
{
	AUTO_FREE char *name = any_service(sim);
	operator_scale(through, name, sim_below(sim, MOST_ASKED + 1));
}

static void roll_back(struct sim *sim, struct server *through)
{
	AUTO_FREE char *name = any_service(sim);
	operator_submit(through, OP_SERVICE_ROLLBACK, &(struct service_rollback){ name });
}

/* A node has room for every task at the smaller reservation, and for few at the larger. */
static void resize_service(struct sim *sim, struct server *through)
{
	AUTO_FREE char *name = any_service(sim);
	const struct service_info *info = state_service_named(replica_state(through->replica), name);
	if (!info || mode_is_job(info->service.mode))
		return;
	struct service_definition resized = definition_of(&info->service);
	resized.spec.limits.memory_bytes = sim_below(sim, 4) * 512 * MIB;
	resized.spec.reservations.memory_bytes = sim_below(sim, 3) == 0 ? LARGE_RESERVATION : sim_below(sim, 3) * MIB;
	operator_submit(through, OP_SERVICES_PUT,
			&(struct services_put){ "", .services = { &resized, 1 }, .is_update = true });
}

static void rebalance(struct sim *sim, struct server *through)
{
	AUTO_FREE char *name = any_service(sim);
	const struct state *state = replica_state(through->replica);
	const struct service_info *service = state_service_named(state, name);
	SCOPED(rebalance, moves);
	if (service && rebalance_plan(state, service, sim->now_ms, &moves, &(struct error){ 0 }) == 0)
		operator_submit(through, OP_SERVICE_REBALANCE, &moves);
}

static void restart_task(struct sim *sim, struct server *through)
{
	AUTO_FREE char *service = any_service(sim);
	operator_restart(through, service, 1 + sim_below(sim, MOST_ASKED));
}

static void remove_service(struct sim *sim, struct server *through)
{
	AUTO_FREE char *name = any_service(sim);
	operator_remove(through, OP_SERVICES_REMOVE, name);
}

static void set_availability(struct sim *sim, struct server *through)
{
	struct node_update update = { sim->agents[sim_below(sim, AGENTS)].name, true };
	update.availability =
		sim_below(sim, 2) == 0 ? AVAILABILITY_ACTIVE : (int)sim_below(sim, AVAILABILITY_DRAIN + 1);
	operator_submit(through, OP_NODE_UPDATE, &update);
}

static void remove_node(struct sim *sim, struct server *through)
{
	char *name = sim->agents[sim_below(sim, AGENTS)].name;
	operator_submit(through, OP_NODES_REMOVE, &(struct removal){ { &name, 1 }, true });
}

void workload_submit_due(struct sim *sim, const struct workload_change *changes)
{
	for (const struct workload_change *change = changes; change->make; change++) {
		struct server *through = sim_every(sim, change->every_ms) ? sim_any_server(sim) : NULL;
		if (through)
			change->make(sim, through);
	}
}

void workload_submit(struct sim *sim)
{
	static const struct workload_change changes[] = {
		{ 1200, deploy_stack },     { 3000, scale_service }, { 6000, remove_service },
		{ 8000, set_availability }, { 40000, remove_node },  { 5000, roll_back },
		{ 3000, rebalance },        { 1500, restart_task },  { 0 },
	};
	static const struct workload_change resizes[] = { { 400, resize_service }, { 0 } };
	workload_submit_due(sim, changes);
	if (sim->has_resizes)
		workload_submit_due(sim, resizes);
	features_submit(sim);
}

void workload_calm(struct sim *sim, struct server *leader)
{
	features_calm(sim, leader);
	TABLE_EACH(node, replica_state(leader->replica)->nodes)
		if (node->node.availability != AVAILABILITY_ACTIVE)
			server_submit(leader, OP_NODE_UPDATE,
				      &(struct node_update){ node->node.name, true, AVAILABILITY_ACTIVE });
	/* An update that a fault has paused waits for its operator, who resumes it by asking again. */
	TABLE_EACH(info, replica_state(leader->replica)->services) {
		const struct service *service = &info->service;
		struct service_definition same = definition_of(service);
		/* The operator also gives up large reservations, so that memory keeps no task waiting. */
		bool is_large = same.spec.reservations.memory_bytes == LARGE_RESERVATION;
		same.spec.reservations.memory_bytes = is_large ? 0 : same.spec.reservations.memory_bytes;
		bool may_resume =
			service->rollout.state == ROLLOUT_PAUSED && service->waiting_reason != REASON_NEVER_FITS;
		if (!service->removed && !service->origin && (may_resume || is_large))
			server_submit(leader, OP_SERVICES_PUT,
				      &(struct services_put){ "", .services = { &same, 1 }, .is_update = true,
							      .client_version = CLUSTER_VERSION });
	}
}

bool workload_service_runs(const struct state *state, const char *name, struct error *why)
{
	const struct service_info *info = state_service_named(state, name);
	if (!info)
		return true;
	uint32_t current = 0;
	SERVICE_TASKS_EACH(task, info)
		current += task_is_serving(task) && task->task.version == service_current(&info->service)->number;
	return (current == info->service.replicas && current == info->serving) ||
	       error_set(why, false, "%s runs %u tasks, %u of them current, and asks for %u", name, info->serving,
			 current, info->service.replicas);
}

static bool kind_has_converged(const struct kind *kind, const struct state *state, struct error *why)
{
	unsigned asked = 0, running = 0, outdated = 0;
	for (uint64_t rival = 0; rival < RIVALS; rival++) {
		AUTO_FREE char *name = service_name(kind, rival);
		const struct service_info *service = state_service_named(state, name);
		if (!service)
			continue;
		unsigned replicas = kind->is_global ? AGENTS : service->service.replicas;
		if (service->serving > replicas)
			return error_set(why, false, "%s runs more tasks than its %u", name, replicas);
		asked += replicas;
		running += kind->is_job ? service_completed(service) : service->serving;
		SERVICE_TASKS_EACH(task, service)
			outdated += task_is_serving(task) &&
				    task->task.version != service_current(&service->service)->number;
	}
	unsigned room = kind->room * AGENTS;
	if (running != MIN(asked, room))
		return error_set(why, false, "the stack %s runs %u of %u tasks, with room for %u", kind->name, running,
				 asked, room);
	/* Where there is too little room, a rival may take what an update frees, and the update rightly waits. */
	if (outdated > 0 && asked <= room)
		return error_set(why, false, "the stack %s runs %u outdated tasks", kind->name, outdated);
	return true;
}

static bool agent_agrees(const struct model_agent *agent, const struct state *state, struct error *why)
{
	const struct node_info *node = state_node(state, agent->node);
	if (!node || !node_takes_tasks(&node->node))
		return error_set(why, false, "%s is not a ready, active node", agent->name);
	size_t on_record = 0, running = 0;
	NODE_TASKS_EACH(task, node) {
		if (task_holds(&task->task) && !task_is_serving(task))
			return error_set(why, false, "a task on %s neither starts nor stops", agent->name);
		on_record += task_is_serving(task);
	}
	ARRAY_EACH(task, &agent->tasks) {
		const struct task_info *known = state_task(state, task->id);
		if (task->state == TASK_RUNNING && !(known && task_is_serving(known)))
			return error_set(why, false, "%s runs a task that it should not", agent->name);
		running += task->state == TASK_RUNNING;
		struct task_size size = task->state == TASK_RUNNING ? spec_size(&known->profile->spec) : task->size;
		if (!sizes_equal(&size, &task->size))
			return error_set(why, false, "%s runs a task at another size than its version's", agent->name);
	}
	return running == on_record ||
	       error_set(why, false, "%s runs %zu tasks, not %zu", agent->name, running, on_record);
}

bool workload_has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	EACH_AGENT(agent, sim)
		if (!agent_agrees(agent, state, why))
			return false;
	TABLE_EACH(service, state->services)
		if (service->service.removed)
			return error_set(why, false, "the removed service %s lingers", service->service.name);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (!kind_has_converged(&kinds[i], state, why))
			return false;
	return features_have_converged(sim, state, why);
}

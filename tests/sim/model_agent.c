/* An agent whose tasks are only records. It follows the rules of agent/task/runner.c and agent/uplink/uplink.c. */
#include <stdio.h>

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/model/instance_id.h"
#include "tests/sim/sim.h"

enum { REDIAL_MS = 200, MOST_START_MS = 200, MOST_STOP_MS = 1000, MOST_FETCH_MS = 1000, FETCHES_PER_FAILURE = 8 };
enum { SHRINKS_PER_REFUSAL = 3 };

static void forget_all(struct model_agent *agent)
{
	ARRAY_EACH(task, &agent->tasks)
		string_array_clear(&task->holdings);
	array_clear(&agent->tasks);
}

/* As its operator would: stop its tasks, empty its directory, and join again. */
static void become_new_node(struct model_agent *agent)
{
	forget_all(agent);
	agent->node = id_next(&agent->sim->random);
	agent->has_joined = false;
	agent->seen_index = 0;
}

void model_agent_init(struct model_agent *agent, struct sim *sim, size_t number)
{
	*agent = (struct model_agent){ sim, SERVERS + number, .instance = instance_id_make(0, 0) };
	snprintf(agent->name, sizeof(agent->name), "n%zu", number + 1);
	become_new_node(agent);
}

void model_agent_clear(struct model_agent *agent)
{
	forget_all(agent);
	array_clear(&agent->managers);
}

static void call(const struct model_agent *agent, enum packet_kind kind, const struct schema *schema, const void *body)
{
	if (schema)
		network_send_object(agent->sim, agent->host, agent->manager_host, kind, agent->connection, schema,
				    body);
	else
		network_send(agent->sim, agent->host, agent->manager_host, kind, agent->connection,
			     (struct bytes){ 0 });
}

void model_agent_hang_up(struct model_agent *agent)
{
	if (agent->connection == 0)
		return;
	network_lose(agent->sim, agent->host, agent->manager_host);
	call(agent, PACKET_CLOSE, NULL, NULL);
	agent->connection = 0;
	agent->next_call_ms = agent->sim->now_ms + sim_below(agent->sim, REDIAL_MS);
}

static void report(struct model_agent *agent, bool opens)
{
	struct node_report news = { agent->node };
	ARRAY_EACH(task, &agent->tasks) {
		if ((opens || !task->is_reported) && task->state > TASK_ASSIGNED) {
			struct task_status *status = ARRAY_ADD(&news.statuses);
			*status = (struct task_status){ task->id, task->state, .pid = task->has_started,
							.fault = task->fault };
			if (task->has_health_check && (task->state == TASK_RUNNING || task->fault == REASON_UNHEALTHY))
				*(status->health = NEW(struct health_status)) =
					(struct health_status){ .passed = task->fault != REASON_UNHEALTHY };
			if (task->fetch.state != FETCH_RUNNING)
				*(status->fetch = NEW(struct image_fetch)) = task->fetch;
			if (task->shrink.version != 0 && agent->version >= CLUSTER_1_1)
				schema_copy(&shrink_answer_schema, status->shrink = NEW(struct shrink_answer),
					    &task->shrink);
		}
		task->is_reported = true;
	}
	if (opens && agent->version >= CLUSTER_1_1)
		news.instance = agent->instance;
	if (opens)
		workload_describe_machine(news.description = NEW(struct node_description));
	if (opens || news.statuses.count > 0) {
		call(agent, opens ? PACKET_SESSION : PACKET_REPORT, &node_report_schema, &news);
		schema_clear(&node_report_schema, &news);
	}
}

/* The managers that it has been told of, and now and then any, as its command line may name. */
static void dial(struct model_agent *agent)
{
	struct sim *sim = agent->sim;
	bool guesses = agent->managers.count == 0 || sim_below(sim, 4) == 0;
	agent->manager_host = guesses ? sim_below(sim, sim->servers_used)
				      : agent->managers.items[sim_below(sim, agent->managers.count)] - 1;
	agent->connection = ++sim->connections;
	agent->heard_ms = sim->now_ms;
	if (agent->has_joined) {
		report(agent, true);
		return;
	}
	SCOPED(node, node);
	node = (struct node){ .id = agent->node, .name = xstrdup(agent->name) };
	workload_describe_machine(&node.description);
	call(agent, PACKET_JOIN, &node_schema, &node);
}

void model_agent_end_task(struct agent_task *task, enum task_state state)
{
	if (task_state_is_final(task->state))
		return;
	task->state = state;
	task->is_reported = false;
}

static void stop_task(struct model_agent *agent, struct agent_task *task)
{
	if (task->state == TASK_ASSIGNED)
		model_agent_end_task(task, TASK_SHUTDOWN);
	if (!task->is_stopping)
		task->act_ms = agent->sim->now_ms + sim_below(agent->sim, MOST_STOP_MS);
	task->is_stopping = true;
}

static struct agent_task *find_task(const struct model_agent *agent, uint64_t id)
{
	ARRAY_EACH(task, &agent->tasks)
		if (task->id == id)
			return task;
	return NULL;
}

static struct agent_task *add_task(struct model_agent *agent, const struct assignment *assignment)
{
	struct agent_task *task = ARRAY_ADD(&agent->tasks);
	*task = (struct agent_task){ assignment->id, TASK_ASSIGNED };
	task->act_ms = assignment->launch ? agent->sim->now_ms + sim_below(agent->sim, MOST_START_MS) : NEVER;
	const struct task_launch *launch = assignment->launch;
	task->completes = launch && (launch->is_one_off || text_equal(launch->spec.command.items[0], "job"));
	task->has_health_check = launch && launch->spec.health && !launch->spec.health->disabled;
	task->is_sick = task->has_health_check && text_equal(launch->spec.command.items[0], SICK_COMMAND);
	task->size = launch ? spec_size(&launch->spec) : task->size;
	if (launch)
		workload_holdings(&launch->spec, &launch->held, &task->holdings);
	else if (assignment->state == TASK_RUNNING)
		SIM_BREAK(agent->sim, "%s was told that it runs a task that it never had", agent->name);
	return task;
}

static void follow_fetch(struct model_agent *agent, struct agent_task *task, const struct fetch_order *order)
{
	uint64_t id = order ? order->id : 0;
	if (id == task->fetch.id)
		return;
	task->fetch = (struct image_fetch){ id };
	task->fetched_ms = agent->sim->now_ms + sim_below(agent->sim, MOST_FETCH_MS);
}

static void run_fetch(struct sim *sim, struct agent_task *task)
{
	if (task->fetch.id == 0 || task->fetch.state != FETCH_RUNNING || sim->now_ms < task->fetched_ms)
		return;
	task->fetch.state = sim_below(sim, FETCHES_PER_FAILURE) == 0 ? FETCH_FAILED : FETCH_DONE;
	task->is_reported = false;
	sim->report.fetches++;
}

static void follow_size(struct sim *sim, struct agent_task *task, const struct task_size *order)
{
	struct task_size size = order ? *order : (struct task_size){ 0 };
	if (size.shrinks_to != 0 && size.shrinks_to != task->shrink.version) {
		bool refuses = sim_below(sim, SHRINKS_PER_REFUSAL) == 0;
		task->shrink = (struct shrink_answer){ size.shrinks_to, refuses ? "it uses more" : NULL };
		task->is_reported = false;
		sim->report.shrinks_refused += refuses;
	}
	if (size.shrinks_to != 0 && task->shrink.refusal)
		return;
	bool is_running = task->state == TASK_RUNNING;
	if (is_running && size.shrinks_to == 0 && size_lowers_memory(&task->size, &size))
		SIM_BREAK(sim, "a task's memory limit was lowered without asking its agent");
	sim->report.resizes += is_running && !sizes_equal(&task->size, &size);
	task->size = size;
}

static bool take_assignments(struct model_agent *agent, const struct packet *packet)
{
	SCOPED(assignments, told);
	packet_unpack(packet, &assignments_schema, &told);
	if (told.index < agent->seen_index)
		return false;
	agent->seen_index = told.index;
	features_agent_told(agent, &told);
	array_clear(&agent->managers);
	ARRAY_EACH(address, &told.managers)
		ARRAY_PUSH(&agent->managers, strtoull(*address, NULL, 10));
	ARRAY_EACH(task, &agent->tasks) {
		if (id_array_has(&told.forgotten, task->id) ||
		    (told.complete && !id_array_has(&told.known, task->id))) {
			task->is_forgotten = true;
			stop_task(agent, task);
		}
	}
	ARRAY_EACH(assignment, &told.changed) {
		struct agent_task *task = find_task(agent, assignment->id);
		bool has_ended = task_state_is_final(assignment->state);
		if (!task && !has_ended)
			task = add_task(agent, assignment);
		if (task)
			follow_fetch(agent, task, assignment->fetch);
		if (task && !has_ended && told.has_sizes && agent->version >= CLUSTER_1_1)
			follow_size(agent->sim, task, assignment->size);
		if (task && (has_ended || assignment->desired != DESIRED_RUNNING))
			stop_task(agent, task);
	}
	return true;
}

static void receive(struct model_agent *agent, const struct packet *packet)
{
	agent->heard_ms = agent->sim->now_ms;
	if (packet->kind == PACKET_CHALLENGE) {
		network_send(agent->sim, agent->host, agent->manager_host, packet->kind, agent->connection,
			     packet->bytes);
		return;
	}
	if (packet->kind == PACKET_HEARTBEAT || (packet->kind == PACKET_ASSIGNMENTS && take_assignments(agent, packet)))
		return;
	model_agent_hang_up(agent);
	agent->has_joined |= packet->kind == PACKET_JOINED;
	if (packet->kind == PACKET_NODE_REMOVED)
		become_new_node(agent);
}

/* It runs once it has passed its first health check, if it has one. */
static void advance_start(struct model_agent *agent, struct agent_task *task)
{
	struct sim *sim = agent->sim;
	bool awaits_check = task->has_health_check && !task->has_started;
	if (!task->has_started)
		invariants_task_starts(sim, agent, task);
	task->has_started = true;
	task->is_reported = false;
	task->state = awaits_check || task->is_sick ? TASK_STARTING : TASK_RUNNING;
	if (task->is_sick && !awaits_check) {
		task->fault = REASON_UNHEALTHY;
		task->is_stopping = true;
	}
	bool acts_again = task->completes || task->state == TASK_STARTING;
	task->act_ms = acts_again ? sim->now_ms + sim_below(sim, MOST_STOP_MS) : NEVER;
}

static void run_tasks(struct model_agent *agent)
{
	for (size_t i = agent->tasks.count; i-- > 0;) {
		struct agent_task *task = &agent->tasks.items[i];
		run_fetch(agent->sim, task);
		bool is_due = agent->sim->now_ms >= task->act_ms;
		if (is_due && task->is_stopping) {
			model_agent_end_task(task, task->fault != REASON_NONE ? TASK_FAILED : TASK_SHUTDOWN);
		} else if (is_due && task->state < TASK_RUNNING) {
			advance_start(agent, task);
		} else if (is_due) {
			model_agent_end_task(task, TASK_COMPLETE);
		}
		if (task->is_forgotten && task_state_is_final(task->state)) {
			string_array_clear(&task->holdings);
			ARRAY_REMOVE(&agent->tasks, task);
		}
	}
}

void model_agent_run(struct model_agent *agent)
{
	struct sim *sim = agent->sim;
	if (sim->now_ms < agent->down_until_ms)
		return;
	for (struct packet *packet; (packet = network_receive(sim, agent->host)); packet_free(&packet))
		if (packet->connection == agent->connection)
			receive(agent, packet);
	run_tasks(agent);
	uint64_t heartbeat_ms = settings_heartbeat_ms(&sim->settings);
	if (sim->now_ms > agent->heard_ms + heartbeat_ms + settings_patience_ms(&sim->settings))
		model_agent_hang_up(agent);
	if (agent->connection != 0 && agent->has_joined)
		report(agent, false);
	if (sim->now_ms < agent->next_call_ms)
		return;
	agent->next_call_ms = sim->now_ms + heartbeat_ms;
	if (agent->connection == 0)
		dial(agent);
	else if (agent->has_joined)
		call(agent, PACKET_HEARTBEAT, NULL, NULL);
}

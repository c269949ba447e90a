#include "manager/api/readings.h"

#include "manager/dispatcher/sessions.h"
#include "manager/peers/contact.h"
#include "manager/peers/links.h"

/* A manager that passes the question on to its agents needs their time, and its own. */
enum { AGENT_PATIENCE_MS = 1000, PEER_PATIENCE_MS = 300 };

struct readings {
	uv_timer_t deadline;
	struct manager *manager;
	struct call *call; /* NULL once it has been handed on */
	readings_handler *next;
	usage_reading_array found;
	unsigned open; /* questions, which may outlast the deadline */
};

struct question {
	struct readings *readings;
	uint64_t node; /* 0 if it was put to a manager */
};

static int compare_readings(const void *a, const void *b)
{
	return COMPARE(((const struct usage_reading *)a)->id, ((const struct usage_reading *)b)->id);
}

const struct resources *readings_find(const struct readings *readings, uint64_t id)
{
	if (readings->found.count == 0)
		return NULL;
	const struct usage_reading *reading = bsearch(&(struct usage_reading){ id }, readings->found.items,
						      readings->found.count, sizeof(*reading), compare_readings);
	return reading ? &reading->usage : NULL;
}

static void hand_on(uv_timer_t *deadline)
{
	struct readings *readings = deadline->data;
	if (!readings->call)
		return;
	ARRAY_SORT(&readings->found, compare_readings);
	readings->next(readings->manager, TAKE(readings->call), readings);
	array_clear(&readings->found);
}

static void on_closed(uv_handle_t *deadline)
{
	free(deadline->data);
}

static void release(struct readings *readings)
{
	if (--readings->open > 0)
		return;
	hand_on(&readings->deadline);
	uv_close((uv_handle_t *)&readings->deadline, on_closed);
}

static void on_reading(void *data, void *item)
{
	const struct question *question = data;
	const struct usage_reading *reading = item;
	struct readings *readings = question->readings;
	/* An agent speaks only of its own tasks. */
	const struct task_info *task = question->node != 0 ? state_task(readings->manager->state, reading->id) : NULL;
	if (readings->call && (question->node == 0 || (task && task->task.node == question->node)))
		ARRAY_PUSH(&readings->found, *reading);
}

static void on_answered(void *data, int code, const char *message, void *reply)
{
	AUTO_FREE struct question *question = data;
	release(question->readings);
}

static void ask(struct readings *readings, struct rpc *rpc, uint64_t node, const struct usage_request *request)
{
	struct question question = { readings, node };
	readings->open++;
	rpc_request(rpc, &(struct request){ .method = METHOD_READ_USAGE,
					    .body = request,
					    .on_item = on_reading,
					    .on_reply = on_answered,
					    .data = xmemdup(&question, sizeof(question)) });
}

static void ask_own_agents(struct readings *readings, const id_array *nodes)
{
	ARRAY_EACH(node, nodes)
		if (sessions_usage(readings->manager, *node))
			ask(readings, sessions_rpc(readings->manager, *node), *node, &(struct usage_request){ 0 });
}

static void add_own_nodes(struct readings *readings)
{
	TABLE_EACH(node, readings->manager->state->nodes) {
		const struct resources *usage = sessions_usage(readings->manager, node->node.id);
		if (usage)
			*ARRAY_ADD(&readings->found) = (struct usage_reading){ node->node.id, *usage };
	}
}

void readings_gather(struct manager *manager, struct call *call, const struct usage_request *request,
		     readings_handler *next)
{
	struct readings *readings = NEW(struct readings);
	*readings = (struct readings){ .manager = manager, .call = call, .next = next, .open = 1 };
	/* A call that another manager has passed on goes to no third. */
	bool asks_peers = call->method != METHOD_READ_USAGE;
	ARRAY_EACH(peer, &manager->state->managers)
		if (asks_peers && links_get(manager, peer->id) && contact_reaches(manager, peer->id))
			ask(readings, links_get(manager, peer->id), 0, request);
	if (request->of_nodes)
		add_own_nodes(readings);
	ask_own_agents(readings, &request->of_tasks_on);
	/* What the call has cost so far is not the others' delay. */
	uv_update_time(manager->loop);
	uv_timer_init(manager->loop, &readings->deadline);
	readings->deadline.data = readings;
	uv_timer_start(&readings->deadline, hand_on,
		       (request->of_tasks_on.count > 0 ? AGENT_PATIENCE_MS : 0) + (asks_peers ? PEER_PATIENCE_MS : 0),
		       0);
	release(readings);
}

static void reply_with_readings(struct manager *manager, struct call *call, const struct readings *readings)
{
	ARRAY_EACH(reading, &readings->found)
		call_item(call, reading);
	call_reply(call, NULL);
}

void handle_read_usage(struct manager *manager, struct call *call)
{
	readings_gather(manager, call, call->request, reply_with_readings);
}

#include "manager/api/readings.h"

#include "manager/dispatcher/sessions.h"
#include "manager/peers/contact.h"
#include "manager/peers/links.h"

/* How long to wait for agents, and how much longer for the managers that ask them on our behalf. */
enum { AGENT_PATIENCE_MS = 1000, PEER_PATIENCE_MS = 300 };

struct readings {
	uv_timer_t deadline;
	struct manager *manager;
	struct call *call; /* NULL once `next` has run */
	readings_handler *next;
	usage_reading_array usages, releases;
	unsigned open; /* unanswered questions; they may outlast the deadline */
};

struct question {
	struct readings *readings;
	uint64_t node; /* 0 if it was put to a manager */
};

static int compare_readings(const void *a, const void *b)
{
	return COMPARE(((const struct usage_reading *)a)->id, ((const struct usage_reading *)b)->id);
}

static const struct usage_reading *find_reading(const usage_reading_array *sorted, uint64_t id)
{
	if (sorted->count == 0)
		return NULL;
	return bsearch(&(struct usage_reading){ id }, sorted->items, sorted->count, sizeof(*sorted->items),
		       compare_readings);
}

const struct resources *readings_usage(const struct readings *readings, uint64_t id)
{
	const struct usage_reading *reading = find_reading(&readings->usages, id);
	return reading ? &reading->usage : NULL;
}

const char *readings_release(const struct readings *readings, uint64_t node)
{
	const struct usage_reading *reading = find_reading(&readings->releases, node);
	return reading ? reading->release : NULL;
}

static void continue_call(uv_timer_t *deadline)
{
	struct readings *readings = deadline->data;
	if (!readings->call)
		return;
	ARRAY_SORT(&readings->usages, compare_readings);
	ARRAY_SORT(&readings->releases, compare_readings);
	readings->next(readings->manager, TAKE(readings->call), readings);
	ARRAY_EACH(reading, &readings->releases)
		free(reading->release);
	array_clear(&readings->releases);
	array_clear(&readings->usages);
}

static void on_closed(uv_handle_t *deadline)
{
	free(deadline->data);
}

static void close_question(struct readings *readings)
{
	if (--readings->open > 0)
		return;
	continue_call(&readings->deadline);
	uv_close((uv_handle_t *)&readings->deadline, on_closed);
}

static void add_release(struct readings *readings, uint64_t node, const char *release)
{
	*ARRAY_ADD(&readings->releases) = (struct usage_reading){ .id = node, .release = xstrdup(release) };
}

static void on_reading(void *data, void *item)
{
	const struct question *question = data;
	const struct usage_reading *reading = item;
	struct readings *readings = question->readings;
	/* An agent is believed only about its own tasks. */
	const struct task_info *task = question->node != 0 ? state_task(readings->manager->state, reading->id) : NULL;
	if (!readings->call)
		return;
	if (reading->release && question->node == 0)
		add_release(readings, reading->id, reading->release);
	else if (question->node == 0 || (task && task->task.node == question->node))
		*ARRAY_ADD(&readings->usages) = (struct usage_reading){ reading->id, reading->usage };
}

static void on_answered(void *data, int code, const char *message, void *reply)
{
	AUTO_FREE struct question *question = data;
	close_question(question->readings);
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

static void add_own_nodes(struct readings *readings, const struct usage_request *request)
{
	TABLE_EACH(node, readings->manager->state->nodes) {
		const struct resources *usage = sessions_usage(readings->manager, node->node.id);
		if (request->of_nodes && usage)
			*ARRAY_ADD(&readings->usages) = (struct usage_reading){ node->node.id, *usage };
		const struct rpc *agent =
			request->with_releases ? sessions_rpc(readings->manager, node->node.id) : NULL;
		if (agent)
			add_release(readings, node->node.id, rpc_peer_release(agent)->name);
	}
}

void readings_gather(struct manager *manager, struct call *call, const struct usage_request *request,
		     readings_handler *next)
{
	struct readings *readings = NEW(struct readings);
	*readings = (struct readings){ .manager = manager, .call = call, .next = next, .open = 1 };
	/* A question from another manager is not passed on again. */
	bool asks_peers = call->method != METHOD_READ_USAGE;
	ARRAY_EACH(peer, &manager->state->managers)
		if (asks_peers && links_get(manager, peer->id) && contact_reaches(manager, peer->id))
			ask(readings, links_get(manager, peer->id), 0, request);
	if (request->of_nodes || request->with_releases)
		add_own_nodes(readings, request);
	ask_own_agents(readings, &request->of_tasks_on);
	/* Refresh the loop's clock, or the time that we have just spent would count against the deadline. */
	uv_update_time(manager->loop);
	uv_timer_init(manager->loop, &readings->deadline);
	readings->deadline.data = readings;
	uv_timer_start(&readings->deadline, continue_call,
		       (request->of_tasks_on.count > 0 ? AGENT_PATIENCE_MS : 0) + (asks_peers ? PEER_PATIENCE_MS : 0),
		       0);
	close_question(readings);
}

static void reply_with_readings(struct manager *manager, struct call *call, const struct readings *readings)
{
	ARRAY_EACH(reading, &readings->usages)
		call_item(call, reading);
	ARRAY_EACH(reading, &readings->releases)
		call_item(call, reading);
	call_reply(call, NULL);
}

void handle_read_usage(struct manager *manager, struct call *call)
{
	readings_gather(manager, call, call->request, reply_with_readings);
}

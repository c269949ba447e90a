/* Logs stay on their nodes. A request goes to the task's agent, through whichever manager has its session. */
#include "manager/api/api.h"
#include "manager/dispatcher/sessions.h"
#include "manager/links.h"
#include "proto/model/views.h"

/* One question put to several managers; the first good answer wins. */
struct search {
	struct call *call;
	char *node_name;
	unsigned open;
	bool someone_has_it;
	struct error err;
};

static void release(struct search *search)
{
	if (--search->open > 0)
		return;
	if (search->call && search->someone_has_it)
		call_fail(search->call, -EIO, "%s", search->err.message);
	else if (search->call)
		call_fail(search->call, -ENOENT, "its node %s cannot be reached", search->node_name);
	free(search->node_name);
	free(search);
}

static void on_answer(void *data, int code, const char *message, void *chunk)
{
	struct search *search = data;
	if (code == 0 && search->call)
		call_reply(TAKE(search->call), chunk);
	if (code == -EIO) {
		search->someone_has_it = true;
		error_format(&search->err, "%s", message);
	}
	release(search);
}

static void ask(struct search *search, struct rpc *rpc)
{
	if (!rpc)
		return;
	search->open++;
	rpc_request(rpc,
		    &(struct request){ METHOD_READ_LOG, search->call->request, .on_reply = on_answer, .data = search });
}

static void find_log(struct manager *manager, struct call *call, bool ask_peers)
{
	const struct log_request *request = call->request;
	const struct task_info *task = state_task(manager->state, request->task);
	if (!task || !task->node) {
		call_fail(call, -ENOENT, "the task is gone");
		return;
	}
	if (task_is_on_down_node(task)) {
		call_fail(call, -ENOENT, "its node %s is down", task->node->node.name);
		return;
	}
	struct search *search = NEW(struct search);
	*search = (struct search){ call, xstrdup(task->node->node.name), .open = 1 };
	struct rpc *agent = sessions_rpc(manager, task->task.node);
	ask(search, agent);
	if (!agent && ask_peers)
		ARRAY_EACH(peer, &manager->state->managers)
			ask(search, links_get(manager, peer->id));
	release(search);
}

void handle_task_log(struct manager *manager, struct call *call)
{
	find_log(manager, call, true);
}

void handle_read_log(struct manager *manager, struct call *call)
{
	find_log(manager, call, false);
}

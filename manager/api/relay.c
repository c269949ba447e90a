/* Logs and the kernel's view of a task stay on its node. A request goes there through whichever manager has its
 * session. */
#include "manager/api/api.h"
#include "manager/dispatcher/sessions.h"
#include "manager/peers/links.h"
#include "proto/messages/exec.h"
#include "proto/messages/verification.h"
#include "proto/messages/views.h"

/* One question put to several managers; the first good answer wins. */
struct search {
	struct call *call;
	enum method method;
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

static void on_answer(void *data, int code, const char *message, void *reply)
{
	struct search *search = data;
	if (code == 0 && search->call)
		call_reply(TAKE(search->call), reply);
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
	rpc_request(rpc, &(struct request){ .method = search->method,
					    .body = search->call->request,
					    .on_reply = on_answer,
					    .data = search });
}

/* A call that another manager has passed on is `method` already, and goes to no third. */
void relay_to_node(struct manager *manager, struct call *call, const struct node_info *node, enum method method)
{
	struct search *search = NEW(struct search);
	*search = (struct search){ .call = call, .method = method, .node_name = xstrdup(node->node.name), .open = 1 };
	struct rpc *agent = sessions_rpc(manager, node->node.id);
	ask(search, agent);
	if (!agent && call->method != method)
		ARRAY_EACH(peer, &manager->state->managers)
			ask(search, links_get(manager, peer->id));
	release(search);
}

static void relay(struct manager *manager, struct call *call, uint64_t id, enum method method)
{
	const struct task_info *task = state_task(manager->state, id);
	if (!task || !task->node) {
		call_fail(call, -ENOENT, "the task is gone");
		return;
	}
	if (task_is_on_down_node(task)) {
		call_fail(call, -ENOENT, "its node %s is down", task->node->node.name);
		return;
	}
	relay_to_node(manager, call, task->node, method);
}

void handle_task_log(struct manager *manager, struct call *call)
{
	relay(manager, call, ((const struct log_request *)call->request)->task, METHOD_READ_LOG);
}

void handle_task_verify(struct manager *manager, struct call *call)
{
	relay(manager, call, ((const struct task_request *)call->request)->task, METHOD_READ_KERNEL);
}

void handle_task_exec(struct manager *manager, struct call *call)
{
	relay(manager, call, ((const struct exec_request *)call->request)->task, METHOD_RUN_EXEC);
}

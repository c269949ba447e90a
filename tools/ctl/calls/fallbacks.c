#include "tools/ctl/calls/fallbacks.h"

#include "proto/messages/log_merge.h"
#include "proto/messages/stack_totals.h"

/* Returns -EPROTONOSUPPORT if the manager is too old for the method. */
static int try_method(struct ctl *ctl, struct client_call call, void *reply)
{
	call.has_fallback = true;
	return client_call(&ctl->client, &call, reply, &ctl->err);
}

struct task_finder {
	struct log_merge *merge;
	void (*on_task)(void *data, void *task);
	void *data;
};

static void add_if_started(void *data, void *item)
{
	const struct task_finder *finder = data;
	const struct task_view *task = item;
	if (task->pid != 0 && log_merge_add_task(finder->merge, task->id))
		finder->on_task(finder->data, &(struct log_task){ .id = task->id,
								  .service = task->service,
								  .slot = task->slot,
								  .node = task->node });
}

static int merge_logs_here(struct ctl *ctl, const struct log_page_request *request, struct task_finder finder,
			   struct log_page *ret)
{
	finder.merge = log_merge_new(request, LOG_PAGE_SIZE);
	struct client_call listing = ctl_call_for(ctl, METHOD_TASK_LIST, &request->query);
	listing.on_item = add_if_started;
	listing.data = &finder;
	int r = request->bookmark.in_round ? 0 : client_call(&ctl->client, &listing, NULL, &ctl->err);
	for (struct log_request wanted; r == 0 && log_merge_next(finder.merge, &wanted);) {
		SCOPED(log_chunk, chunk);
		int fetched = ctl_call(ctl, METHOD_TASK_LOG, &wanted, &chunk);
		if (fetched == 0)
			log_merge_take(finder.merge, wanted.task, &chunk);
		else
			log_merge_miss(finder.merge, wanted.task, ctl->err.message);
		r = fetched == -EAGAIN ? fetched : 0;
	}
	log_merge_finish(finder.merge, ret);
	return r;
}

int ctl_read_log_page(struct ctl *ctl, const struct log_page_request *request, void (*on_task)(void *data, void *task),
		      void *data, struct log_page *ret)
{
	struct client_call call = ctl_call_for(ctl, METHOD_LOG_PAGE, request);
	call.on_item = on_task;
	call.data = data;
	int r = try_method(ctl, call, ret);
	if (r != -EPROTONOSUPPORT)
		return r;
	return merge_logs_here(ctl, request, (struct task_finder){ .on_task = on_task, .data = data }, ret);
}

static void add_stack(void *totals, void *item)
{
	const struct stack_view *stack = item;
	stack_totals_add(totals, stack);
}

static void add_service(void *totals, void *item)
{
	const struct service_view *service = item;
	stack_totals_add(totals, &(struct stack_view){ .name = service->stack,
						       .services = 1,
						       .replicas = service->replicas,
						       .running = service->running });
}

static void forget_stacks(void *totals)
{
	stack_totals_clear(totals);
}

int ctl_list_stacks(struct ctl *ctl, json_t **ret)
{
	AUTO(stack_totals_clear) struct stack_total *totals = NULL;
	struct query everything = { 0 };
	struct client_call call = ctl_call_for(ctl, METHOD_STACK_LIST, NULL);
	call.on_item = add_stack;
	call.on_retry = forget_stacks;
	call.data = &totals;
	int r = try_method(ctl, call, NULL);
	if (r == -EPROTONOSUPPORT) {
		call.method = METHOD_SERVICE_LIST;
		call.body = &everything;
		call.on_item = add_service;
		r = client_call(&ctl->client, &call, NULL, &ctl->err);
	}
	if (r < 0)
		return r;
	*ret = json_array();
	TABLE_EACH(total, totals)
		json_array_append_new(*ret, schema_to_json(&stack_view_schema, &total->view));
	return 0;
}

int ctl_remove_volume(struct ctl *ctl, const struct volume_request *request)
{
	int r = try_method(ctl, ctl_call_for(ctl, METHOD_VOLUME_REMOVE, request), NULL);
	if (r != -EPROTONOSUPPORT)
		return r;
	return ctl_call(ctl, METHOD_VOLUME_ERASE, request, NULL) ?: ctl_call(ctl, METHOD_VOLUME_UPDATE, request, NULL);
}

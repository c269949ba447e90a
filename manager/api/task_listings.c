/* Lists tasks and their usage. A long listing is sent a slice at a time, so that it never holds up Raft. */
#include "manager/api/api.h"
#include "manager/api/deployers.h"
#include "manager/api/listings.h"
#include "manager/api/readings.h"
#include "manager/views/views.h"
#include "proto/base/text.h"
#include "store/state/lookup.h"

enum { TASKS_PER_SLICE = 20000, PAUSE_MS = 5 };

/* The tasks that a listing has yet to send. It holds ids, since anything may be gone by the next slice. */
struct selection {
	const struct query *query;
	uint64_t node;
	id_array services, tasks; /* in reverse order, so that the next is the last */
};

struct listing {
	uv_timer_t timer;
	struct manager *manager;
	struct call *call;
	struct selection selection;
};

/* Orders tasks by slot, and within a slot the newest first. */
static int compare_tasks(const void *left, const void *right, void *state)
{
	const struct task_info *a = *(struct task_info *const *)left, *b = *(struct task_info *const *)right;
	int order = COMPARE(a->task.slot, b->task.slot);
	if (order == 0 && a->task.pinned_node != b->task.pinned_node)
		order = strverscmp(text_or(view_node_name(state, &a->task), ""),
				   text_or(view_node_name(state, &b->task), ""));
	if (order == 0)
		order = COMPARE(b->task.created_ms, a->task.created_ms);
	return order != 0 ? order : COMPARE(a->task.id, b->task.id);
}

static void selection_clear(struct selection *selection)
{
	array_clear(&selection->services);
	array_clear(&selection->tasks);
}

static int selection_begin(const struct state *state, const struct team *team, const struct query *query,
			   struct selection *ret, struct error *err)
{
	*ret = (struct selection){ query };
	AUTO_ARRAY task_info_array named = { 0 };
	AUTO_ARRAY service_list services = { 0 };
	struct node_info *node = NULL;
	int r = query->names.count > 0 ? 0
				       : select_services(state, team, &query->services, query->stack, &services, err);
	if (r == 0 && query->node)
		r = lookup_node(state, query->node, &node, err);
	for (size_t i = 0; r == 0 && i < query->names.count; i++)
		r = lookup_task(state, query->names.items[i], ARRAY_ADD(&named), err)
			    ?: team_check_task(team, named.items[i], err);
	if (r < 0)
		return r;
	ret->node = node ? node->node.id : 0;
	services_sort(&services);
	while (services.count > 0)
		ARRAY_PUSH(&ret->services, services.items[--services.count]->service.id);
	while (named.count > 0)
		ARRAY_PUSH(&ret->tasks, named.items[--named.count]->task.id);
	return 0;
}

static bool is_selected(const struct selection *selection, const struct task *task)
{
	uint64_t node = selection->node;
	return (selection->query->all || !task_has_ended(task)) &&
	       (node == 0 || task->node == node || task->pinned_node == node);
}

static void add_tasks_of(struct selection *selection, const struct state *state, const struct service_info *service)
{
	AUTO_ARRAY task_info_array tasks = { 0 };
	const struct node_info *node = state_node(state, selection->node);
	/* Walk the shorter list. The node's lacks only those tasks of a global service that were never placed. */
	if (node && node->allocated.active < service->records && !mode_is_global(service->service.mode)) {
		NODE_TASKS_EACH(task, node)
			if (task->service == service && is_selected(selection, &task->task))
				ARRAY_PUSH(&tasks, task);
	} else {
		SERVICE_TASKS_EACH(task, service)
			if (is_selected(selection, &task->task))
				ARRAY_PUSH(&tasks, task);
	}
	if (tasks.count > 1)
		qsort_r(tasks.items, tasks.count, sizeof(struct task_info *), compare_tasks, (void *)state);
	while (tasks.count > 0)
		ARRAY_PUSH(&selection->tasks, tasks.items[--tasks.count]->task.id);
}

/* Returns the next task that still exists, or NULL at the end. */
static struct task_info *selection_next(struct selection *selection, const struct state *state)
{
	struct task_info *task = NULL;
	while (!task && selection->tasks.count + selection->services.count > 0) {
		if (selection->tasks.count > 0) {
			task = state_task(state, selection->tasks.items[--selection->tasks.count]);
			continue;
		}
		const struct service_info *service =
			state_service(state, selection->services.items[--selection->services.count]);
		if (service)
			add_tasks_of(selection, state, service);
	}
	return task;
}

static void on_closed(uv_handle_t *timer)
{
	free(timer);
}

/* Returns whether there may be more. */
static bool send_slice(struct listing *listing)
{
	const struct state *state = listing->manager->state;
	for (size_t sent = 0; sent < TASKS_PER_SLICE; sent++) {
		const struct task_info *task = selection_next(&listing->selection, state);
		if (!task)
			return false;
		SCOPED(task_view, view);
		view_task(state, task, &view);
		if (listing->selection.query->names.count > 0)
			view_timeline(task, &view.events);
		call_item(listing->call, &view);
	}
	call_flush(listing->call);
	return true;
}

static void continue_listing(uv_timer_t *timer)
{
	struct listing *listing = (struct listing *)timer;
	enum call_flow flow = call_flow(listing->call, manager_now(listing->manager), "listing");
	if (flow == CALL_PAUSE || (flow == CALL_SEND && send_slice(listing))) {
		uv_update_time(timer->loop);
		uv_timer_start(timer, continue_listing, PAUSE_MS, 0);
		return;
	}
	selection_clear(&listing->selection);
	call_reply(listing->call, NULL);
	uv_close((uv_handle_t *)timer, on_closed);
}

void handle_task_list(struct manager *manager, struct call *call)
{
	struct selection selection;
	struct error err;
	if (api_failed(call, selection_begin(manager->state, api_team(manager, call), call->request, &selection, &err),
		       &err))
		return;
	struct listing *listing = NEW(struct listing);
	*listing = (struct listing){ .manager = manager, .call = call, .selection = selection };
	uv_timer_init(manager->loop, &listing->timer);
	continue_listing(&listing->timer);
}

int select_tasks(const struct state *state, const struct team *team, const struct query *query, task_info_array *ret,
		 struct error *err)
{
	AUTO(selection_clear) struct selection selection;
	int r = selection_begin(state, team, query, &selection, err);
	for (struct task_info *task; ret->count <= MOST_SELECTED_TASKS && (task = selection_next(&selection, state));)
		ARRAY_PUSH(ret, task);
	return r;
}

static bool is_measurable(const struct task_info *task)
{
	return task_holds(&task->task) && task->node->node.state == NODE_READY;
}

/* The tasks are selected anew, as the state may have changed while the readings came. */
static void list_task_stats(struct manager *manager, struct call *call, const struct readings *readings)
{
	AUTO_ARRAY task_info_array tasks = { 0 };
	struct error err;
	if (api_failed(call, select_tasks(manager->state, api_team(manager, call), call->request, &tasks, &err), &err))
		return;
	ARRAY_EACH(each, &tasks) {
		const struct task_info *info = *each;
		const struct task *task = &info->task;
		const struct resources *usage = is_measurable(info) ? readings_usage(readings, task->id) : NULL;
		call_item(call, &(struct task_stats){ .id = task->id,
						      .service = info->service->service.name,
						      .slot = task->slot,
						      .node = (char *)view_node_name(manager->state, task),
						      .state = task->state,
						      .cpus = task_held(task)->cpus,
						      .limits = info->profile ? info->profile->spec.limits
									      : (struct resources){ 0 },
						      .usage = (struct resources *)usage });
	}
	call_reply(call, NULL);
}

void handle_task_stats(struct manager *manager, struct call *call)
{
	AUTO_ARRAY task_info_array tasks = { 0 };
	struct error err;
	if (api_failed(call, select_tasks(manager->state, api_team(manager, call), call->request, &tasks, &err), &err))
		return;
	if (tasks.count > MOST_SELECTED_TASKS) {
		call_fail(call, -EINVAL, "at most %d tasks are measured at once; choose some with --service or --node",
			  MOST_SELECTED_TASKS);
		return;
	}
	SCOPED(usage_request, request);
	ARRAY_EACH(task, &tasks)
		if (is_measurable(*task))
			ARRAY_PUSH(&request.of_tasks_on, (*task)->task.node);
	id_array_make_set(&request.of_tasks_on);
	readings_gather(manager, call, &request, list_task_stats);
}

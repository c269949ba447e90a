/* Sums up the cluster, and lists its nodes as tiles, for the web view. Neither walks the tasks. */
#include "proto/messages/summary.h"
#include "manager/api/api.h"
#include "manager/api/deployers.h"
#include "manager/api/readings.h"
#include "manager/views/reasons.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/state/lookup.h"
#include "store/state/teams.h"

enum { TROUBLED_NODES_NAMED = 20, NEWEST_TASKS_SEARCHED = 64, LABEL_KEYS_LISTED = 1000 };

static void add_node(struct cluster_summary *summary, const struct node_info *info)
{
	const struct node *node = &info->node;
	bool is_down = node->state != NODE_READY;
	summary->nodes++;
	summary->nodes_down += is_down;
	if (!is_down) {
		summary->nodes_inactive += node->availability != AVAILABILITY_ACTIVE;
		amounts_add_offered(&summary->offered, info);
		amounts_add_allocated(&summary->allocated, info);
	}
	if ((is_down || node->description.conditions.count > 0) && summary->nodes_troubled++ < TROUBLED_NODES_NAMED)
		schema_copy(&troubled_node_schema, ARRAY_ADD(&summary->troubled),
			    &(struct troubled_node){ node->name, node->state, node->description.conditions });
}

/* A pending task may have a reason of its own, such as a restart delay. Only the newest are searched. */
static const struct task_info *recent_pending_task(const struct service_info *service)
{
	const struct task_info *task = service->tasks;
	for (size_t seen = 0; seen < MIN(service->records, (uint32_t)NEWEST_TASKS_SEARCHED); seen++) {
		task = task->prev_in_service; /* the head's is the tail */
		if (task->task.state == TASK_PENDING)
			return task;
	}
	return NULL;
}

static void add_waiting(struct cluster_summary *summary, const struct state *state, const struct service_info *service)
{
	const struct task_info *task = recent_pending_task(service);
	enum wait_reason reason =
		task ? task_wait_reason(state, task, clock_wall_ms()) : service_wait_reason(state, service);
	schema_copy(&waiting_service_schema, ARRAY_ADD(&summary->waiting),
		    &(struct waiting_service){ service->service.name, service->waiting,
					       (char *)enum_name(wait_reason_names, (int)reason),
					       task ? (char *)task_message(task) : service->service.waiting_message });
}

void handle_cluster_summary(struct manager *manager, struct call *call)
{
	const struct state *state = manager->state;
	SCOPED(cluster_summary, summary);
	const struct context *context = state_context(state, call->caller.id);
	summary.role = xstrdup(enum_name(context_role_names, context ? context->role : CONTEXT_ADMIN));
	const struct team *team = api_team(manager, call);
	summary.team = team ? xstrdup(team->name) : NULL;
	TABLE_EACH(node, state->nodes)
		add_node(&summary, node);
	TABLE_EACH(service, state->services)
		if (service->waiting > 0 && service_is_listed(&service->service) &&
		    team_owns_service(team, &service->service))
			add_waiting(&summary, state, service);
	call_reply(call, &summary);
}

static void add_keys(label_array *keys, const label_array *labels)
{
	ARRAY_EACH(label, labels)
		if (keys->count < LABEL_KEYS_LISTED && !labels_get(keys, label->key))
			labels_set(keys, label->key, "");
}

/* The result borrows from the state. */
static struct node_tile tile_of(const struct node_info *info, const char *label)
{
	const struct node *node = &info->node;
	const struct allocations *allocated = &info->allocated;
	return (struct node_tile){
		.name = node->name,
		.state = node->state,
		.availability = node->availability,
		.conditions = (uint32_t)node->description.conditions.count,
		.group = label ? (char *)node_label(node, label) : NULL,
		.tasks = allocated->active,
		.offered = { info->layout.cpus.count * NANO_PER_CPU, node->description.memory_bytes },
		.allocated = { allocated->shared_nano_cpus + cpuset_count(allocated->exclusive_cpus) * NANO_PER_CPU,
			       allocated->memory_bytes },
	};
}

/* `readings` is NULL if no usage was asked for. */
static void send_tiles(struct manager *manager, struct call *call, const struct readings *readings)
{
	const struct node_map_request *request = call->request;
	struct service_info *service = NULL;
	struct error err;
	int r = request->service ? lookup_service(manager->state, request->service, &service, &err) : 0;
	if (api_failed(call, r ?: team_check_service(api_team(manager, call), service, &err), &err))
		return;
	AUTO(labels_clear) label_array keys = { 0 };
	TABLE_EACH(info, manager->state->nodes) {
		struct node_tile tile = tile_of(info, request->label);
		if (service)
			tile.service_tasks = allocations_active_of(&info->allocated, service->service.id);
		if (readings && tile.state == NODE_READY)
			tile.usage = (struct resources *)readings_usage(readings, info->node.id);
		call_item(call, &tile);
		add_keys(&keys, &info->node.description.labels);
		add_keys(&keys, &info->node.labels);
	}
	SCOPED(node_map, map);
	ARRAY_EACH(key, &keys)
		ARRAY_PUSH(&map.labels, xstrdup(key->key));
	call_reply(call, &map);
}

void handle_node_map(struct manager *manager, struct call *call)
{
	const struct node_map_request *request = call->request;
	if (request->with_usage)
		readings_gather(manager, call, &(struct usage_request){ .of_nodes = true }, send_tiles);
	else
		send_tiles(manager, call, NULL);
}

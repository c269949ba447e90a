#include "store/state/tables.h"

#include "store/state/encryption.h"
#include "store/state/gangs.h"
#include "store/state/networks.h"
#include "store/state/references.h"
#include "store/state/service_leases.h"
#include "store/state/stranded.h"
#include "store/state/teams.h"

#define NOTIFY(state, event, ...)                                                                                      \
	do {                                                                                                           \
		if ((state)->observer.event)                                                                           \
			(state)->observer.event((state)->observer.data, ##__VA_ARGS__);                                \
	} while (0)

struct node_info *tables_add_node(struct state *state, struct node *node)
{
	struct node_info *info = NEW(struct node_info);
	info->node = *node;
	*node = (struct node){ 0 };
	info->counts_as_down = info->node.state == NODE_DOWN;
	allocations_init(&info->allocated);
	layout_build(&info->layout, &info->node.description);
	networks_follow_node(state, info);
	state->generation++;
	TABLE_ADD_ID(state->nodes, node.id, info);
	HASH_ADD_KEYPTR(by_name, state->nodes_by_name, info->node.name, strlen(info->node.name), info);
	NOTIFY(state, node_changed, info);
	return info;
}

/* Counts the task in the sums that leave out the nodes that are down. */
static void count_if_up(struct task_info *task, int delta)
{
	if (task_is_in_rotation(&task->task) && !(task->node && task->node->counts_as_down))
		task->service->serving += (uint32_t)delta;
	if (task->service->team)
		team_count_task(task, delta);
}

static void recount_if_up(struct node_info *node)
{
	NODE_TASKS_EACH(task, node)
		count_if_up(task, -1);
	node->counts_as_down = node->node.state == NODE_DOWN;
	NODE_TASKS_EACH(task, node)
		count_if_up(task, +1);
}

void tables_node_changed(struct state *state, struct node_info *node)
{
	if (node->counts_as_down != (node->node.state == NODE_DOWN))
		recount_if_up(node);
	state->generation++;
	networks_follow_node(state, node);
	NOTIFY(state, node_changed, node);
}

static void free_node(struct state *state, struct node_info *node)
{
	leases_remove(&state->leases, node->node.router, NULL);
	TABLE_DELETE(state->nodes, node);
	assert(state->nodes_by_name);
	HASH_DELETE(by_name, state->nodes_by_name, node);
	schema_clear(&node_schema, &node->node);
	allocations_clear(&node->allocated);
	layout_clear(&node->layout);
	free(node);
}

void tables_delete_node(struct state *state, struct node_info *node)
{
	assert(!node->tasks);
	state->generation++;
	NOTIFY(state, node_changed, node);
	free_node(state, node);
}

/* Brings the service's profiles and references in line with its versions. */
static void follow_versions(struct state *state, struct service_info *info)
{
	const struct service *service = &info->service;
	bool has_changed = false;
	for (size_t i = info->profiles.count; i-- > 0;) {
		if (!service_spec_of(service, info->profiles.items[i]->version)) {
			profile_free(info->profiles.items[i]);
			ARRAY_REMOVE(&info->profiles, &info->profiles.items[i]);
			has_changed = true;
		}
	}
	for (size_t i = info->profiles.count; i < service->versions.count; i++) {
		struct profile *profile = profile_new(service, &service->versions.items[i]);
		profile->needs_encryption = encryption_covers_spec(state, &profile->spec);
		ARRAY_PUSH(&info->profiles, profile);
		has_changed = true;
	}
	if (!has_changed)
		return;
	references_update(state, info);
	gangs_follow_service(state, info);
}

struct service_info *tables_add_service(struct state *state, struct service *service)
{
	struct service_info *info = NEW(struct service_info);
	info->service = *service;
	*service = (struct service){ 0 };
	info->order = state->services_added++;
	tables_touch_service(state, info);
	info->team = state_team_named(state, info->service.team);
	follow_versions(state, info);
	service_leases_follow(state, info);
	TABLE_ADD_ID(state->services, service.id, info);
	if (!info->service.removed)
		HASH_ADD_KEYPTR(by_name, state->services_by_name, info->service.name, strlen(info->service.name), info);
	NOTIFY(state, service_changed, info);
	return info;
}

void tables_service_changed(struct state *state, struct service_info *service)
{
	state->generation++;
	tables_touch_service(state, service);
	follow_versions(state, service);
	service_leases_trim(state, service);
	NOTIFY(state, service_changed, service);
}

static void free_service(struct state *state, struct service_info *service)
{
	TABLE_DELETE(state->services, service);
	references_drop(state, service);
	ARRAY_EACH(profile, &service->profiles)
		profile_free(*profile);
	array_clear(&service->profiles);
	array_clear(&service->networks);
	array_clear(&service->stuck);
	array_clear(&service->completions);
	free(service->gang_key);
	schema_clear(&service_schema, &service->service);
	free(service);
}

static void delete_if_finished(struct state *state, struct service_info *service)
{
	if (service->service.removed && !service->tasks)
		free_service(state, service);
}

void tables_retire_service(struct state *state, struct service_info *service)
{
	HASH_DELETE(by_name, state->services_by_name, service);
	state->generation++;
	service->service.removed = true;
	tables_touch_service(state, service);
	references_update(state, service);
	gangs_follow_service(state, service);
	service_leases_trim(state, service);
	NOTIFY(state, service_changed, service);
	delete_if_finished(state, service);
}

static void count_stuck(const struct task_info *task, int delta)
{
	struct service_info *service = task->service;
	if (delta > 0)
		ARRAY_PUSH(&service->stuck, task);
	for (size_t i = service->stuck.count; delta < 0 && i-- > 0;)
		if (service->stuck.items[i] == task)
			ARRAY_REMOVE(&service->stuck, &service->stuck.items[i]);
}

static void count_completion(const struct task_info *task, int delta)
{
	struct completions *found = NULL;
	ARRAY_EACH(each, &task->service->completions)
		if (each->version == task->task.version && each->run == task->task.run)
			found = each;
	if (!found) {
		found = ARRAY_ADD(&task->service->completions);
		*found = (struct completions){ task->task.version, task->task.run };
	}
	found->count += (uint32_t)delta;
	if (found->count == 0)
		ARRAY_REMOVE(&task->service->completions, found);
}

static void count_task(struct task_info *task, int delta)
{
	count_if_up(task, delta);
	if (task_is_stuck(&task->task))
		count_stuck(task, delta);
	if (task->task.state == TASK_COMPLETE && task->task.desired == DESIRED_RUNNING)
		count_completion(task, delta);
	task->service->tasks_by_state[task->task.state] += (uint32_t)delta;
	task->service->restarts_waiting += task_awaits_restart(&task->task) ? (uint32_t)delta : 0;
	if (task->task.state == TASK_PENDING) {
		task->service->waiting += (uint32_t)delta;
		task->service->nominated += task->task.nominated_node != 0 ? (uint32_t)delta : 0;
	}
	/* A start changes nothing that the task holds. */
	if (task->node && !task->is_reporting_start)
		allocations_count(&task->node->allocated, &task->task, task->profile, delta);
}

void tables_set_task_node(struct task_info *task, struct node_info *node)
{
	if (task->node)
		DL_DELETE2(task->node->tasks, task, prev_on_node, next_on_node);
	task->node = node;
	task->task.node = node ? node->node.id : 0;
	if (node)
		DL_APPEND2(node->tasks, task, prev_on_node, next_on_node);
}

struct task_info *tables_add_task(struct state *state, struct task *task)
{
	struct task_info *info = NEW(struct task_info);
	info->task = *task;
	*task = (struct task){ 0 };
	info->service = state_service(state, info->task.service);
	ARRAY_EACH(profile, &info->service->profiles)
		if ((*profile)->version == info->task.version && !task_has_ended(&info->task))
			info->profile = *profile;
	task_index_add(&state->tasks, info->task.id, info);
	DL_APPEND2(info->service->tasks, info, prev_in_service, next_in_service);
	info->service->records++;
	tables_touch_service(state, info->service);
	info->order = state->tasks_added++;
	tables_set_task_node(info, state_node(state, info->task.node));
	count_task(info, +1);
	networks_follow_task(state, info);
	stranded_follow_task(state, info);
	NOTIFY(state, task_changed, info);
	return info;
}

static void free_task(struct task_info *task)
{
	schema_clear(&task_schema, &task->task);
	free(task);
}

void tables_begin_task_change(struct task_info *task)
{
	count_task(task, -1);
}

void tables_end_task_change(struct state *state, struct task_info *task)
{
	count_task(task, +1);
	tables_touch_service(state, task->service);
	networks_follow_task(state, task);
	stranded_follow_task(state, task);
	state->generation += !task_has_only_started(&task->task);
	if (task_has_ended(&task->task))
		task->profile = NULL;
	if (task->service->waiting == 0)
		free(TAKE(task->service->service.waiting_message));
	NOTIFY(state, task_changed, task);
	task->is_reporting_start = false;
	if (task->task.desired != DESIRED_REMOVE || !task_has_ended(&task->task))
		return;
	struct service_info *service = task->service;
	tables_set_task_node(task, NULL);
	DL_DELETE2(service->tasks, task, prev_in_service, next_in_service);
	service->records--;
	service->tasks_by_state[task->task.state]--;
	task_index_remove(&state->tasks, task->task.id);
	free_task(task);
	delete_if_finished(state, service);
}

void tables_add_receipt(struct state *state, uint64_t id, uint64_t time_ms, const struct outcome *outcome)
{
	struct receipt *receipt = NEW(struct receipt);
	receipt->id = id;
	receipt->time_ms = time_ms;
	schema_copy(&outcome_schema, &receipt->outcome, outcome);
	TABLE_ADD_ID(state->receipts, id, receipt);
}

void tables_delete_receipt(struct state *state, struct receipt *receipt)
{
	TABLE_DELETE(state->receipts, receipt);
	schema_clear(&outcome_schema, &receipt->outcome);
	free(receipt);
}

void tables_room_changed(struct state *state)
{
	state->generation++;
	NOTIFY(state, room_changed);
}

void tables_volume_changed(struct state *state, const struct volume *volume)
{
	state->generation++;
	for (const struct name_link *link = references_to(state, REFERS_TO_VOLUME, volume->name); link;
	     link = link->next)
		NOTIFY(state, service_changed, link->item);
	ARRAY_EACH(holder, &volume->holders)
		if (state_service_named(state, holder->service))
			NOTIFY(state, service_changed, state_service_named(state, holder->service));
	NOTIFY(state, room_changed);
}

void tables_cluster_changed(struct state *state)
{
	NOTIFY(state, cluster_changed);
}

void tables_begin_epoch(struct state *state, uint64_t epoch, const struct manager_record *sole)
{
	state->cluster.epoch = epoch;
	ARRAY_EACH(manager, &state->managers) {
		ARRAY_PUSH(&state->removed_managers, manager->id);
		schema_clear(&manager_record_schema, manager);
	}
	array_clear(&state->managers);
	schema_copy(&manager_record_schema, ARRAY_ADD(&state->managers), sole);
	for (size_t i = state->removed_managers.count; i-- > 0;)
		if (state->removed_managers.items[i] == sole->id)
			ARRAY_REMOVE(&state->removed_managers, &state->removed_managers.items[i]);
	TABLE_EACH(node, state->nodes)
		node->node.owes_report = true;
	state->generation++;
}

static void clear_objects(struct state *state)
{
	objects_clear(&state->stacks, &stack_record_schema);
	objects_clear(&state->documents, &document_schema);
	objects_clear(&state->networks, &network_schema);
	objects_clear(&state->volumes, &volume_schema);
	objects_clear(&state->contexts, &context_schema);
	TABLE_EACH(team, state->teams)
		teams_delete(state, team);
	name_index_clear(&state->stack_documents);
	name_index_clear(&state->stack_networks);
	name_index_clear(&state->volume_keys);
	array_clear(&state->subnets);
	array_clear(&state->loose_documents);
	state->erasing_volumes = 0;
	state->encrypted_networks = 0;
}

void state_clear(struct state *state)
{
	leases_clear(&state->leases);
	name_index_clear(&state->handovers);
	name_index_clear(&state->gangs);
	task_index_clear(&state->tasks);
	HASH_CLEAR(by_name, state->services_by_name);
	TABLE_EACH(service, state->services) {
		struct task_info *task, *next;
		DL_FOREACH_SAFE2(service->tasks, task, next, next_in_service)
			free_task(task);
		service->tasks = NULL;
		free_service(state, service);
	}
	TABLE_EACH(node, state->nodes)
		free_node(state, node);
	TABLE_EACH(receipt, state->receipts)
		tables_delete_receipt(state, receipt);
	ARRAY_EACH(manager, &state->managers)
		schema_clear(&manager_record_schema, manager);
	array_clear(&state->managers);
	array_clear(&state->removed_managers);
	clear_objects(state);
	ARRAY_EACH(event, &state->events)
		schema_clear(&event_schema, event);
	array_clear(&state->events);
	schema_clear(&audit_trail_schema, &state->audit);
	schema_clear(&cluster_schema, &state->cluster);
	state->index = state->generation = state->age_ms = 0;
}

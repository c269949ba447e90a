#include "manager/views/views.h"

#include "manager/views/progress.h"
#include "manager/views/reasons.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "store/state/images.h"
#include "store/state/networks.h"
#include "store/state/service_leases.h"

struct service_view view_service(const struct state *state, const struct service_info *info)
{
	const struct service *service = &info->service;
	const struct service_version *current = service_current(service);
	/* The first cluster version records neither a service's own labels nor when it was created. */
	bool has_header = cluster_is_at(state, CLUSTER_1_1);
	uint64_t next_run_ms = 0;
	struct error ignored; /* the leader records such a fault in the job's run, which the view shows */
	if (current->spec.schedule)
		schedule_next(current->spec.schedule, service->run.handled_ms, &next_run_ms, &ignored);
	bool has_run = current->spec.schedule && (service->run.number > 0 || service->run.fault);
	return (struct service_view){
		.id = service->id,
		.name = service->name,
		.stack = service->stack,
		.team = service->team,
		.mode = service->mode,
		.replicas = service_wanted(state, info),
		.running = info->serving,
		.version = current->number,
		.ports = current->spec.ports,
		.completed = service_completed(info),
		.update = service->rollout,
		.next_run_ms = next_run_ms == UINT64_MAX ? 0 : next_run_ms,
		.last_run = has_run ? (struct job_run *)&service->run : NULL,
		.updated_ms = current->created_ms,
		.spec = current->spec,
		.service_labels = has_header ? service->labels : current->spec.labels,
		.container_labels = current->label_sets ? current->label_sets->container : (label_array){ 0 },
		.created_ms = has_header ? service->created_ms : service->versions.items[0].created_ms,
		.index = service->index,
		.image_digest = current->image_digest,
		.endpoint_mode =
			service_wants_virtual_ips(service, &state->cluster.settings) ? ENDPOINT_VIP : ENDPOINT_DNSRR,
	};
}

static int compare_virtual_ips(const void *a, const void *b)
{
	return strcmp(((const struct virtual_ip_view *)a)->network, ((const struct virtual_ip_view *)b)->network);
}

void view_virtual_ips(const struct state *state, const struct service_info *info, virtual_ip_view_array *ret)
{
	if (!service_wants_virtual_ips(&info->service, &state->cluster.settings))
		return;
	ARRAY_EACH(joined, &info->networks) {
		const struct network *network = state_network(state, joined->network);
		bool has_address = key_is_address(joined->key);
		if (has_address || networking_attachment(service_profile(info)->spec.networking, network->name))
			*ARRAY_ADD(ret) =
				(struct virtual_ip_view){ xstrdup(network->name),
							  has_address ? xstrdup(ipv4_text((uint32_t)joined->key).text)
								      : NULL };
	}
	ARRAY_SORT(ret, compare_virtual_ips);
}

void view_virtual_ips_clear(virtual_ip_view_array *views)
{
	ARRAY_EACH(view, views)
		schema_clear(&virtual_ip_view_schema, view);
	array_clear(views);
}

const char *view_node_name(const struct state *state, const struct task *task)
{
	const struct node_info *node = state_node(state, task->node != 0 ? task->node : task->pinned_node);
	return node ? node->node.name : NULL;
}

/* Returns the task's cookie as its agent reported it, or until then as it was assigned. NULL if it has none. */
static struct cookie_status *view_cookie(const struct state *state, const struct task_info *info)
{
	if (task_has_ended(&info->task))
		return NULL;
	SCOPED(effective_qos, qos);
	task_effective_qos(state, info, &qos);
	const struct core_sched *asked = info->profile->spec.core_sched;
	struct cookie_status status = info->task.cookie ? *info->task.cookie : (struct cookie_status){ qos.group };
	if (!status.group.name && asked && asked->policy != COOKIE_NONE)
		status.unprotected = "cookies are off for its class";
	else if (!status.group.name)
		return NULL;
	else if (info->node && info->node->node.description.core_sched == COOKIES_UNSUPPORTED)
		status.unprotected = NO_COOKIE_SUPPORT;
	struct cookie_status *copy = NEW(struct cookie_status);
	schema_copy(&cookie_status_schema, copy, &status);
	return copy;
}

void view_task(const struct state *state, const struct task_info *info, struct task_view *ret)
{
	const struct task *task = &info->task;
	bool unheard = !task_has_ended(task) && task_is_on_down_node(info) && !task->message;
	schema_copy(&task_view_schema, ret,
		    &(struct task_view){
			    .id = task->id,
			    .service = info->service->service.name,
			    .slot = task->slot,
			    .node = (char *)view_node_name(state, task),
			    .state = task->state,
			    .desired = task->desired,
			    .message = unheard ? "its node is down" : (char *)task_message(info),
			    .named_resources = task_held(task)->named_resources,
			    .pid = task->pid,
			    .cpus = task_held(task)->cpus,
			    .mems = task_held(task)->mems,
			    .version = task->version,
			    .exit_code = task->exit_code,
			    .created_ms = task->created_ms,
			    .started_ms = task->started_ms,
			    .ended_ms = task->ended_ms,
			    .health = task->health,
			    .reason = (char *)task_reason_word(state, info, clock_wall_ms()),
			    .image_digest = (char *)version_digest(&info->service->service, task->version),
		    });
	holdings_addresses(task_held(task), &ret->devices);
	ret->core_sched = view_cookie(state, info);
	if (ret->core_sched && ret->core_sched->unprotected && task->state == TASK_RUNNING &&
	    text_is_empty(ret->message)) {
		free(ret->message);
		ret->message = xasprintf("unprotected: %s", ret->core_sched->unprotected);
	}
}

/* Inserts an event in order of time, after any others of the same moment. It takes over `message`. */
static void add_event(task_event_array *events, uint64_t time_ms, char *message)
{
	struct task_event *at = ARRAY_ADD(events);
	for (; at > events->items && at[-1].time_ms > time_ms; at--)
		at[0] = at[-1];
	*at = (struct task_event){ time_ms, message };
}

void view_timeline(const struct task_info *info, task_event_array *ret)
{
	const struct task *task = &info->task;
	add_event(ret, task->created_ms, xstrdup("created"));
	ARRAY_EACH(event, &task->events)
		if (event->time_ms == task->created_ms)
			add_event(ret, event->time_ms, xstrdup(event->message));
	if (task->state == TASK_PENDING && task_message(info))
		add_event(ret, task->created_ms, xasprintf("waits: %s", task_message(info)));
	if (task->assigned_ms != 0)
		add_event(ret, task->assigned_ms,
			  xasprintf("assigned to %s%s%s", info->node ? info->node->node.name : "a node that is gone",
				    task_held(task)->cpus ? ", on the CPUs " : "", text_or(task_held(task)->cpus, "")));
	if (task->started_ms != 0)
		add_event(ret, task->started_ms, xasprintf("started as process %u", task->pid));
	ARRAY_EACH(event, &task->events)
		if (event->time_ms != task->created_ms)
			add_event(ret, event->time_ms, xstrdup(event->message));
	if (task->ready_ms != 0 && task->health)
		add_event(ret, task->ready_ms, xstrdup("healthy"));
	if (task_has_ended(task))
		add_event(ret, task->ended_ms,
			  xasprintf("%s%s%s", enum_name(task_state_names, task->state), task->message ? ": " : "",
				    text_or(task->message, "")));
}

static int compare_ports(const void *left, const void *right)
{
	const struct port *a = left, *b = right;
	return a->published != b->published ? COMPARE(a->published, b->published) : COMPARE(a->protocol, b->protocol);
}

static void view_failures(const struct state *state, const struct node *node, struct node_view *view)
{
	ARRAY_EACH(record, &node->failures) {
		const struct service_info *service = state_service(state, record->service);
		uint32_t count = node_recent_failures(node, record->service, record->version, clock_wall_ms());
		if (service && count > 0)
			*ARRAY_ADD(&view->recent_failures) =
				(struct failure_view){ xstrdup(service->service.name), record->version, count };
	}
}

static void view_memory(const struct node_info *info, struct node_view *view)
{
	const struct node_description *machine = &info->node.description;
	ARRAY_EACH(numa, &machine->numa) {
		struct held_share held =
			allocations_share(&info->allocated, (struct numa_share){ numa->index, SHARE_MEMORY });
		schema_copy(&numa_view_schema, ARRAY_ADD(&view->numa), &(struct numa_view){ *numa, held.share.amount });
	}
	ARRAY_EACH(pool, &machine->hugepages) {
		struct held_share held = allocations_share(
			&info->allocated, (struct numa_share){ pool->numa, SHARE_HUGEPAGES, pool->page_bytes });
		*ARRAY_ADD(&view->hugepages) = (struct hugepage_view){ *pool, (uint32_t)held.share.amount };
	}
	ARRAY_EACH(held, &info->allocated.shares)
		if (held->share.numa == WHOLE_MACHINE)
			*ARRAY_ADD(&view->hugepages_held) =
				(struct hugepage_count){ held->share.page_bytes, (uint32_t)held->share.amount };
}

static void view_holder(const struct task_info *task, struct node_view *view)
{
	const struct holdings *held = task_held(&task->task);
	if (!held->cpus && !held->mems && held->devices.count == 0)
		return;
	struct holder_view *holder = ARRAY_ADD(&view->holders);
	*holder = (struct holder_view){ .id = task->task.id,
					.name = task_name(task),
					.cpus = xstrdup(text_or(held->cpus, "")),
					.mems = xstrdup(text_or(held->mems, "")) };
	holdings_addresses(held, &holder->devices);
}

static int compare_holders(const void *a, const void *b)
{
	return strverscmp(((const struct holder_view *)a)->name, ((const struct holder_view *)b)->name);
}

static void view_group_member(const struct state *state, const struct task_info *task, struct node_view *view)
{
	struct cookie_status *status = view_cookie(state, task);
	struct cookie_group_view *group = NULL;
	ARRAY_EACH(each, &view->core_sched_groups)
		if (status && cookie_groups_equal(&each->group, &status->group))
			group = each;
	if (!group && status && status->group.name) {
		group = ARRAY_ADD(&view->core_sched_groups);
		group->group = (struct cookie_group){ TAKE(status->group.name), status->group.expeller };
	}
	if (group) {
		group->cookie = group->cookie ?: status->cookie;
		ARRAY_PUSH(&group->tasks, task->task.id);
	}
	schema_free(&cookie_status_schema, status);
}

void view_node(const struct state *state, const struct node_info *info, struct node_view *ret)
{
	const struct node *node = &info->node;
	const struct node_description *machine = &node->description;
	const struct allocations *allocated = &info->allocated;
	struct node_view borrowed = {
		.id = node->id,
		.name = node->name,
		.state = node->state,
		.availability = node->availability,
		.role = node->role,
		.release = node->release,
		.conditions = machine->conditions,
		.address = machine->address,
		.enforcement = machine->enforcement,
		.memory_bytes = machine->memory_bytes,
		.active_tasks = allocated->active,
		.os = machine->os,
		.arch = machine->arch,
		.shared_cpus = machine->shared_cpus,
		.reservations = { allocated->shared_nano_cpus, allocated->memory_bytes },
		.host_ports = allocated->ports,
		.simulated = machine->simulated,
		.taints = node->taints,
		.resources = machine->resources,
		.resources_held = allocated->resources,
		.topology = machine->cpus,
		.devices = machine->devices,
		.core_sched = machine->core_sched,
		.does_networks = machine->does_networks,
		.runs_containers = machine->runs_containers,
		.allows_privileged = machine->allows_privileged,
		.quiet = machine->quiet,
		.ignored_labels = node->ignored_labels,
		.networks_fault = machine->networks_fault,
		.network_key = machine->network_key,
	};
	AUTO_CPUSET hwloc_bitmap_t reserved_set = description_cpus(machine, CPU_RESERVED);
	AUTO_FREE char *reserved = borrowed.reserved_cpus = cpuset_text(reserved_set);
	AUTO_FREE char *general = borrowed.cpus = cpuset_text(info->layout.pools[CPU_GENERAL]);
	AUTO_FREE char *isolated = borrowed.isolated_cpus = cpuset_text(info->layout.pools[CPU_ISOLATED]);
	AUTO_FREE char *exclusive = borrowed.exclusive_cpus = cpuset_text(allocated->exclusive_cpus);
	schema_copy(&node_view_schema, ret, &borrowed);
	ARRAY_SORT(&ret->host_ports, compare_ports);
	node_all_labels(node, &ret->labels);
	view_failures(state, node, ret);
	view_memory(info, ret);
	NODE_TASKS_EACH(task, info) {
		if (task_holds(&task->task)) {
			view_holder(task, ret);
			view_group_member(state, task, ret);
		}
	}
	ARRAY_SORT(&ret->holders, compare_holders);
}

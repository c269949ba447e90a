#include "manager/docker/task_json.h"

#include "manager/docker/emit.h"
#include "manager/docker/services.h"
#include "manager/docker/spec/write.h"
#include "proto/base/text.h"
#include "store/state/networks.h"

/* Clients take the task that is desired to run for its slot's live one, so an ended task is shown as "shutdown". */
const char *docker_desired_state(const struct task_info *info)
{
	const struct task *task = &info->task;
	if (task->desired != DESIRED_RUNNING)
		return task->desired == DESIRED_REMOVE ? "remove" : "shutdown";
	if (mode_is_job(info->service->service.mode))
		return task_has_ended(task) && task->state != TASK_COMPLETE ? "shutdown" : "complete";
	return task_has_ended(task) ? "shutdown" : "running";
}

uint64_t docker_task_node(const struct task *task)
{
	return task->node ?: task->pinned_node;
}

uint32_t docker_task_slot(const struct task_info *info)
{
	return info->task.slot - (mode_is_job(info->service->service.mode) && info->task.slot > 0);
}

static uint64_t state_reached_ms(const struct task *task)
{
	return task->ended_ms ?: task->ready_ms ?: task->started_ms ?: task->assigned_ms ?: task->created_ms;
}

static const char *usual_message(int state)
{
	switch (state) {
	case TASK_PENDING:
		return "pending task scheduling";
	case TASK_RUNNING:
		return "started";
	case TASK_COMPLETE:
		return "finished";
	default:
		return enum_name(task_state_names, state);
	}
}

static void emit_host_ports(struct buffer *out, const struct task_info *info)
{
	emit_object(out, "PortStatus");
	if (task_holds(&info->task) && ports_have_host_port(&info->profile->spec.ports)) {
		emit_array(out, "Ports");
		ARRAY_EACH(port, &info->profile->spec.ports)
			if (!port->is_ingress && port->published != 0)
				port_write(out, port, true);
		emit_array_end(out);
	}
	emit_object_end(out);
}

/*
 * The CLI shows Err beside a slot, so the reason for waiting goes there. A message may quote a command or its output,
 * so it counts as a secret.
 */
static void emit_status(struct buffer *out, const struct task_info *info, bool hides_secrets)
{
	const struct task *task = &info->task;
	const char *message = hides_secrets ? NULL : task_message(info);
	bool is_trouble = task->state == TASK_PENDING || task->state >= TASK_FAILED || task->fault != REASON_NONE;
	emit_object(out, "Status");
	emit_time(out, "Timestamp", state_reached_ms(task));
	emit_text(out, "State", enum_name(task_state_names, task->state));
	emit_text(out, "Message", text_or(is_trouble ? NULL : message, usual_message(task->state)));
	emit_text_if_any(out, "Err", is_trouble ? message : NULL);
	emit_object(out, "ContainerStatus");
	emit_id(out, "ContainerID", task->id);
	emit_number(out, "PID", task_has_ended(task) ? 0 : task->pid);
	emit_signed(out, "ExitCode", task->exit_code == NO_EXIT_CODE ? 0 : task->exit_code);
	emit_object_end(out);
	emit_host_ports(out, info);
	emit_object_end(out);
}

static void emit_network(struct buffer *out, const struct network *network)
{
	emit_object(out, "Network");
	emit_header(out, &network->header);
	emit_object(out, "Spec");
	emit_text(out, "Name", network->name);
	emit_object_labels(out, "Labels", &network->header);
	emit_raw(out, "DriverConfiguration", "{\"Name\":\"overlay\"}");
	if (network->internal)
		emit_bool(out, "Internal", true);
	emit_text(out, "Scope", "swarm");
	emit_object_end(out);
	emit_raw(out, "DriverState", "{\"Name\":\"overlay\"}");
	emit_object(out, "IPAMOptions");
	emit_raw(out, "Driver", "{\"Name\":\"default\"}");
	emit_array(out, "Configs");
	emit_object(out, NULL);
	emit_text(out, "Subnet", network->subnet);
	emit_object_end(out);
	emit_array_end(out);
	emit_object_end(out);
	emit_object_end(out);
}

static void emit_attachments(struct buffer *out, const struct state *state, const task_address_array *addresses)
{
	emit_array(out, "NetworksAttachments");
	ARRAY_EACH(held, addresses) {
		const struct network *network = state_network(state, held->network);
		if (!network)
			continue;
		emit_object(out, NULL);
		emit_network(out, network);
		emit_array(out, "Addresses");
		emit_text(out, NULL, network_address_text(network, held->address).text);
		emit_array_end(out);
		emit_object_end(out);
	}
	emit_array_end(out);
}

/* A task that ended long ago may outlast its version. Clients still need a ContainerSpec. */
static void emit_spec(struct docker_exchange *exchange, const struct task_info *info)
{
	const struct service *service = &info->service->service;
	const struct service_version *version = service_current(service);
	while (version > service->versions.items && version->number != info->task.version)
		version--;
	struct spec_view view = docker_spec_view(exchange, service, version);
	if (version->number == info->task.version)
		task_template_write(&exchange->out, "Spec", &view);
	else
		emit_raw(&exchange->out, "Spec", "{\"ContainerSpec\":{\"Image\":\"\"},\"ForceUpdate\":0}");
}

/* Writes a part of the task, or copies it from the cache. */
static void emit_cached(struct docker_exchange *exchange, const struct task_info *info, struct cache_key key,
			void (*emit)(struct docker_exchange *exchange, const struct task_info *info))
{
	key.hides_secrets = docker_hides_secrets(exchange);
	size_t from = exchange->out.size;
	if (json_cache_emit(exchange->cache, exchange->manager->state, info->service, key, &exchange->out))
		return;
	emit(exchange, info);
	json_cache_keep(exchange->cache, info->service, key, &exchange->out, from);
}

void emit_task(struct docker_exchange *exchange, const struct task_info *info)
{
	struct buffer *out = &exchange->out;
	const struct task *task = &info->task;
	const struct service *service = &info->service->service;
	emit_object(out, NULL);
	emit_header(out, &(struct object){ task->id, .created_ms = task->created_ms,
					   .updated_ms = MAX(state_reached_ms(task), task->stop_asked_ms),
					   .index = service->index });
	emit_raw(out, "Labels", "{}");
	if (info->service->records > 1)
		emit_cached(exchange, info, (struct cache_key){ service->id, task->version }, emit_spec);
	else
		emit_spec(exchange, info);
	emit_id(out, "ServiceID", service->id);
	if (docker_task_slot(info) > 0)
		emit_number(out, "Slot", docker_task_slot(info));
	if (docker_task_node(task) != 0)
		emit_id(out, "NodeID", docker_task_node(task));
	emit_status(out, info, docker_hides_secrets(exchange));
	emit_text(out, "DesiredState", docker_desired_state(info));
	if (task->addresses.count > 0 && !task_has_ended(task))
		emit_attachments(out, exchange->manager->state, &task->addresses);
	if (mode_is_job(service->mode))
		emit_job_iteration(out, service, task);
	emit_object_end(out);
}

void emit_listed_task(struct docker_exchange *exchange, const struct task_info *info)
{
	emit_cached(exchange, info, (struct cache_key){ info->task.id }, emit_task);
}

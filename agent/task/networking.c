#include "agent/task/networking.h"

#include "agent/net/dns/etc_files.h"
#include "proto/model/host_name.h"

/* A node is crowded from when so many tasks are starting at once, until none is. */
enum { CROWD = 8 };

void networking_open(struct runner *runner)
{
	TABLE_EACH(member, runner->net->state.members)
		if (!TABLE_FIND_ID(runner->tasks, member->task))
			net_detach(runner->net, member->task);
}

int networking_attach(struct runner *runner, struct launch *launch, struct sandbox *sandbox, struct error *err)
{
	const struct task_launch *task = launch->task;
	if (task->spec.ports.count > 0)
		net_release_ports(runner->net, launch->id, &task->spec);
	int r = host_names_check(&task->spec, err);
	if (r < 0 || !task->spec.container)
		return r;
	AUTO_FREE char *name = host_name_in_full(&task->spec, launch->id);
	const struct networking *on_host = task->spec.container->host_networking;
	if (task->network)
		r = net_attach(runner->net, launch->id, task->network, name, sandbox, err);
	else /* without a host name of its own it has the node's, which resolves as it does on the node */
		*sandbox = (struct sandbox){ NULL, host_network_resolv_conf(on_host),
					     host_network_hosts(on_host, task->spec.hostname ? name : NULL) };
	launch->network = (struct container_network){ sandbox->namespace_path, sandbox->resolv_conf, sandbox->hosts };
	return r;
}

uint64_t networking_step(struct runner *runner, struct local_task *task)
{
	if (task->phase == PHASE_CLEARING || task->phase == PHASE_ENDED)
		net_detach(runner->net, task->record.id);
	if (task->stop_wanted)
		net_set_serving(runner->net, task->record.id, false);
	if (!task->is_leaving)
		return STEP_NEVER;
	uint64_t wait_ms = net_drain(runner->net, task->record.id);
	if (wait_ms > 0)
		return wait_ms;
	task->is_leaving = false;
	local_task_stop(task);
	return STEP_NEVER;
}

uint64_t networking_step_node(struct runner *runner)
{
	unsigned starting = 0;
	TABLE_EACH(task, runner->tasks)
		starting += task->start_watch || (task->phase == PHASE_QUEUED && task->is_prepared);
	runner->net->is_crowded = starting >= (runner->net->is_crowded ? 1 : CROWD);
	return net_step(runner->net);
}

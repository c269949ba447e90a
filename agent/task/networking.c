#include "agent/task/networking.h"

#include "proto/base/id.h"
#include "proto/base/text.h"

void networking_open(struct runner *runner)
{
	TABLE_EACH(member, runner->net->state.members)
		if (!TABLE_FIND_ID(runner->tasks, member->task))
			net_detach(runner->net, member->task);
}

int networking_attach(struct runner *runner, struct launch *launch, struct sandbox *sandbox, struct error *err)
{
	const struct task_launch *task = launch->task;
	if (!task->network)
		return 0;
	int r = net_attach(runner->net, launch->id, task->network,
			   text_or(task->spec.hostname, id_text(launch->id).text), sandbox, err);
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

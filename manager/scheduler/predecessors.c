#include "manager/scheduler/predecessors.h"

#include "proto/base/text.h"
#include "store/state/stranded.h"
#include "store/state/volumes.h"

static bool is_repelled(struct placer *placer, const struct task_info *task)
{
	struct candidate_node *candidate = round_candidate(placer->batch.round, task->task.node);
	bool is_refused = false;
	ARRAY_EACH(prepared, &placer->rules) {
		if (prepared->rule != &anti_affinity_rule || id_set_has(&placer->batch.round->victims, task->task.id))
			continue;
		placer_book(placer, candidate, &task->task, task->profile, -1);
		is_refused = !prepared->rule->filter(prepared->self, candidate);
		placer_book(placer, candidate, &task->task, task->profile, +1);
	}
	return is_refused;
}

bool predecessor_has_returned(struct placer *placer, const struct task *task, struct plan *plan)
{
	const struct task_info *old =
		task_is_stand_in(task) ? state_task(placer->batch.round->state, task->replaces) : NULL;
	if (!old || old->task.desired != DESIRED_RUNNING || old->task.state == TASK_ORPHANED)
		return false;
	if (!task_has_ended(&old->task) && (!old->node || task_is_on_down_node(old)))
		return false;
	/* One that has ended meanwhile is judged by the restart policy, so a completed job is not run again. */
	*ARRAY_ADD(&plan->desires) =
		task_is_active(&old->task) && is_repelled(placer, old)
			? (struct desire){ .task = old->task.id,
					   .desired = DESIRED_SHUTDOWN,
					   .message = xasprintf("while its node %s was down, a task that it must avoid "
								"was placed near it",
								old->node->node.name) }
			: (struct desire){ .task = task->id, .desired = DESIRED_REMOVE };
	return true;
}

/* Returns NULL if it holds only reservations. */
static const char *what_it_holds(const struct task_info *task)
{
	const struct service_spec *spec = &task->profile->spec;
	if (task_writes_volume(task, NULL))
		return "volume";
	if (ports_have_host_port(&spec->ports))
		return "host port";
	return spec->exclusive_cpus > 0                                  ? "exclusive CPUs"
	       : spec->devices.count + spec->generic_resources.count > 0 ? "devices"
									 : NULL;
}

const struct task_info *predecessor_stuck(const struct task_info *task)
{
	ARRAY_EACH(each, &task->service->stuck) {
		const struct task_info *stuck = *each;
		if (stuck->task.slot == task->task.slot && stuck->task.pinned_node == task->task.pinned_node &&
		    !task_is_on_down_node(stuck) && what_it_holds(stuck))
			return stuck;
	}
	return NULL;
}

bool predecessor_bars_all_nodes(const struct task_info *stuck)
{
	return task_writes_volume(stuck, NULL);
}

char *predecessor_explain_wait(const struct task_info *stuck, const char *refusal)
{
	return text_shorten(xasprintf("the slot's last task cannot be killed, and holds its %s on %s until it exits or "
				      "that machine restarts%s%s",
				      what_it_holds(stuck), stuck->node->node.name, refusal ? "; " : "",
				      text_or(refusal, "")),
			    LONGEST_TASK_MESSAGE);
}

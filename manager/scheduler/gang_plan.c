#include "manager/scheduler/gang_plan.h"

#include "manager/scheduler/preempt.h"
#include "proto/base/text.h"

static void add_evictions(const struct gang_decision *decision, struct plan *plan)
{
	AUTO_FREE char *name = xasprintf("the gang %s", decision->gang.name);
	int32_t priority = service_profile(decision->gang.services.items[0])->spec.priority;
	ARRAY_EACH(victim, &decision->victims)
		ARRAY_PUSH(&plan->desires, preempt_desire(*victim, name, priority));
	/* The members share their service's message. */
	AUTO_ARRAY id_array nominated = { 0 };
	ARRAY_EACH(place, &decision->places) {
		*ARRAY_ADD(&plan->notes) = (struct task_note){ .id = place->task, .nominated_node = place->node };
		ARRAY_PUSH(&nominated, place->task);
	}
	id_array_make_set(&nominated);
	ARRAY_EACH(task, &decision->pending)
		if ((*task)->task.nominated_node != 0 && !id_set_has(&nominated, (*task)->task.id))
			ARRAY_ADD(&plan->notes)->id = (*task)->task.id;
}

/* Gives up the room that was held. A member in its restart delay keeps the message that tells of that. */
static bool clear_own_notes(const struct round *round, const struct gang_decision *decision, size_t most_notes,
			    struct plan *plan)
{
	ARRAY_EACH(each, &decision->pending) {
		const struct task *task = &(*each)->task;
		bool keeps_message = text_is_empty(task->message) || task->not_before_ms > round->wall_ms;
		if (task->nominated_node == 0 && keeps_message)
			continue;
		if (task->nominated_node == 0 && plan->notes.count >= most_notes)
			return false;
		ARRAY_ADD(&plan->notes)->id = task->id;
	}
	return true;
}

bool gang_add_to_plan(const struct round *round, struct gang_decision *decision, size_t most_notes, struct plan *plan)
{
	if (decision->verdict == GANG_STARTS) {
		ARRAY_EACH(place, &decision->places)
			ARRAY_PUSH(&plan->bindings, *place);
		array_clear(&decision->places);
	}
	if (decision->verdict == GANG_EVICTS)
		add_evictions(decision, plan);
	if (!decision->message)
		return true;
	ARRAY_EACH(each, &decision->gang.services) {
		const struct service_info *service = *each;
		if (service->waiting == 0 || (text_equal(service->service.waiting_message, decision->message) &&
					      service_waiting_reason(round->state, service) == decision->reason))
			continue;
		if (plan->notes.count >= most_notes && decision->verdict == GANG_WAITS)
			return false;
		*ARRAY_ADD(&plan->notes) = (struct task_note){ .id = service->service.id,
							       .message = xstrdup(decision->message),
							       .reason = (int)decision->reason };
	}
	return decision->verdict != GANG_WAITS || clear_own_notes(round, decision, most_notes, plan);
}

static bool goes_on_running(const struct round *round, const struct service_info *service)
{
	AUTO(gang_survey_clear) struct gang_survey gang;
	gang_survey(round->state, service, &gang);
	return gang_is_running(&gang) && !task_is_stopping(round, gang.leader);
}

void gang_release_others(const struct round *round, const struct service_info *nominee, struct plan *plan)
{
	AUTO_ARRAY id_array decided = { 0 };
	ARRAY_EACH(binding, &plan->bindings)
		ARRAY_PUSH(&decided, binding->task);
	ARRAY_EACH(note, &plan->notes)
		ARRAY_PUSH(&decided, note->id);
	id_array_make_set(&decided);
	TABLE_EACH(service, round->state->services) {
		if (service->nominated == 0 || !service->gang_key || services_share_gang(service, nominee) ||
		    goes_on_running(round, service))
			continue;
		SERVICE_TASKS_EACH(info, service) {
			const struct task *task = &info->task;
			if (task->state == TASK_PENDING && task->nominated_node != 0 && !id_set_has(&decided, task->id))
				ARRAY_ADD(&plan->notes)->id = task->id;
		}
	}
}

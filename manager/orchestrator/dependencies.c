#include "manager/orchestrator/dependencies.h"

#include "manager/orchestrator/slots.h"
#include "proto/placement/suitability.h"

uint32_t service_slots(const struct state *state, const struct service_info *service)
{
	uint32_t count = service->service.replicas;
	if (mode_is_global(service->service.mode))
		TABLE_EACH(node, state->nodes)
			count += node_suits(service_profile(service), &node->node);
	return count;
}

static bool meets(const struct task_info *info, enum dependency_condition condition)
{
	if (condition == ON_HEALTHY)
		return task_is_serving(info);
	return condition == ON_STARTED ? info->task.started_ms != 0
				       : info->task.state == TASK_COMPLETE && task_is_current(info);
}

static bool is_met(const struct state *state, const struct dependency *dependency)
{
	const struct service_info *other = state_service_named(state, dependency->service);
	if (!other)
		return true;
	AUTO(slots_clear) struct slots slots = slots_of(other);
	uint32_t met = 0;
	ARRAY_EACH(slot, &slots.all) {
		bool does = false;
		for (size_t i = 0; i < slot->count; i++)
			does |= meets(slot->tasks[i], dependency->condition);
		met += does;
	}
	return met >= MAX(service_slots(state, other), mode_is_global(other->service.mode));
}

const struct dependency *dependency_unmet(const struct state *state, const struct service_info *service)
{
	ARRAY_EACH(dependency, &service_profile(service)->spec.depends_on)
		if (!service->service.has_started && !is_met(state, dependency))
			return dependency;
	return NULL;
}

size_t dependency_records(const struct state *state, const struct service_info *service)
{
	size_t records = 0;
	ARRAY_EACH(dependency, &service_profile(service)->spec.depends_on) {
		const struct service_info *other = state_service_named(state, dependency->service);
		records += other && !service->service.has_started ? other->records : 0;
	}
	return records;
}

/* Gangs that compete for the same few resources, and the invariant that none is ever partly bound or evicted. */
#include "proto/base/text.h"
#include "tests/sim/sim.h"

enum { GANGS = 3, MOST_EACH = 2 };

/* Each is a stack whose services are one gang. The last has the higher priority. */
static const char *const stacks[GANGS] = { "gang0", "gang1", "gang2" };
static const char *const parts[] = { "a", "b" };

/* A gang as the last state that was checked had it. The feature's notes are one of these for each gang. */
struct gang_note {
	id_array pending, bound;
	uint32_t size, min;
	size_t nominated;
	bool is_on_one_node;
};

static char *any_service(struct sim *sim)
{
	const char *stack = stacks[sim_below(sim, GANGS)];
	return xasprintf("%s_%s", stack, parts[sim_below(sim, COUNT_OF(parts))]);
}

static void deploy_gang(struct sim *sim, struct server *through)
{
	size_t number = sim_below(sim, GANGS);
	bool has_min = sim_below(sim, 3) == 0, is_on_one_node = sim_below(sim, 4) == 0,
	     preempts = sim_below(sim, 3) > 0;
	AUTO_BUFFER struct buffer text = { 0 };
	buffer_add_text(&text, "services: {");
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		uint64_t replicas = 1 + sim_below(sim, MOST_EACH);
		buffer_printf(&text,
			      "%s: {runtime: process, command: [serve, v%d], deploy: {replicas: %" PRIu64
			      ", restart_policy: {delay: 100ms}, "
			      "update_config: {monitor: 1s}, resources: {reservations: {generic_resources: "
			      "[{discrete_resource_spec: "
			      "{kind: " GANG_RESOURCE
			      ", value: 1}}]}}}, x-paddock: {priority: %d, preempt: %s, gang: {name: g%s%s}}}, ",
			      parts[i], sim_below(sim, 6) == 0, replicas, number == GANGS - 1,
			      preempts ? "true" : "false", has_min ? ", min: 2" : "",
			      is_on_one_node ? ", within: node" : "");
	}
	buffer_add_text(&text, "}");
	SCOPED(services_put, put);
	operator_read_file(stacks[number], buffer_text(&text), &put);
	put.team = teams_any(sim, replica_state(through->replica));
	operator_submit(through, OP_SERVICES_PUT, &put);
}

static void scale_member(struct sim *sim, struct server *through)
{
	AUTO_FREE char *name = any_service(sim);
	operator_scale(through, name, sim_below(sim, MOST_EACH + 2));
}

static void restart_member(struct sim *sim, struct server *through)
{
	AUTO_FREE char *name = any_service(sim);
	operator_restart(through, name, 1);
}

static void remove_member(struct sim *sim, struct server *through)
{
	AUTO_FREE char *name = any_service(sim);
	operator_remove(through, OP_SERVICES_REMOVE, name);
}

/* It is worked out from the records here, and not by the code that is under test. */
static void take_note(const struct state *state, const char *stack, struct gang_note *note)
{
	note->pending.count = note->bound.count = 0;
	note->size = note->min = 0;
	TABLE_EACH(info, state->services) {
		const struct service *service = &info->service;
		if (service->removed || service->origin || !text_equal(service->stack, stack))
			continue;
		const struct gang *terms = service_current(service)->spec.gang;
		note->size += service->replicas;
		note->min = terms->min;
		note->is_on_one_node = terms->within != NULL;
		SERVICE_TASKS_EACH(task, info) {
			if (task->task.state == TASK_PENDING)
				ARRAY_PUSH(&note->pending, task->task.id);
			else if (task_is_active(&task->task) && !task_is_on_down_node(task))
				ARRAY_PUSH(&note->bound, task->task.id);
		}
	}
	note->min = note->min ?: note->size;
}

/* A plan comes first in its entry, so it was made for the gang as the note has it. */
static void check_entry(struct sim *sim, const struct state *state, const char *stack, const struct gang_note *before)
{
	size_t added = 0, gone = 0, evicted = 0, left = 0;
	AUTO_ARRAY id_array nodes = { 0 };
	ARRAY_EACH(id, &before->pending) {
		const struct task_info *task = state_task(state, *id);
		gone += !task;
		added += task && task->task.assigned_ms != 0;
		if (task && task->node)
			ARRAY_PUSH(&nodes, task->task.node);
	}
	ARRAY_EACH(id, &before->bound) {
		const struct task_info *task = state_task(state, *id);
		evicted += task && task->task.reason == REASON_PREEMPTED;
		left += task && task_is_active(&task->task);
		if (task && task->node && task_is_active(&task->task))
			ARRAY_PUSH(&nodes, task->task.node);
	}
	id_array_make_set(&nodes);
	if (added > 0 && before->bound.count + added + gone < before->min)
		SIM_BREAK(sim, "%s was bound in part at index %" PRIu64, stack, state->index);
	if (added > 0 && before->is_on_one_node && nodes.count > 1)
		SIM_BREAK(sim, "%s was bound outside its domain at index %" PRIu64, stack, state->index);
	if (evicted > 0 && left > 0)
		SIM_BREAK(sim, "%s was evicted in part at index %" PRIu64, stack, state->index);
	sim->report.gangs_started += added > 1 && before->bound.count == 0;
	sim->report.gangs_evicted += evicted > 1;
}

/*
 * A running gang's spare members are nominated like any tasks, and stay so for one round if the gang then stops. So two
 * holders are a fault only in an entry that nominates for one of them.
 */
static void check(struct sim *sim, const struct state *state)
{
	size_t holders = 0;
	bool has_nominated = false;
	for (size_t i = 0; i < GANGS; i++) {
		struct gang_note *note = (struct gang_note *)sim->notes[FEATURE_GANGS] + i;
		if (sim_is_next_state(sim, state))
			check_entry(sim, state, stacks[i], note);
		take_note(state, stacks[i], note);
		size_t nominated = 0;
		ARRAY_EACH(id, &note->pending)
			nominated += state_task(state, *id)->task.nominated_node != 0;
		bool holds = nominated > 1 && note->bound.count == 0;
		holders += holds;
		has_nominated |= holds && nominated > note->nominated;
		note->nominated = nominated;
	}
	if (holders > 1 && has_nominated && sim_is_next_state(sim, state))
		SIM_BREAK(sim, "room is held for two gangs at index %" PRIu64, state->index);
}

/* Each gang runs with enough members, or has none and would not fit in what is free. */
static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	uint32_t free_in_all = 0, free_on_one = 0;
	TABLE_EACH(node, state->nodes) {
		uint32_t free = GANG_ROOM - allocations_resource_held(&node->allocated, GANG_RESOURCE);
		free_in_all += free;
		free_on_one = MAX(free_on_one, free);
	}
	bool is_outranked = false, is_right = true;
	for (size_t i = GANGS; is_right && i-- > 0;) {
		struct gang_note note = { 0 };
		take_note(state, stacks[i], &note);
		bool fits = note.size >= note.min && note.min <= (note.is_on_one_node ? free_on_one : free_in_all);
		if (note.bound.count > 0 ? note.bound.count < note.min : note.size > 0 && fits && !is_outranked)
			is_right = error_set(why, false, "%s runs %zu tasks, and needs %u", stacks[i], note.bound.count,
					     note.min);
		is_outranked |= i == GANGS - 1 && note.pending.count > 0;
		array_clear(&note.pending);
		array_clear(&note.bound);
	}
	return is_right;
}

static void clear_notes(void *notes)
{
	for (struct gang_note *note = notes; note < (struct gang_note *)notes + GANGS; note++) {
		array_clear(&note->pending);
		array_clear(&note->bound);
	}
}

static const struct workload_change changes[] = {
	{ 900, deploy_gang }, { 3000, scale_member }, { 4000, restart_member }, { 8000, remove_member }, { 0 },
};

const struct feature gangs_feature = { .changes = changes,
				       .notes_size = GANGS * sizeof(struct gang_note),
				       .clear_notes = clear_notes,
				       .check = check,
				       .has_converged = has_converged };

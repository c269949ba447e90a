/*
 * Small tasks that leave room scattered, a large one that waits for it, and an operator who runs `service make-room`.
 * The invariant is that a moved task is not stopped before its successor has run.
 */
#include "manager/scheduler/make_room.h"
#include "manager/scheduler/rebalance.h"
#include "tests/sim/sim.h"

#define SMALL "room_small"
#define LARGE "room_large"

static void deploy(struct sim *sim, struct server *through, const char *name, uint64_t replicas, unsigned bays,
		   bool is_gang)
{
	AUTO_FREE char *text = xasprintf(
		"services: {%s: {runtime: process, command: [serve], deploy: {replicas: %" PRIu64
		", restart_policy: {delay: 100ms}, update_config: {monitor: 200ms}, resources: {reservations: "
		"{generic_resources: [{discrete_resource_spec: {kind: " ROOM_RESOURCE ", value: %u}}]}}}, "
		"x-paddock: {packing: spread, gang: %s}}}",
		name, replicas, bays, is_gang ? "true" : "false");
	SCOPED(services_put, put);
	operator_read_file("room", text, &put);
	put.team = bays > 1 && sim_below(sim, 4) == 0 ? teams_any(sim, replica_state(through->replica))
						      : xstrdup(TEAM_NONE);
	operator_submit(through, OP_SERVICES_PUT, &put);
}

/* Puts a small task on each node, and then asks for a whole node. Once that is had, it starts over. */
static void scatter(struct sim *sim, struct server *through)
{
	const struct state *state = replica_state(through->replica);
	const struct service_info *small = state_service_named(state, SMALL),
				  *large = state_service_named(state, LARGE);
	uint32_t nodes = 0;
	TABLE_EACH(node, state->nodes)
		nodes += node_takes_tasks(&node->node);
	if (small && large && large->serving > 0) {
		operator_submit(through, OP_SERVICES_REMOVE, &(struct removal){ { (char *[]){ SMALL, LARGE }, 2 } });
	} else if (nodes > 1 && (!small || small->service.replicas != nodes)) {
		deploy(sim, through, "small", nodes, 1, false);
	} else if (small && small->waiting == 0 && !large) {
		deploy(sim, through, "large", 1, ROOM_A_NODE, sim_below(sim, 3) == 0);
	}
}

static void remove_either(struct sim *sim, struct server *through)
{
	operator_remove(through, OP_SERVICES_REMOVE, sim_below(sim, 2) ? SMALL : LARGE);
}

/* A search that finds no moves uses up its whole budget, which would make the seeds slow. */
static bool moves_may_help(const struct state *state, const struct service_info *large)
{
	const struct service_info *small = state_service_named(state, SMALL);
	if (!small || service_is_moving(small) || small->serving < small->service.replicas ||
	    large->waiting == large->nominated || large->service.waiting_reason != REASON_NONE)
		return false;
	unsigned half_full = 0;
	TABLE_EACH(node, state->nodes)
		half_full += node_takes_tasks(&node->node) &&
			     allocations_resource_held(&node->allocated, ROOM_RESOURCE) == 1;
	return half_full > 1;
}

/* It plans from a state that may be out of date, as a follower's is. */
static void make_room(struct sim *sim, struct server *through)
{
	const struct state *state = replica_state(through->replica);
	const struct service_info *large = state_service_named(state, LARGE);
	SCOPED(room_plan, plan);
	if (large && moves_may_help(state, large) &&
	    make_room_plan(state, large, sim->now_ms, &plan, &(struct error){ 0 }) == 0 && plan.moves.count > 0)
		operator_submit(through, OP_MAKE_ROOM, &plan);
}

static void check(struct sim *sim, const struct state *state)
{
	const struct service_info *small = state_service_named(state, SMALL),
				  *large = state_service_named(state, LARGE);
	for (const struct task_info *task = small ? small->tasks : NULL; task; task = task->next_in_service)
		if (task->task.moves_to != 0)
			slot_invariants_expect_successor(sim, task);
	for (size_t i = 0; large && i < large->service.room_made_for.count; i++) {
		const struct task_info *task = state_task(state, large->service.room_made_for.items[i]);
		sim->report.room_made |= task && task->node;
	}
}

/* No move and no hold is left over, and no task waits that would fit. */
static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	uint32_t free_in_all = 0, free_nodes = 0;
	TABLE_EACH(node, state->nodes) {
		uint32_t held = allocations_resource_held(&node->allocated, ROOM_RESOURCE);
		free_in_all += ROOM_A_NODE - held;
		free_nodes += held == 0;
	}
	const struct service_info *small = state_service_named(state, SMALL),
				  *large = state_service_named(state, LARGE);
	if (small && (service_is_moving(small) || (small->waiting > 0 && free_in_all > 0)))
		return error_set(why, false, SMALL " still moves, or waits beside free room");
	if (large && large->waiting > 0 && (large->nominated > 0 || free_nodes > 0))
		return error_set(why, false, LARGE " still has room held, or waits beside a free node");
	return true;
}

static const struct workload_change changes[] = {
	{ 150, scatter }, { 150, make_room }, { 8000, remove_either }, { 0 }
};

const struct feature room_feature = { .changes = changes, .check = check, .has_converged = has_converged };

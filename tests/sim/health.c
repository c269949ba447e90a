/*
 * A service with a health check, some of whose versions never pass it. No task gives way to a successor that has yet to
 * pass, and a service that depends on it does not start before it is healthy.
 */
#include "proto/base/text.h"
#include "tests/sim/sim.h"

#define WEB "checked_web"
#define APP "checked_app"
enum { REPLICAS = 2 };

struct notes {
	uint64_t held_back; /* the id of APP, while it must wait */
};

static void deploy_version(struct server *through, const char *command, const char *failure_action)
{
	operator_deploy(through, "checked",
			"services: {web: {runtime: process, command: [%s], healthcheck: {test: [CMD, check]}, "
			"deploy: {replicas: %d, restart_policy: {delay: 100ms}, rollback_config: {order: start-first}, "
			"update_config: {order: start-first, monitor: 200ms, failure_action: %s}}}, "
			"app: {" PROCESS ", depends_on: {web: {condition: service_healthy}}, deploy: {" QUICKLY "}}}",
			command, REPLICAS, failure_action);
}

static void deploy(struct sim *sim, struct server *through)
{
	static const char *const commands[] = { "serve, v1", "serve, v2", SICK_COMMAND };
	const char *command = SIM_PICK(sim, commands);
	deploy_version(through, command, sim_below(sim, 2) == 0 ? "pause" : "rollback");
}

static void remove_stack(struct sim *sim, struct server *through)
{
	operator_remove(through, OP_STACKS_REMOVE, "checked");
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_HEALTH];
	const struct service_info *web = state_service_named(state, WEB), *app = state_service_named(state, APP);
	if (sim_is_next_state(sim, state) && app && app->service.id == notes->held_back && app->tasks)
		SIM_BREAK(sim, APP " started before " WEB " was healthy, at index %" PRIu64, state->index);
	unsigned healthy = 0;
	for (const struct task_info *info = web ? web->tasks : NULL; info; info = info->next_in_service) {
		slot_invariants_expect_successor(sim, info);
		healthy += info->task.state == TASK_RUNNING;
		sim->report.unhealthy_tasks |= info->task.health && !info->task.health->passed;
	}
	notes->held_back = app && !app->tasks && !app->service.has_started && healthy < REPLICAS ? app->service.id : 0;
}

static void calm(struct sim *sim, struct server *leader)
{
	const struct service_info *web = state_service_named(replica_state(leader->replica), WEB);
	if (web && text_equal(service_current(&web->service)->spec.command.items[0], SICK_COMMAND))
		deploy_version(leader, "serve, v1", "pause");
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	return workload_service_runs(state, WEB, why) && workload_service_runs(state, APP, why);
}

static const struct workload_change changes[] = { { 2500, deploy }, { 12000, remove_stack }, { 0 } };

const struct feature health_feature = { .changes = changes,
					.notes_size = sizeof(struct notes),
					.check = check,
					.calm = calm,
					.has_converged = has_converged };

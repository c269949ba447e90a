#include "manager/metrics/monitor.h"

#include "manager/metrics/census.h"
#include "manager/peers/contact.h"
#include "proto/base/clock.h"

/* A leader answers five times a second, so this much silence means that it is gone. */
enum { LEADER_SILENT_AFTER_MS = 2 * ELECTION_TIMEOUT_MS };

static bool has_state(const struct manager *manager)
{
	return manager->state && manager->state->cluster.id != 0;
}

static bool has_leader(const struct manager *manager)
{
	return manager_status(manager).leader != 0 && contact_leaderless_ms(manager) < LEADER_SILENT_AFTER_MS;
}

static const char *find_trouble(void *data)
{
	const struct manager *manager = data;
	if (manager->id != 0 && !manager->replica)
		return "this manager is loading the cluster's state from its disk";
	if (!has_state(manager))
		return "this manager does not have the cluster's state yet";
	if (!has_leader(manager))
		return "no leader answers this manager";
	if (consensus_short_of_space(replica_consensus(manager->replica)) == manager->id)
		return "this manager's disk is nearly full, so new work is refused";
	return NULL;
}

static void write_raft(const struct manager *manager, struct metrics *metrics)
{
	struct consensus_status status = manager_status(manager);
	metrics_gauge(metrics, "paddock_raft_term", "The Raft term.", (double)status.term);
	metrics_gauge(metrics, "paddock_raft_is_leader", "1 if this manager leads.", status.leads);
	metrics_gauge(metrics, "paddock_raft_has_leader", "1 if this manager leads, or a leader answers it.",
		      has_leader(manager));
	metrics_gauge(metrics, "paddock_raft_commit_index", "The last entry that this manager knows to be committed.",
		      (double)status.commit_index);
	metrics_histogram(metrics, "paddock_raft_commit_duration_seconds",
			  "From proposing an entry to its commit, on the leader.", &manager->monitor->raft.commit);
	metrics_histogram(metrics, "paddock_raft_sync_duration_seconds",
			  "From handing entries to the disk to their being durable.", &manager->monitor->raft.sync);
}

static void write_metrics(void *data, struct metrics *metrics)
{
	const struct manager *manager = data;
	if (!manager->replica)
		return;
	write_raft(manager, metrics);
	metrics_histogram(metrics, "paddock_scheduling_duration_seconds",
			  "From when a task may start to the choice of its node, on the leader.",
			  &manager->monitor->scheduling);
	if (has_state(manager))
		census_write(manager->state, &manager->monitor->waits, clock_wall_ms(), metrics);
}

static double now_s(void)
{
	return (double)uv_hrtime() / 1e9;
}

int monitor_start(struct manager *manager, const char *address, struct error *err)
{
	manager->monitor = NEW(struct monitor);
	manager->monitor->raft.now_s = now_s;
	return metrics_serve(manager->loop, address, &(struct metrics_source){ manager, write_metrics, find_trouble },
			     err);
}

/* This measures the plan and not its `apply`, since every manager runs that, and replays it at each start. */
void monitor_note_plan(struct monitor *monitor, const struct state *state, const struct plan *plan)
{
	uint64_t wall_ms = clock_wall_ms();
	ARRAY_EACH(binding, &plan->bindings) {
		const struct task *task = &state_task(state, binding->task)->task;
		uint64_t due_ms = MAX(task->created_ms, task->not_before_ms);
		histogram_add(&monitor->scheduling, (double)(wall_ms - MIN(due_ms, wall_ms)) / 1e3);
	}
}

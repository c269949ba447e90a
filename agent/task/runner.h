/* The tasks of this node: brings them in line with the assignments, whether or not a manager answers. */
#pragma once

#include "agent/base/step.h"
#include "agent/isolate/cgroups.h"
#include "agent/isolate/cookies.h"
#include "agent/net/net.h"
#include "agent/task/lifecycle.h"
#include "proto/base/cpuset.h"

struct runner {
	uv_loop_t *loop;
	const char *data_dir;
	const char *node_name;
	const struct node_description *description;
	const struct cgroups *cgroups;
	const struct driver *drivers[DRIVER_KINDS];
	/* The step function of a task's health check. It is called at every step, until the task is freed. */
	uint64_t (*check_health)(struct runner *runner, struct local_task *task);
	struct net *net;
	char *shim_program;
	char *boot_id;
	struct agent_records records; /* without its tasks, which are these: */
	struct local_task *tasks;
	struct job *jobs;

	bool must_save;
	bool machine_has_changed, groups_have_changed;
	hwloc_bitmap_t pool, own_cpus;
	struct cookies cookies;
	uint64_t repairs; /* of drift in cgroups and affinity */
};

/* The members up to `net` must be set. Adopts the tasks of earlier runs. */
int runner_open(struct runner *runner, struct error *err);
/* Returns false, and does nothing, if the assignments are older than some that were seen. */
bool runner_assign(struct runner *runner, struct assignments *assignments);
/* Call it after every round of events. Returns within how many ms to call it again, or AWAKE_NEVER. */
uint64_t runner_step(struct runner *runner);
/* Puts right whatever has drifted. */
void runner_repair(struct runner *runner);
/* Adds the statuses that were not reported yet, or all of them. */
void runner_report(struct runner *runner, bool all, struct node_report *report);
void runner_stop_all(struct runner *runner);
bool runner_is_idle(const struct runner *runner);

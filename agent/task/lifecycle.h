/* One task on this node: following its shim, whoever started it, until nothing of it is left. */
#pragma once

#include <uv.h>

#include "agent/base/watch.h"
#include "agent/isolate/tree.h"
#include "agent/launch/driver.h"
#include "agent/shim/contract.h"
#include "agent/task/records.h"
#include "proto/base/table.h"
#include "proto/messages/messages.h"

enum task_phase {
	PHASE_QUEUED,     /* to be started */
	PHASE_FINDING,    /* a shim of an earlier run lives, and has yet to say which process it is */
	PHASE_SUPERVISED, /* by a shim that we watch */
	PHASE_CLEARING,   /* the shim is gone; its leftovers are being killed */
	PHASE_ENDED,
};

struct local_task {
	struct task_record record;
	const struct driver *driver;
	const char *data_dir;
	char *directory;
	char *image; /* a container's digest */
	enum task_phase phase;
	struct task_launch *launch; /* while queued */
	struct task_status status;  /* as the cluster should know it */
	struct task_status ending;  /* becomes the status once nothing is left */
	struct shim_status shim;
	struct watch *shim_watch, *start_watch;
	struct health_check *check; /* settled; NULL if it has none */
	struct checker *checker;
	id_array exec_shims; /* the shims of its health check and execs */
	char *unhealthy;     /* why it is being stopped, if that is why */
	bool is_prepared;    /* its image and volumes are there, if it has any */
	bool is_recorded;
	bool is_reported;
	bool stop_wanted;
	bool is_leaving;          /* to be stopped once it is out of its networks' rules and names */
	bool is_forgotten;        /* by the cluster */
	bool needs_cpuset_update; /* the pool moved while it was starting */
	bool is_changing_group;   /* between cookie groups */
	bool has_failed_repair;   /* and has said so */
	UT_hash_handle hh;
};

struct local_task *local_task_new(const char *data_dir, const struct task_record *record);
/* It must have ended, or never have started. Removes its directory too. */
void local_task_free(struct local_task *task);

/* For a shim that we just started. */
void local_task_watch(struct local_task *task, uv_loop_t *loop, pid_t shim, int started_fd);
/* For a task of an earlier run. Returns false if it never started, so that it may yet. */
bool local_task_adopt(struct local_task *task, const struct driver *const drivers[DRIVER_KINDS], uv_loop_t *loop,
		      const char *boot_id);
/* For a task without a shim. */
void local_task_end(struct local_task *task, int state, const char *message);
void local_task_stop(struct local_task *task);
/* Its process has started, and has not been seen to end. */
bool local_task_is_up(const struct local_task *task);
/* Does what no event announces. Returns whether it should be called again soon. */
bool local_task_poll(struct local_task *task, uv_loop_t *loop);
/* Its shim's descendants, and whatever else is in its cgroup. `all` is read when it is first needed. */
process_array local_task_processes(const struct local_task *task, process_array *all);
thread_array local_task_threads(const struct local_task *task, process_array *all);

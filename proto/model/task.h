/* Tasks: one attempt to run one slot of a service. A task never moves and never runs twice. */
#pragma once

#include "proto/model/event.h"
#include "proto/model/health.h"
#include "proto/model/holdings.h"
#include "proto/model/image.h"
#include "proto/model/network.h"
#include "proto/model/qos.h"
#include "proto/model/size.h"

/* A task's state and its desired state only ever rise. The gaps leave room for later states. */
enum task_state {
	TASK_PENDING = 0,
	TASK_ASSIGNED = 10,
	TASK_PREPARING = 20, /* its image is being fetched */
	TASK_STARTING = 40,  /* its process runs, and has yet to pass its health check */
	TASK_RUNNING = 50,
	TASK_COMPLETE = 60, /* exit 0 */
	TASK_SHUTDOWN = 70, /* stopped on request */
	TASK_FAILED = 80,
	TASK_REJECTED = 90, /* could not be started */
	TASK_ORPHANED = 100 /* lost with its node, through no fault of its own */
};
enum desired_state {
	DESIRED_RUNNING = 0,
	DESIRED_SHUTDOWN = 10, /* stop, and keep the record */
	DESIRED_REMOVE = 20,   /* stop, then forget */
};
extern const struct enum_name task_state_names[], desired_state_names[];

#define NO_EXIT_CODE (-1)
/* Messages are cut to this length, as they quote users' text and a plan may carry thousands. */
#define LONGEST_TASK_MESSAGE 600

/* The code that goes with a task's message. The managers act on the code, and never on the words. */
enum task_reason {
	REASON_NONE,
	REASON_NEVER_FITS,    /* it waits, and asks for more than any node has in all */
	REASON_STOPPED_FIRST, /* it had to stop before its successor could start */
	REASON_NODE_DOWN,     /* its slot went to another task while its node was down */
	/* These two are faults. */
	REASON_UNHEALTHY, /* it has failed its health check, and is being stopped */
	REASON_STUCK,     /* it cannot be killed */
	/* These only inform. */
	REASON_EVICTED,       /* its node no longer suits it */
	REASON_PREEMPTED,     /* it made room for a task of higher priority */
	REASON_OUT_OF_MEMORY, /* the kernel killed a process of it */
	REASON_PULL_FAILED,   /* its image could not be fetched */
	REASON_OVER_QUOTA,    /* it waits, since it would take its team past its quota */
	REASON_GANG_STOPPED,  /* its gang could not go on as it was */
};
extern const struct enum_name task_reason_names[];

/*
 * There are millions of these, so each byte counts (see "A task costs" in docs/architecture.md). What walks over many
 * tasks read comes first.
 */
struct task {
	uint64_t id;
	uint64_t pinned_node; /* a global service's slot */
	uint32_t slot;        /* 0 in a global service */
	uint32_t version;
	int desired;
	int state;
	int fault;        /* REASON_UNHEALTHY or REASON_STUCK, as its agent said; it only rises */
	bool is_outgoing; /* it has a successor, or is stopping for one */
	uint64_t node;
	struct holdings *held; /* NULL if it holds nothing; read it through task_held() */
	uint64_t service;
	uint32_t run; /* of a scheduled job */
	int reason;   /* enum task_reason, for its message; read it through task_reason() */
	char *message;
	struct cookie_status *cookie; /* as its agent last said */
	struct health_status *health; /* as its agent last said */
	uint64_t nominated_node;      /* while it is pending: the node on which room is held for it */
	id_array victims;             /* the tasks that must end before it gets that room */
	uint32_t pid;
	int32_t exit_code;
	uint64_t created_ms;
	uint64_t assigned_ms;
	uint64_t started_ms;
	uint64_t ready_ms;      /* when it came to be running */
	uint64_t stop_asked_ms; /* when it was told to stop */
	uint64_t ended_ms;
	/* The restart back-off, which a slot hands from one task to the next. */
	uint64_t not_before_ms;
	uint32_t streak;             /* tasks in a row that ended soon after their start */
	uint32_t attempts;           /* restarts that count towards max_attempts */
	ARRAY(uint64_t) attempts_ms; /* their times, if the policy has a window */
	/* An update, a drain or a rebalance puts a successor in its slot. */
	uint64_t replaces;            /* the task that it is the successor of */
	uint64_t left_node;           /* the node of the task that it replaces, unless that node was down */
	uint64_t moves_to;            /* the node that a rebalance has chosen, for it or its successor */
	uint64_t restart_asked_ms;    /* when `task restart` asked for a successor; 0 again if that one failed */
	task_event_array events;      /* only those that do not follow from the times above */
	task_address_array addresses; /* held from its binding to its end */
	struct image_fetch *fetch;    /* of its successor's image, which a stop-first update waits for */
};

/* What an agent says of a task. */
struct task_status {
	uint64_t id;
	int state;
	char *message;
	uint32_t pid;
	int32_t exit_code;
	struct cookie_status *cookie;
	struct health_status *health;
	char *image_digest;  /* while it is preparing: the digest that its node resolved the tag to */
	int fault;           /* REASON_UNHEALTHY or REASON_STUCK, before it has ended */
	int reason;          /* for the message that it ended with */
	char *image_warning; /* why that digest is one that the node had, and not the registry's */
	struct image_fetch *fetch;
	struct shrink_answer *shrink;
	char *start_warning; /* about its mounts, once it has started */
};

extern const struct schema task_schema, task_status_schema;

static inline bool task_state_is_final(int state)
{
	return state > TASK_RUNNING;
}

static inline bool task_has_ended(const struct task *task)
{
	return task_state_is_final(task->state);
}

/* Whether it is meant to run and has not ended. */
static inline bool task_is_active(const struct task *task)
{
	return task->desired == DESIRED_RUNNING && !task_has_ended(task);
}

/* Whether its reservations, CPUs and ports are taken: it is on a node, and has not been seen to end. */
static inline bool task_holds(const struct task *task)
{
	return task->state >= TASK_ASSIGNED && !task_has_ended(task);
}

/* Whether it is active and not about to give way to a successor. Spread and affinity count these tasks. */
static inline bool task_is_staying(const struct task *task)
{
	return task_is_active(task) && !task->is_outgoing;
}

/* Whether it is meant to run, is running, and has no fault. Its node may be down. */
static inline bool task_is_in_rotation(const struct task *task)
{
	return task->state == TASK_RUNNING && task->desired == DESIRED_RUNNING && task->fault == REASON_NONE;
}

/* Whether it has yet to end, and its agent cannot kill it. */
static inline bool task_is_stuck(const struct task *task)
{
	return task->fault == REASON_STUCK && task_holds(task);
}

static inline bool task_has_failed(const struct task *task)
{
	return task->state == TASK_FAILED || task->state == TASK_REJECTED;
}

/* Whether the task's latest change was only a step of its start, which is the one change that placement cannot see. */
bool task_has_only_started(const struct task *task);
const struct holdings *task_held(const struct task *task);
/* Takes over what `held` owns. */
void task_take_holdings(struct task *task, struct holdings *held);
void task_add_event(struct task *task, uint64_t time_ms, const char *format, ...) PRINTF_LIKE(3, 4);

/*
 * Core-scheduling cookies. A cookie cannot be set by number, only copied from a live thread, and the kernel reuses both
 * numbers and pids. So nothing is remembered: each call asks the kernel anew.
 *
 * A group's cookie is taken only from its tasks' anchors, which are their shims. A task can replace its own cookie, and
 * under a root agent it cannot touch its shim's.
 */
#pragma once

#include "agent/isolate/tree.h"
#include "proto/model/qos.h"

/* The calls return 0 or -errno. A tid of 0 is the calling thread. */
struct cookie_kernel {
	int (*get)(pid_t tid, uint64_t *ret);
	int (*create)(void);
	int (*take_from)(pid_t tid);
	int (*give_to)(pid_t tid);
	bool (*is_alive)(struct thread thread);
	/* In a thread that ends with it, so that the caller's own cookie stays 0. */
	int (*run_in_thread)(void (*work)(void *data), void *data);
};
extern const struct cookie_kernel linux_cookies;

enum cookie_operation { OPERATION_READ, OPERATION_CREATE, OPERATION_COPY, OPERATION_CLEAR, OPERATIONS };
enum cookie_outcome { OUTCOME_DONE, OUTCOME_GONE, OUTCOME_FAILED, OUTCOMES };

struct cookies {
	const struct cookie_kernel *kernel;
	uint64_t operations[OPERATIONS][OUTCOMES];
	uint64_t repairs; /* threads that were found with the wrong one, though nothing had been ordered */
};

/* One task. */
struct cookie_member {
	const struct effective_qos *qos;
	struct thread anchor;
	thread_array threads;
	bool is_changing_group; /* its orders have changed, so what it holds is its last group's */
	/* Results. */
	uint64_t cookie;
	int error;
};
typedef ARRAY(struct cookie_member) cookie_member_array;

/* Also gives up a cookie that this process was started with. */
enum cookie_support cookies_probe(const struct cookie_kernel *kernel, bool has_siblings);
/* Returns whether it changed any thread's. A task may have forked meanwhile, so call it again with its threads of now.
 */
bool cookies_reconcile(struct cookies *cookies, cookie_member_array *members);
/* Runs `work` in a thread that holds the group's cookie, which whatever it starts inherits. Reads no `threads`. */
int cookies_run_in_group(struct cookies *cookies, cookie_member_array *members, const struct cookie_group *group,
			 void (*work)(void *data), void *data, uint64_t *ret_cookie);

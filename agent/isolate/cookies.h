/*
 * Core-scheduling cookies. The kernel lets threads share a core only if they have the same cookie. A cookie cannot be
 * set by number, only copied from a live thread, and the kernel reuses both cookie numbers and pids. So we remember
 * nothing, and each call asks the kernel again.
 *
 * A group's cookie is copied only from the anchors of its tasks, which are their shims. A task can replace its own
 * cookie, but under a root agent it cannot change its shim's.
 */
#pragma once

#include "agent/isolate/tree.h"
#include "proto/model/qos.h"

/* The kernel's operations, which tests replace. They return 0 or -errno. A tid of 0 is the calling thread. */
struct cookie_kernel {
	int (*get)(pid_t tid, uint64_t *ret);
	int (*create)(void);
	int (*take_from)(pid_t tid);
	int (*give_to)(pid_t tid);
	bool (*is_alive)(struct thread thread);
	/* Runs `work` in a temporary thread and waits for it, so that the caller's own cookie stays 0. */
	int (*run_in_thread)(void (*work)(void *data), void *data);
};
extern const struct cookie_kernel linux_cookies;

enum cookie_operation { OPERATION_READ, OPERATION_CREATE, OPERATION_COPY, OPERATION_CLEAR, OPERATIONS };
enum cookie_outcome { OUTCOME_DONE, OUTCOME_GONE, OUTCOME_FAILED, OUTCOMES };

struct cookies {
	const struct cookie_kernel *kernel;
	uint64_t operations[OPERATIONS][OUTCOMES];
	uint64_t repairs; /* threads found with a wrong cookie although their group had not changed */
};

/* One task, as the cookie code sees it. */
struct cookie_member {
	const struct effective_qos *qos;
	struct thread anchor;
	thread_array threads;
	bool is_changing_group; /* it may still hold the cookie of its previous group */
	/* Results. */
	uint64_t cookie;
	int error;
};
typedef ARRAY(struct cookie_member) cookie_member_array;

/* Finds out whether the kernel supports cookies. It also drops any cookie that this process inherited. */
enum cookie_support cookies_probe(const struct cookie_kernel *kernel, bool has_siblings);
/*
 * Gives every thread its group's cookie, and returns whether it changed any. If so, a task may have forked meanwhile,
 * so list the threads and call it again.
 */
bool cookies_reconcile(struct cookies *cookies, cookie_member_array *members);
/*
 * Runs `work` in a thread that holds the group's cookie, so that the processes it starts inherit the cookie. The
 * members' `threads` need not be filled in.
 */
int cookies_run_in_group(struct cookies *cookies, cookie_member_array *members, const struct cookie_group *group,
			 void (*work)(void *data), void *data, uint64_t *ret_cookie);

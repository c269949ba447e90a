/* The real kernel's cookie operations: prctl(PR_SCHED_CORE), on one thread at a time. */
#include <pthread.h>

#include <sys/prctl.h>

#include "agent/isolate/cookies.h"

static int sched_core(int operation, pid_t tid, uint64_t *cookie)
{
	return prctl(PR_SCHED_CORE, (unsigned long)operation, (unsigned long)tid,
		     (unsigned long)PR_SCHED_CORE_SCOPE_THREAD, cookie) < 0
		       ? -errno
		       : 0;
}

static int get(pid_t tid, uint64_t *ret)
{
	return sched_core(PR_SCHED_CORE_GET, tid, ret);
}

static int create(void)
{
	return sched_core(PR_SCHED_CORE_CREATE, 0, NULL);
}

static int take_from(pid_t tid)
{
	return sched_core(PR_SCHED_CORE_SHARE_FROM, tid, NULL);
}

static int give_to(pid_t tid)
{
	return sched_core(PR_SCHED_CORE_SHARE_TO, tid, NULL);
}

struct thread_call {
	void (*work)(void *data);
	void *data;
};

static void *run_call(void *thread_call)
{
	((struct thread_call *)thread_call)->work(((struct thread_call *)thread_call)->data);
	return NULL;
}

static int run_in_thread(void (*work)(void *data), void *data)
{
	pthread_t thread;
	struct thread_call thread_call = { work, data };
	int r = pthread_create(&thread, NULL, run_call, &thread_call);
	return -(r ?: pthread_join(thread, NULL));
}

const struct cookie_kernel linux_cookies = { .get = get,
					     .create = create,
					     .take_from = take_from,
					     .give_to = give_to,
					     .is_alive = thread_is_alive,
					     .run_in_thread = run_in_thread };

/*
 * Slow work, such as pulling an image, each piece in a thread of its own. Tasks that need the same job find it by its
 * key and share it.
 */
#pragma once

#include <stdatomic.h>

#include "proto/base/table.h"
#include "proto/messages/messages.h"

struct job {
	char *key;
	int (*work)(struct job *job);
	/* The inputs. They are copies, which the thread may read at any time. */
	char *data_dir;
	uint64_t task;
	struct service_spec spec;
	/* The results. Read them only once `has_finished` is set. */
	int code;
	struct error err;
	char *digest;
	bool has_finished;
	atomic_bool has_returned;
	UT_hash_handle hh;
};

/*
 * Returns the job with the key of `wanted` if it has finished, and else NULL. If there is no such job and few enough
 * are running, it starts a copy of `wanted`.
 */
const struct job *job_await(struct job **jobs, const struct job *wanted);
/*
 * Call this before each round of `job_await` calls. A job whose thread has returned counts as finished for exactly one
 * round, so that every task that waits for it sees it, and is then freed.
 */
void jobs_step(struct job **jobs);

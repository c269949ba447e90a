/* Slow work, each piece in a thread of its own. Tasks that need the same piece find it by its key, and share it. */
#pragma once

#include <stdatomic.h>

#include "proto/base/table.h"
#include "proto/messages/messages.h"

struct job {
	char *key;
	int (*work)(struct job *job);
	/* The thread's own copies. */
	char *data_dir;
	uint64_t task;
	struct service_spec spec;
	/* Its results, to be read once it has finished. */
	int code;
	struct error err;
	char *digest;
	bool has_finished;
	atomic_bool has_returned;
	UT_hash_handle hh;
};

/* Returns the chore with the key of `wanted`, if it has finished. If there is none, starts a copy of `wanted`. */
const struct job *job_await(struct job **jobs, const struct job *wanted);
/* Frees those that the last round has seen finished, and marks others for this one. Call it before each round. */
void jobs_step(struct job **jobs);

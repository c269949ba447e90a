#include "agent/launch/jobs.h"

#include <pthread.h>

enum { MOST_JOBS = 8 };

static void *run(void *data)
{
	struct job *job = data;
	job->code = job->work(job);
	job->has_returned = true;
	return NULL;
}

const struct job *job_await(struct job **jobs, const struct job *wanted)
{
	struct job *job;
	HASH_FIND_STR(*jobs, wanted->key, job);
	if (job || HASH_COUNT(*jobs) >= MOST_JOBS)
		return job && job->has_finished ? job : NULL;
	job = NEW(struct job);
	*job = (struct job){ .key = xstrdup(wanted->key),
			     .work = wanted->work,
			     .data_dir = xstrdup(wanted->data_dir),
			     .task = wanted->task };
	schema_copy(&service_spec_schema, &job->spec, &wanted->spec);
	HASH_ADD_KEYPTR(hh, *jobs, job->key, strlen(job->key), job);
	/* Use a thread of its own. In libuv's pool, a pull would hold up name lookups and the agent's exit. */
	pthread_t thread;
	if (pthread_create(&thread, NULL, run, job) == 0) {
		pthread_detach(thread);
	} else {
		job->code = error_set(&job->err, -EAGAIN, "cannot start a thread");
		job->has_returned = true;
	}
	return NULL;
}

void jobs_step(struct job **jobs)
{
	TABLE_EACH(job, *jobs) {
		if (!job->has_finished) {
			job->has_finished = job->has_returned;
			continue;
		}
		TABLE_DELETE(*jobs, job);
		schema_clear(&service_spec_schema, &job->spec);
		free(job->key);
		free(job->data_dir);
		free(job->digest);
		free(job);
	}
}

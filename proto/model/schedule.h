/* Jobs that run on a schedule: the setting, and what the cluster remembers of the runs. */
#pragma once

#include "proto/schema/schema.h"

enum schedule_overlap { OVERLAP_SKIP, OVERLAP_REPLACE };

struct schedule {
	char *cron;
	char *timezone; /* NULL is UTC */
	int overlap;    /* what happens when a run is due while the last goes on */
};

/* A scheduled job's latest run. Its tasks carry its number. */
struct job_run {
	uint32_t number; /* 0 before the first */
	uint64_t started_ms;
	uint64_t ended_ms;
	uint32_t failed;     /* slots that ended without completing */
	uint64_t handled_ms; /* every time of the schedule up to this one has been run or skipped */
	char *fault;         /* why the leader cannot work out the next time */
};

extern const struct schema schedule_schema, job_run_schema;

/* Whether the run has started and has not ended. Only then does the job get new tasks. */
static inline bool job_run_is_open(const struct job_run *run)
{
	return run->number > 0 && run->ended_ms == 0;
}

/* The schedule's first time after `after_ms`, or UINT64_MAX. It fails if this machine lacks the time zone. */
int schedule_next(const struct schedule *schedule, uint64_t after_ms, uint64_t *ret_ms, struct error *err);

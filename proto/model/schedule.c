#include "proto/model/schedule.h"

#include "proto/base/cron.h"
#include "proto/base/time_zone.h"
#include "proto/model/setting.h"

static const struct enum_name overlap_names[] = { { OVERLAP_SKIP, "skip", .since = CLUSTER_1_1 },
						  { OVERLAP_REPLACE, "replace", .since = CLUSTER_1_1 },
						  { 0 } };

static const struct field schedule_fields[] = {
	FIELD(schedule, 1, cron, KIND_STRING, .since = CLUSTER_1_1,
	      SETTING(.key = "cron", .flag = { "schedule", "CRON",
					       "run the job at these times, such as \"0 3 * * *\"; none undoes it" })),
	FIELD(schedule, 2, timezone, KIND_STRING, .optional = true, .since = CLUSTER_1_1,
	      SETTING(.key = "timezone",
		      .flag = { "schedule-timezone", "ZONE", "their time zone, such as Europe/Berlin (default UTC)" })),
	FIELD(schedule, 3, overlap, KIND_ENUM, .names = overlap_names, .since = CLUSTER_1_1,
	      SETTING(.key = "overlap", .flag = { "schedule-overlap",
						  .help = "when a run is due while the last goes on (default skip)" })),
};
const struct schema schedule_schema = SCHEMA(schedule, schedule_fields);

static const struct field job_run_fields[] = {
	FIELD(job_run, 1, number, KIND_U32, .since = CLUSTER_1_1),
	FIELD_AS(job_run, 2, started_ms, "started", KIND_TIME, .optional = true, .since = CLUSTER_1_1),
	FIELD_AS(job_run, 3, ended_ms, "ended", KIND_TIME, .optional = true, .since = CLUSTER_1_1),
	FIELD(job_run, 4, failed, KIND_U32, .since = CLUSTER_1_1),
	FIELD_AS(job_run, 5, handled_ms, "handled", KIND_TIME, .optional = true, .since = CLUSTER_1_1),
	FIELD(job_run, 6, fault, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
};
const struct schema job_run_schema = SCHEMA(job_run, job_run_fields);

int schedule_next(const struct schedule *schedule, uint64_t after_ms, uint64_t *ret_ms, struct error *err)
{
	struct cron cron;
	if (cron_parse(schedule->cron, &cron, err) < 0 || time_zone_check(schedule->timezone, err) < 0)
		return -EINVAL;
	*ret_ms = cron_next(&cron, schedule->timezone, after_ms);
	return 0;
}

#include "proto/model/health.h"

#include "proto/model/setting.h"

enum { DEFAULT_INTERVAL_MS = 30000, DEFAULT_TIMEOUT_MS = 30000, DEFAULT_START_INTERVAL_MS = 5000, DEFAULT_RETRIES = 3 };

static const struct field health_check_fields[] = {
	FIELD(health_check, 1, command, KIND_STRING, .array = true),
	FIELD(health_check, 2, disabled, KIND_BOOL, SETTING(.key = "disable")),
	FIELD_AS(health_check, 3, interval_ms, "interval", KIND_DURATION, .optional = true,
		 SETTING(.key = "interval", .flag = { "interval", .help = "the time between checks (default 30s)" })),
	FIELD_AS(health_check, 4, timeout_ms, "timeout", KIND_DURATION, .optional = true,
		 SETTING(.key = "timeout", .flag = { "timeout", .help = "how long one may take (default 30s)" })),
	FIELD_AS(health_check, 5, start_period_ms, "start_period", KIND_DURATION, .optional = true,
		 SETTING(.key = "start_period",
			 .flag = { "start-period",
				   .help = "failures do not count for this long, unless a check has passed" })),
	FIELD_AS(health_check, 6, start_interval_ms, "start_interval", KIND_DURATION, .optional = true,
		 SETTING(.key = "start_interval",
			 .flag = { "start-interval", .help = "the time between checks in that period (default 5s)" })),
	FIELD(health_check, 7, retries, KIND_U32, .optional = true,
	      SETTING(.key = "retries", .keeps_zero = true,
		      .flag = { "retries", .help = "so many failures in a row end the task (default 3)" })),
};
const struct schema health_check_schema = SCHEMA(health_check, health_check_fields);

static const struct field health_status_fields[] = {
	FIELD(health_status, 1, passed, KIND_BOOL),
	FIELD(health_status, 2, failures, KIND_U32),
	FIELD(health_status, 3, output, KIND_STRING),
};
const struct schema health_status_schema = SCHEMA(health_status, health_status_fields);

void health_check_set_script(struct health_check *check, const char *script)
{
	string_array_clear(&check->command);
	ARRAY_PUSH(&check->command, xstrdup("/bin/sh"));
	ARRAY_PUSH(&check->command, xstrdup("-c"));
	ARRAY_PUSH(&check->command, xstrdup(script));
}

struct health_check *health_check_resolve(const struct health_check *given, const struct health_check *of_image)
{
	static const struct health_check none;
	const struct health_check *ours = given ?: &none, *theirs = of_image ?: &none;
	struct health_check resolved = {
		.command = (ours->command.count > 0 ? ours : theirs)->command,
		.interval_ms = ours->interval_ms ?: theirs->interval_ms ?: DEFAULT_INTERVAL_MS,
		.timeout_ms = ours->timeout_ms ?: theirs->timeout_ms ?: DEFAULT_TIMEOUT_MS,
		.start_period_ms = ours->start_period_ms ?: theirs->start_period_ms,
		.start_interval_ms = ours->start_interval_ms ?: theirs->start_interval_ms ?: DEFAULT_START_INTERVAL_MS,
		.retries = ours->retries ?: theirs->retries ?: DEFAULT_RETRIES,
	};
	if (ours->disabled || resolved.command.count == 0)
		return NULL;
	struct health_check *copy = NEW(struct health_check);
	schema_copy(&health_check_schema, copy, &resolved);
	return copy;
}

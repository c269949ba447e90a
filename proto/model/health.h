/* Health checks and their results. */
#pragma once

#include "proto/schema/schema.h"

#define LONGEST_CHECK_OUTPUT 1024

/* A member that is 0 takes the image's value, or else Docker's default. */
struct health_check {
	string_array command; /* run without a shell; CMD-SHELL is stored as /bin/sh -c */
	bool disabled;        /* turns off the image's check too */
	uint64_t interval_ms;
	uint64_t timeout_ms;
	uint64_t start_period_ms;
	uint64_t start_interval_ms;
	uint32_t retries;
};

struct health_status {
	bool passed;       /* whether the last check did */
	uint32_t failures; /* in a row, not counting those in the start period */
	char *output;
};

extern const struct schema health_check_schema, health_status_schema;

void health_check_set_script(struct health_check *check, const char *script);
/* Returns the check to run, with each 0 filled in from the image's check or Docker's default, or NULL for no check. */
struct health_check *health_check_resolve(const struct health_check *given, const struct health_check *of_image);

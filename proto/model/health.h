/* Health checks, and what they found. */
#pragma once

#include "proto/schema/schema.h"

#define LONGEST_CHECK_OUTPUT 1024

/* A zero is the image's value, or else Docker's default. */
struct health_check {
	string_array command; /* run as it is; CMD-SHELL is /bin/sh -c */
	bool disabled;        /* the image's too */
	uint64_t interval_ms;
	uint64_t timeout_ms;
	uint64_t start_period_ms;
	uint64_t start_interval_ms;
	uint32_t retries;
};

struct health_status {
	bool passed;       /* the last check */
	uint32_t failures; /* in a row, that count */
	char *output;
};

extern const struct schema health_check_schema, health_status_schema;

void health_check_set_script(struct health_check *check, const char *script);
/* With every zero filled in from the image's check, or else by Docker's default. NULL if nothing is to be run. */
struct health_check *health_check_settle(const struct health_check *given, const struct health_check *of_image);

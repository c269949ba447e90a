/* Cron expressions, and the times at which they are due. */
#pragma once

#include <stdint.h>

#include "proto/base/error.h"

enum { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_FIELDS };

struct cron {
	uint64_t values[CRON_FIELDS]; /* a bit for each value */
	bool is_wild[CRON_FIELDS];    /* it begins with a star */
	uint64_t every_ms;            /* of `@every`, which has no fields */
};

/* Reads the five fields of crontab(5), a name such as @daily, or `@every DURATION`. One that is never due is refused.
 */
int cron_parse(const char *text, struct cron *ret, struct error *err);
/*
 * Returns the first time after `after_ms`, or UINT64_MAX if that is past the year 9999. The zone must have been
 * checked. When the clocks change, a fixed time of day that is skipped is due at the change, and one that is repeated
 * is due only the first time. With a star in the minute or the hour, it is due whenever the clock shows a time that
 * matches.
 */
uint64_t cron_next(const struct cron *cron, const char *zone, uint64_t after_ms);

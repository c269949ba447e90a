/* The time, and reading and writing timestamps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Short text returned by value, for use within one expression: printf("%s", time_text(now).text). */
struct short_text {
	char text[48];
};

uint64_t clock_wall_ms(void);
uint64_t clock_monotonic_ms(void);
/* Formats a time as RFC 3339 in UTC, with milliseconds. */
struct short_text time_text(uint64_t wall_ms);
/* Parses RFC 3339. As in Docker, the time of day may be left out, and a missing zone means the local one. */
bool time_parse(const char *text, uint64_t *ret_ms);

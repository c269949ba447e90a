#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Short text returned by value, for use within one expression: printf("%s", time_text(now).text). */
struct short_text {
	char text[48];
};

uint64_t clock_wall_ms(void);
uint64_t clock_monotonic_ms(void);
/* RFC 3339 in UTC, with milliseconds. */
struct short_text time_text(uint64_t wall_ms);
/* RFC 3339. As in Docker, the time may be left out, and with no zone it is the local one. */
bool time_parse(const char *text, uint64_t *ret_ms);

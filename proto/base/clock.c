#include "proto/base/clock.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static uint64_t read_ms(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t clock_wall_ms(void)
{
	return read_ms(CLOCK_REALTIME);
}

uint64_t clock_monotonic_ms(void)
{
	return read_ms(CLOCK_MONOTONIC);
}

struct short_text time_text(uint64_t wall_ms)
{
	struct short_text out = { "" };
	time_t seconds = (time_t)(wall_ms / 1000);
	struct tm parts;
	if (gmtime_r(&seconds, &parts)) {
		size_t length = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &parts);
		snprintf(out.text + length, sizeof(out.text) - length, ".%03uZ", (unsigned)(wall_ms % 1000));
	}
	return out;
}

bool time_parse(const char *text, uint64_t *ret_ms)
{
	struct tm fields = { .tm_isdst = -1 }, zone = { 0 };
	const char *at = strptime(text, "%Y-%m-%d", &fields);
	if (at && *at && strchr("Tt ", *at))
		at = strptime(at + 1, "%H:%M:%S", &fields);
	uint64_t ms = 0;
	if (at && *at == '.')
		for (uint64_t unit = 100; *++at >= '0' && *at <= '9'; unit /= 10)
			ms += unit * (uint64_t)(*at - '0');
	bool has_zone = at && *at;
	if (has_zone)
		at = strptime(*at == 'z' ? "Z" : at, "%z", &zone);
	if (!at || *at)
		return false;
	time_t seconds = has_zone ? timegm(&fields) - zone.tm_gmtoff : mktime(&fields);
	*ret_ms = seconds > 0 ? (uint64_t)seconds * 1000 + ms : 0;
	return true;
}

#include "tools/ctl/since.h"

#include <time.h>

#include "proto/base/units.h"

/* RFC 3339. As in Docker, the time may be left out, and with no zone it is the local one. */
static bool time_parse(const char *text, uint64_t *ret_ms)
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

int since_parse(const char *text, uint64_t *ret_ms, struct error *err)
{
	uint64_t ago_ms, now_ms = clock_wall_ms();
	if (duration_parse(text, &ago_ms, err) == 0)
		*ret_ms = now_ms - MIN(ago_ms, now_ms);
	else if (!time_parse(text, ret_ms))
		return error_set(
			err, -EINVAL,
			"expected a duration such as 10m, or a time such as 2030-01-31T12:00:00Z, not \"%.80s\"", text);
	return 0;
}

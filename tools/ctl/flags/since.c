#include "tools/ctl/flags/since.h"

#include "proto/base/units.h"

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

/*
 * Gibbons and Korach's test, which unique values allow. A write and the reads of its value must be neighbours in the
 * order. If one of them ended before another began, the register held that value for all the time between, and no
 * other value's calls can be placed there.
 */
#include "tests/sim/history.h"

#include <inttypes.h>

struct zone {
	uint64_t value;
	uint64_t written; /* when its write began */
	uint64_t first_end, last_begin;
};
typedef ARRAY(struct zone) zone_array;

static struct zone *zone_of(const zone_array *zones, uint64_t value)
{
	ARRAY_EACH(zone, zones)
		if (zone->value == value)
			return zone;
	return NULL;
}

bool history_is_linearizable(const history *operations, struct error *why)
{
	AUTO_ARRAY zone_array zones = { 0 };
	*ARRAY_ADD(&zones) = (struct zone){ .first_end = 1 };
	ARRAY_EACH(write, operations)
		if (write->writes)
			*ARRAY_ADD(&zones) = (struct zone){ .value = write->value,
							    .written = write->begun,
							    .first_end = write->ended,
							    .last_begin = write->begun };
	ARRAY_EACH(read, operations) {
		if (read->writes)
			continue;
		struct zone *zone = zone_of(&zones, read->value);
		if (!zone || read->ended < zone->written)
			return error_set(why, false, "%" PRIu64 " was read before it was written", read->value);
		zone->first_end = MIN(zone->first_end, read->ended);
		zone->last_begin = MAX(zone->last_begin, read->begun);
	}
	ARRAY_EACH(a, &zones)
		for (const struct zone *b = zones.items; b < a; b++)
			if (a->first_end < b->last_begin && b->first_end < a->last_begin)
				return error_set(why, false, "%" PRIu64 " and %" PRIu64 " each came before the other",
						 b->value, a->value);
	return true;
}

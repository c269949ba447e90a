/* Time zones by name, from this machine's tz database. NULL is UTC. */
#pragma once

#include <time.h>

#include "proto/base/error.h"

bool time_zones_are_installed(void);
int time_zone_check(const char *zone, struct error *err);

/*
 * Makes a checked zone the process's local one, until `time_zone_leave` is given what this returned. libc has no other
 * way to use a zone, so call these from the main thread only.
 */
char *time_zone_enter(const char *zone);
void time_zone_leave(char *previous);
/* How many seconds the local zone is ahead of UTC at that time. */
long time_zone_offset(time_t when);

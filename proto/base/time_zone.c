#include "proto/base/time_zone.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/text.h"

#define ZONE_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_+-"

static char *zone_file(const char *zone)
{
	return xasprintf("%s/%s", text_or(getenv("TZDIR"), "/usr/share/zoneinfo"), zone);
}

static bool is_utc(const char *zone)
{
	return text_equal(text_or(zone, "UTC"), "UTC");
}

bool time_zones_are_installed(void)
{
	AUTO_FREE char *path = zone_file("UTC");
	return file_exists(path);
}

int time_zone_check(const char *zone, struct error *err)
{
	if (is_utc(zone))
		return 0;
	if (!time_zones_are_installed())
		return error_set(err, -ENOENT, "the time zone %.80s needs the package tzdata on every manager", zone);
	/* A zone's name begins with a capital. That leaves out `localtime`, which differs between managers. */
	bool is_name = zone[0] >= 'A' && zone[0] <= 'Z' && !zone[strspn(zone, ZONE_LETTERS)];
	AUTO_FREE char *path = zone_file(zone);
	AUTO_CLOSE int fd = is_name ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	char magic[5] = "";
	if (fd < 0 || read(fd, magic, 4) != 4 || !text_equal(magic, "TZif"))
		return error_set(err, -EINVAL, "expected a time zone such as Europe/Berlin or UTC, not \"%.80s\"",
				 zone);
	return 0;
}

char *time_zone_enter(const char *zone)
{
	char *previous = getenv("TZ") ? xstrdup(getenv("TZ")) : NULL;
	AUTO_FREE char *value = is_utc(zone) ? xstrdup("UTC0") : xasprintf(":%s", zone);
	setenv("TZ", value, 1);
	tzset();
	return previous;
}

void time_zone_leave(char *previous)
{
	if (previous)
		setenv("TZ", previous, 1);
	else
		unsetenv("TZ");
	tzset();
	free(previous);
}

long time_zone_offset(time_t when)
{
	struct tm local;
	return localtime_r(&when, &local) ? local.tm_gmtoff : 0;
}

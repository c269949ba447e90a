#include "agent/node/pressure.h"

#include <sys/statvfs.h>

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

enum { CHECK_EVERY_MS = 500, FULL_INODES = 100, LOW_INODES = 10000 };
#define FULL_DISK (16 * MIB)
#define LOW_DISK (2048 * MIB)
#define LOW_MEMORY (100 * MIB)

/* A condition ends only at one and a half times its limit, so that it does not come and go with every write. */
static bool is_short(const struct conditions *conditions, const char *name, uint64_t available, uint64_t limit)
{
	return available < limit || (condition_find(&conditions->all, name) && available - limit < limit / 2);
}

/* Sets or clears one of the disk's conditions, and returns whether it holds. */
static bool judge_disk(struct conditions *conditions, const char *name, const char *data_dir,
		       const struct statvfs *disk, uint64_t least_bytes, uint64_t least_inodes)
{
	if (is_short(conditions, name, (uint64_t)disk->f_bavail * disk->f_frsize, least_bytes))
		conditions_set(conditions, name, "the free space in %.200s fell below %s", data_dir,
			       size_text(least_bytes).text);
	else if (is_short(conditions, name, disk->f_favail, least_inodes))
		conditions_set(conditions, name, "the free inodes in %.200s fell below %" PRIu64, data_dir,
			       least_inodes);
	else
		conditions_clear(conditions, name);
	return condition_find(&conditions->all, name) != NULL;
}

static void check_disk(uint64_t low, const char *data_dir, struct conditions *conditions)
{
	struct statvfs disk;
	if (low == 0 || statvfs(data_dir, &disk) < 0)
		return;
	/* A file system without a fixed size or number of inodes gives a total of 0, which makes that limit 0 too. */
	uint64_t total = (uint64_t)disk.f_blocks * disk.f_frsize, inodes = disk.f_files;
	if (low == PRESSURE_DEFAULT || total == 0)
		low = MIN(total / 10, LOW_DISK);
	if (judge_disk(conditions, CONDITION_DISK_FULL, data_dir, &disk, MIN(MIN(total / 50, FULL_DISK), low),
		       MIN(inodes / 50, (uint64_t)FULL_INODES)))
		conditions_clear(conditions, CONDITION_DISK_LOW);
	else
		judge_disk(conditions, CONDITION_DISK_LOW, data_dir, &disk, low,
			   MIN(inodes / 20, (uint64_t)LOW_INODES));
}

static bool read_meminfo(const char *meminfo, const char *name, uint64_t *ret_bytes)
{
	const char *line = strstr(text_or(meminfo, ""), name);
	if (line)
		*ret_bytes = strtoull(line + strlen(name), NULL, 10) * KIB;
	return line != NULL;
}

static void check_memory(uint64_t low, struct conditions *conditions)
{
	AUTO_FREE char *meminfo = file_read_trimmed("/proc/meminfo");
	uint64_t total, available;
	if (!read_meminfo(meminfo, "MemTotal:", &total) || !read_meminfo(meminfo, "MemAvailable:", &available))
		return;
	if (low == PRESSURE_DEFAULT)
		low = MIN(total / 10, MAX(total / 50, LOW_MEMORY));
	if (is_short(conditions, CONDITION_MEMORY_LOW, available, low))
		conditions_set(conditions, CONDITION_MEMORY_LOW, "the available memory fell below %s",
			       size_text(low).text);
	else
		conditions_clear(conditions, CONDITION_MEMORY_LOW);
}

void pressure_check(struct pressure *pressure, const char *data_dir, struct conditions *conditions)
{
	uint64_t now_ms = clock_monotonic_ms();
	if (now_ms < pressure->checked_ms + CHECK_EVERY_MS)
		return;
	pressure->checked_ms = now_ms;
	check_disk(pressure->limits.disk_bytes, data_dir, conditions);
	check_memory(pressure->limits.memory_bytes, conditions);
}

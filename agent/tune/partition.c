#include "agent/tune/partition.h"

#include "agent/isolate/cgroup_file.h"
#include "agent/isolate/hierarchy.h"
#include "proto/base/files.h"
#include "proto/base/text.h"

#define TYPE_FILE "cpuset.cpus.partition"
#define CPUS_FILE "cpuset.cpus.exclusive"

bool partitions_are_supported(void)
{
	/* Only the very top of a v2 hierarchy has this file, since Linux 6.8. */
	AUTO_FREE char *top = cpuset_directory("/");
	AUTO_FREE char *isolated = top ? file_read_trimmed_in(top, "cpuset.cpus.isolated") : NULL;
	return isolated != NULL;
}

int partition_make(const char *cgroup, const char *cpus, const char *all_cpus, bool is_isolated, struct error *err)
{
	const char *type = is_isolated ? "isolated" : "root";
	AUTO_FREE char *before = file_read_trimmed_in(cgroup, TYPE_FILE);
	if (text_equal(before, type))
		return 0;
	partition_undo(cgroup);
	int r = cgroup_write(cgroup, "../" CPUS_FILE, all_cpus, err) ?: cgroup_write(cgroup, CPUS_FILE, cpus, err) ?: cgroup_write(cgroup, TYPE_FILE, type, err);
	/* The write succeeds even if the partition is invalid. */
	AUTO_FREE char *after = file_read_trimmed_in(cgroup, TYPE_FILE);
	if (r == 0 && !text_equal(after, type))
		r = error_set(err, -EINVAL, TYPE_FILE " reads %.200s", text_or(after, "nothing"));
	if (r < 0)
		partition_undo(cgroup);
	return r;
}

void partition_undo(const char *cgroup)
{
	AUTO_FREE char *cpus = file_read_trimmed_in(cgroup, CPUS_FILE);
	struct error ignored;
	if (!text_is_empty(cpus) && cgroup_write(cgroup, TYPE_FILE, "member", &ignored) == 0)
		cgroup_write(cgroup, CPUS_FILE, "\n", &ignored);
}

#include "agent/isolate/memory.h"

#include <unistd.h>

#include "agent/isolate/cgroup_file.h"
#include "proto/base/files.h"
#include "proto/base/text.h"

#define SCORE_FILE "oom_score_adj"
enum {
	WHOLE = 1000,
	/* At -1000 the kernel would rather panic than kill a runaway helper of the agent's. */
	AGENTS_SCORE = -999,
	/* For what the kernel counts against a process and not against its cgroup, such as shared libraries. */
	CREDIT_MARGIN = 10,
};

bool cgroup_memory_use(const string_array *paths, struct memory_use *ret)
{
	if (paths->count == 0)
		return false;
	bool is_v2 = paths->count == 1;
	const char *cgroup = paths->items[is_v2 ? 0 : V1_MEMORY];
	uint64_t active, inactive;
	*ret = (struct memory_use){ 0 };
	if (!cgroup_read_number(cgroup, is_v2 ? "memory.current" : "memory.usage_in_bytes", &ret->charged) ||
	    !cgroup_read_field(cgroup, "memory.stat", is_v2 ? "active_file" : "total_active_file", &active) ||
	    !cgroup_read_field(cgroup, "memory.stat", is_v2 ? "inactive_file" : "total_inactive_file", &inactive))
		return false;
	ret->needed = ret->charged - MIN(ret->charged, active + inactive);
	if (is_v2)
		cgroup_read_number(cgroup, "memory.swap.current", &ret->swapped);
	else
		cgroup_read_field(cgroup, "memory.stat", "total_swap", &ret->swapped);
	return true;
}

uint64_t cgroups_memory_limit(const struct cgroups *cgroups)
{
	if (cgroups->roots.count == 0)
		return NO_LIMIT;
	bool is_v2 = cgroups->enforcement == ENFORCEMENT_CGROUP_V2;
	AUTO_FREE char *directory = xstrdup(cgroups->roots.items[is_v2 ? 0 : V1_MEMORY]);
	uint64_t lowest = NO_LIMIT;
	for (char *slash; (slash = strrchr(directory, '/'));) {
		*slash = '\0';
		uint64_t limit = 0; /* "max" reads as 0 too */
		if (!cgroup_read_number(directory, is_v2 ? "memory.max" : "memory.limit_in_bytes", &limit))
			break;
		lowest = MIN(lowest, limit ?: NO_LIMIT);
	}
	return lowest;
}

static int own_score(void)
{
	AUTO_FREE char *text = file_read_trimmed_in("/proc/self", SCORE_FILE);
	return (int)strtol(text_or(text, "0"), NULL, 10);
}

int oom_protect_agent(void)
{
	if (own_score() > AGENTS_SCORE)
		oom_score_set(getpid(), AGENTS_SCORE);
	return own_score();
}

uint32_t oom_credit(uint64_t reserved, uint64_t total)
{
	return reserved > 0 ? (uint32_t)MIN(reserved / MAX(total / WHOLE, 1u), (uint64_t)WHOLE) + CREDIT_MARGIN : 0;
}

int oom_score_of(struct oom_rank rank, int agents_score)
{
	/* This is 0, unless the agent could not lower its own score. The tasks then make do with the range above it. */
	int usual = (agents_score + WHOLE) / 2;
	return rank.is_best_effort ? WHOLE : MIN(MAX(usual - (int)rank.credit, agents_score + 1), WHOLE);
}

bool oom_score_set(pid_t pid, int score)
{
	AUTO_FREE char *directory = xasprintf("/proc/%d", pid);
	AUTO_FREE char *wanted = xasprintf("%d", score);
	AUTO_FREE char *found = file_read_trimmed_in(directory, SCORE_FILE);
	struct error ignored;
	return found && !text_equal(found, wanted) && cgroup_write(directory, SCORE_FILE, wanted, &ignored) == 0;
}

#include "agent/isolate/cgroups.h"

#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/isolate/cgroup_file.h"
#include "agent/isolate/hierarchy.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define CONTROLLERS "+cpuset +cpu +memory"
#define NO_CONTROLLERS "-cpuset -cpu -memory"

static const char *const v1_controllers[] = {
	[V1_CPUSET] = "cpuset", [V1_MEMORY] = "memory", [V1_CPU] = "cpu", [V1_HUGETLB] = "hugetlb"
};

static int make(const char *directory, struct error *err)
{
	return mkdir(directory, 0755) < 0 && errno != EEXIST ? error_errno(err, "cannot make the cgroup %s", directory)
							     : 0;
}

/* Copies the parent's CPUs and memory nodes, since a v1 cpuset begins empty and cannot exceed its parent. */
static int inherit_cpuset(const char *root, struct error *err)
{
	static const char *const files[][2] = { { "../cpuset.effective_mems", "cpuset.mems" },
						{ "../cpuset.effective_cpus", "cpuset.cpus" } };
	int r = 0;
	for (size_t i = 0; r == 0 && i < COUNT_OF(files); i++) {
		AUTO_FREE char *above = file_read_trimmed_in(root, files[i][0]);
		AUTO_FREE char *ours = file_read_trimmed_in(root, files[i][1]);
		if (!above)
			return error_set(err, -ENOENT, "our own cpuset cannot be read");
		r = text_equal(ours, above) ? 0 : cgroup_write(root, files[i][1], above, err);
	}
	return r;
}

/*
 * Makes the roots. Unless the agent lives beneath one, they exist only while tasks do, so an idle agent that is killed
 * leaves nothing behind.
 */
static int make_roots(const struct cgroups *cgroups, struct error *err)
{
	const char *first = cgroups->roots.items[0];
	int r = 0;
	for (size_t i = 0; r == 0 && i < cgroups->roots.count; i++)
		r = make(cgroups->roots.items[i], err);
	if (r < 0)
		return r;
	if (cgroups->enforcement == ENFORCEMENT_CGROUP_V1)
		return inherit_cpuset(first, err);
	return cgroup_write(first, "cgroup.subtree_control",
			    cgroups->limits_hugepages ? CONTROLLERS " +hugetlb" : CONTROLLERS, err);
}

void cgroups_refresh(const struct cgroups *cgroups)
{
	struct error ignored;
	if (cgroups->enforcement == ENFORCEMENT_CGROUP_V1)
		inherit_cpuset(cgroups->roots.items[V1_CPUSET], &ignored);
}

static int open_v1(struct cgroups *cgroups, const char *name, struct error *err)
{
	for (size_t i = 0; i < V1_HUGETLB; i++) {
		AUTO_FREE char *own = own_cgroup_directory(v1_controllers[i]);
		if (!own)
			return error_set(err, -ENOENT, "the %s controller is not mounted", v1_controllers[i]);
		ARRAY_PUSH(&cgroups->roots, xasprintf("%s/%s", own, name));
	}
	AUTO_FREE char *hugetlb = own_cgroup_directory(v1_controllers[V1_HUGETLB]);
	cgroups->limits_hugepages = hugetlb && access(hugetlb, W_OK) == 0;
	if (cgroups->limits_hugepages)
		ARRAY_PUSH(&cgroups->roots, xasprintf("%s/%s", hugetlb, name));
	cgroups->enforcement = ENFORCEMENT_CGROUP_V1;
	return 0;
}

/*
 * Enables our controllers for the children of `own`. Except at the top of the hierarchy, a v2 cgroup can do that only
 * while it has no processes, so the agent first moves to a leaf.
 */
static int hand_down_controllers(const char *own, const char *root, struct error *err)
{
	AUTO_FREE char *type = file_read_trimmed_in(own, "cgroup.type");
	if (!type || cgroup_parent_is_chosen())
		return cgroup_write(own, "cgroup.subtree_control", CONTROLLERS, err);
	AUTO_FREE char *members = file_read_trimmed_in(own, "cgroup.procs");
	if (strchr(text_or(members, ""), '\n'))
		return error_set(
			err, -EBUSY,
			"other processes share our cgroup %s; give the agent its own, as systemd's Delegate=yes does",
			own);
	AUTO_FREE char *leaf = xasprintf("%s/agent", root);
	if (make(root, err) == 0 && make(leaf, err) == 0 && cgroup_write(leaf, "cgroup.procs", "0", err) == 0 &&
	    cgroup_write(own, "cgroup.subtree_control", CONTROLLERS, err) == 0)
		return 0;
	struct error ignored;
	cgroup_write(own, "cgroup.procs", "0", &ignored);
	rmdir(leaf);
	return -EACCES;
}

static int open_v2(struct cgroups *cgroups, const char *name, struct error *err)
{
	AUTO_FREE char *own = own_cgroup_directory(NULL);
	if (!own)
		return error_set(err, -ENOENT, "no cgroup file system is mounted");
	/* We may have been started in the leaf that an earlier run moved to. */
	AUTO_FREE char *leaf = xasprintf("/%s/agent", name);
	char *at = strstr(own, leaf);
	if (at && text_equal(at, leaf))
		*at = '\0';
	ARRAY_PUSH(&cgroups->roots, xasprintf("%s/%s", own, name));
	AUTO_FREE char *cpus = file_read_trimmed_in(own, "cpuset.cpus.effective");
	cgroups->enforcement = ENFORCEMENT_CGROUP_V2;
	if (!cpus)
		return error_set(err, -EACCES, "the cpuset controller is not delegated to %s", own);
	struct error ignored;
	int r = hand_down_controllers(own, cgroups->roots.items[0], err);
	cgroups->limits_hugepages = r == 0 && cgroup_write(own, "cgroup.subtree_control", "+hugetlb", &ignored) == 0;
	return r;
}

void cgroups_open(struct cgroups *cgroups, uint64_t node, struct error *why_not)
{
	AUTO_FREE char *name = xasprintf("paddock-%s", id_text(node).text);
	AUTO_FREE char *v1 = own_cgroup_directory("cpuset");
	int r = (v1 ? open_v1 : open_v2)(cgroups, name, why_not);
	if (r == 0)
		r = make_roots(cgroups, why_not);
	ARRAY_EACH(root, &cgroups->roots)
		rmdir(*root); /* it was only a trial; this fails harmlessly if tasks are in it */
	if (r < 0) {
		string_array_clear(&cgroups->roots);
		*cgroups = (struct cgroups){ ENFORCEMENT_AFFINITY };
	}
}

static bool has_tasks(const char *root)
{
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(root, &names);
	ARRAY_EACH(name, &names)
		if (id_parse(*name, &(uint64_t){ 0 }))
			return true;
	return false;
}

void cgroups_close(const struct cgroups *cgroups)
{
	if (cgroups->enforcement != ENFORCEMENT_CGROUP_V2)
		return;
	const char *root = cgroups->roots.items[0];
	AUTO_FREE char *leaf = xasprintf("%s/agent", root);
	AUTO_FREE char *copy = xstrdup(root);
	const char *own = dirname(copy);
	const char *none = cgroups->limits_hugepages ? NO_CONTROLLERS " -hugetlb" : NO_CONTROLLERS;
	struct error ignored;
	if (file_exists(leaf) && !has_tasks(root) &&
	    cgroup_write(root, "cgroup.subtree_control", none, &ignored) == 0 &&
	    cgroup_write(own, "cgroup.subtree_control", none, &ignored) == 0 &&
	    cgroup_write(own, "cgroup.procs", "0", &ignored) == 0) {
		rmdir(leaf);
		rmdir(root);
	}
}

void cgroup_paths(const struct cgroups *cgroups, uint64_t task, string_array *ret)
{
	ARRAY_EACH(root, &cgroups->roots)
		ARRAY_PUSH(ret, xasprintf("%s/%s", *root, id_text(task).text));
}

void cgroup_paths_of_execs(const string_array *paths, string_array *ret)
{
	ARRAY_EACH(path, paths)
		ARRAY_PUSH(ret, xasprintf("%s%s", *path, text_equal(*path, paths->items[0]) ? ".exec" : ""));
}

int cgroup_make(const struct cgroups *cgroups, const string_array *paths, struct error *err)
{
	int r = paths->count > 0 ? make_roots(cgroups, err) : 0;
	for (size_t i = 0; r == 0 && i < paths->count; i++)
		r = make(paths->items[i], err);
	return r;
}

int cgroup_make_with_parent(const char *path, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(path);
	return make(dirname(copy), err) ?: make(path, err);
}

char *cgroup_entry_file(const struct cgroups *cgroups, const char *path)
{
	/* On v1 we move the thread, which unlike moving a process takes no machine-wide lock. */
	return xasprintf("%s/%s", path, cgroups->enforcement == ENFORCEMENT_CGROUP_V1 ? "tasks" : "cgroup.procs");
}

static void add_members(const char *path, id_array *pids)
{
	AUTO_FREE char *members = file_read_trimmed_in(path, "cgroup.procs");
	struct error ignored;
	uint32_t pid;
	for (char *rest = members, *line; (line = strsep(&rest, "\n"));)
		if (count_parse(line, 2, INT32_MAX, &pid, &ignored) == 0)
			ARRAY_PUSH(pids, pid);
}

void cgroup_members(const string_array *paths, id_array *pids)
{
	if (paths->count > 0)
		add_members(paths->items[0], pids);
}

/* Whether a line of /proc/PID/cgroup, "NUMBER:CONTROLLERS:PATH", puts the process in or beneath the cgroup `leaf`. */
static bool line_shows_member(const char *line, const char *controller, const char *leaf)
{
	const char *list = strchr(line, ':'), *path = list ? strchr(list + 1, ':') : NULL;
	if (!path || !strstr(path, leaf))
		return false;
	AUTO_FREE char *listed = xasprintf(",%.*s,", (int)(path - list - 1), list + 1);
	AUTO_FREE char *wanted = xasprintf(",%s,", controller);
	return strstr(listed, wanted) != NULL;
}

bool cgroup_holds(const string_array *paths, pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/cgroup", pid);
	AUTO_FREE char *memberships = paths->count > 0 ? file_read_trimmed(path) : NULL;
	AUTO(string_array_clear) string_array lines = { 0 };
	text_split(text_or(memberships, ""), "\n", &lines);
	/* Check each of our hierarchies, since a container has cgroups of the same name in the others too. */
	for (size_t i = 0; memberships && i < MIN(paths->count, COUNT_OF(v1_controllers)); i++) {
		bool is_member = false;
		ARRAY_EACH(line, &lines)
			is_member |= line_shows_member(*line, paths->count == 1 ? "" : v1_controllers[i],
						       strrchr(paths->items[i], '/'));
		if (!is_member)
			return false;
	}
	return true;
}

void cgroup_admit(const string_array *paths, pid_t pid)
{
	AUTO_FREE char *number = xasprintf("%d", pid);
	struct error ignored;
	ARRAY_EACH(path, paths)
		cgroup_write(*path, "cgroup.procs", number, &ignored);
}

bool cgroup_saw_oom_kill(const string_array *paths)
{
	uint64_t kills = 0;
	if (paths->count == 1)
		cgroup_read_field(paths->items[0], "memory.events", "oom_kill", &kills);
	else if (paths->count > 1)
		cgroup_read_field(paths->items[V1_MEMORY], "memory.oom_control", "oom_kill", &kills);
	return kills > 0;
}

static int empty_and_remove(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	struct error ignored;
	if (type != FTW_DP || rmdir(path) == 0 || cgroup_write(path, "cgroup.kill", "1", &ignored) == 0)
		return 0;
	AUTO_ARRAY id_array pids = { 0 };
	add_members(path, &pids);
	ARRAY_EACH(pid, &pids)
		kill((pid_t)*pid, SIGKILL);
	return 0;
}

bool cgroup_destroy(const string_array *paths)
{
	bool gone = true;
	ARRAY_EACH(path, paths) {
		if (rmdir(*path) < 0 && errno == EBUSY) {
			nftw(*path, empty_and_remove, 8, FTW_DEPTH | FTW_PHYS);
			gone &= !file_exists(*path);
		}
		AUTO_FREE char *copy = xstrdup(*path);
		rmdir(dirname(copy)); /* succeeds only when the root's last task is gone */
	}
	return gone;
}

#include "agent/isolate/cgroups.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/isolate/hierarchy.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define CONTROLLERS "+cpuset +cpu +memory"
#define NO_CONTROLLERS "-cpuset -cpu -memory"
#define QUOTA_PERIOD_US 100000
enum { V1_CPUSET, V1_MEMORY, V1_CPU };

static int set(const char *directory, const char *file, const char *value, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, file);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, value, strlen(value)) < 0)
		return error_errno(err, "cannot write %s to %s", value, path);
	return 0;
}

static int set_number(const char *directory, const char *file, uint64_t number, struct error *err)
{
	AUTO_FREE char *value = xasprintf("%" PRIu64, number);
	return set(directory, file, value, err);
}

static char *get(const char *directory, const char *file)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, file);
	return file_read_trimmed(path);
}

static int make(const char *directory, struct error *err)
{
	return mkdir(directory, 0755) < 0 && errno != EEXIST ? error_errno(err, "cannot make the cgroup %s", directory)
							     : 0;
}

/* Both are always written: left empty they bar entry on v1, and on v2 they give every CPU, isolated ones too. */
static int set_cpuset(const struct cgroups *cgroups, const char *directory, const char *cpus, struct error *err)
{
	int r = set(directory, "cpuset.mems", cgroups->all_mems, err);
	return r < 0 ? r : set(directory, "cpuset.cpus", cpus, err);
}

/* Unless we live in one ourselves, they exist only while tasks do, so a killed idle agent leaves nothing behind. */
static int make_roots(const struct cgroups *cgroups, struct error *err)
{
	const char *first = cgroups->roots.items[0];
	int r = 0;
	for (size_t i = 0; r == 0 && i < cgroups->roots.count; i++)
		r = make(cgroups->roots.items[i], err);
	if (r < 0)
		return r;
	if (cgroups->enforcement == ENFORCEMENT_CGROUP_V2)
		return set(first, "cgroup.subtree_control", CONTROLLERS, err);
	AUTO_FREE char *cpus = get(first, "cpuset.cpus");
	return text_equal(cpus, cgroups->all_cpus) ? 0 : set_cpuset(cgroups, first, cgroups->all_cpus, err);
}

static int open_v1(struct cgroups *cgroups, const char *name, struct error *err)
{
	static const char *const controllers[] = { [V1_CPUSET] = "cpuset", [V1_MEMORY] = "memory", [V1_CPU] = "cpu" };
	for (size_t i = 0; i < COUNT_OF(controllers); i++) {
		AUTO_FREE char *own = own_cgroup_directory(controllers[i]);
		if (!own)
			return error_set(err, -ENOENT, "the %s controller is not mounted", controllers[i]);
		ARRAY_PUSH(&cgroups->roots, xasprintf("%s/%s", own, name));
		if (i == V1_CPUSET) {
			cgroups->all_cpus = get(own, "cpuset.effective_cpus");
			cgroups->all_mems = get(own, "cpuset.effective_mems");
		}
	}
	cgroups->enforcement = ENFORCEMENT_CGROUP_V1;
	return 0;
}

/* Below the root, a v2 cgroup can hand controllers down only while it has no processes, so we move to a leaf. */
static int hand_down_controllers(const char *own, const char *root, struct error *err)
{
	AUTO_FREE char *type = get(own, "cgroup.type");
	if (!type)
		return set(own, "cgroup.subtree_control", CONTROLLERS, err);
	AUTO_FREE char *members = get(own, "cgroup.procs");
	if (strchr(text_or(members, ""), '\n'))
		return error_set(
			err, -EBUSY,
			"other processes share our cgroup %s; give the agent its own, as systemd's Delegate=yes does",
			own);
	AUTO_FREE char *leaf = xasprintf("%s/agent", root);
	if (make(root, err) == 0 && make(leaf, err) == 0 && set(leaf, "cgroup.procs", "0", err) == 0 &&
	    set(own, "cgroup.subtree_control", CONTROLLERS, err) == 0)
		return 0;
	struct error ignored;
	set(own, "cgroup.procs", "0", &ignored);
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
	cgroups->all_cpus = get(own, "cpuset.cpus.effective");
	cgroups->all_mems = get(own, "cpuset.mems.effective");
	cgroups->enforcement = ENFORCEMENT_CGROUP_V2;
	if (!cgroups->all_cpus)
		return error_set(err, -EACCES, "the cpuset controller is not delegated to %s", own);
	return hand_down_controllers(own, cgroups->roots.items[0], err);
}

void cgroups_open(struct cgroups *cgroups, uint64_t node, struct error *why_not)
{
	AUTO_FREE char *name = xasprintf("paddock-%s", id_text(node).text);
	AUTO_FREE char *v1 = own_cgroup_directory("cpuset");
	int r = (v1 ? open_v1 : open_v2)(cgroups, name, why_not);
	if (r == 0 && (!cgroups->all_cpus || !cgroups->all_mems))
		r = error_set(why_not, -ENOENT, "our own cpuset cannot be read");
	if (r == 0)
		r = make_roots(cgroups, why_not);
	ARRAY_EACH(root, &cgroups->roots)
		rmdir(*root); /* that was a trial, unless tasks are in it */
	if (r < 0) {
		string_array_clear(&cgroups->roots);
		cgroups->enforcement = ENFORCEMENT_AFFINITY;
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
	struct error ignored;
	if (file_exists(leaf) && !has_tasks(root) &&
	    set(root, "cgroup.subtree_control", NO_CONTROLLERS, &ignored) == 0 &&
	    set(own, "cgroup.subtree_control", NO_CONTROLLERS, &ignored) == 0 &&
	    set(own, "cgroup.procs", "0", &ignored) == 0) {
		rmdir(leaf);
		rmdir(root);
	}
}

void cgroup_paths(const struct cgroups *cgroups, uint64_t task, string_array *ret)
{
	ARRAY_EACH(root, &cgroups->roots)
		ARRAY_PUSH(ret, xasprintf("%s/%s", *root, id_text(task).text));
}

static int set_limits(bool is_v2, const string_array *paths, const struct resources *limits, struct error *err)
{
	int r = 0;
	if (limits->memory_bytes > 0)
		r = set_number(paths->items[is_v2 ? 0 : V1_MEMORY], is_v2 ? "memory.max" : "memory.limit_in_bytes",
			       limits->memory_bytes, err);
	/* Both versions have this period by default, and on v2 a quota alone leaves it as it is. */
	if (r == 0 && limits->nano_cpus > 0)
		r = set_number(paths->items[is_v2 ? 0 : V1_CPU], is_v2 ? "cpu.max" : "cpu.cfs_quota_us",
			       limits->nano_cpus / (NANO_PER_CPU / QUOTA_PERIOD_US), err);
	return r;
}

int cgroup_make(const struct cgroups *cgroups, const string_array *paths, const char *cpus,
		const struct resources *limits, struct error *err)
{
	if (paths->count == 0)
		return limits->memory_bytes > 0 || limits->nano_cpus > 0
			       ? error_set(err, -EPERM, "cannot keep its limits without cgroups")
			       : 0;
	int r = make_roots(cgroups, err);
	for (size_t i = 0; r == 0 && i < paths->count; i++)
		r = make(paths->items[i], err);
	if (r == 0)
		r = set_cpuset(cgroups, paths->items[0], cpus, err);
	return r < 0 ? r : set_limits(cgroups->enforcement == ENFORCEMENT_CGROUP_V2, paths, limits, err);
}

char *cgroup_door(const struct cgroups *cgroups, const char *path)
{
	/* Moving one's own thread takes no machine-wide lock, unlike moving a process. */
	return xasprintf("%s/%s", path, cgroups->enforcement == ENFORCEMENT_CGROUP_V1 ? "tasks" : "cgroup.procs");
}

int cgroup_set_cpus(const string_array *paths, const char *cpus, struct error *err)
{
	return set(paths->items[0], "cpuset.cpus", cpus, err);
}

bool cgroup_saw_oom_kill(const string_array *paths)
{
	if (paths->count == 0)
		return false;
	AUTO_FREE char *events = paths->count == 1 ? get(paths->items[0], "memory.events")
						   : get(paths->items[V1_MEMORY], "memory.oom_control");
	const char *line = strstr(text_or(events, ""), "\noom_kill ");
	return line && line[strlen("\noom_kill ")] != '0';
}

static int empty_and_remove(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	struct error ignored;
	if (type != FTW_DP || rmdir(path) == 0 || set(path, "cgroup.kill", "1", &ignored) == 0)
		return 0;
	AUTO_FREE char *members = get(path, "cgroup.procs");
	AUTO(string_array_clear) string_array pids = { 0 };
	text_split(text_or(members, ""), "\n", &pids);
	ARRAY_EACH(text, &pids) {
		uint32_t pid;
		if (count_parse(*text, 2, INT32_MAX, &pid, &ignored) == 0)
			kill((pid_t)pid, SIGKILL);
	}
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
		rmdir(dirname(copy)); /* with its last task */
	}
	return gone;
}

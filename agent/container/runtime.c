#include "agent/container/runtime.h"

#include <unistd.h>

#include "agent/container/bundle.h"
#include "agent/isolate/hierarchy.h"
#include "agent/launch/shims.h"
#include "proto/base/cpuset.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

static bool is_runc(const char *runtime)
{
	return text_equal(strrchr(runtime, '/'), "/runc");
}

void runtime_add_command(struct buffer *args, enum shim_arg kind, const char *runtime, const char *bundle)
{
	AUTO_FREE char *state = xasprintf("--root=%s/state", bundle);
	args_add(args, kind, runtime);
	args_add(args, kind, state);
	/* Keep runc's warnings out of the task's output. It still prints a fatal error, in plain text. */
	if (is_runc(runtime))
		args_add(args, kind, "--log=/dev/null");
}

/*
 * The shim has work between creating a container and starting it if the container has a terminal or a real-time policy,
 * or if the runtime is kept off some CPU, since the container inherits that affinity.
 */
static bool needs_two_steps(const struct launch *launch)
{
	const struct service_spec *spec = &launch->task->spec;
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_of(launch->isolation.confinement->cpus);
	return spec->container->tty || spec->realtime || hwloc_bitmap_weight(cpus) < sysconf(_SC_NPROCESSORS_ONLN);
}

void runtime_add_start(struct buffer *args, const char *runtime, const char *bundle, const struct launch *launch)
{
	/* Each run of runc costs some milliseconds before it does anything. One of crun costs next to nothing. */
	bool is_one_step = is_runc(runtime) && !needs_two_steps(launch);
	if (is_runc(runtime)) {
		/* It works on one thread and is soon gone, so Go's other threads and its collector only cost time. */
		args_add(args, ARG_ENVIRONMENT, "GOMAXPROCS=1");
		args_add(args, ARG_ENVIRONMENT, "GOGC=400");
	}
	args_add(args, ARG_COMMAND, is_one_step ? "run" : "create");
	if (is_one_step)
		args_add(args, ARG_COMMAND, "--detach");
	args_add(args, ARG_COMMAND, "--pid-file=" CONTAINER_PID_FILE);
	if (launch->task->spec.container->tty) {
		args_add(args, ARG_COMMAND, "--console-socket=" CONSOLE_SOCKET);
		args_add(args, ARG_CONSOLE, "");
	}
	args_add(args, ARG_COMMAND, id_text(launch->id).text);
	if (is_one_step)
		return;
	runtime_add_command(args, ARG_START_COMMAND, runtime, bundle);
	args_add(args, ARG_START_COMMAND, "start");
	args_add(args, ARG_START_COMMAND, id_text(launch->id).text);
	args_add_affinity(args, launch->isolation.confinement->cpus);
	args_add_affinity(args, launch->isolation.agent_cpus);
}

/*
 * An unlimited rlimit is 2^64-1, which jansson cannot hold, so it is -1 in the tree and is replaced in the text. The
 * search cannot match inside a string, where every quote is escaped.
 */
char *runtime_json(const json_t *json)
{
	AUTO_FREE char *text = must_have(json_dumps(json, JSON_COMPACT));
	struct buffer mended = { 0 };
	const char *at = text;
	for (const char *found; (found = strstr(at, "\":-1")); at = found + strlen("\":-1")) {
		bool is_limit =
			found - text >= 5 && (text_after(found - 5, "\"soft") || text_after(found - 5, "\"hard"));
		buffer_printf(&mended, "%.*s\":%s", (int)(found - at), at, is_limit ? "18446744073709551615" : "-1");
	}
	buffer_add_text(&mended, at);
	return buffer_take_text(&mended);
}

/*
 * Lists the cgroups that the runtime will use on v1, where it appends the relative `name` to its own cgroup in every
 * hierarchy that it knows.
 */
static void list_hierarchies(const char *name, struct buffer *paths)
{
	static const char *const controllers[] = { "devices", "pids",         "freezer",  "cpuacct",    "blkio",
						   "hugetlb", "net_cls",      "net_prio", "perf_event", "rdma",
						   "misc",    "name=systemd", NULL };
	AUTO(string_array_clear) string_array own = { 0 };
	own_cgroup_directories(controllers, COUNT_OF(controllers), &own);
	ARRAY_EACH(directory, &own)
		buffer_printf(paths, "%s/%s\n", *directory, name);
}

int runtime_make_cgroups(const struct launch *launch, char **ret_path, struct error *err)
{
	const char *ours = launch->isolation.cgroup_paths->items[0], *root = launch->isolation.cgroups->roots.items[0];
	if (launch->isolation.cgroups->enforcement == ENFORCEMENT_CGROUP_V2) {
		*ret_path = xstrdup(text_after(ours, CGROUP_MOUNT) ?: "");
		return **ret_path
			       ? 0
			       : error_set(err, -ENOENT, "containers need the cgroups to be mounted at " CGROUP_MOUNT);
	}
	*ret_path = xasprintf("%s/%s", strrchr(root, '/') + 1, id_text(launch->id).text);
	AUTO_BUFFER struct buffer listed = { 0 };
	AUTO(string_array_clear) string_array paths = { 0 };
	list_hierarchies(*ret_path, &listed);
	text_split(buffer_text(&listed), "\n", &paths);
	int r = small_file_write(launch->directory, RUNTIME_CGROUPS_FILE, buffer_view(&listed), err);
	/* Make them now. Otherwise their parent could be removed with another task just as the runtime needs it. */
	for (size_t i = 0; r == 0 && i < paths.count; i++)
		r = cgroup_make_with_parent(paths.items[i], err);
	return r;
}

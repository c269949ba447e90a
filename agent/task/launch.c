#include "agent/task/launch.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/shim/contract.h"
#include "agent/task/account.h"
#include "proto/base/cpuset.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static void order_text(struct buffer *orders, enum order kind, const char *text)
{
	buffer_add(orders, &(char){ (char)kind }, 1);
	buffer_add(orders, text, strlen(text) + 1);
}

static void order_number(struct buffer *orders, enum order kind, uint64_t number)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, number);
	order_text(orders, kind, text);
}

/* As in Swarm, but that the names keep their case. */
static void add_resource_variables(label_array *variables, const struct task_launch *task)
{
	ARRAY_EACH(resource, &task->spec.generic_resources) {
		AUTO_FREE char *name = xasprintf("DOCKER_RESOURCE_%s", resource->kind);
		AUTO_FREE char *count = xasprintf("%u", resource->count);
		for (char *at = name; *at; at++)
			*at = (char)toupper((unsigned char)*at);
		labels_set(variables, name, text_or(labels_get(&task->held.named_resources, resource->kind), count));
	}
}

/* Nothing of the agent's own environment is passed on: it may hold a token. */
static void order_environment(struct buffer *orders, const struct launch *launch, const struct account *account)
{
	AUTO(labels_clear) label_array variables = { 0 };
	AUTO_FREE char *slot = xasprintf("%u", launch->task->slot);
	labels_set(&variables, "PATH", DEFAULT_PATH);
	labels_set(&variables, "HOME", account->home);
	labels_set_all(&variables, &launch->task->spec.environment);
	add_resource_variables(&variables, launch->task);
	labels_set(&variables, "PADDOCK_NODE", launch->node_name);
	labels_set(&variables, "PADDOCK_NODE_IP", launch->node_address);
	labels_set(&variables, "PADDOCK_SERVICE", launch->task->service);
	labels_set(&variables, "PADDOCK_SLOT", slot);
	labels_set(&variables, TASK_ID_VARIABLE, id_text(launch->id).text);
	labels_set(&variables, "PADDOCK_CPUS", text_or(launch->task->held.cpus, ""));
	labels_set(&variables, "PADDOCK_MEMS", text_or(launch->task->held.mems, ""));
	ARRAY_EACH(of_resource, &launch->task->held.devices) {
		AUTO_FREE char *name = device_variable(of_resource->key);
		labels_set(&variables, name, of_resource->value);
	}
	ARRAY_EACH(variable, &variables) {
		AUTO_FREE char *text = xasprintf("%s=%s", variable->key, variable->value);
		order_text(orders, ORDER_ENVIRONMENT, text);
	}
}

static void order_isolation(struct buffer *orders, const struct launch *launch)
{
	ARRAY_EACH(path, launch->cgroup_paths) {
		AUTO_FREE char *door = cgroup_door(launch->cgroups, *path);
		order_text(orders, ORDER_CGROUP, door);
	}
	if (launch->cgroup_paths->count > 0)
		return;
	AUTO_CPUSET hwloc_bitmap_t affinity = cpuset_of(launch->confinement->cpus);
	AUTO_CPUSET hwloc_bitmap_t nodes = cpuset_of(launch->binds_memory ? launch->confinement->mems : "");
	CPUS_EACH(cpu, affinity)
		order_number(orders, ORDER_CPU, (uint64_t)cpu);
	CPUS_EACH(node, nodes)
		order_number(orders, ORDER_MEMORY_NODE, (uint64_t)node);
}

static int write_orders(struct buffer *orders, const struct launch *launch, struct error *err)
{
	const struct service_spec *spec = &launch->task->spec;
	AUTO(account_clear) struct account account = { 0 };
	int stop_signal;
	if (account_find(spec->user, &account, err) < 0 ||
	    signal_parse(text_or(spec->stop_signal, "TERM"), &stop_signal, err) < 0)
		return -EINVAL;
	if (account.switches) {
		order_number(orders, ORDER_UID, account.uid);
		order_number(orders, ORDER_GID, account.gid);
		ARRAY_EACH(group, &account.groups)
			order_number(orders, ORDER_EXTRA_GID, *group);
	}
	order_number(orders, ORDER_STOP_SIGNAL, (uint64_t)stop_signal);
	order_number(orders, ORDER_GRACE_MS, spec->stop_grace_ms);
	order_number(orders, ORDER_OPEN_FILES, file_limit_raise());
	order_text(orders, ORDER_DIRECTORY, text_or(spec->working_dir, "/"));
	order_isolation(orders, launch);
	order_environment(orders, launch, &account);
	ARRAY_EACH(argument, &spec->command)
		order_text(orders, ORDER_ARGUMENT, *argument);
	return 0;
}

static int spawn_shim(const struct launch *launch, const int fds[3], pid_t *ret)
{
	/* The loop's own descriptors come first, so ours lie above those that they are copied to. */
	assert(MIN(fds[0], MIN(fds[1], fds[2])) > SHIM_FD_STARTED);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	for (int fd = 0; fd < 3; fd++) {
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
		posix_spawn_file_actions_adddup2(&actions, fds[fd], SHIM_FD_ORDERS + fd);
	}
	posix_spawn_file_actions_addclosefrom_np(&actions, SHIM_FD_STARTED + 1);
	posix_spawn_file_actions_addchdir_np(&actions, "/");
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	sigset_t all;
	sigfillset(&all);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	struct short_text id = id_text(launch->id);
	char *const arguments[] = { SHIM_PROGRAM, launch->task->service, id.text, NULL }; /* for those who read ps */
	int r = posix_spawn(ret, launch->shim_program, &actions, &attributes, arguments, (char *const[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = r;
	return -r;
}

int launch_task(const struct launch *launch, pid_t *ret_shim, int *ret_started, struct error *err)
{
	AUTO_BUFFER struct buffer orders = { 0 };
	const struct confinement *confinement = launch->confinement;
	if (text_is_empty(confinement->cpus))
		return error_set(err, -EINVAL, "this node has no shared CPU left");
	if (launch->cgroup_paths->count == 0 &&
	    (confinement->limits.memory_bytes > 0 || (confinement->limits.nano_cpus > 0 && !confinement->is_exclusive)))
		return error_set(err, -EPERM, "cannot keep its limits without cgroups");
	int r = write_orders(&orders, launch, err);
	if (r == 0)
		r = directory_make(launch->directory, err);
	if (r == 0)
		r = cgroup_make(launch->cgroups, launch->cgroup_paths, err);
	if (r == 0)
		r = confine(launch->cgroup_paths, confinement, NULL, err);
	if (r < 0)
		return r;

	/* We take the lock and the shim inherits it, so there is no moment at which a shim lives unseen. */
	AUTO_CLOSE int directory = open(launch->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int orders_fd = memfd_create("orders", MFD_CLOEXEC);
	int ends[2];
	if (directory < 0 || flock(directory, LOCK_EX | LOCK_NB) < 0 || orders_fd < 0 ||
	    file_write_all(orders_fd, orders.data, orders.size) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot prepare its shim");
	AUTO_CLOSE int started = ends[0];
	AUTO_CLOSE int shim_end = ends[1];
	if (spawn_shim(launch, (int[]){ orders_fd, directory, shim_end }, ret_shim) < 0)
		return error_errno(err, "cannot run %s", launch->shim_program);
	*ret_started = TAKE_FD(started);
	return 0;
}

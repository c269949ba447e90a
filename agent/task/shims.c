#include "agent/task/shims.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>

#include "proto/base/files.h"
#include "proto/base/formats.h"
#include "proto/base/id.h"
#include "proto/base/units.h"

static_assert(SHIM_STATUS_FORMAT == TASK_STATUS_FORMAT, "--version must name the format that the shim writes");

void order_text(struct buffer *orders, enum order kind, const char *text)
{
	buffer_add(orders, &(char){ (char)kind }, 1);
	buffer_add(orders, text, strlen(text) + 1);
}

void order_number(struct buffer *orders, enum order kind, uint64_t number)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, number);
	order_text(orders, kind, text);
}

static void order_each(struct buffer *orders, enum order kind, const char *list)
{
	AUTO_CPUSET hwloc_bitmap_t set = cpuset_of(list);
	CPUS_EACH(index, set)
		order_number(orders, kind, (uint64_t)index);
}

void order_affinity(struct buffer *orders, const char *cpus)
{
	order_each(orders, ORDER_CPU, cpus);
}

void order_isolation(struct buffer *orders, const struct cgroups *cgroups, const string_array *paths,
		     const struct confinement *confinement, bool binds_memory)
{
	ARRAY_EACH(path, paths) {
		AUTO_FREE char *door = cgroup_door(cgroups, *path);
		order_text(orders, ORDER_CGROUP, door);
	}
	if (paths->count > 0)
		return;
	order_affinity(orders, confinement->cpus);
	order_each(orders, ORDER_MEMORY_NODE, binds_memory ? confinement->mems : "");
}

static void hand_over(posix_spawn_file_actions_t *actions, const struct shim_call *call, int orders_fd)
{
	for (int number = 0; number <= SHIM_FD_DOCUMENTS; number++) {
		int fd = number == SHIM_FD_ORDERS ? orders_fd : call->fds[number];
		/* The loop's own descriptors come first, so ours lie above those that they are copied to. */
		assert(fd == 0 || fd > SHIM_FD_DOCUMENTS);
		if (fd != 0)
			posix_spawn_file_actions_adddup2(actions, fd, number);
		else if (number < SHIM_FD_ORDERS)
			posix_spawn_file_actions_addopen(actions, number, "/dev/null", O_RDWR, 0);
		else
			posix_spawn_file_actions_addclose(actions, number);
	}
	posix_spawn_file_actions_addclosefrom_np(actions, SHIM_FD_DOCUMENTS + 1);
}

int shim_spawn(const struct shim_call *call, pid_t *ret, struct error *err)
{
	AUTO_CLOSE int orders_fd = memfd_create("orders", MFD_CLOEXEC);
	if (orders_fd < 0 || file_write_all(orders_fd, call->orders->data, call->orders->size) < 0)
		return error_errno(err, "cannot prepare its shim");
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	hand_over(&actions, call, orders_fd);
	posix_spawn_file_actions_addchdir_np(&actions, "/");
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	sigset_t all;
	sigfillset(&all);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	struct short_text id = id_text(call->task);
	char *const arguments[] = { SHIM_PROGRAM, (char *)call->service, id.text, NULL };
	int r = posix_spawn(ret, call->program, &actions, &attributes, arguments, (char *const[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = r;
	return r == 0 ? 0 : error_errno(err, "cannot run %s", call->program);
}

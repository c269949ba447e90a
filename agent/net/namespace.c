#include "agent/net/namespace.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

#define OWN_NAMESPACE "/proc/thread-self/ns/net"

int namespace_enter(int namespace)
{
	if (namespace == HOST_NAMESPACE)
		return -1;
	/* A failure is fatal, since going on in the wrong namespace would change the host's network. */
	int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
	if (home < 0 || setns(namespace, CLONE_NEWNET) < 0)
		log_fatal("cannot enter a network namespace: %s", strerror(errno));
	return home;
}

void namespace_return(const int *home)
{
	if (*home < 0)
		return;
	if (setns(*home, CLONE_NEWNET) < 0)
		log_fatal("cannot return to the host's network namespace: %s", strerror(errno));
	close(*home);
}

int namespace_new(struct error *err)
{
	AUTO_CLOSE int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
	/* First check that we can return to our own namespace, which may be forbidden inside a user namespace. */
	if (home < 0 || setns(home, CLONE_NEWNET) < 0 || unshare(CLONE_NEWNET) < 0)
		return error_errno(err, "cannot make a network namespace");
	int made = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
	if (made < 0)
		made = error_errno(err, "cannot open a new network namespace");
	namespace_return(&(int){ TAKE_FD(home) });
	return made;
}

bool namespace_is_kept(const char *path)
{
	struct statfs status;
	return statfs(path, &status) == 0 && status.f_type == NSFS_MAGIC;
}

int namespace_keep(const char *path, struct error *err)
{
	bool is_kept = namespace_is_kept(path);
	AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | (is_kept ? 0 : O_CREAT), 0600);
	if (file < 0)
		return error_errno(err, "cannot open %s", path);
	if (is_kept)
		return TAKE_FD(file);
	AUTO_CLOSE int made = namespace_new(err);
	if (made < 0)
		return made;
	AUTO_FREE char *source = xasprintf("/proc/self/fd/%d", made);
	if (mount(source, path, "none", MS_BIND, NULL) < 0)
		return error_errno(err, "cannot mount a network namespace on %s", path);
	return TAKE_FD(made);
}

void namespace_drop(const char *path)
{
	umount2(path, MNT_DETACH);
	unlink(path);
}

int namespace_set(int namespace, const char *name, const char *value, struct error *err)
{
	INSIDE(namespace);
	AUTO_FREE char *path = xasprintf("/proc/sys/net/%s", name);
	AUTO_FREE char *present = file_read_trimmed(path);
	if (text_equal(present, value))
		return 0;
	AUTO_CLOSE int file = open(path, O_WRONLY | O_CLOEXEC);
	if (file < 0 || write(file, value, strlen(value)) < 0)
		return error_errno(err, "cannot set %s", path);
	return 0;
}

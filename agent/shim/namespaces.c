#include "agent/shim/namespaces.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_SHADOWS = 64 };

/*
 * A shadow is a tmpfs that covers a directory of the host and has the same entries, mounted from there. It lets us add
 * mount points without writing to the host.
 */
static struct shadow {
	int fd;
	dev_t device;
	bool covers_disk;
} shadows[MOST_SHADOWS];
static size_t shadow_count;

static bool make_entry(int directory, const char *name, bool is_directory)
{
	return (is_directory ? mkdirat(directory, name, 0755) : mknodat(directory, name, S_IFREG | 0444, 0)) == 0;
}

static bool carry_over(int from, int to, const char *name)
{
	struct stat status;
	char link[PATH_MAX] = "";
	if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
		return true; /* it has just gone, or is a mount that even root may not look at */
	if (S_ISLNK(status.st_mode))
		return readlinkat(from, name, link, sizeof(link) - 1) < 0 || symlinkat(link, to, name) == 0;
	int tree = open_tree(from, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_NO_AUTOMOUNT);
	if (tree < 0)
		return errno == ENOENT;
	bool is_done = make_entry(to, name, S_ISDIR(status.st_mode)) &&
		       move_mount(tree, "", to, name, MOVE_MOUNT_F_EMPTY_PATH) == 0;
	close(tree);
	return is_done;
}

static bool cover(const char *path, DIR *host)
{
	struct stat was, root, is;
	struct statfs kind;
	int fd = shim_memory_mount();
	if (fd < 0 || fstat(dirfd(host), &was) < 0 || fstatfs(dirfd(host), &kind) < 0 || stat("/", &root) < 0 ||
	    fstat(fd, &is) < 0 || fchownat(fd, ".", was.st_uid, was.st_gid, 0) < 0 ||
	    fchmodat(fd, ".", was.st_mode & ALLPERMS, 0) < 0 ||
	    move_mount(fd, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0)
		return false;
	shadows[shadow_count++] = (struct shadow){ fd, is.st_dev, kind.f_type != TMPFS_MAGIC };
	for (const struct dirent *entry; (entry = readdir(host));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
		    !carry_over(dirfd(host), fd, entry->d_name))
			return false;
	bool is_root = was.st_dev == root.st_dev && was.st_ino == root.st_ino;
	return !is_root || (fchdir(fd) == 0 && chroot(".") == 0);
}

static bool make_ours(const char *directory)
{
	struct stat status;
	if (stat(directory, &status) < 0)
		return false;
	for (size_t i = 0; i < shadow_count; i++)
		if (shadows[i].device == status.st_dev)
			return true;
	errno = EMFILE;
	DIR *host = shadow_count < MOST_SHADOWS ? opendir(directory) : NULL;
	if (!host)
		return false;
	bool is_done = cover(directory, host);
	closedir(host);
	return is_done;
}

/* Creates the missing parts of the path, in shadows. */
static bool make_mount_point(const char *path, bool is_directory)
{
	char parent[PATH_MAX] = "/", step[PATH_MAX];
	errno = ENAMETOOLONG;
	if (strlen(path) >= sizeof(step))
		return false;
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		snprintf(step, sizeof(step), "%.*s", (int)(end - path), path);
		if (access(step, F_OK) < 0 && !(make_ours(parent) && make_entry(AT_FDCWD, step, *end || is_directory)))
			return false;
		memcpy(parent, step, sizeof(parent));
	}
	return true;
}

static bool make_read_only(const char *path)
{
	return mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) == 0;
}

/* Makes the shadows of directories on disk read-only, since a write there would silently never reach the disk. */
static bool seal_shadows(void)
{
	for (size_t i = 0; i < shadow_count; i++) {
		if (shadows[i].covers_disk && (fchdir(shadows[i].fd) < 0 || !make_read_only(".")))
			return false;
		close(shadows[i].fd);
	}
	return chdir("/") == 0;
}

static bool mount_documents(const struct shim_args *args, const char *home, struct shim_status *status)
{
	if (!make_mount_point(home, true) ||
	    move_mount(SHIM_FD_EXTRA, "", AT_FDCWD, home, MOVE_MOUNT_F_EMPTY_PATH) < 0 || !make_read_only(home))
		return shim_status_fail(status, "mount its secrets and configs at", home);
	close(SHIM_FD_EXTRA);
	ARGS_EACH(file, ARG_BIND_SOURCE) {
		const char *target = args_next(args, ARG_BIND_TARGET, file);
		if (!make_mount_point(target, false) || mount(file, target, NULL, MS_BIND, NULL) < 0)
			return shim_status_fail(status, "put a file at", target);
	}
	return seal_shadows() || shim_status_fail(status, "protect", "the directories of its secrets and configs");
}

static bool mount_root(const char *bundle, const char *layers)
{
	/* Try "volatile" first. The upper layer ends with the task, and without it, unmounting syncs the whole disk. */
	char options[4096];
	snprintf(options, sizeof(options), "%s,volatile", layers);
	return chdir(bundle) == 0 && (mount("overlay", "rootfs", "overlay", 0, options) == 0 ||
				      mount("overlay", "rootfs", "overlay", 0, layers) == 0);
}

bool namespaces_make(const struct shim_args *args, struct shim_status *status)
{
	const char *hostname = args_next(args, ARG_HOSTNAME, NULL);
	const char *documents = args_next(args, ARG_DOCUMENTS, NULL);
	if (hostname && (unshare(CLONE_NEWUTS) < 0 || sethostname(hostname, strlen(hostname)) < 0))
		return shim_status_fail(status, "take the host name", hostname);
	const char *layers = args_next(args, ARG_OVERLAY, NULL);
	if (!documents && !layers)
		return true;
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return shim_status_fail(status, "make", "a mount namespace");
	if (layers && !mount_root(args_next(args, ARG_DIRECTORY, NULL), layers))
		return shim_status_fail(status, "mount", "an overlay on its image");
	mode_t mask = umask(022);
	bool is_done = !documents || mount_documents(args, documents, status);
	umask(mask);
	return is_done;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	remove(path);
	return 0;
}

void documents_remove(const char *directory)
{
	if (*directory)
		nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

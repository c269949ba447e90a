#include "proto/base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/base/text.h"
#include "proto/base/units.h"

int file_read_fd(int fd, const char *name, size_t limit, struct buffer *out, struct error *err)
{
	for (size_t total = 0;;) {
		char chunk[16384];
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
		if (got < 0)
			return error_errno(err, "cannot read %s", name);
		if (got == 0)
			return 0;
		total += (size_t)got;
		if (total > limit)
			return error_set(err, -EFBIG, "%s is larger than %s", name, size_text(limit).text);
		buffer_add(out, chunk, (size_t)got);
	}
}

int file_read(const char *path, size_t limit, struct buffer *out, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot read %s", path);
	return file_read_fd(fd, path, limit, out, err);
}

char *file_read_trimmed(const char *path)
{
	AUTO_BUFFER struct buffer content = { 0 };
	struct error err;
	if (file_read(path, 4 * MIB, &content, &err) < 0)
		return NULL;
	return text_trimmed(buffer_text(&content), content.size);
}

char *file_read_trimmed_in(const char *directory, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
	return file_read_trimmed(path);
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
		if (written < 0)
			return -errno;
		done += (size_t)written;
	}
	return 0;
}

int file_rename_durably(const char *from, const char *to, struct error *err)
{
	if (rename(from, to) < 0)
		return error_errno(err, "cannot write %s", to);
	AUTO_FREE char *copy = xstrdup(to);
	return directory_sync(dirname(copy), err);
}

int file_replace(const char *path, struct bytes content, struct error *err)
{
	AUTO_FREE char *temporary = xasprintf("%s.tmp", path);
	unlink(temporary); /* a leftover may belong to another user, or be readable by others */
	AUTO_CLOSE int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || file_write_all(fd, content.data, content.size) < 0 || fdatasync(fd) < 0)
		return error_errno(err, "cannot write %s", path);
	return file_rename_durably(temporary, path, err);
}

int file_open_in_root(int root, const char *path, int flags)
{
	if (root == AT_FDCWD)
		return open(path, flags | O_CLOEXEC);
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	long fd;
	do /* the kernel gives EAGAIN if any rename races with resolving a ".." */
		fd = syscall(SYS_openat2, root, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return (int)fd;
}

int file_reopen(int found, int flags)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", found);
	return open(path, flags | O_CLOEXEC);
}

bool file_exists(const char *path)
{
	return access(path, F_OK) == 0;
}

int directory_make(const char *path, struct error *err)
{
	if (mkdir(path, 0700) == 0 || errno == EEXIST)
		return 0;
	AUTO_FREE char *copy = xstrdup(path);
	for (char *slash = strchr(copy, '/'); slash && slash[strspn(slash, "/")]; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(copy, 0755); /* any failure that matters makes the last mkdir fail too */
		*slash = '/';
	}
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "cannot make the directory %s", path);
	return 0;
}

int directory_sync(const char *path, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fsync(fd) < 0)
		return error_errno(err, "cannot sync the directory %s", path);
	return 0;
}

int directory_list(const char *path, string_array *names)
{
	DIR *directory = opendir(path);
	if (!directory)
		return -errno;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			ARRAY_PUSH(names, xstrdup(entry->d_name));
	closedir(directory);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	remove(path);
	return 0;
}

void directory_remove(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

int directory_claim(const char *path, struct error *err)
{
	int r = directory_make(path, err);
	if (r < 0)
		return r;
	AUTO_FREE char *lock = xasprintf("%s/lock", path);
	AUTO_CLOSE int fd = open(lock, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (fd < 0)
		return error_errno(err, "cannot use the data directory %s", path);
	/* Use a POSIX lock. Unlike one from flock, it is not shared with a child between its fork and its exec. */
	struct flock first_byte = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1 };
	if (fcntl(fd, F_SETLK, &first_byte) < 0) {
		if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_GETLK, &first_byte) < 0)
			return error_errno(err, "cannot lock the data directory %s", path);
		return error_set(err, -EBUSY, "the data directory %s is in use by process %d", path, first_byte.l_pid);
	}
	if (ftruncate(fd, 0) < 0 || dprintf(fd, "%d\n", getpid()) < 0)
		return error_errno(err, "cannot write %s", lock);
	TAKE_FD(fd);
	return 0;
}

int directory_lock_open(const char *path)
{
	AUTO_FREE char *lock = xasprintf("%s/lock", path);
	return open(lock, O_RDONLY | O_CLOEXEC);
}

static bool is_locked_from(int fd, off_t start)
{
	struct flock rest = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start };
	return fd >= 0 && fcntl(fd, F_GETLK, &rest) == 0 && rest.l_type != F_UNLCK;
}

bool directory_is_claimed(const char *path)
{
	AUTO_CLOSE int fd = directory_lock_open(path);
	return is_locked_from(fd, 0);
}

bool directory_lock_is_of_first_release(int lock)
{
	return is_locked_from(lock, 1);
}

char *program_beside_us(const char *name)
{
	char self[PATH_MAX] = "";
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return xstrdup(name);
	return xasprintf("%s/%s", dirname(self), name);
}

uint64_t file_limit_raise(void)
{
	static uint64_t at_first;
	struct rlimit files;
	if (at_first == 0 && getrlimit(RLIMIT_NOFILE, &files) == 0) {
		at_first = files.rlim_cur;
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	return at_first;
}

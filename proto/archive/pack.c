/* Writes a file or a directory tree as a tar stream. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "proto/archive/library.h"
#include "proto/archive/tree.h"
#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

struct packer {
	struct archive *archive;
	struct buffer name; /* of the entry at hand */
	struct error *err;
};

char *tree_top_name(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *name = basename(copy);
	return xstrdup(text_equal(name, "/") || text_equal(name, "..") ? "." : name);
}

static int fail_to_read(struct packer *packer)
{
	return error_errno(packer->err, "cannot read %.300s", buffer_text(&packer->name));
}

static int fail_to_send(const struct packer *packer)
{
	return error_set(packer->err, -EPIPE, "cannot send the files: %s",
			 text_or(libarchive.error_string(packer->archive), "the stream was closed"));
}

static int write_header(struct packer *packer, const struct stat *status, const char *link)
{
	struct archive_entry *entry = must_have(libarchive.entry_new());
	libarchive.entry_copy_stat(entry, status);
	libarchive.entry_copy_pathname(entry, buffer_text(&packer->name));
	libarchive.entry_copy_symlink(entry, link);
	int code = libarchive.write_header(packer->archive, entry);
	libarchive.entry_free(entry);
	return code < ARCHIVE_WARN ? fail_to_send(packer) : 0;
}

/* The kernel's own files have no true size, and some never end. */
static bool is_kernels(int found)
{
	struct statfs system;
	return fstatfs(found, &system) == 0 && (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

static int pack_file(struct packer *packer, int found, const struct stat *status)
{
	static char chunk[65536];
	AUTO_CLOSE int fd = file_reopen(found, O_RDONLY);
	int r = fd < 0 ? fail_to_read(packer) : write_header(packer, status, NULL);
	for (off_t left = status->st_size; r == 0 && left > 0;) {
		ssize_t size = read(fd, chunk, (size_t)MIN(left, (off_t)sizeof(chunk)));
		if (size < 0)
			return fail_to_read(packer);
		if (size == 0)
			return error_set(packer->err, -EIO, "%.300s shrank while it was read",
					 buffer_text(&packer->name));
		if (libarchive.write_data(packer->archive, chunk, (size_t)size) != size)
			return fail_to_send(packer);
		left -= size;
	}
	return r;
}

static int pack_link(struct packer *packer, int found, const struct stat *status)
{
	static char link[PATH_MAX + 1];
	ssize_t size = readlinkat(found, "", link, sizeof(link) - 1);
	if (size < 0)
		return fail_to_read(packer);
	link[size] = '\0';
	return write_header(packer, status, link);
}

static int pack(struct packer *packer, int found);

static int pack_directory(struct packer *packer, int found, const struct stat *status)
{
	AUTO(string_array_clear) string_array names = { 0 };
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", found);
	if (!is_kernels(found) && directory_list(path, &names) < 0)
		return fail_to_read(packer);
	int r = write_header(packer, status, NULL);
	size_t size = packer->name.size;
	for (size_t i = 0; r == 0 && i < names.count; i++) {
		buffer_printf(&packer->name, "/%s", names.items[i]);
		AUTO_CLOSE int child = openat(found, names.items[i], O_PATH | O_NOFOLLOW | O_CLOEXEC);
		r = child >= 0 ? pack(packer, child) : errno == ENOENT ? 0 : fail_to_read(packer);
		buffer_truncate(&packer->name, size);
	}
	return r;
}

/* `found` was opened with O_PATH, so that a device or a pipe is recognised without ever being opened. */
static int pack(struct packer *packer, int found)
{
	struct stat status;
	errno = ENAMETOOLONG;
	if (packer->name.size >= PATH_MAX || fstat(found, &status) < 0)
		return fail_to_read(packer);
	if (S_ISREG(status.st_mode))
		return pack_file(packer, found, &status);
	if (S_ISLNK(status.st_mode))
		return pack_link(packer, found, &status);
	if (S_ISDIR(status.st_mode))
		return pack_directory(packer, found, &status);
	if (!strchr(buffer_text(&packer->name), '/'))
		return error_set(packer->err, -EIO, "%.300s is a device, a pipe or a socket",
				 buffer_text(&packer->name));
	log_complain("warning: left out %.300s, which is a device, a pipe or a socket", buffer_text(&packer->name));
	return 0;
}

int tree_pack(struct tree_place source, bool follows_link, int output, struct error *err)
{
	AUTO_CLOSE int found = file_open_in_root(source.root, source.path, O_PATH | (follows_link ? 0 : O_NOFOLLOW));
	if (found < 0)
		return error_errno(err, "cannot read %.300s", source.path);
	if (is_kernels(found))
		return error_set(err, -EIO, "%.300s belongs to the kernel and has no size; read it with cat",
				 source.path);
	if (libarchive_load(err) < 0)
		return -ENOENT;
	AUTO_FREE char *name = tree_top_name(source.path);
	struct packer packer = { must_have(libarchive.write_new()), .err = err };
	buffer_add_text(&packer.name, name);
	/* GNU's format takes names as bytes, whatever the locale. */
	libarchive.write_set_format_gnutar(packer.archive);
	int r = libarchive.write_open_fd(packer.archive, output) == ARCHIVE_OK ? pack(&packer, found)
									       : fail_to_send(&packer);
	if (r == 0 && libarchive.write_close(packer.archive) != ARCHIVE_OK)
		r = fail_to_send(&packer);
	if (r < 0) /* or it would pad an unfinished file with zeros, and the reader would take that for whole */
		libarchive.write_fail(packer.archive);
	libarchive.write_free(packer.archive);
	buffer_clear(&packer.name);
	return r;
}

/* Makes the files of a tar stream beneath a target, which no name or link in the stream or on the disk can leave. */
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

#include "proto/archive/library.h"
#include "proto/archive/tree.h"
#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

/* A new directory gets its mode and time last, since they could bar or be changed by what is put in it. */
struct new_directory {
	char *entry;
	struct stat status;
};

struct unpacker {
	const struct tree_unpacking *how;
	struct archive *archive;
	int base;
	char *renamed; /* what the top entry is called in `base`, or NULL if it keeps its name */
	ARRAY(struct new_directory) directories;
	struct error *err;
};

/* Where an entry goes. */
struct spot {
	int directory;
	string_array parts; /* of its path from the base */
	const char *name;   /* the last of them; NULL for the base itself */
};

static void spot_clear(struct spot *spot)
{
	close_pointed_to(&spot->directory);
	string_array_clear(&spot->parts);
}

static int fail_to_write(const struct unpacker *unpacker, const struct spot *spot)
{
	int number = errno;
	AUTO_BUFFER struct buffer path = { 0 };
	buffer_add_text(&path, unpacker->how->target.path);
	for (size_t i = unpacker->renamed ? 1 : 0; i < spot->parts.count; i++)
		buffer_printf(&path, "%s%s", buffer_text(&path)[path.size - 1] == '/' ? "" : "/", spot->parts.items[i]);
	errno = number;
	return error_errno(unpacker->err, "cannot write %.400s", buffer_text(&path));
}

static int fail_to_receive(const struct unpacker *unpacker)
{
	return error_set(unpacker->err, -EPIPE, "cannot read the tar stream: %s",
			 text_or(libarchive.error_string(unpacker->archive), "it is damaged"));
}

static int split_entry(const struct unpacker *unpacker, const char *entry, string_array *parts)
{
	const char *top = unpacker->how->name, *rest = top ? text_after(entry, top) : entry;
	AUTO(string_array_clear) string_array given = { 0 };
	text_split(text_or(rest, ""), "/", &given);
	if (!rest || (top && *rest && *rest != '/') || text_listed(&given, ".."))
		return error_set(unpacker->err, -EIO, "refused %.300s, which lies outside what is being copied", entry);
	if (top && (unpacker->renamed || !text_equal(top, ".")))
		ARRAY_PUSH(parts, xstrdup(unpacker->renamed ?: top));
	ARRAY_EACH(part, &given)
		if (!text_equal(*part, "."))
			ARRAY_PUSH(parts, xstrdup(*part));
	return 0;
}

static int set_owner(const struct unpacker *unpacker, int directory, const char *name, const struct stat *status)
{
	const struct tree_unpacking *how = unpacker->how;
	bool keeps = how->keeps_owners && status;
	return fchownat(directory, name, keeps ? status->st_uid : how->uid, keeps ? status->st_gid : how->gid,
			AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
}

static int find_spot(const struct unpacker *unpacker, const char *entry, struct spot *spot)
{
	if (split_entry(unpacker, entry, &spot->parts) < 0)
		return -EIO;
	spot->name = spot->parts.count > 0 ? spot->parts.items[spot->parts.count - 1] : NULL;
	spot->directory = fcntl(unpacker->base, F_DUPFD_CLOEXEC, 0);
	for (size_t i = 0; spot->directory >= 0 && i + 1 < spot->parts.count; i++) {
		AUTO_CLOSE int parent = spot->directory;
		const char *name = spot->parts.items[i];
		if (mkdirat(parent, name, 0755) == 0) /* a stream need not list its directories */
			set_owner(unpacker, parent, name, NULL);
		spot->directory = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return spot->directory < 0 ? fail_to_write(unpacker, spot) : 0;
}

static int set_attributes(const struct unpacker *unpacker, int fd, const struct stat *status)
{
	mode_t mode = status->st_mode & (unpacker->how->keeps_owners ? 07777 : 01777);
	return set_owner(unpacker, fd, "", status) ?: fchmod(fd, mode)
		       ?: futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, status->st_mtim });
}

static int write_content(const struct unpacker *unpacker, const struct spot *spot, int fd)
{
	static char chunk[65536];
	ssize_t size;
	while ((size = libarchive.read_data(unpacker->archive, chunk, sizeof(chunk))) > 0)
		if (file_write_all(fd, chunk, (size_t)size) < 0)
			return fail_to_write(unpacker, spot);
	return size < 0 ? fail_to_receive(unpacker) : 0;
}

static int make_new(const struct unpacker *unpacker, const struct spot *spot, struct archive_entry *entry,
		    const char *name)
{
	const struct stat *status = libarchive.entry_stat(entry);
	if (libarchive.entry_hardlink(entry)) {
		AUTO(spot_clear) struct spot first = { -1 };
		int r = find_spot(unpacker, libarchive.entry_hardlink(entry), &first);
		return r < 0 || linkat(first.directory, text_or(first.name, "."), spot->directory, name, 0) == 0
			       ? r
			       : fail_to_write(unpacker, spot);
	}
	if (S_ISLNK(status->st_mode))
		return symlinkat(text_or(libarchive.entry_symlink(entry), ""), spot->directory, name) < 0 ||
				       set_owner(unpacker, spot->directory, name, status) < 0
			       ? fail_to_write(unpacker, spot)
			       : 0;
	AUTO_CLOSE int fd = openat(spot->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int r = fd < 0 ? fail_to_write(unpacker, spot) : write_content(unpacker, spot, fd);
	return r < 0 || set_attributes(unpacker, fd, status) == 0 ? r : fail_to_write(unpacker, spot);
}

static bool is_mount_point(const struct spot *spot)
{
	struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_XDEV };
	AUTO_CLOSE int fd = (int)syscall(SYS_openat2, spot->directory, spot->name, &how, sizeof(how));
	return fd < 0 && errno == EXDEV;
}

/* Makes a file or a link under another name and renames it, so that a failure leaves the old one whole. */
static int put_file(const struct unpacker *unpacker, const struct spot *spot, struct archive_entry *entry)
{
	struct stat old = { .st_mode = S_IFREG };
	AUTO_CLOSE int found = openat(spot->directory, spot->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (found >= 0 && (fstat(found, &old) < 0 || !(S_ISREG(old.st_mode) || S_ISLNK(old.st_mode)))) {
		errno = S_ISDIR(old.st_mode) ? EISDIR : EEXIST;
		return fail_to_write(unpacker, spot);
	}
	/* A rename from outside the container would detach its mount, so a mounted file is written in place. */
	if (found >= 0 && is_mount_point(spot)) {
		errno = EBUSY;
		bool has_content = S_ISREG(libarchive.entry_stat(entry)->st_mode) && !libarchive.entry_hardlink(entry);
		AUTO_CLOSE int fd = has_content ? file_reopen(found, O_WRONLY | O_TRUNC) : -1;
		return fd < 0 ? fail_to_write(unpacker, spot) : write_content(unpacker, spot, fd);
	}
	/* The name follows from the file's, so that a second try removes what a killed one left. */
	AUTO_FREE char *partial = xasprintf(".paddock-cp-%016" PRIx64, XXH3_64bits(spot->name, strlen(spot->name)));
	unlinkat(spot->directory, partial, 0);
	int r = make_new(unpacker, spot, entry, partial);
	if (r == 0 && renameat(spot->directory, partial, spot->directory, spot->name) < 0)
		r = fail_to_write(unpacker, spot);
	unlinkat(spot->directory, partial, 0);
	return r;
}

/* A directory that exists keeps its owner and mode. */
static int put_directory(struct unpacker *unpacker, const struct spot *spot, struct archive_entry *entry)
{
	if (mkdirat(spot->directory, spot->name, 0700) == 0) {
		*ARRAY_ADD(&unpacker->directories) = (struct new_directory){ xstrdup(libarchive.entry_pathname(entry)),
									     *libarchive.entry_stat(entry) };
		return 0;
	}
	AUTO_CLOSE int fd = errno == EEXIST
				    ? openat(spot->directory, spot->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
				    : -1;
	return fd < 0 ? fail_to_write(unpacker, spot) : 0;
}

static int put_entry(struct unpacker *unpacker, struct archive_entry *entry)
{
	const char *name = text_or(libarchive.entry_pathname(entry), ""), *target = unpacker->how->target.path;
	mode_t mode = libarchive.entry_stat(entry)->st_mode;
	AUTO(spot_clear) struct spot spot = { -1 };
	int r = find_spot(unpacker, name, &spot);
	if (r < 0 || !spot.name)
		return r;
	if (S_ISDIR(mode))
		return put_directory(unpacker, &spot, entry);
	if (unpacker->renamed && spot.parts.count == 1 && target[strlen(target) - 1] == '/')
		return error_set(unpacker->err, -ENOENT, "there is no directory %.300s", target);
	if (S_ISREG(mode) || S_ISLNK(mode) || libarchive.entry_hardlink(entry))
		return put_file(unpacker, &spot, entry);
	log_complain("warning: left out %.300s, which is a device, a pipe or a socket", name);
	return 0;
}

static int finish_directory(const struct unpacker *unpacker, const struct new_directory *directory)
{
	AUTO(spot_clear) struct spot spot = { -1 };
	int r = find_spot(unpacker, directory->entry, &spot);
	if (r < 0 || !spot.name)
		return r;
	AUTO_CLOSE int fd = openat(spot.directory, spot.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 || set_attributes(unpacker, fd, &directory->status) < 0 ? fail_to_write(unpacker, &spot) : 0;
}

static int put_entries(struct unpacker *unpacker)
{
	int r = 0, code;
	struct archive_entry *entry;
	while (r == 0 && (code = libarchive.read_next_header(unpacker->archive, &entry)) != ARCHIVE_EOF)
		r = code == ARCHIVE_OK || code == ARCHIVE_WARN ? put_entry(unpacker, entry) : fail_to_receive(unpacker);
	struct error later; /* the first failure is the one to report */
	while (unpacker->directories.count > 0) {
		struct new_directory *directory = &unpacker->directories.items[--unpacker->directories.count];
		unpacker->err = r < 0 ? &later : unpacker->err;
		int finished = finish_directory(unpacker, directory);
		r = r ?: finished;
		free(directory->entry);
	}
	unpacker->err = NULL;
	array_clear(&unpacker->directories);
	return r;
}

/*
 * Without a root to confine it, a target that is itself a link is followed only if it is written with a final slash. An
 * earlier copy may have brought that link.
 */
static int open_base(struct unpacker *unpacker)
{
	struct tree_place target = unpacker->how->target;
	unpacker->base = file_open_in_root(target.root, target.path,
					   O_PATH | O_DIRECTORY | (target.root == AT_FDCWD ? O_NOFOLLOW : 0));
	if (unpacker->base >= 0)
		return 0;
	int number = errno;
	struct stat status;
	AUTO_CLOSE int found = file_open_in_root(target.root, target.path, O_PATH | O_NOFOLLOW);
	if (found >= 0 && fstat(found, &status) == 0 && S_ISLNK(status.st_mode))
		return error_set(unpacker->err, -EEXIST,
				 "%.300s is a symbolic link; name what it points to, or add a / if that is a directory",
				 target.path);
	errno = number;
	if (unpacker->how->name && (number == ENOENT || number == ENOTDIR)) {
		AUTO_FREE char *parent = xstrdup(target.path);
		unpacker->renamed = tree_top_name(target.path);
		unpacker->base = file_open_in_root(target.root, dirname(parent), O_PATH | O_DIRECTORY);
	}
	return unpacker->base < 0 ? error_errno(unpacker->err, "cannot write %.300s", target.path) : 0;
}

int tree_unpack(const struct tree_unpacking *unpacking, int input, struct error *err)
{
	if (libarchive_load(err) < 0)
		return -ENOENT;
	struct unpacker unpacker = { unpacking, must_have(libarchive.read_new()), -1, .err = err };
	libarchive.read_support_format_tar(unpacker.archive);
	int r = open_base(&unpacker);
	if (r == 0)
		r = libarchive.read_open_fd(unpacker.archive, input, 65536) == ARCHIVE_OK ? put_entries(&unpacker)
											  : fail_to_receive(&unpacker);
	/* Take the padding after the last entry too, or its writer would fail. */
	for (char padding[4096]; r == 0 && read(input, padding, sizeof(padding)) > 0;)
		continue;
	libarchive.read_free(unpacker.archive);
	close_pointed_to(&unpacker.base);
	free(unpacker.renamed);
	return r;
}

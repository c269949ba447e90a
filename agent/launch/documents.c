#include "agent/launch/documents.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/shim/contract.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

#define SHARED_MEMORY "/dev/shm"

char *documents_shared_directory(uint64_t task)
{
	return xasprintf(SHARED_MEMORY "/paddock-%s", id_text(task).text);
}

char *document_file(const char *home, const document_use_array *uses, const struct document_use *use)
{
	const char *kind = enum_name(document_kind_names, use->kind), *base = strrchr(use->target, '/');
	unsigned namesakes = 0;
	for (const struct document_use *earlier = uses->items; earlier < use; earlier++)
		namesakes += earlier->kind == use->kind && text_equal(strrchr(earlier->target, '/'), base);
	return namesakes == 0 ? xasprintf("%s/%ss%s", home, kind, base)
			      : xasprintf("%s/%ss%s.%u", home, kind, base, namesakes + 1);
}

static uint32_t id_or(const char *given, uint32_t fallback)
{
	return given ? (uint32_t)strtoul(given, NULL, 10) : fallback;
}

static int fill(int home, const document_use_array *uses, const struct account *owner, struct error *err)
{
	static const char *const folders[] = { "secrets", "configs" };
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (mkdirat(home, folders[i], 0755) < 0 || fchmodat(home, folders[i], 0755, 0) < 0)
			return error_errno(err, "cannot make a directory for its %s", folders[i]);
	ARRAY_EACH(use, uses) {
		const char *kind = enum_name(document_kind_names, use->kind);
		uid_t uid = id_or(use->uid, owner->uid);
		gid_t gid = id_or(use->gid, owner->switches ? owner->gid : getegid());
		if (!owner->switches && (uid != geteuid() || gid != getegid()))
			return error_set(err, -EPERM,
					 "cannot give the %s %s to %u:%u, because this node's agent is not root", kind,
					 use->name, uid, gid);
		AUTO_FREE char *path = document_file(".", uses, use);
		AUTO_CLOSE int fd = openat(home, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (fd < 0 || file_write_all(fd, use->content.data, use->content.size) < 0 ||
		    fchown(fd, uid, gid) < 0 || fchmod(fd, use->mode) < 0)
			return error_errno(err, "cannot write the %s %s", kind, use->name);
	}
	return 0;
}

int documents_make_private(const document_use_array *uses, const struct account *owner, struct error *err)
{
	AUTO_CLOSE int home = shim_memory_mount();
	if (home < 0)
		return error_errno(err, "cannot make a file system in memory for its secrets and configs");
	int r = fill(home, uses, owner, err);
	return r < 0 ? r : TAKE_FD(home);
}

int documents_make_shared(uint64_t task, const document_use_array *uses, const struct account *owner, struct error *err)
{
	struct statfs kind;
	if (statfs(SHARED_MEMORY, &kind) < 0 || kind.f_type != TMPFS_MAGIC)
		return error_set(err, -ENOENT, "its secrets and configs need " SHARED_MEMORY " to be a tmpfs");
	AUTO_FREE char *path = documents_shared_directory(task);
	directory_remove(path); /* an earlier run may have died while it wrote them */
	AUTO_CLOSE int home = mkdir(path, 0700) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	return home < 0 ? error_errno(err, "cannot make %s", path) : fill(home, uses, owner, err);
}

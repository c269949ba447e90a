/* The mounts of a container: system file systems, files in /etc, volumes, bind mounts, secrets and configs. */
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/container/bundle.h"
#include "agent/container/support.h"
#include "agent/launch/documents.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define DEFAULT_SHM_BYTES (64 * MIB)

static size_t depth_of(const char *path)
{
	size_t depth = 0;
	for (; *path; path++)
		depth += path[0] == '/' && path[1] != '/' && path[1] != '\0';
	return depth;
}

json_t *bundle_add_mount(struct bundle *bundle, const char *type, const char *source, const char *target,
			 const char *options)
{
	size_t at = json_array_size(bundle->mounts);
	while (at > 0 &&
	       depth_of(member_text(json_array_get(bundle->mounts, at - 1), "destination")) > depth_of(target))
		at--;
	json_t *words = json_words(options);
	json_array_insert_new(bundle->mounts, at,
			      json_pack("{s:s,s:s,s:s,s:o}", "type", type, "source", source, "destination", target,
					"options", words));
	return words;
}

static void add_bind(struct bundle *bundle, const char *source, const char *target, bool read_only)
{
	bundle_add_mount(bundle, "bind", source, target, read_only ? "rbind rprivate ro" : "rbind rprivate");
}

static void add_system_mounts(struct bundle *bundle)
{
	bundle_add_mount(bundle, "proc", "proc", "/proc", "nosuid noexec nodev");
	bundle_add_mount(bundle, "tmpfs", "tmpfs", "/dev", "nosuid strictatime mode=755 size=65536k");
	bundle_add_mount(bundle, "devpts", "devpts", "/dev/pts",
			 "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5");
	bundle_add_mount(bundle, "mqueue", "mqueue", "/dev/mqueue", "nosuid noexec nodev");
	const char *of_sys = bundle->container->privileged ? "nosuid noexec nodev" : "nosuid noexec nodev ro";
	bundle_add_mount(bundle, "sysfs", "sysfs", "/sys", of_sys);
	bundle_add_mount(bundle, "cgroup", "cgroup", "/sys/fs/cgroup", of_sys);
	if (bundle->container->ipc == NAMESPACE_HOST)
		add_bind(bundle, "/dev/shm", "/dev/shm", false);
	else
		json_array_append_new(
			bundle_add_mount(bundle, "tmpfs", "shm", "/dev/shm", "nosuid noexec nodev mode=1777"),
			json_sprintf("size=%" PRIu64, bundle->container->shm_bytes ?: DEFAULT_SHM_BYTES));
	ARRAY_EACH(pages, &bundle->spec->hugepages) {
		AUTO_FREE char *target = bundle->spec->hugepages.count == 1
						 ? xstrdup("/dev/hugepages")
						 : xasprintf("/dev/hugepages-%" PRIu64 "kB", pages->page_bytes / KIB);
		json_array_append_new(
			bundle_add_mount(bundle, "hugetlbfs", "hugetlbfs", target, "nosuid nodev mode=1777"),
			json_sprintf("pagesize=%" PRIu64, pages->page_bytes));
	}
}

/* Writes a file in the bundle and mounts it at /etc/`name`. */
static int add_etc_file(struct bundle *bundle, const char *name, const char *content, struct error *err)
{
	AUTO_FREE char *target = xasprintf("/etc/%s", name);
	AUTO_FREE char *source = xasprintf("%s/%s", bundle->directory, name);
	if (small_file_write_text(bundle->directory, name, content, err) < 0)
		return -EIO;
	add_bind(bundle, source, target, bundle->container->read_only);
	return chmod(source, 0644) < 0 ? error_errno(err, "cannot write %s", source) : 0;
}

static int add_init(struct bundle *bundle, struct error *err)
{
	AUTO_FREE char *init = init_find();
	if (!init)
		return error_set(err, -ENOENT,
				 "it asks for an init, and this node has neither tini-static nor catatonit");
	add_bind(bundle, init, INIT_TARGET, true);
	return 0;
}

static int add_own_socket(struct bundle *bundle, const struct container_mount *mount)
{
	AUTO_FREE char *source = xasprintf("%s/" API_SOCKET, bundle->launch->directory);
	args_add(&bundle->mount_args, ARG_API_SOCKET, "");
	add_bind(bundle, source, mount->target, mount->read_only);
	return 0;
}

static int add_host_path(struct bundle *bundle, const struct container_mount *mount)
{
	bundle_check_host_path(bundle, mount);
	json_t *options = bundle_add_mount(bundle, "bind", mount->source, mount->target,
					   mount->follows_host ? "rbind rslave" : "rbind rprivate");
	json_array_append_new(options, json_string(mount->read_only ? "ro" : "rw"));
	return 0;
}

/* Under Docker a tmpfs has the mode of the directory that it covers, or else 1777. The runtimes disagree on that. */
static void add_tmpfs_mode(const struct bundle *bundle, const struct container_mount *mount, json_t *options)
{
	ARRAY_EACH(option, &mount->options)
		if (text_after(*option, "mode="))
			return;
	AUTO_CLOSE int covered = file_open_in_root(bundle->image_root, mount->target, O_PATH);
	struct stat status;
	bool exists = covered >= 0 && fstat(covered, &status) == 0;
	json_array_append_new(options, json_sprintf("mode=%o", exists ? status.st_mode & ALLPERMS : 01777));
}

static int add_volume(struct bundle *bundle, const struct container_mount *mount, struct error *err)
{
	AUTO_FREE char *path = NULL;
	json_auto_t *options = json_array();
	if (bundle_stage_volume(bundle, mount, &path, options, err) < 0)
		return -EIO;
	json_array_extend(bundle_add_mount(bundle, "bind", path, mount->target, "rbind rprivate"), options);
	return 0;
}

static int add_asked(struct bundle *bundle, const struct container_mount *mount, struct error *err)
{
	if (mount_is_docker_socket(mount) && container_has_own_socket(bundle->container))
		return add_own_socket(bundle, mount);
	if (mount->type == MOUNT_BIND)
		return add_host_path(bundle, mount);
	if (mount->type == MOUNT_VOLUME)
		return add_volume(bundle, mount, err);
	json_t *options = bundle_add_mount(bundle, "tmpfs", "tmpfs", mount->target,
					   mount->read_only ? "nosuid noexec nodev ro" : "nosuid noexec nodev");
	json_add_strings(options, &mount->options);
	add_tmpfs_mode(bundle, mount, options);
	return 0;
}

int bundle_add_mounts(struct bundle *bundle, struct error *err)
{
	const struct container_network *network = &bundle->launch->network;
	AUTO_FREE char *hostname = xasprintf("%s\n", bundle->hostname);
	add_system_mounts(bundle);
	if (add_etc_file(bundle, "hostname", hostname, err) < 0 ||
	    add_etc_file(bundle, "hosts", network->hosts, err) < 0 ||
	    add_etc_file(bundle, "resolv.conf", network->resolv_conf, err) < 0 ||
	    (bundle->container->init && add_init(bundle, err) < 0))
		return -EIO;
	ARRAY_EACH(mount, &bundle->container->mounts)
		if (add_asked(bundle, mount, err) < 0)
			return -EIO;
	AUTO_FREE char *home = xasprintf("%s/documents", bundle->directory);
	ARRAY_EACH(use, &bundle->documents) {
		AUTO_FREE char *file = document_file(home, &bundle->documents, use);
		bundle_add_mount(bundle, "bind", file, use->target, "bind ro nosuid nodev");
	}
	return 0;
}

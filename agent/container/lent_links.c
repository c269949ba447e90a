#include "agent/container/lent_links.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "agent/net/namespace.h"
#include "agent/net/netlink.h"
#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

/* A line "INDEX NAME" for each link, written before it is moved. */
#define LIST_FILE "lent-links"
/* A mount of the container's namespace. Without it, the kernel would destroy or rename the links when the task ends. */
#define NAMESPACE_FILE "lent-links.ns"
/* In the container a link's index is this plus its own, so that it is found even if it has been renamed. */
enum { LENT_INDEX_OFFSET = 1 << 30 };

static int keep_namespace(const struct launch *launch, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/" NAMESPACE_FILE, launch->directory);
	if (namespace_is_kept(path))
		return 0;
	if (small_file_write_text(launch->directory, NAMESPACE_FILE, "", err) < 0)
		return -EIO;
	return mount(launch->network.namespace_path, path, NULL, MS_BIND, NULL) < 0
		       ? error_errno(err, "cannot mount %s", path)
		       : 0;
}

int link_lend(const struct launch *launch, const char *host_name, const char *name, struct error *err)
{
	if (!launch->network.namespace_path)
		return text_equal(host_name, name)
			       ? 0
			       : error_set(err, -EINVAL, "the link %s cannot become %s on the host's network",
					   host_name, name);
	AUTO_CLOSE int namespace = open(launch->network.namespace_path, O_RDONLY | O_CLOEXEC);
	if (namespace < 0)
		return error_errno(err, "cannot open its network namespace");
	AUTO(netlink_close) struct netlink netlink;
	netlink_open(&netlink, HOST_NAMESPACE);
	unsigned link = link_index(&netlink, host_name);
	if (link == 0)
		return netlink_finish(&netlink, err) ?: error_set(err, -ENOENT, "this node has no link %s", host_name);
	AUTO_FREE char *before = file_read_trimmed_in(launch->directory, LIST_FILE);
	AUTO_FREE char *list = xasprintf("%s\n%u %s", text_or(before, ""), link, host_name);
	if (keep_namespace(launch, err) < 0 || small_file_write_text(launch->directory, LIST_FILE, list, err) < 0)
		return -EIO;
	link_move(&netlink, link, namespace, LENT_INDEX_OFFSET + link, name, true);
	return netlink_finish(&netlink, err);
}

static void take_back(const char *path, const string_array *lines)
{
	AUTO_CLOSE int namespace = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	if (namespace < 0 || home < 0)
		return;
	AUTO(netlink_close) struct netlink netlink;
	netlink_open(&netlink, namespace);
	ARRAY_EACH(line, lines) {
		char *rest;
		unsigned link = (unsigned)strtoul(*line, &rest, 10);
		const char *name = rest + (*rest == ' ');
		struct error err;
		link_move(&netlink, LENT_INDEX_OFFSET + link, home, link, name, false);
		if (netlink_finish(&netlink, &err) < 0)
			log_warning("the link %s has not come back from its container: %s", name, err.message);
	}
}

void links_take_back(const char *task_directory)
{
	AUTO_FREE char *path = xasprintf("%s/" NAMESPACE_FILE, task_directory);
	if (!namespace_is_kept(path))
		return;
	AUTO_FREE char *list = file_read_trimmed_in(task_directory, LIST_FILE);
	AUTO(string_array_clear) string_array lines = { 0 };
	text_split(text_or(list, ""), "\n", &lines);
	take_back(path, &lines);
	namespace_drop(path);
}

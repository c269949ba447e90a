/*
 * The device nodes of a container. It gets those of the PCI devices that it holds, those that its service names, and
 * the few that the runtime gives to every container. A privileged one gets all of the node's.
 */
#include <fts.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "agent/container/bundle.h"
#include "agent/node/pci.h"
#include "proto/base/files.h"
#include "proto/base/text.h"

struct grants {
	json_t *nodes, *rules;
};

static void grant(struct grants *grants, const struct stat *status, const char *target, const char *permissions)
{
	size_t index;
	json_t *earlier;
	json_array_foreach(grants->nodes, index, earlier)
		if (text_equal(member_text(earlier, "path"), target))
			return;
	const char *type = S_ISBLK(status->st_mode) ? "b" : "c";
	json_int_t big = major(status->st_rdev), small = minor(status->st_rdev);
	json_array_append_new(grants->nodes,
			      json_pack("{s:s,s:s,s:I,s:I,s:i,s:I,s:I}", "path", target, "type", type, "major", big,
					"minor", small, "fileMode", (int)(status->st_mode & ACCESSPERMS), "uid",
					(json_int_t)status->st_uid, "gid", (json_int_t)status->st_gid));
	json_array_append_new(grants->rules, json_pack("{s:b,s:s,s:I,s:I,s:s}", "allow", true, "type", type, "major",
						       big, "minor", small, "access", permissions));
}

static bool is_device(const struct stat *status)
{
	return S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode);
}

/* Grants /dev/`name`. The task has the device to itself, so the node is owned by the task's user. */
static void grant_held(struct grants *grants, const struct account *owner, const char *name)
{
	AUTO_FREE char *path = xasprintf("/dev/%.*s", (int)strcspn(name, "\n"), name);
	struct stat status;
	if (stat(path, &status) < 0 || !is_device(&status))
		return;
	status.st_uid = owner->uid;
	grant(grants, &status, path, "rwm");
}

static FTS *walk_from(const char *path)
{
	return must_have(fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL));
}

static char *link_name(const char *directory, const char *link)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, link);
	AUTO_FREE char *target = realpath(path, NULL);
	return target ? xstrdup(strrchr(target, '/') + 1) : NULL;
}

static void grant_pci_device(struct grants *grants, const struct account *owner, const char *address)
{
	AUTO_FREE char *directory = xasprintf(PCI_DEVICES "/%s", address);
	AUTO_FREE char *driver = link_name(directory, "driver");
	AUTO_FREE char *group = link_name(directory, "iommu_group");
	if (group && strstr(text_or(driver, ""), "vfio")) {
		AUTO_FREE char *of_group = xasprintf("vfio/%s", group);
		grant_held(grants, owner, "vfio/vfio");
		grant_held(grants, owner, of_group);
	}
	FTS *walk = walk_from(directory);
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		AUTO_FREE char *facts =
			text_equal(entry->fts_name, "uevent") ? file_read_trimmed(entry->fts_path) : NULL;
		const char *name = facts ? strstr(facts, "DEVNAME=") : NULL;
		if (name)
			grant_held(grants, owner, name + strlen("DEVNAME="));
	}
	fts_close(walk);
}

/* Grants a device that the service names. A directory stands for all the devices in it. */
static int grant_named(struct grants *grants, const struct device_node *asked, struct error *err)
{
	bool is_found = false;
	FTS *walk = walk_from(asked->source);
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_DEFAULT || !is_device(entry->fts_statp))
			continue;
		const char *rest = entry->fts_path + strlen(asked->source);
		AUTO_FREE char *target = xasprintf("%s%s%s", asked->target, *rest && *rest != '/' ? "/" : "", rest);
		grant(grants, entry->fts_statp, target, asked->permissions);
		is_found = true;
	}
	fts_close(walk);
	return is_found ? 0 : error_set(err, -ENOENT, "this node has no device %.200s", asked->source);
}

static void grant_all(struct grants *grants)
{
	/* The container has its own of these. */
	static const char *const skipped[] = { "/dev/pts", "/dev/ptmx", "/dev/console", "/dev/shm", "/dev/mqueue" };
	FTS *walk = walk_from("/dev");
	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (text_listed(&(string_array){ (char **)skipped, COUNT_OF(skipped) }, entry->fts_path))
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_DEFAULT && is_device(entry->fts_statp))
			grant(grants, entry->fts_statp, entry->fts_path, "rwm");
	}
	fts_close(walk);
	json_array_clear(grants->rules);
	json_array_append_new(grants->rules, json_pack("{s:b,s:s}", "allow", true, "access", "rwm"));
}

int bundle_add_devices(struct bundle *bundle, struct error *err)
{
	struct grants grants = { json_array(), json_pack("[{s:b,s:s}]", "allow", false, "access", "rwm") };
	json_object_set_new(bundle->platform, "devices", grants.nodes);
	json_object_set_new(json_object_get(bundle->platform, "resources"), "devices", grants.rules);
	AUTO(string_array_clear) string_array addresses = { 0 };
	holdings_addresses(&bundle->launch->task->held, &addresses);
	ARRAY_EACH(address, &addresses)
		if (!device_is_cdi(*address))
			grant_pci_device(&grants, &bundle->account, *address);
	ARRAY_EACH(asked, &bundle->container->devices)
		if (grant_named(&grants, asked, err) < 0)
			return -ENOENT;
	if (bundle->container->privileged)
		grant_all(&grants);
	return 0;
}

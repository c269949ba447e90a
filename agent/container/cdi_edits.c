/* Applies the edits of a container's CDI devices to its bundle. An edit replaces what has the same name or path. */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "agent/container/bundle.h"
#include "agent/container/lent_links.h"
#include "agent/node/cdi.h"
#include "agent/shim/end_hooks.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

static void remove_where(json_t *list, const char *key, const char *value)
{
	for (size_t i = json_array_size(list); i-- > 0;)
		if (text_equal(member_text(json_array_get(list, i), key), value))
			json_array_remove(list, i);
}

/* A negative minor number is any. */
static void allow(struct bundle *bundle, const char *type, json_int_t major, json_int_t minor, const char *permissions)
{
	if (text_equal(permissions, "none"))
		return;
	json_t *rule = json_pack("{s:b,s:s,s:I,s:s}", "allow", true, "type", type, "major", major, "access",
				 text_or(permissions, "rwm"));
	if (minor >= 0)
		json_object_set_new(rule, "minor", json_integer(minor));
	json_array_append_new(json_object_get(json_object_get(bundle->platform, "resources"), "devices"), rule);
}

static int add_node(struct bundle *bundle, const struct cdi_node *node, struct error *err)
{
	mode_t mode;
	dev_t number;
	if (!cdi_node_resolve(node, &mode, &number))
		return error_set(err, -ENOENT, "this node has no device %.200s", cdi_node_host_path(node));
	const char *type = S_ISBLK(mode) ? "b" : S_ISCHR(mode) ? "c" : "p";
	json_int_t uid = node->uid >= 0 ? (uid_t)node->uid : bundle->account.uid;
	json_int_t gid = node->gid >= 0 ? (gid_t)node->gid : bundle->account.gid;
	json_t *nodes = json_object_get(bundle->platform, "devices");
	remove_where(nodes, "path", node->path);
	json_array_append_new(nodes, json_pack("{s:s,s:s,s:I,s:I,s:i,s:I,s:I}", "path", node->path, "type", type,
					       "major", (json_int_t)major(number), "minor", (json_int_t)minor(number),
					       "fileMode", (int)(mode & ACCESSPERMS), "uid", uid, "gid", gid));
	if (!S_ISFIFO(mode))
		allow(bundle, type, major(number), minor(number), node->permissions);
	return 0;
}

static int add_mount(struct bundle *bundle, const struct cdi_mount *mount, struct error *err)
{
	bool says_bind = text_listed(&mount->options, "bind") || text_listed(&mount->options, "rbind");
	bool is_bind = says_bind || text_equal(text_or(mount->type, "bind"), "bind");
	if (is_bind && !file_exists(mount->host_path))
		return error_set(err, -ENOENT,
				 "this node has no %.200s; after a driver's upgrade, generate its CDI file again",
				 mount->host_path);
	remove_where(bundle->mounts, "destination", mount->container_path);
	json_add_strings(bundle_add_mount(bundle, is_bind ? "bind" : mount->type, mount->host_path,
					  mount->container_path, is_bind && !says_bind ? "rbind" : ""),
			 &mount->options);
	return 0;
}

static void add_hook(struct bundle *bundle, const struct cdi_hook *hook)
{
	json_t *json = json_pack("{s:s,s:o,s:o}", "path", hook->path, "args",
				 hook->args.count > 0 ? json_add_strings(json_array(), &hook->args)
						      : json_pack("[s]", hook->path),
				 "env", json_add_strings(json_array(), &hook->env));
	if (hook->timeout_s > 0)
		json_object_set_new(json, "timeout", json_integer(hook->timeout_s));
	if (!json_object_get(bundle->hooks, hook->name))
		json_object_set_new(bundle->hooks, hook->name, json_array());
	json_array_append_new(json_object_get(bundle->hooks, hook->name), json);
}

static void add_group(struct bundle *bundle, uint32_t group)
{
	/* The specification says to ignore root's. */
	if (group == 0 || id_array_has(&bundle->device_groups, group))
		return;
	ARRAY_PUSH(&bundle->device_groups, group);
	json_array_append_new(json_object_get(json_object_get(bundle->process, "user"), "additionalGids"),
			      json_integer(group));
}

static int set_rdt(struct bundle *bundle, const struct cdi_rdt *rdt, struct error *err)
{
	if (!file_exists("/sys/fs/resctrl/info"))
		return error_set(err, -ENOENT, "its intelRdt needs resctrl to be mounted at /sys/fs/resctrl");
	/* Only the newest runtimes know `schemata`, but all write the cache's schema to the same file, as it is. */
	AUTO_BUFFER struct buffer lines = { 0 };
	buffer_add_text(&lines, text_or(rdt->cache_schema, ""));
	ARRAY_EACH(line, &rdt->schemata) {
		buffer_separate(&lines, "\n");
		buffer_add_text(&lines, *line);
	}
	json_object_set_new(bundle->platform, "intelRdt",
			    json_pack("{s:s*,s:s*,s:s*,s:b,s:b,s:b}", "closID", rdt->clos, "l3CacheSchema",
				      text_or(buffer_text(&lines), NULL), "memBwSchema", rdt->bandwidth_schema,
				      "enableMonitoring", rdt->monitors, "enableCMT", rdt->monitors_cache, "enableMBM",
				      rdt->monitors_bandwidth));
	return 0;
}

static int apply(struct bundle *bundle, const struct cdi_edits *edits, struct error *err)
{
	ARRAY_EACH(variable, &edits->env) {
		AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
		process_set_variable(bundle->process, name, *variable + strlen(name) + 1, NULL);
	}
	ARRAY_EACH(node, &edits->nodes)
		if (add_node(bundle, node, err) < 0)
			return -ENOENT;
	ARRAY_EACH(rule, &edits->cgroup_rules)
		allow(bundle, rule->type, rule->major, rule->minor, rule->permissions);
	ARRAY_EACH(mount, &edits->mounts)
		if (add_mount(bundle, mount, err) < 0)
			return -ENOENT;
	ARRAY_EACH(hook, &edits->hooks)
		add_hook(bundle, hook);
	ARRAY_EACH(group, &edits->groups)
		add_group(bundle, *group);
	ARRAY_EACH(link, &edits->links)
		if (link_lend(bundle->launch, link->host_name, link->name, err) < 0)
			return -EIO;
	return edits->rdt ? set_rdt(bundle, edits->rdt, err) : 0;
}

int bundle_add_cdi_devices(struct bundle *bundle, struct error *err)
{
	AUTO(string_array_clear) string_array addresses = { 0 };
	AUTO_ARRAY id_array files_applied = { 0 };
	holdings_addresses(&bundle->launch->task->held, &addresses);
	ARRAY_EACH(address, &addresses) {
		if (!device_is_cdi(*address))
			continue;
		const struct cdi_spec *file;
		const struct cdi_device *device = cdi_find(bundle->launch->cdi, *address, &file);
		if (!device)
			return error_set(err, -ENOENT, "this node's CDI files no longer have %.200s", *address);
		bool is_first = !id_array_has(&files_applied, (uintptr_t)file);
		ARRAY_PUSH(&files_applied, (uintptr_t)file);
		if ((is_first && apply(bundle, &file->edits, err) < 0) || apply(bundle, &device->edits, err) < 0)
			return error_prefix(err, -EIO, "%.200s", *address);
	}
	return 0;
}

static void add_hook_part(struct buffer *args, enum hook_part part, const char *text)
{
	AUTO_FREE char *value = xasprintf("%c%s", part, text);
	args_add(args, ARG_END_HOOK, value);
}

static void add_hook_parts(struct buffer *args, enum hook_part part, const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		add_hook_part(args, part, json_string_value(json_array_get(list, i)));
}

void bundle_add_end_hooks(const struct bundle *bundle, struct buffer *args)
{
	size_t index;
	json_t *hook, *hooks = json_object_get(bundle->hooks, "poststop");
	json_array_foreach(hooks, index, hook) {
		json_auto_t *state =
			json_pack("{s:s,s:s,s:s,s:s}", "ociVersion", "1.0.2", "id", id_text(bundle->launch->id).text,
				  "status", "stopped", "bundle", bundle->directory);
		AUTO_FREE char *input = json_dumps(state, JSON_COMPACT);
		AUTO_FREE char *timeout = xasprintf("%lld", json_integer_value(json_object_get(hook, "timeout")));
		add_hook_parts(args, HOOK_WORD, json_object_get(hook, "args"));
		add_hook_parts(args, HOOK_VARIABLE, json_object_get(hook, "env"));
		add_hook_part(args, HOOK_INPUT, text_or(input, ""));
		add_hook_part(args, HOOK_TIMEOUT, timeout);
		add_hook_part(args, HOOK_PATH, member_text(hook, "path"));
	}
}

#include "agent/container/exec_cgroup.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/container/bundle.h"
#include "agent/container/runtime.h"
#include "agent/isolate/cgroup_file.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

enum { MOST_FILTERS = 64 };

static int bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
	return (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

static int list_device_filters(int cgroup, id_array *ret)
{
	uint32_t ids[MOST_FILTERS] = { 0 };
	union bpf_attr query;
	memset(&query, 0, sizeof(query));
	query.query.target_fd = (uint32_t)cgroup;
	query.query.attach_type = BPF_CGROUP_DEVICE;
	query.query.prog_ids = (uintptr_t)ids;
	query.query.prog_cnt = MOST_FILTERS;
	if (bpf(BPF_PROG_QUERY, &query) < 0)
		return -1;
	for (uint32_t i = 0; i < query.query.prog_cnt; i++)
		ARRAY_PUSH(ret, ids[i]);
	return 0;
}

static int attach_device_filter(int cgroup, uint32_t id)
{
	union bpf_attr attributes;
	memset(&attributes, 0, sizeof(attributes));
	attributes.prog_id = id;
	AUTO_CLOSE int program = bpf(BPF_PROG_GET_FD_BY_ID, &attributes);
	memset(&attributes, 0, sizeof(attributes));
	attributes.target_fd = (uint32_t)cgroup;
	attributes.attach_bpf_fd = (uint32_t)program;
	attributes.attach_type = BPF_CGROUP_DEVICE;
	attributes.attach_flags = BPF_F_ALLOW_MULTI;
	return program < 0 ? -1 : bpf(BPF_PROG_ATTACH, &attributes);
}

/* Copies what the runtime set on the container's v2 cgroup: the filter of its devices, and its limit on processes. */
static int copy_restrictions(const char *from, const char *to, struct error *err)
{
	AUTO_CLOSE int source = open(from, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int target = open(to, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_ARRAY id_array needed = { 0 };
	AUTO_ARRAY id_array present = { 0 };
	if (source < 0 || target < 0 || list_device_filters(source, &needed) < 0 ||
	    list_device_filters(target, &present) < 0)
		return error_errno(err, "cannot read the device filter of %s", from);
	ARRAY_EACH(id, &needed)
		if (!id_array_has(&present, *id) && attach_device_filter(target, (uint32_t)*id) < 0)
			return error_errno(err, "cannot give %s a device filter", to);
	AUTO_FREE char *most_pids = file_read_trimmed_in(from, "pids.max");
	return most_pids ? cgroup_write(to, "pids.max", most_pids, err) : 0;
}

static char *as_json(const char *text)
{
	json_auto_t *string = json_string(text);
	return must_have(json_dumps(string, JSON_ENCODE_ANY));
}

/* Replaces a JSON string in a file's text. The file is not parsed, since it has numbers that jansson cannot hold. */
static int copy_replacing(const char *from, const char *to, const char *old, const char *new, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer copy = { 0 };
	AUTO_FREE char *needle = as_json(old);
	AUTO_FREE char *replacement = as_json(new);
	if (file_read(from, 16 * MIB, &text, err) < 0)
		return -EIO;
	const char *at = buffer_text(&text);
	for (const char *found; (found = strstr(at, needle)); at = found + strlen(needle))
		buffer_printf(&copy, "%.*s%s", (int)(found - at), at, replacement);
	if (copy.size == 0)
		return error_set(err, -EIO, "%s does not name the container's cgroup", from);
	buffer_add_text(&copy, at);
	return file_replace(to, buffer_view(&copy), err);
}

static int copy_state(const struct exec_launch *exec, const char *from, const char *to, struct error *err)
{
	/* runc keeps the cgroup's directory in state.json, and crun its path within the hierarchy in status. */
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(from, &names);
	bool is_runc = text_listed(&names, "state.json");
	const char *main_file = is_runc ? "state.json" : "status", *cgroup = exec->isolation->cgroup_paths->items[0];
	AUTO_FREE char *source = xasprintf("%s/%s", from, main_file);
	AUTO_FREE char *target = xasprintf("%s/%s", to, main_file);
	if (file_exists(target))
		return 0;
	if (directory_make(to, err) < 0 ||
	    (exec->isolation->cgroup_paths->count == 1 && copy_restrictions(exec->task_cgroup, cgroup, err) < 0))
		return -EIO;
	ARRAY_EACH(name, &names) {
		AUTO_FREE char *file = xasprintf("%s/%s", from, *name);
		AUTO_FREE char *link_name = xasprintf("%s/%s", to, *name);
		/* A directory cannot be linked, and an exec needs none. */
		if (!text_equal(*name, main_file) && link(file, link_name) < 0 && errno != EEXIST && errno != EPERM)
			return error_errno(err, "cannot write %s", link_name);
	}
	size_t skipped = is_runc ? 0 : strlen(CGROUP_MOUNT);
	return copy_replacing(source, target, exec->task_cgroup + skipped, cgroup + skipped, err);
}

int runtime_use_exec_cgroup(const struct exec_launch *exec, struct buffer *args, struct error *err)
{
	AUTO_FREE char *root = xasprintf("%s/" BUNDLE_DIRECTORY "/exec-state", exec->directory);
	AUTO_FREE char *from = xasprintf("%s/" BUNDLE_DIRECTORY "/state/%s", exec->directory, id_text(exec->task).text);
	AUTO_FREE char *to = xasprintf("%s/%s", root, id_text(exec->task).text);
	AUTO_FREE char *option = xasprintf("--root=%s", root);
	args_remove(args, ARG_COMMAND, "--root=");
	args_add(args, ARG_COMMAND, option);
	return copy_state(exec, from, to, err);
}

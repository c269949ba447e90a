/* Assembles a container's OCI bundle, and the arguments of the shim that runs it. */
#include "agent/container/bundle.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/container/images.h"
#include "agent/container/runtime.h"
#include "agent/container/support.h"
#include "agent/launch/documents.h"
#include "agent/launch/environment.h"
#include "agent/launch/shims.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/model/privileges.h"

json_t *json_words(const char *text)
{
	AUTO(string_array_clear) string_array words = { 0 };
	text_split(text, " ", &words);
	return json_add_strings(json_array(), &words);
}

json_t *json_add_strings(json_t *list, const string_array *strings)
{
	ARRAY_EACH(string, strings)
		json_array_append_new(list, json_string(*string));
	return list;
}

static void bundle_clear(struct bundle *bundle)
{
	free(bundle->directory);
	free(bundle->image);
	if (bundle->image_root >= 0)
		close(bundle->image_root);
	free(bundle->hostname);
	account_clear(&bundle->account);
	array_clear(&bundle->documents);
	buffer_clear(&bundle->mount_args);
	json_decref(bundle->of_image);
	array_clear(&bundle->device_groups);
	json_decref(bundle->hooks);
	json_decref(bundle->process);
	json_decref(bundle->mounts);
	json_decref(bundle->platform);
}

static int make_directories(const struct bundle *bundle, struct error *err)
{
	static const char *const names[] = { "rootfs", "upper", "work", "documents" };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", bundle->directory, names[i]);
		/* The overlay's root takes its mode from `upper`, and every user must be able to enter it. */
		if (directory_make(path, err) < 0 || chmod(path, 0755) < 0)
			return error_errno(err, "cannot make %s", path);
	}
	return 0;
}

static char *host_name_of(const struct launch *launch)
{
	const struct service_spec *spec = &launch->task->spec;
	struct utsname node;
	bool has_the_nodes = !launch->network.namespace_path || spec->container->uts == NAMESPACE_HOST;
	if (spec->hostname || !has_the_nodes || uname(&node) < 0)
		return xstrdup(text_or(spec->hostname, id_text(launch->id).text));
	text_mend_utf8(node.nodename);
	return xstrdup(node.nodename);
}

static void add_namespace(json_t *namespaces, const char *type, int mode)
{
	if (mode == NAMESPACE_PRIVATE)
		json_array_append_new(namespaces, json_pack("{s:s}", "type", type));
}

static int add_platform(struct bundle *bundle, struct error *err)
{
	const char *network = bundle->launch->network.namespace_path;
	json_t *namespaces = json_array(), *sysctls = json_object(), *resources = json_object();
	add_namespace(namespaces, "mount", NAMESPACE_PRIVATE);
	add_namespace(namespaces, "pid", bundle->container->pid);
	add_namespace(namespaces, "ipc", bundle->container->ipc);
	add_namespace(namespaces, "uts", bundle->container->uts);
	if (bundle->launch->isolation.cgroups->enforcement == ENFORCEMENT_CGROUP_V2)
		add_namespace(namespaces, "cgroup", NAMESPACE_PRIVATE);
	if (network) {
		json_array_append_new(namespaces, json_pack("{s:s,s:s}", "type", "network", "path", network));
		json_object_set_new(sysctls, "net.ipv4.ip_unprivileged_port_start", json_string("0"));
		json_object_set_new(sysctls, "net.ipv4.ping_group_range", json_string("0 2147483647"));
	}
	if (bundle->container->domainname)
		json_object_set_new(sysctls, "kernel.domainname", json_string(bundle->container->domainname));
	ARRAY_EACH(sysctl, &bundle->container->sysctls)
		json_object_set_new(sysctls, sysctl->key, json_string(sysctl->value));
	if (bundle->container->pids_limit > 0)
		json_object_set_new(resources, "pids",
				    json_pack("{s:I}", "limit", (json_int_t)bundle->container->pids_limit));
	bundle->platform = json_pack("{s:o,s:o,s:o,s:s}", "namespaces", namespaces, "sysctl", sysctls, "resources",
				     resources, "rootfsPropagation", "rslave");
	AUTO_FREE char *cgroup = NULL;
	int r = runtime_make_cgroups(bundle->launch, &cgroup, err);
	json_object_set_new(bundle->platform, "cgroupsPath", json_string(cgroup));
	return r;
}

static int write_config(const struct bundle *bundle, struct error *err)
{
	json_auto_t *config =
		json_pack("{s:s,s:{s:s,s:b},s:s,s:O,s:O,s:O}", "ociVersion", "1.0.2", "root", "path", "rootfs",
			  "readonly", bundle->container->read_only, "hostname", bundle->hostname, "process",
			  bundle->process, "mounts", bundle->mounts, "linux", bundle->platform);
	if (bundle->container->uts == NAMESPACE_HOST)
		json_object_del(config, "hostname");
	if (json_object_size(bundle->hooks) > 0)
		json_object_set(config, "hooks", bundle->hooks);
	AUTO_FREE char *text = runtime_json(config);
	return small_file_write_text(bundle->directory, "config.json", text, err);
}

static void write_args(const struct bundle *bundle, const char *runtime, struct launch_plan *plan)
{
	struct buffer *args = &plan->args;
	args_add(args, ARG_DIRECTORY, bundle->directory);
	args_add(args, ARG_ENVIRONMENT, "PATH=" DEFAULT_PATH);
	runtime_add_command(args, ARG_COMMAND, runtime, bundle->directory);
	plan->context.args = bytes_copy(buffer_view(args));

	buffer_add(args, bundle->mount_args.data, bundle->mount_args.size);
	runtime_add_start(args, runtime, bundle->directory, bundle->launch);
	bundle_add_end_hooks(bundle, args);
}

static int provide_root(const struct bundle *bundle, struct launch_plan *plan, struct error *err)
{
	AUTO_FREE char *lower = NULL;
	if (image_link_layers(bundle->image, bundle->directory, &lower, err) < 0)
		return -EIO;
	AUTO_FREE char *options = xasprintf("%s,upperdir=upper,workdir=work", lower);
	args_add(&plan->args, ARG_OVERLAY, options);
	return 0;
}

static int provide_documents(const struct bundle *bundle, struct launch_plan *plan, struct error *err)
{
	if (bundle->documents.count == 0)
		return 0;
	AUTO_FREE char *home = xasprintf("%s/documents", bundle->directory);
	args_add(&plan->args, ARG_DOCUMENTS, home);
	plan->documents_fd = documents_make_private(&bundle->documents, &bundle->account, err);
	return MIN(plan->documents_fd, 0);
}

int bundle_launch_args(const struct launch *launch, struct launch_plan *plan, struct error *err)
{
	const struct service_spec *spec = &launch->task->spec;
	AUTO_FREE char *runtime = runtime_find(launch->isolation.cgroups);
	if (!runtime || launch->isolation.cgroup_paths->count == 0)
		return error_set(err, -ENOENT, "this node can no longer run containers");
	if (container_privilege(spec->container) && !launch->allows_privileged)
		return error_set(err, -EPERM, "`%s` needs an agent with --allow-privileged",
				 container_privilege(spec->container));
	AUTO(bundle_clear)
	struct bundle bundle = { .launch = launch,
				 .spec = spec,
				 .container = spec->container,
				 .directory = xasprintf("%s/" BUNDLE_DIRECTORY, launch->directory),
				 .image = image_directory(launch->data_dir, spec->container->digest),
				 .image_root = -1,
				 .hostname = host_name_of(launch),
				 .hooks = json_object(),
				 .process = json_object(),
				 .mounts = json_array() };
	ARRAY_EACH(use, &spec->documents)
		if (use != image_credentials(spec))
			ARRAY_PUSH(&bundle.documents, *use);
	if (small_file_write_text(launch->directory, IMAGE_FILE, spec->container->digest, err) ||
	    make_directories(&bundle, err) || image_read_config(bundle.image, &bundle.of_image, err) ||
	    image_open_root(bundle.image, &bundle.image_root, err) || bundle_find_account(&bundle, err) ||
	    bundle_add_process(&bundle, err) || add_platform(&bundle, err) || bundle_add_mounts(&bundle, err) ||
	    bundle_add_devices(&bundle, err) || bundle_add_cdi_devices(&bundle, err) ||
	    bundle_add_security(&bundle, err) || write_config(&bundle, err))
		return -EINVAL;
	write_args(&bundle, runtime, plan);
	plan->stop_signal = xstrdup(text_or(member_text(bundle.of_image, "StopSignal"), ""));
	plan->context.health = bundle_health_check(&bundle);
	ARRAY_EACH(group, &spec->container->group_add)
		ARRAY_PUSH(&plan->context.group_add, xstrdup(*group));
	ARRAY_EACH(group, &bundle.device_groups)
		ARRAY_PUSH(&plan->context.group_add, xasprintf("%u", (unsigned)*group));
	plan->context.process = must_have(json_dumps(bundle.process, JSON_COMPACT));
	return provide_root(&bundle, plan, err) ?: provide_documents(&bundle, plan, err);
}

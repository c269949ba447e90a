#include "proto/stack/containers.h"

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/device_request.h"
#include "proto/stack/security_options.h"
#include "proto/stack/settings.h"

/* The keys that only a container can have, apart from those in its field table. */
static const char *const container_keys[] = { "devices",
					      "pids_limit",
					      "deploy.resources.limits.pids",
					      "security_opt",
					      "sysctls",
					      "tmpfs",
					      "volumes",
					      "x-paddock.registry_auth",
					      "userns_mode",
					      "gpus",
					      "deploy.resources.reservations.devices" };

/* Notes something that we cannot run. It is valid Compose, so `deploy` refuses it and `config` does not. */
static void note_refused(const struct service_source *source, const char *key, const char *sentence)
{
	AUTO_FREE char *path = xasprintf("services.%s.%s", source->name, key);
	ARRAY_PUSH(&source->stack->refused, stack_sentence_about(source->stack, path, sentence));
}

static json_t *declaration_of(const struct service_source *source, const char *section, const char *key)
{
	return json_object_get(value_at(source->stack->config, section), key);
}

static void read_driver(const struct service_source *source, json_t *declared, struct container_mount *mount)
{
	AUTO(labels_clear) label_array options = { 0 };
	add_pairs(value_at(declared, "driver_opts"), &options);
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	bool is_local = text_equal(text_or(text_at(declared, "driver"), "local"), "local");
	if (is_local && (options.count == 0 || storage_from_options(&options, &mount->storage, &flaw) == 0))
		return;
	AUTO_FREE char *path = xasprintf("volumes.%s.%s%s%s", mount->source, is_local ? "driver_opts" : "driver",
					 flaw.path.size > 0 ? "." : "", buffer_text(&flaw.path));
	const char *sentence =
		is_local ? flaw.err.message
			 : "there are no volume plugins; the driver local mounts NFS and CIFS by its driver_opts";
	ARRAY_PUSH(&source->stack->refused, stack_sentence_about(source->stack, path, sentence));
}

static void read_volume(const struct service_source *source, json_t *given, struct container_mount *mount)
{
	json_t *declared = declaration_of(source, "volumes", text_or(mount->source, ""));
	read_driver(source, declared, mount);
	if (text_at(declared, "name"))
		text_replace(&mount->source, text_at(declared, "name"));
	mount->no_copy = json_is_true(value_at(given, "volume.nocopy"));
	mount->subpath = copy_at(given, "volume.subpath");
	add_pairs(value_at(declared, "labels"), &mount->labels);
	add_pairs(value_at(given, "volume.labels"), &mount->labels);
	struct error why;
	if (labels_check(&mount->labels, &why) < 0) {
		AUTO_FREE char *sentence = xasprintf("a volume's labels are ignored: %s", why.message);
		source_warn(source, "volumes", sentence);
		labels_clear(&mount->labels);
	}
}

static void read_bind(const struct service_source *source, json_t *given, struct container_mount *mount)
{
	const char *propagation = text_or(text_at(given, "bind.propagation"), "");
	mount->creates_source = value_at(given, "bind") && !json_is_false(value_at(given, "bind.create_host_path"));
	mount->follows_host = strstr(propagation, "slave") != NULL;
	if (strstr(propagation, "shared"))
		note_refused(source, "volumes",
			     "a container's mounts never reach the node, so none can be shared; use rslave");
	if (!text_equal(text_or(text_at(given, "bind.recursive"), "writable"), "writable") &&
	    !text_equal(text_at(given, "bind.recursive"), "enabled"))
		note_refused(source, "volumes", "a bind mount takes the mounts beneath it along, as they are");
}

static void read_mount(const struct service_source *source, json_t *given, struct container_mount *mount)
{
	struct error ignored;
	*mount = (struct container_mount){ .source = copy_at(given, "source"),
					   .target = copy_at(given, "target"),
					   .read_only = json_is_true(value_at(given, "read_only")) };
	if (enum_parse(mount_kind_names, text_or(text_at(given, "type"), ""), &mount->type, &ignored) < 0)
		note_refused(source, "volumes", "expected the type bind, volume or tmpfs");
	else if (mount->type == MOUNT_VOLUME)
		read_volume(source, given, mount);
	else if (mount->type == MOUNT_BIND)
		read_bind(source, given, mount);
	if (text_at(given, "tmpfs.size"))
		ARRAY_PUSH(&mount->options, xasprintf("size=%s", text_at(given, "tmpfs.size")));
	if (value_at(given, "tmpfs.mode"))
		ARRAY_PUSH(&mount->options, xasprintf("mode=%o", count_at(given, "tmpfs.mode")));
}

static void read_mounts(const struct service_source *source, mount_array *mounts)
{
	size_t index;
	json_t *given, *list = value_at(source->service, "volumes");
	json_array_foreach(list, index, given)
		read_mount(source, given, ARRAY_ADD(mounts));
	list = value_at(source->service, "tmpfs");
	json_array_foreach(list, index, given) {
		const char *text = json_string_value(given), *options = strchrnul(text, ':');
		struct container_mount *mount = ARRAY_ADD(mounts);
		*mount = (struct container_mount){ MOUNT_TMPFS, .target = xstrndup(text, (size_t)(options - text)) };
		text_split(options + (*options == ':'), ",", &mount->options);
	}
}

static uint64_t limit_of(const json_t *given)
{
	return json_integer_value(given) < 0 ? NO_LIMIT : (uint64_t)json_integer_value(given);
}

static void read_ulimits(json_t *service, ulimit_array *limits)
{
	const char *name;
	json_t *given, *all = value_at(service, "ulimits");
	json_object_foreach(all, name, given)
		ulimits_set(limits, name, limit_of(value_at(given, "soft") ?: given),
			    limit_of(value_at(given, "hard") ?: given));
}

static void read_limits(json_t *service, struct container *container)
{
	read_ulimits(service, &container->ulimits);
	json_int_t pids = json_integer_value(value_at(service, "deploy.resources.limits.pids")
						     ?: value_at(service, "pids_limit"));
	container->pids_limit = (uint32_t)MIN(MAX(pids, 0), INT32_MAX);
}

static void read_security(const struct service_source *source, struct container *container)
{
	json_t *service = source->service;
	add_pairs(value_at(service, "sysctls"), &container->sysctls);
	size_t index;
	json_t *given, *list = value_at(service, "devices");
	json_array_foreach(list, index, given)
		if (!is_cdi_name(text_or(text_at(given, "source"), "")))
			*ARRAY_ADD(&container->devices) =
				(struct device_node){ copy_at(given, "source"),
						      copy_at(given, "target") ?: copy_at(given, "source"),
						      copy_at(given, "permissions") ?: xstrdup("rwm") };
	list = value_at(service, "security_opt");
	json_array_foreach(list, index, given) {
		struct error why;
		if (security_option_read(source->stack, json_string_value(given), container, &why) < 0)
			note_refused(source, "security_opt", why.message);
	}
}

static void read_device_request(const struct service_source *source, const char *key, json_t *given,
				struct service_spec *spec)
{
	/* A count of 0 has been dropped with the other zeros, and one that was left out is -1 by now. */
	struct device_request request = { text_at(given, "driver"),
					  .count = json_integer_value(value_at(given, "count")) };
	add_strings(value_at(given, "capabilities"), &request.capabilities);
	add_strings(value_at(given, "device_ids"), &request.ids);
	struct error why;
	if (request.ids.count > 0 && request.count != 0)
		note_refused(source, key, "expected count or device_ids, not both");
	else if (device_request_add(&spec->devices, &request, &why) < 0)
		note_refused(source, key, why.message);
	string_array_clear(&request.capabilities);
	string_array_clear(&request.ids);
}

/* Compose has three keys that ask for CDI devices. */
static void read_device_requests(const struct service_source *source, struct service_spec *spec)
{
	static const char *const keys[] = { "gpus", "deploy.resources.reservations.devices" };
	size_t index;
	json_t *given, *list;
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		list = value_at(source->service, keys[i]);
		json_array_foreach(list, index, given)
			read_device_request(source, keys[i], given, spec);
	}
	list = value_at(source->service, "devices");
	json_array_foreach(list, index, given) {
		const char *name = text_or(text_at(given, "source"), "");
		if (!is_cdi_name(name))
			continue;
		json_auto_t *request = json_pack("{s:s,s:[s]}", "driver", "cdi", "device_ids", name);
		read_device_request(source, "devices", request, spec);
	}
	spec_sort_holdings(spec);
}

/* A container has namespaces of its own or the node's. It always has the node's users. */
static void review_namespaces(const struct service_source *source)
{
	static const char *const keys[] = { "pid", "ipc", "uts" };
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const char *mode = text_or(text_at(source->service, keys[i]), "private");
		bool is_private =
			text_equal(mode, "private") || (text_equal(keys[i], "ipc") && text_equal(mode, "shareable"));
		if (!is_private && !text_equal(mode, "host"))
			note_refused(source, keys[i],
				     "expected host or private; tasks do not share namespaces with each other");
	}
	if (!text_equal(text_or(text_at(source->service, "userns_mode"), "host"), "host"))
		note_refused(source, "userns_mode", "expected host; a container has no user namespace of its own");
}

static const string_array *all_container_keys(void)
{
	static string_array keys;
	if (keys.count > 0)
		return &keys;
	add_setting_keys(&container_schema, &keys);
	for (size_t i = 0; i < COUNT_OF(container_keys); i++)
		ARRAY_PUSH(&keys, (char *)container_keys[i]);
	ARRAY_SORT(&keys, compare_texts);
	return &keys;
}

static void review_process(const struct service_source *source)
{
	ARRAY_EACH(key, all_container_keys())
		if (value_at(source->service, *key) && !text_equal(*key, "init") && !text_equal(*key, "cap_add"))
			note_refused(source, *key,
				     "only a container can have this key, and ignoring it would change what runs");
	if (json_is_true(value_at(source->service, "init")))
		source_warn(source, "init", "this key is ignored; a process's shim reaps its orphans");
}

static void read_process(json_t *service, struct service_spec *spec)
{
	spec->process = NEW(struct process_settings);
	add_strings(value_at(service, "cap_add"), &spec->process->cap_add);
	read_ulimits(service, &spec->process->ulimits);
	process_settings_drop_if_empty(&spec->process);
}

void read_container(const struct service_source *source, struct service_spec *spec)
{
	json_t *service = source->service;
	if (text_equal(text_at(service, "runtime"), "process")) {
		review_process(source);
		read_process(service, spec);
		return;
	}
	if (text_at(service, "runtime") && !text_equal(text_at(service, "runtime"), "runc") &&
	    !text_equal(text_at(service, "runtime"), "crun"))
		note_refused(source, "runtime",
			     text_equal(text_at(service, "runtime"), "nvidia")
				     ? "expected process, or no runtime; `gpus: all` asks for the node's GPUs"
				     : "expected process, or no runtime; each node chooses between runc and crun");
	struct container *container = spec->container = NEW(struct container);
	spec->runtime = RUNTIME_CONTAINER;
	container->image = copy_at(service, "image");
	container->has_entrypoint = json_is_array(value_at(service, "entrypoint"));
	add_strings(value_at(service, "entrypoint"), &container->entrypoint);
	string_array_clear(&spec->command);
	add_strings(value_at(service, "command"), &spec->command);
	read_mounts(source, &container->mounts);
	read_limits(service, container);
	read_security(source, container);
	read_device_requests(source, spec);
	review_namespaces(source);
	const char *secret = text_at(service, "x-paddock.registry_auth");
	if (secret)
		spec_set_registry_auth(spec,
				       text_or(text_at(declaration_of(source, "secrets", secret), "name"), secret));
}

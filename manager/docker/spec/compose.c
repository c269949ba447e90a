#include "manager/docker/spec/compose.h"

#include <strings.h>

#include "manager/docker/emit.h"
#include "manager/docker/spec/view.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/stack/service_source.h"

/* Returns a new reference, or NULL to leave the key out. */
typedef json_t *translator(json_t *value);

struct translation {
	const char *from, *to; /* NULL ends a table */
	translator *translate; /* NULL keeps the value as it is */
	bool is_for_each;      /* of a list's items */
};

void compose_set(json_t *service, const char *path, json_t *value)
{
	if (!value)
		return;
	for (size_t length; path[length = strcspn(path, ".")]; path += length + 1) {
		if (!json_object_getn(service, path, length))
			json_object_setn_new(service, path, length, json_object());
		service = json_object_getn(service, path, length);
	}
	json_object_set_new(service, path, value);
}

static json_t *translate_each(json_t *list, translator *translate)
{
	json_t *translated = json_array();
	for (size_t i = 0; i < json_array_size(list); i++)
		json_array_append_new(translated, translate(json_array_get(list, i)));
	return translated;
}

static json_t *translate_into(json_t *to, json_t *from, const struct translation *table)
{
	for (const struct translation *row = table; row->from; row++) {
		json_t *value = value_at(from, row->from);
		if (value)
			compose_set(to, row->to,
				    row->is_for_each ? translate_each(value, row->translate)
				    : row->translate ? row->translate(value)
						     : json_incref(value));
	}
	return to;
}

/* Rounds up, since 0 often means a default. */
static json_t *as_duration(json_t *nanoseconds)
{
	return json_sprintf("%" PRIu64 "ms", ((uint64_t)json_integer_value(nanoseconds) + NS_PER_MS - 1) / NS_PER_MS);
}

static json_t *as_cpus(json_t *nano_cpus)
{
	uint64_t nano = (uint64_t)json_integer_value(nano_cpus);
	return json_sprintf("%" PRIu64 ".%09" PRIu64, nano / NANO_PER_CPU, nano % NANO_PER_CPU);
}

static json_t *as_octal(json_t *mode)
{
	return json_sprintf("0%llo", json_integer_value(mode));
}

/* As in Docker, one empty word takes the image's entrypoint away. */
static json_t *as_entrypoint(json_t *words)
{
	bool is_none = json_array_size(words) == 1 && json_string_length(json_array_get(words, 0)) == 0;
	return is_none ? json_array() : json_incref(words);
}

/* The CLI adds the prefix that stack files usually lack. */
static json_t *as_capability(json_t *name)
{
	return json_string(text_after(json_string_value(name), "CAP_") ?: json_string_value(name));
}

static json_t *unless_default(json_t *word)
{
	return strcasecmp(json_string_value(word), "default") == 0 ? NULL : json_incref(word);
}

/* Each is a line of /etc/hosts: an address, and then names. */
static json_t *as_hosts(json_t *lines)
{
	json_t *hosts = json_array();
	for (size_t i = 0; i < json_array_size(lines); i++) {
		AUTO(string_array_clear) string_array words = { 0 };
		text_split(json_string_value(json_array_get(lines, i)), " \t", &words);
		if (words.count < 2)
			json_array_append(hosts, json_array_get(lines, i));
		for (size_t name = 1; name < words.count; name++)
			json_array_append_new(hosts, json_sprintf("%s=%s", words.items[name], words.items[0]));
	}
	return hosts;
}

static json_t *as_ulimits(json_t *list)
{
	json_t *limits = json_object(), *limit;
	size_t index;
	json_array_foreach(list, index, limit)
		json_object_set_new(
			limits, text_or(text_at(limit, "Name"), ""),
			json_pack("{s:O,s:O}", "soft", value_at(limit, "Soft"), "hard", value_at(limit, "Hard")));
	return limits;
}

static json_t *as_security_options(json_t *privileges)
{
	static const char *const label_parts[] = { "User", "Role", "Type", "Level" };
	json_t *options = json_array(), *context = value_at(privileges, "SELinuxContext");
	const char *apparmor = text_or(text_at(privileges, "AppArmor.Mode"), "default");
	if (json_is_true(value_at(context, "Disable")))
		json_array_append_new(options, json_string("label=disable"));
	for (size_t i = 0; i < COUNT_OF(label_parts); i++)
		if (text_at(context, label_parts[i]))
			json_array_append_new(
				options, json_sprintf("label=%s:%s", label_parts[i], text_at(context, label_parts[i])));
	if (!text_equal(apparmor, "default"))
		json_array_append_new(
			options,
			json_sprintf("apparmor=%s", text_equal(apparmor, "disabled") ? "unconfined" : apparmor));
	if (value_at(privileges, "NoNewPrivileges"))
		json_array_append_new(options, json_string("no-new-privileges"));
	return options;
}

static json_t *as_generic_resource(json_t *resource)
{
	static const struct translation table[] = {
		{ "DiscreteResourceSpec.Kind", "discrete_resource_spec.kind" },
		{ "DiscreteResourceSpec.Value", "discrete_resource_spec.value" },
		{ 0 },
	};
	return translate_into(json_object(), resource, table);
}

static json_t *as_preference(json_t *preference)
{
	return json_pack("{s:O*}", "spread", value_at(preference, "Spread.SpreadDescriptor"));
}

/* A service has one platform, so several come down to the operating system that they share, if any. */
static json_t *as_platform(json_t *platforms)
{
	json_t *first = json_array_get(platforms, 0), *other;
	const char *os = text_at(first, "OS"), *architecture = text_at(first, "Architecture");
	size_t index;
	json_array_foreach(platforms, index, other) {
		/* An image's attestations are listed after its platforms, under this name. */
		if (text_equal(text_at(other, "OS"), "unknown"))
			continue;
		os = text_equal(os, text_at(other, "OS")) ? os : NULL;
		architecture = text_equal(architecture, text_at(other, "Architecture")) ? architecture : NULL;
	}
	return architecture ? json_sprintf("%s/%s", text_or(os, "linux"), architecture) : json_string(os);
}

static json_t *as_update_config(json_t *config)
{
	static const struct translation table[] = {
		{ "Parallelism", "parallelism" },
		{ "Delay", "delay", as_duration },
		{ "FailureAction", "failure_action" },
		{ "Monitor", "monitor", as_duration },
		{ "MaxFailureRatio", "max_failure_ratio" },
		{ "Order", "order" },
		{ 0 },
	};
	return translate_into(json_object(), config, table);
}

static json_t *as_port(json_t *port)
{
	static const struct translation table[] = {
		{ "TargetPort", "target" },
		{ "PublishedPort", "published" },
		{ "Protocol", "protocol" },
		{ "PublishMode", "mode" },
		{ 0 },
	};
	return translate_into(json_object(), port, table);
}

#define TASK "TaskTemplate."
static const struct translation service_table[] = {
	{ CONTAINER "Command", "entrypoint", as_entrypoint },
	{ CONTAINER "Args", "command" },
	{ CONTAINER "Hostname", "hostname" },
	{ CONTAINER "Env", "environment" },
	{ CONTAINER "Dir", "working_dir" },
	{ CONTAINER "User", "user" },
	{ CONTAINER "Groups", "group_add" },
	{ CONTAINER "Privileges", "security_opt", as_security_options },
	{ CONTAINER "Privileges.CredentialSpec", "credential_spec" },
	{ CONTAINER "Init", "init" },
	{ CONTAINER "StopSignal", "stop_signal" },
	{ CONTAINER "TTY", "tty" },
	{ CONTAINER "OpenStdin", "stdin_open" },
	{ CONTAINER "ReadOnly", "read_only" },
	{ CONTAINER "StopGracePeriod", "stop_grace_period", as_duration },
	{ CONTAINER "Healthcheck.Test", "healthcheck.test" },
	{ CONTAINER "Healthcheck.Interval", "healthcheck.interval", as_duration },
	{ CONTAINER "Healthcheck.Timeout", "healthcheck.timeout", as_duration },
	{ CONTAINER "Healthcheck.StartPeriod", "healthcheck.start_period", as_duration },
	{ CONTAINER "Healthcheck.StartInterval", "healthcheck.start_interval", as_duration },
	{ CONTAINER "Healthcheck.Retries", "healthcheck.retries" },
	{ CONTAINER "Hosts", "extra_hosts", as_hosts },
	{ CONTAINER "DNSConfig.Nameservers", "dns" },
	{ CONTAINER "DNSConfig.Search", "dns_search" },
	{ CONTAINER "DNSConfig.Options", "dns_opt" },
	{ CONTAINER "Isolation", "isolation", unless_default },
	{ CONTAINER "Sysctls", "sysctls" },
	{ CONTAINER "CapabilityAdd", "cap_add", as_capability, .is_for_each = true },
	{ CONTAINER "CapabilityDrop", "cap_drop", as_capability, .is_for_each = true },
	{ CONTAINER "Ulimits", "ulimits", as_ulimits },
	{ CONTAINER "OomScoreAdj", "oom_score_adj" },
	{ TASK "Resources.Limits.NanoCPUs", "deploy.resources.limits.cpus", as_cpus },
	{ TASK "Resources.Limits.MemoryBytes", "deploy.resources.limits.memory" },
	{ TASK "Resources.Limits.Pids", "deploy.resources.limits.pids" },
	{ TASK "Resources.Reservations.NanoCPUs", "deploy.resources.reservations.cpus", as_cpus },
	{ TASK "Resources.Reservations.MemoryBytes", "deploy.resources.reservations.memory" },
	{ TASK "Resources.Reservations.GenericResources", "deploy.resources.reservations.generic_resources",
	  as_generic_resource, .is_for_each = true },
	{ TASK "RestartPolicy.Condition", "deploy.restart_policy.condition" },
	{ TASK "RestartPolicy.Delay", "deploy.restart_policy.delay", as_duration },
	{ TASK "RestartPolicy.MaxAttempts", "deploy.restart_policy.max_attempts" },
	{ TASK "RestartPolicy.Window", "deploy.restart_policy.window", as_duration },
	{ TASK "Placement.Constraints", "deploy.placement.constraints" },
	{ TASK "Placement.Preferences", "deploy.placement.preferences", as_preference, .is_for_each = true },
	{ TASK "Placement.MaxReplicas", "deploy.placement.max_replicas_per_node" },
	{ TASK "Placement.Platforms", "platform", as_platform },
	{ TASK "LogDriver.Name", "logging.driver" },
	{ TASK "LogDriver.Options", "logging.options" },
	{ "Mode.Replicated.Replicas", "deploy.replicas" },
	{ "UpdateConfig", "deploy.update_config", as_update_config },
	{ "RollbackConfig", "deploy.rollback_config", as_update_config },
	{ "EndpointSpec.Mode", "deploy.endpoint_mode" },
	{ "EndpointSpec.Ports", "ports", as_port, .is_for_each = true },
	{ 0 },
};

static json_t *as_bind(json_t *options)
{
	const char *recursive = value_at(options, "NonRecursive")             ? "disabled"
				: value_at(options, "ReadOnlyForceRecursive") ? "readonly"
									      : NULL;
	return json_pack("{s:O*,s:b,s:s*}", "propagation", value_at(options, "Propagation"), "create_host_path",
			 value_at(options, "CreateMountpoint") != NULL, "recursive", recursive);
}

static const struct translation mount_table[] = {
	{ "Type", "type" },
	{ "Source", "source" },
	{ "Target", "target" },
	{ "ReadOnly", "read_only" },
	{ "BindOptions", "bind", as_bind },
	{ "VolumeOptions.NoCopy", "volume.nocopy" },
	{ "VolumeOptions.Subpath", "volume.subpath" },
	{ "VolumeOptions.Labels", "volume.labels" },
	{ "TmpfsOptions.SizeBytes", "tmpfs.size" },
	{ "TmpfsOptions.Mode", "tmpfs.mode", as_octal },
	{ 0 },
};

static const struct translation volume_table[] = {
	{ "Source", "name" },
	{ "VolumeOptions.DriverConfig.Name", "driver" },
	{ "VolumeOptions.DriverConfig.Options", "driver_opts" },
	{ 0 },
};

/* In Docker each mount has its own driver, even one without a source, so each is declared under its target. */
static json_t *translate_mount(json_t *given, json_t *volumes)
{
	json_t *mount = translate_into(json_object(), given, mount_table);
	const char *target = text_at(given, "Target");
	if (target && text_equal(text_at(given, "Type"), "volume")) {
		json_object_set_new(mount, "source", json_string(target));
		json_object_set_new(volumes, target, translate_into(json_object(), given, volume_table));
	}
	return mount;
}

void spec_to_compose(json_t *spec, json_t *service, json_t *volumes)
{
	translate_into(service, spec, service_table);
	const char *image = text_at(spec, CONTAINER "Image");
	if (text_equal(image, PROCESS_IMAGE))
		compose_set(service, "runtime", json_string("process"));
	else
		compose_set(service, "image", json_string(image));
	json_t *mounts = value_at(spec, CONTAINER "Mounts"), *translated = json_array();
	for (size_t i = 0; i < json_array_size(mounts); i++)
		json_array_append_new(translated, translate_mount(json_array_get(mounts, i), volumes));
	compose_set(service, "volumes", translated);
}

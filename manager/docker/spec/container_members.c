/*
 * Writes the members of ContainerSpec. What the advertised API lacks is left out, such as a volume's subpath: clients
 * would drop it from a spec that they post back, and so seem to remove it.
 */

#include "manager/docker/emit.h"
#include "manager/docker/spec/members.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/privileges.h"

#define SPEC (&view->version->spec)

const struct container *view_container(const struct spec_view *view)
{
	static const struct container none = { .image = PROCESS_IMAGE };
	return SPEC->container ?: &none;
}

void emit_count_if_any(struct buffer *out, const char *key, uint64_t count)
{
	if (count > 0)
		emit_number(out, key, MIN(count, (uint64_t)INT64_MAX));
}

void emit_strings_if_any(struct buffer *out, const char *key, const string_array *strings)
{
	if (strings->count > 0)
		emit_strings(out, key, strings);
}

void emit_labels_if_any(struct buffer *out, const char *key, const label_array *labels)
{
	if (labels && labels->count > 0)
		emit_labels(out, key, labels);
}

static void emit_flag(struct buffer *out, const char *key, bool is_set)
{
	if (is_set)
		emit_bool(out, key, true);
}

/* Defines the writer of a member that is one of our fields, unchanged. */
#define PLAIN(name, emit, value)                                                                                       \
	static void name(struct buffer *out, const char *key, const struct spec_view *view)                            \
	{                                                                                                              \
		emit(out, key, value);                                                                                 \
	}
PLAIN(write_labels, emit_labels_if_any, view->version->label_sets ? &view->version->label_sets->container : NULL)
PLAIN(write_entrypoint, emit_strings_if_any, &view_container(view)->entrypoint)
PLAIN(write_arguments, emit_strings_if_any, &SPEC->command)
PLAIN(write_hostname, emit_text_if_any, SPEC->hostname)
PLAIN(write_directory, emit_text_if_any, SPEC->working_dir)
PLAIN(write_user, emit_text_if_any, SPEC->user)
PLAIN(write_groups, emit_strings_if_any, &view_container(view)->group_add)
PLAIN(write_init, emit_flag, view_container(view)->init)
PLAIN(write_stop_signal, emit_text_if_any, SPEC->stop_signal)
PLAIN(write_tty, emit_flag, view_container(view)->tty)
PLAIN(write_read_only, emit_flag, view_container(view)->read_only)
PLAIN(write_isolation, emit_text, "default")
PLAIN(write_sysctls, emit_labels_if_any, &view_container(view)->sysctls)

/* The posted form may name the digest that the version is pinned to. */
static void write_image(struct buffer *out, const char *key, const struct spec_view *view)
{
	emit_text(out, key, view_container(view)->image);
	if (view->is_for_fingerprint)
		emit_text(out, key, view->version->image_digest);
}

static void write_nothing(struct buffer *out, const char *key, const struct spec_view *view)
{
}

static void write_environment(struct buffer *out, const char *key, const struct spec_view *view)
{
	if (SPEC->environment.count == 0)
		return;
	emit_array(out, key);
	AUTO_BUFFER struct buffer text = { 0 };
	ARRAY_EACH(variable, &SPEC->environment) {
		buffer_truncate(&text, 0);
		buffer_add_text(&text, variable->key);
		buffer_add_text(&text, "=");
		buffer_add_text(&text, variable->value);
		emit_text(out, NULL, buffer_text(&text));
	}
	emit_array_end(out);
}

static void write_privileges(struct buffer *out, const char *key, const struct spec_view *view)
{
	const struct container *container = view_container(view);
	const char *seccomp = security_option(container, "seccomp");
	bool lacks_label = security_option(container, "label"),
	     lacks_apparmor = text_equal(security_option(container, "apparmor"), UNCONFINED);
	if (!seccomp && !lacks_label && !lacks_apparmor && !container->no_new_privileges)
		return;
	emit_object(out, key);
	if (lacks_label)
		emit_raw(out, "SELinuxContext", "{\"Disable\":true}");
	if (seccomp) {
		emit_object(out, "Seccomp");
		emit_text(out, "Mode", text_equal(seccomp, UNCONFINED) ? UNCONFINED : "custom");
		if (!text_equal(seccomp, UNCONFINED))
			emit_base64(out, "Profile", (struct bytes){ (uint8_t *)seccomp, strlen(seccomp) });
		emit_object_end(out);
	}
	if (lacks_apparmor)
		emit_raw(out, "AppArmor", "{\"Mode\":\"disabled\"}");
	emit_flag(out, "NoNewPrivileges", container->no_new_privileges);
	emit_object_end(out);
}

static void write_volume_options(struct buffer *out, const struct container_mount *mount, const struct spec_view *view)
{
	/* A request has the labels in its mounts, and `apply` moves them to the service. */
	const label_array *labels = !mount_is_named_volume(mount) ? NULL
				    : mount->labels.count > 0
					    ? &mount->labels
					    : volume_labels_find(&view->service->volume_labels, mount->source);
	if (!mount->no_copy && !labels && !mount->storage)
		return;
	emit_object(out, "VolumeOptions");
	emit_flag(out, "NoCopy", mount->no_copy);
	emit_labels_if_any(out, "Labels", labels);
	if (mount->storage) {
		emit_object(out, "DriverConfig");
		emit_text(out, "Name", "local");
		emit_object(out, "Options");
		emit_text_if_any(out, "device", mount->storage->device);
		emit_text_if_any(out, "o", mount->storage->options);
		emit_text_if_any(out, "type", mount->storage->type);
		emit_object_end(out);
		emit_object_end(out);
	}
	emit_object_end(out);
}

static void write_tmpfs_options(struct buffer *out, const struct container_mount *mount)
{
	uint64_t bytes = 0, mode = 0;
	ARRAY_EACH(option, &mount->options) {
		struct error ignored; /* a size may be a share of the memory, which Docker cannot say */
		if (text_after(*option, "size="))
			size_parse(text_after(*option, "size="), &bytes, &ignored);
		if (text_after(*option, "mode="))
			mode = strtoul(text_after(*option, "mode="), NULL, 8) & 07777;
	}
	if (bytes == 0 && mode == 0)
		return;
	emit_object(out, "TmpfsOptions");
	emit_count_if_any(out, "SizeBytes", bytes);
	emit_count_if_any(out, "Mode", mode);
	emit_object_end(out);
}

static void write_mounts(struct buffer *out, const char *key, const struct spec_view *view)
{
	const mount_array *mounts = &view_container(view)->mounts;
	if (mounts->count == 0)
		return;
	emit_array(out, key);
	ARRAY_EACH(mount, mounts) {
		emit_object(out, NULL);
		emit_text(out, "Type", enum_name(mount_kind_names, mount->type));
		emit_text_if_any(out, "Source", mount->source);
		emit_text(out, "Target", mount->target);
		emit_flag(out, "ReadOnly", mount->read_only);
		if (mount->type == MOUNT_BIND && mount->follows_host)
			emit_raw(out, "BindOptions", "{\"Propagation\":\"rslave\"}");
		if (mount->type == MOUNT_VOLUME)
			write_volume_options(out, mount, view);
		if (mount->type == MOUNT_TMPFS)
			write_tmpfs_options(out, mount);
		emit_object_end(out);
	}
	emit_array_end(out);
}

static void write_stop_grace(struct buffer *out, const char *key, const struct spec_view *view)
{
	if (view->inserts_defaults || SPEC->stop_grace_ms != DEFAULT_STOP_GRACE_MS)
		emit_number(out, key, SPEC->stop_grace_ms * NS_PER_MS);
}

static void write_health_test(struct buffer *out, const struct health_check *check)
{
	char **words = check->command.items;
	bool is_script = check->command.count == 3 && text_equal(words[0], "/bin/sh") && text_equal(words[1], "-c");
	emit_array(out, "Test");
	emit_text(out, NULL, check->disabled ? "NONE" : is_script ? "CMD-SHELL" : "CMD");
	for (size_t i = is_script ? 2 : 0; !check->disabled && i < check->command.count; i++)
		emit_text(out, NULL, words[i]);
	emit_array_end(out);
}

static void write_health_check(struct buffer *out, const char *key, const struct spec_view *view)
{
	const struct health_check *check = SPEC->health;
	if (!check)
		return;
	emit_object(out, key);
	if (check->disabled || check->command.count > 0)
		write_health_test(out, check);
	emit_count_if_any(out, "Interval", check->interval_ms * NS_PER_MS);
	emit_count_if_any(out, "Timeout", check->timeout_ms * NS_PER_MS);
	emit_count_if_any(out, "StartPeriod", check->start_period_ms * NS_PER_MS);
	emit_count_if_any(out, "StartInterval", check->start_interval_ms * NS_PER_MS);
	emit_count_if_any(out, "Retries", check->retries);
	emit_object_end(out);
}

static const struct networking *resolver_of(const struct spec_view *view)
{
	static const struct networking none;
	return SPEC->networking ?: view_container(view)->host_networking ?: &none;
}

static void write_hosts(struct buffer *out, const char *key, const struct spec_view *view)
{
	AUTO(string_array_clear) string_array lines = { 0 };
	ARRAY_EACH(host, &resolver_of(view)->extra_hosts) {
		int length = (int)strcspn(*host, "=");
		ARRAY_PUSH(&lines, xasprintf("%s %.*s", *host + length + 1, length, *host));
	}
	emit_strings_if_any(out, key, &lines);
}

static void write_dns(struct buffer *out, const char *key, const struct spec_view *view)
{
	const struct networking *resolver = resolver_of(view);
	if (resolver->dns.count + resolver->dns_search.count + resolver->dns_options.count == 0)
		return;
	emit_object(out, key);
	emit_strings_if_any(out, "Nameservers", &resolver->dns);
	emit_strings_if_any(out, "Search", &resolver->dns_search);
	emit_strings_if_any(out, "Options", &resolver->dns_options);
	emit_object_end(out);
}

static void write_document(struct buffer *out, const struct document_use *use)
{
	bool is_secret = use->kind == DOCUMENT_SECRET;
	const char *relative = is_secret ? text_after(use->target, SECRETS_DIRECTORY "/") : NULL;
	emit_object(out, NULL);
	emit_object(out, "File");
	emit_text(out, "Name", relative && *relative != '/' ? relative : use->target);
	emit_text(out, "UID", text_or(use->uid, "0"));
	emit_text(out, "GID", text_or(use->gid, "0"));
	emit_number(out, "Mode", use->mode);
	emit_object_end(out);
	emit_id(out, is_secret ? "SecretID" : "ConfigID", use->id);
	emit_text(out, is_secret ? "SecretName" : "ConfigName", use->name);
	emit_object_end(out);
}

static void write_documents(struct buffer *out, const char *key, const struct spec_view *view)
{
	int kind = text_equal(key, "Secrets") ? DOCUMENT_SECRET : DOCUMENT_CONFIG;
	size_t count = 0;
	ARRAY_EACH(use, &SPEC->documents) {
		if (use->kind != kind || use_is_login(use))
			continue;
		if (count++ == 0)
			emit_array(out, key);
		write_document(out, use);
	}
	if (count > 0)
		emit_array_end(out);
}

static void emit_capabilities(struct buffer *out, const char *key, const string_array *names)
{
	AUTO(string_array_clear) string_array spelt = { 0 };
	ARRAY_EACH(name, names) {
		bool is_whole = strncasecmp(*name, "CAP_", 4) == 0 || strcasecmp(*name, "ALL") == 0;
		char *text = xasprintf("%s%s", is_whole ? "" : "CAP_", *name);
		text_to_upper(text);
		ARRAY_PUSH(&spelt, text);
	}
	emit_strings_if_any(out, key, &spelt);
}
PLAIN(write_cap_add, emit_capabilities, SPEC->process ? &SPEC->process->cap_add : &view_container(view)->cap_add)
PLAIN(write_cap_drop, emit_capabilities, &view_container(view)->cap_drop)

static void write_ulimits(struct buffer *out, const char *key, const struct spec_view *view)
{
	const ulimit_array *limits = SPEC->process ? &SPEC->process->ulimits : &view_container(view)->ulimits;
	if (limits->count == 0)
		return;
	emit_array(out, key);
	ARRAY_EACH(limit, limits) {
		emit_object(out, NULL);
		emit_text(out, "Name", limit->name);
		emit_signed(out, "Soft", limit->soft > INT64_MAX ? -1 : (int64_t)limit->soft);
		emit_signed(out, "Hard", limit->hard > INT64_MAX ? -1 : (int64_t)limit->hard);
		emit_object_end(out);
	}
	emit_array_end(out);
}

const struct member container_members[] = {
	{ "Image", write_image, .is_public = true },
	{ "Labels", write_labels, .is_public = true, .is_exact = true },
	{ "Command", write_entrypoint },
	{ "Args", write_arguments },
	{ "Hostname", write_hostname, .is_public = true },
	{ "Env", write_environment },
	{ "Dir", write_directory },
	{ "User", write_user },
	{ "Groups", write_groups },
	{ "Privileges", write_privileges },
	{ "Init", write_init },
	{ "StopSignal", write_stop_signal },
	{ "TTY", write_tty },
	{ "OpenStdin", write_nothing },
	{ "ReadOnly", write_read_only },
	{ "Mounts", write_mounts },
	{ "StopGracePeriod", write_stop_grace, .has_defaults = true },
	{ "Healthcheck", write_health_check },
	{ "Hosts", write_hosts },
	{ "DNSConfig", write_dns },
	{ "Secrets", write_documents },
	{ "Configs", write_documents },
	{ "Isolation", write_isolation, .is_public = true, .is_exact = true },
	{ "Sysctls", write_sysctls },
	{ "CapabilityAdd", write_cap_add },
	{ "CapabilityDrop", write_cap_drop },
	{ "Ulimits", write_ulimits },
	{ "OomScoreAdj", write_nothing },
	{ 0 },
};

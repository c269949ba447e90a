#include "manager/docker/spec/read.h"

#include "manager/docker/input.h"
#include "manager/docker/spec/compose.h"
#include "manager/docker/spec/write.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/model/privileges.h"
#include "proto/placement/suitability.h"
#include "proto/stack/lone_service.h"
#include "proto/stack/networks.h"
#include "proto/stack/setting_labels.h"
#include "store/state/documents.h"
#include "store/state/networks.h"

static void warn(const struct spec_reader *reader, const char *sentence)
{
	if (!text_listed(reader->warnings, sentence))
		ARRAY_PUSH(reader->warnings, xstrdup(sentence));
}

/* As in Docker, a job runs one task at a time, and as many in all as at once. */
static int translate_mode(json_t *spec, json_t *service, struct error *err)
{
	if (json_object_size(value_at(spec, "Mode")) > 1)
		return error_set(err, -EINVAL, "Mode: expected only one mode");
	for (int mode = 0; mode < (int)COUNT_OF(docker_mode_keys); mode++)
		if (json_object_get(value_at(spec, "Mode"), docker_mode_keys[mode]))
			compose_set(service, "deploy.mode", json_string(enum_name(service_mode_names, mode)));
	json_t *job = value_at(spec, "Mode.ReplicatedJob");
	if (!job)
		return 0;
	json_int_t at_once = value_at(job, "MaxConcurrent") ? json_integer_value(value_at(job, "MaxConcurrent")) : 1;
	json_int_t in_all =
		value_at(job, "TotalCompletions") ? json_integer_value(value_at(job, "TotalCompletions")) : at_once;
	compose_set(service, "deploy.replicas", json_integer(in_all));
	if (at_once != in_all)
		compose_set(service, "x-paddock.max_concurrent", json_integer(at_once));
	return 0;
}

static int translate_network_mode(json_t *spec, json_t *service, struct error *err)
{
	json_t *networks = value_at(spec, "TaskTemplate.Networks"), *given;
	size_t index;
	json_array_foreach(networks, index, given) {
		const char *target = text_at(given, "Target");
		if (!text_equal(target, HOST_NETWORK) && !text_equal(target, NO_NETWORK))
			continue;
		if (json_array_size(networks) > 1)
			return error_set(err, -EINVAL, "Networks: a container on the network %s can be on no other",
					 target);
		compose_set(service, "network_mode", json_string(target));
	}
	return 0;
}

static void read_attachments(const struct spec_reader *reader, json_t *networks, struct networking *networking)
{
	ARRAY_EACH(attachment, &networking->attachments)
		schema_clear(&attachment_schema, attachment);
	array_clear(&networking->attachments);
	if (json_array_size(networks) == 0)
		ARRAY_ADD(&networking->attachments)->network = xstrdup(DEFAULT_NETWORK);
	size_t index;
	json_t *given;
	json_array_foreach(networks, index, given) {
		const char *target = network_meant_by(text_or(text_at(given, "Target"), ""));
		struct network *network = NULL;
		struct error ignored; /* `apply` says that it is missing */
		bool is_found = lookup_network(reader->state, target, &network, &ignored) == 0;
		struct attachment *attachment = ARRAY_ADD(&networking->attachments);
		attachment->network = xstrdup(is_found ? network->name : target);
		add_strings(value_at(given, "Aliases"), &attachment->aliases);
		if (is_found)
			json_object_set_new(given, "Target", json_string(id_text(network->id).text));
		if (value_at(given, "DriverOpts"))
			warn(reader, "networks: driver_opts: this key is ignored");
	}
	networking_sort_attachments(networking);
}

static int read_documents(const struct spec_reader *reader, json_t *spec, int kind, document_use_array *uses,
			  struct error *err)
{
	bool is_secret = kind == DOCUMENT_SECRET;
	json_t *list = value_at(spec, is_secret ? CONTAINER "Secrets" : CONTAINER "Configs"), *given;
	size_t index;
	json_array_foreach(list, index, given) {
		uint64_t id = 0;
		id_parse(text_or(text_at(given, is_secret ? "SecretID" : "ConfigID"), ""), &id);
		const char *name = text_or(text_at(given, is_secret ? "SecretName" : "ConfigName"), "");
		const struct document *document = state_document(reader->state, id);
		if (!document || document->kind != kind)
			document = state_document_named(reader->state, kind, name);
		if (!text_at(given, "File.Name"))
			return error_set(err, -EINVAL, "%s[%zu]: expected a File with a Name",
					 is_secret ? "Secrets" : "Configs", index);
		*ARRAY_ADD(uses) = (struct document_use){
			kind,
			xstrdup(document ? document->name : name),
			document ? document->id : 0,
			document_target(kind, text_at(given, "File.Name")),
			copy_at(given, "File.UID") ?: xstrdup("0"),
			copy_at(given, "File.GID") ?: xstrdup("0"),
			(uint32_t)MIN(json_integer_value(value_at(given, "File.Mode")), UINT32_MAX),
		};
	}
	return 0;
}

static int read_seccomp(json_t *seccomp, struct container *container, struct error *err)
{
	const char *mode = text_or(text_at(seccomp, "Mode"), "default");
	if (text_equal(mode, "default"))
		return 0;
	if (!container)
		return error_set(err, -EINVAL, "Seccomp: only a container can have this key");
	if (text_equal(mode, UNCONFINED)) {
		ARRAY_PUSH(&container->security_opt, xstrdup("seccomp=" UNCONFINED));
		return 0;
	}
	AUTO_BUFFER struct buffer text = { 0 };
	bool is_custom = text_equal(mode, "custom") && base64_decode(text_or(text_at(seccomp, "Profile"), ""), &text);
	json_auto_t *profile = is_custom ? json_loads(buffer_text(&text), 0, NULL) : NULL;
	if (!profile)
		return error_set(
			err, -EINVAL,
			"Seccomp: expected the Mode default, unconfined, or custom with a Profile of JSON in base64");
	seccomp_profile_add(container, profile);
	return 0;
}

static void read_tmpfs_options(json_t *options, struct container_mount *mount)
{
	size_t index;
	json_t *words;
	json_array_foreach(options, index, words) {
		const char *name = json_string_value(json_array_get(words, 0)),
			   *value = json_string_value(json_array_get(words, 1));
		if (name)
			ARRAY_PUSH(&mount->options, value ? xasprintf("%s=%s", name, value) : xstrdup(name));
	}
}

static void finish_mounts(json_t *list, mount_array *mounts)
{
	for (size_t i = 0; i < mounts->count; i++) {
		struct container_mount *mount = &mounts->items[i];
		json_t *given = json_array_get(list, i);
		if (!text_at(given, "Source"))
			free(TAKE(mount->source));
		if (mount->type == MOUNT_TMPFS)
			read_tmpfs_options(value_at(given, "TmpfsOptions.Options"), mount);
		if (mount->storage && mount->storage->passwords.size > 0)
			json_object_set_new(value_at(given, "VolumeOptions.DriverConfig.Options"), "o",
					    json_string(mount->storage->options));
	}
}

/* A client deploys a stack one object at a time, so the stack's own may not exist yet. */
static void qualify(const struct spec_reader *reader, char **name, bool is_secret)
{
	AUTO_FREE char *prefix = xasprintf("%s_", reader->stack);
	AUTO_FREE char *whole = xasprintf("%s%s", prefix, *name);
	const struct state *state = reader->state;
	bool is_ours = is_secret ? !!state_document_named(state, DOCUMENT_SECRET, whole)
				 : state_service_named(state, whole) ||
					   (!state_service_named(state, *name) && !text_after(*name, prefix));
	if (is_ours)
		text_replace(name, whole);
}

static void qualify_names(const struct spec_reader *reader, struct service_spec *spec)
{
	ARRAY_EACH(rule, &spec->placement.near)
		qualify(reader, &rule->service, false);
	ARRAY_EACH(rule, &spec->placement.avoid)
		qualify(reader, &rule->service, false);
	if (image_credentials(spec))
		qualify(reader, &image_credentials(spec)->name, true);
}

static void read_labels(const struct spec_reader *reader, json_t *spec, struct service_definition *definition)
{
	struct label_sets *sets = definition->label_sets;
	add_pairs(value_at(spec, "Labels"), &sets->service);
	add_pairs(value_at(spec, CONTAINER "Labels"), &sets->container);
	label_sets_merge(sets, &definition->spec.labels);
	ARRAY_EACH(label, &sets->container)
		if (label_is_setting(label->key) || text_equal(label->key, TEAM_LABEL))
			warn(reader, "a container's label x-paddock.KEY sets nothing; make it the service's, under "
				     "deploy.labels");
}

static bool has_any_platform(const struct node *node, json_t *platforms)
{
	size_t index;
	json_t *given;
	json_array_foreach(platforms, index, given) {
		AUTO_FREE char *platform = xasprintf("%s/%s", text_or(text_at(given, "OS"), ""),
						     text_or(text_at(given, "Architecture"), ""));
		if (node_has_platform(node, platform))
			return true;
	}
	return false;
}

/* The CLI lists every platform of an image by itself, so this warns only if requiring less lets some node in. */
static void warn_of_platforms(const struct spec_reader *reader, json_t *platforms, const char *required)
{
	if (json_array_size(platforms) < 2)
		return;
	TABLE_EACH(info, reader->state->nodes) {
		if (!node_has_platform(&info->node, required) || has_any_platform(&info->node, platforms))
			continue;
		AUTO_FREE char *sentence = xasprintf("Platforms: a service has one platform, so tasks may go to %s, "
						     "which has none of these; add a constraint on node.platform.arch",
						     info->node.name);
		warn(reader, sentence);
		return;
	}
}

static int read_as_compose(const struct spec_reader *reader, json_t *spec, struct service_definition *ret,
			   struct error *err)
{
	json_auto_t *service = json_object();
	json_auto_t *volumes = json_object();
	json_t *settings = json_object();
	compose_set(service, "deploy.labels", settings);
	ARRAY_EACH(label, reader->settings)
		json_object_set_new(settings, label->key, json_string(label->value));
	spec_to_compose(spec, service, volumes);
	if (translate_mode(spec, service, err) < 0 || translate_network_mode(spec, service, err) < 0 ||
	    lone_service_read(service, volumes, ret, reader->warnings, err) < 0)
		return -EINVAL;
	json_t *networks = value_at(spec, "TaskTemplate.Networks");
	if (ret->spec.networking && !value_at(service, "network_mode"))
		read_attachments(reader, networks, ret->spec.networking);
	else if (networks && !value_at(service, "network_mode"))
		warn(reader, "networks: this key is ignored, since a process is on the host's network");
	/* The CLI asks for a virtual IP by itself, and a service on no network would be warned that it gets none. */
	if (ret->endpoint_mode == ENDPOINT_VIP &&
	    (!ret->spec.networking || ret->spec.networking->attachments.count == 0))
		ret->endpoint_mode = ENDPOINT_DEFAULT;
	return 0;
}

static int refuse_named_resources(json_t *spec, struct error *err)
{
	json_t *list = value_at(spec, "TaskTemplate.Resources.Reservations.GenericResources"), *resource;
	size_t index;
	json_array_foreach(list, index, resource)
		if (value_at(resource, "NamedResourceSpec"))
			return error_set(
				err, -EINVAL,
				"GenericResources[%zu]: a task reserves a count of a kind, and not one by its name; "
				"expected a DiscreteResourceSpec",
				index);
	return 0;
}

int spec_read(const struct spec_reader *reader, json_t *spec, struct service_definition *ret, struct error *err)
{
	if (!text_equal(text_or(text_at(spec, "TaskTemplate.Runtime"), "container"), "container"))
		return error_set(err, -EINVAL,
				 "TaskTemplate.Runtime: expected container; there are no plugins or attachments");
	if (!text_at(spec, CONTAINER "Image"))
		return error_set(err, -EINVAL, CONTAINER "Image: expected an image");
	if (refuse_named_resources(spec, err) < 0 || read_as_compose(reader, spec, ret, err) < 0)
		return -EINVAL;
	text_replace(&ret->name, text_or(text_at(spec, "Name"), ""));
	read_labels(reader, spec, ret);
	if (ret->spec.gang && ret->spec.gang->name)
		warn(reader, "gang.name: Docker's API takes one service at a time, so the gang may start before its "
			     "other services have come, and then starts again; `ctl stack deploy` sends them together");
	if (reader->stack)
		qualify_names(reader, &ret->spec);
	warn_of_platforms(reader, value_at(spec, "TaskTemplate.Placement.Platforms"), ret->spec.placement.platform);
	struct container *container = ret->spec.container;
	if (container)
		finish_mounts(value_at(spec, CONTAINER "Mounts"), &container->mounts);
	return read_seccomp(value_at(spec, CONTAINER "Privileges.Seccomp"), container, err)
		       ?: read_documents(reader, spec, DOCUMENT_SECRET, &ret->spec.documents, err)
		       ?: read_documents(reader, spec, DOCUMENT_CONFIG, &ret->spec.documents, err);
}

#include "manager/docker/spec/post.h"

#include "manager/docker/emit.h"
#include "manager/docker/input.h"
#include "manager/docker/spec/merge.h"
#include "manager/docker/spec/read.h"
#include "manager/docker/spec/shape.h"
#include "manager/docker/spec/write.h"
#include "proto/base/id.h"
#include "proto/base/json.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/stack/service_source.h"
#include "proto/stack/setting_labels.h"
#include "store/state/documents.h"
#include "store/state/service_leases.h"

#define LARGEST_RECORD (512 * KIB)
/* No service reaches this version, so a request with it can only create one. */
#define NO_VERSION UINT32_MAX

static bool share_first_name(const char *a, const char *b)
{
	AUTO_FREE char *first = xstrndup(a, (size_t)(strchrnul(a + strlen(OUR_KEY "."), '.') - a));
	return key_is_within(b, first);
}

/*
 * Finds the keys of the labels x-paddock.KEY that are new, changed or gone. `ret_settings` gets the labels that must be
 * read to know their values, since x-paddock.schedule.cron and x-paddock.schedule.timezone make one setting.
 */
static void find_changed_settings(const label_array *before, json_t *spec, string_array *ret_keys,
				  label_array *ret_settings)
{
	AUTO(labels_clear) label_array after = { 0 };
	add_pairs(value_at(spec, "Labels"), &after);
	ARRAY_EACH(label, before)
		if (label_is_setting(label->key) && !labels_get(&after, label->key))
			ARRAY_PUSH(ret_keys, xstrdup(label->key));
	ARRAY_EACH(label, &after)
		if (label_is_setting(label->key) &&
		    (!labels_get(before, label->key) || !text_equal(labels_get(before, label->key), label->value)))
			ARRAY_PUSH(ret_keys, xstrdup(label->key));
	ARRAY_EACH(label, &after) {
		for (size_t i = 0; label_is_setting(label->key) && i < ret_keys->count; i++) {
			if (share_first_name(ret_keys->items[i], label->key)) {
				labels_set(ret_settings, label->key, label->value);
				break;
			}
		}
	}
}

/* What the client saw of the service, if it read it just now. */
static int read_shown(const struct spec_post *post, struct service_definition *ret, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	spec_write(&text, NULL, &(struct spec_view){ post->state, post->service, service_current(post->service) });
	json_auto_t *written = json_loads(buffer_text(&text), 0, NULL);
	AUTO(string_array_clear) string_array unused = { 0 };
	json_auto_t *spec = spec_normalize(written, post->api_minor, &unused, err);
	if (!spec ||
	    spec_read(&(struct spec_reader){ post->state, NULL, &(label_array){ 0 }, &unused }, spec, ret, err) < 0)
		return error_prefix(err, -EINVAL, "%s can be changed only with ctl", post->service->name);
	return 0;
}

static char *with_tag(const char *image, size_t length)
{
	AUTO_FREE char *name = xstrndup(image, length);
	return strchr(strrchr(name, '/') ?: name, ':') ? TAKE(name) : xasprintf("%s:latest", name);
}

/* Clients add the tag `latest`, and the digest that they have looked up. If that is what runs, the image has not
 * changed. */
static bool names_running_image(const struct service_version *current, const char *posted)
{
	const char *ours = current->spec.container->image, *digest = image_named_digest(posted);
	if (image_named_digest(ours) || (digest && !text_equal(digest, current->image_digest)))
		return false;
	AUTO_FREE char *a = with_tag(ours, strlen(ours));
	AUTO_FREE char *b = with_tag(posted, digest ? (size_t)(digest - 1 - posted) : strlen(posted));
	return text_equal(a, b);
}

static int endpoint_mode_after(const struct spec_post *post, int posted)
{
	bool has_vip = service_wants_virtual_ips(post->service, &post->state->cluster.settings);
	return has_vip ? (posted == ENDPOINT_DNSRR ? posted : ENDPOINT_UNSTATED)
		       : (posted == ENDPOINT_DNSRR ? ENDPOINT_UNSTATED : posted);
}

static void merge_labels(const struct service_version *current, const struct service_definition *shown,
			 struct service_definition *posted)
{
	struct label_sets *sets = NEW(struct label_sets);
	schema_copy(&label_sets_schema, sets,
		    current->label_sets ?: &(struct label_sets){ .service = current->spec.labels });
	labels_merge(&sets->service, &shown->label_sets->service, &posted->label_sets->service);
	labels_merge(&sets->container, &shown->label_sets->container, &posted->label_sets->container);
	schema_free(&label_sets_schema, posted->label_sets);
	posted->label_sets = sets;
	label_sets_merge(sets, &posted->spec.labels);
}

/* Replaces the posted definition by the service's own, with the client's edits made in it. */
static int make_edit(const struct spec_post *post, struct service_definition *posted, string_array *setting_keys,
		     struct error *err)
{
	const struct service *service = post->service;
	const struct service_version *current = service_current(service);
	if (*posted->name && !text_equal(posted->name, service->name))
		return error_set(err, -ENOSYS, "renaming services is not supported");
	if (posted->mode != service->mode)
		return error_set(err, -ENOSYS, "service mode change is not allowed");
	SCOPED(service_definition, shown);
	if (read_shown(post, &shown, err) < 0)
		return -EINVAL;
	if (service->mode == MODE_REPLICATED_JOB &&
	    (posted->replicas != shown.replicas || posted->spec.max_concurrent != shown.spec.max_concurrent))
		ARRAY_PUSH(setting_keys, xstrdup(OUR_KEY ".max_concurrent"));
	struct service_spec spec;
	schema_copy(&service_spec_schema, &spec, &current->spec);
	if (text_listed(setting_keys, OUR_KEY ".registry_auth") || image_credentials(&posted->spec))
		spec_set_registry_auth(&spec, "");
	spec_merge(&spec, &shown.spec, &posted->spec, setting_keys);
	if (posted->spec.container && current->spec.container &&
	    names_running_image(current, posted->spec.container->image)) {
		text_replace(&spec.container->image, current->spec.container->image);
		posted->keeps_digest =
			cluster_is_at(post->state, CLUSTER_1_1) && image_named_digest(posted->spec.container->image);
	}
	schema_clear(&service_spec_schema, &posted->spec);
	posted->spec = spec;
	merge_labels(current, &shown, posted);
	text_replace(&posted->name, service->name);
	posted->endpoint_mode = endpoint_mode_after(post, posted->endpoint_mode);
	posted->forced = posted->docker->force_update != (current->docker ? current->docker->force_update : 0);
	return 0;
}

/* Stores the login as `ctl --with-registry-auth` does. A secret that the service has named for itself stays. */
static int add_login(const struct spec_post *post, struct services_put *put, struct error *err)
{
	struct service_definition *definition = put->services.items;
	json_auto_t *login = NULL;
	if (text_is_empty(post->registry_auth) || !spec_takes_sent_login(&definition->spec))
		return 0;
	if (input_registry_auth(post->registry_auth, &login, err) < 0)
		return -EINVAL;
	if (!login)
		return 0;
	AUTO_FREE char *registry = image_registry(definition->spec.container->image);
	AUTO_FREE char *name = sent_login_name(text_or(put->stack, definition->name), registry);
	json_auto_t *auths = json_pack("{s:O}", registry, login);
	if (!auths)
		return error_set(err, -EINVAL, "X-Registry-Auth: the image names no registry");
	*ARRAY_ADD(&put->documents) = sent_login_secret(name, auths);
	put->replaces_documents = state_document_named(post->state, DOCUMENT_SECRET, name);
	const struct document_use *had = image_credentials(&definition->spec);
	if (!had || !text_equal(had->name, name))
		spec_set_registry_auth(&definition->spec, name);
	return 0;
}

static int record_posted(const struct spec_post *post, json_t *spec, struct service_definition *definition,
			 struct error *err)
{
	struct service_version version = { .spec = definition->spec, .label_sets = definition->label_sets };
	if (post->service)
		version.image_digest = service_current(post->service)->image_digest;
	spec_record_posted(&(struct spec_view){ post->state,
						post->service ?: &(struct service){ .mode = definition->mode },
						&version },
			   spec, definition->docker);
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&docker_record_schema, definition->docker, &packed);
	return packed.size > LARGEST_RECORD
		       ? error_set(err, -EINVAL, "expected a service of at most %s", size_text(LARGEST_RECORD).text)
		       : 0;
}

/* A new service joins the stack that its label names, and stays there. */
static char *choose_stack(const struct service *service, json_t *spec, string_array *warnings)
{
	const char *named = member_text(value_at(spec, "Labels"), DOCKER_STACK_LABEL);
	struct error ignored;
	const char *stack = service ? service->stack : name_check("stack", named, &ignored) == 0 ? named : NULL;
	if (!text_equal(stack, named) && stack)
		ARRAY_PUSH(
			warnings,
			xasprintf("the service stays in the stack %s, and keeps the label " DOCKER_STACK_LABEL, stack));
	else if (!text_equal(stack, named))
		ARRAY_PUSH(warnings,
			   xstrdup("the label " DOCKER_STACK_LABEL " is kept, but ctl sees the service in no stack"));
	return xstrdup(text_or(stack, ""));
}

/* Only a label that is new or changed counts, so that a later post does not undo `ctl stack deploy --team`. */
static char *choose_team(const label_array *before, json_t *spec)
{
	const char *named = member_text(value_at(spec, "Labels"), TEAM_LABEL);
	return named && !text_equal(named, labels_get(before, TEAM_LABEL)) ? xstrdup(named) : NULL;
}

static int check_definition(const struct service_definition *definition, struct error *err)
{
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	return service_definition_check(definition, &flaw) < 0 ? flaw_tell(&flaw, err) : 0;
}

int spec_post_read(const struct spec_post *post, struct services_put *ret, string_array *warnings, struct error *err)
{
	const struct service *service = post->service;
	json_auto_t *spec = spec_normalize(post->body, EVERY_API_MINOR, warnings, err);
	if (!spec)
		return -EINVAL;
	*ret = (struct services_put){ choose_stack(service, spec, warnings), .is_update = service,
				      .if_index = service ? service->index : 0 };
	AUTO(string_array_clear) string_array setting_keys = { 0 };
	AUTO(labels_clear) label_array settings = { 0 };
	const label_array *labels = service ? version_service_labels(service_current(service)) : &(label_array){ 0 };
	find_changed_settings(labels, spec, &setting_keys, &settings);
	ret->team = choose_team(labels, spec);
	struct service_definition *definition = ARRAY_ADD(&ret->services);
	if (spec_read(&(struct spec_reader){ post->state, text_or(ret->stack, NULL), &settings, warnings }, spec,
		      definition, err) < 0)
		return -EINVAL;
	definition->docker = NEW(struct docker_record);
	definition->docker->force_update = (uint64_t)json_integer_value(value_at(spec, "TaskTemplate.ForceUpdate"));
	int r = service ? make_edit(post, definition, &setting_keys, err) : 0;
	if (r < 0)
		return r;
	if (!service)
		definition->if_version = NO_VERSION;
	if (!*definition->name) {
		free(definition->name);
		definition->name = xasprintf("service-%.8s", id_text(id_random()).text);
	}
	return check_definition(definition, err) ?: add_login(post, ret, err) ?: record_posted(post, spec, definition, err);
}

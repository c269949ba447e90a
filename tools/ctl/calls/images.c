#include "tools/ctl/calls/images.h"

#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/messages/images.h"
#include "tools/ctl/calls/user_logins.h"
#include "tools/ctl/flags/flag_parts.h"

/* Longer than a node waits for a silent registry, so that its own reason is the one that the user sees. */
enum { LOOKUP_PATIENCE_MS = 3 * 60 * 1000 };

enum resolve_image { RESOLVE_CHANGED, RESOLVE_ALWAYS, RESOLVE_NEVER };
static const struct enum_name resolve_image_names[] = {
	{ RESOLVE_ALWAYS, "always" },
	{ RESOLVE_CHANGED, "changed" },
	{ RESOLVE_NEVER, "never" },
	{ 0 },
};

static const struct document *secret_named(const document_array *documents, const char *name)
{
	ARRAY_EACH(document, documents)
		if (document->kind == DOCUMENT_SECRET && text_equal(document->name, name))
			return document;
	return NULL;
}

/* Images of one registry share a secret, which holds the login of each. */
static int add_login(struct ctl *ctl, const char *owner, struct service_spec *spec, json_t *secrets)
{
	const char *image = spec->container->image;
	AUTO_FREE char *registry = image_registry(image);
	AUTO_FREE char *name = sent_login_name(owner, registry);
	json_auto_t *found = NULL;
	if (user_login_find(image, &found, &ctl->err) < 0)
		return error_prefix(&ctl->err, -EINVAL, "--with-registry-auth");
	if (!found)
		return 0;
	if (!json_object_get(secrets, name))
		json_object_set_new(secrets, name, json_object());
	json_object_update(json_object_get(secrets, name), found);
	spec_set_registry_auth(spec, name);
	return 0;
}

static int store_secrets(struct ctl *ctl, document_array secrets)
{
	struct services_put put = { .stack = "", .documents = secrets };
	int r = ctl_call(ctl, METHOD_SERVICES_PUT, &put, NULL);
	put.replaces_documents = true;
	return r == -EEXIST ? ctl_call(ctl, METHOD_SERVICES_PUT, &put, NULL) : r;
}

int ctl_send_logins(struct ctl *ctl, struct services_put *put)
{
	if (!option_given(&ctl->options, "with-registry-auth"))
		return 0;
	json_auto_t *secrets = json_object();
	size_t wanted = 0;
	ARRAY_EACH(service, &put->services) {
		if (!spec_takes_sent_login(&service->spec))
			continue;
		wanted++;
		if (add_login(ctl, text_or(put->stack, service->name), &service->spec, secrets) < 0)
			return -EINVAL;
	}
	if (wanted > 0 && json_object_size(secrets) == 0)
		log_complain("warning: --with-registry-auth sends nothing, since you are logged in to none of these "
			     "registries; `docker login` or `skopeo login` does that");
	SCOPED(services_put, apart);
	document_array *documents = text_is_empty(put->stack) ? &apart.documents : &put->documents;
	const char *name;
	json_t *auths;
	json_object_foreach(secrets, name, auths)
		ARRAY_PUSH(documents, sent_login_secret(name, auths));
	return apart.documents.count > 0 ? store_secrets(ctl, apart.documents) : 0;
}

/* Has a node look the service's tag up. If that fails, the service keeps its digest unless its tasks are replaced. */
static int look_up(struct ctl *ctl, const struct services_put *put, struct service_definition *service)
{
	if (!service->spec.container || image_named_digest(service->spec.container->image))
		return 0;
	const struct document_use *login = image_credentials(&service->spec);
	const struct document *secret = login ? secret_named(&put->documents, login->name) : NULL;
	struct image_lookup lookup = { service->name, service->spec.container->image, login ? login->name : NULL,
				       secret ? secret->content : (struct bytes){ 0 } };
	struct client_call call = ctl_call_for(ctl, METHOD_IMAGE_RESOLVE, &lookup);
	call.search_ms = MAX(call.search_ms, LOOKUP_PATIENCE_MS);
	SCOPED(image_digest, found);
	int r = client_call(&ctl->client, &call, &found, &ctl->err);
	service->image_digest = TAKE(found.digest);
	service->looks_up_tag = true;
	if (r != -EIO && r != -ENOENT)
		return r;
	log_complain("warning: %s: cannot look %s up: %s", service->name, lookup.image, ctl->err.message);
	return 0;
}

int ctl_resolve_images(struct ctl *ctl, struct services_put *put)
{
	int choice = RESOLVE_CHANGED;
	if (option_choice(&ctl->options, "resolve-image", resolve_image_names, &choice, &ctl->err) < 0)
		return -EINVAL;
	/* A lookup is patient, so first make sure that there is a manager to wait for. */
	int r = choice == RESOLVE_ALWAYS ? ctl_call(ctl, METHOD_CLUSTER_STATUS, NULL, NULL) : 0;
	ARRAY_EACH(service, &put->services) {
		service->keeps_digest = choice == RESOLVE_NEVER && service->spec.container;
		if (r == 0 && choice == RESOLVE_ALWAYS)
			r = look_up(ctl, put, service);
	}
	return r;
}

int ctl_resolve_again(struct ctl *ctl, struct services_put *put)
{
	struct service_definition *service = put->services.items;
	service->keeps_digest = option_given(&ctl->options, "no-resolve-image") && service->spec.container;
	bool looks_up = option_given(&ctl->options, "image") && !service->forced && !service->keeps_digest;
	int r = looks_up ? look_up(ctl, put, service) : 0;
	/* Release 1.0.0 looks the tag up whenever it replaces the tasks, and never otherwise. */
	return r == -EPROTONOSUPPORT ? 0 : r;
}

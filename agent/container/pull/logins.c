#include "agent/container/pull/logins.h"

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/model/image.h"

void login_clear(struct login *login)
{
	free(login->file);
	free(login->advice);
}

/*
 * Returns the logins as skopeo reads them. They may be a Docker config.json, the older .dockercfg, which is only its
 * `auths`, or one login alone.
 */
static json_t *normalize(json_t *given, const char *registry)
{
	json_t *auths = json_object(), *entry, *only = login_normalize(given);
	json_t *listed = json_object_get(given, "auths") ?: given;
	const char *key;
	if (only)
		json_object_set_new(auths, registry, only);
	json_object_foreach(listed, key, entry) {
		json_t *login = login_normalize(entry);
		if (login)
			json_object_set_new(auths, key, login);
	}
	return json_pack("{s:o,s:O*}", "auths", auths, "credHelpers", json_object_get(given, "credHelpers"));
}

static bool has_login_for(json_t *logins, const char *image)
{
	return logins_find(json_object_get(logins, "auths"), image) ||
	       logins_find(json_object_get(logins, "credHelpers"), image);
}

static int choose_secret(const struct document_use *secret, const char *image, struct login *ret, struct error *err)
{
	/* The parser's message is left out, since it quotes the secret. */
	json_auto_t *given = json_loadb((const char *)secret->content.data ?: "", secret->content.size, 0, NULL);
	if (!json_is_object(given))
		return error_set(err, -EINVAL,
				 "the secret %s is no login; expected a Docker config.json, or a JSON object with "
				 "username and password",
				 secret->name);
	AUTO_FREE char *registry = image_registry(image);
	json_auto_t *logins = normalize(given, registry);
	ret->file = must_have(json_dumps(logins, JSON_COMPACT));
	if (has_login_for(logins, image))
		ret->advice = xasprintf("the login came from the secret %s", secret->name);
	else if (json_object_get(given, "credsStore"))
		ret->advice = xasprintf("the secret %s has no password, since its credsStore keeps that on the machine "
					"where you logged in; deploy from there with --with-registry-auth",
					secret->name);
	else
		ret->advice = xasprintf("the secret %s has no login for %s", secret->name, registry);
	return 0;
}

int login_choose(const struct job *job, struct login *ret, struct error *err)
{
	const char *image = job->spec.container->image;
	const struct document_use *secret = image_credentials(&job->spec);
	if (image_is_file(image))
		return 0;
	if (secret)
		return choose_secret(secret, image, ret, err);
	AUTO_FREE char *path = xasprintf("%s/" NODE_LOGINS_FILE, job->data_dir);
	AUTO_FREE char *registry = image_registry(image);
	json_auto_t *given = json_load_file(path, 0, NULL);
	json_auto_t *logins = normalize(given, registry);
	if (has_login_for(logins, image)) {
		ret->file = must_have(json_dumps(logins, JSON_COMPACT));
		ret->advice = xasprintf("the login came from the node's %s", path);
	} else if (!given && file_exists(path)) {
		ret->advice = xasprintf("the node's %s is not JSON", path);
	} else {
		ret->advice = xstrdup("if the image is private, deploy with --with-registry-auth");
	}
	return 0;
}

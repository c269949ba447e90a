#include "proto/model/image.h"

#include <ctype.h>
#include <openssl/evp.h>

#include "proto/base/json.h"
#include "proto/base/text.h"

static const struct enum_name fetch_state_names[] = {
	{ FETCH_RUNNING, "running", .since = CLUSTER_1_1 },
	{ FETCH_DONE, "done", .since = CLUSTER_1_1 },
	{ FETCH_FAILED, "failed", .since = CLUSTER_1_1 },
	{ 0 },
};

static const struct field image_fetch_fields[] = {
	FIELD(image_fetch, 1, id, KIND_U64, .since = CLUSTER_1_1),
	FIELD(image_fetch, 2, state, KIND_ENUM, .names = fetch_state_names, .since = CLUSTER_1_1),
	FIELD(image_fetch, 3, message, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(image_fetch, 4, digest, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
	FIELD(image_fetch, 5, warning, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
};
const struct schema image_fetch_schema = SCHEMA(image_fetch, image_fetch_fields);

static const struct field fetch_order_fields[] = {
	FIELD(fetch_order, 1, id, KIND_U64, .since = CLUSTER_1_1),
	FIELD(fetch_order, 2, spec, KIND_STRUCT, .schema = &service_spec_schema, .since = CLUSTER_1_1),
	FIELD(fetch_order, 3, previous_digest, KIND_STRING, .optional = true, .since = CLUSTER_1_1),
};
const struct schema fetch_order_schema = SCHEMA(fetch_order, fetch_order_fields);

static char *canonical_host(const char *text, size_t length)
{
	AUTO_FREE char *host = xstrndup(text, length);
	bool is_hub = text_equal(host, "index." DOCKER_HUB) || text_equal(host, "registry-1." DOCKER_HUB);
	return is_hub ? xstrdup(DOCKER_HUB) : TAKE(host);
}

/* As in Docker, the first part of a name is a host only if it cannot be a user's name. */
static size_t host_length(const char *image)
{
	size_t length = strcspn(image, "/");
	return image[length] && (strcspn(image, ".:") < length || text_after(image, "localhost/")) ? length : 0;
}

char *image_registry(const char *image)
{
	size_t length = host_length(image);
	return length > 0 ? canonical_host(image, length) : xstrdup(DOCKER_HUB);
}

const char *image_named_digest(const char *image)
{
	const char *at = image_is_file(image) ? NULL : strrchr(image, '@');
	return at ? at + 1 : NULL;
}

bool specs_share_image(const struct service_spec *a, const struct service_spec *b)
{
	return a->container && b->container && text_equal(a->container->image, b->container->image);
}

bool use_is_login(const struct document_use *use)
{
	return text_equal(use->target, REGISTRY_AUTH_TARGET);
}

struct document_use *image_credentials(const struct service_spec *spec)
{
	ARRAY_EACH(use, &spec->documents)
		if (use_is_login(use))
			return use;
	return NULL;
}

bool spec_takes_sent_login(const struct service_spec *spec)
{
	const struct document_use *login = image_credentials(spec);
	return spec->container && !image_is_file(spec->container->image) &&
	       (!login || strstr(login->name, SENT_LOGIN_INFIX));
}

char *sent_login_name(const char *owner, const char *registry)
{
	char *name = xasprintf("%s" SENT_LOGIN_INFIX "%s", owner, registry);
	for (char *at = name; *at; at++)
		*at = isalnum((unsigned char)*at) || strchr("_.", *at) ? *at : '-';
	return name;
}

struct document sent_login_secret(const char *name, json_t *auths)
{
	json_auto_t *file = json_pack("{s:O}", "auths", auths);
	char *text = must_have(json_dumps(file, JSON_COMPACT | JSON_SORT_KEYS));
	return (struct document){ .kind = DOCUMENT_SECRET,
				  .name = xstrdup(name),
				  .content = { (uint8_t *)text, strlen(text) } };
}

/* Returns how much of the image's path the key names, or -1 if the key is not for this image. */
static ssize_t match_key(const char *key, const char *image)
{
	const char *url = text_after(key, "https://") ?: text_after(key, "http://"), *start = url ?: key;
	size_t length = strcspn(start, "/");
	AUTO_FREE char *host = canonical_host(start, length);
	AUTO_FREE char *registry = image_registry(image);
	if (!text_equal(host, registry))
		return -1;
	const char *scope = url || !start[length] ? "" : start + length + 1;
	const char *rest = text_after(image + host_length(image) + (host_length(image) > 0), scope);
	return !*scope || (rest && strchr("/:@", *rest)) ? (ssize_t)strlen(scope) : -1;
}

const char *logins_find(json_t *logins, const char *image)
{
	const char *key, *best = NULL;
	json_t *unused;
	json_object_foreach(logins, key, unused)
		if (match_key(key, image) > (best ? match_key(best, image) : -1))
			best = key;
	return best;
}

static const char *member(const json_t *entry, const char *key)
{
	return text_or(member_text(entry, key), NULL);
}

json_t *login_normalize(const json_t *entry)
{
	const char *auth = member(entry, "auth"), *token = member(entry, "identitytoken");
	const char *user = member(entry, "username"), *password = member(entry, "password");
	AUTO_FREE char *encoded = NULL;
	if (!auth && ((user && password) || token)) {
		AUTO_FREE char *pair = xasprintf("%s:%s", text_or(user, "<token>"), text_or(password, ""));
		auth = encoded = xcalloc(strlen(pair) / 3 + 2, 4);
		EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)pair, (int)strlen(pair));
	}
	return auth ? json_pack("{s:s,s:s*}", "auth", auth, "identitytoken", token) : NULL;
}

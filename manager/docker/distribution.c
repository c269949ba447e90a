/* GET /distribution/IMAGE/json, by which clients pin a tag to its digest. A node's agent asks the registry. */
#include "manager/docker/emit.h"
#include "manager/docker/input.h"
#include "manager/docker/routes.h"
#include "proto/base/text.h"
#include "proto/messages/images.h"

static void emit_platform(struct buffer *out, const char *platform)
{
	AUTO_FREE char *copy = xstrdup(platform);
	char *rest = copy;
	emit_object(out, NULL);
	emit_text(out, "os", strsep(&rest, "/"));
	emit_text(out, "architecture", strsep(&rest, "/"));
	emit_text_if_any(out, "variant", rest);
	emit_object_end(out);
}

static void on_described(struct docker_exchange *exchange, const void *reply)
{
	const struct image_digest *found = reply;
	if (found->refusal != IMAGE_NOT_REFUSED) {
		docker_fail(exchange, found->refusal == IMAGE_UNKNOWN ? HTTP_NOT_FOUND : HTTP_UNAUTHORIZED, "%s",
			    text_or(found->message, ""));
		return;
	}
	struct buffer *out = &exchange->out;
	emit_object(out, NULL);
	emit_object(out, "Descriptor");
	emit_text(out, "mediaType", found->media_type);
	emit_text(out, "digest", found->digest);
	emit_number(out, "size", found->size);
	emit_object_end(out);
	emit_array(out, "Platforms");
	ARRAY_EACH(platform, &found->platforms)
		emit_platform(out, *platform);
	emit_array_end(out);
	emit_object_end(out);
	docker_reply(exchange, HTTP_OK);
}

/* Having no node to ask says nothing of the image, so it must not be a 404. */
static void on_failure(struct docker_exchange *exchange, int code, const char *message)
{
	docker_refuse(exchange, code == -ENOENT ? -EAGAIN : code, message);
}

/* Returns the client's login as JSON, or NULL. As in Docker, a header that cannot be read counts as none. */
static char *read_login(const struct docker_exchange *exchange)
{
	json_auto_t *login = NULL;
	struct error ignored;
	input_registry_auth(text_or(http_header(exchange->http, "X-Registry-Auth"), ""), &login, &ignored);
	return login ? must_have(json_dumps(login, JSON_COMPACT)) : NULL;
}

void docker_distribution(struct docker_exchange *exchange)
{
	AUTO_FREE char *login = read_login(exchange);
	/* A node's messages say "the login came from the secret", and then this name. */
	struct image_lookup lookup = { .image = exchange->name,
				       .login = login ? "that the client sent" : NULL,
				       .login_content = { (uint8_t *)login, strlen(text_or(login, "")) } };
	docker_call(exchange, &(struct docker_call){ METHOD_IMAGE_RESOLVE, &lookup, .on_reply = on_described,
						     .on_failure = on_failure });
}

/* Reads the query arguments of a request to Docker's API. */
#include "manager/docker/emit.h"
#include "manager/docker/exchange.h"
#include "proto/base/text.h"

#define DIGITS "0123456789"

const char *docker_argument(const struct docker_exchange *exchange, const char *name)
{
	return text_or(http_argument(exchange->http, name), NULL);
}

bool docker_flag(const struct docker_exchange *exchange, const char *name)
{
	static const char *const falsehoods[] = { "0", "no", "false", "none" };
	const char *text = docker_argument(exchange, name);
	for (size_t i = 0; text && i < COUNT_OF(falsehoods); i++)
		if (strcasecmp(text, falsehoods[i]) == 0)
			return false;
	return text != NULL;
}

static int read_version(const struct docker_exchange *exchange, uint64_t *ret, struct error *err)
{
	const char *text = text_or(docker_argument(exchange, "version"), "");
	errno = 0;
	uint64_t version = strtoull(text, NULL, 10);
	if (!*text || text[strspn(text, DIGITS)] || errno != 0)
		return error_set(err, -EINVAL, "invalid version '%.40s': expected the object's Version.Index", text);
	*ret = version;
	return 0;
}

bool docker_is_stale(struct docker_exchange *exchange, uint64_t index)
{
	uint64_t version = 0;
	struct error err;
	if (docker_failed(exchange, read_version(exchange, &version, &err), &err))
		return true;
	if (version != index)
		docker_fail(exchange, HTTP_SERVER_ERROR, DOCKER_OUT_OF_SEQUENCE);
	return version != index;
}

const filter_array *docker_filters(struct docker_exchange *exchange, const char *known)
{
	struct error err;
	exchange->data = NEW(filter_array);
	exchange->free_data = filters_free;
	int r = filters_parse(docker_argument(exchange, "filters"), known, exchange->data, &err);
	return docker_failed(exchange, r, &err) ? NULL : exchange->data;
}

int docker_time_argument(const struct docker_exchange *exchange, const char *name, uint64_t *ret_ns, struct error *err)
{
	const char *text = text_or(docker_argument(exchange, name), "0");
	/* Go's clients send its zero time, which is negative, for "not set". */
	const char *number = text + (*text == '-'), *rest = number + strspn(number, DIGITS);
	const char *fraction = rest + (*rest == '.');
	if (rest == number || fraction[strspn(fraction, DIGITS)])
		return error_set(err, -EINVAL, "invalid value for \"%s\": expected seconds since 1970, not \"%.40s\"",
				 name, text);
	uint64_t seconds = strtoull(number, NULL, 10),
		 ns = MIN(seconds, UINT64_MAX / NS_PER_SECOND - 1) * NS_PER_SECOND;
	for (uint64_t unit = NS_PER_SECOND / 10; *fraction; unit /= 10)
		ns += unit * (uint64_t)(*fraction++ - '0');
	*ret_ns = *text == '-' ? 0 : ns;
	return 0;
}

#include "store/state/images.h"

#include "proto/base/text.h"
#include "proto/model/image.h"

static struct service_version *version_numbered(const struct service *service, uint32_t number)
{
	ARRAY_EACH(version, &service->versions)
		if (version->number == number)
			return version;
	return NULL;
}

const char *version_digest(const struct service *service, uint32_t number)
{
	const struct service_version *version = version_numbered(service, number);
	return version ? version->image_digest : NULL;
}

struct service_version *version_pin(struct service *service, uint32_t number, const char *digest)
{
	struct service_version *version = digest_is_valid(digest) ? version_numbered(service, number) : NULL;
	if (!version || !version->spec.container || version->image_digest)
		return NULL;
	version->image_digest = xstrdup(digest);
	return version;
}

const char *service_last_digest(const struct service *service, const struct service_spec *spec)
{
	const char *last = NULL;
	ARRAY_EACH(version, &service->versions)
		if (version->image_digest && version->verdict != VERDICT_FAILED &&
		    specs_share_image(&version->spec, spec))
			last = version->image_digest;
	return last;
}

bool version_adopt_digest(struct service *service, uint32_t older)
{
	const struct service_version *current = service_current(service);
	const char *digest = version_digest(service, older);
	version_pin(service, current->number, digest);
	return !digest || text_equal(digest, current->image_digest);
}

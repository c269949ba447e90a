/* A version of a service runs one digest of its image, however the tag moves. */
#pragma once

#include "store/state/state.h"

/* The digest that a version is pinned to. It is NULL until one of the version's tasks has resolved the tag. */
const char *version_digest(const struct service *service, uint32_t version);
/* Pins a version to a digest, and returns it, unless it is pinned already. The digest may be NULL. */
struct service_version *version_pin(struct service *service, uint32_t version, const char *digest);
/* The newest digest that a version with this spec's image was pinned to, or NULL. Failed versions do not count. */
const char *service_last_digest(const struct service *service, const struct service_spec *spec);
/*
 * Whether an older version's digest agrees with the current one's. If the current has none yet, it takes the older's.
 */
bool version_adopt_digest(struct service *service, uint32_t older);

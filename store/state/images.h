/* A version of a service runs one digest of its image, however the tag moves. */
#pragma once

#include "store/state/state.h"

/* The digest that a version is pinned to. It is NULL until one of the version's tasks has resolved the tag. */
const char *version_digest(const struct service *service, uint32_t version);
/* Pins a version to a digest, unless it is pinned already. The digest may be NULL. */
void version_pin(struct service *service, uint32_t version, const char *digest);
/* The digest that a new version starts with: that of the version it rolls back to, or of the tasks that it keeps. */
const char *version_inherited_digest(const struct service *service, const struct service_version *next);
/*
 * Whether an older version's digest agrees with the current one's. If the current has none yet, it takes the older's.
 */
bool version_adopt_digest(struct service *service, uint32_t older);

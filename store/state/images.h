/* A version of a service runs one digest of its image, however the tag moves. */
#pragma once

#include "store/state/state.h"

/* NULL until one of its tasks has found it. */
const char *version_digest(const struct service *service, uint32_t version);
/* The first digest that is proposed for a version stays. Takes NULL. */
void version_pin(struct service *service, uint32_t version, const char *digest);
/* What a version that is about to be added begins with: a rollback's, or that of the tasks that go on running. */
const char *version_inherited_digest(const struct service *service, const struct service_version *next);
/* Whether a task of an older version may go on as one of the current. It pins the current one, if that is not yet. */
bool version_adopt_digest(struct service *service, uint32_t older);

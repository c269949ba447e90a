/* Puts Docker's spec into Compose's terms, so that the stack reader decides what is honoured, ignored and refused. */
#pragma once

#include <jansson.h>

/* The start of the dotted path of a member of ContainerSpec. */
#define CONTAINER "TaskTemplate.ContainerSpec."

/*
 * Fills `service` from a normalized spec, and declares its volumes in `volumes`. Labels, the mode, networks, secrets,
 * configs and a seccomp profile are left out, since Compose gives those by other means.
 */
void spec_to_compose(json_t *spec, json_t *service, json_t *volumes);
/* Sets the member at a dotted path, and makes the objects on the way. It takes over `value`, and does nothing for NULL.
 */
void compose_set(json_t *service, const char *path, json_t *value);

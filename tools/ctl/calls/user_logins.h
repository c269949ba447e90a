/* Finds what `docker login`, `podman login` or `skopeo login` has stored for the user who runs `ctl`. */
#pragma once

#include "proto/model/image.h"

/* Gives the `auths` of a Docker config.json with only the image's login, or NULL if the user has none. */
int user_login_find(const char *image, json_t **ret, struct error *err);

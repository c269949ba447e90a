/* A node's images: images/DIGITS/ holds `rootfs` and `config.json`, and is there only when it is whole. */
#pragma once

#include "agent/launch/jobs.h"

#define IMAGES_DIRECTORY "images"

char *image_directory(const char *data_dir, const char *digest);
/* The secret that a pull is to use, or NULL. */
const struct document_use *image_credentials(const struct service_spec *spec);

/* Chores. The first finds the digest that the spec's image has now, and the second fetches the spec's digest. */
int image_resolve(struct job *job);
int image_fetch(struct job *job);

/* Its entrypoint, user and the rest, under the names that images have for them. */
int image_read_config(const char *directory, json_t **ret, struct error *err);
/* An O_PATH descriptor, or -1. Whatever links are on the way, it is of something in the image. */
int image_open(const char *directory, const char *path);
/* Discards those that have not been among `used`, a list of digests, for an hour. */
void images_collect(const char *data_dir, const string_array *used);

/* The images on this node. images/DIGEST/ holds `rootfs` and `config.json`, and appears only once it is complete. */
#pragma once

#include "agent/launch/jobs.h"

#define IMAGES_DIRECTORY "images"

char *image_directory(const char *data_dir, const char *digest);
/* Returns the secret that holds the registry's credentials, or NULL. */
const struct document_use *image_credentials(const struct service_spec *spec);

/*
 * These two run as jobs. The first finds the digest that the image's tag has now, and the second downloads and unpacks
 * the digest in the spec.
 */
int image_resolve(struct job *job);
int image_fetch(struct job *job);

/* Reads the "config" object of the image's configuration, which has its Entrypoint, User, Env and so on. */
int image_read_config(const char *directory, json_t **ret, struct error *err);
/* Opens a path inside the image with O_PATH, or returns -1. Symbolic links cannot lead out of the image. */
int image_open(const char *directory, const char *path);
/* Discards the images whose digests have not been in `used` for an hour. */
void images_collect(const char *data_dir, const string_array *used);

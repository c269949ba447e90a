/*
 * The images on this node. images/DIGEST.layers/ has a link for each layer, named 0, 1 and so on, into layers/, where
 * images share them. `config.json` is written last. An image that release 1.0.0 stored is images/DIGEST/, with all its
 * layers unpacked into one `rootfs`. A directory's time of modification says when the image was last used.
 */
#pragma once

#include "agent/launch/jobs.h"
#include "proto/messages/images.h"

#define IMAGES_DIRECTORY "images"
#define LAYERED_SUFFIX ".layers"
#define IMAGE_CONFIG_FILE "config.json"
/* An empty file in an image's directory, which says that a job on a schedule has run it. */
#define IMAGE_SCHEDULED_FILE "scheduled"
#define LAYERS_DIRECTORY "layers"
/* In a layer's directory: its files, with overlayfs's whiteouts, and their size. */
#define LAYER_FILES "files"
#define LAYER_SIZE_FILE "size"

char *content_digest(struct bytes content);
char *image_directory(const char *data_dir, const char *digest);
/* The digest of an entry of images/, or NULL if it is no image's. */
char *image_entry_digest(const char *entry);
/* Whether nothing of the image is missing. */
bool image_is_complete(const char *directory);

/* Reads the "config" object of the image's configuration, which has its Entrypoint, User, Env and so on. */
int image_read_config(const char *directory, json_t **ret, struct error *err);
/* Opens the root of the image's files with O_PATH, for `file_open_in_root`. It takes a few milliseconds. */
int image_open_root(const char *directory, int *ret, struct error *err);
/*
 * Links to the image from `place`, and returns the overlay option "lowerdir=..." with paths relative to that. The link
 * keeps the option within the kernel's limit, and any comma in the data directory's name out of it.
 */
int image_link_layers(const char *directory, const char *place, char **ret, struct error *err);
/* The same for the lowest `count` layers of an image that is being fetched. */
int image_link_lowest(const char *directory, size_t count, const char *place, char **ret, struct error *err);
/* Moves the calling thread, which must be one of its own, into a new mount namespace and into a directory. */
int thread_unshare_mounts(const char *directory);

/* Notes that the image has this name. `is_fresh` says that a registry has just said so. */
void image_add_name(const char *directory, const char *name, bool is_fresh);
/* Returns the digest of the complete image that had this name last, or NULL. */
char *image_find_by_name(const char *data_dir, const char *name);
/* Adds the complete images, without their node and services. */
void images_list(const char *data_dir, struct image_list *list);

/* Removes the images that no task uses, and then the layers that no image has. */
#pragma once

#include <pthread.h>

#include "agent/launch/jobs.h"

/* A pull holds this while it links to layers, so that none is removed once the pull has seen it. */
extern pthread_mutex_t layer_links_lock;

/* Makes images leave at least this much of the disk to others. Call it before the first job. */
void images_leave_free(uint64_t bytes);
/* Whether the disk has less than `bytes` free, beyond what images leave to others. */
bool images_lack_room(const char *data_dir, uint64_t bytes);
/*
 * Moves images into the trash: those unused for an hour, or for five weeks if a scheduled job ran them, and others too
 * while the disk is nearly full or a pull waits for room. It keeps those whose digests are in `used`, and those that
 * jobs work on.
 */
void images_collect(const char *data_dir, struct job *jobs, const string_array *used);

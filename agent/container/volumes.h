/* The volumes on this node. A named one is volumes/NAME/data. An anonymous one is in its task's directory. */
#pragma once

#include "agent/launch/jobs.h"

#define ANONYMOUS_VOLUMES "volumes"

/* Returns the directory that is mounted in the container. `mount` must point into the spec. */
char *volume_data(const char *data_dir, uint64_t task, const struct service_spec *spec,
		  const struct container_mount *mount);
/*
 * Returns how many of the task's volumes have yet to be made. It fails if a volume that should have data on this node
 * is missing, since an empty one would hide the loss.
 */
int volumes_count_missing(const char *data_dir, uint64_t task, const struct service_spec *spec, struct error *err);
/* Makes the missing volumes as empty directories, which the shim fills. It runs as a job. */
int volumes_make(struct job *job);
int volume_remove(const char *data_dir, const char *name, struct error *err);

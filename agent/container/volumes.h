/* Volumes on the node: volumes/NAME/data, or for one without a name a directory that goes with its task. */
#pragma once

#include "agent/launch/jobs.h"

#define ANONYMOUS_VOLUMES "volumes"

/* What the container gets. `mount` is one of the spec's. */
char *volume_data(const char *data_dir, uint64_t task, const struct service_spec *spec,
		  const struct container_mount *mount);
/* Returns how many are yet to be made. One that should have data here is never made anew: that is an error. */
int volumes_count_missing(const char *data_dir, uint64_t task, const struct service_spec *spec, struct error *err);
/* A chore. Each begins as a copy of what the image has at its target. */
int volumes_make(struct job *job);
int volume_remove(const char *data_dir, const char *name, struct error *err);

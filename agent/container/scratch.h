/* Directories are made aside and renamed into place, and are renamed away to be removed, so none is seen in part. */
#pragma once

#include "agent/launch/jobs.h"

#define SCRATCH_DIRECTORY "scratch"
#define TRASH_DIRECTORY "trash"

int scratch_make(const char *data_dir, char **ret, struct error *err);
/* Makes all of it durable, and renames it. If another was quicker, that one stays. */
int scratch_publish(const char *scratch, const char *path, struct error *err);
/* What is not there is no error. */
int trash_put(const char *data_dir, const char *path, struct error *err);
int trash_empty(struct job *job);

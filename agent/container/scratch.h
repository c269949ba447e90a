/*
 * Creating and removing directories atomically. A directory is built under `scratch` and renamed into place, and is
 * renamed into `trash` to be removed, so nobody sees a partial one.
 */
#pragma once

#include "agent/launch/jobs.h"

#define SCRATCH_DIRECTORY "scratch"
#define TRASH_DIRECTORY "trash"

int scratch_make(const char *data_dir, char **ret, struct error *err);
/* Syncs the directory and renames it to `path`. If another job got there first, that job's directory stays. */
int scratch_publish(const char *scratch, const char *path, struct error *err);
/* Moves `path` into the trash. It is no error if `path` does not exist. */
int trash_put(const char *data_dir, const char *path, struct error *err);
bool trash_is_empty(const char *data_dir);
/* Deletes what is in the trash. It runs as a job. */
int trash_empty(struct job *job);

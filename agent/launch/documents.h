/* A task's secrets and configs, as files in memory: secrets/NAME and configs/NAME. */
#pragma once

#include "agent/launch/account.h"
#include "proto/model/document.h"

/*
 * For a root agent: writes them to a new tmpfs, which only the task's shim mounts. Returns its descriptor, or -errno.
 */
int documents_make_private(const document_use_array *uses, const struct account *owner, struct error *err);
/* For any other agent: writes them to a directory in /dev/shm that only the agent's user can enter. */
int documents_make_shared(uint64_t task, const document_use_array *uses, const struct account *owner,
			  struct error *err);
char *documents_shared_directory(uint64_t task);
/* Returns the path of the file for `use`, which is one of `uses`, beneath `home`. */
char *document_file(const char *home, const document_use_array *uses, const struct document_use *use);

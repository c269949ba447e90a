/* A task's secrets and configs, as files in memory: secrets/NAME and configs/NAME. */
#pragma once

#include "agent/launch/account.h"
#include "proto/model/document.h"

/* Under a root agent they are a file system of their own, which only the task's shim mounts. Returns it, or -errno. */
int documents_make_private(const document_use_array *uses, const struct account *owner, struct error *err);
/* Under any other they are in a directory that its user alone can enter. */
int documents_make_shared(uint64_t task, const document_use_array *uses, const struct account *owner,
			  struct error *err);
char *documents_shared_directory(uint64_t task);
/* Where one of the uses is, beneath `home`. */
char *document_file(const char *home, const document_use_array *uses, const struct document_use *use);

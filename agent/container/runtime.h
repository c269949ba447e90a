/* Command lines and JSON for the OCI runtime. Its state is in the bundle, so it never has to delete a container. */
#pragma once

#include "agent/launch/driver.h"
#include "agent/shim/contract.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

/* Adds the runtime's path and global options, as the first words of the command that `kind` holds. */
void runtime_add_command(struct buffer *args, enum shim_arg kind, const char *runtime, const char *bundle);
/* Completes ARG_COMMAND so that it starts the container, or only creates it and leaves that to ARG_START_COMMAND. */
void runtime_add_start(struct buffer *args, const char *runtime, const char *bundle, const struct launch *launch);
/* Serialises a configuration for the runtime. */
char *runtime_json(const json_t *json);
/* Makes the cgroups that only the runtime uses, and sets `*ret_path` to the configuration's cgroupsPath. */
int runtime_make_cgroups(const struct launch *launch, char **ret_path, struct error *err);
/* The container driver's `exec_args`. The descriptor that it returns holds the process's JSON. */
int runtime_exec_args(const struct exec_launch *exec, struct buffer *args, int *ret_fd, struct error *err);

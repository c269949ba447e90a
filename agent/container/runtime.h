/* Speaking to the OCI runtime. Its state is in the bundle, so there is nothing to ask it to delete. */
#pragma once

#include "agent/launch/driver.h"
#include "agent/shim/contract.h"

/* Orders its name and options as the first items of `kind`. */
void runtime_add_command(struct buffer *args, enum shim_arg kind, const char *runtime, const char *bundle);
char *runtime_json(const json_t *json);
/* Makes the task's cgroups that only the runtime uses. Returns the runtime's name for them all. */
int runtime_make_cgroups(const struct launch *launch, char **ret_path, struct error *err);
/* Completes a visit's orders. Returns the descriptor that they need as SHIM_FD_DOCUMENTS, or -errno. */
int runtime_exec_args(const struct exec_launch *exec, struct buffer *args, int *ret_fd, struct error *err);

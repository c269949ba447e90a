/* Chooses how `ctl` reaches the cluster: through a manager's socket, or with a context. */
#pragma once

#include "tools/ctl/ctl.h"

/* Points the client at a socket or a context, as the options and the environment say. */
int ctl_choose_manager(struct ctl *ctl);

/* Where this user's contexts are kept. The caller frees the results of these two. */
char *contexts_directory(void);
/* A name with a slash in it is a path already. */
char *context_path(const char *name);

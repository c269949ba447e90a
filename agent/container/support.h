/* The programs that containers take. */
#pragma once

#include "agent/isolate/cgroups.h"

#define SECCOMP_PROFILE "/usr/share/containers/seccomp.json"

/* crun where it works, or else runc. NULL if there is neither. */
char *runtime_find(const struct cgroups *cgroups);
/* What a container with `init` runs first. NULL if there is none. */
char *init_find(void);
/* By Debian's names, with blanks between; "" if all are there. */
char *containers_missing_packages(const struct cgroups *cgroups);
/* Says what is missing. */
int containers_check_support(const struct cgroups *cgroups, struct error *err);

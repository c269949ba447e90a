/* The programs that containers take. */
#pragma once

#include "agent/isolate/cgroups.h"

#define SECCOMP_PROFILE "/usr/share/containers/seccomp.json"

/* On the PATH or in the system's directories. NULL if it is in none. */
char *program_find(const char *name);
/* crun where it works, or else runc. NULL if there is neither. */
char *runtime_find(const struct cgroups *cgroups);
/* What a container with `init` runs first. NULL if there is none. */
char *init_find(void);
/* By Debian's names, with blanks between; "" if all are there. */
char *containers_missing_packages(const struct cgroups *cgroups);
/* Says what is missing. */
int containers_check_support(const struct cgroups *cgroups, struct error *err);

/*
 * Waits for it, so it is for a chore. `input` is its standard input, and `output` may be NULL. The error is the last
 * line that it complained with. It dies with the agent.
 */
int program_run(const char *const *arguments, struct bytes input, struct buffer *output, struct error *err);

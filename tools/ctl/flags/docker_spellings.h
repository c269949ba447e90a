/* Docker's commands and flags that `ctl` spells differently or lacks. Each either works, or says what to use instead.
 */
#pragma once

#include "proto/base/options.h"

/* Returns our verb for one of Docker's other names for it, such as `list`, or else the verb itself. */
const char *docker_verb_meant(const char *noun, const char *verb);
/* Fails with advice if this is a command of Docker's that we lack. `verb` may be NULL. */
int docker_command_refuse(const char *noun, const char *verb, struct error *err);

/* Returns the table of the flags that a command accepts without listing them in its help. The caller frees it. */
struct option_row *docker_flags_of(const char *noun, const char *verb);
/* Fails with advice if one of those was given that we cannot honour. */
int docker_flags_refuse(const struct options *options, const struct option_row *table, struct error *err);
/*
 * Reads `-d DRIVER` as Docker does. Here -d means --detach, so the driver has been taken for an operand. Call this only
 * if there is an operand too many.
 */
void docker_take_driver(struct options *options, const struct option_row *table, int argc, char **argv);

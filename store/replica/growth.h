#pragma once

#include "store/apply/commands.h"

/* Whether a command is new work, which is refused when disks are short. Whatever a removal needs is not. */
bool command_adds_work(const struct state *state, enum op op, const void *payload);

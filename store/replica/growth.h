/* Tells new work from the rest, for when a manager's disk is nearly full. */
#pragma once

#include "store/apply/commands.h"

/* Whether a command adds work. Nothing that a removal needs does. */
bool command_adds_work(const struct state *state, enum op op, const void *payload);

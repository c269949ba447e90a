/* A task's environment. Nothing of the agent's own is passed on: it may hold a token. */
#pragma once

#include "agent/base/programs.h"
#include "agent/launch/launch.h"

/* Sets the service's variables, and then ours, over the defaults that are there. */
void environment_add(label_array *variables, const struct launch *launch);

/* A task's environment. Nothing of the agent's own is passed on: it may hold a token. */
#pragma once

#include "agent/base/programs.h"
#include "agent/launch/launch.h"

/* Adds the service's variables and then Paddock's, replacing any defaults of the same names. */
void environment_add(label_array *variables, const struct launch *launch);

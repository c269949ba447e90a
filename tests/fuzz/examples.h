/* A small cluster with every kind of record, and real commands for it. The targets make their seeds of these. */
#pragma once

#include "store/apply/commands.h"

/* The id of a context of the team that owns the stack. */
enum { EXAMPLE_DEPLOYER = 77 };
/* A variable's value, which a task that may only discover services must not learn. */
#define EXAMPLE_PASSWORD "hush-hush"

/* Fills `world`. */
void examples_populate_world(void);
/* Calls `use` with at least one payload of every command. It must not change `world`. */
void examples_each_command(void (*use)(enum op op, const void *payload));

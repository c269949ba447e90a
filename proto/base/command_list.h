/* A program's command tables as JSON, from which tools/packaging makes the man pages, completions and reference. */
#pragma once

#include "proto/base/options.h"

/* The option that prints the list. It is meant for the build, so no help text mentions it. */
#define LIST_COMMANDS_OPTION "--list-commands"

/* Prints one command as a line of JSON. `name` is the whole command, such as "ctl task ls". `tables` ends with NULL. */
void command_list_print(const char *name, const char *usage, const char *summary,
			const struct option_row *const *tables, bool operand_ends_options);

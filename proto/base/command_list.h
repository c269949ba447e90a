/* A program's command tables as JSON, from which tools/packaging makes the man pages, completions and reference. */
#pragma once

#include "proto/base/options.h"

/* Given alone, it prints the list. It is for the build, and so is in no help. */
#define LIST_COMMANDS_OPTION "--list-commands"

/* Prints one line. `name` is the whole command, such as "ctl task ls", and `tables` ends with NULL. */
void command_list_print(const char *name, const char *usage, const char *summary,
			const struct option_row *const *tables, bool operand_ends_options);

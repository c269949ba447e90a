/* The commands of the `paddock` program. */
#pragma once

#include "proto/base/options.h"

struct paddock_command {
	const char *name;
	const char *usage;
	const char *summary;
	const struct option_row *options;
	int (*run)(const struct options *options, struct error *err);
	size_t operands;
};

extern const struct paddock_command manager_command, agent_command, dev_command, fleet_command, simulate_command,
	doctor_command;

/*
 * Simulated nodes. Each has its own identity and connection and speaks the real protocol, but runs nothing: it reports
 * at once that its tasks have started or stopped.
 */
#pragma once

#include "proto/wire/token.h"

struct fleet_options {
	const char *data_dir;
	const char *nodes_file;
	string_array join;
	const struct token *token;
};

/* Returns on SIGINT or SIGTERM. */
int fleet_run(const struct fleet_options *options, struct error *err);

/* --log-format and --log-level, which every daemon takes. */
#pragma once

#include "proto/base/options.h"

/* clang-format off */
#define LOG_OPTIONS \
	{ "log-format", "text|json", "lines for people (the default), or one JSON object a line" }, \
	{ "log-level", "debug|info|warning|error", "log nothing less grave than this (default info)" }
/* clang-format on */

/* Applies --log-format before the command line is parsed, so that a parse error is logged in that format too. */
void logging_preset_format(int argc, char **argv);
int logging_configure(const struct options *options, struct error *err);

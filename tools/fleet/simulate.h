/* Answers the scenarios of `paddock simulate`. */
#pragma once

#include <jansson.h>

#include "proto/base/error.h"

/* Runs the managers' scheduler on one scenario. docs/placement.md describes the answer. */
int simulate_scenario(json_t *given, json_t **ret, struct error *err);

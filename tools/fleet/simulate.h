#pragma once

#include <jansson.h>

#include "proto/base/error.h"

/* The production scheduler's answer to one scenario: {name, feasible, scores, chosen, refused}. */
int simulate_scenario(json_t *given, json_t **ret, struct error *err);

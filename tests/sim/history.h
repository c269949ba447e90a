/* What clients saw of one register, and whether any single order of their calls explains it. */
#pragma once

#include "proto/base/error.h"

#define NEVER_ANSWERED UINT64_MAX

/* The register holds 0 at first, and no value is written twice. Moments are distinct, and above 1. */
struct operation {
	bool writes;
	uint64_t value;
	uint64_t begun, ended; /* a write that was NEVER_ANSWERED may take effect at any later time, or not at all */
};
typedef ARRAY(struct operation) history;

bool history_is_linearizable(const history *operations, struct error *why);

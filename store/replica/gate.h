/* The version gate: what may enter the log, and when the cluster's version may rise. It does no I/O. */
#pragma once

#include "proto/schema/needs.h"
#include "store/state/state.h"

struct gate {
	const struct state *state;
	/* The newest cluster version that a manager understands, or 0 while there is no connection to it. */
	uint32_t (*version_of)(void *data, uint64_t manager);
	void *data;
};

/* The newest version that every manager is known to understand at this moment. It is 0 if one cannot be reached. */
uint32_t gate_common_version(const struct gate *gate);
/*
 * Fails with -EPROTONOSUPPORT, naming the managers or nodes to upgrade, or with -EAGAIN if the answer is about to
 * change by itself: the version is yet to rise, or an agent's has not reached the log.
 */
int gate_check(const struct gate *gate, struct version_needs needs, struct error *err);

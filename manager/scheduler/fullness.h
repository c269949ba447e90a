/* How full a node is for a task that packs. The fullest node is taken, so that whole nodes stay free. */
#pragma once

#include "manager/scheduler/round.h"

#define WHOLLY_FULL 1000000

/* Of the task's scarcest resource on that node: the one that would run out first if more such tasks came. */
struct fullness {
	uint32_t before, after; /* the part that is held without the task and with it, up to WHOLLY_FULL */
	bool is_short;          /* the node has too little of it, so the task does not fit */
};

/* Whether the spec, or else the cluster, says `pack`, and the task reserves something to pack by. */
bool spec_packs(const struct state *state, const struct service_spec *spec);
/* The figures mean nothing unless the task fits. `ret_resource` may be NULL. */
struct fullness fullness_of(const struct candidate_node *candidate, const struct service_spec *spec,
			    const char **ret_resource);
/* Writes what fullness_of() reads of the spec, so that specs with equal keys have equal figures. */
void fullness_write_key(const struct service_spec *spec, struct buffer *out);

/* `before` and `after` in one number, for a quick comparison. */
static inline uint64_t fullness_rank(struct fullness fullness)
{
	return (uint64_t)fullness.before << 32 | fullness.after;
}

/* The scheduler's reasons, from the same rules that decide. */
#pragma once

#include "manager/scheduler/placer.h"
#include "proto/messages/explanation.h"

/* It asks for CPUs, hugepages or devices of its own, and no node would have room for it even if it were empty. */
bool explain_is_beyond_every_node(const struct state *state, const struct service_spec *spec);
/* What the first rule that refuses the node has against it. */
char *explain_refusal(struct placer *placer, struct site *site);
/* A waiting task's message. `only` is the one node that it may go to, or 0. */
char *explain_briefly(struct placer *placer, uint64_t only);
/* Where one more task of the profile would go now, or why nowhere. Lists up to `most` misses and candidates. */
void explain_placement(const struct state *state, const struct profile *profile, uint64_t only, uint64_t wall_ms,
		       size_t most, struct explanation *ret);

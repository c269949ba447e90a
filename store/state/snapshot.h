/* The state as bytes: a format version (32 bits), then records of a kind (8 bits), a size (32 bits) and msgpack. */
#pragma once

#include "store/state/state.h"

#define SNAPSHOT_FORMAT 1

/* Equal states give equal bytes. */
void state_save(const struct state *state, struct buffer *out);
/* Replaces the state. After a failure it is of no use. */
int state_restore(struct state *state, uint64_t index, struct bytes snapshot, struct error *err);

/* The state as bytes: a format version (32 bits), then records of a kind (8 bits), a size (32 bits) and msgpack. */
#pragma once

#include "proto/base/formats.h"
#include "store/state/state.h"

/* Appends a snapshot, in the format of the cluster's version. Equal states give equal bytes. */
void state_save(const struct state *state, struct buffer *out);
/* The same bytes, in chunks of `chunk_size` and a last that may be shorter. */
void state_save_chunks(const struct state *state, size_t chunk_size, void (*sink)(void *data, struct bytes chunk),
		       void *data);
/* Replaces the state, or on failure leaves it as it was. */
int state_restore(struct state *state, uint64_t index, struct bytes snapshot, struct error *err);

/* Builds a state beside the one in use, from bytes that come in pieces. Zero is ready. */
struct state_loader {
	struct state state;
	struct buffer unread; /* the start of a record */
	bool has_format;
};
/* After a failure the loader can only be cleared. */
int state_loader_add(struct state_loader *loader, struct bytes piece, bool is_last, struct error *err);
/* Exchanges the two states. The observer stays with `state`, and is told. */
void state_loader_swap(struct state_loader *loader, struct state *state, uint64_t index);
void state_loader_clear(struct state_loader *loader);

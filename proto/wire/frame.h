/* The unit of the wire protocol: a size (32 bits), the header's size (32 bits), and a header and a body in msgpack. */
#pragma once

#include "proto/base/formats.h"
#include "proto/schema/schema.h"

#define LARGEST_FRAME ((size_t)16 * 1024 * 1024)
/* The limit until the peer has said hello with a certificate of this cluster. */
#define LARGEST_UNTRUSTED_FRAME ((size_t)256 * 1024)

enum frame_kind {
	FRAME_HELLO,   /* first in each direction; the dialler speaks first */
	FRAME_REQUEST, /* one with call 0 gets no answer */
	FRAME_ITEM,
	FRAME_REPLY,
	FRAME_REFUSAL, /* refuses the whole connection, which then closes */
};

struct frame_header {
	uint32_t kind; /* unknown kinds are skipped */
	uint64_t call;
	uint32_t method;
	uint32_t status;
	char *message;
	uint64_t once;       /* a change with this id takes effect once, however often it is sent */
	uint64_t timeout_ms; /* bounds the search for a leader */
	bool stale;          /* answer from this manager's own state */
	uint32_t version;
	uint32_t oldest_version;
	char *address;            /* where a dialling manager listens */
	uint32_t cluster_version; /* in a hello, the newest that the sender knows; 0 means the first */
	char *release;
};
extern const struct schema frame_header_schema;

/* Appends a frame, with the body as a peer of `peer_version` can read it. `schema` may be NULL. */
void frame_write(struct buffer *out, const struct frame_header *header, const struct schema *schema, const void *body,
		 uint32_t peer_version);
/* Returns the size of the frame at the start of `input`, 0 if it is not all there yet, or -errno. */
ssize_t frame_read(struct bytes input, size_t limit, struct frame_header *ret_header, struct bytes *ret_body,
		   struct error *err);

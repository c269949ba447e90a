#include "proto/wire/frame.h"

#include "proto/base/units.h"

enum { SIZE_BYTES = 4 };

static const struct field frame_header_fields[] = {
	FIELD(frame_header, 1, kind, KIND_U32),
	FIELD(frame_header, 2, call, KIND_U64),
	FIELD(frame_header, 3, method, KIND_U32),
	FIELD(frame_header, 4, status, KIND_U32),
	FIELD(frame_header, 5, message, KIND_STRING, .optional = true),
	FIELD(frame_header, 6, once, KIND_ID),
	FIELD(frame_header, 7, timeout_ms, KIND_DURATION),
	FIELD(frame_header, 8, stale, KIND_BOOL),
	FIELD(frame_header, 9, version, KIND_U32),
	FIELD(frame_header, 10, oldest_version, KIND_U32),
	FIELD(frame_header, 11, address, KIND_STRING, .optional = true),
	FIELD(frame_header, 12, cluster_version, KIND_U32, .since = CLUSTER_1_1, .advisory = true),
	FIELD(frame_header, 13, release, KIND_STRING, .optional = true, .since = CLUSTER_1_1, .advisory = true),
};
const struct schema frame_header_schema = SCHEMA(frame_header, frame_header_fields);

void frame_write(struct buffer *out, const struct frame_header *header, const struct schema *schema, const void *body,
		 uint32_t peer_version)
{
	buffer_add_u32(out, 0);
	size_t frame_at = out->size;
	buffer_add_u32(out, 0);
	size_t header_at = out->size;
	schema_pack(&frame_header_schema, header, out);
	store_u32(out->data + frame_at, (uint32_t)(out->size - header_at));
	if (schema)
		schema_pack_for(schema, body, peer_version, out);
	store_u32(out->data + frame_at - SIZE_BYTES, (uint32_t)(out->size - frame_at));
}

ssize_t frame_read(struct bytes input, size_t limit, struct frame_header *ret_header, struct bytes *ret_body,
		   struct error *err)
{
	if (input.size < SIZE_BYTES)
		return 0;
	size_t size = load_u32(input.data);
	if (size > limit)
		return error_set(err, -EINVAL, "a message of %s is above the limit of %s", size_text(size).text,
				 size_text(limit).text);
	if (input.size - SIZE_BYTES < size)
		return 0;
	uint8_t *frame = input.data + SIZE_BYTES;
	if (size < SIZE_BYTES || load_u32(frame) > size - SIZE_BYTES)
		return error_set(err, -EINVAL, "malformed frame");
	struct bytes header = { frame + SIZE_BYTES, load_u32(frame) };
	if (schema_unpack(&frame_header_schema, header, ret_header, err) < 0)
		return -EINVAL;
	*ret_body = (struct bytes){ header.data + header.size, size - SIZE_BYTES - header.size };
	return (ssize_t)(SIZE_BYTES + size);
}

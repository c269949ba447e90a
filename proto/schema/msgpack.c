/* Packs and unpacks objects by their field tables. This is the only file that sees msgpack-c. */
#include <inttypes.h>
#include <msgpack.h>

#include "proto/base/text.h"
#include "proto/schema/index.h"
#include "proto/schema/members.h"

static inline int write_to_buffer(void *buffer, const char *data, size_t size)
{
	buffer_add(buffer, data, size);
	return 0;
}
#define PACKER(out) (&(msgpack_packer){ (out), write_to_buffer })

static void pack_struct(struct buffer *out, uint32_t version, const struct schema *schema, const void *object);

static int enum_value_for(const struct enum_name *names, int value, uint32_t version)
{
	const struct enum_name *row = version < CLUSTER_VERSION ? enum_row(names, value) : NULL;
	return row && row->since > version && row->fallback != value ? enum_value_for(names, row->fallback, version)
								     : value;
}

static void pack_value(struct buffer *out, uint32_t version, const struct field *field, const void *value)
{
	switch (field->kind) {
	case KIND_BOOL:
		if (*(const bool *)value)
			msgpack_pack_true(PACKER(out));
		else
			msgpack_pack_false(PACKER(out));
		break;
	case KIND_U32:
		msgpack_pack_uint32(PACKER(out), *(const uint32_t *)value);
		break;
	case KIND_I32:
		msgpack_pack_int32(PACKER(out), *(const int32_t *)value);
		break;
	case KIND_ENUM:
		msgpack_pack_int32(PACKER(out), enum_value_for(field->names, *(const int32_t *)value, version));
		break;
	case KIND_STRING: {
		const char *text = text_or(*(char *const *)value, "");
		msgpack_pack_str_with_body(PACKER(out), text, strlen(text));
		break;
	}
	case KIND_BYTES: {
		const struct bytes *bytes = value;
		msgpack_pack_bin_with_body(PACKER(out), bytes->data, bytes->size);
		break;
	}
	case KIND_STRUCT:
		pack_struct(out, version, field->schema, field_struct(field, value));
		break;
	default:
		msgpack_pack_uint64(PACKER(out), *(const uint64_t *)value);
	}
}

static bool has_packed_field(const struct schema *schema, uint32_t version, const void *object);

/* An embedded struct that has only newer fields set is left out too, as that version itself would write it. */
static inline bool is_packed(const struct field *field, uint32_t version, const void *object)
{
	const void *member = (const char *)object + field->offset;
	return field->since <= version && (field_is_embedded(field) ? has_packed_field(field->schema, version, member)
								    : !member_is_zero(field, member));
}

static bool has_packed_field(const struct schema *schema, uint32_t version, const void *object)
{
	FIELDS_EACH(field, schema, fields_maybe_set(schema, object))
		if (is_packed(field, version, object))
			return true;
	return false;
}

/* With all calls inlined, a number is written straight into the buffer, and not through the packer's callback. */
static __attribute__((flatten)) void pack_struct(struct buffer *out, uint32_t version, const struct schema *schema,
						 const void *object)
{
	uint64_t present = 0;
	size_t count = 0;
	FIELDS_EACH(field, schema, fields_maybe_set(schema, object)) {
		if (is_packed(field, version, object)) {
			present |= field_bit(schema, field);
			count++;
		}
	}
	msgpack_pack_map(PACKER(out), count);
	FIELDS_EACH(field, schema, present) {
		struct field_values values = field_values(field, object);
		msgpack_pack_uint32(PACKER(out), field->tag);
		if (field->array)
			msgpack_pack_array(PACKER(out), values.count);
		for (size_t i = 0; i < values.count; i++)
			pack_value(out, version, field, values.first + i * values.stride);
	}
}

void schema_pack_for(const struct schema *schema, const void *object, uint32_t version, struct buffer *out)
{
	pack_struct(out, version, schema, object);
}

void schema_pack(const struct schema *schema, const void *object, struct buffer *out)
{
	schema_pack_for(schema, object, CLUSTER_VERSION, out);
}

enum { ZONE_BYTES_A_BYTE = sizeof(msgpack_object), LARGEST_ZONE_CHUNK = 65536 };

struct unpacking {
	uint32_t strict_version; /* content that this version lacks is an error; with 0, unknown tags are skipped */
	struct error *err;
};

static bool unpack_i32(const msgpack_object *packed, int32_t *ret)
{
	bool fits = (packed->type == MSGPACK_OBJECT_POSITIVE_INTEGER && packed->via.u64 <= INT32_MAX) ||
		    (packed->type == MSGPACK_OBJECT_NEGATIVE_INTEGER && packed->via.i64 >= INT32_MIN);
	if (fits)
		*ret = (int32_t)packed->via.i64;
	return fits;
}

static bool unpack_scalar(const struct field *field, const msgpack_object *packed, void *value)
{
	switch (field->kind) {
	case KIND_BOOL:
		if (packed->type != MSGPACK_OBJECT_BOOLEAN)
			return false;
		*(bool *)value = packed->via.boolean;
		return true;
	case KIND_U32:
		if (packed->type != MSGPACK_OBJECT_POSITIVE_INTEGER || packed->via.u64 > UINT32_MAX)
			return false;
		*(uint32_t *)value = (uint32_t)packed->via.u64;
		return true;
	case KIND_I32:
	case KIND_ENUM:
		return unpack_i32(packed, value);
	case KIND_STRING:
		if (packed->type != MSGPACK_OBJECT_STR || !text_is_utf8(packed->via.str.ptr, packed->via.str.size))
			return false;
		*(char **)value = xstrndup(packed->via.str.ptr, packed->via.str.size);
		return true;
	case KIND_BYTES:
		if (packed->type != MSGPACK_OBJECT_BIN)
			return false;
		*(struct bytes *)value =
			bytes_copy((struct bytes){ (uint8_t *)packed->via.bin.ptr, packed->via.bin.size });
		return true;
	default:
		if (packed->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
			return false;
		*(uint64_t *)value = packed->via.u64;
		return true;
	}
}

static int check_enum(const struct unpacking *unpacking, const struct field *field, int value)
{
	const struct enum_name *row = enum_row(field->names, value);
	if (unpacking->strict_version == 0)
		return row ? 0 : error_set(unpacking->err, -EINVAL, "bad value for %s", field->name);
	if (row && row->since <= unpacking->strict_version)
		return 0;
	return error_set(unpacking->err, -EPROTONOSUPPORT,
			 "this release does not know the value %d of %s; use a newer Paddock", value, field->name);
}

static int unpack_struct(const struct unpacking *unpacking, const struct schema *schema, const msgpack_object *packed,
			 void *object);

static int unpack_value(const struct unpacking *unpacking, const struct field *field, const msgpack_object *packed,
			void *value)
{
	if (field->kind == KIND_STRUCT) {
		if (field->optional)
			*(void **)value = xcalloc(1, field->schema->size);
		return unpack_struct(unpacking, field->schema, packed, field_struct(field, value));
	}
	if (!unpack_scalar(field, packed, value))
		return error_set(unpacking->err, -EINVAL, "bad value for %s", field->name);
	return field->kind == KIND_ENUM ? check_enum(unpacking, field, *(int32_t *)value) : 0;
}

/* `packed` is NULL for a field that was left out. */
static int unpack_field(const struct unpacking *unpacking, const struct field *field, const msgpack_object *packed,
			void *member)
{
	static const msgpack_object empty_map = { .type = MSGPACK_OBJECT_MAP };
	static const msgpack_object empty_string = { .type = MSGPACK_OBJECT_STR };
	if (!packed)
		packed = field->kind == KIND_STRUCT ? &empty_map : &empty_string;
	if (!field->array)
		return unpack_value(unpacking, field, packed, member);
	if (packed->type != MSGPACK_OBJECT_ARRAY)
		return error_set(unpacking->err, -EINVAL, "%s is not an array", field->name);
	int r = 0;
	size_t size = field_value_size(field);
	any_array *array = member;
	array_reserve(array, packed->via.array.size, size);
	for (size_t i = 0; r == 0 && i < packed->via.array.size; i++) {
		void *item = memset((char *)array->items + array->count++ * size, 0, size);
		r = unpack_value(unpacking, field, &packed->via.array.ptr[i], item);
	}
	return r;
}

/* For a map of which not every key was read. */
static int refuse_unread_key(const struct unpacking *unpacking, const struct schema *schema,
			     const msgpack_object_map *map)
{
	for (const msgpack_object_kv *pair = map->ptr; pair < map->ptr + map->size; pair++) {
		bool is_read = pair->key.type != MSGPACK_OBJECT_POSITIVE_INTEGER;
		for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++)
			is_read = is_read ||
				  (field->tag == pair->key.via.u64 && field->since <= unpacking->strict_version);
		if (!is_read)
			return error_set(unpacking->err, -EPROTONOSUPPORT,
					 "this release does not know field %" PRIu64 " of %s; use a newer Paddock",
					 pair->key.via.u64, schema->name);
	}
	return error_set(unpacking->err, -EINVAL, "%s has a key that is repeated or is no tag", schema->name);
}

static int unpack_struct(const struct unpacking *unpacking, const struct schema *schema, const msgpack_object *packed,
			 void *object)
{
	if (packed->type != MSGPACK_OBJECT_MAP)
		return error_set(unpacking->err, -EINVAL, "%s is not a map", schema->name);
	const msgpack_object_map *map = &packed->via.map;
	const msgpack_object *values[MOST_FIELDS];
	uint64_t given = 0;
	for (size_t i = map->size; i-- > 0;) { /* backwards, so that the first of a repeated tag counts */
		const msgpack_object *key = &map->ptr[i].key;
		const struct field *field =
			key->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? field_with_tag(schema, key->via.u64) : NULL;
		if (field) {
			given |= field_bit(schema, field);
			values[field - schema->fields] = &map->ptr[i].val;
		}
	}
	uint32_t known = 0;
	FIELDS_EACH(field, schema, given | fields_maybe_filled_in(schema)) {
		const msgpack_object *value = given & field_bit(schema, field) ? values[field - schema->fields] : NULL;
		if (!value && !field_is_filled_in(field))
			continue;
		known += value && field->since <= unpacking->strict_version;
		int r = unpack_field(unpacking, field, value, (char *)object + field->offset);
		if (r < 0)
			return r;
	}
	return unpacking->strict_version != 0 && known < map->size ? refuse_unread_key(unpacking, schema, map) : 0;
}

/* The bytes that follow each type byte from 0xc0 to 0xdf: a length, then that many units, then a fixed part. */
struct layout {
	uint8_t length_size, bytes_a_unit, values_a_unit, fixed_size;
};
/* clang-format off */
static const struct layout layouts[32] = {
	[0x04] = { 1, 1 },       { 2, 1 },       { 4, 1 },                                       /* bin */
	[0x07] = { 1, 1, 0, 1 }, { 2, 1, 0, 1 }, { 4, 1, 0, 1 },                                 /* ext */
	[0x0a] = { 0, 0, 0, 4 }, { 0, 0, 0, 8 },                                                 /* float */
	[0x0c] = { 0, 0, 0, 1 }, { 0, 0, 0, 2 }, { 0, 0, 0, 4 }, { 0, 0, 0, 8 },                 /* uint */
	[0x10] = { 0, 0, 0, 1 }, { 0, 0, 0, 2 }, { 0, 0, 0, 4 }, { 0, 0, 0, 8 },                 /* int */
	[0x14] = { 0, 0, 0, 2 }, { 0, 0, 0, 3 }, { 0, 0, 0, 5 }, { 0, 0, 0, 9 }, { 0, 0, 0, 17 },/* fixext */
	[0x19] = { 1, 1 },       { 2, 1 },       { 4, 1 },                                       /* str */
	[0x1c] = { 2, 0, 1 },    { 4, 0, 1 },                                                    /* array */
	[0x1e] = { 2, 0, 2 },    { 4, 0, 2 },                                                    /* map */
};
/* clang-format on */

/* msgpack-c allocates for as many items as a header claims, so five bytes could ask for 200 GB. It has no limit to set.
 */
static bool claims_fit(struct bytes packed)
{
	uint64_t at = 0;
	for (uint64_t values_owed = 1; values_owed > 0; values_owed--) {
		if (at + values_owed > packed.size)
			return false;
		uint8_t type = packed.data[at++];
		if (type >= 0x80 && type < 0xa0) {
			values_owed += (type & 0x0fu) * (type < 0x90 ? 2 : 1);
		} else if (type >= 0xa0 && type < 0xc0) {
			at += type & 0x1fu;
		} else if (type >= 0xc0 && type < 0xe0) {
			const struct layout *layout = &layouts[type - 0xc0];
			uint64_t length = 0;
			for (unsigned i = 0; i < layout->length_size; i++, at++)
				length = length << 8 | (at < packed.size ? packed.data[at] : 0);
			at += length * layout->bytes_a_unit + layout->fixed_size;
			values_owed += length * layout->values_a_unit;
		}
	}
	return at <= packed.size;
}

int schema_unpack_strictly(const struct schema *schema, struct bytes packed, uint32_t version, void *ret,
			   struct error *err)
{
	memset(ret, 0, schema->size);
	/* The library's own first chunk is 8 KiB, which is slow to get for the many messages of a few bytes. */
	msgpack_zone zone;
	if (!msgpack_zone_init(&zone, MIN(ZONE_BYTES_A_BYTE * (packed.size + 1), LARGEST_ZONE_CHUNK)))
		must_have(NULL);
	msgpack_object tree;
	size_t used = 0;
	int r;
	int parsed = claims_fit(packed) ? msgpack_unpack((const char *)packed.data, packed.size, &used, &zone, &tree)
					: MSGPACK_UNPACK_PARSE_ERROR;
	if (parsed == MSGPACK_UNPACK_NOMEM_ERROR) /* which is how msgpack-c says that its fixed stack is full */
		r = error_set(err, -EINVAL, "nested more than 32 levels deep");
	else if (parsed != MSGPACK_UNPACK_SUCCESS || used != packed.size)
		r = error_set(err, -EINVAL, "not msgpack");
	else
		r = unpack_struct(&(struct unpacking){ version, err }, schema, &tree, ret);
	msgpack_zone_destroy(&zone);
	if (r < 0)
		schema_clear(schema, ret);
	return r == -EINVAL ? error_prefix(err, r, "malformed %s", schema->name) : r;
}

int schema_unpack(const struct schema *schema, struct bytes packed, void *ret, struct error *err)
{
	return schema_unpack_strictly(schema, packed, 0, ret, err);
}

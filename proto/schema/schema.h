/*
 * One field table per type drives msgpack, JSON, copy, free and compare: a new field is one member and one row.
 *
 * An object packs as a map from tag to value, without its zero fields, and tags are never reused. After unpack or
 * copy every string is valid UTF-8, and none is NULL unless `optional`.
 *
 * Each row says since which cluster version it exists. A field at zero must mean what the older releases do.
 */
#pragma once

#include <jansson.h>

#include "proto/base/buffer.h"
#include "proto/base/error.h"
#include "proto/base/formats.h"

enum field_kind {
	KIND_BOOL,
	KIND_U32,
	KIND_U64,
	KIND_I32,
	KIND_ID,       /* uint64_t; hexadecimal in JSON */
	KIND_TIME,     /* uint64_t, ms since 1970; RFC 3339 in JSON */
	KIND_DURATION, /* uint64_t, ms; "1m30s" in JSON */
	KIND_ENUM,
	KIND_STRING,
	KIND_BYTES,  /* struct bytes; never shown in JSON */
	KIND_STRUCT, /* embedded, or a pointer that may be NULL if `optional` */
};

struct enum_name {
	int value;
	const char *name;  /* NULL ends a table */
	uint32_t since;    /* the cluster version that brought it; 0 is the first */
	int fallback;      /* the older value that is sent in its place to a peer from before that version */
	bool needs_agents; /* it works only if every agent knows it */
};

struct field {
	uint32_t tag;
	const char *name;
	size_t offset;
	size_t size;
	enum field_kind kind;
	bool array;    /* an ARRAY() of the kind */
	bool optional; /* null in JSON when zero, or for KIND_I32 when negative */
	const struct schema *schema;
	const struct enum_name *names;

	uint32_t since;    /* the cluster version that brought it; 0 is the first */
	bool advisory;     /* it is left out for older peers, where any other field would be refused */
	bool needs_agents; /* it works only if every agent knows it */

	const struct setting_row *setting; /* for a field of a service's spec: see proto/model/setting.h */
};

/* What is wrong with an object, and where in it. */
struct flaw {
	struct buffer path; /* such as "tolerations[0].operator" */
	struct error err;
};
/* Adds `member`, unless it is NULL, to the path. Returns -EINVAL. */
int flaw_in(struct flaw *flaw, const char *member, const char *format, ...) PRINTF_LIKE(3, 4);
/* As "PATH: SENTENCE". Returns -EINVAL. */
int flaw_tell(const struct flaw *flaw, struct error *err);
void flaw_clear(struct flaw *flaw);

struct schema_index;
struct version_needs;

struct schema {
	const char *name;
	size_t size;
	const struct field *fields;
	size_t count;
	bool is_pair; /* key and value: an array of these is an object in JSON */
	int (*check)(const void *object, struct flaw *flaw);
	/* For what needs a newer version although every field is old. See needs.h. */
	void (*add_needs)(const void *object, struct version_needs *needs);
	const char *unsupported;     /* blank-separated keys that others know, to be refused as such */
	struct schema_index **index; /* where its index is kept from its first use on; see index.h */
};

#define FIELD_AS(type, tag_, member, name_, ...)                                                                       \
	{                                                                                                              \
		.tag = (tag_), .name = (name_), .offset = offsetof(struct type, member),                               \
		.size = sizeof(((struct type *)0)->member), .kind = __VA_ARGS__                                        \
	}
#define FIELD(type, tag, member, ...) FIELD_AS(type, tag, member, #member, __VA_ARGS__)
/* For use outside functions only. */
#define SCHEMA(type, fields_, ...)                                                                                     \
	{                                                                                                              \
		.name = #type, .size = sizeof(struct type), .fields = (fields_), .count = COUNT_OF(fields_),           \
		.index = &(struct schema_index *){ NULL }, __VA_ARGS__                                                 \
	}

/* Appends to `out`. */
void schema_pack(const struct schema *schema, const void *object, struct buffer *out);
/* The same for a reader of that cluster version: newer fields are left out, and newer enum values fall back. */
void schema_pack_for(const struct schema *schema, const void *object, uint32_t version, struct buffer *out);
/* Skips unknown tags. `ret` is overwritten, and left zero on failure. */
int schema_unpack(const struct schema *schema, struct bytes packed, void *ret, struct error *err);
/* The same, but a tag or an enum value that `version` does not have is -EPROTONOSUPPORT. */
int schema_unpack_strictly(const struct schema *schema, struct bytes packed, uint32_t version, void *ret,
			   struct error *err);
json_t *schema_to_json(const struct schema *schema, const void *object);
/* Without the fields that are empty. */
json_t *schema_to_brief_json(const struct schema *schema, const void *object);
/* Unknown keys are refused, and the result is checked. */
int schema_from_json(const struct schema *schema, json_t *json, void *ret, struct flaw *flaw);
/* Runs the checks of the object and of all within it. */
int schema_check(const struct schema *schema, const void *object, struct flaw *flaw);
/* `to` is overwritten. */
void schema_copy(const struct schema *schema, void *to, const void *from);
/* Frees what the object owns, and zeroes it. */
void schema_clear(const struct schema *schema, void *object);
/* Frees a heap object too. Takes NULL. */
void schema_free(const struct schema *schema, void *object);
bool schema_equal(const struct schema *schema, const void *a, const void *b);
bool schema_is_zero(const struct schema *schema, const void *object);

/* Declares `struct type name`, zeroed now and cleared by `type_schema` at the end of the scope. */
#define SCOPED(type, name)                                                                                             \
	struct type name = { 0 };                                                                                      \
	AUTO(schema_scope_end) struct schema_scope name##_scope = { &type##_schema, &name }
struct schema_scope {
	const struct schema *schema;
	void *object;
};
void schema_scope_end(struct schema_scope *scope);

/* These two return NULL if the value has no row. */
const struct enum_name *enum_row(const struct enum_name *names, int value);
const char *enum_name(const struct enum_name *names, int value);
int enum_parse(const struct enum_name *names, const char *text, int *ret, struct error *err);

/* For the walkers. A field's values are its array's items, or the one member itself. */
struct field_values {
	char *first;
	size_t count;
	size_t stride;
};
bool field_is_zero(const struct field *field, const void *object);

static inline size_t field_value_size(const struct field *field)
{
	switch (field->kind) {
	case KIND_BOOL:
		return sizeof(bool);
	case KIND_U32:
	case KIND_I32:
	case KIND_ENUM:
		return sizeof(uint32_t);
	case KIND_STRING:
		return sizeof(char *);
	case KIND_BYTES:
		return sizeof(struct bytes);
	case KIND_STRUCT:
		return field->optional ? sizeof(void *) : field->schema->size;
	default:
		return sizeof(uint64_t);
	}
}

static inline struct field_values field_values(const struct field *field, const void *object)
{
	char *member = (char *)object + field->offset;
	if (!field->array)
		return (struct field_values){ member, 1, field->size };
	const any_array *array = (const void *)member;
	return (struct field_values){ array->items, array->count, field_value_size(field) };
}

/* The struct that a KIND_STRUCT value holds or points to. */
static inline void *field_struct(const struct field *field, const void *value)
{
	return field->optional ? *(void *const *)value : (void *)value;
}

/*
 * One field table per type drives msgpack, JSON, copy, free and compare: a new field is one member and one row.
 *
 * An object packs as a map from tag to value, without its zero fields. Tags are never reused, and unknown
 * tags are skipped. After unpack or copy every string is valid UTF-8, and none is NULL unless `optional`.
 */
#pragma once

#include <jansson.h>

#include "proto/base/buffer.h"
#include "proto/base/error.h"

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
	const char *name; /* NULL ends a table */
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

struct schema {
	const char *name;
	size_t size;
	const struct field *fields;
	size_t count;
	bool is_pair; /* key and value: an array of these is an object in JSON */
	int (*check)(const void *object, struct flaw *flaw);
	const char *unsupported; /* blank-separated keys that others know, to be refused as such */
};

#define FIELD_AS(type, tag_, member, name_, ...)                                                                       \
	{                                                                                                              \
		.tag = (tag_), .name = (name_), .offset = offsetof(struct type, member),                               \
		.size = sizeof(((struct type *)0)->member), .kind = __VA_ARGS__                                        \
	}
#define FIELD(type, tag, member, ...) FIELD_AS(type, tag, member, #member, __VA_ARGS__)
#define SCHEMA(type, fields_, ...)                                                                                     \
	{                                                                                                              \
		.name = #type, .size = sizeof(struct type), .fields = (fields_), .count = COUNT_OF(fields_),           \
		__VA_ARGS__                                                                                            \
	}

/* Appends to `out`. */
void schema_pack(const struct schema *schema, const void *object, struct buffer *out);
/* `ret` is overwritten, and left zero on failure. */
int schema_unpack(const struct schema *schema, struct bytes packed, void *ret, struct error *err);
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

/* Declares `struct type name`, zeroed now and cleared by `type_schema` at the end of the scope. */
#define SCOPED(type, name)                                                                                             \
	struct type name = { 0 };                                                                                      \
	AUTO(schema_scope_end) struct schema_scope name##_scope = { &type##_schema, &name }
struct schema_scope {
	const struct schema *schema;
	void *object;
};
void schema_scope_end(struct schema_scope *scope);

/* NULL if the value has no name. */
const char *enum_name(const struct enum_name *names, int value);
int enum_parse(const struct enum_name *names, const char *text, int *ret, struct error *err);

/* For the walkers. A field's values are its array's items, or the one member itself. */
struct field_values {
	char *first;
	size_t count;
	size_t stride;
};
struct field_values field_values(const struct field *field, const void *object);
size_t field_value_size(const struct field *field);
/* The struct that a KIND_STRUCT value holds or points to. */
void *field_struct(const struct field *field, const void *value);
bool field_is_zero(const struct field *field, const void *object);

/*
 * Lets the walkers visit only the fields that matter, since most fields of most objects are zero. A set of fields has
 * one bit for each row. A schema that was not made by SCHEMA() has no index, and each of its sets holds every field.
 */
#pragma once

#include "proto/schema/schema.h"

enum { MOST_FIELDS = 64 };

#define FIELDS_EACH(field, schema, set)                                                                                \
	for (uint64_t left_ = (set); left_; left_ = 0)                                                                 \
		for (const struct field *field; left_ && (field = &(schema)->fields[__builtin_ctzll(left_)]);          \
		     left_ &= left_ - 1)

/* Holds every field whose member has a byte that is not zero, and perhaps its neighbours. */
uint64_t fields_maybe_set(const struct schema *schema, const void *object);
/* Holds every field that is not a plain number. */
uint64_t fields_maybe_owning(const struct schema *schema);
/* Holds every field for which field_is_filled_in() is true. */
uint64_t fields_maybe_filled_in(const struct schema *schema);
/* NULL if no row has the tag. */
const struct field *field_with_tag(const struct schema *schema, uint64_t tag);

static inline uint64_t field_bit(const struct schema *schema, const struct field *field)
{
	return UINT64_C(1) << (field - schema->fields);
}

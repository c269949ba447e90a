#include "proto/schema/labels.h"

#include <ctype.h>

#include "proto/base/text.h"

enum { LONGEST_NAME = 128, LONGEST_KEY = 512, MOST_LABELS = 4096 };

static const struct field label_fields[] = {
	FIELD(label, 1, key, KIND_STRING),
	FIELD(label, 2, value, KIND_STRING),
};
const struct schema label_schema = SCHEMA(label, label_fields, .is_pair = true);

/* Where `key` is, or would go. */
static size_t position_of(const label_array *labels, const char *key)
{
	size_t low = 0, high = labels->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (strcmp(labels->items[middle].key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct label *find(const label_array *labels, const char *key)
{
	size_t at = position_of(labels, key);
	return at < labels->count && strcmp(labels->items[at].key, key) == 0 ? &labels->items[at] : NULL;
}

const char *labels_get(const label_array *labels, const char *key)
{
	const struct label *label = find(labels, key);
	return label ? label->value : NULL;
}

void labels_set(label_array *labels, const char *key, const char *value)
{
	struct label *label = find(labels, key);
	if (!label) {
		size_t at = position_of(labels, key);
		ARRAY_ADD(labels);
		label = &labels->items[at];
		memmove(label + 1, label, (labels->count - 1 - at) * sizeof(*label));
		*label = (struct label){ .key = xstrdup(key) };
	}
	text_replace(&label->value, value);
}

void labels_set_all(label_array *labels, const label_array *from)
{
	ARRAY_EACH(label, from)
		labels_set(labels, label->key, label->value);
}

void labels_set_text(label_array *labels, const char *text)
{
	size_t length = strcspn(text, "=");
	AUTO_FREE char *key = xstrndup(text, length);
	labels_set(labels, key, text[length] ? text + length + 1 : "");
}

bool labels_remove(label_array *labels, const char *key)
{
	struct label *label = find(labels, key);
	if (!label)
		return false;
	schema_clear(&label_schema, label);
	ARRAY_REMOVE(labels, label);
	return true;
}

bool labels_equal(const label_array *a, const label_array *b)
{
	bool are_equal = a->count == b->count;
	for (size_t i = 0; are_equal && i < a->count; i++)
		are_equal = schema_equal(&label_schema, &a->items[i], &b->items[i]);
	return are_equal;
}

void labels_clear(label_array *labels)
{
	ARRAY_EACH(label, labels)
		schema_clear(&label_schema, label);
	array_clear(labels);
}

int labels_check_count(size_t count, struct error *err)
{
	return count > MOST_LABELS ? error_set(err, -EINVAL, "expected at most %d entries, not %zu", MOST_LABELS, count)
				   : 0;
}

int labels_check(const label_array *labels, struct error *err)
{
	if (labels_check_count(labels->count, err) < 0)
		return -EINVAL;
	ARRAY_EACH(label, labels) {
		if (text_is_empty(label->key) || strchr(label->key, '=') || strlen(label->key) > LONGEST_KEY)
			return error_set(err, -EINVAL, "expected a key of 1 to %d bytes without '=', not \"%.80s\"",
					 LONGEST_KEY, label->key);
		if (label > labels->items && strcmp(label[-1].key, label->key) >= 0)
			return error_set(err, -EINVAL, "the key \"%.80s\" is repeated or out of order", label->key);
	}
	return 0;
}

int name_check(const char *what, const char *name, struct error *err)
{
	name = text_or(name, "");
	bool valid = isalnum((unsigned char)name[0]) && strlen(name) <= LONGEST_NAME;
	for (const char *at = name; valid && *at; at++)
		valid = (unsigned char)*at < 0x80 && (isalnum((unsigned char)*at) || strchr("_.-", *at));
	if (!valid)
		return error_set(
			err, -EINVAL,
			"\"%.80s\" is not a valid %s name: expected up to %d letters, digits, '_', '.' and '-', "
			"starting with a letter or digit",
			name, what, LONGEST_NAME);
	return 0;
}

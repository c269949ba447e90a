#include "manager/docker/emit.h"

#include <openssl/evp.h>

#include "proto/base/id.h"
#include "proto/base/text.h"

static void add_comma(struct buffer *out)
{
	uint8_t last = out->size > 0 ? out->data[out->size - 1] : '\n';
	if (last != '{' && last != '[' && last != ':' && last != '\n')
		buffer_add(out, ",", 1);
}

static void begin_value(struct buffer *out, const char *key)
{
	add_comma(out);
	if (!key)
		return;
	buffer_add(out, "\"", 1);
	buffer_add(out, key, strlen(key));
	buffer_add(out, "\":", 2);
}

void emit_raw(struct buffer *out, const char *key, const char *json)
{
	begin_value(out, key);
	buffer_add(out, json, strlen(json));
}

void emit_written(struct buffer *out, struct bytes written)
{
	add_comma(out);
	buffer_add(out, written.data, written.size);
}

void emit_object(struct buffer *out, const char *key)
{
	begin_value(out, key);
	buffer_add(out, "{", 1);
}

void emit_object_end(struct buffer *out)
{
	buffer_add(out, "}", 1);
}

void emit_array(struct buffer *out, const char *key)
{
	begin_value(out, key);
	buffer_add(out, "[", 1);
}

void emit_array_end(struct buffer *out)
{
	buffer_add(out, "]", 1);
}

static void add_quoted(struct buffer *out, const char *text)
{
	buffer_add(out, "\"", 1);
	size_t begins_at = out->size;
	uint8_t all_bits = 0;
	for (const char *at = text;; at++) {
		uint8_t byte = (uint8_t)*at;
		all_bits |= byte;
		if (byte >= ' ' && byte != '"' && byte != '\\')
			continue;
		buffer_add(out, text, (size_t)(at - text));
		if (byte == 0)
			break;
		buffer_printf(out, byte < ' ' ? "\\u%04x" : "\\%c", byte);
		text = at + 1;
	}
	if (all_bits & 0x80)
		text_mend_utf8((char *)out->data + begins_at);
	buffer_add(out, "\"", 1);
}

void emit_text(struct buffer *out, const char *key, const char *text)
{
	begin_value(out, key);
	add_quoted(out, text ?: "");
}

void emit_text_if_any(struct buffer *out, const char *key, const char *text)
{
	if (!text_is_empty(text))
		emit_text(out, key, text);
}

void emit_number(struct buffer *out, const char *key, uint64_t number)
{
	char digits[sizeof("18446744073709551615")] = "", *first = digits + sizeof(digits) - 1;
	do
		*--first = (char)('0' + number % 10);
	while ((number /= 10) > 0);
	emit_raw(out, key, first);
}

void emit_signed(struct buffer *out, const char *key, int64_t number)
{
	if (number >= 0) {
		emit_number(out, key, (uint64_t)number);
		return;
	}
	begin_value(out, key);
	buffer_printf(out, "%" PRId64, number);
}

void emit_bool(struct buffer *out, const char *key, bool value)
{
	emit_raw(out, key, value ? "true" : "false");
}

/* For a text of our own that needs no escapes. */
static void emit_plain_text(struct buffer *out, const char *key, const char *text)
{
	begin_value(out, key);
	buffer_add(out, "\"", 1);
	buffer_add(out, text, strlen(text));
	buffer_add(out, "\"", 1);
}

void emit_id(struct buffer *out, const char *key, uint64_t id)
{
	emit_plain_text(out, key, id_text(id).text);
}

void emit_time(struct buffer *out, const char *key, uint64_t wall_ms)
{
	/* Neighbouring times are mostly of one minute, so only the digits after it are written anew. */
	static struct short_text last;
	static uint64_t last_minute = UINT64_MAX;
	if (wall_ms / 60000 != last_minute) {
		last_minute = wall_ms / 60000;
		last = time_text(wall_ms);
	}
	char *digit = strchrnul(last.text, 'Z');
	for (uint64_t ms = wall_ms % 60000; digit > last.text && *--digit != ':';) {
		if (*digit != '.') {
			*digit = (char)('0' + ms % 10);
			ms /= 10;
		}
	}
	emit_plain_text(out, key, last.text);
}

void emit_base64(struct buffer *out, const char *key, struct bytes bytes)
{
	AUTO_FREE char *encoded = xcalloc((bytes.size + 2) / 3 * 4 + 1, 1);
	EVP_EncodeBlock((uint8_t *)encoded, bytes.data, (int)bytes.size);
	emit_text(out, key, encoded);
}

void emit_strings(struct buffer *out, const char *key, const string_array *strings)
{
	emit_array(out, key);
	ARRAY_EACH(text, strings)
		emit_text(out, NULL, *text);
	emit_array_end(out);
}

void emit_pair(struct buffer *out, const char *key, const char *text)
{
	emit_text(out, NULL, key);
	buffer_add(out, ":", 1);
	emit_text(out, NULL, text);
}

static void emit_labels_of_stack(struct buffer *out, const char *key, const label_array *labels, const char *stack)
{
	emit_object(out, key);
	ARRAY_EACH(label, labels)
		if (text_is_empty(stack) || !text_equal(label->key, DOCKER_STACK_LABEL))
			emit_pair(out, label->key, label->value);
	emit_text_if_any(out, DOCKER_STACK_LABEL, stack);
	emit_object_end(out);
}

void emit_labels(struct buffer *out, const char *key, const label_array *labels)
{
	emit_labels_of_stack(out, key, labels, NULL);
}

void emit_object_labels(struct buffer *out, const char *key, const struct object *object)
{
	emit_labels_of_stack(out, key, &object->labels, object->stack);
}

static int add_dumped(const char *text, size_t size, void *out)
{
	buffer_add(out, text, size);
	return 0;
}

void emit_tree(struct buffer *out, const char *key, const json_t *tree)
{
	begin_value(out, key);
	json_dump_callback(tree ?: json_null(), add_dumped, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

void emit_header(struct buffer *out, const struct object *object)
{
	emit_id(out, "ID", object->id);
	emit_object(out, "Version");
	emit_number(out, "Index", object->index);
	emit_object_end(out);
	emit_time(out, "CreatedAt", object->created_ms);
	emit_time(out, "UpdatedAt", MAX(object->created_ms, object->updated_ms));
}

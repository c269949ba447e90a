#include "manager/docker/input.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdarg.h>

#include "manager/docker/emit.h"
#include "proto/base/json.h"
#include "proto/base/text.h"
#include "proto/model/image.h"

void input_fail(struct input *in, const char *format, ...)
{
	if (in->code < 0)
		return;
	in->code = -EINVAL;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(in->err.message, sizeof(in->err.message), format, arguments);
	va_end(arguments);
}

json_t *input_member(const json_t *object, const char *key)
{
	json_t *found = json_object_get(object, key);
	for (void *at = json_object_iter((json_t *)object); at && !found;
	     at = json_object_iter_next((json_t *)object, at))
		if (strcasecmp(json_object_iter_key(at), key) == 0)
			found = json_object_iter_value(at);
	return json_is_null(found) ? NULL : found;
}

static json_t *member_of_type(struct input *in, const json_t *object, const char *key, json_type type, const char *what)
{
	json_t *member = input_member(object, key);
	if (!member || json_typeof(member) == type)
		return member;
	input_fail(in, "%s: expected %s", key, what);
	return NULL;
}

json_t *input_object(struct input *in, const json_t *object, const char *key)
{
	return member_of_type(in, object, key, JSON_OBJECT, "an object");
}

json_t *input_array(struct input *in, const json_t *object, const char *key)
{
	return member_of_type(in, object, key, JSON_ARRAY, "an array");
}

const char *input_text(struct input *in, const json_t *object, const char *key)
{
	return text_or(json_string_value(member_of_type(in, object, key, JSON_STRING, "a string")), NULL);
}

bool input_bool(struct input *in, const json_t *object, const char *key)
{
	return !json_is_false(input_member(object, key)) && member_of_type(in, object, key, JSON_TRUE, "true or false");
}

int64_t input_signed(struct input *in, const json_t *object, const char *key)
{
	return json_integer_value(member_of_type(in, object, key, JSON_INTEGER, "a whole number"));
}

uint64_t input_number(struct input *in, const json_t *object, const char *key, uint64_t most)
{
	int64_t number = input_signed(in, object, key);
	if (number >= 0 && (uint64_t)number <= most)
		return (uint64_t)number;
	input_fail(in, "%s: expected a number from 0 to %" PRIu64, key, most);
	return 0;
}

static const char *item_text(struct input *in, const char *key, const json_t *item)
{
	if (!json_is_string(item) && !json_is_null(item))
		input_fail(in, "%s: expected only strings in it", key);
	return text_or(json_string_value(item), "");
}

void input_labels(struct input *in, const json_t *object, const char *key, label_array *ret)
{
	json_t *labels = input_object(in, object, key), *value;
	const char *name;
	struct error err;
	/* The count is checked first, since adding a label takes longer the more there are. */
	if (labels_check_count(json_object_size(labels), &err) < 0) {
		input_fail(in, "%s: %s", key, err.message);
		return;
	}
	json_object_foreach(labels, name, value)
		labels_set(ret, name, item_text(in, key, value));
}

const char *input_object_labels(struct input *in, const json_t *object, label_array *ret)
{
	input_labels(in, object, "Labels", ret);
	const char *stack = member_text(input_member(object, "Labels"), DOCKER_STACK_LABEL);
	if (!text_is_empty(stack))
		labels_remove(ret, DOCKER_STACK_LABEL);
	return text_or(stack, "");
}

bool base64_decode(const char *text, struct buffer *ret)
{
	size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_");
	if (text[length + strspn(text + length, "=")] || length % 4 == 1)
		return false;
	/* OpenSSL takes only the standard alphabet, in whole groups of four. */
	size_t whole = (length + 3) / 4 * 4;
	AUTO_FREE uint8_t *standard = xcalloc(whole + 1, 1);
	AUTO_FREE uint8_t *decoded = xcalloc(whole + 1, 1);
	for (size_t i = 0; i < whole; i++)
		standard[i] = i >= length ? 'A' : text[i] == '-' ? '+' : text[i] == '_' ? '/' : (uint8_t)text[i];
	EVP_DecodeBlock(decoded, standard, (int)whole);
	buffer_add(ret, decoded, length * 3 / 4);
	return true;
}

void input_base64(struct input *in, const json_t *object, const char *key, struct buffer *ret)
{
	if (!base64_decode(text_or(input_text(in, object, key), ""), ret))
		input_fail(in, "%s: expected base64", key);
}

int input_registry_auth(const char *header, json_t **ret, struct error *err)
{
	static const char *const keys[] = { "auth", "username", "password", "identitytoken" };
	AUTO_BUFFER struct buffer text = { 0 };
	json_auto_t *given =
		base64_decode(header, &text) ? json_loads(buffer_text(&text), JSON_DECODE_ANY, NULL) : NULL;
	if (!given)
		return error_set(err, -EINVAL, "X-Registry-Auth: expected JSON in base64");
	json_auto_t *entry = json_object();
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_set(entry, keys[i], input_member(given, keys[i]));
	*ret = login_normalize(entry);
	return 0;
}

#include "proto/base/buffer.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

void buffer_grow(struct buffer *buffer, size_t more)
{
	buffer->capacity = MAX(buffer->size + more + 1, MAX(buffer->capacity * 2, 64));
	buffer->data = xrealloc(buffer->data, buffer->capacity);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	char *text;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	buffer_add(buffer, must_have(length < 0 ? NULL : text), (size_t)length);
	free(text);
}

void buffer_separate(struct buffer *buffer, const char *separator)
{
	if (buffer->size > 0)
		buffer_add_text(buffer, separator);
}

void buffer_add_u32(struct buffer *buffer, uint32_t value)
{
	uint8_t encoded[4];
	store_u32(encoded, value);
	buffer_add(buffer, encoded, sizeof(encoded));
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
	assert(size <= buffer->size);
	if (size == 0)
		return;
	buffer->size -= size;
	memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size < buffer->size) {
		buffer->size = size;
		buffer->data[size] = 0;
	}
}

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? (const char *)buffer->data : "";
}

struct bytes buffer_view(const struct buffer *buffer)
{
	return (struct bytes){ buffer->data, buffer->size };
}

char *buffer_take_text(struct buffer *buffer)
{
	return buffer->data ? (char *)buffer_take(buffer).data : xstrdup("");
}

struct bytes buffer_take(struct buffer *buffer)
{
	struct bytes taken = buffer_view(buffer);
	*buffer = (struct buffer){ 0 };
	return taken;
}

struct bytes bytes_copy(struct bytes bytes)
{
	return (struct bytes){ bytes.size > 0 ? xmemdup(bytes.data, bytes.size) : NULL, bytes.size };
}

bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

void bytes_clear(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ 0 };
}

uint32_t load_u32(const void *at)
{
	uint32_t value;
	memcpy(&value, at, sizeof(value));
	return be32toh(value);
}

uint64_t load_u64(const void *at)
{
	uint64_t value;
	memcpy(&value, at, sizeof(value));
	return be64toh(value);
}

void store_u32(void *at, uint32_t value)
{
	value = htobe32(value);
	memcpy(at, &value, sizeof(value));
}

void store_u64(void *at, uint64_t value)
{
	value = htobe64(value);
	memcpy(at, &value, sizeof(value));
}

/* Byte strings and growable buffers. A zeroed buffer is empty. */
#pragma once

#include "proto/base/memory.h"

/* A pointer and a size. Wherever one is declared, the declaration says who owns the bytes. */
struct bytes {
	uint8_t *data;
	size_t size;
};

struct buffer {
	uint8_t *data; /* followed by a NUL that `size` does not count */
	size_t size;
	size_t capacity;
};

#define AUTO_BUFFER AUTO(buffer_clear)

/* Makes room for at least `more` bytes after those that it has. */
void buffer_grow(struct buffer *buffer, size_t more);

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (buffer->size + size >= buffer->capacity)
		buffer_grow(buffer, size);
	uint8_t *end = buffer->data + buffer->size;
	buffer->size += size;
	if (size > 0)
		memcpy(end, data, size);
	end[size] = 0;
}

void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds `separator` unless the buffer is empty. */
void buffer_separate(struct buffer *buffer, const char *separator);
void buffer_add_u32(struct buffer *buffer, uint32_t value);
void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_truncate(struct buffer *buffer, size_t size);
void buffer_clear(struct buffer *buffer);

const char *buffer_text(const struct buffer *buffer);
struct bytes buffer_view(const struct buffer *buffer);
/* These two hand the content over to the caller, and leave the buffer empty. */
char *buffer_take_text(struct buffer *buffer);
struct bytes buffer_take(struct buffer *buffer);

struct bytes bytes_copy(struct bytes bytes);
bool bytes_equal(struct bytes a, struct bytes b);
void bytes_clear(struct bytes *bytes);

/* Load and store big-endian numbers, the byte order of all our own binary formats. */
uint32_t load_u32(const void *at);
uint64_t load_u64(const void *at);
void store_u32(void *at, uint32_t value);
void store_u64(void *at, uint64_t value);

#include "proto/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { LARGEST_CACHED_BLOCK = 1032 };

void *must_have(void *allocated)
{
	if (!allocated) {
		fputs("out of memory\n", stderr);
		abort();
	}
	return allocated;
}

void *xcalloc(size_t count, size_t size)
{
	size_t total;
	if (__builtin_mul_overflow(count, size, &total) || total > LARGEST_CACHED_BLOCK)
		return must_have(calloc(count, size));
	/* glibc's calloc passes over the thread's cache. The compiler would turn malloc and memset back into it. */
	void *block = must_have(malloc(MAX(total, 1)));
	explicit_bzero(block, total);
	return block;
}

void *xrealloc(void *block, size_t size)
{
	return must_have(realloc(block, MAX(size, 1)));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = xrealloc(NULL, size);
	if (size > 0)
		memcpy(copy, data, size);
	return copy;
}

char *xstrdup(const char *text)
{
	return must_have(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return must_have(strndup(length > 0 ? text : "", length));
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return must_have(length < 0 ? NULL : text);
}

void free_pointed_to(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

void free_handle(struct uv_handle_s *handle)
{
	free(handle);
}

void close_pointed_to(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void *array_add(void *array, size_t item_size)
{
	any_array *a = array;
	bool at_power_of_two = (a->count & (a->count - 1)) == 0;
	if (at_power_of_two)
		a->items = xrealloc(a->items, MAX(a->count * 2, 1) * item_size);
	return memset((char *)a->items + a->count++ * item_size, 0, item_size);
}

void array_reserve(void *array, size_t count, size_t item_size)
{
	any_array *a = array;
	assert(a->count == 0);
	size_t capacity = 1;
	while (capacity < count)
		capacity *= 2;
	if (count > 0)
		a->items = xrealloc(a->items, capacity * item_size);
}

void array_remove(void *array, void *item, size_t item_size)
{
	any_array *a = array;
	const char *new_end = (char *)a->items + --a->count * item_size;
	memmove(item, (char *)item + item_size, (size_t)(new_end - (char *)item));
}

void array_sort(void *array, size_t item_size, int (*compare)(const void *, const void *))
{
	any_array *a = array;
	if (a->count > 1)
		qsort(a->items, a->count, item_size, compare);
}

void array_clear(void *array)
{
	any_array *a = array;
	free(a->items);
	*a = (any_array){ 0 };
}

void string_array_clear(string_array *strings)
{
	ARRAY_EACH(string, strings)
		free(*string);
	array_clear(strings);
}

bool id_array_has(const id_array *ids, uint64_t id)
{
	ARRAY_EACH(each, ids)
		if (*each == id)
			return true;
	return false;
}

int id_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void id_array_make_set(id_array *ids)
{
	ARRAY_SORT(ids, id_compare);
	size_t kept = 0;
	ARRAY_EACH(id, ids)
		if (kept == 0 || ids->items[kept - 1] != *id)
			ids->items[kept++] = *id;
	ids->count = kept;
}

bool id_set_has(const id_array *sorted, uint64_t id)
{
	return sorted->count > 0 && bsearch(&id, sorted->items, sorted->count, sizeof(id), id_compare);
}

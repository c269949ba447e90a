/* Allocation that cannot fail, cleanup attributes, and growable arrays. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Calls `release(&variable)` when the variable goes out of scope. */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointed_to)
#define AUTO_CLOSE AUTO(close_pointed_to)

/* Evaluates to the pointer and sets the variable to NULL, to hand it over to a new owner. */
#define TAKE(pointer)                                                                                                  \
	({                                                                                                             \
		typeof(pointer) taken_ = (pointer);                                                                    \
		(pointer) = NULL;                                                                                      \
		taken_;                                                                                                \
	})
#define TAKE_FD(fd)                                                                                                    \
	({                                                                                                             \
		int taken_ = (fd);                                                                                     \
		(fd) = -1;                                                                                             \
		taken_;                                                                                                \
	})

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xrealloc(void *block, size_t size) NEVER_NULL;
void *xmemdup(const void *data, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t length) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
/* Aborts if `allocated` is NULL, and else returns it. It is for the results of other libraries' allocators. */
void *must_have(void *allocated) NEVER_NULL;

void free_pointed_to(void *pointer_to_pointer);
void close_pointed_to(int *fd);
/* A callback for uv_close, for a handle that is at the start of its allocation. */
struct uv_handle_s;
void free_handle(struct uv_handle_s *handle);

/* A growable array. Its capacity follows from its count, so that field tables can describe it. Zeroed, it is empty. */
#define ARRAY(type)                                                                                                    \
	struct {                                                                                                       \
		type *items;                                                                                           \
		size_t count;                                                                                          \
	}
typedef ARRAY(void) any_array;
typedef ARRAY(char *) string_array;
typedef ARRAY(uint64_t) id_array;

/* Appends a zeroed item and returns it. Earlier items may move. */
#define ARRAY_ADD(array) ((typeof((array)->items))array_add((array), sizeof(*(array)->items)))
#define ARRAY_PUSH(array, value)                                                                                       \
	({                                                                                                             \
		typeof(*(array)->items) pushed_ = (value);                                                             \
		*ARRAY_ADD(array) = pushed_;                                                                           \
	})
#define ARRAY_REMOVE(array, item) array_remove((array), (item), sizeof(*(array)->items))
#define ARRAY_SORT(array, compare) array_sort((array), sizeof(*(array)->items), (compare))
#define ARRAY_EACH(item, array)                                                                                        \
	for (typeof(&*(array)->items) item = (array)->items; item && item < (array)->items + (array)->count; item++)
#define AUTO_ARRAY AUTO(array_clear)

void *array_add(void *array, size_t item_size) NEVER_NULL;
/* Makes room in an empty array for that many items, which the caller then writes and counts. */
void array_reserve(void *array, size_t count, size_t item_size);
void array_remove(void *array, void *item, size_t item_size);
void array_sort(void *array, size_t item_size, int (*compare)(const void *, const void *));
/* Frees the array's own storage, not what its items point to. */
void array_clear(void *array);
void string_array_clear(string_array *strings);
bool id_array_has(const id_array *ids, uint64_t id);
/* Orders the items of an id_array. */
int id_compare(const void *a, const void *b);
/* Sorts the ids and drops repeats, as `id_set_has` requires. */
void id_array_make_set(id_array *ids);
bool id_set_has(const id_array *sorted, uint64_t id);

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

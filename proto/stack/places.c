#include "proto/stack/places.h"

#include "proto/base/arena.h"
#include "proto/base/table.h"

struct indexed_place {
	const struct place *place;
	UT_hash_handle hh;
};

struct places {
	struct arena arena;
	const char *last_file;
	struct place *unindexed, *last; /* a list, oldest first */
	struct indexed_place *index;
};

struct places *places_new(void)
{
	return NEW(struct places);
}

void places_free(struct places *places)
{
	if (!places)
		return;
	HASH_CLEAR(hh, places->index);
	arena_clear(&places->arena);
	free(places);
}

void places_add(struct places *places, const char *path, const char *file, unsigned line)
{
	if (!places->last_file || strcmp(places->last_file, file) != 0)
		places->last_file = arena_copy(&places->arena, file, strlen(file) + 1);
	size_t size = strlen(path) + 1;
	struct place *place = arena_take(&places->arena, sizeof(*place) + size);
	*place = (struct place){ places->last_file, line };
	memcpy(place->path, path, size);
	*(places->unindexed ? &places->last->next : &places->unindexed) = place;
	places->last = place;
}

static struct indexed_place *find_indexed(const struct places *places, const char *path, size_t length)
{
	struct indexed_place *found;
	HASH_FIND(hh, places->index, path, length, found);
	return found;
}

static void complete_index(struct places *places)
{
	for (const struct place *place = TAKE(places->unindexed); place; place = place->next) {
		size_t length = strlen(place->path);
		struct indexed_place *indexed = find_indexed(places, place->path, length);
		if (!indexed) {
			indexed = arena_take(&places->arena, sizeof(*indexed));
			HASH_ADD_KEYPTR(hh, places->index, place->path, length, indexed);
		}
		indexed->place = place;
	}
}

void places_add_missing(struct places *places, struct places *from)
{
	complete_index(places);
	complete_index(from);
	TABLE_EACH(indexed, from->index) {
		const struct place *place = indexed->place;
		if (!find_indexed(places, place->path, strlen(place->path)))
			places_add(places, place->path, place->file, place->line);
	}
}

const struct place *places_find(struct places *places, const char *path, size_t length)
{
	complete_index(places);
	const struct indexed_place *found = find_indexed(places, path, length);
	return found ? found->place : NULL;
}

#include "manager/scheduler/equivalence.h"

enum { SUSPECT_FAILURES = 5 };

int ranked_compare_penalties(const struct ranked *a, const struct ranked *b)
{
	if (MAX(a->failures, b->failures) >= SUSPECT_FAILURES && a->failures != b->failures)
		return COMPARE(a->failures, b->failures);
	return COMPARE(a->drawback, b->drawback);
}

/* comes_first() in load_order.c must keep to this order. */
int ranked_compare_load(const struct ranked *a, const struct ranked *b)
{
	if (a->fullness != b->fullness)
		return COMPARE(b->fullness, a->fullness);
	if (a->service_tasks != b->service_tasks)
		return a->service_tasks < b->service_tasks ? -1 : 1;
	if (a->tasks != b->tasks)
		return a->tasks < b->tasks ? -1 : 1;
	/* The candidates are one array, in the order that the nodes joined. */
	return a->candidate < b->candidate ? -1 : a->candidate > b->candidate;
}

static bool is_better(const struct ranked *a, const struct ranked *b)
{
	return (ranked_compare_penalties(a, b) ?: ranked_compare_load(a, b)) < 0;
}

bool ranked_beats(const struct ranked *a, const struct ranked *best)
{
	return !best->candidate || is_better(a, best);
}

static void heap_push(ranked_array *all, struct ranked ranked)
{
	ARRAY_PUSH(all, ranked);
	struct ranked *heap = all->items;
	size_t at = all->count - 1;
	for (; at > 0 && is_better(&ranked, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = ranked;
}

static void heap_pop(ranked_array *all)
{
	struct ranked *heap = all->items, last = heap[--all->count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < all->count; at = child) {
		child += child + 1 < all->count && is_better(&heap[child + 1], &heap[child]);
		if (!is_better(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
}

void classes_add(struct equivalence_class **classes, const trait_array *traits, struct ranked ranked)
{
	struct equivalence_class *group = *classes;
	size_t size = traits->count * sizeof(*traits->items);
	if (size > 0)
		HASH_FIND(hh, *classes, traits->items, size, group);
	if (!group) {
		group = xcalloc(1, sizeof(*group) + size);
		if (size > 0)
			memcpy(group->traits, traits->items, size);
		HASH_ADD_KEYPTR(hh, *classes, group->traits, size, group);
	}
	heap_push(&group->members, ranked);
}

void classes_remove_best(struct equivalence_class **classes, struct equivalence_class *group)
{
	heap_pop(&group->members);
	if (group->members.count > 0)
		return;
	HASH_DEL(*classes, group);
	array_clear(&group->members);
	free(group);
}

void classes_clear(struct equivalence_class **classes)
{
	TABLE_EACH(group, *classes)
		array_clear(&group->members);
	TABLE_FREE(*classes);
}

#include "manager/scheduler/equivalence.h"

enum { SUSPECT_FAILURES = 5 };

int ranked_compare_penalties(const struct ranked *a, const struct ranked *b)
{
	if (MAX(a->failures, b->failures) >= SUSPECT_FAILURES && a->failures != b->failures)
		return COMPARE(a->failures, b->failures);
	return COMPARE(a->drawback, b->drawback);
}

int ranked_compare_load(const struct ranked *a, const struct ranked *b)
{
	return COMPARE(a->service_tasks, b->service_tasks) ?: COMPARE(a->tasks, b->tasks) ?: COMPARE(a->candidate->index, b->candidate->index);
}

static bool is_better(const struct ranked *a, const struct ranked *b)
{
	return (ranked_compare_penalties(a, b) ?: ranked_compare_load(a, b)) < 0;
}

void classes_add(struct equivalence_class **classes, const trait_array *traits, struct ranked ranked)
{
	struct equivalence_class *each = *classes;
	size_t size = traits->count * sizeof(*traits->items);
	if (size > 0)
		HASH_FIND(hh, *classes, traits->items, size, each);
	if (!each) {
		each = xcalloc(1, sizeof(*each) + size);
		if (size > 0)
			memcpy(each->traits, traits->items, size);
		HASH_ADD_KEYPTR(hh, *classes, each->traits, size, each);
	}
	ARRAY_PUSH(&each->members, ranked);
	struct ranked *heap = each->members.items;
	size_t at = each->members.count - 1;
	for (; at > 0 && is_better(&ranked, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = ranked;
}

void classes_remove_best(struct equivalence_class **classes, struct equivalence_class *each)
{
	struct ranked *heap = each->members.items, last = heap[--each->members.count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < each->members.count; at = child) {
		child += child + 1 < each->members.count && is_better(&heap[child + 1], &heap[child]);
		if (!is_better(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	if (each->members.count > 0)
		return;
	HASH_DEL(*classes, each);
	array_clear(&each->members);
	free(each);
}

void classes_clear(struct equivalence_class **classes)
{
	TABLE_EACH(each, *classes)
		array_clear(&each->members);
	TABLE_FREE(*classes);
}

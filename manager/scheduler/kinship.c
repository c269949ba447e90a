#include "manager/scheduler/kinship.h"

enum { SUSPECT_FAILURES = 5 };

int ranked_compare_troubles(const struct ranked *a, const struct ranked *b)
{
	if (MAX(a->failures, b->failures) >= SUSPECT_FAILURES && a->failures != b->failures)
		return COMPARE(a->failures, b->failures);
	return COMPARE(a->drawback, b->drawback);
}

int ranked_compare_load(const struct ranked *a, const struct ranked *b)
{
	return COMPARE(a->service_tasks, b->service_tasks) ?: COMPARE(a->tasks, b->tasks) ?: COMPARE(a->site->index, b->site->index);
}

static bool is_better(const struct ranked *a, const struct ranked *b)
{
	return (ranked_compare_troubles(a, b) ?: ranked_compare_load(a, b)) < 0;
}

void kins_add(struct kin **kins, const trait_array *traits, struct ranked ranked)
{
	struct kin *kin = *kins;
	size_t size = traits->count * sizeof(*traits->items);
	if (size > 0)
		HASH_FIND(hh, *kins, traits->items, size, kin);
	if (!kin) {
		kin = xcalloc(1, sizeof(*kin) + size);
		if (size > 0)
			memcpy(kin->traits, traits->items, size);
		HASH_ADD_KEYPTR(hh, *kins, kin->traits, size, kin);
	}
	ARRAY_PUSH(&kin->members, ranked);
	struct ranked *heap = kin->members.items;
	size_t at = kin->members.count - 1;
	for (; at > 0 && is_better(&ranked, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = ranked;
}

void kins_remove_best(struct kin **kins, struct kin *kin)
{
	struct ranked *heap = kin->members.items, last = heap[--kin->members.count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < kin->members.count; at = child) {
		child += child + 1 < kin->members.count && is_better(&heap[child + 1], &heap[child]);
		if (!is_better(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	if (kin->members.count > 0)
		return;
	HASH_DEL(*kins, kin);
	array_clear(&kin->members);
	free(kin);
}

void kins_clear(struct kin **kins)
{
	TABLE_EACH(kin, *kins)
		array_clear(&kin->members);
	TABLE_FREE(*kins);
}

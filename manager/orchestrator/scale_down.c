#include "manager/orchestrator/scale_down.h"

#include "proto/base/text.h"

/* How many of the service's slots a spread domain has. */
struct crowd {
	const char *domain;
	size_t size;
	UT_hash_handle hh;
};

/* The slots on one node. */
struct pile {
	const struct slot **slots; /* the first to go is last */
	size_t count;
	struct crowd **crowds; /* one for each spread rule */
};

static bool is_placed(const struct slot *slot)
{
	return task_is_active(&slot->head->task) && slot->head->node && !task_is_on_down_node(slot->head);
}

static int compare_worth(const struct slot *a, const struct slot *b)
{
	int order = COMPARE(task_is_serving(a->head), task_is_serving(b->head));
	if (order == 0)
		order = COMPARE(a->head->task.version, b->head->task.version);
	return order != 0 ? order : COMPARE(b->head->task.slot, a->head->task.slot);
}

/* By node, with the unplaced last; within each, the least worth keeping last. */
static int compare_for_piles(const void *left, const void *right)
{
	const struct slot *a = *(const struct slot *const *)left, *b = *(const struct slot *const *)right;
	int order = COMPARE(is_placed(b) ? b->head->task.node : 0, is_placed(a) ? a->head->task.node : 0);
	return order != 0 ? order : compare_worth(b, a);
}

static struct crowd *crowd_of(struct crowd **table, const char *domain)
{
	struct crowd *crowd;
	HASH_FIND_STR(*table, domain, crowd);
	if (!crowd) {
		crowd = NEW(struct crowd);
		crowd->domain = domain;
		HASH_ADD_KEYPTR(hh, *table, domain, strlen(domain), crowd);
	}
	return crowd;
}

static bool goes_before(const struct pile *a, const struct pile *b, size_t levels)
{
	for (size_t level = 0; level < levels; level++)
		if (a->crowds[level]->size != b->crowds[level]->size)
			return a->crowds[level]->size > b->crowds[level]->size;
	if (a->count != b->count)
		return a->count > b->count;
	return compare_worth(a->slots[a->count - 1], b->slots[b->count - 1]) < 0;
}

static void thin_out(const struct service_spec *spec, const slot_array *placed, size_t count, slot_array *kept,
		     slot_array *victims)
{
	size_t levels = spec->placement.spread.count;
	AUTO_FREE struct crowd **tables = xcalloc(levels, sizeof(struct crowd *));
	AUTO_ARRAY ARRAY(struct pile) piles = { 0 };
	struct pile *pile = NULL;
	ARRAY_EACH(slot, placed) {
		const struct node_info *node = (*slot)->head->node;
		if (!pile || pile->slots[0]->head->node != node) {
			pile = ARRAY_ADD(&piles);
			*pile = (struct pile){ slot, 0, xcalloc(levels, sizeof(struct crowd *)) };
			for (size_t level = 0; level < levels; level++)
				pile->crowds[level] = crowd_of(
					&tables[level],
					text_or(node_domain(&node->node, spec->placement.spread.items[level].by), ""));
		}
		pile->count++;
		for (size_t level = 0; level < levels; level++)
			pile->crowds[level]->size++;
	}
	for (; count > 0; count--) {
		struct pile *thickest = NULL;
		ARRAY_EACH(each, &piles)
			if (each->count > 0 && (!thickest || goes_before(each, thickest, levels)))
				thickest = each;
		assert(thickest);
		ARRAY_PUSH(victims, thickest->slots[--thickest->count]);
		for (size_t level = 0; level < levels; level++)
			thickest->crowds[level]->size--;
	}
	ARRAY_EACH(each, &piles) {
		for (size_t i = 0; i < each->count; i++)
			ARRAY_PUSH(kept, each->slots[i]);
		free(each->crowds);
	}
	for (size_t level = 0; level < levels; level++)
		TABLE_FREE(tables[level]);
}

void scale_down_choose(const struct service_spec *spec, slot_array *slots, size_t count, slot_array *victims)
{
	ARRAY_SORT(slots, compare_for_piles);
	for (; count > 0 && !is_placed(slots->items[slots->count - 1]); count--)
		ARRAY_PUSH(victims, slots->items[--slots->count]);
	if (count == 0)
		return;
	slot_array kept = { 0 };
	thin_out(spec, slots, count, &kept, victims);
	array_clear(slots);
	*slots = kept;
}

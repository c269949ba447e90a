#include "manager/scheduler/load_order.h"

/*
 * A node's load when it was last looked at. Unlike the heaps of equivalence.c, these outlast a batch and move any node
 * in place, so their entries are small and their positions are recorded.
 */
struct load {
	uint64_t fullness;
	uint32_t tasks;
	uint32_t candidate;
};

struct heap {
	struct load *items;
	size_t count;
};

struct load_order {
	struct candidate_node *candidates;
	struct heap *heaps;   /* for each group; empty for one that does not suit */
	struct load *loads;   /* the storage of them all */
	uint32_t *position;   /* of each candidate in its heap */
	size_t bookings_seen; /* of the round's `booked` */
	UT_hash_handle hh;
	char key[]; /* from fullness_write_key(), or empty */
};

static struct load load_of(const struct candidate_node *candidate, const struct service_spec *packing)
{
	struct fullness fullness = packing ? fullness_of(candidate, packing, NULL) : (struct fullness){ 0 };
	/* Full nodes go to the bottom, or every search would have to pass them all. */
	return (struct load){ fullness.is_short ? 0 : fullness_rank(fullness), candidate->allocated->active,
			      (uint32_t)candidate->index };
}

/* This is ranked_compare_load() for nodes that have no task of the service. */
static bool comes_first(const struct load *a, const struct load *b)
{
	if (a->fullness != b->fullness)
		return a->fullness > b->fullness;
	return a->tasks != b->tasks ? a->tasks < b->tasks : a->candidate < b->candidate;
}

static void put(const struct load_order *order, const struct heap *heap, size_t at, struct load load)
{
	heap->items[at] = load;
	order->position[load.candidate] = (uint32_t)at;
}

/* Puts a load in place of the one at `at`, and moves it up or down to where it belongs. */
static void settle(const struct load_order *order, const struct heap *heap, size_t at, struct load load)
{
	for (; at > 0 && comes_first(&load, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		put(order, heap, at, heap->items[(at - 1) / 2]);
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && comes_first(&heap->items[child + 1], &heap->items[child]);
		if (!comes_first(&heap->items[child], &load))
			break;
		put(order, heap, at, heap->items[child]);
	}
	put(order, heap, at, load);
}

static void fill(struct load_order *order, const struct round *round, const struct grouping *grouping,
		 const struct service_spec *packing)
{
	for (size_t group = 0, begin = 0; group < grouping->groups.count; begin += grouping->groups.items[group++].size)
		order->heaps[group] = (struct heap){ order->loads + begin };
	ARRAY_EACH(candidate, &round->candidates) {
		struct heap *heap = &order->heaps[grouping->group_of[candidate->index]];
		if (group_suits(grouping_at(grouping, candidate)))
			settle(order, heap, heap->count++, load_of(candidate, packing));
	}
	order->bookings_seen = round->booked.count;
}

static void catch_up(struct load_order *order, const struct round *round, const struct grouping *grouping,
		     const struct service_spec *packing)
{
	if (round->booked.count - order->bookings_seen > round->candidates.count)
		fill(order, round, grouping, packing);
	for (; order->bookings_seen < round->booked.count; order->bookings_seen++) {
		const struct candidate_node *candidate = round->booked.items[order->bookings_seen];
		if (group_suits(grouping_at(grouping, candidate)))
			settle(order, &order->heaps[grouping->group_of[candidate->index]],
			       order->position[candidate->index], load_of(candidate, packing));
	}
}

const struct load_order *load_order_of(struct round *round, struct grouping *grouping,
				       const struct service_spec *packing)
{
	AUTO_BUFFER struct buffer key = { 0 };
	if (packing)
		fullness_write_key(packing, &key);
	struct load_order *order;
	HASH_FIND(hh, grouping->orders, buffer_text(&key), key.size, order);
	if (order) {
		round->nodes_reordered += MIN(round->booked.count - order->bookings_seen, round->candidates.count);
		catch_up(order, round, grouping, packing);
		return order;
	}
	order = xcalloc(1, sizeof(*order) + key.size);
	order->candidates = round->candidates.items;
	order->heaps = xcalloc(grouping->groups.count, sizeof(*order->heaps));
	order->loads = xcalloc(round->candidates.count, sizeof(*order->loads));
	order->position = xcalloc(round->candidates.count, sizeof(*order->position));
	memcpy(order->key, buffer_text(&key), key.size);
	HASH_ADD_KEYPTR(hh, grouping->orders, order->key, key.size, order);
	round->nodes_grouped += round->candidates.count;
	fill(order, round, grouping, packing);
	return order;
}

void load_orders_clear(struct load_order **orders)
{
	TABLE_EACH(order, *orders) {
		free(order->heaps);
		free(order->loads);
		free(order->position);
	}
	TABLE_FREE(*orders);
}

struct search {
	const struct load_order *order;
	const struct heap *heap;
	const struct ranked *best;
	node_visitor *visit;
	void *data;
};

/* Returns false once the visitor has ended the search. */
static bool search_from(const struct search *search, size_t at)
{
	const struct heap *heap = search->heap;
	if (at >= heap->count)
		return true;
	const struct load *load = &heap->items[at];
	struct ranked bound = { &search->order->candidates[load->candidate], .tasks = load->tasks,
				.fullness = load->fullness };
	if (!ranked_beats(&bound, search->best))
		return true;
	if (!search->visit(search->data, bound.candidate))
		return false;
	size_t left = 2 * at + 1;
	bool right_first = left + 1 < heap->count && comes_first(&heap->items[left + 1], &heap->items[left]);
	return search_from(search, left + right_first) && search_from(search, left + !right_first);
}

void load_order_search(const struct load_order *order, size_t group, const struct ranked *best, node_visitor *visit,
		       void *data)
{
	search_from(&(struct search){ order, &order->heaps[group], best, visit, data }, 0);
}

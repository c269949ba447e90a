#include "manager/scheduler/topology/cover.h"

/* The search is bounded by how many table cells it reads. Each takes about a nanosecond. */
enum { SEARCH_WORK = 150000, WHOLE = 1 << 20 };

/*
 * The tables have a row for each need, and a last row that sums them. That row prunes the search where a NUMA node has
 * much of one thing and little of another.
 */
struct search {
	const struct cover *cover;
	uint32_t part[MOST_NEEDS + 1][MOST_NUMA_NODES]; /* of the need, out of WHOLE, rounded up */
	uint8_t order[MOST_NEEDS + 1][MOST_NUMA_NODES]; /* positions, the largest supply first */
	long work_left;
};

struct wants {
	uint64_t of[MOST_NEEDS];
};

unsigned numa_set_count(numa_set set)
{
	return (unsigned)__builtin_popcountll(set);
}

bool cover_holds(const struct cover *cover, numa_set set)
{
	for (unsigned need = 0; need < cover->needs; need++) {
		uint64_t sum = 0;
		for (numa_set left = set; left; left &= left - 1)
			sum += cover->supply[need][__builtin_ctzll(left)];
		if (sum < cover->need[need])
			return false;
	}
	return true;
}

uint64_t cover_best_supply(const struct cover *cover, unsigned need, unsigned count)
{
	const uint64_t *supply = cover->supply[need];
	uint64_t sum = 0;
	for (numa_set taken = 0; numa_set_count(taken) < MIN(count, cover->numa_count);) {
		unsigned best = (unsigned)__builtin_ctzll(~taken);
		for (unsigned position = best; position < cover->numa_count; position++)
			if (!(taken & NUMA_BIT(position)) && supply[position] > supply[best])
				best = position;
		taken |= NUMA_BIT(best);
		sum += supply[best];
	}
	return sum;
}

static uint32_t part_of(uint64_t amount, uint64_t need)
{
	return need == 0 ? 0 : (uint32_t)((double)MIN(amount, need) / (double)need * WHOLE);
}

static void sort_row(struct search *search, unsigned row)
{
	const uint32_t *part = search->part[row];
	const uint64_t *exact = row < search->cover->needs ? search->cover->supply[row] : NULL;
	uint8_t *order = search->order[row];
	for (unsigned position = 0; position < search->cover->numa_count; position++) {
		unsigned at = position;
		for (;
		     at > 0 && (exact ? exact[order[at - 1]] < exact[position] : part[order[at - 1]] < part[position]);
		     at--)
			order[at] = order[at - 1];
		order[at] = (uint8_t)position;
	}
}

static void prepare(struct search *search)
{
	const struct cover *cover = search->cover;
	for (unsigned position = 0; position < cover->numa_count; position++) {
		uint32_t sum = 0;
		for (unsigned need = 0; need < cover->needs; need++)
			sum += search->part[need][position] =
				part_of(cover->supply[need][position], cover->need[need]) + 2;
		search->part[cover->needs][position] = sum;
	}
	for (unsigned row = 0; row <= cover->needs; row++)
		sort_row(search, row);
}

static bool take(const struct cover *cover, struct wants *wants, unsigned position)
{
	bool is_met = true;
	for (unsigned need = 0; need < cover->needs; need++) {
		wants->of[need] -= MIN(wants->of[need], cover->supply[need][position]);
		is_met &= wants->of[need] == 0;
	}
	return is_met;
}

/* Whether the `picks` best of the open NUMA nodes could meet each row, taken by itself. */
static bool is_within_reach(struct search *search, const struct wants *wants, numa_set open, unsigned picks)
{
	const struct cover *cover = search->cover;
	uint64_t all_wants = 0;
	for (unsigned row = 0; row <= cover->needs; row++) {
		bool is_sum = row == cover->needs;
		uint64_t wanted = is_sum ? all_wants : wants->of[row], sum = 0;
		for (unsigned at = 0, left = picks; at < cover->numa_count && left > 0 && sum < wanted; at++) {
			unsigned position = search->order[row][at];
			if (open & NUMA_BIT(position)) {
				sum += is_sum ? search->part[row][position] : cover->supply[row][position];
				left--;
			}
		}
		search->work_left -= cover->numa_count;
		if (sum < wanted)
			return false;
		all_wants += is_sum ? 0 : part_of(wanted, cover->need[row]);
	}
	return true;
}

/*
 * Returns the open NUMA nodes that have no more than this one of anything that is still wanted. If no set with this one
 * works, then no set with one of those does.
 */
static numa_set no_better_than(struct search *search, const struct wants *wants, numa_set open, unsigned position)
{
	const struct cover *cover = search->cover;
	for (unsigned need = 0; need < cover->needs; need++) {
		const uint64_t *supply = cover->supply[need];
		for (numa_set left = supply[position] < wants->of[need] ? open : 0; left; left &= left - 1)
			if (supply[__builtin_ctzll(left)] > supply[position])
				open &= ~(left & -left);
	}
	search->work_left -= cover->numa_count;
	return open;
}

static numa_set search_sets(struct search *search, const struct wants *wants, numa_set open, unsigned picks)
{
	const struct cover *cover = search->cover;
	for (unsigned at = 0; at < cover->numa_count && search->work_left > 0; at++) {
		unsigned position = search->order[cover->needs][at];
		if (!(open & NUMA_BIT(position)))
			continue;
		if (!is_within_reach(search, wants, open, picks))
			break;
		struct wants after = *wants;
		if (take(cover, &after, position))
			return NUMA_BIT(position);
		numa_set rest = picks > 1 ? search_sets(search, &after, open & ~NUMA_BIT(position), picks - 1) : 0;
		if (rest)
			return rest | NUMA_BIT(position);
		open &= ~no_better_than(search, wants, open, position);
	}
	return 0;
}

/* Builds a set by repeatedly adding the NUMA node that meets most of what is still wanted. */
static numa_set search_greedily(const struct cover *cover, struct wants wants)
{
	for (numa_set set = 0; numa_set_count(set) < cover->numa_count;) {
		unsigned best = 0;
		double best_gain = -1;
		for (unsigned position = 0; position < cover->numa_count; position++) {
			double gain = 0;
			for (unsigned need = 0; need < cover->needs; need++)
				if (wants.of[need] > 0)
					gain += (double)MIN(cover->supply[need][position], wants.of[need]) /
						(double)cover->need[need];
			if (!(set & NUMA_BIT(position)) && gain > best_gain) {
				best = position;
				best_gain = gain;
			}
		}
		set |= NUMA_BIT(best);
		if (take(cover, &wants, best))
			return set;
	}
	return 0;
}

numa_set cover_find(const struct cover *cover, unsigned most)
{
	for (unsigned position = 0; most > 0 && position < cover->numa_count; position++)
		if (cover_holds(cover, NUMA_BIT(position)))
			return NUMA_BIT(position);
	if (most <= 1)
		return 0;
	struct wants wants;
	memcpy(wants.of, cover->need, sizeof(wants.of));
	numa_set best = search_greedily(cover, wants);
	if (!best)
		return 0;
	struct search search;
	search.cover = cover;
	search.work_left = SEARCH_WORK;
	prepare(&search);
	for (numa_set smaller = best; smaller;) {
		best = smaller;
		unsigned picks = MIN(most, numa_set_count(best) - 1);
		smaller = picks > 1 ? search_sets(&search, &wants,
						  ~UINT64_C(0) >> (MOST_NUMA_NODES - cover->numa_count), picks)
				    : 0;
	}
	return numa_set_count(best) <= most ? best : 0;
}

#include "manager/orchestrator/scale_down.h"

/* The tasks that a spread rule or a preference counts in one of its domains. */
struct crowd {
	int64_t size;
	bool lacks_label;
	UT_hash_handle hh;
	char name[];
};

/* A spread rule, or one level of the preferences. */
struct level {
	const struct spread_term *spread;
	size_t depth; /* of the preference */
	struct crowd *crowds;
	int64_t largest;
};

/* The slots on one node. */
struct pile {
	const struct slot **slots; /* the first to go is last */
	size_t count;
	struct crowd **crowds; /* one a level */
};

struct thinning {
	const struct profile *profile;
	ARRAY(struct level) levels;
	ARRAY(struct pile) piles;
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

/* A preference's domain is the whole path down to its level. */
static struct crowd *crowd_of(const struct thinning *thinning, struct level *level, const struct node *node)
{
	AUTO_BUFFER struct buffer name = { 0 };
	const char *value = NULL;
	for (size_t depth = 0; depth <= level->depth; depth++) {
		value = level->spread
				? node_label(node, level->spread->topology_key)
				: preference_value(thinning->profile->spec.placement.preferences.items[depth], node);
		buffer_add(&name, value ? value : "\xff", value ? strlen(value) + 1 : 1);
	}
	struct crowd *crowd;
	HASH_FIND(hh, level->crowds, name.data, name.size, crowd);
	if (!crowd) {
		crowd = xcalloc(1, sizeof(*crowd) + name.size);
		crowd->lacks_label = !value;
		memcpy(crowd->name, name.data, name.size);
		HASH_ADD(hh, level->crowds, name, name.size, crowd);
	}
	return crowd;
}

/* In the order that placement heeds them. */
static void add_levels(struct thinning *thinning)
{
	const struct profile *profile = thinning->profile;
	for (int soft = 0; soft < 2; soft++)
		ARRAY_EACH(term, &profile->spreads)
			if (term->soft == soft && spread_counts(term, profile))
				ARRAY_ADD(&thinning->levels)->spread = term;
	for (size_t depth = 0; depth < profile->spec.placement.preferences.count; depth++)
		ARRAY_ADD(&thinning->levels)->depth = depth;
}

static bool level_counts(const struct thinning *thinning, const struct level *level, const struct profile *other)
{
	return level->spread ? matcher_matches(&level->spread->matcher, other)
			     : other->service == thinning->profile->service;
}

static void count_crowds(struct thinning *thinning, const struct state *state)
{
	ARRAY_EACH(level, &thinning->levels)
		TABLE_EACH(node, state->nodes)
			ARRAY_EACH(tenant, &node->usage.tenants)
				if (node->node.state == NODE_READY && level_counts(thinning, level, tenant->profile))
					crowd_of(thinning, level, &node->node)->size += tenant->active;
}

static void add_piles(struct thinning *thinning, const slot_array *placed)
{
	struct pile *pile = NULL;
	ARRAY_EACH(slot, placed) {
		const struct node_info *node = (*slot)->head->node;
		if (!pile || pile->slots[0]->head->node != node) {
			pile = ARRAY_ADD(&thinning->piles);
			*pile = (struct pile){ slot, 0, xcalloc(thinning->levels.count, sizeof(struct crowd *)) };
			for (size_t i = 0; i < thinning->levels.count; i++)
				pile->crowds[i] = crowd_of(thinning, &thinning->levels.items[i], &node->node);
		}
		pile->count++;
	}
}

/* How many hard rules would be skewed by taking a task from here. */
static size_t damage(const struct thinning *thinning, const struct pile *pile)
{
	size_t broken = 0;
	for (size_t i = 0; i < thinning->levels.count; i++) {
		const struct level *level = &thinning->levels.items[i];
		broken += level->spread && !level->spread->soft && !pile->crowds[i]->lacks_label &&
			  level->largest - (pile->crowds[i]->size - 1) > level->spread->max_skew;
	}
	return broken;
}

static bool goes_before(const struct thinning *thinning, const struct pile *a, const struct pile *b)
{
	if (damage(thinning, a) != damage(thinning, b))
		return damage(thinning, a) < damage(thinning, b);
	for (size_t i = 0; i < thinning->levels.count; i++) {
		if (a->crowds[i]->lacks_label != b->crowds[i]->lacks_label)
			return a->crowds[i]->lacks_label;
		if (a->crowds[i]->size != b->crowds[i]->size)
			return a->crowds[i]->size > b->crowds[i]->size;
	}
	if (a->count != b->count)
		return a->count > b->count;
	return compare_worth(a->slots[a->count - 1], b->slots[b->count - 1]) < 0;
}

static const struct slot *take_one(struct thinning *thinning)
{
	ARRAY_EACH(level, &thinning->levels) {
		level->largest = 0;
		TABLE_EACH(crowd, level->crowds)
			level->largest = crowd->lacks_label ? level->largest : MAX(level->largest, crowd->size);
	}
	struct pile *thickest = NULL;
	ARRAY_EACH(pile, &thinning->piles)
		if (pile->count > 0 && (!thickest || goes_before(thinning, pile, thickest)))
			thickest = pile;
	assert(thickest);
	const struct slot *slot = thickest->slots[--thickest->count];
	for (size_t i = 0; i < thinning->levels.count; i++)
		thickest->crowds[i]->size -= level_counts(thinning, &thinning->levels.items[i], slot->head->profile);
	return slot;
}

void scale_down_choose(const struct state *state, const struct profile *profile, slot_array *slots, size_t count,
		       slot_array *victims)
{
	ARRAY_SORT(slots, compare_for_piles);
	for (; count > 0 && !is_placed(slots->items[slots->count - 1]); count--)
		ARRAY_PUSH(victims, slots->items[--slots->count]);
	if (count == 0)
		return;
	struct thinning thinning = { profile };
	add_levels(&thinning);
	count_crowds(&thinning, state);
	add_piles(&thinning, slots);
	for (; count > 0; count--)
		ARRAY_PUSH(victims, take_one(&thinning));

	slots->count = 0; /* the piles lie in order in this very array, so it can be closed up in place */
	ARRAY_EACH(pile, &thinning.piles) {
		for (size_t i = 0; i < pile->count; i++)
			slots->items[slots->count++] = pile->slots[i];
		free(pile->crowds);
	}
	ARRAY_EACH(level, &thinning.levels)
		TABLE_FREE(level->crowds);
	array_clear(&thinning.levels);
	array_clear(&thinning.piles);
}

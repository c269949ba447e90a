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

struct layer {
	const struct slot *slot;
	size_t height; /* how many of the service's slots its node has when it is the next to go from there */
};

/* The slots on the nodes that are in the same crowds. The order in which they go is known beforehand. */
struct pile {
	ARRAY(struct layer) layers; /* the first to go is last */
	UT_hash_handle hh;
	struct crowd *crowds[]; /* one a level */
};

struct thinning {
	const struct profile *profile;
	ARRAY(struct level) levels;
	struct pile *piles;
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
			ARRAY_EACH(counts, &node->allocated.versions)
				if (node->node.state == NODE_READY && level_counts(thinning, level, counts->profile))
					crowd_of(thinning, level, &node->node)->size += counts->active;
}

static struct pile *pile_of(struct thinning *thinning, const struct node *node)
{
	size_t size = thinning->levels.count * sizeof(struct crowd *);
	AUTO_FREE struct pile *made = xcalloc(1, sizeof(*made) + size);
	for (size_t i = 0; i < thinning->levels.count; i++)
		made->crowds[i] = crowd_of(thinning, &thinning->levels.items[i], node);
	struct pile *pile;
	HASH_FIND(hh, thinning->piles, made->crowds, size, pile);
	if (!pile) {
		pile = TAKE(made);
		HASH_ADD_KEYPTR(hh, thinning->piles, pile->crowds, size, pile);
	}
	return pile;
}

/* Positive if `left` goes first. */
static int compare_layers(const void *left, const void *right)
{
	const struct layer *a = left, *b = right;
	return COMPARE(a->height, b->height) ?: compare_worth(b->slot, a->slot);
}

static void add_piles(struct thinning *thinning, const slot_array *placed)
{
	const struct node_info *node = NULL;
	struct pile *pile = NULL;
	size_t height = 0;
	ARRAY_EACH(slot, placed) {
		if (!pile || (*slot)->head->node != node) {
			node = (*slot)->head->node;
			pile = pile_of(thinning, &node->node);
			height = 0;
		}
		ARRAY_PUSH(&pile->layers, ((struct layer){ *slot, ++height }));
	}
	TABLE_EACH(each, thinning->piles)
		ARRAY_SORT(&each->layers, compare_layers);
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
	return compare_layers(&a->layers.items[a->layers.count - 1], &b->layers.items[b->layers.count - 1]) > 0;
}

static const struct slot *take_one(struct thinning *thinning)
{
	ARRAY_EACH(level, &thinning->levels) {
		level->largest = 0;
		TABLE_EACH(crowd, level->crowds)
			level->largest = crowd->lacks_label ? level->largest : MAX(level->largest, crowd->size);
	}
	struct pile *thickest = NULL;
	TABLE_EACH(pile, thinning->piles)
		if (pile->layers.count > 0 && (!thickest || goes_before(thinning, pile, thickest)))
			thickest = pile;
	assert(thickest);
	const struct slot *slot = thickest->layers.items[--thickest->layers.count].slot;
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
	/* Each choice looks at every pile, and a plan must not hold up Raft. */
	enum { VISITS_A_PLAN = 2000000 };
	for (count = MIN(count, 1 + VISITS_A_PLAN / (1 + HASH_COUNT(thinning.piles))); count > 0; count--)
		ARRAY_PUSH(victims, take_one(&thinning));

	slots->count = 0;
	TABLE_EACH(pile, thinning.piles) {
		ARRAY_EACH(layer, &pile->layers)
			slots->items[slots->count++] = layer->slot;
		array_clear(&pile->layers);
	}
	ARRAY_EACH(level, &thinning.levels)
		TABLE_FREE(level->crowds);
	array_clear(&thinning.levels);
	TABLE_FREE(thinning.piles);
}

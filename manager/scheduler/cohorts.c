#include "manager/scheduler/cohorts.h"

struct posting {
	uint64_t label; /* a hash: two labels that share one only make a search find more */
	cohort_array cohorts;
	UT_hash_handle hh;
};

static uint64_t hash_label(const char *key, const char *value)
{
	unsigned of_key, of_value;
	HASH_VALUE(key, strlen(key), of_key);
	HASH_VALUE(value, strlen(value), of_value);
	return (uint64_t)of_key << 32 | of_value;
}

static void post(struct posting **index, const char *key, const char *value, struct cohort *cohort)
{
	uint64_t label = hash_label(key, value);
	struct posting *posting = TABLE_FIND_ID(*index, label);
	if (!posting) {
		posting = NEW(struct posting);
		posting->label = label;
		TABLE_ADD_ID(*index, label, posting);
	}
	ARRAY_PUSH(&posting->cohorts, cohort);
}

/* A requirement that only the holders of certain labels meet, or NULL. All of a stack share its label, so that comes
 * last. */
static const struct requirement *anchor_of(const struct matcher *matcher)
{
	const struct requirement *anchor = NULL;
	ARRAY_EACH(requirement, &matcher->requirements)
		if (requirement->operation == OPERATOR_IN && (!anchor || strcmp(anchor->key, STACK_LABEL) == 0))
			anchor = requirement;
	return anchor;
}

static void index_cohort(struct cohorts *cohorts, struct cohort *cohort)
{
	ARRAY_EACH(label, &cohort->profile->labels)
		post(&cohorts->having, label->key, label->value, cohort);
	ARRAY_EACH(term, &cohort->profile->peers) {
		const struct requirement *anchor = anchor_of(&term->matcher);
		if (!anchor)
			ARRAY_PUSH(&cohorts->seeking_anything, cohort);
		else
			ARRAY_EACH(value, &anchor->values)
				post(&cohorts->seeking, anchor->key, *value, cohort);
	}
}

void cohorts_add(struct cohorts *cohorts, const struct profile *profile, size_t site)
{
	struct cohort *cohort;
	HASH_FIND_PTR(cohorts->all, &profile, cohort);
	if (!cohort) {
		cohort = NEW(struct cohort);
		*cohort = (struct cohort){ profile, cpuset_new() };
		HASH_ADD_PTR(cohorts->all, profile, cohort);
		index_cohort(cohorts, cohort);
	}
	hwloc_bitmap_set(cohort->sites, (unsigned)site);
}

static void clear_index(struct posting **index)
{
	TABLE_EACH(posting, *index)
		array_clear(&posting->cohorts);
	TABLE_FREE(*index);
}

void cohorts_clear(struct cohorts *cohorts)
{
	TABLE_EACH(cohort, cohorts->all)
		cpuset_free(&cohort->sites);
	TABLE_FREE(cohorts->all);
	clear_index(&cohorts->having);
	clear_index(&cohorts->seeking);
	array_clear(&cohorts->seeking_anything);
}

static void find(const struct cohorts *cohorts, struct cohort *cohort, cohort_array *ret)
{
	if (cohort->found_in != cohorts->searches)
		ARRAY_PUSH(ret, cohort);
	cohort->found_in = cohorts->searches;
}

static void find_posted(const struct cohorts *cohorts, struct posting *index, const char *key, const char *value,
			cohort_array *ret)
{
	uint64_t label = hash_label(key, value);
	const struct posting *posting = TABLE_FIND_ID(index, label);
	if (posting)
		ARRAY_EACH(cohort, &posting->cohorts)
			find(cohorts, *cohort, ret);
}

static void find_matched(const struct cohorts *cohorts, const struct matcher *matcher, cohort_array *ret)
{
	const struct requirement *anchor = anchor_of(matcher);
	if (anchor)
		ARRAY_EACH(value, &anchor->values)
			find_posted(cohorts, cohorts->having, anchor->key, *value, ret);
	else
		TABLE_EACH(cohort, cohorts->all)
			find(cohorts, cohort, ret);
}

void cohorts_find_matched(struct cohorts *cohorts, const struct matcher *matcher, cohort_array *ret)
{
	cohorts->searches++;
	find_matched(cohorts, matcher, ret);
}

void cohorts_find_related(struct cohorts *cohorts, const struct profile *profile, cohort_array *ret)
{
	cohorts->searches++;
	ARRAY_EACH(term, &profile->peers)
		find_matched(cohorts, &term->matcher, ret);
	ARRAY_EACH(label, &profile->labels)
		find_posted(cohorts, cohorts->seeking, label->key, label->value, ret);
	ARRAY_EACH(cohort, &cohorts->seeking_anything)
		find(cohorts, *cohort, ret);
}

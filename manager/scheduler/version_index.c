#include "manager/scheduler/version_index.h"

struct posted_version {
	struct placed_version *version;
	struct posted_version *prev, *next;
};

/* The versions that are filed under one label. */
struct posting {
	uint64_t label; /* a hash; a collision only makes a search return more */
	struct posted_version *versions;
	UT_hash_handle hh;
};

static uint64_t hash_label(const char *key, const char *value)
{
	unsigned of_key, of_value;
	HASH_VALUE(key, strlen(key), of_key);
	HASH_VALUE(value, strlen(value), of_value);
	return (uint64_t)of_key << 32 | of_value;
}

static void post(struct arena *arena, struct posting **postings, const char *key, const char *value,
		 struct placed_version *version)
{
	uint64_t label = hash_label(key, value);
	struct posting *posting = TABLE_FIND_ID(*postings, label);
	if (!posting) {
		posting = arena_copy(arena, &(struct posting){ label }, sizeof(*posting));
		TABLE_ADD_ID(*postings, label, posting);
	}
	struct posted_version *posted = arena_copy(arena, &(struct posted_version){ version }, sizeof(*posted));
	DL_APPEND(posting->versions, posted);
}

/*
 * Returns a requirement that can be looked up by label, or NULL. The stack's label is the last choice, because every
 * service of the stack has it.
 */
static const struct requirement *indexed_requirement(const struct matcher *matcher)
{
	const struct requirement *indexed = NULL;
	ARRAY_EACH(requirement, &matcher->requirements)
		if (requirement->operation == OPERATOR_IN && (!indexed || strcmp(indexed->key, STACK_LABEL) == 0))
			indexed = requirement;
	return indexed;
}

static void index_version(struct version_index *index, struct placed_version *version)
{
	ARRAY_EACH(label, &version->profile->labels)
		post(&index->arena, &index->by_label, label->key, label->value, version);
	ARRAY_EACH(term, &version->profile->peers) {
		const struct requirement *indexed = indexed_requirement(&term->matcher);
		if (!indexed)
			ARRAY_PUSH(&index->wanting_any_label, version);
		else
			ARRAY_EACH(value, &indexed->values)
				post(&index->arena, &index->by_wanted_label, indexed->key, *value, version);
	}
}

void version_index_add(struct version_index *index, const struct profile *profile, size_t candidate)
{
	struct placed_version *version;
	HASH_FIND_PTR(index->all, &profile, version);
	if (!version) {
		version = arena_take(&index->arena, sizeof(*version));
		*version = (struct placed_version){ profile, cpuset_new() };
		HASH_ADD_PTR(index->all, profile, version);
		index_version(index, version);
	}
	hwloc_bitmap_set(version->candidates, (unsigned)candidate);
}

void version_index_clear(struct version_index *index)
{
	TABLE_EACH(version, index->all)
		cpuset_free(&version->candidates);
	HASH_CLEAR(hh, index->all);
	HASH_CLEAR(hh, index->by_label);
	HASH_CLEAR(hh, index->by_wanted_label);
	arena_clear(&index->arena);
	array_clear(&index->wanting_any_label);
}

static void find(const struct version_index *index, struct placed_version *version, placed_version_array *ret)
{
	if (version->found_in != index->searches)
		ARRAY_PUSH(ret, version);
	version->found_in = index->searches;
}

static void find_posted(const struct version_index *index, struct posting *postings, const char *key, const char *value,
			placed_version_array *ret)
{
	uint64_t label = hash_label(key, value);
	const struct posting *posting = TABLE_FIND_ID(postings, label);
	for (const struct posted_version *each = posting ? posting->versions : NULL; each; each = each->next)
		find(index, each->version, ret);
}

static void find_matched(const struct version_index *index, const struct matcher *matcher, placed_version_array *ret)
{
	const struct requirement *indexed = indexed_requirement(matcher);
	if (indexed)
		ARRAY_EACH(value, &indexed->values)
			find_posted(index, index->by_label, indexed->key, *value, ret);
	else
		TABLE_EACH(version, index->all)
			find(index, version, ret);
}

void version_index_find_matched(struct version_index *index, const struct matcher *matcher, placed_version_array *ret)
{
	index->searches++;
	find_matched(index, matcher, ret);
}

void version_index_find_labelled(struct version_index *index, const char *key, const char *value,
				 placed_version_array *ret)
{
	index->searches++;
	find_posted(index, index->by_label, key, value, ret);
}

void version_index_find_related(struct version_index *index, const struct profile *profile, placed_version_array *ret)
{
	index->searches++;
	ARRAY_EACH(term, &profile->peers)
		find_matched(index, &term->matcher, ret);
	ARRAY_EACH(label, &profile->labels)
		find_posted(index, index->by_wanted_label, label->key, label->value, ret);
	ARRAY_EACH(version, &index->wanting_any_label)
		find(index, *version, ret);
}

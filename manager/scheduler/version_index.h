/*
 * An index of the spec versions that have tasks on nodes. Selectors are matched against versions, never against single
 * tasks, and the index by label saves matching each of thousands of services against all the others.
 */
#pragma once

#include "proto/base/arena.h"
#include "proto/base/cpuset.h"
#include "proto/base/table.h"
#include "proto/placement/profile.h"

struct placed_version {
	const struct profile *profile;
	hwloc_bitmap_t candidates; /* the nodes where it has tasks, or had some in this round */
	uint64_t found_in;         /* the number of the last search that found it */
	UT_hash_handle hh;
};
typedef ARRAY(struct placed_version *) placed_version_array;

struct version_index {
	struct placed_version *all;
	struct posting *by_label, *by_wanted_label; /* by their own labels, and by those that their terms require */
	placed_version_array wanting_any_label;     /* those with a term that requires no particular label */
	uint64_t searches;
	struct arena arena; /* holds the versions and the postings */
};

void version_index_add(struct version_index *index, const struct profile *profile, size_t candidate);
void version_index_clear(struct version_index *index);

/* Appends the versions that the matcher may match, each once. The caller must still test each of them. */
void version_index_find_matched(struct version_index *index, const struct matcher *matcher, placed_version_array *ret);
/* The same for the versions that may have the label. */
void version_index_find_labelled(struct version_index *index, const char *key, const char *value,
				 placed_version_array *ret);
/* The same for the versions that the profile's affinity terms may match, or whose terms may match it. */
void version_index_find_related(struct version_index *index, const struct profile *profile, placed_version_array *ret);

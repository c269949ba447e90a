/* The tasks of one spec version. Selectors are matched against these, never against single tasks. */
#pragma once

#include "proto/base/cpuset.h"
#include "proto/base/table.h"
#include "proto/placement/profile.h"

struct placed_version {
	const struct profile *profile;
	hwloc_bitmap_t candidates; /* where it has, or in this round had, tasks */
	uint64_t found_in;         /* the last search that found it */
	UT_hash_handle hh;
};
typedef ARRAY(struct placed_version *) placed_version_array;

/* With an index by label, so that thousands of services need not each be matched against all the others. */
struct version_index {
	struct placed_version *all;
	struct posting *by_label,
		*by_wanted_label;               /* by a label that they have; by one that a term of theirs requires */
	placed_version_array wanting_any_label; /* with a term that requires no one label */
	uint64_t searches;
};

void version_index_add(struct version_index *index, const struct profile *profile, size_t candidate);
void version_index_clear(struct version_index *index);

/* These append each cohort at most once, and may append more than match. */
void version_index_find_matched(struct version_index *index, const struct matcher *matcher, placed_version_array *ret);
/* Those that the profile's peer terms match, and those whose peer terms match it. */
void version_index_find_related(struct version_index *index, const struct profile *profile, placed_version_array *ret);

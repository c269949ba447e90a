/* The tasks of one spec version. Selectors are matched against these, never against single tasks. */
#pragma once

#include "proto/base/cpuset.h"
#include "proto/base/table.h"
#include "proto/placement/profile.h"

struct cohort {
	const struct profile *profile;
	hwloc_bitmap_t sites; /* where it has, or in this round had, tasks */
	uint64_t found_in;    /* the last search that found it */
	UT_hash_handle hh;
};
typedef ARRAY(struct cohort *) cohort_array;

/* With an index by label, so that thousands of services need not each be matched against all the others. */
struct cohorts {
	struct cohort *all;
	struct posting *having, *seeking; /* by a label that they have; by one that a term of theirs requires */
	cohort_array seeking_anything;    /* with a term that requires no one label */
	uint64_t searches;
};

void cohorts_add(struct cohorts *cohorts, const struct profile *profile, size_t site);
void cohorts_clear(struct cohorts *cohorts);

/* These append each cohort at most once, and may append more than match. */
void cohorts_find_matched(struct cohorts *cohorts, const struct matcher *matcher, cohort_array *ret);
/* Those that the profile's peer terms match, and those whose peer terms match it. */
void cohorts_find_related(struct cohorts *cohorts, const struct profile *profile, cohort_array *ret);

/* Finds out whether a gang's waiting members fit together, and where. */
#pragma once

#include "manager/scheduler/trial.h"
#include "store/state/gangs.h"

/*
 * Books at least the needed members, in the tightest domain that takes them all or else in the roomiest that takes
 * enough. Returns false, with nothing booked, if it finds no way to.
 */
bool gang_fit(struct trial *trial);
/* Whether arithmetic alone leaves it open that they fit now. */
bool gang_may_fit(struct trial *trial);
/* As gang_fit(), in the nodes that the trial is confined to, and for exactly the needed members. */
bool gang_fit_needed(struct trial *trial);
/* Books each member on the node where room is held for it. Returns false, with nothing booked, if too few fit there. */
bool gang_fit_as_nominated(struct trial *trial);
/* Says how far a trial that does not fit gets, and what stops it. */
char *gang_explain_misfit(struct trial *trial);

/*
 * Returns why these tasks would not fit together even if every node were empty and active, or NULL. It is NULL too
 * where a bounded search cannot tell. The checks that it took are added to `*checks`.
 */
char *gang_why_beyond_cluster(const struct state *state, const struct gang_survey *gang, const task_array *tasks,
			      size_t *checks);
/* Whether arithmetic alone shows that the function above would return NULL, which is much quicker. */
bool gang_is_plainly_possible(struct trial *trial);
bool gang_is_beyond_cluster(const struct state *state, const struct service_info *service);

/* Turns the decision on a gang into the bindings, evictions and notes of a plan. */
#pragma once

#include "manager/scheduler/gang.h"

/*
 * Takes the decision's places if the gang starts. Notes that only inform stop once the plan has `most_notes`. Returns
 * false if some had to be left to the next plan.
 */
bool gang_add_to_plan(const struct round *round, struct gang_decision *decision, size_t most_notes, struct plan *plan);
/*
 * Gives up the nominations of every waiting gang but that of `nominee`. A round decides nothing for a gang that is in
 * the middle of a change, or that its budgets leave out, and such a gang would keep them.
 */
void gang_release_others(const struct round *round, const struct service_info *nominee, struct plan *plan);

/*
 * Finds the few nodes that could be the best for one task, without visiting the others. The rules split the nodes into
 * groups that they cannot tell apart, and single out the nodes that differ from their group, such as one that has a
 * task to avoid. The list has those, and the best node of each group. So it has every score that the whole cluster has,
 * and gives the same choice.
 */
#pragma once

#include "manager/scheduler/placer.h"

/* Fills in the placer's `finalists`, without scores. Returns false if it cannot, or if that would save nothing. */
bool shortlist_make(struct placer *placer);

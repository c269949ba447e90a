/* Starts and ends the runs of a scheduled job. */
#pragma once

#include "manager/orchestrator/pass.h"

/* Plans to start or skip a run if one is due, and returns whether it has planned anything. */
bool runs_start_if_due(const struct pass *pass);
/* Ends the open run if none of its tasks is left. Call it only after a pass that has found nothing else to do. */
void runs_end_if_over(const struct pass *pass);

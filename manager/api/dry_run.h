/* `stack deploy --dry-run`. A rehearsal can be long, so a child holds it. */
#pragma once

#include "manager/server.h"

/* Shows the callers that theirs goes on, and ends those whose caller has gone. */
void dry_runs_tick(struct manager *manager);

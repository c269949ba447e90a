/* `stack deploy --dry-run`. It may plan for a long time, so a forked child does it. */
#pragma once

#include "manager/server.h"

/* Sends each caller a keep-alive, and kills the dry runs whose callers have gone. */
void dry_runs_tick(struct manager *manager);

/* Online backups. A forked copy of this process writes the state into a pipe, as fast as the caller reads it. */
#pragma once

#include "manager/server.h"

/* Goes on with those that waited for their caller, and gives up on those that waited too long. */
void backups_tick(struct manager *manager);

call_handler handle_backup;

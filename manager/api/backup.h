/* Online backups. A forked copy of this process writes the state into a pipe, as fast as the caller reads it. */
#pragma once

#include "manager/server.h"

/* Resumes the backups whose callers have caught up, and ends those whose callers have gone. */
void backups_tick(struct manager *manager);

call_handler handle_backup;

/* Making a manager a member of its cluster when it starts. */
#pragma once

#include "manager/bootstrap/options.h"
#include "manager/server.h"

/* Opens the identity and the log in the data directory, first founding, joining or restoring a cluster if it has none.
 */
int manager_enrol(struct manager *manager, const struct manager_options *options, struct error *err);

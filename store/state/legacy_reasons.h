/*
 * Cluster version 1 has no reason codes, and its managers tell a reason by how the message begins. These translate,
 * until the cluster's version rises.
 */
#pragma once

#include "proto/model/task.h"

/* Takes NULL. */
enum task_reason legacy_reason_of(const char *message);
/* Makes a message begin as those managers expect for its reason, however it has been reworded. */
void legacy_reason_mark(char **message, enum task_reason reason);

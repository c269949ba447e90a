/* Keeps the description that the agent gives the managers true: its hardware, what it can do, and its network key. */
#pragma once

#include "agent/parts.h"

/* Opens the cgroups, finds out what this machine has and can do, and describes it. */
int description_open(struct agent *agent, struct error *err);
/*
 * Sends a new description if the hardware has changed. The managers then replace the tasks whose CPUs or devices are
 * gone.
 */
void description_follow_host(struct agent *agent);
/* Call it before the first session, which must begin with a key, or the managers would evict tasks that need one. */
int description_load_key(struct agent *agent, struct error *err);
/* Makes a network key for each new certificate, and describes the node by it. */
void description_follow_certificate(struct agent *agent);

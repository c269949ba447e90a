/* Keeps a manager's own standing current: its certificate, and the address that the cluster has for it. */
#pragma once

#include "manager/server.h"

void upkeep_tick(struct manager *manager);

/* What this machine has to offer. */
#pragma once

#include "proto/model/topology.h"

/* Fills in the platform, CPUs and memory. Only what our own cpuset allows is offered, and no isolated CPU. */
int node_discover(const struct offer *offer, struct node_description *ret, struct error *err);

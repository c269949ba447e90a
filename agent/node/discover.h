/* What this machine has to offer. */
#pragma once

#include "proto/placement/topology.h"

/* Fills in the platform, CPUs, memory, hugepages and devices. Only what our own cpuset allows is offered. */
int node_discover(const struct offer *offer, const string_array *devices, struct node_description *ret,
		  struct error *err);
/* Whether the kernel gives cookies, or needs none on these CPUs. */
enum cookie_support node_probe_cookies(const struct node_description *machine);
/* Cheap to read, and different once discovery would find something else: CPUs, cpuset, memory, hugepages or devices. */
char *node_fingerprint(bool with_devices);

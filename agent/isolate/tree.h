/* A task's processes, found through /proc, for when there is no cgroup to hold them. */
#pragma once

#include "agent/shim/process.h"
#include "proto/base/cpuset.h"

typedef ARRAY(struct process) process_array;

process_array processes_now(void);
/* Sets the affinity of every thread of one process. */
void process_bind(pid_t pid, hwloc_const_bitmap_t cpus);
/* The same for all that descend from `ancestor`. */
void tree_bind(const process_array *processes, pid_t ancestor, hwloc_const_bitmap_t cpus);
/*
 * Kills a task that lost its shim: its session, its descendants, and whatever has `mark` (NAME=VALUE) in its
 * environment. Returns true once none is left.
 */
bool tree_kill(struct process_id task, const char *mark);

/* Reaps and kills the shim's children: the one that it started, and the orphans that it inherits as a subreaper. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Blocks every signal, and returns a descriptor to read them from. */
int reaper_open_signals(void);
/*
 * Reaps orphans, and returns whether the task has exited. The task stays a zombie, so that the id of its process group
 * cannot be reused before we kill that group.
 */
bool reaper_has_exited(pid_t task);
/* Kills the task and all its descendants, waits until none is left, and returns the task's wait status. */
int reaper_kill_tree(pid_t task);

/* A subreaper's children: the one that it started, and the orphans that come to it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Blocks every signal, and returns a descriptor to read them from. */
int reaper_open_signals(void);
/* Reaps the orphans that we inherit, but not the task: while it is a zombie, its process group's id is still ours. */
bool reaper_has_exited(pid_t task);
/* Returns the task's wait status, once nothing is left. */
int reaper_kill_tree(pid_t task);

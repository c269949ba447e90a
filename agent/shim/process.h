/* Processes as /proc shows them. */
#pragma once

#include "agent/shim/contract.h"

struct process {
	struct process_id id;
	pid_t parent;
	pid_t session;
	bool is_zombie;  /* its main thread has exited; others may still run */
	bool is_exiting; /* its main thread has begun to exit */
	bool is_killed;  /* its main thread has a fatal signal pending; only from process_read_status */
	bool is_asleep;  /* it waits for an event, as it never does in an exec; only from process_read_status */
	bool is_kernel_thread;
	bool is_bound; /* only the kernel may change its affinity */
	int threads;
};

/*
 * These two, and process_open_root, wait for as long as the process is in an exec. So the agent's loop uses them only
 * on shims, and has agent/isolate/proc_file.h for other processes.
 */
bool process_read(pid_t pid, struct process *ret);
bool process_is_alive(struct process_id id);
/* Parses the text of /proc/PID/stat. */
bool process_parse(pid_t pid, const char *text, struct process *ret);
/* Never waits for the process, but leaves the start time at 0. It takes a thread's id too. */
bool process_read_status(pid_t pid, struct process *ret);
/* Whether all of its threads have exited. */
bool process_has_ended(const struct process *process);
/* Returns a descriptor of the process's root directory, or -1 if it has ended. */
int process_open_root(struct process_id id);
/* Reads each as process_read_status does. */
void processes_for_each(void (*callback)(void *data, const struct process *process), void *data);
/* Returns the pid that an OCI runtime has left in a file, or 0. */
pid_t pid_file_read(const char *path);

/*
 * The node's side of `ctl task cp`: this program again, run as an exec's command. It needs nothing of an image, since
 * it reaches a container's files from outside, through its root. In a process task it runs as the task's user.
 */
#pragma once

#include "agent/launch/driver.h"
#include "proto/messages/exec.h"

#define COPIER_OPTION "--copy-files"

/* Appends the words of the command, which finds the program as SHIM_FD_EXTRA. `exec` gives the task. */
void copier_command(const struct copy_request *request, const struct exec_launch *exec, string_array *command);
__attribute__((noreturn)) void copier_main(const char *job_text);

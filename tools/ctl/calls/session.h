/*
 * Joins our streams to a command on a node. A second process passes the input on, so that neither direction holds up
 * the other, and so that it can hang up if this one is killed.
 */
#pragma once

#include "proto/base/buffer.h"
#include "proto/messages/exec.h"
#include "tools/ctl/ctl.h"

/* clang-format off */
#define SESSION_OPTIONS \
	{ "interactive", NULL, "pass standard input on to the command", 'i' }, \
	{ "tty", NULL, "give the command a terminal", 't' }
#define OVERRIDE_OPTIONS \
	{ "user", "USER[:GROUP]", "run as this user, and not as the task's", 'u' }, \
	{ "env", "KEY[=VALUE]", "a variable; without a value, ctl's own", 'e' }, \
	{ "workdir", "PATH", "the working directory", 'w' }
/* clang-format on */

struct session {
	struct exec_request start; /* all that it points to is borrowed */
	int input, output;
	struct buffer *errors; /* collects the command's errors; if it is NULL they go to ours */
};

/* Prepares a session on the standard streams, as SESSION_OPTIONS say. */
int session_prepare(struct ctl *ctl, struct session *ret);
/* Starts it in the task of that id or name. A service's name stands for one of its running tasks. */
int session_start_in(struct ctl *ctl, struct session *session, const char *task);
/* Attaches to the one-off task in `start`, which starts it. Call it again for as long as the reply says "preparing". */
int session_attach(struct ctl *ctl, struct session *session, struct exec_reply *ret);
/* Passes the streams on until the command has ended. */
int session_run(struct ctl *ctl, const struct session *session, int *ret_status);
/* Ends a session that was started and never run. */
void session_hang_up(struct ctl *ctl, const struct exec_request *start);

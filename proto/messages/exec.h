/*
 * `task exec` and `service run`, as requests and replies, so that they need no stream through the managers. Every
 * request may be sent twice: the streams are counted in bytes, and the node keeps output until a request shows that it
 * has arrived.
 */
#pragma once

#include "proto/schema/labels.h"

/* A node answers within EXEC_HOLD_MS, and kills a command that nobody has asked about for EXEC_LEASE_MS. */
enum { EXEC_HOLD_MS = 1000, EXEC_LEASE_MS = 10000 };
#define EXEC_WINDOW ((size_t)256 * 1024)

enum exec_step {
	EXEC_START,
	EXEC_READ,  /* answered once there is output, or an exit code */
	EXEC_WRITE, /* answered once the input is taken; also carries the terminal's size, and renews the lease */
	EXEC_HANG_UP,
	EXEC_ATTACH, /* starts a one-off task itself, on the session's streams; answered once it has, or after a while
		      */
};

/* How a command differs from its task. */
struct exec_overrides {
	char *user, *directory;
	label_array environment;
};

/* `ctl task cp`, which runs in place of a command. The files are a tar stream on its input or its output. */
struct copy_request {
	char *path;
	bool is_into_task;
	char *name;        /* into the task: what the stream's top entry must be called, or NULL for any entries */
	bool keeps_owners; /* into the task */
	bool follows_link; /* out of the task */
};

struct exec_request {
	uint64_t task;
	uint64_t session; /* chosen by ctl */
	int step;
	string_array command;
	bool has_input;
	char *terminal; /* the value of TERM, or NULL for no terminal */
	uint32_t rows, columns;
	struct bytes input;
	uint64_t input_at;
	bool input_ends;
	uint64_t output_at, errors_at;
	struct exec_overrides overrides;
	struct copy_request *copy;
};

struct exec_reply {
	int32_t exit_code;
	bool has_ended; /* the command has exited, and this is the last of its output */
	struct bytes output, errors;
	uint64_t input_taken;
	/* The rest are about a one-off task. */
	bool is_preparing;
	char *message; /* how its image's pull goes; or why it ended, if its status does not say all */
};

extern const struct schema exec_overrides_schema, copy_request_schema, exec_request_schema, exec_reply_schema;

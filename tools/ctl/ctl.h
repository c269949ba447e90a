/* The state that every `ctl` command works with, and the functions that the commands share. */
#pragma once

#include "proto/base/options.h"
#include "proto/messages/changes.h"
#include "proto/messages/exec.h"
#include "proto/messages/views.h"
#include "proto/wire/client.h"

#define ANY_NUMBER SIZE_MAX

struct ctl {
	struct options options;
	const char *noun;
	string_array operands; /* borrowed */
	struct client client;
	bool json, stale;
	uint64_t timeout_ms; /* 0 if none was given */
	uint64_t deadline_ms;
	struct error err;
	int exit_status; /* of a command that was run in a task */
};

enum command_kind {
	COMMAND_LOCAL,    /* needs no cluster */
	COMMAND_READS,    /* takes --stale */
	COMMAND_CHANGES,  /* takes --detach */
	COMMAND_ATTACHES, /* what it does lasts only as long as the command, so it takes neither */
};

struct ctl_command {
	const char *verb; /* NULL ends a table */
	const char *usage;
	const char *summary;
	/* Returns 0, or -errno with ctl->err set. */
	int (*run)(struct ctl *ctl);
	enum command_kind kind;
	size_t least_operands, most_operands;
	const struct option_row *options;
	bool operands_are_a_command;
	const struct option_row *more_options; /* a second table, for when one is shared with another command */
	bool shows_progress;                   /* takes --quiet */
	void (*fill_options)(void);            /* for tables that take work to make, which other commands are spared */
};

extern const struct ctl_command stack_commands[], service_commands[], task_commands[], node_commands[],
	network_commands[], cluster_commands[], manager_commands[], context_commands[], volume_commands[],
	document_commands[], image_commands[], team_commands[];
/* It follows `ctl` directly, so its verb is empty. */
extern const struct ctl_command ui_command;

/* calls.c */
struct client_call ctl_call_for(const struct ctl *ctl, enum method method, const void *body);
int ctl_call(struct ctl *ctl, enum method method, const void *body, void *reply);
/* Returns a listing's items as a JSON array. */
int ctl_list(struct ctl *ctl, enum method method, const void *request, json_t **ret);
/*
 * Receives rows one at a time, since a million of them take gigabytes as JSON. `begin_again` is called before a retry.
 */
struct row_sink {
	void (*take)(void *data, json_t *row);
	void (*begin_again)(void *data);
	void *data;
};
int ctl_list_into(struct ctl *ctl, enum method method, const void *request, struct row_sink sink);

/* changes.c */
enum awaited { AWAIT_NOTHING, AWAIT_SERVICES, AWAIT_DRAIN, AWAIT_RESTARTS };
/* Makes a change, says what it did, and unless --detach waits for it to take effect. */
int ctl_change(struct ctl *ctl, enum method method, const void *body, enum awaited awaited);
/* Does the same for a change that has been made already. */
int ctl_follow_change(struct ctl *ctl, enum method method, const struct outcome *outcome, enum awaited awaited);

/* exec.c: `task exec` exits with the status of its command, if it gets one. */
extern const struct option_row exec_options[];
int ctl_exec(struct ctl *ctl);
int ctl_read_overrides(struct ctl *ctl, struct exec_overrides *ret);

/* run.c */
extern const struct option_row run_options[];
int ctl_service_run(struct ctl *ctl);

/* make_room.c */
extern const struct option_row make_room_options[];
int ctl_make_room(struct ctl *ctl);

/* copy.c */
extern const struct option_row copy_options[];
int ctl_copy(struct ctl *ctl);

/* audit.c */
extern const struct option_row audit_options[];
int ctl_audit(struct ctl *ctl);

/* events.c */
extern const struct option_row event_options[];
int ctl_events(struct ctl *ctl);

/* versions.c */
extern const struct option_row rollback_options[];
int ctl_service_update(struct ctl *ctl);
int ctl_service_history(struct ctl *ctl);
int ctl_service_rollback(struct ctl *ctl);

/* rotate.c */
extern const struct option_row rotation_options[];
int ctl_rotate(struct ctl *ctl);
int ctl_rotation(struct ctl *ctl);

/* backup.c */
extern const struct option_row backup_options[];
int ctl_backup(struct ctl *ctl);

/* explain.c */
extern const struct option_row explain_options[];
int ctl_explain(struct ctl *ctl);

/* preview.c */
int ctl_preview(struct ctl *ctl, const struct services_put *put);

/* verify.c, topology.c */
int ctl_verify(struct ctl *ctl);
int ctl_topology(struct ctl *ctl);

/* Shared by several nouns. */
extern const struct option_row task_list_options[], log_options[];
int ctl_print_tasks(struct ctl *ctl, const struct query *query);
int ctl_print_services(struct ctl *ctl, const struct query *query);
int ctl_print_logs(struct ctl *ctl, const struct query *query);

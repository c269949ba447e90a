/* The log's entries. `state_apply` is a pure function of the state and the entry. */
#pragma once

#include "proto/base/formats.h"
#include "proto/messages/messages.h"
#include "proto/schema/needs.h"
#include "store/apply/plan.h"
#include "store/state/state.h"

#define MANAGER_REMOVED "this manager was removed from the cluster; to join again, empty its data directory"

/* Its argument is the release that is needed. */
#define MANAGER_TOO_OLD "the managers of this cluster must run Paddock %s or later; upgrade this one"

#define NODE_REMOVED "this node was removed from the cluster"
#define NODE_HAS_OTHER_AGENT "another agent has become this node's"

/* How long a command's id is remembered. A sender must stop repeating a command well within this. */
#define RECEIPT_LIFE_MS (UINT64_C(10) * 60 * 1000)

/* The numbers are in the log and are never reused. */
enum op {
	OP_BARRIER = 0, /* does nothing; whoever sees it applied has all that was committed before it was sent */
	OP_CLUSTER_INIT = 1,
	OP_CLUSTER_UPDATE = 2,
	OP_MANAGER_ADD = 3,
	OP_MANAGER_REMOVE = 4,
	OP_NODE_JOIN = 5,
	OP_NODE_REPORT = 6,
	OP_NODE_UPDATE = 7,
	OP_NODES_REMOVE = 8,
	OP_SERVICES_PUT = 9,
	OP_SERVICES_SCALE = 10,
	OP_SERVICES_REMOVE = 11,
	OP_STACKS_REMOVE = 12,
	OP_PLAN = 13,
	OP_MANAGER_MOVE = 14,
	OP_TOKEN_ROTATE = 15,
	OP_CONTEXT_ADD = 16,
	OP_CONTEXTS_REMOVE = 17,
	OP_SERVICE_ROLLBACK = 18,
	OP_SERVICE_REBALANCE = 19,
	OP_DOCUMENTS_REMOVE = 20,
	OP_VOLUME_UPDATE = 22,
	OP_NETWORKS_REMOVE = 23,
	OP_VERSION_RAISE = 24,
	OP_TASKS_RESTART = 25,
	OP_SERVICE_RUN = 26,
	OP_TEAM_PUT = 27,
	OP_TEAMS_REMOVE = 28,
	OP_DOCUMENT_RELABEL = 29,
	OP_MAKE_ROOM = 30,
	OP_AUDIT = 35,
	OP_NODE_CLAIM = 36,
	OP_NODE_DEFENCE = 37,
	OP_ROTATION_BEGIN = 40,
	OP_ROTATION_ADVANCE = 41,
	OP_ROTATION_READY = 42,
	OP_DOCUMENTS_RESEAL = 43,
	OP_NODE_KEYS = 44,
	OP_END
};

struct applying;

struct command {
	uint64_t id;
	uint32_t op;
	struct bytes payload;
	struct audit_record *record; /* who asked for it, or NULL; `apply` adds the outcome */
	uint64_t deployer;           /* the context whose rights `apply` must check, or 0 */
};

/* Time and randomness are the leader's, so that every manager sees the same. */
struct entry {
	uint32_t format;
	uint64_t time_ms;
	uint64_t seed;
	ARRAY(struct command) commands;
	uint64_t elapsed_ms; /* since this leader's last entry, by its monotonic clock; 0 in the first of a term */
};

struct cluster_init {
	struct cluster cluster;
	struct manager_record founder;
};

struct version_raise {
	uint32_t version;
};

struct token_rotation {
	int role; /* enum node_role */
	struct bytes sealed_secret;
	uint64_t key; /* the id of the cluster key that sealed it */
};

extern const struct schema command_schema, entry_schema, cluster_init_schema, version_raise_schema,
	token_rotation_schema;

/* One row of the table of commands. */
struct op_row {
	const char *name;
	const struct schema *payload;
	int (*apply)(struct applying *applying, void *payload, struct error *err);
	const char *about; /* the kind of object that it changes, for the cluster's events */
	/* Whether the payload was sealed with another cluster key than the present one. NULL if it holds nothing
	 * sealed. */
	bool (*is_stale)(const struct state *state, const void *payload);
	bool repeatable;   /* a second application does no harm, so it needs no receipt */
	bool leader_only;  /* it holds only for the state that the leader made it from, so it is never forwarded */
	bool is_routine;   /* it raises the revision of each service that it changes, and not `common_revision` */
	uint32_t since;    /* the cluster version that brought it; 0 is the first */
	bool needs_agents; /* it works only if every agent is of that version */
};
/* NULL if that cluster version has no such command. */
const struct op_row *op_find(uint32_t op, uint32_t version);

struct command command_make(uint64_t id, enum op op, const void *payload);
/* The same, without the advisory fields that are newer than `version`. */
struct command command_make_for(uint64_t id, enum op op, const void *payload, uint32_t version);
/* About how much of an entry it takes. */
size_t command_size(const struct command *command);
struct version_needs command_needs(enum op op, const void *payload);
/* Packs a command anew for an older cluster version. It fails, and changes nothing, if that would lose its meaning. */
bool command_downgrade(struct command *command, uint32_t version);
/* The format of the entries of a cluster at that version. */
uint32_t entry_format_for(uint32_t version);

typedef void command_done(void *data, uint64_t id, const struct outcome *outcome);
/*
 * Fails only on an entry with a format, command, field or value that this release does not know, and then changes
 * nothing. A command that is refused has that as its outcome.
 */
int state_apply(struct state *state, uint64_t index, struct bytes packed, command_done *done, void *data,
		struct error *err);
/* Applies one command to a state that is not replicated. `id` seeds the ids that it makes; `ret` may be NULL. */
void state_run(struct state *state, uint64_t id, enum op op, const void *payload, uint64_t wall_ms,
	       struct outcome *ret);

/* The log's entries. `state_apply` is a pure function of the state and the entry. */
#pragma once

#include "proto/base/formats.h"
#include "proto/messages/messages.h"
#include "store/apply/plan.h"
#include "store/state/state.h"

#define MANAGER_REMOVED "this manager was removed from the cluster; to join again, empty its data directory"

#define NODE_REMOVED "this node was removed from the cluster"

/* A sender must stop repeating a command well within this. */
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
	OP_END
};

struct command {
	uint64_t id;
	uint32_t op;
	struct bytes payload;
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

struct token_rotation {
	int role; /* enum node_role */
	struct bytes sealed_secret;
};

extern const struct schema command_schema, entry_schema, cluster_init_schema, token_rotation_schema;

struct command command_make(uint64_t id, enum op op, const void *payload);

typedef void command_done(void *data, uint64_t id, const struct outcome *outcome);
/* Fails, before changing anything, only on an entry that this release cannot read. A refusal is an outcome. */
int state_apply(struct state *state, uint64_t index, struct bytes packed, command_done *done, void *data,
		struct error *err);
/* Applies one command to a state that is not replicated. `id` seeds the ids that it makes; `ret` may be NULL. */
void state_run(struct state *state, uint64_t id, enum op op, const void *payload, uint64_t wall_ms,
	       struct outcome *ret);

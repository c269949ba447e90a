#include "manager/peers/connections.h"

#include "proto/base/clock.h"
#include "proto/base/units.h"
#include "proto/messages/exec.h"

enum { MOST_UNAUTHENTICATED = 1024, MOST_OF_A_NODE = 8, MOST_OF_A_USER = 256 };
/* A dialler gives up after this long, so an older unauthenticated connection only takes up room. */
enum { HANDSHAKE_MS = 2000 };
/* How long a connection may stay whose context is not in our state, since our state may be behind. */
enum { UNKNOWN_CONTEXT_MS = 2 * LEADER_SEARCH_MS };
#define MOST_UNREAD (1024 * MIB)

/*
 * What a connection is for. It begins as a command's, until it makes a call of a kind that can go on for hours. Each
 * use has a limit of its own, so those cannot lock out commands, or each other.
 */
enum use { USE_COMMAND, USE_WAIT, USE_EXEC, USE_FOLLOWING, USE_BRIEF_READING, USE_END };
/* A follower asks as one who reads once does, only for longer. So when there are too many, a few may read briefly. */
enum { MOST_BRIEF_READERS = 32, BRIEF_READING_MS = 5000 };

/* All the connections of one identity. */
struct peer_count {
	uint64_t id;
	unsigned count, of_use[USE_END];
	UT_hash_handle hh;
};

struct connection {
	uint64_t key; /* the address of `rpc` */
	struct rpc *rpc;
	uint64_t since_ms;
	struct peer_count *peer_count;
	enum use use;
	uint64_t used_since_ms;
	bool is_unauthenticated; /* has not shown a certificate of ours */
	bool was_known;          /* its context has been in our state */
	UT_hash_handle hh, among_unauthenticated;
};

bool principal_is_context(const struct principal *principal)
{
	return (principal->role & ANY_USER) && principal->id != 0;
}

int context_certified_role(int role)
{
	return role == CONTEXT_ADMIN ? ROLE_ADMIN : role == CONTEXT_DEPLOYER ? ROLE_DEPLOYER : ROLE_READER;
}

int connections_check_context(const struct manager *manager, const struct principal *caller, struct error *err)
{
	if (manager->state->cluster.id == 0)
		return error_set(err, -EAGAIN, "this manager has not heard from a leader yet");
	if (caller->authority < manager->state->cluster.authority)
		return error_set(err, -EACCES, AUTHORITY_REPLACED);
	const struct context *context = state_context(manager->state, caller->id);
	if (!context || context_certified_role(context->role) != caller->role)
		return error_set(err, -EACCES, "this context was revoked");
	if (clock_wall_ms() >= context->expires_ms)
		return error_set(err, -EACCES, "this context has expired");
	return 0;
}

static struct connection *connection_of(const struct manager *manager, const struct rpc *rpc)
{
	return TABLE_FIND_ID(manager->connections, (uintptr_t)rpc);
}

static void leave_unauthenticated(struct manager *manager, struct connection *connection)
{
	if (!connection->is_unauthenticated)
		return;
	connection->is_unauthenticated = false;
	assert(manager->unauthenticated);
	HASH_DELETE(among_unauthenticated, manager->unauthenticated, connection);
}

void connections_add(struct manager *manager, struct rpc *rpc)
{
	struct connection *connection = NEW(struct connection);
	*connection = (struct connection){ (uintptr_t)rpc, rpc, manager_now(manager) };
	TABLE_ADD_ID(manager->connections, key, connection);
	if (!stream_is_tcp(rpc_stream(rpc)))
		return;
	connection->is_unauthenticated = true;
	HASH_ADD(among_unauthenticated, manager->unauthenticated, key, sizeof(connection->key), connection);
	if (HASH_CNT(among_unauthenticated, manager->unauthenticated) <= MOST_UNAUTHENTICATED)
		return;
	struct connection *oldest = manager->unauthenticated;
	struct connection *victim = connection->since_ms > oldest->since_ms + HANDSHAKE_MS ? oldest : connection;
	leave_unauthenticated(manager, victim);
	stream_close(rpc_stream(victim->rpc), -EAGAIN, "too many connections are in their handshake");
}

int connections_admit(struct manager *manager, struct rpc *rpc, struct error *err)
{
	const struct principal *peer = rpc_peer(rpc);
	struct connection *connection = connection_of(manager, rpc);
	assert(connection);
	if (peer->role == ROLE_JOINER)
		return 0;
	if (!tls_still_accepts(manager->tls, peer))
		return error_set(err, -EAGAIN, AUTHORITY_REPLACED);
	leave_unauthenticated(manager, connection);
	struct peer_count *peer_count = TABLE_FIND_ID(manager->peer_counts, peer->id);
	unsigned most = peer->role & ANY_USER ? MOST_OF_A_USER : MOST_OF_A_NODE;
	if (peer_count && peer_count->of_use[USE_COMMAND] >= most)
		return error_set(err, -EAGAIN, "this identity has %u connections to this manager, which is the most",
				 most);
	if (!peer_count) {
		peer_count = NEW(struct peer_count);
		peer_count->id = peer->id;
		TABLE_ADD_ID(manager->peer_counts, id, peer_count);
	}
	peer_count->count++;
	peer_count->of_use[USE_COMMAND]++;
	connection->peer_count = peer_count;
	connection->was_known = state_context(manager->state, peer->id) != NULL;
	return 0;
}

static bool change_use(const struct manager *manager, struct connection *connection, enum use use, unsigned most)
{
	unsigned *of_use = connection->peer_count->of_use;
	if (connection->use == use)
		return true;
	if (of_use[use] >= most)
		return false;
	of_use[connection->use]--;
	of_use[use]++;
	connection->use = use;
	connection->used_since_ms = manager_now(manager);
	return true;
}

static int admit_reader(const struct manager *manager, struct connection *connection, struct error *err)
{
	if (change_use(manager, connection, USE_FOLLOWING, MOST_OF_A_USER) ||
	    (change_use(manager, connection, USE_BRIEF_READING, MOST_BRIEF_READERS) &&
	     manager_now(manager) < connection->used_since_ms + BRIEF_READING_MS))
		return 0;
	return error_set(
		err, -EBUSY,
		"this identity has %d followers of logs, events or the audit trail on this manager, which is the "
		"most; end some, or use another manager or context",
		MOST_OF_A_USER);
}

static int admit_wait(const struct manager *manager, struct connection *connection, struct error *err)
{
	if (change_use(manager, connection, USE_WAIT, MOST_OF_A_USER))
		return 0;
	return error_set(err, -EBUSY,
			 "the change goes on, but cannot be waited for: this identity has %d commands waiting on this "
			 "manager, which is the most; end some, or use --detach",
			 MOST_OF_A_USER);
}

static int admit_exec(const struct manager *manager, struct connection *connection, const struct exec_request *request,
		      struct error *err)
{
	/* A session that has begun needs a second connection for its input, and must not be left without one. */
	bool is_new = request->step == EXEC_START || request->step == EXEC_ATTACH;
	if (change_use(manager, connection, USE_EXEC, is_new ? MOST_OF_A_USER : 2 * MOST_OF_A_USER))
		return 0;
	return error_set(
		err, -EBUSY,
		"this identity has %d connections to commands in tasks on this manager, which is the most; end "
		"some, or use another manager or context",
		MOST_OF_A_USER);
}

static int admit_call(const struct manager *manager, struct connection *connection, const struct call *call,
		      struct error *err)
{
	bool is_command = connection->use == USE_COMMAND;
	switch (call->method) {
	case METHOD_WATCH:
	case METHOD_ROTATION_WATCH:
		return is_command ? admit_wait(manager, connection, err) : 0;
	case METHOD_TASK_EXEC:
		return is_command ? admit_exec(manager, connection, call->request, err) : 0;
	case METHOD_TASK_LOG:
	case METHOD_LOG_PAGE:
	case METHOD_EVENT_LIST:
	case METHOD_AUDIT_LIST:
		return is_command || connection->use == USE_BRIEF_READING ? admit_reader(manager, connection, err) : 0;
	default:
		return 0;
	}
}

bool connections_turn_away(struct manager *manager, struct call *call)
{
	struct rpc *rpc = rpc_of_call(call);
	struct error err;
	int r = rpc && (call->caller.role & ANY_USER) ? admit_call(manager, connection_of(manager, rpc), call, &err)
						      : 0;
	if (r == 0)
		return false;
	call_fail(call, r, "%s", err.message);
	/* A caller that goes on asking must not keep a command's place. */
	rpc_refuse(rpc, r, err.message);
	return true;
}

void connections_lost(struct manager *manager, const struct rpc *rpc)
{
	AUTO_FREE struct connection *connection = connection_of(manager, rpc);
	assert(connection);
	leave_unauthenticated(manager, connection);
	if (connection->peer_count)
		connection->peer_count->of_use[connection->use]--;
	if (connection->peer_count && --connection->peer_count->count == 0) {
		TABLE_DELETE(manager->peer_counts, connection->peer_count);
		free(connection->peer_count);
	}
	TABLE_DELETE(manager->connections, connection);
}

static void end_if_revoked(const struct manager *manager, struct connection *connection)
{
	struct error err;
	int r = connections_check_context(manager, rpc_peer(connection->rpc), &err);
	if (r == 0)
		connection->was_known = true;
	else if (connection->was_known || manager_now(manager) > connection->since_ms + UNKNOWN_CONTEXT_MS)
		rpc_refuse(connection->rpc, r, err.message);
}

void connections_recheck(struct manager *manager)
{
	size_t unread = 0;
	struct stream *slowest = NULL;
	TABLE_EACH(connection, manager->connections) {
		struct stream *stream = rpc_stream(connection->rpc);
		if (rpc_is_ready(connection->rpc) && principal_is_context(rpc_peer(connection->rpc)))
			end_if_revoked(manager, connection);
		if (rpc_is_ready(connection->rpc) && !tls_still_accepts(manager->tls, rpc_peer(connection->rpc)))
			rpc_refuse(connection->rpc, -EAGAIN, AUTHORITY_REPLACED);
		unread += stream_backlog(stream);
		if (!slowest || stream_backlog(stream) > stream_backlog(slowest))
			slowest = stream;
	}
	if (unread > MOST_UNREAD)
		stream_close(slowest, -EAGAIN, "it does not read what we send");
}

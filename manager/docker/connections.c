#include "manager/docker/connections.h"

#include "manager/dispatcher/tunnels.h"

/* The kinds of caller have separate limits, so that tasks cannot lock people out. */
enum caller_kind { CALLER_OWNER, CALLER_CONTEXT, CALLER_TASK };
static const struct {
	unsigned of_one, of_all;
} most[] = { [CALLER_OWNER] = { 256, 256 },
	     [CALLER_CONTEXT] = { 256, 1024 },
	     [CALLER_TASK] = { 64, MOST_CONNECTIONS_OF_TASKS } };
/* A younger connection may have a request on its way, so it is not ended to make room. */
enum { IDLE_AFTER_MS = 1000 };
enum { KEPT_FROM_FOLLOWERS = 8 }; /* one connection in so many */

static enum caller_kind kind_of(const struct docker_caller *caller)
{
	return caller->task != 0 ? CALLER_TASK : caller->context.id != 0 ? CALLER_CONTEXT : CALLER_OWNER;
}

static bool is_same_caller(const struct docker_caller *a, const struct docker_caller *b)
{
	return a->task == b->task && a->context.id == b->context.id;
}

static const char *name_of_callers(enum caller_kind kind, bool is_one)
{
	return is_one ? "one caller" : kind == CALLER_TASK ? "all tasks" : "all contexts";
}

static void stop_counting(struct docker_connections *all, struct docker_connection *connection)
{
	if (connection->is_counted)
		DL_DELETE(all->counted, connection);
	connection->is_counted = false;
}

struct tally {
	unsigned count;
	struct docker_connection *longest_idle;
};

static void tally_add(struct tally *tally, struct docker_connection *connection, uint64_t now_ms)
{
	tally->count++;
	if (connection->exchanges == 0 && now_ms >= connection->idle_since_ms + IDLE_AFTER_MS &&
	    (!tally->longest_idle || connection->idle_since_ms < tally->longest_idle->idle_since_ms))
		tally->longest_idle = connection;
}

static int make_room(struct docker_connections *all, const struct docker_caller *caller, uint64_t now_ms,
		     struct error *err)
{
	enum caller_kind kind = kind_of(caller);
	struct tally own = { 0 }, alike = { 0 };
	for (struct docker_connection *each = all->counted; each; each = each->next) {
		if (kind_of(&each->caller) != kind)
			continue;
		tally_add(&alike, each, now_ms);
		if (is_same_caller(&each->caller, caller))
			tally_add(&own, each, now_ms);
	}
	const struct tally *full = own.count >= most[kind].of_one     ? &own
				   : alike.count >= most[kind].of_all ? &alike
								      : NULL;
	if (!full)
		return 0;
	if (!full->longest_idle)
		return error_set(err, -EAGAIN, "too many connections: this manager takes %u from %s", full->count,
				 name_of_callers(kind, full == &own));
	shutdown((int)full->longest_idle->fd, SHUT_RDWR);
	stop_counting(all, full->longest_idle);
	return 0;
}

int docker_connections_add(struct docker_connections *all, int fd, const struct docker_caller *caller, uint64_t now_ms,
			   struct error *err)
{
	int r = make_room(all, caller, now_ms, err);
	if (r < 0)
		return r;
	struct docker_connection *connection = NEW(struct docker_connection);
	*connection = (struct docker_connection){
		.fd = (uint64_t)fd, .caller = *caller, .is_open = true, .is_counted = true, .idle_since_ms = now_ms
	};
	TABLE_ADD_ID(all->open, fd, connection);
	DL_APPEND(all->counted, connection);
	return 0;
}

static bool leaves_no_room(unsigned followers, unsigned connections)
{
	return followers >= connections - connections / KEPT_FROM_FOLLOWERS;
}

int docker_connections_follow(struct docker_connections *all, struct docker_connection *connection, struct error *err)
{
	enum caller_kind kind = kind_of(&connection->caller);
	unsigned own = 0, alike = 0;
	for (const struct docker_connection *each = all->counted; each; each = each->next) {
		if (!each->is_following || kind_of(&each->caller) != kind)
			continue;
		alike++;
		own += is_same_caller(&each->caller, &connection->caller);
	}
	bool has_most = leaves_no_room(own, most[kind].of_one);
	if (has_most || leaves_no_room(alike, most[kind].of_all))
		return error_set(err, -EAGAIN,
				 "too many followers of logs and events: this manager takes %u from %s, and keeps the "
				 "other connections for requests that end",
				 has_most ? own : alike, name_of_callers(kind, has_most));
	connection->is_following = true;
	return 0;
}

struct docker_connection *docker_connections_find(const struct docker_connections *all, int fd)
{
	return TABLE_FIND_ID(all->open, (uint64_t)fd);
}

static void free_if_unused(struct docker_connections *all, struct docker_connection *connection)
{
	if (connection->is_open || connection->exchanges > 0)
		return;
	stop_counting(all, connection);
	free(connection);
}

void docker_connections_closing(struct docker_connections *all, int fd)
{
	struct docker_connection *connection = docker_connections_find(all, fd);
	if (!connection)
		return;
	TABLE_DELETE(all->open, connection);
	connection->is_open = false;
	free_if_unused(all, connection);
}

void docker_connections_release(struct docker_connections *all, struct docker_connection *connection, uint64_t now_ms)
{
	connection->exchanges--;
	connection->is_following &= connection->exchanges > 0;
	connection->idle_since_ms = now_ms;
	free_if_unused(all, connection);
}

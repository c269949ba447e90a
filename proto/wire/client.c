#include "proto/wire/client.h"

#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/clock.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/messages/views.h"
#include "proto/schema/needs.h"
#include "proto/wire/address.h"

#define INSTALLED_SOCKET "/var/lib/paddock/manager/" CONTROL_SOCKET
enum { RETRY_MS = 100, ANSWER_SLACK_MS = 1000 };

/* One sending of a call, over one connection. */
struct attempt {
	struct client *client;
	const struct client_call *call;
	void *reply;
	struct error *err;
	int code;
	bool ended, manager_is_too_old;
	bool broke;      /* the connection failed, so the call may be sent again */
	bool progressed; /* a long call has received an item */
};

static void on_close(void *owner, struct rpc *rpc, int code, const char *reason)
{
	struct client *client = owner;
	client->rpc = NULL;
	client->close_code = error_set(&client->close_reason, code, "%s", reason);
}

static const struct rpc_events events = { .on_close = on_close };

static int dial_any(struct client *client, struct error *err)
{
	int code = -EAGAIN;
	for (size_t tries = 0; !client->rpc && tries < client->sockets.count; tries++) {
		const char *address = client->sockets.items[client->next_socket++ % client->sockets.count];
		uv_update_time(client->loop);
		client->rpc = rpc_dial(client->loop, address, client->tls, NULL, &events, client);
		while (client->rpc && !rpc_is_ready(client->rpc))
			uv_run(client->loop, UV_RUN_ONCE);
		/* Report the first refusal, which says more than that a manager is down. */
		if (!client->rpc && code == -EAGAIN)
			code = error_set(err, client->close_code, "cannot use the manager at %s: %s", address,
					 client->close_reason.message);
	}
	return client->rpc ? 0 : code;
}

static int connect_to_any(struct client *client, struct error *err)
{
	if (client->tls)
		return dial_any(client, err);
	error_format(err, "no manager runs here; start `paddock dev`, or name one with --socket or PADDOCK_SOCKET");
	for (size_t tries = 0; !client->rpc && tries < client->sockets.count; tries++) {
		int fd = unix_socket_connect(client->sockets.items[client->next_socket++ % client->sockets.count], err);
		if (fd >= 0)
			client->rpc = rpc_over_unix(client->loop, fd, &events, client);
	}
	return client->rpc ? 0 : -EAGAIN;
}

static uint64_t time_until(uint64_t deadline_ms)
{
	uint64_t now = clock_monotonic_ms();
	return deadline_ms > now ? deadline_ms - now : 1;
}

/* How long to wait for the next item. A call lasts for as long as its items keep coming. */
static uint64_t patience_for_items(const struct client_call *call)
{
	return MIN(LEADER_SEARCH_MS + ANSWER_SLACK_MS,
		   call->deadline_ms != 0 ? time_until(call->deadline_ms) + 1 : UINT64_MAX);
}

static void on_item(void *data, void *item)
{
	struct attempt *attempt = data;
	attempt->progressed = attempt->call->is_long;
	stream_set_deadline(rpc_stream(attempt->client->rpc), patience_for_items(attempt->call));
	if (attempt->call->on_item)
		attempt->call->on_item(attempt->call->data, item);
}

static void on_reply(void *data, int code, const char *message, void *reply)
{
	struct attempt *attempt = data;
	attempt->ended = true;
	attempt->code = code;
	attempt->broke = code < 0 && !rpc_is_ready(attempt->client->rpc);
	error_format(attempt->err, "%s%s", attempt->broke ? "lost the manager: " : "", message);
	if (reply && attempt->reply)
		schema_copy(method_find(attempt->call->method)->reply, attempt->reply, reply);
}

/* The cluster version that a manager must understand to answer the call, and what in the call needs it. */
static struct version_need need_of(const struct client_call *call)
{
	const struct method_row *row = method_find(call->method);
	struct version_need need = schema_needs(row->request, call->body).reader;
	return row->since > need.version ? (struct version_need){ row->since, row->name } : need;
}

/*
 * An older manager would drop the fields that it does not know and report success, so a call that needs a newer one
 * waits for the manager's hello. Returns false, with the attempt ended, if the call must not or cannot be sent.
 */
static bool check_manager_version(struct attempt *attempt, uint64_t patience_ms)
{
	struct client *client = attempt->client;
	struct version_need need = need_of(attempt->call);
	if (need.version <= CLUSTER_1_0)
		return true;
	stream_set_deadline(rpc_stream(client->rpc), patience_ms);
	while (client->rpc && !rpc_is_ready(client->rpc))
		uv_run(client->loop, UV_RUN_ONCE);
	if (!client->rpc) {
		on_reply(attempt, client->close_code, client->close_reason.message, NULL);
		return false;
	}
	stream_set_deadline(rpc_stream(client->rpc), 0);
	const struct release *release = rpc_peer_release(client->rpc);
	if (release->version >= need.version)
		return true;
	AUTO_BUFFER struct buffer text = { 0 };
	version_need_write(need, &text);
	attempt->code = error_set(attempt->err, -EPROTONOSUPPORT, "%s, and the manager that answered runs %s",
				  buffer_text(&text), release->name);
	attempt->manager_is_too_old = true;
	return false;
}

static void try_once(struct attempt *attempt, uint64_t once, uint64_t search_until_ms)
{
	struct client *client = attempt->client;
	const struct client_call *call = attempt->call;
	uint64_t search_ms = time_until(search_until_ms);
	uint64_t patience_ms = call->is_long ? patience_for_items(call) : search_ms + ANSWER_SLACK_MS;
	uv_update_time(client->loop);
	if (!check_manager_version(attempt, patience_ms))
		return;
	stream_set_deadline(rpc_stream(client->rpc), patience_ms);
	rpc_request(client->rpc, &(struct request){ .method = call->method,
						    .body = call->body,
						    .once = once,
						    .timeout_ms = search_ms,
						    .stale = call->stale,
						    .on_item = on_item,
						    .on_reply = on_reply,
						    .data = attempt });
	while (!attempt->ended)
		uv_run(client->loop, UV_RUN_ONCE);
	if (client->rpc)
		stream_set_deadline(rpc_stream(client->rpc), 0);
}

/* Adds to a refusal which managers to upgrade. A 1.0.0 manager knows their names, but not their releases. */
static int name_managers_to_upgrade(struct client *client, const struct client_call *refused, struct error *err)
{
	SCOPED(cluster_view, cluster);
	struct client_call ask = { .method = METHOD_CLUSTER_STATUS, .stale = true, .search_ms = refused->search_ms };
	struct error ignored;
	client_call(client, &ask, &cluster, &ignored);
	const char *wanted = version_first_release(need_of(refused).version);
	AUTO_BUFFER struct buffer names = { 0 };
	bool is_sure = true;
	ARRAY_EACH(manager, &cluster.managers) {
		if (manager->release && strverscmp(manager->release, wanted) >= 0)
			continue;
		is_sure &= manager->release || cluster.managers.count == 1;
		buffer_separate(&names, ", ");
		buffer_add_text(&names, manager->name);
	}
	if (names.size == 0)
		return error_set(err, -EPROTONOSUPPORT, "%s; upgrade the managers", err->message);
	return error_set(err, -EPROTONOSUPPORT, "%s; upgrade %s%s", err->message,
			 is_sure ? "" : "whichever of these managers are not upgraded yet: ", buffer_text(&names));
}

int client_call(struct client *client, const struct client_call *call, void *reply, struct error *err)
{
	uint64_t once = id_random(), search_until_ms = 0;
	for (bool first = true;; first = false) {
		/* A long call that had a manager and lost it begins its search anew. */
		if (search_until_ms == 0)
			search_until_ms = MIN(clock_monotonic_ms() + call->search_ms,
					      call->deadline_ms != 0 ? call->deadline_ms : UINT64_MAX);
		struct error not_connected;
		int r = connect_to_any(client, first ? err : &not_connected);
		if (r == 0) {
			struct attempt attempt = { .client = client, .call = call, .reply = reply, .err = err };
			try_once(&attempt, once, search_until_ms);
			if (attempt.manager_is_too_old)
				return call->has_fallback ? attempt.code : name_managers_to_upgrade(client, call, err);
			if (call->is_long && attempt.code < 0 && call->deadline_ms != 0 &&
			    clock_monotonic_ms() >= call->deadline_ms)
				return error_set(err, -ETIMEDOUT, "timed out");
			if (!attempt.broke || attempt.code != -EAGAIN)
				return attempt.code;
			if (call->on_retry)
				call->on_retry(call->data);
			if (attempt.progressed)
				search_until_ms = 0;
		} else if (first) {
			return r;
		}
		if (search_until_ms != 0 && clock_monotonic_ms() + RETRY_MS >= search_until_ms)
			return -EAGAIN;
		/* The first try was cut short by its manager's end, and the next manager may answer at once. */
		if (!first)
			uv_sleep(RETRY_MS);
	}
}

int client_use_context(struct client *client, const char *path, struct error *err)
{
	SCOPED(identity, identity);
	int r = identity_file_load(path, &identity, err);
	if (r < 0)
		return r;
	if (tls_for_member(&identity, &client->tls, err) < 0 || !(client->tls->self.role & ANY_USER) ||
	    identity.managers.count == 0)
		return error_set(err, -EINVAL, "%s is not a context; `ctl context create` makes one", path);
	if (clock_wall_ms() >= client->tls->validity.expires_ms)
		return error_set(err, -EACCES, "the context %s expired at %s; ask an admin for a new one",
				 identity.name, time_text(client->tls->validity.expires_ms).text);
	if (client->sockets.count == 0)
		ARRAY_EACH(address, &identity.managers)
			ARRAY_PUSH(&client->sockets, xstrdup(*address));
	return 0;
}

void client_hang_up(struct client *client)
{
	if (client->rpc)
		stream_close(rpc_stream(client->rpc), 0, "done");
	while (client->rpc)
		uv_run(client->loop, UV_RUN_ONCE);
}

void client_close(struct client *client)
{
	client_hang_up(client);
	string_array_clear(&client->sockets);
	tls_free(&client->tls);
}

char *dev_directory(bool create)
{
	AUTO_FREE char *path = xasprintf("%s/paddock-dev-%u", text_or(getenv("TMPDIR"), "/tmp"), geteuid());
	if (create)
		mkdir(path, 0700);
	/* Anyone can create that name in the temporary directory, so check that it is ours and private. */
	struct stat status;
	bool is_ours = lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
		       (status.st_mode & 077) == 0;
	return is_ours ? TAKE(path) : NULL;
}

void client_default_sockets(string_array *ret)
{
	if (file_exists(INSTALLED_SOCKET) || errno == EACCES)
		ARRAY_PUSH(ret, xstrdup(INSTALLED_SOCKET));
	AUTO_FREE char *directory = dev_directory(false);
	for (int number = 1; directory && number <= MOST_MANAGERS; number++) {
		AUTO_FREE char *path = xasprintf("%s/current/manager-%d/" CONTROL_SOCKET, directory, number);
		if (file_exists(path))
			ARRAY_PUSH(ret, TAKE(path));
	}
}

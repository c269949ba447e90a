#include "agent/net/dns/name_server.h"

#include <fcntl.h>

#include "agent/base/step.h"
#include "agent/net/dns/child.h"
#include "agent/net/dns/forwarder.h"
#include "agent/net/dns/sockets.h"
#include "agent/net/namespace.h"
#include "proto/base/id.h"

#define CONDITION "name-server"
enum { RETRY_MS = 1000 };
/* So many look-ups at once can go to a `dns` server that only the task's own namespace reaches. */
enum { INSIDE_UDP_SOCKETS = 64, INSIDE_TCP_SOCKETS = 8 };

struct held_sockets {
	uint64_t task;
	int fds[LISTENING_ROLES]; /* -1 where there is none */
	bool is_complete;
	UT_hash_handle hh;
};

static struct held_sockets *sockets_of(struct name_server *names, uint64_t task)
{
	struct held_sockets *held = TABLE_FIND_ID(names->sockets, task);
	if (held)
		return held;
	held = NEW(struct held_sockets);
	held->task = task;
	for (size_t role = 0; role < LISTENING_ROLES; role++)
		held->fds[role] = -1;
	TABLE_ADD_ID(names->sockets, task, held);
	return held;
}

static void close_socket(struct held_sockets *held, size_t role)
{
	AUTO_CLOSE __attribute__((unused)) int fd = TAKE_FD(held->fds[role]);
}

static void drop_sockets(struct name_server *names, struct held_sockets *held)
{
	for (size_t role = 0; role < LISTENING_ROLES; role++)
		close_socket(held, role);
	TABLE_DELETE(names->sockets, held);
	free(held);
}

static void take_inherited(void *data, uint64_t task, uint32_t role, int fd)
{
	struct name_server *names = data;
	if (task == 0 || TABLE_FIND_ID(names->state->members, task))
		sockets_of(names, task)->fds[role] = fd;
	else
		close(fd);
}

void name_server_open(struct name_server *names, uv_loop_t *loop, const char *data_dir, const struct net_state *state,
		      const struct resolvers *given, struct conditions *conditions)
{
	*names = (struct name_server){ .loop = loop,
				       .data_dir = xstrdup(data_dir),
				       .state = state,
				       .given = given,
				       .conditions = conditions,
				       .may_be_running = true };
	dns_sockets_inherit(data_dir, take_inherited, names);
}

static int open_namespace(const struct name_server *names, uint64_t task, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/net/%s.ns", names->data_dir, id_text(task).text);
	int fd = namespace_is_kept(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	return fd < 0 ? error_set(err, -ENOENT, "task %s has no network namespace", id_text(task).text) : fd;
}

static void send_socket(const struct name_server *names, uint64_t task, uint32_t role, int fd)
{
	if (fd >= 0)
		dns_child_send(names->child, &(struct feed_message){ FEED_SOCKET, task, role }, fd);
}

static void send_inside_sockets(const struct name_server *names, uint64_t task)
{
	struct error err;
	AUTO_CLOSE int namespace = open_namespace(names, task, &err);
	for (unsigned i = 0; namespace >= 0 && i < INSIDE_UDP_SOCKETS + INSIDE_TCP_SOCKETS; i++) {
		bool is_stream = i < INSIDE_TCP_SOCKETS;
		AUTO_CLOSE int fd = unbound_socket(namespace, is_stream ? SOCK_STREAM : SOCK_DGRAM, &err);
		send_socket(names, task, is_stream ? ROLE_INSIDE_TCP : ROLE_INSIDE_UDP, fd);
	}
}

static void send_sockets(const struct name_server *names, const struct held_sockets *held)
{
	const struct member *member = TABLE_FIND_ID(names->state->members, held->task);
	if (!names->child)
		return;
	if (member) {
		struct task_network network = { .attachments = member->network.attachments,
						.options.dns = member->network.options.dns,
						.options.links = member->network.options.links };
		dns_child_send(names->child, &(struct feed_message){ FEED_TASK, held->task, .network = &network }, -1);
		if (network_has_inside_server(&network))
			send_inside_sockets(names, held->task);
	}
	for (uint32_t role = 0; role < LISTENING_ROLES; role++)
		send_socket(names, held->task, role, held->fds[role]);
}

static int open_shared_sockets(struct name_server *names, int router, struct error *err)
{
	struct held_sockets *shared = sockets_of(names, 0);
	int *fds = shared->fds;
	if (fds[ROLE_GATEWAY_UDP] >= 0 && !socket_is_in(fds[ROLE_GATEWAY_UDP], router)) {
		TABLE_EACH(held, names->sockets) {
			close_socket(held, ROLE_GATEWAY_UDP);
			close_socket(held, ROLE_GATEWAY_TCP);
			held->is_complete = false;
		}
	}
	if (shared->is_complete)
		return 0;
	for (size_t role = ROLE_GATEWAY_UDP; role <= ROLE_GATEWAY_TCP; role++) {
		int type = role == ROLE_GATEWAY_UDP ? SOCK_DGRAM : SOCK_STREAM;
		if (fds[role] < 0 && (fds[role] = gateway_socket(router, type, 0, err)) < 0)
			return fds[role];
	}
	shared->is_complete = true;
	send_sockets(names, shared);
	return 0;
}

static int open_loopback_sockets(const struct name_server *names, struct held_sockets *held, struct error *err)
{
	AUTO_CLOSE int namespace = open_namespace(names, held->task, err);
	AUTO_CLOSE int udp = namespace < 0 ? namespace : loopback_socket(namespace, SOCK_DGRAM, held->task, err);
	AUTO_CLOSE int tcp = udp < 0 ? udp : loopback_socket(namespace, SOCK_STREAM, held->task, err);
	int r = tcp < 0 ? tcp : loopback_redirect(namespace, udp, tcp, err);
	if (r < 0)
		return r;
	close_socket(held, ROLE_LOOPBACK_UDP);
	held->fds[ROLE_LOOPBACK_UDP] = TAKE_FD(udp);
	held->fds[ROLE_LOOPBACK_TCP] = TAKE_FD(tcp);
	return 0;
}

/* The task is announced even after a failure, since the shared sockets still serve it. */
static int open_task_sockets(struct name_server *names, const struct member *member, int router, struct error *err)
{
	bool is_announced = TABLE_FIND_ID(names->sockets, member->task) != NULL;
	struct held_sockets *held = sockets_of(names, member->task);
	if (held->is_complete)
		return 0;
	int *gateway = &held->fds[ROLE_GATEWAY_UDP];
	int r = held->fds[ROLE_LOOPBACK_TCP] < 0 ? open_loopback_sockets(names, held, err) : 0;
	if (r == 0 && *gateway < 0)
		r = *gateway = gateway_socket(router, SOCK_DGRAM, member_main_attachment(member)->address, err);
	held->is_complete = r >= 0;
	if (held->is_complete || !is_announced)
		send_sockets(names, held);
	return MIN(r, 0);
}

int name_server_add_task(struct name_server *names, const struct member *member, int router, struct error *err)
{
	if (!names->data_dir || member->network.attachments.count == 0)
		return 0;
	int r = open_shared_sockets(names, router, err);
	return r < 0 ? r : open_task_sockets(names, member, router, err);
}

void name_server_remove_task(struct name_server *names, uint64_t task)
{
	struct held_sockets *held = TABLE_FIND_ID(names->sockets, task);
	if (!held)
		return;
	dns_child_send(names->child, &(struct feed_message){ FEED_TASK_GONE, task }, -1);
	drop_sockets(names, held);
}

void name_server_change_endpoint(struct name_server *names, const struct endpoint *before, const struct endpoint *after)
{
	if (!names->child)
		return;
	if (after && after->names.count > 0) {
		const struct member *member = TABLE_FIND_ID(names->state->members, after->task);
		struct endpoint endpoint = *after;
		endpoint.serving &= !(member && member->is_withdrawn);
		dns_child_send(names->child, &(struct feed_message){ FEED_ENDPOINT, .endpoint = &endpoint }, -1);
	} else if (before && before->names.count > 0) {
		dns_child_send(names->child, &(struct feed_message){ FEED_ENDPOINT_GONE, before->key }, -1);
	}
}

void name_server_change_task(struct name_server *names, const struct member *member)
{
	if (names->child)
		ARRAY_EACH(attachment, &member->network.attachments)
			name_server_change_endpoint(names, NULL, net_state_endpoint(names->state, attachment->address));
}

static void send_silent_routers(const struct name_server *names)
{
	dns_child_send(names->child, &(struct feed_message){ FEED_SILENT_ROUTERS, .routers = names->silent_routers },
		       -1);
}

void name_server_set_silent(struct name_server *names, uint32_t router, bool is_silent)
{
	if (!names->data_dir || is_silent == id_array_has(&names->silent_routers, router))
		return;
	if (is_silent)
		ARRAY_PUSH(&names->silent_routers, router);
	else
		ARRAY_EACH(each, &names->silent_routers)
			if (*each == router)
				ARRAY_REMOVE(&names->silent_routers, each);
	send_silent_routers(names);
}

static int start(struct name_server *names, struct error *err)
{
	names->start_ms = uv_now(names->loop) + RETRY_MS;
	names->may_be_running = true;
	int r = dns_child_start(names->loop, names->data_dir, &names->child, err);
	if (r < 0)
		return r;
	ARRAY_EACH(server, &names->given->servers)
		dns_child_send(
			names->child,
			&(struct feed_message){ FEED_RESOLVER, .address = { (uint8_t *)server, sizeof(*server) } }, -1);
	TABLE_EACH(known, names->state->endpoints)
		name_server_change_endpoint(names, NULL, &known->endpoint);
	TABLE_EACH(held, names->sockets)
		send_sockets(names, held);
	send_silent_routers(names);
	dns_child_send(names->child, &(struct feed_message){ FEED_COMPLETE }, -1);
	return 0;
}

static bool is_needed(const struct name_server *names)
{
	TABLE_EACH(member, names->state->members)
		if (member->network.attachments.count > 0)
			return true;
	return false;
}

/* The shared sockets stay until the router goes, so that the next task need not wait for their address to be free. */
static void stop(struct name_server *names, bool keeps_sockets)
{
	dns_child_kill(TAKE(names->child));
	if (names->may_be_running)
		dns_servers_dismiss(names->data_dir);
	names->may_be_running = false;
	names->start_ms = 0;
	conditions_clear(names->conditions, CONDITION);
	if (!keeps_sockets)
		TABLE_EACH(held, names->sockets)
			drop_sockets(names, held);
}

static int open_sockets(struct name_server *names, int router, struct error *err)
{
	int r = open_shared_sockets(names, router, err);
	TABLE_EACH(member, names->state->members) {
		bool is_being_attached = member->attach_change != 0 && !TABLE_FIND_ID(names->sockets, member->task);
		if (member->network.attachments.count > 0 && !is_being_attached &&
		    open_task_sockets(names, member, router, err) < 0)
			r = -EIO;
	}
	return r;
}

uint64_t name_server_step(struct name_server *names, int router)
{
	if (!names->data_dir)
		return STEP_NEVER;
	if (!is_needed(names)) {
		stop(names, router >= 0);
		return STEP_NEVER;
	}
	struct error err;
	int r = router >= 0 ? open_sockets(names, router, &err) : 0;
	if (!names->child && names->sockets && uv_now(names->loop) >= names->start_ms)
		r = start(names, &err) ?: r;
	const char *fault = names->child ? dns_child_check(names->child) : NULL;
	if (fault) {
		r = error_set(&err, -EIO, "the name server %s, and is being replaced", fault);
		dns_child_kill(TAKE(names->child));
	}
	if (r < 0)
		conditions_set(names->conditions, CONDITION, "%s", err.message);
	else if (dns_child_has_replied(names->child))
		conditions_clear(names->conditions, CONDITION);
	/* Otherwise the agent's own rounds of repairs come often enough for the pings. */
	return fault ? 0 : r < 0 || !names->child ? RETRY_MS : STEP_NEVER;
}

void name_server_close(struct name_server *names)
{
	if (!names->data_dir)
		return;
	if (!is_needed(names))
		stop(names, false);
	dns_child_leave_running(names->child);
	TABLE_EACH(held, names->sockets)
		drop_sockets(names, held);
	array_clear(&names->silent_routers);
	free(names->data_dir);
	*names = (struct name_server){ 0 };
}

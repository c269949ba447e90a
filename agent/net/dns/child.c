#include "agent/net/dns/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "agent/base/watch.h"
#include "proto/base/log.h"
#include "proto/base/table.h"

enum { PING_MS = 2000, PATIENCE_S = 5, LONGEST_COMPLAINT = 2048 };

struct queued {
	struct bytes packed;
	int fd;
	struct queued *prev, *next;
};

struct dns_child {
	uv_poll_t poll;
	int feed;
	pid_t pid;
	char *data_dir;
	struct queued *queue;
	uint64_t pinged_ms;
	bool owes_reply, has_replied, has_ended;
};

static char *socket_path(const char *data_dir, const char *name)
{
	return xasprintf("%s/net/%s", data_dir, name);
}

/* Binds or connects through a descriptor of the directory, whose own path may be too long for a socket's address. */
static int open_socket(const char *data_dir, const char *name, bool binds)
{
	AUTO_FREE char *path = socket_path(data_dir, "");
	AUTO_CLOSE int directory = open(path, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int fd = directory < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", directory, name);
	struct timeval patience = { PATIENCE_S };
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
		return -errno;
	if (binds)
		unlinkat(directory, name, 0);
	bool is_open = binds ? bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, 1) == 0
			     : connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
	return is_open ? TAKE_FD(fd) : -errno;
}

void dns_sockets_inherit(const char *data_dir, void (*take)(void *data, uint64_t task, uint32_t role, int fd),
			 void *data)
{
	AUTO_CLOSE int server = open_socket(data_dir, NAME_SERVER_SOCKET, false);
	int r = server < 0 ? -EPIPE : 0;
	while (r == 0) {
		SCOPED(feed_message, message);
		AUTO_CLOSE int fd = -1;
		r = feed_receive(server, &message, &fd);
		if (r == 0 && fd >= 0 && message.kind == FEED_SOCKET && message.role < LISTENING_ROLES)
			take(data, message.id, message.role, TAKE_FD(fd));
	}
	struct ucred peer = { 0 };
	if (r == -EAGAIN && getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	    peer.pid > 0) {
		log_warning("the name server, process %d, does not respond; replacing it", peer.pid);
		kill(peer.pid, SIGKILL);
	}
}

void dns_servers_dismiss(const char *data_dir)
{
	AUTO_FREE char *present = socket_path(data_dir, NAME_SERVER_SOCKET);
	AUTO_FREE char *next = socket_path(data_dir, NEXT_NAME_SERVER_SOCKET);
	unlink(present);
	unlink(next);
}

static void drop_first(struct dns_child *child)
{
	struct queued *first = child->queue;
	DL_DELETE(child->queue, first);
	bytes_clear(&first->packed);
	close_pointed_to(&first->fd);
	free(first);
}

static void take_predecessors_place(const struct dns_child *child)
{
	AUTO_FREE char *present = socket_path(child->data_dir, NAME_SERVER_SOCKET);
	AUTO_FREE char *next = socket_path(child->data_dir, NEXT_NAME_SERVER_SOCKET);
	if (rename(next, present) < 0)
		log_warning("cannot rename %s: %s", next, strerror(errno));
}

static void hear(struct dns_child *child)
{
	for (char text[LONGEST_COMPLAINT];;) {
		ssize_t size = recv(child->feed, text, sizeof(text), 0);
		if (size <= 0) {
			child->has_ended |= size == 0 || errno != EAGAIN;
			return;
		}
		if (text[0] != SERVER_IS_ALIVE) {
			log_warning("the name server says: %.*s", (int)size, text);
			continue;
		}
		if (!child->has_replied)
			take_predecessors_place(child);
		child->has_replied = true;
		child->owes_reply = false;
	}
}

static void on_feed_ready(uv_poll_t *poll, int status, int events)
{
	struct dns_child *child = (struct dns_child *)poll;
	hear(child);
	int r = 0;
	while (child->queue && (r = feed_send(child->feed, child->queue->packed, child->queue->fd)) == 0)
		drop_first(child);
	child->has_ended |= status < 0 || (r < 0 && r != -EAGAIN);
	uv_poll_start(poll, child->has_ended ? 0 : UV_READABLE | (child->queue ? UV_WRITABLE : 0), on_feed_ready);
}

void dns_child_send(struct dns_child *child, const struct feed_message *message, int fd)
{
	if (!child || child->has_ended)
		return;
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&feed_message_schema, message, &packed);
	if (!child->queue) {
		if (feed_send(child->feed, buffer_view(&packed), fd) == 0)
			return;
		uv_poll_start(&child->poll, UV_READABLE | UV_WRITABLE, on_feed_ready);
	}
	struct queued *queued = NEW(struct queued);
	*queued = (struct queued){ buffer_take(&packed), fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	child->has_ended = fd >= 0 && queued->fd < 0;
	DL_APPEND(child->queue, queued);
}

/* It runs this very program, even if its file has been replaced since, so the two always understand each other. */
static int spawn(const char *data_dir, int listener, int feed, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, listener, SERVER_FD_LISTENER);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, feed, SERVER_FD_FEED);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	posix_spawn_file_actions_addchdir_np(&actions, "/");
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	/* The agent's environment may hold a join token, so only the path to libraries is passed on. */
	AUTO_FREE char *libraries =
		getenv("LD_LIBRARY_PATH") ? xasprintf("LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) : NULL;
	int r = posix_spawn(ret, "/proc/self/exe", &actions, &attributes,
			    (char *const[]){ NAME_SERVER_PROGRAM, (char *)data_dir, NULL },
			    (char *const[]){ libraries, NULL });
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

int dns_child_start(uv_loop_t *loop, const char *data_dir, struct dns_child **ret, struct error *err)
{
	AUTO_CLOSE int listener = open_socket(data_dir, NEXT_NAME_SERVER_SOCKET, true);
	int pair[2] = { -1, -1 }, r = MIN(listener, 0);
	if (r == 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		r = -errno;
	AUTO_CLOSE int ours = pair[0], theirs = pair[1];
	pid_t pid = 0;
	if (r < 0 || (r = spawn(data_dir, listener, theirs, &pid)) < 0)
		return error_set(err, r, "cannot start the name server: %s", strerror(-r));
	struct dns_child *child = *ret = NEW(struct dns_child);
	*child = (struct dns_child){ .feed = TAKE_FD(ours), .pid = pid, .data_dir = xstrdup(data_dir) };
	uv_poll_init(loop, &child->poll, child->feed);
	uv_poll_start(&child->poll, UV_READABLE, on_feed_ready);
	return 0;
}

const char *dns_child_check(struct dns_child *child)
{
	uint64_t now_ms = uv_now(child->poll.loop);
	if (!child->owes_reply && (!child->has_replied || now_ms >= child->pinged_ms + PING_MS)) {
		dns_child_send(child, &(struct feed_message){ FEED_PING }, -1);
		child->pinged_ms = now_ms;
		child->owes_reply = true;
	}
	bool is_late = child->owes_reply && now_ms > child->pinged_ms + UINT64_C(1000) * PATIENCE_S;
	if (is_late) /* it may be this agent that was held up */
		hear(child);
	return child->has_ended ? "has ended" : is_late && child->owes_reply ? "does not respond" : NULL;
}

bool dns_child_has_replied(const struct dns_child *child)
{
	return child && child->has_replied;
}

pid_t dns_child_pid(const struct dns_child *child)
{
	return child ? child->pid : 0;
}

void dns_child_leave_running(struct dns_child *child)
{
	if (!child)
		return;
	while (child->queue)
		drop_first(child);
	free(child->data_dir);
	uv_close((uv_handle_t *)&child->poll, free_handle);
	close(child->feed);
}

static void on_dead(uv_poll_t *poll, int status, int events)
{
	struct watch *watch = (struct watch *)poll;
	waitid(P_PIDFD, (id_t)watch->fd, &(siginfo_t){ 0 }, WEXITED | WNOHANG);
	watch_stop(&watch);
}

void dns_child_kill(struct dns_child *child)
{
	if (!child)
		return;
	kill(child->pid, SIGKILL);
	int pidfd = pidfd_open(child->pid, 0);
	if (pidfd >= 0)
		watch_start(child->poll.loop, pidfd, on_dead, NULL);
	dns_child_leave_running(child);
}

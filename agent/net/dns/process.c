#include "agent/net/dns/process.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "agent/net/dns/server.h"
#include "proto/base/files.h"

/* No distribution gives this id to an account. As `nobody`, the server could be killed by tasks that run as nobody. */
enum { SERVER_USER = 65533 };
enum { CHECK_MS = 1000, ORPHAN_CHECK_MS = 100, LONGEST_RETIREMENT_MS = 15000, MESSAGES_PER_POLL = 256 };
/* Each look-up also takes one of the host's 28,000 ephemeral ports. */
enum { MOST_DESCRIPTORS = 12288 };

struct process {
	struct dns_server server;
	uv_poll_t feed, listener;
	uv_timer_t checker;
	/* These are opened as root, since the data directory is closed to the server's user. */
	int socket_file, lock_file;
	uint64_t retired_ms;
};

static __attribute__((noreturn)) void fail(const char *what, int number)
{
	dprintf(SERVER_FD_FEED, "%s: %s", what, strerror(number));
	_exit(EXIT_FAILURE);
}

/* In a user namespace that lacks the server's user, only the capabilities can be given up. */
static void drop_privileges(void)
{
	bool has_switched = setgroups(0, NULL) == 0 && setgid(SERVER_USER) == 0 && setuid(SERVER_USER) == 0;
	if (!has_switched && errno != EINVAL && errno != EPERM)
		fail("cannot change its user", errno);
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		fail("cannot give up its privileges", errno);
}

static void on_check(uv_timer_t *timer)
{
	struct process *process = timer->data;
	/* An agent of release 1.0.0 answers queries itself, and needs our address for that. */
	if (directory_lock_is_of_first_release(process->lock_file))
		_exit(EXIT_SUCCESS);
	struct stat status;
	if (process->retired_ms == 0 && (fstat(process->socket_file, &status) < 0 || status.st_nlink == 0)) {
		process->retired_ms = uv_now(timer->loop);
		dns_server_retire(&process->server);
	}
	if (process->retired_ms != 0 &&
	    (dns_server_is_idle(&process->server) || uv_now(timer->loop) > process->retired_ms + LONGEST_RETIREMENT_MS))
		_exit(EXIT_SUCCESS);
}

static void on_feed(uv_poll_t *poll, int status, int events)
{
	struct process *process = poll->data;
	for (unsigned i = 0; i < MESSAGES_PER_POLL || status < 0; i++) {
		SCOPED(feed_message, message);
		int fd, r = feed_receive(SERVER_FD_FEED, &message, &fd);
		if (r == -EAGAIN)
			return;
		if (r == -ECONNRESET) /* the agent left something unread; what it sent is still to come */
			continue;
		if (r == -EPIPE && process->server.is_listening) {
			uv_poll_stop(poll);
			uv_timer_start(&process->checker, on_check, 0, ORPHAN_CHECK_MS);
			return;
		}
		if (r < 0)
			fail("cannot read its feed", -r);
		dns_server_apply(&process->server, &message, fd);
		if (message.kind == FEED_PING)
			send(SERVER_FD_FEED, &(char){ SERVER_IS_ALIVE }, 1, MSG_NOSIGNAL);
	}
}

static void on_next_agent(uv_poll_t *poll, int status, int events)
{
	const struct process *process = poll->data;
	AUTO_CLOSE int agent = accept4(SERVER_FD_LISTENER, NULL, NULL, SOCK_CLOEXEC);
	struct timeval patience = { .tv_sec = 1 };
	if (agent >= 0 && setsockopt(agent, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0)
		dns_server_hand_over(&process->server, agent);
}

static void poll_readable(struct process *process, uv_poll_t *poll, int fd, uv_poll_cb ready)
{
	poll->data = process;
	int r = uv_poll_init(uv_default_loop(), poll, fd);
	if (r < 0 || (r = uv_poll_start(poll, UV_READABLE, ready)) < 0)
		fail("it is started by an agent, not by hand", -r);
}

void name_server_main(const char *data_dir)
{
	static struct process process;
	prctl(PR_SET_NAME, NAME_SERVER_PROGRAM);
	char *socket_path = xasprintf("%s/net/" NEXT_NAME_SERVER_SOCKET, data_dir);
	process.socket_file = open(socket_path, O_PATH | O_CLOEXEC);
	if (process.socket_file < 0)
		fail(socket_path, errno);
	free(socket_path);
	process.lock_file = directory_lock_open(data_dir);
	/* Listening again makes the socket name this process as its peer, so that the next agent can find it. */
	listen(SERVER_FD_LISTENER, 1);
	file_limit_raise();
	drop_privileges();

	struct rlimit files = { 0 };
	getrlimit(RLIMIT_NOFILE, &files);
	dns_server_init(&process.server, uv_default_loop(), MIN(files.rlim_cur * 3 / 4, MOST_DESCRIPTORS));
	poll_readable(&process, &process.feed, SERVER_FD_FEED, on_feed);
	poll_readable(&process, &process.listener, SERVER_FD_LISTENER, on_next_agent);
	process.checker.data = &process;
	uv_timer_init(uv_default_loop(), &process.checker);
	uv_timer_start(&process.checker, on_check, CHECK_MS, CHECK_MS);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	_exit(EXIT_FAILURE);
}

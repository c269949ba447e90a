#include "agent/shim/port_holder.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <search.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CHECK_FILE_MS = 2000 };

struct hold {
	uint64_t key;
	int fd;
	bool is_confirmed;
	struct hold *next; /* in the list of those to release */
};

static void *holds;

static int set_option(int fd, int option, int value)
{
	return setsockopt(fd, SOL_SOCKET, option, &value, sizeof(value));
}

/*
 * The connections of a server that has gone keep its port for a minute, against all but SO_REUSEADDR. That option lets
 * others bind too, so listen for a moment to claim the port, and then turn it off.
 */
static bool bind_past_old_connections(int fd, const struct sockaddr_in *address)
{
	return set_option(fd, SO_REUSEADDR, 1) == 0 &&
	       bind(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 && listen(fd, 0) == 0 &&
	       set_option(fd, SO_REUSEADDR, 0) == 0 && shutdown(fd, SHUT_RD) == 0;
}

/* The socket does not listen, so a client that the rules miss is refused rather than left waiting. */
int port_bind(uint64_t key)
{
	int protocol = (int)port_key_protocol(key);
	int fd = socket(AF_INET, (protocol == IPPROTO_UDP ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, protocol);
	if (fd < 0)
		return -errno;
	/* The address may come later, as a floating one does. */
	setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){ 1 }, sizeof(int));
	set_option(fd, SO_RCVBUF, 0);
	struct sockaddr_in address = { AF_INET,
				       htons((uint16_t)port_key_number(key)),
				       { htonl(port_key_address(key)) } };
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ||
	    (errno == EADDRINUSE && protocol == IPPROTO_TCP && bind_past_old_connections(fd, &address)))
		return fd;
	int error = errno;
	close(fd);
	return -error;
}

static int compare_holds(const void *left, const void *right)
{
	const struct hold *a = left, *b = right;
	return (a->key > b->key) - (a->key < b->key);
}

static struct hold *find_hold(uint64_t key)
{
	struct hold **found = tfind(&(struct hold){ key }, &holds, compare_holds);
	return found ? *found : NULL;
}

static void release(struct hold *hold)
{
	if (!hold)
		return;
	tdelete(hold, &holds, compare_holds);
	close(hold->fd);
	free(hold);
}

static int hold_port(uint64_t key)
{
	struct hold *hold = find_hold(key);
	if (hold) {
		hold->is_confirmed = true;
		return 0;
	}
	int fd = port_bind(key);
	if (fd < 0)
		return -fd;
	hold = malloc(sizeof(*hold));
	if (hold)
		*hold = (struct hold){ key, fd, true };
	if (hold && tsearch(hold, &holds, compare_holds))
		return 0;
	free(hold);
	close(fd);
	return ENOMEM;
}

static void list_if_unconfirmed(const void *node, VISIT visit, void *list)
{
	struct hold *hold = *(struct hold *const *)node;
	if ((visit == postorder || visit == leaf) && !hold->is_confirmed) {
		hold->next = *(struct hold **)list;
		*(struct hold **)list = hold;
	}
}

static void release_unconfirmed(void)
{
	struct hold *list = NULL;
	twalk_r(holds, list_if_unconfirmed, &list);
	for (struct hold *next; list; list = next) {
		next = list->next;
		release(list);
	}
}

static void unconfirm(const void *node, VISIT visit, int depth)
{
	(*(struct hold *const *)node)->is_confirmed = false;
}

static void serve(int agent)
{
	static struct hold_request request;
	twalk(holds, unconfirm);
	while (recv(agent, &request, sizeof(request), 0) == sizeof(request) && request.count <= PORTS_A_REQUEST) {
		for (uint32_t i = 0; i < request.count; i++) {
			request.errors[i] = request.action == HOLD_PORTS ? hold_port(request.keys[i]) : 0;
			if (request.action == RELEASE_PORTS)
				release(find_hold(request.keys[i]));
		}
		if (request.action == RELEASE_OTHERS)
			release_unconfirmed();
		send(agent, &request, sizeof(request), MSG_NOSIGNAL);
	}
}

int port_holder_run(const char *socket_path)
{
	prctl(PR_SET_NAME, PORT_HOLDER_NAME);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* Listening again makes this process the peer that an agent sees, in place of the agent that started it. */
	if (listen(PORT_HOLDER_FD, 1) < 0)
		return 2;
	do {
		struct pollfd caller = { PORT_HOLDER_FD, POLLIN };
		int agent = poll(&caller, 1, CHECK_FILE_MS) == 1 ? accept(PORT_HOLDER_FD, NULL, NULL) : -1;
		if (agent >= 0) {
			serve(agent);
			close(agent);
		}
	} while (holds && access(socket_path, F_OK) == 0);
	return 0;
}

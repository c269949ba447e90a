/*
 * TCP traffic from one network namespace to a listener in another. One thread plays both ends, so the rate shows the
 * CPU time that the path costs and nothing of the scheduler. Prints bytes or connections a second.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CHUNK_BYTES = 256 * 1024, PATIENCE_S = 5 };

struct path {
	int listener;
	struct sockaddr_in target;
};

struct connection {
	int client, server;
};

static long checked(long result, const char *action)
{
	if (result < 0) {
		fprintf(stderr, "traffic: cannot %s: %s\n", action, strerror(errno));
		exit(1);
	}
	return result;
}

static double now_s(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void enter(const char *namespace)
{
	int fd = (int)checked(open(namespace, O_RDONLY), "open a namespace");
	checked(setns(fd, CLONE_NEWNET), "enter a namespace");
	close(fd);
}

/* No call on it waits for ever. Sockets that it accepts inherit the options. */
static int new_socket(void)
{
	int fd = (int)checked(socket(AF_INET, SOCK_STREAM, 0), "make a socket"), on = 1;
	struct timeval patience = { .tv_sec = PATIENCE_S };
	checked(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), "set a timeout");
	checked(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)), "set a timeout");
	checked(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "turn Nagle's algorithm off");
	return fd;
}

static int listen_on(in_port_t port)
{
	int fd = new_socket(), on = 1;
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = port };
	checked(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "reuse the port");
	checked(bind(fd, (struct sockaddr *)&address, sizeof(address)), "bind");
	checked(listen(fd, SOMAXCONN), "listen");
	return fd;
}

static struct connection connection_open(const struct path *path)
{
	int client = new_socket();
	checked(connect(client, (const struct sockaddr *)&path->target, sizeof(path->target)), "connect");
	return (struct connection){ client, (int)checked(accept(path->listener, NULL, NULL), "accept") };
}

static void connection_close(struct connection connection)
{
	close(connection.server);
	close(connection.client);
}

/* Sends as much of `size` as the socket takes at once, and returns that amount when all of it has arrived. */
static long transfer(struct connection connection, size_t size)
{
	static char buffer[CHUNK_BYTES];
	long sent = checked(send(connection.client, buffer, size, MSG_DONTWAIT), "send");
	if (checked(recv(connection.server, buffer, (size_t)sent, MSG_WAITALL), "receive") != sent) {
		errno = EIO;
		checked(-1, "receive all that was sent");
	}
	return sent;
}

static long count_bytes(const struct path *path, double until_s)
{
	struct connection connection = connection_open(path);
	long count = 0;
	while (now_s() < until_s)
		count += transfer(connection, CHUNK_BYTES);
	connection_close(connection);
	return count;
}

static long count_connections(const struct path *path, double until_s)
{
	long count = 0;
	for (; now_s() < until_s; count++) {
		struct connection connection = connection_open(path);
		transfer(connection, 1);
		connection_close(connection);
	}
	return count;
}

static _Noreturn void usage(void)
{
	fputs("usage: traffic bytes|connections CLIENT_NAMESPACE SERVER_NAMESPACE ADDRESS PORT MILLISECONDS\n", stderr);
	exit(2);
}

static uint16_t small_number(const char *text)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);
	if (*end || number == 0 || number > UINT16_MAX)
		usage();
	return (uint16_t)number;
}

int main(int argc, char **argv)
{
	if (argc != 7 || (strcmp(argv[1], "bytes") != 0 && strcmp(argv[1], "connections") != 0))
		usage();
	struct path path = { .target = { .sin_family = AF_INET, .sin_port = htons(small_number(argv[5])) } };
	if (inet_pton(AF_INET, argv[4], &path.target.sin_addr) != 1)
		usage();
	double duration_s = small_number(argv[6]) / 1e3;
	enter(argv[3]);
	path.listener = listen_on(path.target.sin_port);
	enter(argv[2]);
	double start_s = now_s();
	long count = (strcmp(argv[1], "bytes") == 0 ? count_bytes : count_connections)(&path, start_s + duration_s);
	printf("%.0f\n", (double)count / (now_s() - start_s));
	return 0;
}

#include "manager/docker/owner_socket.h"

#include <fcntl.h>

#include "manager/docker/server.h"
#include "proto/wire/address.h"

/* libuv does the accepting, since it copes with running out of descriptors. It closes its own, so we keep a copy. */
static void on_connection(uv_stream_t *listener, int status)
{
	uv_pipe_t *accepted = NEW(uv_pipe_t);
	uv_pipe_init(listener->loop, accepted, false);
	int fd = -1;
	if (status == 0 && uv_accept(listener, (uv_stream_t *)accepted) == 0 &&
	    uv_fileno((uv_handle_t *)accepted, &fd) == 0)
		fd = unix_peer_is_our_user(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
	uv_close((uv_handle_t *)accepted, free_handle);
	if (fd >= 0)
		docker_server_adopt(
			listener->data, fd,
			&(struct docker_caller){ .access = DOCKER_ADMIN, .source.user = unix_peer_user(fd) });
}

int docker_listen_for_owner(struct manager *manager, const char *path, struct error *err)
{
	static uv_pipe_t listener;
	int fd = unix_socket_bind(path, err);
	if (fd < 0)
		return fd;
	uv_pipe_init(manager->loop, &listener, false);
	listener.data = manager;
	if (uv_pipe_open(&listener, fd) < 0 || uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection) < 0)
		return error_errno(err, "cannot listen on %s", path);
	return 0;
}

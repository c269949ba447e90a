#include "proto/http/server.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/base/table.h"
#include "proto/base/text.h"
#include "proto/http/library.h"

enum { STREAM_BLOCK_SIZE = 32768 };
/* All that a connection has for a request's line and headers. */
#define CONNECTION_MEMORY ((size_t)65536)

struct http_server {
	struct MHD_Daemon *daemon;
	struct http_options options;
	uv_poll_t poll; /* of the library's epoll descriptor */
	uv_timer_t timer;
	uv_idle_t runner; /* active while the library has work that no event will announce */
	unsigned open_handles;
	bool must_run_again; /* a connection was resumed, which the library notices only when it runs */
	struct http_request *requests;
};

/* It is freed when both the owner and the library have let go of it. */
struct http_request {
	struct http_server *server;
	struct MHD_Connection *connection; /* NULL once the library has let go */
	int fd;
	char *method, *path;
	struct buffer body;
	size_t body_size, body_room; /* the first counts what was dropped too */
	bool was_dispatched, owner_holds, is_cut_off;
	uv_poll_t *hangup; /* watches the socket while the connection is suspended, and is NULL otherwise */

	unsigned status;
	struct MHD_Response *response; /* until it is queued */
	bool is_stream;
	struct buffer unsent;
	size_t unsent_from;
	void (*notify)(void *data);
	void *notify_data;

	struct http_request *prev, *next;
};

static void run(struct http_server *server);

static void on_timer(uv_timer_t *timer)
{
	run(timer->data);
}

static void on_idle(uv_idle_t *runner)
{
	run(runner->data);
}

static void run(struct http_server *server)
{
	MHD_UNSIGNED_LONG_LONG wait_ms = 0;
	server->must_run_again = false;
	mhd.run(server->daemon);
	bool has_timeout = server->must_run_again || mhd.get_timeout(server->daemon, &wait_ms) == MHD_YES;
	if (has_timeout && wait_ms == 0) {
		uv_idle_start(&server->runner, on_idle);
		return;
	}
	uv_idle_stop(&server->runner);
	if (has_timeout)
		uv_timer_start(&server->timer, on_timer, wait_ms, 0);
}

static void run_soon(struct http_server *server)
{
	server->must_run_again = true;
	if (!uv_is_closing((uv_handle_t *)&server->runner))
		uv_idle_start(&server->runner, on_idle);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	run(poll->data);
}

static void on_hangup(uv_poll_t *poll, int status, int events)
{
	http_disconnect(poll->data);
}

static void notify_owner(const struct http_request *request)
{
	if (request->notify && request->owner_holds)
		request->notify(request->notify_data);
}

/*
 * A client such as `nc` closes its sending side and still waits for the answer. Only on a Unix socket can that be told
 * from a hang-up, which epoll reports whatever we ask for.
 */
static int hangup_events(const struct http_request *request)
{
	int family = AF_UNSPEC;
	getsockopt(request->fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof(family) });
	return family == AF_UNIX && !request->is_stream ? UV_PRIORITIZED : UV_DISCONNECT;
}

/* Parks the connection until the owner has more to say. The library stops watching its socket, so we watch it. */
static void suspend(struct http_request *request)
{
	request->hangup = NEW(uv_poll_t);
	uv_poll_init(request->server->poll.loop, request->hangup, request->fd);
	request->hangup->data = request;
	uv_poll_start(request->hangup, hangup_events(request), on_hangup);
	mhd.suspend_connection(request->connection);
}

static void resume(struct http_request *request)
{
	if (!request->hangup)
		return;
	uv_close((uv_handle_t *)TAKE(request->hangup), free_handle);
	mhd.resume_connection(request->connection);
	run_soon(request->server);
}

static void free_if_unused(struct http_request *request)
{
	if (request->connection || request->owner_holds)
		return;
	if (request->response)
		mhd.destroy_response(request->response);
	free(request->method);
	free(request->path);
	buffer_clear(&request->body);
	buffer_clear(&request->unsent);
	free(request);
}

static void let_go(struct http_request *request)
{
	request->owner_holds = false;
	resume(request);
	free_if_unused(request);
}

static void set_response(struct http_request *request, unsigned status, const char *const *headers,
			 struct MHD_Response *response)
{
	assert(request->status == 0);
	request->status = status;
	request->response = must_have(response);
	for (const char *const *header = headers; header && *header; header += 2)
		mhd.add_response_header(response, header[0], header[1]);
	resume(request);
}

const char *http_method(const struct http_request *request)
{
	return request->method;
}

const char *http_path(const struct http_request *request)
{
	return request->path;
}

struct bytes http_body(const struct http_request *request)
{
	return buffer_view(&request->body);
}

bool http_body_was_dropped(const struct http_request *request)
{
	return request->body_size > request->body_room;
}

int http_socket(const struct http_request *request)
{
	return request->fd;
}

bool http_is_gone(const struct http_request *request)
{
	return !request->connection || request->is_cut_off;
}

const char *http_header(const struct http_request *request, const char *name)
{
	return http_is_gone(request) ? NULL : mhd.lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *http_argument(const struct http_request *request, const char *name)
{
	return http_is_gone(request) ? NULL
				     : mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

void http_reply(struct http_request *request, unsigned status, const char *const *headers, struct bytes body)
{
	set_response(request, status, headers,
		     mhd.create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_FREE));
	let_go(request);
}

size_t http_backlog(const struct http_request *request)
{
	return request->unsent.size - request->unsent_from;
}

void http_watch(struct http_request *request, void (*notify)(void *data), void *data)
{
	request->notify = notify;
	request->notify_data = data;
}

/* The library calls this whenever the socket has room for more of a streamed body. */
static ssize_t read_stream(void *data, uint64_t position, char *block, size_t room)
{
	struct http_request *request = data;
	size_t size = MIN(room, http_backlog(request));
	if (request->is_cut_off)
		return MHD_CONTENT_READER_END_WITH_ERROR;
	if (size == 0 && !request->owner_holds)
		return MHD_CONTENT_READER_END_OF_STREAM;
	if (size == 0) {
		suspend(request);
		return 0;
	}
	memcpy(block, request->unsent.data + request->unsent_from, size);
	request->unsent_from += size;
	/* Dropping the front only when it is the larger half keeps the copying linear. */
	if (request->unsent_from >= http_backlog(request)) {
		buffer_drop_front(&request->unsent, request->unsent_from);
		request->unsent_from = 0;
	}
	if (http_backlog(request) == 0)
		notify_owner(request);
	return (ssize_t)size;
}

void http_stream(struct http_request *request, unsigned status, const char *const *headers)
{
	request->is_stream = true;
	set_response(
		request, status, headers,
		mhd.create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_SIZE, read_stream, request, NULL));
}

void http_write(struct http_request *request, struct bytes data)
{
	assert(request->is_stream);
	if (http_is_gone(request))
		return;
	buffer_add(&request->unsent, data.data, data.size);
	resume(request);
}

void http_end(struct http_request *request)
{
	if (request->status == 0)
		http_disconnect(request);
	let_go(request);
}

void http_disconnect(struct http_request *request)
{
	if (http_is_gone(request))
		return;
	request->is_cut_off = true;
	/* This wakes the library even while it waits for a client that does not read. */
	shutdown(request->fd, SHUT_RDWR);
	resume(request);
	notify_owner(request);
}

static struct http_request *begin_request(struct http_server *server, struct MHD_Connection *connection,
					  const char *method, const char *path)
{
	struct http_request *request = NEW(struct http_request);
	*request = (struct http_request){
		.server = server,
		.connection = connection,
		.fd = mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
		.method = xstrdup(method),
		.path = xstrdup(path)
	};
	const struct http_options *options = &server->options;
	request->body_room = options->body_room ? options->body_room(options->owner, request) : options->largest_body;
	DL_APPEND(server->requests, request);
	return request;
}

static enum MHD_Result queue_response(struct http_request *request)
{
	enum MHD_Result result = mhd.queue_response(request->connection, request->status, request->response);
	mhd.destroy_response(TAKE(request->response));
	return result;
}

static enum MHD_Result check_length(struct http_request *request)
{
	const char *length = text_or(http_header(request, "Content-Length"), "0");
	if (strtoull(length, NULL, 10) <= request->server->options.largest_body)
		return MHD_YES;
	http_reply(request, HTTP_TOO_LARGE, NULL, (struct bytes){ 0 });
	return queue_response(request);
}

/*
 * The library calls this with the headers, then with each piece of the body, then with no piece at its end, and once
 * more after each resume. MHD_NO closes the connection.
 */
static enum MHD_Result on_progress(void *data, struct MHD_Connection *connection, const char *path, const char *method,
				   const char *version, const char *piece, size_t *piece_size, void **state)
{
	struct http_server *server = data;
	struct http_request *request = *state;
	if (!request) {
		*state = begin_request(server, connection, method, path);
		return check_length(*state);
	}
	if (*piece_size > 0) {
		request->body_size += *piece_size;
		if (http_body_was_dropped(request))
			buffer_clear(&request->body);
		else
			buffer_add(&request->body, piece, *piece_size);
		*piece_size = 0;
		return request->body_size <= server->options.largest_body ? MHD_YES : MHD_NO;
	}
	if (!request->was_dispatched && !request->is_cut_off) {
		request->was_dispatched = request->owner_holds = true;
		server->options.on_request(server->options.owner, request);
	}
	if (request->is_cut_off)
		return MHD_NO;
	if (request->response)
		return queue_response(request);
	suspend(request);
	return MHD_YES;
}

static void on_completed(void *data, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode why)
{
	struct http_server *server = data;
	struct http_request *request = TAKE(*state);
	if (!request)
		return;
	if (request->hangup)
		uv_close((uv_handle_t *)TAKE(request->hangup), free_handle);
	DL_DELETE(server->requests, request);
	request->connection = NULL;
	notify_owner(request);
	free_if_unused(request);
}

static void on_connection_event(void *data, struct MHD_Connection *connection, void **state,
				enum MHD_ConnectionNotificationCode event)
{
	const struct http_server *server = data;
	if (event == MHD_CONNECTION_NOTIFY_CLOSED && server->options.on_closing)
		server->options.on_closing(
			server->options.owner,
			mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

bool http_server_adopt(struct http_server *server, int fd)
{
	struct sockaddr peer = { .sa_family = AF_UNIX }; /* the library only keeps it */
	run_soon(server);
	return mhd.add_connection(server->daemon, fd, &peer, sizeof(peer)) == MHD_YES;
}

int http_server_start(uv_loop_t *loop, int listener, const struct http_options *options, struct http_server **ret,
		      struct error *err)
{
	AUTO_CLOSE int fd = listener;
	int r = mhd_load(err);
	if (r < 0)
		return r;
	AUTO_FREE struct http_server *server = NEW(struct http_server);
	server->options = *options;
	unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME;
	/* Without a listener, the array ends before its first option. */
	struct MHD_OptionItem listening[] = { { fd < 0 ? MHD_OPTION_END : MHD_OPTION_LISTEN_SOCKET, fd },
					      { MHD_OPTION_END } };
	if (TAKE_FD(fd) < 0)
		flags |= MHD_USE_NO_LISTEN_SOCKET;
	server->daemon = mhd.start_daemon(
		flags, 0, NULL, NULL, on_progress, server, MHD_OPTION_ARRAY, listening, MHD_OPTION_NOTIFY_CONNECTION,
		on_connection_event, server, MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_CONNECTION_LIMIT,
		options->most_connections, MHD_OPTION_CONNECTION_TIMEOUT, options->idle_s, MHD_OPTION_END);
	if (!server->daemon)
		return error_errno(err, "cannot start the HTTP server");
	uv_timer_init(loop, &server->timer);
	uv_idle_init(loop, &server->runner);
	uv_poll_init(loop, &server->poll, mhd.get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
	server->timer.data = server->runner.data = server->poll.data = server;
	server->open_handles = 3;
	uv_poll_start(&server->poll, UV_READABLE, on_readable);
	*ret = TAKE(server);
	return 0;
}

static void on_handle_closed(uv_handle_t *handle)
{
	struct http_server *server = handle->data;
	if (--server->open_handles == 0)
		free(server);
}

void http_server_stop(struct http_server *server)
{
	/* The library refuses to stop while a connection is suspended. */
	struct http_request *request;
	DL_FOREACH(server->requests, request)
		http_disconnect(request);
	uv_close((uv_handle_t *)&server->poll, on_handle_closed);
	uv_close((uv_handle_t *)&server->timer, on_handle_closed);
	uv_close((uv_handle_t *)&server->runner, on_handle_closed);
	mhd.stop_daemon(server->daemon);
}

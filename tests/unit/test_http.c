/* The HTTP server, on loopback. The tests are its clients and its owner too, so nothing runs unless they run the loop.
 */
#include <netinet/in.h>
#include <unistd.h>

#include "proto/base/clock.h"
#include "proto/base/files.h"
#include "proto/base/units.h"
#include "proto/http/server.h"
#include "tests/check.h"

enum { PATIENCE_MS = 30000, LARGEST_BODY = 16 };
#define GET(path) "GET " path " HTTP/1.1\r\nHost: here\r\n\r\n"
#define POST(header) "POST /in HTTP/1.1\r\nHost: here\r\n" header "\r\n\r\n"
#define LAST_CHUNK "\r\n0\r\n\r\n"
#define HTTP_TEST(test) cmocka_unit_test_setup_teardown(test, start_first, stop_first)

#define RUN_UNTIL(condition)                                                                                           \
	for (uint64_t until_ms = clock_monotonic_ms() + PATIENCE_MS; !(condition);) {                                  \
		assert_true(clock_monotonic_ms() < until_ms);                                                          \
		uv_run(uv_default_loop(), UV_RUN_NOWAIT);                                                              \
	}

struct service {
	struct http_server *server;
	struct sockaddr_in address;
	struct http_request *waiting; /* the last request, unless it was for /now */
};

struct client {
	int fd;
	struct buffer received;
	bool is_closed;
};
#define AUTO_CLIENT AUTO(client_close)

static struct service first;

static struct bytes bytes_of(const char *text)
{
	return (struct bytes){ (uint8_t *)text, strlen(text) };
}

static void reply(struct http_request *request, const char *text)
{
	http_reply(request, HTTP_OK, (const char *[]){ "Content-Type", "text/x-test", NULL },
		   bytes_copy(bytes_of(text)));
}

static void on_request(void *owner, struct http_request *request)
{
	struct service *service = owner;
	if (text_equal(http_path(request), "/now"))
		reply(request, service == &first ? "from the first" : "from another");
	else
		service->waiting = request;
}

static void start(struct service *service)
{
	*service = (struct service){ .address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } } };
	struct sockaddr *address = (struct sockaddr *)&service->address;
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(fd, address, sizeof(service->address)), 0);
	assert_int_equal(listen(fd, SOMAXCONN), 0);
	assert_int_equal(getsockname(fd, address, &(socklen_t){ sizeof(service->address) }), 0);
	struct http_options options = { .most_connections = 8,
					.idle_s = 60,
					.largest_body = LARGEST_BODY,
					.on_request = on_request,
					.owner = service };
	assert_works(http_server_start(uv_default_loop(), fd, &options, &service->server, &err));
}

static int start_first(void **unused)
{
	start(&first);
	return 0;
}

/* Fails if the server leaves a handle on the loop. */
static int stop_first(void **unused)
{
	if (first.server)
		http_server_stop(first.server);
	return uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

static void say(const struct client *client, const char *text)
{
	assert_int_equal(file_write_all(client->fd, text, strlen(text)), 0);
}

static struct client ask(const struct service *service, const char *request)
{
	struct client client = { .fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0) };
	assert_int_equal(connect(client.fd, (const struct sockaddr *)&service->address, sizeof(service->address)), 0);
	say(&client, request);
	return client;
}

static void client_close(struct client *client)
{
	close_pointed_to(&client->fd);
	client->fd = -1;
	buffer_clear(&client->received);
}

/* Takes what has arrived, and returns whether the connection is closed. */
static bool receive(struct client *client)
{
	char block[65536];
	ssize_t size;
	while ((size = recv(client->fd, block, sizeof(block), MSG_DONTWAIT)) > 0)
		buffer_add(&client->received, block, (size_t)size);
	client->is_closed |= size == 0 || errno != EAGAIN;
	return client->is_closed;
}

static bool has_received(struct client *client, const char *part)
{
	receive(client);
	return strstr(buffer_text(&client->received), part) != NULL;
}

static struct http_request *next_request(void)
{
	RUN_UNTIL(first.waiting);
	return TAKE(first.waiting);
}

/* A whole exchange on another connection, which also gives the server every chance to go on with the others. */
static void assert_others_are_served(void)
{
	AUTO_CLIENT struct client other = ask(&first, GET("/now"));
	RUN_UNTIL(has_received(&other, "from the first"));
}

static void two_servers_answer_each_for_itself(void **unused)
{
	struct service second;
	start(&second);
	AUTO_CLIENT struct client client = ask(&second, GET("/now"));
	RUN_UNTIL(has_received(&client, "from another"));
	assert_contains(buffer_text(&client.received), "HTTP/1.1 200 ");
	assert_contains(buffer_text(&client.received), "Content-Type: text/x-test\r\n");
	http_server_stop(second.server);
	assert_others_are_served();
}

static void a_reply_may_come_later_and_the_connection_is_reused(void **unused)
{
	AUTO_CLIENT struct client client =
		ask(&first, "PUT /a%20b?tail=5 HTTP/1.1\r\nHost: here\r\nContent-Length: 4\r\n\r\nbody");
	struct http_request *request = next_request();
	assert_others_are_served();
	assert_false(has_received(&client, "HTTP"));
	assert_string_equal(http_method(request), "PUT");
	assert_string_equal(http_path(request), "/a b");
	assert_string_equal(http_argument(request, "tail"), "5");
	assert_string_equal(http_header(request, "host"), "here");
	assert_true(bytes_equal(http_body(request), bytes_of("body")));
	reply(request, "at last");
	RUN_UNTIL(has_received(&client, "at last"));
	say(&client, GET("/now"));
	RUN_UNTIL(has_received(&client, "from the first"));
}

static void a_client_that_hangs_up_while_it_waits_is_noticed(void **unused)
{
	for (int streams = 0; streams <= 1; streams++) {
		struct client client = ask(&first, GET("/later"));
		struct http_request *request = next_request();
		if (streams) {
			http_stream(request, HTTP_OK, NULL);
			RUN_UNTIL(has_received(&client, "200"));
		}
		assert_false(http_is_gone(request));
		client_close(&client);
		RUN_UNTIL(http_is_gone(request));
		assert_others_are_served();
		assert_string_equal(http_path(request), "/later");
		if (streams)
			http_end(request);
		else
			reply(request, "too late");
	}
}

static void a_stream_arrives_piece_by_piece(void **unused)
{
	AUTO_CLIENT struct client client = ask(&first, GET("/events"));
	struct http_request *request = next_request();
	http_stream(request, HTTP_OK, NULL);
	RUN_UNTIL(has_received(&client, "Transfer-Encoding: chunked"));
	http_write(request, bytes_of("first piece"));
	RUN_UNTIL(has_received(&client, "first piece"));
	http_write(request, bytes_of("second piece"));
	http_end(request);
	RUN_UNTIL(has_received(&client, "second piece" LAST_CHUNK));
}

/* Writes numbered lines until the socket takes no more. */
static void write_until_behind(struct http_request *request, struct buffer *written)
{
	while (http_backlog(request) < 2 * MIB) {
		size_t from = written->size;
		assert_true(from < 256 * MIB);
		while (written->size < from + MIB)
			buffer_printf(written, "%zu\n", written->size);
		http_write(request, (struct bytes){ written->data + from, written->size - from });
		for (int i = 0; i < 40; i++)
			assert_others_are_served();
	}
}

static void a_slow_reader_builds_a_backlog_and_loses_nothing(void **unused)
{
	AUTO_CLIENT struct client client = ask(&first, "GET /large HTTP/1.0\r\n\r\n");
	AUTO_BUFFER struct buffer written = { 0 };
	struct http_request *request = next_request();
	http_stream(request, HTTP_OK, NULL);
	write_until_behind(request, &written);
	RUN_UNTIL(!receive(&client) && http_backlog(request) == 0);
	http_end(request);
	RUN_UNTIL(receive(&client));
	assert_true(text_equal(strstr(buffer_text(&client.received), "\r\n\r\n") + 4, buffer_text(&written)));
}

static void a_reader_that_is_cut_off_sees_no_proper_end(void **unused)
{
	AUTO_CLIENT struct client client = ask(&first, GET("/large"));
	AUTO_BUFFER struct buffer written = { 0 };
	struct http_request *request = next_request();
	http_stream(request, HTTP_OK, NULL);
	write_until_behind(request, &written);
	http_disconnect(request);
	assert_true(http_is_gone(request));
	http_end(request);
	RUN_UNTIL(receive(&client));
	assert_false(has_received(&client, LAST_CHUNK));
}

static void a_body_above_the_limit_never_reaches_the_owner(void **unused)
{
	AUTO_CLIENT struct client announced = ask(&first, POST("Content-Length: 17"));
	RUN_UNTIL(has_received(&announced, "HTTP/1.1 413 "));
	AUTO_CLIENT struct client chunked =
		ask(&first, POST("Transfer-Encoding: chunked") "11\r\n0123456789abcdefg" LAST_CHUNK);
	RUN_UNTIL(receive(&chunked));
	assert_null(first.waiting);
}

static void stopping_closes_open_requests_and_leaves_them_valid(void **unused)
{
	AUTO_CLIENT struct client waiter = ask(&first, GET("/later"));
	struct http_request *deferred = next_request();
	http_server_stop(TAKE(first.server));
	RUN_UNTIL(receive(&waiter));
	assert_true(http_is_gone(deferred));
	reply(deferred, "too late");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HTTP_TEST(two_servers_answer_each_for_itself),
		HTTP_TEST(a_reply_may_come_later_and_the_connection_is_reused),
		HTTP_TEST(a_client_that_hangs_up_while_it_waits_is_noticed),
		HTTP_TEST(a_stream_arrives_piece_by_piece),
		HTTP_TEST(a_slow_reader_builds_a_backlog_and_loses_nothing),
		HTTP_TEST(a_reader_that_is_cut_off_sees_no_proper_end),
		HTTP_TEST(a_body_above_the_limit_never_reaches_the_owner),
		HTTP_TEST(stopping_closes_open_requests_and_leaves_them_valid),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

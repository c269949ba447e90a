#include "proto/wire/metrics.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <microhttpd.h>

#include "proto/base/text.h"
#include "proto/wire/address.h"

enum { MOST_CONNECTIONS = 16, IDLE_SECONDS = 10 };

void metrics_begin(struct metrics *metrics, const char *name, const char *type, const char *help)
{
	metrics->name = name;
	buffer_printf(&metrics->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_escaped(struct buffer *text, const char *value)
{
	while (*value) {
		size_t plain = strcspn(value, "\\\"\n");
		buffer_add(text, value, plain);
		value += plain;
		if (*value) {
			buffer_printf(text, "\\%c", *value == '\n' ? 'n' : *value);
			value++;
		}
	}
}

void metrics_sample(struct metrics *metrics, double value, const char *const *labels)
{
	struct buffer *text = &metrics->text;
	buffer_add_text(text, metrics->name);
	for (const char *const *label = labels; label && *label; label += 2) {
		buffer_add_text(text, label == labels ? "{" : ",");
		buffer_add_text(text, label[0]);
		buffer_add_text(text, "=\"");
		add_escaped(text, text_or(label[1], ""));
		buffer_add_text(text, label[2] ? "\"" : "\"}");
	}
	buffer_printf(text, " %.15g\n", value);
}

void metrics_gauge(struct metrics *metrics, const char *name, const char *help, double value)
{
	metrics_begin(metrics, name, "gauge", help);
	metrics_sample(metrics, value, NULL);
}

void metrics_histogram(struct metrics *metrics, const char *name, const char *help, const struct histogram *histogram)
{
	struct buffer *text = &metrics->text;
	metrics_begin(metrics, name, "histogram", help);
	uint64_t count = 0;
	for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
		count += histogram->counts[i];
		buffer_printf(text, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, histogram_bounds_s[i], count);
	}
	count += histogram->counts[HISTOGRAM_BOUNDS];
	buffer_printf(text, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
	buffer_printf(text, "%s_sum %.15g\n%s_count %" PRIu64 "\n", name, histogram->sum_s, name, count);
}

/* Loaded only when asked for: it brings GnuTLS, whose start-up alone would add to every idle daemon's memory. */
#define LIBRARY "libmicrohttpd.so.12"
/* clang-format off */
#define EACH_FUNCTION(DO) \
	DO(start_daemon) DO(get_daemon_info) DO(run) DO(get_timeout) DO(create_response_from_buffer) \
	DO(add_response_header) DO(queue_response) DO(destroy_response)
/* clang-format on */
#define DECLARE(name) typeof(MHD_##name) *name;
#define LOAD(name) &&(mhd.name = dlsym(library, "MHD_" #name))

static struct {
	EACH_FUNCTION(DECLARE)
} mhd;

static struct {
	struct MHD_Daemon *daemon;
	struct metrics_source source;
	uv_poll_t poll;
	uv_timer_t timer;
} server;

static unsigned write_health(struct buffer *text)
{
	const char *trouble = server.source.find_trouble(server.source.data);
	buffer_printf(text, "%s\n", text_or(trouble, "ok"));
	return trouble ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static enum MHD_Result answer(void *unused, struct MHD_Connection *connection, const char *path, const char *method,
			      const char *version, const char *body, size_t *body_size, void **state)
{
	struct metrics metrics = { 0 };
	unsigned status = MHD_HTTP_OK;
	if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
		status = MHD_HTTP_METHOD_NOT_ALLOWED;
	else if (text_equal(path, "/metrics"))
		server.source.write(server.source.data, &metrics);
	else if (text_equal(path, "/healthz"))
		status = write_health(&metrics.text);
	else
		status = MHD_HTTP_NOT_FOUND;
	struct MHD_Response *response =
		must_have(mhd.create_response_from_buffer(metrics.text.size, metrics.text.data, MHD_RESPMEM_MUST_FREE));
	mhd.add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
	enum MHD_Result result = mhd.queue_response(connection, status, response);
	mhd.destroy_response(response);
	return result;
}

static void run(uv_timer_t *timer)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;
	mhd.run(server.daemon);
	if (mhd.get_timeout(server.daemon, &wait_ms) == MHD_YES)
		uv_timer_start(timer, run, wait_ms, 0);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	run(&server.timer);
}

int metrics_serve(uv_loop_t *loop, const char *address, const struct metrics_source *source, struct error *err)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	if (!(library EACH_FUNCTION(LOAD)))
		return error_set(err, -ENOENT, "--metrics needs " LIBRARY ": %s", dlerror());
	int fd = tcp_socket_bind(address, err);
	if (fd < 0)
		return error_prefix(err, fd, "--metrics");
	server.source = *source;
	server.daemon = mhd.start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, NULL, MHD_OPTION_LISTEN_SOCKET, fd,
					 MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
					 MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
	if (!server.daemon)
		return error_errno(err, "--metrics: cannot serve on %s", address);
	uv_timer_init(loop, &server.timer);
	uv_poll_init(loop, &server.poll, mhd.get_daemon_info(server.daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
	uv_poll_start(&server.poll, UV_READABLE, on_readable);
	return 0;
}

#include "proto/http/metrics.h"

#include <inttypes.h>

#include "proto/base/text.h"
#include "proto/http/server.h"
#include "proto/wire/address.h"

enum { MOST_CONNECTIONS = 16, IDLE_SECONDS = 10, LARGEST_BODY = 4096 };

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

static unsigned write_health(const struct metrics_source *source, struct buffer *text)
{
	const char *trouble = source->find_trouble(source->data);
	buffer_printf(text, "%s\n", text_or(trouble, "ok"));
	return trouble ? HTTP_UNAVAILABLE : HTTP_OK;
}

static void on_request(void *owner, struct http_request *request)
{
	/* There are few connections, so none is kept open between two scrapes. */
	static const char *const headers[] = { "Content-Type", "text/plain; version=0.0.4; charset=utf-8", "Connection",
					       "close", NULL };
	const struct metrics_source *source = owner;
	struct metrics metrics = { 0 };
	unsigned status = HTTP_OK;
	if (!text_equal(http_method(request), "GET") && !text_equal(http_method(request), "HEAD"))
		status = HTTP_METHOD_NOT_ALLOWED;
	else if (text_equal(http_path(request), "/metrics"))
		source->write(source->data, &metrics);
	else if (text_equal(http_path(request), "/healthz"))
		status = write_health(source, &metrics.text);
	else
		status = HTTP_NOT_FOUND;
	http_reply(request, status, headers, buffer_take(&metrics.text));
}

int metrics_serve(uv_loop_t *loop, const char *address, const struct metrics_source *source, struct error *err)
{
	int listener = tcp_socket_bind(address, err);
	if (listener < 0)
		return error_prefix(err, listener, "--metrics");
	struct http_options options = { .most_connections = MOST_CONNECTIONS,
					.idle_s = IDLE_SECONDS,
					.largest_body = LARGEST_BODY,
					.on_request = on_request,
					.owner = xmemdup(source, sizeof(*source)) };
	struct http_server *server;
	int r = http_server_start(loop, listener, &options, &server, err);
	if (r < 0)
		free(options.owner);
	return r < 0 ? error_prefix(err, r, "--metrics") : 0;
}

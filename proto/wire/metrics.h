/* Prometheus text on /metrics, and /healthz, served from the loop by libmicrohttpd. */
#pragma once

#include <uv.h>

#include "proto/base/buffer.h"
#include "proto/base/error.h"
#include "proto/base/histogram.h"

struct metrics {
	struct buffer text;
	const char *name;
};

void metrics_begin(struct metrics *metrics, const char *name, const char *type, const char *help);
/* `labels` is names and values in turn, up to a NULL; or NULL. */
void metrics_sample(struct metrics *metrics, double value, const char *const *labels);
/* These write a whole metric, without labels. */
void metrics_gauge(struct metrics *metrics, const char *name, const char *help, double value);
void metrics_histogram(struct metrics *metrics, const char *name, const char *help, const struct histogram *histogram);

struct metrics_source {
	void *data;
	void (*write)(void *data, struct metrics *metrics);
	/* Why /healthz is to fail, or NULL. */
	const char *(*find_trouble)(void *data);
};

/* Once a process, and for its life. */
int metrics_serve(uv_loop_t *loop, const char *address, const struct metrics_source *source, struct error *err);

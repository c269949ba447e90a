/* Writes metrics in Prometheus's text format, and serves them on /metrics beside a /healthz. */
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
/* Adds a sample to the metric last begun. `labels` holds names and values in turn, up to a NULL; it may be NULL. */
void metrics_sample(struct metrics *metrics, double value, const char *const *labels);
/* These write a whole metric, without labels. */
void metrics_gauge(struct metrics *metrics, const char *name, const char *help, double value);
void metrics_histogram(struct metrics *metrics, const char *name, const char *help, const struct histogram *histogram);

struct metrics_source {
	void *data;
	void (*write)(void *data, struct metrics *metrics);
	/* Returns the reason for /healthz to fail, or NULL if all is well. */
	const char *(*find_trouble)(void *data);
};

/* Serves on HOST:PORT for the rest of the life of the process. */
int metrics_serve(uv_loop_t *loop, const char *address, const struct metrics_source *source, struct error *err);

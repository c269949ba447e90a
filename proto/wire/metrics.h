/* Prometheus text on /metrics, and /healthz, served from the loop by libmicrohttpd. */
#pragma once

#include <uv.h>

#include "proto/base/buffer.h"
#include "proto/base/error.h"

struct metrics {
	struct buffer text;
	const char *name;
};

void metrics_begin(struct metrics *metrics, const char *name, const char *type, const char *help);
/* `labels` is names and values in turn, up to a NULL; or NULL. */
void metrics_sample(struct metrics *metrics, double value, const char *const *labels);

typedef void metrics_writer(void *data, struct metrics *metrics);
/* Once a process, and for its life. */
int metrics_serve(uv_loop_t *loop, const char *address, metrics_writer *write, void *data, struct error *err);

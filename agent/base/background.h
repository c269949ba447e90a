/* Runs a function that may block in a thread of its own, and wakes the event loop when it has returned. */
#pragma once

#include <uv.h>

#include "proto/base/error.h"

typedef int background_work(void *data, struct error *err);

/* The caller must leave `data` alone until `background_finish`. */
struct background *background_start(uv_loop_t *loop, background_work *work, void *data);
bool background_has_returned(const struct background *background);
/* Waits for the function if need be, returns its result, and sets `*background` to NULL. */
int background_finish(struct background **background, struct error *err);

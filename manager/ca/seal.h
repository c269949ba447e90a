/* What must be in the log and not readable there: AES-256-GCM under the cluster key, which each manager has in a file.
 */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/error.h"

#define CLUSTER_KEY_SIZE 32

struct bytes random_secret(size_t size);
/* Random, so never for `apply`. Only the same `purpose` opens it, so one sealed thing cannot pass for another. */
struct bytes seal(struct bytes cluster_key, const char *purpose, struct bytes plain);
/* Appends to `out`. */
int unseal(struct bytes cluster_key, const char *purpose, struct bytes sealed, struct buffer *out, struct error *err);

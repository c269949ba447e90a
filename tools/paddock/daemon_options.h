/* The options that `paddock manager`, `agent` and `fleet` share. */
#pragma once

#include "proto/base/options.h"
#include "proto/wire/token.h"

/* clang-format off */
#define DATA_DIR_OPTION { "data-dir", "DIR", "where it keeps its identity and state" }
#define JOIN_OPTIONS \
	{ "join", "HOST:PORT[,...]", "managers to join through" }, \
	{ "token", "TOKEN", "from `ctl cluster token`; or set PADDOCK_TOKEN, which ps does not show" }, \
	{ "token-file", "FILE", "read the token from a file" }
#define NAME_OPTION { "name", "NAME", "its name in the cluster (default: the host name)" }
#define METRICS_OPTION { "metrics", "HOST:PORT", "serve Prometheus metrics and /healthz there, without TLS" }
/* clang-format on */

struct daemon_options {
	const char *data_dir;
	char *name;
	string_array join;
	struct token token;
	bool has_token;
};

/* `kind` is what the name is of, such as "node", or NULL if it is unused. This also raises the limit on open files. */
int daemon_options_read(const struct options *options, const char *kind, struct daemon_options *ret, struct error *err);
void daemon_options_clear(struct daemon_options *common);

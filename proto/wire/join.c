#include "proto/wire/join.h"

#include "proto/base/log.h"
#include "proto/base/text.h"

enum { RETRY_MS = 200, SLOWEST_RETRY_MS = 2000, ANSWER_MS = 5000 };

struct attempt {
	struct join_request *request;
	struct identity *identity;
	struct rpc *rpc;
	int code;
	struct error err;
};

static void on_reply(void *data, int code, const char *message, void *body)
{
	struct attempt *attempt = data;
	struct join_reply *reply = body;
	if (code == 0) {
		attempt->identity->certificate = TAKE(reply->certificate);
		attempt->identity->ca_certificate = TAKE(reply->ca_certificate);
		attempt->identity->cluster_key = bytes_copy(reply->cluster_key);
		ARRAY_EACH(address, &reply->managers)
			ARRAY_PUSH(&attempt->identity->managers, TAKE(*address));
	}
	stream_close(rpc_stream(attempt->rpc), code, message);
}

static int on_ready(void *owner, struct rpc *rpc, struct error *err)
{
	struct attempt *attempt = owner;
	struct node_description *description = attempt->request->description;
	if (description && text_is_empty(description->address)) {
		free(description->address);
		description->address = stream_local_host(rpc_stream(rpc));
	}
	stream_set_deadline(rpc_stream(rpc), ANSWER_MS + 2000);
	rpc_request(rpc, &(struct request){ METHOD_JOIN, attempt->request, .timeout_ms = ANSWER_MS,
					    .on_reply = on_reply, .data = attempt });
	return 0;
}

static void on_close(void *owner, struct rpc *rpc, int code, const char *reason)
{
	struct attempt *attempt = owner;
	attempt->code = error_set(&attempt->err, code, "%s", reason);
	attempt->rpc = NULL;
}

int join_cluster(uv_loop_t *loop, const string_array *addresses, const struct token *token,
		 struct join_request *request, struct identity *identity, struct error *err)
{
	static const struct rpc_events events = { .on_ready = on_ready, .on_close = on_close };
	AUTO(tls_free) struct tls *tls = NULL;
	int r = tls_for_joiner(identity->key, token, &tls, err);
	if (r < 0)
		return r;
	struct join_request with_secret = *request;
	with_secret.secret = (struct bytes){ (uint8_t *)token->secret, SECRET_SIZE };
	text_replace(&identity->name, request->name);

	AUTO(string_array_clear) string_array complaints = { 0 };
	for (unsigned pause_ms = RETRY_MS;; pause_ms = MIN(pause_ms * 2, SLOWEST_RETRY_MS)) {
		ARRAY_EACH(address, addresses) {
			struct attempt attempt = { .request = &with_secret, .identity = identity };
			uv_update_time(loop);
			attempt.rpc = rpc_dial(loop, *address, tls, NULL, &events, &attempt);
			while (attempt.rpc)
				uv_run(loop, UV_RUN_ONCE);
			if (attempt.code == 0)
				return 0;
			error_format(err, "cannot join through %s: %s", *address, attempt.err.message);
			if (attempt.code != -EAGAIN)
				return attempt.code;
			if (!text_listed(&complaints, err->message)) {
				log_warning("%s; trying again until a manager answers", err->message);
				ARRAY_PUSH(&complaints, xstrdup(err->message));
			}
		}
		uv_sleep(pause_ms);
	}
}

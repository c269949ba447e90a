/* Makes an exchange's calls through api_handle, so that they meet the same roles, checks and version gate as ctl's. */
#include "manager/api/api.h"
#include "manager/audit/audit.h"
#include "manager/docker/private.h"
#include "proto/base/text.h"

struct exchange_call {
	struct call call;
	struct exchange *exchange;
	struct docker_call asked;
};

static void on_item(struct call *call, const void *item)
{
	struct exchange_call *made = (struct exchange_call *)call;
	if (made->asked.on_item)
		made->asked.on_item(&made->exchange->shared, item);
}

static void on_flush(struct call *call)
{
	exchange_flush(((struct exchange_call *)call)->exchange);
}

static void on_end(struct call *call, int code, const char *message, const void *reply)
{
	AUTO_FREE struct exchange_call *made = (struct exchange_call *)call;
	struct exchange *exchange = made->exchange;
	exchange->waits--;
	exchange->is_audited = code < 0;
	if (exchange->is_ended)
		turns_queue(exchange);
	else if (code == 0)
		made->asked.on_reply(&exchange->shared, reply);
	else
		(made->asked.on_failure ?: docker_refuse)(&exchange->shared, code, message);
	exchange_flush(exchange);
}

static bool is_gone(const struct call *call)
{
	return ((const struct exchange_call *)call)->exchange->is_ended;
}

static size_t backlog(const struct call *call)
{
	return http_backlog(((const struct exchange_call *)call)->exchange->shared.http);
}

static void disconnect(struct call *call, int code, const char *reason)
{
	exchange_cut_off(((struct exchange_call *)call)->exchange);
}

/* Copies the request by packing and unpacking it, since handlers rely on what unpacking checks and fills in. */
static int copy_request(struct call *call, const void *request, struct error *err)
{
	const struct schema *schema = method_find(call->method)->request;
	if (!schema)
		return 0;
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(schema, request, &packed);
	call->request = xcalloc(1, schema->size);
	return schema_unpack(schema, buffer_view(&packed), call->request, err) < 0 ? -EINVAL : 0;
}

struct principal exchange_principal(const struct exchange *exchange)
{
	struct principal caller = exchange->shared.caller.context;
	if (caller.id == 0)
		caller.role = exchange->shared.caller.access == DOCKER_ADMIN ? ROLE_ADMIN : ROLE_READER;
	return caller;
}

uint64_t docker_changed_id(const struct outcome *outcome)
{
	return outcome->changes.items[text_equal(outcome->changes.items[0].kind, "stack")].id;
}

void docker_call(struct docker_exchange *exchange, const struct docker_call *asked)
{
	static const struct call_sink sink = { on_item, on_flush, on_end, is_gone, backlog, disconnect };
	struct exchange_call *made = NEW(struct exchange_call);
	*made = (struct exchange_call){ .call = { .sink = &sink,
						  .method = asked->method,
						  .caller = exchange_principal(exchange_of(exchange)),
						  .caller_release = { CLUSTER_VERSION, PADDOCK_VERSION },
						  .source = exchange_source(exchange_of(exchange)),
						  .timeout_ms = LEADER_SEARCH_MS,
						  .stale = true /* the exchange has passed the read barrier */ },
					.exchange = exchange_of(exchange),
					.asked = *asked };
	audit_watch(exchange->manager, &made->call);
	made->exchange->waits++;
	struct error err;
	if (!api_failed(&made->call, copy_request(&made->call, asked->request, &err), &err))
		api_handle(exchange->manager, &made->call);
}

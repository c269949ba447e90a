/* Records the requests to Docker's API that make no call: those that are refused first, and those for the tokens. */

#include "manager/audit/audit.h"
#include "manager/docker/private.h"
#include "manager/docker/routes.h"
#include "proto/base/json.h"
#include "proto/base/text.h"

struct call_source exchange_source(const struct exchange *exchange)
{
	const struct docker_caller *caller = &exchange->shared.caller;
	struct call_source source = caller->source;
	source.task = caller->task;
	source.node = caller->node;
	source.is_docker = true;
	return source;
}

void exchange_audit_failure(const struct exchange *exchange, unsigned status, const char *message)
{
	const struct docker_exchange *shared = &exchange->shared;
	const char *method = http_method(shared->http);
	bool only_reads = text_equal(method, "GET") || text_equal(method, "HEAD");
	if (exchange->is_audited || (only_reads && status != HTTP_FORBIDDEN))
		return;
	AUTO_FREE char *action =
		xasprintf("%.20s %.200s", method, exchange->route ? exchange->route->path : http_path(shared->http));
	struct principal caller = exchange_principal(exchange);
	struct call_source source = exchange_source(exchange);
	audit_refusal(shared->manager,
		      &(struct early_refusal){ .caller = &caller,
					       .source = &source,
					       .action = action,
					       .object = shared->name ?: member_text(shared->body, "Name"),
					       .code = status == HTTP_FORBIDDEN   ? -EACCES
						       : status == HTTP_NOT_FOUND ? -ENOENT
										  : -EINVAL,
					       .message = message });
}

void docker_audit_tokens(struct docker_exchange *exchange)
{
	struct principal caller = exchange_principal(exchange_of(exchange));
	struct call_source source = exchange_source(exchange_of(exchange));
	audit_token_poll(exchange->manager, &caller, &source, "GET /swarm");
}

#include <stdarg.h>

#include "manager/docker/emit.h"
#include "manager/docker/private.h"
#include "proto/base/text.h"

static void mark_ended(struct exchange *exchange)
{
	assert(!exchange->is_ended);
	exchange->is_ended = true;
	exchange->shared.http = NULL;
	turns_queue(exchange);
}

void exchange_cut_off(struct exchange *exchange)
{
	http_disconnect(exchange->shared.http);
	http_end(exchange->shared.http);
	mark_ended(exchange);
}

void docker_reply_as(struct docker_exchange *exchange, unsigned status, const char *content_type)
{
	http_reply(exchange->http, status,
		   (const char *[]){ DOCKER_HEADERS, content_type ? "Content-Type" : NULL, content_type, NULL },
		   buffer_take(&exchange->out));
	mark_ended(exchange_of(exchange));
}

void docker_reply(struct docker_exchange *exchange, unsigned status)
{
	bool has_body = exchange->out.size > 0;
	if (has_body)
		buffer_add_text(&exchange->out, "\n");
	docker_reply_as(exchange, status, has_body ? JSON_TYPE : NULL);
}

void docker_reply_id(struct docker_exchange *exchange, const char *key, uint64_t id)
{
	emit_object(&exchange->out, NULL);
	emit_id(&exchange->out, key, id);
	emit_object_end(&exchange->out);
	docker_reply(exchange, HTTP_CREATED);
}

void docker_reply_ok(struct docker_exchange *exchange, const void *reply)
{
	docker_reply(exchange, HTTP_OK);
}

void docker_reply_no_content(struct docker_exchange *exchange, const void *reply)
{
	docker_reply(exchange, HTTP_NO_CONTENT);
}

void docker_fail(struct docker_exchange *exchange, unsigned status, const char *format, ...)
{
	if (exchange_of(exchange)->is_streaming) {
		exchange_cut_off(exchange_of(exchange));
		return;
	}
	char message[2 * sizeof(struct error)];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	exchange_audit_failure(exchange_of(exchange), status, message);
	buffer_clear(&exchange->out);
	emit_object(&exchange->out, NULL);
	emit_text(&exchange->out, "message", message);
	emit_object_end(&exchange->out);
	docker_reply(exchange, status);
}

static unsigned status_of(int code)
{
	switch (-code) {
	case EINVAL:
		return HTTP_BAD_REQUEST;
	case EACCES:
		return HTTP_FORBIDDEN;
	case ENOENT:
		return HTTP_NOT_FOUND;
	case EEXIST:
		return HTTP_CONFLICT;
	case ENOSYS:
		return HTTP_NOT_IMPLEMENTED;
	case EAGAIN:
		return HTTP_UNAVAILABLE;
	default:
		return HTTP_SERVER_ERROR;
	}
}

void docker_refuse(struct docker_exchange *exchange, int code, const char *message)
{
	docker_fail(exchange, status_of(code), "%s", message);
}

void docker_refuse_update(struct docker_exchange *exchange, int code, const char *message)
{
	if (code == -EEXIST)
		docker_fail(exchange, HTTP_SERVER_ERROR, DOCKER_OUT_OF_SEQUENCE);
	else
		docker_refuse(exchange, code, message);
}

void docker_refuse_removal(struct docker_exchange *exchange, int code, const char *message)
{
	docker_refuse(exchange, code == -EEXIST ? -EINVAL : code, message);
}

bool docker_failed(struct docker_exchange *exchange, int code, const struct error *err)
{
	if (code < 0)
		docker_refuse(exchange, code, err->message);
	return code < 0;
}

bool docker_lookup_failed(struct docker_exchange *exchange, const char *kind, int code, const struct error *err)
{
	if (code != -ENOENT)
		return docker_failed(exchange, code, err);
	docker_fail(exchange, HTTP_NOT_FOUND, "%s %.200s not found", kind, exchange->name);
	return true;
}

bool docker_denied(struct docker_exchange *exchange, enum docker_access needed)
{
	if (exchange->caller.access >= needed)
		return false;
	if (exchange->caller.task != 0)
		docker_fail(exchange, HTTP_FORBIDDEN,
			    "this task may not do that; its service needs the setting x-paddock.docker_api: %s",
			    needed > DOCKER_READ_ONLY ? "admin" : "read-only");
	else if (exchange->caller.access == DOCKER_DEPLOYER)
		docker_fail(exchange, HTTP_FORBIDDEN, "this context is a deployer; that needs one with the role admin");
	else
		docker_fail(exchange, HTTP_FORBIDDEN, "this context is read-only; that needs one with the role admin");
	return true;
}

const struct team *docker_team(const struct docker_exchange *exchange)
{
	const struct docker_caller *caller = &exchange->caller;
	if (caller->access == DOCKER_DEPLOYER)
		return deployer_team(exchange->manager->state, caller->context.id);
	return caller->access == DOCKER_DISCOVERY ? discovery_team(exchange->manager->state, caller->task) : NULL;
}

void exchange_begin_stream(struct exchange *exchange, const char *content_type)
{
	exchange->is_streaming = true;
	http_stream(exchange->shared.http, HTTP_OK,
		    (const char *[]){ DOCKER_HEADERS, "Content-Type", content_type, NULL });
}

void exchange_flush(struct exchange *exchange)
{
	struct buffer *out = &exchange->shared.out;
	/* A listing keeps its last byte, by which emit.c knows whether a comma is due. */
	size_t kept = exchange->list.step ? 1 : 0;
	if (exchange->is_ended || !exchange->is_streaming || out->size <= kept)
		return;
	http_write(exchange->shared.http, (struct bytes){ out->data, out->size - kept });
	buffer_drop_front(out, out->size - kept);
}

void docker_stream(struct docker_exchange *exchange, const char *content_type, docker_handler *pump)
{
	exchange_begin_stream(exchange_of(exchange), content_type);
	exchange_of(exchange)->pump = pump;
	docker_wake(exchange);
}

bool docker_refuses_follower(struct docker_exchange *shared)
{
	struct exchange *exchange = exchange_of(shared);
	struct error err;
	return docker_failed(
		shared, docker_connections_follow(&exchange->server->connections, exchange->connection, &err), &err);
}

void docker_wake(struct docker_exchange *exchange)
{
	turns_queue(exchange_of(exchange));
}

void docker_continue(struct docker_exchange *exchange, docker_handler *next)
{
	exchange_of(exchange)->begin = next;
	docker_wake(exchange);
}

void docker_end(struct docker_exchange *exchange)
{
	http_write(exchange->http, buffer_view(&exchange->out));
	http_end(exchange->http);
	mark_ended(exchange_of(exchange));
}

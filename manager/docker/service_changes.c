/* Creates, updates, rolls back and removes services. */
#include "manager/docker/emit.h"
#include "manager/docker/routes.h"
#include "manager/docker/services.h"
#include "manager/docker/spec/post.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

/* A change that is on its way through the log. */
struct pending_change {
	char *name;
	uint64_t if_index; /* 0 if it creates the service */
	string_array warnings;
};

static void pending_change_free(void *data)
{
	struct pending_change *change = data;
	free(change->name);
	string_array_clear(&change->warnings);
	free(change);
}

static struct pending_change *begin_change(struct docker_exchange *exchange, const struct service *service)
{
	struct pending_change *change = exchange->data = NEW(struct pending_change);
	exchange->free_data = pending_change_free;
	if (service)
		*change = (struct pending_change){ xstrdup(service->name), service->index };
	return change;
}

static void on_changed(struct docker_exchange *exchange, const void *reply)
{
	const struct outcome *outcome = reply;
	struct pending_change *change = exchange->data;
	struct buffer *out = &exchange->out;
	emit_object(out, NULL);
	ARRAY_EACH(each, &outcome->changes)
		if (change->if_index == 0 && !each->kind && text_equal(each->name, change->name))
			emit_id(out, "ID", each->id);
	ARRAY_EACH(warning, &outcome->warnings)
		ARRAY_PUSH(&change->warnings, xstrdup(*warning));
	ARRAY_EACH(obstacle, &outcome->obstacles)
		ARRAY_PUSH(&change->warnings, xstrdup(*obstacle));
	if (change->warnings.count > 0)
		emit_strings(out, "Warnings", &change->warnings);
	else
		emit_raw(out, "Warnings", "null");
	emit_object_end(out);
	docker_reply(exchange, change->if_index == 0 ? HTTP_CREATED : HTTP_OK);
}

/* Docker tells three kinds of conflict apart: a name that is taken, a stale version, and the rest, such as a port. */
static void on_refused(struct docker_exchange *exchange, int code, const char *message)
{
	const struct pending_change *change = exchange->data;
	const struct service_info *info = state_service_named(exchange->manager->state, change->name);
	if (code != -EEXIST)
		docker_refuse(exchange, code, message);
	else if (info && change->if_index == 0)
		docker_fail(exchange, HTTP_CONFLICT,
			    "name conflicts with an existing object: service %s already exists", change->name);
	else if (info && info->service.index != change->if_index)
		docker_fail(exchange, HTTP_SERVER_ERROR, DOCKER_OUT_OF_SEQUENCE);
	else
		docker_refuse(exchange, -EINVAL, message);
}

static void submit(struct docker_exchange *exchange, enum method method, const void *request)
{
	docker_call(exchange,
		    &(struct docker_call){ method, request, .on_reply = on_changed, .on_failure = on_refused });
}

static void post_spec(struct docker_exchange *exchange, const struct service *service)
{
	struct pending_change *change = begin_change(exchange, service);
	struct spec_post post = { exchange->manager->state, service, exchange->body, exchange->api_minor,
				  http_header(exchange->http, "X-Registry-Auth") };
	SCOPED(services_put, put);
	struct error err;
	if (docker_failed(exchange, spec_post_read(&post, &put, &change->warnings, &err), &err))
		return;
	text_replace(&change->name, put.services.items[0].name);
	submit(exchange, METHOD_SERVICES_PUT, &put);
}

void docker_service_create(struct docker_exchange *exchange)
{
	post_spec(exchange, NULL);
}

/* A rollback ignores the spec that comes with the request. */
static void roll_back(struct docker_exchange *exchange, const struct service *service)
{
	const struct service_version *previous = docker_previous_version(service);
	if (!previous) {
		docker_fail(exchange, HTTP_BAD_REQUEST, "service %s does not have a previous spec", service->name);
		return;
	}
	begin_change(exchange, service);
	submit(exchange, METHOD_SERVICE_ROLLBACK,
	       &(struct service_rollback){ service->name, previous->number, service->index });
}

void docker_service_update(struct docker_exchange *exchange)
{
	const struct service_info *info = docker_named_service(exchange);
	if (!info || docker_is_stale(exchange, info->service.index))
		return;
	const char *rollback = docker_argument(exchange, "rollback") ?: "none";
	if (text_equal(rollback, "none"))
		post_spec(exchange, &info->service);
	else if (text_equal(rollback, "previous"))
		roll_back(exchange, &info->service);
	else
		docker_fail(exchange, HTTP_BAD_REQUEST, "expected the rollback previous or none, not \"%.80s\"",
			    rollback);
}

void docker_service_remove(struct docker_exchange *exchange)
{
	const struct service_info *info = docker_named_service(exchange);
	if (!info)
		return;
	/* By its id, since the name may be another service's by the time that this is applied. */
	struct short_text id = id_text(info->service.id);
	struct removal removal = { { &(char *){ id.text }, 1 } };
	docker_call(exchange, &(struct docker_call){ METHOD_SERVICES_REMOVE, &removal, .on_reply = docker_reply_ok });
}

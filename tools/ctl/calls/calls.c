/* Calls the manager with the command's --stale and --timeout, and turns the items of a listing into JSON rows. */
#include "proto/base/log.h"
#include "tools/ctl/ctl.h"

struct client_call ctl_call_for(const struct ctl *ctl, enum method method, const void *body)
{
	return (struct client_call){ .method = method,
				     .body = body,
				     .stale = ctl->stale,
				     .search_ms = ctl->timeout_ms > 0 ? ctl->timeout_ms : LEADER_SEARCH_MS,
				     .deadline_ms = ctl->deadline_ms };
}

/* A manager of release 1.0.0 is not sent the endpoint mode or the MTU, so it cannot give these warnings itself. */
static void warn_of_dropped_fields(const struct ctl *ctl, const struct services_put *put)
{
	if (!ctl->client.rpc || rpc_peer_release(ctl->client.rpc)->version >= CLUSTER_1_1)
		return;
	ARRAY_EACH(definition, &put->services)
		if (definition->endpoint_mode == ENDPOINT_VIP)
			log_complain("warning: " VIP_NEEDS_UPGRADE, definition->name);
	ARRAY_EACH(network, &put->networks)
		if (network->mtu != 0)
			log_complain("warning: " MTU_NEEDS_UPGRADE, network->name);
}

int ctl_call(struct ctl *ctl, enum method method, const void *body, void *reply)
{
	struct client_call call = ctl_call_for(ctl, method, body);
	int r = client_call(&ctl->client, &call, reply, &ctl->err);
	if (r == 0 && (method == METHOD_SERVICES_PUT || method == METHOD_SERVICES_PREVIEW))
		warn_of_dropped_fields(ctl, body);
	return r;
}

struct listing {
	const struct schema *schema;
	struct row_sink sink;
};

static void on_item(void *data, void *item)
{
	const struct listing *listing = data;
	json_auto_t *row = schema_to_json(listing->schema, item);
	listing->sink.take(listing->sink.data, row);
}

static void on_retry(void *data)
{
	const struct listing *listing = data;
	listing->sink.begin_again(listing->sink.data);
}

int ctl_list_into(struct ctl *ctl, enum method method, const void *request, struct row_sink sink)
{
	struct client_call call = ctl_call_for(ctl, method, request);
	call.on_item = on_item;
	call.on_retry = on_retry;
	call.data = &(struct listing){ method_find(method)->item, sink };
	return client_call(&ctl->client, &call, NULL, &ctl->err);
}

static void keep_row(void *rows, json_t *row)
{
	json_array_append(rows, row);
}

static void drop_rows(void *rows)
{
	json_array_clear(rows);
}

int ctl_list(struct ctl *ctl, enum method method, const void *request, json_t **ret)
{
	json_auto_t *rows = json_array();
	int r = ctl_list_into(ctl, method, request, (struct row_sink){ keep_row, drop_rows, rows });
	if (r == 0)
		*ret = TAKE(rows);
	return r;
}

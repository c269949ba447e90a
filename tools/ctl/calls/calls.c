/* Calls the manager with the command's --stale and --timeout, and turns the items of a listing into JSON rows. */
#include "tools/ctl/ctl.h"

struct client_call ctl_call_for(const struct ctl *ctl, enum method method, const void *body)
{
	return (struct client_call){ .method = method,
				     .body = body,
				     .stale = ctl->stale,
				     .search_ms = ctl->timeout_ms > 0 ? ctl->timeout_ms : LEADER_SEARCH_MS,
				     .deadline_ms = ctl->deadline_ms };
}

int ctl_call(struct ctl *ctl, enum method method, const void *body, void *reply)
{
	struct client_call call = ctl_call_for(ctl, method, body);
	return client_call(&ctl->client, &call, reply, &ctl->err);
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

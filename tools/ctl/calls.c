#include "tools/ctl/ctl.h"

struct client_call ctl_call_for(const struct ctl *ctl, enum method method, const void *body)
{
	return (struct client_call){ method, body, ctl->stale, ctl->timeout_ms > 0 ? ctl->timeout_ms : LEADER_SEARCH_MS,
				     ctl->deadline_ms };
}

int ctl_call(struct ctl *ctl, enum method method, const void *body, void *reply)
{
	struct client_call call = ctl_call_for(ctl, method, body);
	return client_call(&ctl->client, &call, reply, &ctl->err);
}

struct listing {
	const struct schema *schema;
	json_t *rows;
};

static void add_row(void *data, void *item)
{
	struct listing *listing = data;
	json_array_append_new(listing->rows, schema_to_json(listing->schema, item));
}

static void drop_rows(void *data)
{
	json_array_clear(((struct listing *)data)->rows);
}

int ctl_list(struct ctl *ctl, enum method method, const void *request, json_t **ret)
{
	json_auto_t *rows = json_array();
	struct client_call call = ctl_call_for(ctl, method, request);
	call.on_item = add_row;
	call.on_retry = drop_rows;
	call.data = &(struct listing){ method_find(method)->item, rows };
	int r = client_call(&ctl->client, &call, NULL, &ctl->err);
	if (r == 0)
		*ret = TAKE(rows);
	return r;
}

/* The commands that make or list a service's versions: `service update`, `history` and `rollback`. */
#include "proto/base/json.h"
#include "proto/base/text.h"
#include "proto/messages/messages.h"
#include "tools/ctl/calls/images.h"
#include "tools/ctl/flags/service_flags.h"
#include "tools/ctl/flags/service_options.h"
#include "tools/ctl/output/output.h"

enum { UPDATE_TRIES = 20 };

const struct option_row rollback_options[] = { { "to", "VERSION", "one that `service history` lists" }, { 0 } };

static void keep_definition(void *data, void *item)
{
	const struct service_view *view = item;
	struct label_sets sets = { view->service_labels, view->container_labels };
	/* An older manager gives neither set, and then every label is the service's. */
	if (!label_sets_match(&sets, &view->spec.labels))
		sets = (struct label_sets){ .service = view->spec.labels };
	schema_clear(&service_definition_schema, data);
	schema_copy(&service_definition_schema, data,
		    &(struct service_definition){ .name = view->name,
						  .mode = view->mode,
						  .replicas = view->replicas,
						  .spec = view->spec,
						  .if_version = view->version,
						  .label_sets = &sets });
}

/* Reads the service's current definition. Its `if_version` is set to the version that was read. */
static int fetch_definition(struct ctl *ctl, struct service_definition *ret)
{
	struct query query = { .names = { .items = ctl->operands.items, .count = 1 } };
	struct client_call call = ctl_call_for(ctl, METHOD_SERVICE_INSPECT, &query);
	call.on_item = keep_definition;
	call.data = ret;
	return client_call(&ctl->client, &call, NULL, &ctl->err);
}

static int update_by_rollback(struct ctl *ctl)
{
	ARRAY_EACH(use, &ctl->options.used) {
		const struct option_row *tables[] = { service_options, service_update_options };
		for (size_t i = 0; i < COUNT_OF(tables); i++)
			for (const struct option_row *row = tables[i]; row->name; row++)
				if (row == use->row && !text_equal(row->name, "rollback"))
					return error_set(&ctl->err, -EINVAL, "--rollback does not go with --%s",
							 row->name);
	}
	if (ctl->operands.count > 1)
		return error_set(&ctl->err, -EINVAL, "--rollback takes one service, and no command");
	return ctl_service_rollback(ctl);
}

int ctl_service_update(struct ctl *ctl)
{
	const struct options *options = &ctl->options;
	string_array command = { .items = ctl->operands.items + 1, .count = ctl->operands.count - 1 };
	uint32_t expected = 0, refused_at = 0;
	if (option_given(options, "rollback"))
		return update_by_rollback(ctl);
	if (command.count > options->after_dashes)
		return error_set(&ctl->err, -EINVAL, "expected one service, and -- before a new command");
	if (option_count(options, "if-version", 1, UINT32_MAX, &expected, &ctl->err) < 0)
		return -EINVAL;
	/* If someone changes the service between our read and our write, apply the flags again to their version. */
	for (int tries = 1;; tries++) {
		SCOPED(services_put, put);
		SCOPED(outcome, outcome);
		struct error refusal = ctl->err;
		struct service_definition *service = ARRAY_ADD(&put.services);
		int r = fetch_definition(ctl, service) ?: service_apply_flags(options, command, service, &ctl->err);
		if (r < 0)
			return r;
		if (service->if_version == refused_at)
			return error_set(&ctl->err, -EEXIST, "%s", refusal.message);
		refused_at = service->if_version;
		put.is_update = true;
		service->if_version = expected ?: service->if_version;
		service->keep_replicas = !option_given(options, "replicas");
		service->forced = option_given(options, "force");
		r = ctl_send_logins(ctl, &put) ?: ctl_resolve_again(ctl, &put);
		if (r < 0)
			return r;
		r = ctl_call(ctl, METHOD_SERVICES_PUT, &put, &outcome);
		if (r != -EEXIST || expected != 0 || tries == UPDATE_TRIES)
			return r ?: ctl_follow_change(ctl, METHOD_SERVICES_PUT, &outcome, AWAIT_SERVICES);
	}
}

static void print_version(json_t *row)
{
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_printf(&line, "version %lld  %s  %s", row_number(row, "version"), row_text(row, "created"),
		      row_text(row, "cause"));
	if (row_number(row, "copy_of") > 0)
		buffer_printf(&line, " to version %lld", row_number(row, "copy_of"));
	if (json_is_true(json_object_get(row, "forced")))
		buffer_add_text(&line, ", forced");
	if (!text_equal(row_text(row, "verdict"), enum_name(version_verdict_names, VERDICT_NONE)))
		buffer_printf(&line, "; %s", row_text(row, "verdict"));
	if (row_number(row, "running") > 0)
		buffer_printf(&line, "; %lld running", row_number(row, "running"));
	print_line("%s%s", buffer_text(&line), json_is_true(json_object_get(row, "current")) ? " (current)" : "");
	size_t index;
	json_t *change, *changes = json_object_get(row, "fields");
	json_array_foreach(changes, index, change) {
		print_field_change(row_text(change, "field"), member_text(change, "from"), member_text(change, "to"));
	}
}

int ctl_service_history(struct ctl *ctl)
{
	json_auto_t *rows = NULL;
	int r = ctl_list(ctl, METHOD_SERVICE_HISTORY, &(struct name_request){ ctl->operands.items[0] }, &rows);
	if (r == 0 && ctl->json)
		print_document(ctl, rows);
	for (size_t i = 0; !ctl->json && i < json_array_size(rows); i++)
		print_version(json_array_get(rows, i));
	return r;
}

int ctl_service_rollback(struct ctl *ctl)
{
	struct service_rollback request = { ctl->operands.items[0] };
	return option_count(&ctl->options, "to", 1, UINT32_MAX, &request.version, &ctl->err)
		       ?: ctl_change(ctl, METHOD_SERVICE_ROLLBACK, &request, AWAIT_SERVICES);
}

/* The nouns `cluster` and `manager`. */
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/messages.h"
#include "tools/ctl/output.h"

static const struct column manager_columns[] = {
	{ "ID", "id" },
	{ "NAME", "name" },
	{ "ADDRESS", "address" },
	{ "ROLE", "role" },
	{ "REACHABLE", "reachable" },
	{ "LEADER", "leader" },
	{ 0 },
};

static int print_cluster(struct ctl *ctl, bool managers_only)
{
	SCOPED(cluster_view, view);
	int r = ctl_call(ctl, METHOD_CLUSTER_STATUS, NULL, &view);
	if (r < 0)
		return r;
	json_auto_t *json = schema_to_json(&cluster_view_schema, &view);
	if (!managers_only && ctl->json) {
		print_document(ctl, json);
		return 0;
	}
	if (!managers_only)
		printf("Cluster:       %s\nLeader:        %s, term %" PRIu64 "\nLog:           applied to %" PRIu64
		       ", snapshot at %" PRIu64 "\nNode timeout:  %s\nTask history:  %u\n\n",
		       id_text(view.id).text, text_or(view.leader, "none"), view.term, view.index, view.snapshot_index,
		       duration_text(view.settings.node_timeout_ms).text, view.settings.task_history);
	print_rows(ctl, json_object_get(json, "managers"), manager_columns);
	return 0;
}

static int status(struct ctl *ctl)
{
	return print_cluster(ctl, false);
}

static int token(struct ctl *ctl)
{
	struct token_request request;
	SCOPED(token_view, view);
	int r = enum_parse(node_role_names, ctl->operands.items[0], &request.role, &ctl->err);
	if (r == 0)
		r = ctl_call(ctl, METHOD_CLUSTER_TOKEN, &request, &view);
	if (r < 0)
		return r;
	json_auto_t *json = schema_to_json(&token_view_schema, &view);
	if (ctl->json)
		print_document(ctl, json);
	else
		puts(view.token);
	return 0;
}

static int update(struct ctl *ctl)
{
	struct cluster_settings settings = { 0 };
	if (option_quantity(&ctl->options, "node-timeout", duration_parse, &settings.node_timeout_ms, &ctl->err) < 0 ||
	    option_count(&ctl->options, "task-history-limit", 1, MOST_TASK_HISTORY, &settings.task_history, &ctl->err) <
		    0)
		return -EINVAL;
	if (option_given(&ctl->options, "node-timeout"))
		settings.node_timeout_ms = MAX(settings.node_timeout_ms, 1); /* 0 would leave it as it is, unrefused */
	if (settings.node_timeout_ms == 0 && settings.task_history == 0)
		return error_set(&ctl->err, -EINVAL, "expected --node-timeout or --task-history-limit");
	return ctl_change(ctl, METHOD_CLUSTER_UPDATE, &settings, AWAIT_NOTHING);
}

static const struct option_row update_options[] = {
	{ "node-timeout", "DURATION", "how long a node may be silent before it is down (at first 10s)" },
	{ "task-history-limit", "COUNT", "task records kept a slot, the live one included (at first 5)" },
	{ 0 },
};

const struct ctl_command cluster_commands[] = {
	{ "status", "", "show the leader, the managers and the settings", status, COMMAND_READS },
	{ "token", "worker|manager", "print a join token", token, COMMAND_READS, 1, 1 },
	{ "update", "", "change the cluster's settings", update, COMMAND_CHANGES, 0, 0, update_options },
	{ 0 },
};

static int list_managers(struct ctl *ctl)
{
	return print_cluster(ctl, true);
}

static int remove_manager(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_MANAGER_REMOVE, &(struct name_request){ ctl->operands.items[0] }, AWAIT_NOTHING);
}

static int transfer(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_MANAGER_TRANSFER,
			  &(struct name_request){ ctl->operands.count > 0 ? ctl->operands.items[0] : NULL },
			  AWAIT_NOTHING);
}

const struct ctl_command manager_commands[] = {
	{ "ls", "", "list managers", list_managers, COMMAND_READS },
	{ "rm", "MANAGER", "remove a manager, which then exits", remove_manager, COMMAND_CHANGES, 1, 1 },
	{ "transfer", "[MANAGER]", "hand leadership to a manager, or to any other", transfer, COMMAND_CHANGES, 0, 1 },
	{ 0 },
};

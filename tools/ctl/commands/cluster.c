/* The nouns `cluster` and `manager`. */
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/messages/messages.h"
#include "tools/ctl/flags/flag_parts.h"
#include "tools/ctl/output/output.h"

static const struct column manager_columns[] = {
	{ "ID", "id" },
	{ "NAME", "name" },
	{ "ADDRESS", "address" },
	{ "ROLE", "role" },
	{ "REACHABLE", "reachable" },
	{ "LEADER", "leader" },
	{ "RELEASE", "release" },
	{ 0 },
};

static void print_class(enum qos_class class, const struct class_settings *settings)
{
	printf("QoS class:     %s: cookies %s, expeller %s, idle %s\n", enum_name(qos_class_names, class),
	       enum_name(cookie_reach_names, settings->cookies), enum_name(toggle_names, settings->expeller),
	       enum_name(toggle_names, settings->idle));
}

static void print_protected_labels(json_t *keys)
{
	AUTO_BUFFER struct buffer list = { 0 };
	write_texts(keys, ", ", &list);
	print_line("Protected:     %s%s", list.size > 0 ? "the labels " : "no labels", buffer_text(&list));
}

static int print_cluster(struct ctl *ctl, bool managers_only)
{
	SCOPED(cluster_view, view);
	int r = ctl_call(ctl, METHOD_CLUSTER_STATUS, NULL, &view);
	if (r < 0)
		return r;
	/* A manager of release 1.0.0 sends none of these. */
	view.version = view.version ?: CLUSTER_1_0;
	view.settings.defaults = settings_defaults(&view.settings);
	view.settings.packing = view.settings.packing ?: PACKING_SPREAD;
	view.settings.encrypt_networks = view.settings.encrypt_networks ?: ENCRYPT_WHERE_ASKED;
	json_auto_t *json = schema_to_json(&cluster_view_schema, &view);
	json_t *settings = json_object_get(json, "settings");
	json_object_del(settings, "unprotected_labels"); /* only an update has any */
	if (!managers_only && ctl->json) {
		print_document(ctl, json);
		return 0;
	}
	if (!managers_only) {
		printf("Cluster:       %s\nLeader:        %s, term %" PRIu64 "\nLog:           applied to %" PRIu64
		       ", snapshot at %" PRIu64 "\nNode timeout:  %s\nTask history:  %u\n",
		       id_text(view.id).text, text_or(view.leader, "none"), view.term, view.index, view.snapshot_index,
		       duration_text(view.settings.node_timeout_ms).text, view.settings.task_history);
		printf("Certificates:  last %s\n", duration_text(view.settings.certificate_life_ms).text);
		printf("Version:       %u\nDefaults:      %s\n", view.version,
		       enum_name(defaults_names, view.settings.defaults));
		printf("Packing:       %s\n", enum_name(packing_names, view.settings.packing));
		print_protected_labels(json_object_get(settings, "protected_labels"));
		printf("Encrypted:     %s\n",
		       view.settings.encrypt_networks == ENCRYPT_ALL ? "every network" : "the networks that ask");
		print_class(QOS_LATENCY_SENSITIVE, &view.settings.qos.latency_sensitive);
		print_class(QOS_BEST_EFFORT, &view.settings.qos.best_effort);
		putchar('\n');
	}
	return print_rows(ctl, json_object_get(json, "managers"), manager_columns);
}

static int status(struct ctl *ctl)
{
	return print_cluster(ctl, false);
}

static int token(struct ctl *ctl)
{
	if (ctl->stale && option_given(&ctl->options, "rotate"))
		return error_set(&ctl->err, -EINVAL, "--rotate is a change, so it takes no --stale");
	struct token_request request;
	SCOPED(token_view, view);
	int r = enum_parse(node_role_names, ctl->operands.items[0], &request.role, &ctl->err);
	if (r == 0)
		r = ctl_call(ctl, option_given(&ctl->options, "rotate") ? METHOD_TOKEN_ROTATE : METHOD_CLUSTER_TOKEN,
			     &request, &view);
	if (r < 0)
		return r;
	json_auto_t *json = schema_to_json(&token_view_schema, &view);
	if (ctl->json)
		print_document(ctl, json);
	else
		puts(view.token);
	return 0;
}

static int read_toggle(const label_array *settings, const char *key, int *ret, struct error *err)
{
	bool is_on;
	if (!labels_get(settings, key))
		return 0;
	if (bool_parse(labels_get(settings, key), &is_on, err) < 0)
		return error_prefix(err, -EINVAL, "%s", key);
	*ret = is_on ? TOGGLE_ON : TOGGLE_OFF;
	return 0;
}

static int read_class(const char *text, struct qos_settings *qos, struct error *err)
{
	AUTO(labels_clear) label_array settings = { 0 };
	int class;
	if (flag_parts_read(text, (const char *[]){ "class", "cookies", "expeller", "idle", NULL }, &settings, err) <
		    0 ||
	    enum_parse(qos_class_names, flag_part(&settings, "class", ""), &class, err) < 0)
		return -EINVAL;
	if (class == QOS_SYSTEM)
		return error_set(err, -EINVAL, "the class system is never touched, so it has no settings");
	if (settings.count == 1)
		return error_set(err, -EINVAL, "expected cookies, expeller or idle after the class");
	struct class_settings *changes = class == QOS_BEST_EFFORT ? &qos->best_effort : &qos->latency_sensitive;
	const char *reach = labels_get(&settings, "cookies");
	if (reach && enum_parse(cookie_reach_names + 1, reach, &changes->cookies, err) < 0)
		return error_prefix(err, -EINVAL, "cookies");
	return read_toggle(&settings, "expeller", &changes->expeller, err)
		       ?: read_toggle(&settings, "idle", &changes->idle, err);
}

static int preview(struct ctl *ctl, const struct cluster_settings *settings)
{
	json_auto_t *changes = NULL;
	int r = ctl_list(ctl, METHOD_CLUSTER_PREVIEW, settings, &changes);
	if (r < 0)
		return r;
	if (ctl->json) {
		print_document(ctl, changes);
		return 0;
	}
	print_line("cluster: %s", json_array_size(changes) > 0 ? "would be updated" : "unchanged");
	size_t index;
	json_t *change;
	json_array_foreach(changes, index, change)
		print_field_change(row_text(change, "field"), row_text(change, "from"), row_text(change, "to"));
	return 0;
}

static void read_keys(const struct ctl *ctl, const char *option, string_array *ret)
{
	ARRAY_EACH(use, &ctl->options.used)
		if (text_equal(use->row->name, option) && !text_listed(ret, use->value))
			ARRAY_PUSH(ret, xstrdup(use->value));
}

static int update(struct ctl *ctl)
{
	SCOPED(cluster_settings, settings);
	read_keys(ctl, "protected-label", &settings.protected_labels);
	read_keys(ctl, "protected-label-rm", &settings.unprotected_labels);
	if (option_quantity(&ctl->options, "cert-expiry", duration_parse, &settings.certificate_life_ms, &ctl->err) <
		    0 ||
	    option_quantity(&ctl->options, "node-timeout", duration_parse, &settings.node_timeout_ms, &ctl->err) < 0 ||
	    option_count(&ctl->options, "task-history-limit", 1, MOST_TASK_HISTORY, &settings.task_history, &ctl->err) <
		    0)
		return -EINVAL;
	if (option_given(&ctl->options, "node-timeout"))
		settings.node_timeout_ms = MAX(settings.node_timeout_ms, 1); /* 0 would leave it as it is, unrefused */
	if (option_given(&ctl->options, "cert-expiry"))
		settings.certificate_life_ms = MAX(settings.certificate_life_ms, 1);
	ARRAY_EACH(use, &ctl->options.used)
		if (text_equal(use->row->name, "qos") && read_class(use->value, &settings.qos, &ctl->err) < 0)
			return error_prefix(&ctl->err, -EINVAL, "--qos");
	/* The first name of each table stands for "not stated", which a user cannot give. */
	if (option_choice(&ctl->options, "defaults", defaults_names + 1, &settings.defaults, &ctl->err) < 0 ||
	    option_choice(&ctl->options, "packing", packing_names + 1, &settings.packing, &ctl->err) < 0 ||
	    option_choice(&ctl->options, "encrypt-networks", cluster_encryption_names + 1, &settings.encrypt_networks,
			  &ctl->err) < 0)
		return -EINVAL;
	if (schema_equal(&cluster_settings_schema, &settings, &(struct cluster_settings){ 0 }))
		return error_set(&ctl->err, -EINVAL,
				 "expected --node-timeout, --task-history-limit, --cert-expiry, --qos, "
				 "--protected-label, --encrypt-networks, --packing or --defaults");
	if (option_given(&ctl->options, "dry-run"))
		return preview(ctl, &settings);
	return ctl_change(ctl, METHOD_CLUSTER_UPDATE, &settings, AWAIT_NOTHING);
}

static const struct option_row update_options[] = {
	{ "node-timeout", "DURATION", "how long a node may be silent before it is down (at first 10s)" },
	{ "task-history-limit", "COUNT", "task records kept a slot, the live one included (at first 5)" },
	{ "cert-expiry", "DURATION", "how long the certificates of managers and nodes last (at first 2160h, 90 days)" },
	{ "qos", "CLASS[,cookies=off|asked|all][,expeller=on|off][,idle=on|off]",
	  "settings of latency-sensitive or best-effort; running tasks follow them" },
	{ "defaults", "1.0|1.1", "which release's defaults hold where a service says nothing (in a new cluster 1.1)" },
	{ "packing", "spread|pack",
	  "whether tasks take the emptiest node or the fullest, where a service says nothing (at first spread)" },
	{ "protected-label", "KEY", "let only `ctl node update` set that node label, and ignore it from agents" },
	{ "protected-label-rm", "KEY", "let agents set that label again" },
	{ "encrypt-networks", "true|false",
	  "whether every network is encrypted between nodes, or only those that ask (at first false)" },
	{ "dry-run", NULL, "show what would change, and change nothing" },
	{ 0 },
};

static const struct option_row token_options[] = {
	{ "rotate", NULL, "replace it first; the old one admits nobody, and members stay" },
	{ 0 },
};

const struct ctl_command cluster_commands[] = {
	{ .verb = "status",
	  .usage = "",
	  .summary = "show the leader, the managers and the settings",
	  .run = status,
	  .kind = COMMAND_READS },
	{ .verb = "events",
	  .usage = "",
	  .summary = "print what has happened to services, tasks and nodes",
	  .run = ctl_events,
	  .kind = COMMAND_READS,
	  .least_operands = 0,
	  .most_operands = 0,
	  .options = event_options },
	{ .verb = "audit",
	  .usage = "",
	  .summary = "print who changed or ran what, and who was refused",
	  .run = ctl_audit,
	  .kind = COMMAND_READS,
	  .options = audit_options },
	{ .verb = "token",
	  .usage = "worker|manager",
	  .summary = "print a join token",
	  .run = token,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = token_options },
	{ .verb = "rotate",
	  .usage = "ca|key",
	  .summary = "replace the cluster key, or with it the CA, the tokens and every member's key pair",
	  .run = ctl_rotate,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1,
	  .shows_progress = true },
	{ .verb = "rotation",
	  .usage = "",
	  .summary = "show how far the last rotation is, and who has yet to come back",
	  .run = ctl_rotation,
	  .kind = COMMAND_READS,
	  .options = rotation_options },
	{ .verb = "backup",
	  .usage = "FILE",
	  .summary = "save the cluster's state, and its key beside it",
	  .run = ctl_backup,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = backup_options },
	{ .verb = "update",
	  .usage = "",
	  .summary = "change the cluster's settings",
	  .run = update,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 0,
	  .most_operands = 0,
	  .options = update_options },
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
	{ .verb = "ls", .usage = "", .summary = "list managers", .run = list_managers, .kind = COMMAND_READS },
	{ .verb = "rm",
	  .usage = "MANAGER",
	  .summary = "remove a manager, which then exits",
	  .run = remove_manager,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = 1 },
	{ .verb = "transfer",
	  .usage = "[MANAGER]",
	  .summary = "hand leadership to a manager, or to any other",
	  .run = transfer,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 0,
	  .most_operands = 1 },
	{ 0 },
};

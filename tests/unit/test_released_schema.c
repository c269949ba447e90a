/*
 * What release 1.0.0 sends and stores is frozen, and whatever has been added since must say so with `.since`.
 * tests/data/README.md describes the list that today's tables are compared with.
 */
#include "agent/launch/task_files.h"
#include "agent/task/records.h"
#include "proto/messages/backup.h"
#include "proto/messages/endpoint.h"
#include "proto/placement/scenario.h"
#include "proto/wire/frame.h"
#include "proto/wire/identity.h"
#include "proto/wire/methods.h"
#include "store/apply/commands.h"
#include "store/raft/message.h"
#include "tests/check.h"

#define LIST_PATH "tests/data/schema-1.0.0.json"

/* What is stored or sent other than as a method's body or a command's payload, by its type's name in the list. */
static const struct {
	const char *type;
	const struct schema *schema;
} records[] = {
	{ "frame_header", &frame_header_schema },
	{ "peer_message", &peer_message_schema },
	{ "entry", &entry_schema },
	{ "cluster", &cluster_schema },
	{ "manager_record", &manager_record_schema },
	{ "context", &context_schema },
	{ "node", &node_schema },
	{ "service", &service_schema },
	{ "task", &task_schema },
	{ "document", &document_schema },
	{ "network", &network_schema },
	{ "volume", &volume_schema },
	{ "event", &event_schema },
	{ "identity", &identity_schema },
	{ "backup_head", &backup_head_schema },
	{ "backup_key", &backup_key_schema },
	{ "agent_records", &agent_records_schema },
	{ "task_setting", &exec_context_schema },
	{ "task_network", &task_network_schema },
	{ "network_news", &network_news_schema },
};

static json_t *list;

struct comparison {
	json_t *compared; /* a key for each pair of a released type and a schema, so that each is reported once */
	struct buffer differences;
	bool is_json_only; /* rows are matched by their keys, and new ones need no `.since` */
};

static void comparison_clear(struct comparison *comparison)
{
	json_decref(comparison->compared);
	buffer_clear(&comparison->differences);
}

#define DIFFERS(comparison, format, ...) buffer_printf(&(comparison)->differences, format "\n", __VA_ARGS__)

static json_t *numbered(json_t *object, long number)
{
	AUTO_FREE char *key = xasprintf("%ld", number);
	return json_object_get(object, key);
}

static long number_of(const char *key)
{
	return strtol(key, NULL, 10);
}

static const char *text_at(json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static bool is_later(uint32_t since)
{
	return since > CLUSTER_1_0;
}

static char *kind_of(const struct field *field)
{
	static const char *const kinds[] = {
		[KIND_BOOL] = "bool",     [KIND_U32] = "u32",     [KIND_U64] = "u64",           [KIND_I32] = "i32",
		[KIND_ID] = "id",         [KIND_TIME] = "time",   [KIND_DURATION] = "duration", [KIND_ENUM] = "enum",
		[KIND_STRING] = "string", [KIND_BYTES] = "bytes", [KIND_STRUCT] = "struct",
	};
	return xasprintf("%s%s", field->kind < COUNT_OF(kinds) ? kinds[field->kind] : "new", field->array ? "[]" : "");
}

static void compare_values(struct comparison *comparison, const char *where, json_t *released,
			   const struct enum_name *names, bool is_shown)
{
	const char *number;
	json_t *name;
	json_object_foreach(released, number, name) {
		const struct enum_name *row = enum_row(names, (int)number_of(number));
		if (!row || is_later(row->since))
			DIFFERS(comparison, "%s has lost the value %s (%s)", where, number, json_string_value(name));
		else if (is_shown && !text_equal(row->name, json_string_value(name)))
			DIFFERS(comparison, "%s shows %s as %s", where, json_string_value(name), row->name);
	}
	for (const struct enum_name *row = names; row->name; row++)
		if (!numbered(released, row->value) && !is_later(row->since) && !comparison->is_json_only)
			DIFFERS(comparison, "%s has the new value %s, which needs .since", where, row->name);
}

static void compare_type(struct comparison *comparison, const char *type, const struct schema *schema);

static void compare_field(struct comparison *comparison, const char *where, json_t *released, const struct field *field)
{
	AUTO_FREE char *kind = kind_of(field);
	if (!text_equal(kind, text_at(released, "kind"))) {
		DIFFERS(comparison, "%s was %s, and is %s", where, text_at(released, "kind"), kind);
		return;
	}
	const char *key = text_at(released, "json");
	if (key && !text_equal(key, field->name))
		DIFFERS(comparison, "%s is called %s in JSON", where, field->name);
	if (key && (field->optional != json_is_true(json_object_get(released, "nullable")) ||
		    (field->schema && field->schema->is_pair) != json_is_true(json_object_get(released, "pairs"))))
		DIFFERS(comparison, "%s has another form in JSON", where);
	if (field->kind == KIND_ENUM)
		compare_values(comparison, where, json_object_get(released, "values"), field->names, key != NULL);
	if (field->schema)
		compare_type(comparison, text_at(released, "type"), field->schema);
}

/* Finds a row by its JSON key if one is given, and otherwise by its tag. */
static const struct field *find_field(const struct schema *schema, long tag, const char *key)
{
	for (size_t i = 0; i < schema->count; i++)
		if (key ? text_equal(schema->fields[i].name, key) : schema->fields[i].tag == tag)
			return &schema->fields[i];
	return NULL;
}

static void compare_type(struct comparison *comparison, const char *type, const struct schema *schema)
{
	AUTO_FREE char *pair = xasprintf("%s %p", type, (const void *)schema);
	comparison->compared = comparison->compared ?: json_object();
	if (json_object_get(comparison->compared, pair))
		return;
	json_object_set_new(comparison->compared, pair, json_true());

	json_t *rows = must_have(json_object_get(json_object_get(list, "types"), type)), *row;
	const char *tag;
	json_object_foreach(rows, tag, row) {
		AUTO_FREE char *where =
			xasprintf("%s.%s (tag %s)", type, text_at(row, "json") ?: text_at(row, "was"), tag);
		const struct field *field =
			find_field(schema, number_of(tag), comparison->is_json_only ? text_at(row, "json") : NULL);
		if (!field && json_object_get(row, "retired"))
			continue;
		if (!field || is_later(field->since))
			DIFFERS(comparison, "%s is gone", where);
		else
			compare_field(comparison, where, row, field);
	}
	for (const struct field *field = schema->fields; field < schema->fields + schema->count; field++)
		if (!numbered(rows, field->tag) && !is_later(field->since) && !comparison->is_json_only)
			DIFFERS(comparison, "%s.%s (tag %u) is new, and needs .since", type, field->name, field->tag);
}

/* An empty body may gain fields, like any other. */
static void compare_body(struct comparison *comparison, const char *type, const struct schema *schema)
{
	static const struct schema no_fields;
	compare_type(comparison, type ?: "empty", schema ?: &no_fields);
}

static void assert_no_differences(const struct comparison *comparison)
{
	if (comparison->differences.size > 0)
		fail_msg("these differ from release 1.0.0:\n%s", buffer_text(&comparison->differences));
}

static void methods_are_as_released(void **unused)
{
	AUTO(comparison_clear) struct comparison comparison = { 0 };
	json_t *methods = json_object_get(list, "methods"), *released;
	const char *number;
	json_object_foreach(methods, number, released) {
		const struct method_row *row = method_find((uint32_t)number_of(number));
		if (!row || is_later(row->since)) {
			DIFFERS(&comparison, "the method %s is gone", text_at(released, "name"));
			continue;
		}
		if (json_integer_value(json_object_get(released, "callers")) & ~(json_int_t)row->callers)
			DIFFERS(&comparison, "the method %s has lost a caller", row->name);
		compare_body(&comparison, text_at(released, "request"), row->request);
		compare_body(&comparison, text_at(released, "item"), row->item);
		compare_body(&comparison, text_at(released, "reply"), row->reply);
	}
	for (uint32_t method = 0; method < METHOD_END; method++) {
		const struct method_row *row = method_find(method);
		if (row && !numbered(methods, method) && !is_later(row->since))
			DIFFERS(&comparison, "the method %s is new, and needs .since", row->name);
	}
	assert_no_differences(&comparison);
}

static void commands_are_as_released(void **unused)
{
	AUTO(comparison_clear) struct comparison comparison = { 0 };
	json_t *commands = json_object_get(list, "commands"), *payload;
	const char *number;
	json_object_foreach(commands, number, payload) {
		const struct op_row *row = op_find((uint32_t)number_of(number), CLUSTER_1_0);
		if (row)
			compare_body(&comparison, json_string_value(payload), row->payload);
		else
			DIFFERS(&comparison, "the command %s is gone", number);
	}
	for (uint32_t op = 0; op < OP_END; op++) {
		const struct op_row *row = op_find(op, CLUSTER_1_0);
		if (row && !numbered(commands, op))
			DIFFERS(&comparison, "the command %s is new, and needs .since", row->name);
	}
	assert_no_differences(&comparison);
}

static void records_are_as_released(void **unused)
{
	AUTO(comparison_clear) struct comparison comparison = { 0 };
	for (size_t i = 0; i < COUNT_OF(records); i++)
		compare_type(&comparison, records[i].type, records[i].schema);
	assert_no_differences(&comparison);
}

/* Scenarios and a fleet's nodes are files of JSON, so their tags are never seen. */
static void json_files_are_as_released(void **unused)
{
	AUTO(comparison_clear) struct comparison comparison = { .is_json_only = true };
	compare_type(&comparison, "scenario", &scenario_schema);
	compare_type(&comparison, "scenario_node", &scenario_node_schema);
	compare_type(&comparison, "pod_rules", &pod_rules_schema);
	assert_no_differences(&comparison);
}

static void each_kind_of_change_is_named(void **unused)
{
	static const struct enum_name values[] = { { 0, "all" }, { 1, "on-failure" }, { 3, "new" }, { 0 } };
	static const struct field fields[] = {
		{ .tag = 1, .name = "condition", .kind = KIND_ENUM, .names = values },
		{ .tag = 2, .name = "pause", .kind = KIND_DURATION },
		{ .tag = 3, .name = "max_attempts", .kind = KIND_U64 },
		{ .tag = 5, .name = "unmarked", .kind = KIND_BOOL },
		{ .tag = 6, .name = "marked", .kind = KIND_BOOL, .since = CLUSTER_1_1 },
	};
	AUTO(comparison_clear) struct comparison comparison = { 0 };
	compare_type(&comparison, "restart_policy", &(struct schema){ .fields = fields, .count = COUNT_OF(fields) });
	assert_string_equal(buffer_text(&comparison.differences),
			    "restart_policy.condition (tag 1) shows any as all\n"
			    "restart_policy.condition (tag 1) has lost the value 2 (none)\n"
			    "restart_policy.condition (tag 1) has the new value new, which needs .since\n"
			    "restart_policy.delay (tag 2) is called pause in JSON\n"
			    "restart_policy.max_attempts (tag 3) was u32, and is u64\n"
			    "restart_policy.window (tag 4) is gone\n"
			    "restart_policy.unmarked (tag 5) is new, and needs .since\n");
}

static int read_list(void **unused)
{
	json_error_t error;
	list = json_load_file(LIST_PATH, JSON_REJECT_DUPLICATES, &error);
	if (!list)
		fail_msg("%s: %s", LIST_PATH, error.text);
	return json_object_set_new(json_object_get(list, "types"), "empty", json_object());
}

static int free_list(void **unused)
{
	json_decref(list);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(methods_are_as_released),      cmocka_unit_test(commands_are_as_released),
		cmocka_unit_test(records_are_as_released),      cmocka_unit_test(json_files_are_as_released),
		cmocka_unit_test(each_kind_of_change_is_named),
	};
	return cmocka_run_group_tests_name("released schema", tests, read_list, free_list);
}

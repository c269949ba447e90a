/* What each cluster version may read, write and put in the log. */
#include "manager/dispatcher/report_order.h"
#include "store/replica/gate.h"
#include "store/state/legacy_reasons.h"
#include "store/state/snapshot.h"
#include "tests/unit/world.h"

/* A type as a later release would have it. */
struct inner {
	uint32_t newer;
};
struct sample {
	uint32_t old, newer, hint;
	int colour;
	struct inner inner;
	ARRAY(struct inner) inners;
};
enum { RED, GREEN, TEAL };
static const struct enum_name colour_names[] = {
	{ RED, "red" },
	{ GREEN, "green" },
	{ .value = TEAL, .name = "teal", .since = CLUSTER_1_1, .fallback = GREEN, .needs_agents = true },
	{ 0 },
};
static const struct field inner_fields[] = { FIELD(inner, 1, newer, KIND_U32, .since = CLUSTER_1_1) };
static const struct schema inner_schema = SCHEMA(inner, inner_fields);
static const struct field sample_fields[] = {
	FIELD(sample, 1, old, KIND_U32),
	FIELD(sample, 2, newer, KIND_U32, .since = CLUSTER_1_1),
	FIELD(sample, 3, hint, KIND_U32, .since = CLUSTER_1_1, .advisory = true),
	FIELD(sample, 4, colour, KIND_ENUM, .names = colour_names),
	FIELD(sample, 5, inner, KIND_STRUCT, .schema = &inner_schema),
	FIELD(sample, 6, inners, KIND_STRUCT, .array = true, .schema = &inner_schema),
};
static const struct schema sample_schema = SCHEMA(sample, sample_fields);

static struct version_needs needs_of(struct sample sample)
{
	return schema_needs(&sample_schema, &sample);
}

static void an_object_needs_the_version_of_what_it_uses(void **unused)
{
	assert_int_equal(needs_of((struct sample){ .old = 1, .hint = 1, .colour = GREEN }).reader.version, CLUSTER_1_0);
	assert_string_equal(needs_of((struct sample){ .newer = 1 }).reader.what, "newer");
	assert_int_equal(needs_of((struct sample){ .newer = 1 }).agents.version, CLUSTER_1_0);
	assert_int_equal(needs_of((struct sample){ .inner.newer = 1 }).reader.version, CLUSTER_1_1);
	assert_int_equal(needs_of((struct sample){ .inners = { (struct inner[]){ { 0 }, { 1 } }, 2 } }).reader.version,
			 CLUSTER_1_1);
	AUTO_BUFFER struct buffer text = { 0 };
	version_need_write(needs_of((struct sample){ .colour = TEAL }).agents, &text);
	assert_string_equal(buffer_text(&text), "colour teal needs Paddock 1.1.0");
}

static void an_older_reader_gets_the_bytes_that_it_would_write(void **unused)
{
	AUTO_BUFFER struct buffer packed = { 0 }, expected = { 0 };
	struct sample sample = { .old = 1, .newer = 2, .hint = 3, .colour = TEAL, .inner.newer = 4 };
	schema_pack_for(&sample_schema, &sample, CLUSTER_1_0, &packed);
	schema_pack(&sample_schema, &(struct sample){ .old = 1, .colour = GREEN }, &expected);
	assert_true(bytes_equal(buffer_view(&packed), buffer_view(&expected)));
}

static int unpack_as_old(struct sample sample, struct error *err)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&sample_schema, &sample, &packed);
	SCOPED(sample, read);
	return schema_unpack_strictly(&sample_schema, buffer_view(&packed), CLUSTER_1_0, &read, err);
}

static void strict_decoding_names_what_it_does_not_know(void **unused)
{
	assert_works(unpack_as_old((struct sample){ .old = 1, .colour = GREEN }, &err));
	assert_refused(unpack_as_old((struct sample){ .hint = 1 }, &err), "does not know field 3 of sample");
	assert_refused(unpack_as_old((struct sample){ .inner.newer = 1 }, &err), "does not know field 1 of inner");
	assert_refused(unpack_as_old((struct sample){ .colour = TEAL }, &err), "does not know the value 2 of colour");
}

#define RAW(...) ((struct bytes){ (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }) })

/* The entry has a good command first, which must not be applied either. */
static int apply_after_a_join(uint32_t op, struct bytes payload, struct error *err)
{
	SCOPED(entry, entry);
	entry.format = ENTRY_FORMAT;
	ARRAY_PUSH(&entry.commands, command_make(1, OP_NODE_JOIN, &(struct node){ .id = 1, .name = "n" }));
	*ARRAY_ADD(&entry.commands) = (struct command){ 2, op, bytes_copy(payload) };
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, &entry, &packed);
	return state_apply(&world.state, 2, buffer_view(&packed), NULL, NULL, err);
}

static void unknown_content_in_an_entry_stops_the_manager_and_changes_nothing(void **unused)
{
	assert_refused(apply_after_a_join(21, RAW(0x80), &err), "does not know command 21");
	assert_refused(apply_after_a_join(OP_END, RAW(0x80), &err), "does not know command");
	assert_refused(apply_after_a_join(OP_CLUSTER_UPDATE, RAW(0x81, 99, 1), &err),
		       "command cluster-update: this release does not know field 99 of cluster_settings");
	assert_refused(apply_after_a_join(OP_NODE_UPDATE, RAW(0x81, 3, 77), &err), "the value 77 of availability");
	assert_refused(apply_after_a_join(OP_VERSION_RAISE, RAW(0x81, 1, CLUSTER_VERSION + 1), &err),
		       "the cluster is at version");
	assert_int_equal(world.state.index, 1);
	assert_null(world.state.nodes);
	/* Every release refuses a malformed command alike, so that is no reason to stop. */
	assert_works(apply_after_a_join(OP_NODE_UPDATE, RAW(0x81, 1, 1), &err));
	assert_contains(state_receipt(&world.state, 2)->outcome.message, "malformed node_update");
}

static int restore_with_record(struct bytes record, struct error *err)
{
	AUTO_BUFFER struct buffer saved = { 0 };
	state_save(&world.state, &saved);
	buffer_add(&saved, record.data, record.size);
	return state_restore(&world.state, 9, buffer_view(&saved), err);
}

static void unknown_content_in_a_snapshot_stops_the_manager(void **unused)
{
	assert_refused(restore_with_record(RAW(99, 0, 0, 0, 1, 0x80), &err), "does not know records of kind 99");
	assert_refused(restore_with_record(RAW(2, 0, 0, 0, 3, 0x81, 99, 1), &err), "does not know field 99 of node");
	assert_int_equal(world.state.index, 1);
}

static void a_command_is_downgraded_only_if_it_keeps_its_meaning(void **unused)
{
	SCOPED(command, hinted);
	SCOPED(command, plain);
	SCOPED(command, setting);
	hinted = command_make(1, OP_SERVICES_PUT, &(struct services_put){ .stack = "s", .client_version = 2 });
	plain = command_make(1, OP_SERVICES_PUT, &(struct services_put){ .stack = "s" });
	setting = command_make(1, OP_CLUSTER_UPDATE, &(struct cluster_settings){ .defaults = DEFAULTS_1_1 });
	assert_true(command_downgrade(&hinted, CLUSTER_1_0));
	assert_true(schema_equal(&command_schema, &hinted, &plain));
	assert_false(command_downgrade(&setting, CLUSTER_1_0));
	assert_false(command_downgrade(&(struct command){ .op = OP_VERSION_RAISE }, CLUSTER_1_0));
}

static uint32_t version_by_id(void *versions, uint64_t manager)
{
	return ((const uint32_t *)versions)[manager - 1];
}

static int add_manager(uint64_t id, const char *name, uint32_t version)
{
	return run(OP_MANAGER_ADD,
		   &(struct manager_record){
			   .id = id, .name = (char *)name, .address = (char *)name, .version = version });
}

static int ask_for_new_defaults(uint32_t *versions, struct error *err)
{
	struct gate gate = { &world.state, version_by_id, versions };
	return gate_check(
		&gate, command_needs(OP_CLUSTER_UPDATE, &(struct cluster_settings){ .defaults = DEFAULTS_1_1 }), err);
}

static void the_gate_names_the_managers_and_an_old_one_cannot_join_later(void **unused)
{
	world.state.cluster.version = CLUSTER_1_0;
	assert_int_equal(add_manager(2, "m2", CLUSTER_1_0), 0);
	assert_int_equal(add_manager(3, "m3", CLUSTER_1_1), 0);
	uint32_t mixed[] = { 2, 1, 0 }, upgraded[] = { 2, 2, 2 };
	assert_refused(ask_for_new_defaults(mixed, &err), "defaults 1.1 needs Paddock 1.1.0 on every manager; upgrade "
							  "or remove m2, m3 (which cannot be reached)");
	assert_int_equal(gate_common_version(&(struct gate){ &world.state, version_by_id, mixed }), 0);
	assert_int_equal(gate_common_version(&(struct gate){ &world.state, version_by_id, upgraded }), CLUSTER_1_1);
	assert_int_equal(ask_for_new_defaults(upgraded, &(struct error){ "" }), -EAGAIN);

	run(OP_VERSION_RAISE, &(struct version_raise){ CLUSTER_1_1 });
	assert_works(ask_for_new_defaults(mixed, &err));
	assert_int_equal(add_manager(4, "m4", 0), -EPROTONOSUPPORT);
	assert_contains(world.outcome.message, "must run Paddock 1.1.0 or later");
	assert_int_equal(add_manager(4, "m4", CLUSTER_1_1), 0);
}

static struct report_order session_of(const char *node, uint64_t session, uint32_t agent_version)
{
	return (struct report_order){ .session = session,
				      .previous_session = node_named(node)->node.session,
				      .agent = release_of_hello(agent_version, NULL) };
}

/* A report whose description has that label, numbered as its manager would. */
static void make_report(struct report_order *order, const char *node, const char *zone, struct node_report *ret)
{
	ret->node = node_named(node)->node.id;
	ret->description = NEW(struct node_description);
	describe_machine(ret->description);
	labels_set(&ret->description->labels, "zone", zone);
	report_order_stamp(order, &node_named(node)->node, ret);
}

static void open_session(const char *node, uint64_t session, uint32_t agent_version)
{
	struct report_order order = session_of(node, session, agent_version);
	SCOPED(node_report, report);
	make_report(&order, node, "a", &report);
	assert_int_equal(run(OP_NODE_REPORT, &report), 0);
}

static void what_needs_every_agent_is_refused_by_the_old_ones_names(void **unused)
{
	uint32_t managers[] = { CLUSTER_VERSION };
	add_node("old", "");
	add_node("new", "");
	assert_int_equal(ask_for_new_defaults(managers, &(struct error){ "" }), -EAGAIN);
	open_session("old", 1, CLUSTER_1_0);
	open_session("new", 2, CLUSTER_1_1);
	assert_string_equal(node_named("old")->node.release, "1.0.0");
	assert_refused(ask_for_new_defaults(managers, &err), "on every node; upgrade or remove old");
	lose_node("old");
	assert_refused(ask_for_new_defaults(managers, &err), "remove old (which is down)");
	open_session("old", 3, CLUSTER_1_1);
	assert_works(ask_for_new_defaults(managers, &err));
}

#define assert_zone(zone) assert_string_equal(node_label(&node_named("n")->node, "zone"), zone)

static void a_late_report_brings_nothing_back(void **unused)
{
	add_node("n", "");
	struct report_order first = session_of("n", 1, CLUSTER_VERSION);
	SCOPED(node_report, a);
	SCOPED(node_report, b);
	SCOPED(node_report, c);
	make_report(&first, "n", "a", &a);
	make_report(&first, "n", "b", &b);
	make_report(&first, "n", "c", &c);
	assert_int_equal(run(OP_NODE_REPORT, &a), 0);
	assert_int_equal(run(OP_NODE_REPORT, &c), -EAGAIN); /* taking it would make b look like a repeat */
	assert_int_equal(run(OP_NODE_REPORT, &b), 0);
	lose_node("n");
	assert_int_equal(run(OP_NODE_REPORT, &a), 0);
	assert_zone("b");
	assert_int_equal(node_named("n")->node.state, NODE_DOWN);

	struct report_order second = session_of("n", 2, CLUSTER_VERSION);
	SCOPED(node_report, d);
	make_report(&second, "n", "d", &d);
	assert_int_equal(run(OP_NODE_REPORT, &d), 0);
	assert_int_equal(run(OP_NODE_REPORT, &a), -EAGAIN);
	assert_int_equal(run(OP_NODE_REPORT, &c), -EAGAIN);
	assert_zone("d");
}

static void a_session_from_before_the_rise_is_recorded_after_it(void **unused)
{
	world.state.cluster.version = CLUSTER_1_0;
	add_node("n", "");
	const struct node *node = &node_named("n")->node;
	struct report_order order = session_of("n", 1, CLUSTER_1_1);
	SCOPED(node_report, before);
	SCOPED(node_report, after);
	make_report(&order, "n", "a", &before);
	run(OP_NODE_REPORT, &before);
	run(OP_VERSION_RAISE, &(struct version_raise){ CLUSTER_1_1 });
	assert_int_equal(node_version(node), CLUSTER_1_0);
	assert_false(report_order_is_unrecorded(&order, &world.state, node));
	order.outstanding--;
	assert_true(report_order_is_unrecorded(&order, &world.state, node));
	make_report(&order, "n", "b", &after);
	assert_int_equal(run(OP_NODE_REPORT, &after), 0);
	assert_int_equal(node_version(node), CLUSTER_1_1);
	run(OP_NODE_REPORT, &before);
	assert_zone("b");
}

static void a_reworded_reason_still_reaches_an_old_manager(void **unused)
{
	AUTO_FREE char *reworded = xstrdup("too large"), *usual = xstrdup("no node could ever fit it: 1 node");
	legacy_reason_mark(&reworded, REASON_NEVER_FITS);
	legacy_reason_mark(&usual, REASON_NEVER_FITS);
	assert_string_equal(reworded, "no node could ever fit it: too large");
	assert_string_equal(usual, "no node could ever fit it: 1 node");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_object_needs_the_version_of_what_it_uses),
		cmocka_unit_test(an_older_reader_gets_the_bytes_that_it_would_write),
		cmocka_unit_test(strict_decoding_names_what_it_does_not_know),
		cmocka_unit_test(a_command_is_downgraded_only_if_it_keeps_its_meaning),
		cmocka_unit_test(a_reworded_reason_still_reaches_an_old_manager),
		WORLD_TEST(unknown_content_in_an_entry_stops_the_manager_and_changes_nothing),
		WORLD_TEST(unknown_content_in_a_snapshot_stops_the_manager),
		WORLD_TEST(the_gate_names_the_managers_and_an_old_one_cannot_join_later),
		WORLD_TEST(what_needs_every_agent_is_refused_by_the_old_ones_names),
		WORLD_TEST(a_late_report_brings_nothing_back),
		WORLD_TEST(a_session_from_before_the_rise_is_recorded_after_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

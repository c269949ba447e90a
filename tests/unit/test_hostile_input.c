/* What the fuzzers of tests/fuzz found, and its kin. */
#include "proto/base/files.h"
#include "proto/base/units.h"
#include "proto/messages/messages.h"
#include "store/state/snapshot.h"
#include "tests/unit/world.h"

#define BYTES(text) ((struct bytes){ (uint8_t *)(text), sizeof(text) - 1 })

static size_t peak_address_space_kib(void)
{
	AUTO_FREE char *status = file_read_trimmed("/proc/self/status");
	return strtoul(strstr(status, "VmPeak:") + strlen("VmPeak:"), NULL, 10);
}

static void a_count_that_the_bytes_cannot_hold_allocates_nothing(void **state)
{
	const struct bytes claims[] = { BYTES("\xdd\x08\x00\x00\x00"), BYTES("\xdf\x04\x00\x00\x00"),
					BYTES("\x81\x01\x91\xdd\x08\x00\x00\x00\x00"), BYTES("\xdf\xdf\xdf\xdf\xdf"),
					BYTES("\xdd\x08") };
	size_t before = peak_address_space_kib();
	for (size_t i = 0; i < COUNT_OF(claims); i++) {
		SCOPED(heard_from, heard);
		assert_refused(schema_unpack(&heard_from_schema, claims[i], &heard, &err), "not msgpack");
	}
	assert_in_range(peak_address_space_kib() - before, 0, 512 * KIB);
}

static void an_unknown_tag_is_skipped_whatever_its_type(void **state)
{
	struct bytes every_type =
		BYTES("\x82\x63\xdc\x00\x21"
		      "\xc0\xc2\xc3\x7f\xe0\xa1x\x91\x00\x81\x00\x00"
		      "\xc4\x01x\xc5\x00\x01x\xc6\x00\x00\x00\x01x"
		      "\xc7\x01Tx\xc8\x00\x01Tx\xc9\x00\x00\x00\x01Tx"
		      "\xcawxyz\xcbstuvwxyz\xccz\xcdyz\xcewxyz\xcfstuvwxyz\xd0z\xd1yz\xd2wxyz\xd3stuvwxyz"
		      "\xd4Tz\xd5Tyz\xd6Twxyz\xd7Tstuvwxyz\xd8Tstuvwxyzstuvwxyz"
		      "\xd9\x01x\xda\x00\x01x\xdb\x00\x00\x00\x01x"
		      "\xdd\x00\x00\x00\x01\xde\x00\x01\x00\xdf\x00\x00\x00\x01\x00\x00"
		      "\x01\xa2ok");
	SCOPED(name_request, request);
	assert_works(schema_unpack(&name_request_schema, every_type, &request, &err));
	assert_string_equal(request.name, "ok");
}

static int restore_with(const char *text, const char *in_place_of_it, struct error *err)
{
	AUTO_BUFFER struct buffer saved = { 0 };
	state_save(&world.state, &saved);
	for (size_t at = 0; at + strlen(text) <= saved.size; at++)
		if (memcmp(saved.data + at, text, strlen(text)) == 0)
			memcpy(saved.data + at, in_place_of_it, strlen(text));
	return state_restore(&world.state, 99, buffer_view(&saved), err);
}

static void a_snapshot_that_apply_could_not_have_made_is_refused(void **state)
{
	add_node("node1", "");
	add_node("node2", "");
	deploy("one: {deploy: {placement: {constraints: [node.role==worker]}}}, two: {}");
	uint64_t index = world.state.index;
	assert_refused(restore_with("role==", "role=<", &err), "the snapshot cannot be read");
	assert_refused(restore_with("node2", "node1", &err), "it holds a node twice");
	assert_refused(restore_with("s_two", "s_one", &err), "it holds a service twice");
	node_named("node1")->node.description.cpus.items[15].index = UINT32_MAX;
	assert_refused(restore_with("node1", "node1", &err), "the snapshot cannot be read");
	assert_true(world.state.index == index && state_service_named(&world.state, "s_two"));
}

static void a_snapshot_that_stops_within_a_record_is_refused(void **state)
{
	add_node("n1", "");
	AUTO_BUFFER struct buffer saved = { 0 };
	state_save(&world.state, &saved);
	assert_refused(state_restore(&world.state, 9, (struct bytes){ saved.data, saved.size - 1 }, &err), "cut short");
	assert_refused(state_restore(&world.state, 9, (struct bytes){ saved.data, 3 }, &err), "cut short");
}

static void the_first_of_a_snapshots_faults_is_named(void **state)
{
	AUTO_BUFFER struct buffer saved = { 0 };
	state_save(&world.state, &saved);
	struct bytes empty_task = BYTES("\x04\0\0\0\x01\x80"), unknown_record = BYTES("\x63\0\0\0\0");
	buffer_add(&saved, empty_task.data, empty_task.size);
	buffer_add(&saved, unknown_record.data, unknown_record.size);
	assert_refused(state_restore(&world.state, 9, buffer_view(&saved), &err), "a task has no spec");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_count_that_the_bytes_cannot_hold_allocates_nothing),
		cmocka_unit_test(an_unknown_tag_is_skipped_whatever_its_type),
		WORLD_TEST(a_snapshot_that_apply_could_not_have_made_is_refused),
		WORLD_TEST(a_snapshot_that_stops_within_a_record_is_refused),
		WORLD_TEST(the_first_of_a_snapshots_faults_is_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "proto/base/id.h"
#include "proto/model/service.h"
#include "proto/wire/frame.h"
#include "tests/check.h"
#include "tests/unit/sample.h"

#define EACH_SCHEMA(name) extern const struct schema name;
#include "all_schemas.inc"
#undef EACH_SCHEMA
#define EACH_SCHEMA(name) &name,
static const struct schema *const schemas[] = {
#include "all_schemas.inc"
};

static void every_row_matches_its_member(void **state)
{
	assert_true(COUNT_OF(schemas) > 40);
	for (size_t i = 0; i < COUNT_OF(schemas); i++) {
		for (const struct field *field = schemas[i]->fields; field < schemas[i]->fields + schemas[i]->count;
		     field++) {
			if (field->size != (field->array ? sizeof(any_array) : field_value_size(field)))
				fail_msg("%s.%s is not of its kind's size", schemas[i]->name, field->name);
			for (const struct field *earlier = schemas[i]->fields; earlier < field; earlier++)
				if (earlier->tag == field->tag || earlier->offset == field->offset ||
				    text_equal(earlier->name, field->name))
					fail_msg("%s.%s repeats a tag, member or name", schemas[i]->name, field->name);
		}
	}
}

static void round_trip(const struct schema *schema, uint64_t seed)
{
	void *original = xcalloc(1, schema->size), *unpacked = xcalloc(1, schema->size),
	     *copy = xcalloc(1, schema->size);
	sample_fill(schema, original, &seed);
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(schema, original, &packed);
	assert_int_equal(schema_equal(schema, original, copy), packed.size == 1);
	assert_works(schema_unpack(schema, buffer_view(&packed), unpacked, &err));
	schema_copy(schema, copy, unpacked);
	assert_true(schema_equal(schema, original, copy));
	json_auto_t *before = schema_to_json(schema, original);
	json_auto_t *after = schema_to_json(schema, copy);
	assert_true(json_equal(before, after));

	/* Damage must give an error or some other object, and never a crash or a leak. */
	schema_clear(schema, unpacked);
	assert_refused(
		schema_unpack(schema, (struct bytes){ packed.data, id_next(&seed) % packed.size }, unpacked, &err),
		"malformed");
	packed.data[id_next(&seed) % packed.size] = (uint8_t)(id_next(&seed) % 0xdc);
	schema_unpack(schema, buffer_view(&packed), unpacked, &(struct error){ "" });
	schema_free(schema, original);
	schema_free(schema, unpacked);
	schema_free(schema, copy);
}

static void every_schema_round_trips(void **state)
{
	for (size_t i = 0; i < COUNT_OF(schemas); i++)
		for (uint64_t seed = 0; seed < 50; seed++)
			round_trip(schemas[i], seed * 1000);
}

#define BYTES(text) ((struct bytes){ (uint8_t *)(text), sizeof(text) - 1 })

static void unknown_tags_are_skipped_and_bad_values_named(void **state)
{
	struct port port;
	assert_works(schema_unpack(&port_schema, BYTES("\x82\x01\x50\x63\xa2hi"), &port, &err));
	assert_int_equal(port.target, 80);
	assert_refused(schema_unpack(&port_schema, BYTES("\x81\x03\x09"), &port, &err), "bad value for protocol");
	assert_refused(schema_unpack(&port_schema, BYTES("\x81\x01\xff"), &port, &err), "bad value for target");
	struct label label;
	assert_refused(schema_unpack(&label_schema, BYTES("\x81\x01\xa1\xff"), &label, &err), "bad value for key");
	assert_refused(schema_unpack(&label_schema, BYTES("\x81\x01\xa1\x00"), &label, &err), "bad value for key");
}

static void a_frame_is_read_only_when_whole_and_within_the_limit(void **state)
{
	AUTO_BUFFER struct buffer wire = { 0 };
	frame_write(&wire, &(struct frame_header){ FRAME_REQUEST, 7 }, &port_schema, &(struct port){ 80 },
		    CLUSTER_VERSION);
	SCOPED(frame_header, header);
	struct bytes body;
	struct error why;
	for (size_t size = 0; size < wire.size; size++)
		assert_int_equal(frame_read((struct bytes){ wire.data, size }, 100, &header, &body, &why), 0);
	assert_refused(frame_read((struct bytes){ wire.data, 4 }, 5, &header, &body, &err), "above the limit");
	assert_int_equal(frame_read(buffer_view(&wire), 100, &header, &body, &why), wire.size);
	assert_int_equal(header.call, 7);
	assert_true(bytes_equal(body, BYTES("\x81\x01\x50")));
	store_u32(wire.data + 4, 1000);
	assert_refused(frame_read(buffer_view(&wire), 100, &header, &body, &err), "malformed frame");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_row_matches_its_member),
		cmocka_unit_test(every_schema_round_trips),
		cmocka_unit_test(unknown_tags_are_skipped_and_bad_values_named),
		cmocka_unit_test(a_frame_is_read_only_when_whole_and_within_the_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Frames as a peer sends them, with the body of every method, and the checks that a manager runs on a request. */
#include "manager/dispatcher/feed.h"
#include "proto/wire/frame.h"
#include "proto/wire/methods.h"
#include "tests/fuzz/examples.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sample.h"
#include "tests/unit/world.h"

static const struct schema *body_schema(uint32_t number, int kind)
{
	const struct method_row *method = method_find(number);
	if (!method)
		return NULL;
	return kind == FRAME_REQUEST ? method->request : kind == FRAME_ITEM ? method->item : method->reply;
}

/* The web view takes its requests as JSON. */
static void read_as_json(const struct schema *schema, const void *object)
{
	json_auto_t *json = schema_to_json(schema, object);
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	void *again = xcalloc(1, schema->size);
	schema_from_json(schema, json, again, &flaw);
	schema_free(schema, again);
}

static void read_body(const struct frame_header *header, struct bytes body)
{
	const struct schema *schema = body_schema(header->method, header->kind);
	if (!schema)
		return;
	void *object = xcalloc(1, schema->size);
	struct error err;
	if (schema_unpack(schema, body, object, &err) == 0) {
		fuzz_check_round_trip(schema, object);
		read_as_json(schema, object);
		if (header->kind == FRAME_REQUEST)
			fuzz_check_request(schema, object);
	}
	schema_free(schema, object);
}

void fuzz_one(struct bytes input)
{
	/* With its own size put in front, every input is a whole frame too. */
	AUTO_BUFFER struct buffer whole = { 0 };
	buffer_add_u32(&whole, (uint32_t)input.size);
	buffer_add(&whole, input.data, input.size);
	struct bytes forms[] = { input, buffer_view(&whole) };
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		SCOPED(frame_header, header);
		struct bytes body;
		struct error err;
		ssize_t size = frame_read(forms[i], LARGEST_UNTRUSTED_FRAME, &header, &body, &err);
		assert(size <= (ssize_t)forms[i].size);
		if (size > 0)
			read_body(&header, body);
	}
}

static void seed(enum method method, enum frame_kind kind, const struct schema *schema, const void *body)
{
	AUTO_BUFFER struct buffer frame = { 0 };
	frame_write(&frame, &(struct frame_header){ kind, 1, method }, schema, body, CLUSTER_VERSION);
	buffer_drop_front(&frame, sizeof(uint32_t));
	fuzz_seed(buffer_view(&frame));
}

static void seed_sample(enum method method, enum frame_kind kind)
{
	const struct schema *schema = body_schema(method, kind);
	if (!schema)
		return;
	void *body = xcalloc(1, schema->size);
	sample_fill(schema, body, &(uint64_t){ method });
	seed(method, kind, schema, body);
	schema_free(schema, body);
}

static void seed_requests_for(enum op op, const void *payload)
{
	const struct schema *schema = op_find(op, CLUSTER_VERSION)->payload;
	for (uint32_t method = 1; schema && method < METHOD_END; method++)
		if (body_schema(method, FRAME_REQUEST) == schema)
			seed(method, FRAME_REQUEST, schema, payload);
}

void fuzz_begin(void)
{
	examples_populate_world();
	for (uint32_t method = 1; method < METHOD_END; method++)
		for (enum frame_kind kind = FRAME_REQUEST; kind <= FRAME_REPLY; kind++)
			seed_sample(method, kind);
	examples_each_command(seed_requests_for);
	TABLE_EACH(node, world.state.nodes) {
		AUTO(feed_clear) struct feed feed = { node->node.id, .needs_everything = true };
		SCOPED(assignments, assignments);
		feed_next(&feed, &world.state, &assignments);
		seed(METHOD_SESSION, FRAME_ITEM, &assignments_schema, &assignments);
	}
}

/* Frames as a peer sends them, with the body of every method, and the checks that a manager runs on a request. */
#include "manager/api/api.h"
#include "proto/wire/frame.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/world.h"

static void check_request(uint32_t method, const void *request)
{
	struct error err;
	const struct node_report *report = request;
	if (method == METHOD_SERVICES_PUT)
		check_services_put(request, &err);
	else if (method == METHOD_NODE_UPDATE)
		check_node_update(request, &err);
	else if (method == METHOD_SESSION && report->description)
		node_description_check(report->description, &err);
}

static void read_body(const struct frame_header *header, struct bytes body)
{
	const struct method_row *method = method_find(header->method);
	if (!method)
		return;
	bool is_request = header->kind == FRAME_REQUEST;
	const struct schema *schema = is_request                   ? method->request
				      : header->kind == FRAME_ITEM ? method->item
								   : method->reply;
	if (!schema)
		return;
	void *object = xcalloc(1, schema->size);
	struct error err;
	if (schema_unpack(schema, body, object, &err) == 0) {
		fuzz_check_round_trip(schema, object);
		json_decref(schema_to_json(schema, object));
		if (is_request)
			check_request(header->method, object);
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

void fuzz_begin(void)
{
	fuzz_populate_world();
	for (uint32_t method = 1; method < METHOD_END; method++)
		for (enum frame_kind kind = FRAME_REQUEST; kind <= FRAME_REPLY; kind++)
			seed(method, kind, &frame_header_schema, &(struct frame_header){ 0 });
	TABLE_EACH(info, world.state.services) {
		struct service_definition service = { .name = info->service.name,
						      .spec = service_current(&info->service)->spec };
		seed(METHOD_SERVICES_PUT, FRAME_REQUEST, &services_put_schema,
		     &(struct services_put){ "s", .services = { &service, 1 } });
	}
	seed(METHOD_SESSION, FRAME_REQUEST, &node_report_schema,
	     &(struct node_report){ .description = &node_named("n1")->node.description });
}

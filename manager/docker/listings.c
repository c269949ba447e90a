/* Answers with a JSON array a slice at a time, so that a long one neither blocks the loop nor fills the memory. */
#include "manager/docker/private.h"

/* A slice ends at this size or after this time, since filters may be slow and let nothing through. */
enum { SLICE_SIZE = 65536, SLICE_NS = 1000000 };
/* While steps write nothing, the clock is read only once in so many. */
enum { EMPTY_STEPS_PER_CLOCK_READ = 16 };

/* A listing that fits in one slice is sent whole, with its length. */
static void emit_slice(struct docker_exchange *shared)
{
	struct exchange *exchange = exchange_of(shared);
	uint64_t until_ns = uv_hrtime() + SLICE_NS;
	bool has_more = true;
	for (size_t steps = 1; has_more && shared->out.size < SLICE_SIZE; steps++) {
		size_t size = shared->out.size;
		has_more = exchange->list.step(shared);
		if ((shared->out.size > size || steps % EMPTY_STEPS_PER_CLOCK_READ == 0) && uv_hrtime() >= until_ns)
			break;
	}
	if (!has_more) {
		buffer_printf(&shared->out, "]%s\n", exchange->list.tail);
		if (exchange->is_streaming)
			docker_end(shared);
		else
			docker_reply_as(shared, HTTP_OK, JSON_TYPE);
		return;
	}
	if (!exchange->is_streaming && shared->out.size >= SLICE_SIZE)
		exchange_begin_stream(exchange, JSON_TYPE);
	turns_queue(exchange);
}

static void begin_list(struct exchange *exchange, docker_list_step *step, const char *tail)
{
	exchange->list.step = step;
	exchange->list.tail = tail;
	exchange->pump = emit_slice;
	buffer_add_text(&exchange->shared.out, "[");
	emit_slice(&exchange->shared);
	exchange_flush(exchange);
}

void docker_list_by_steps(struct docker_exchange *exchange, docker_list_step *step)
{
	begin_list(exchange_of(exchange), step, "");
}

static bool emit_next_id(struct docker_exchange *shared)
{
	struct exchange *exchange = exchange_of(shared);
	if (exchange->list.done == exchange->list.ids.count)
		return false;
	exchange->list.emit(shared, exchange->list.ids.items[exchange->list.done++]);
	return true;
}

void docker_list_within(struct docker_exchange *shared, id_array *ids, docker_item_emitter *emit, const char *tail)
{
	struct exchange *exchange = exchange_of(shared);
	exchange->list.ids = *ids;
	*ids = (id_array){ 0 };
	exchange->list.emit = emit;
	begin_list(exchange, emit_next_id, tail);
}

void docker_list(struct docker_exchange *exchange, id_array *ids, docker_item_emitter *emit)
{
	docker_list_within(exchange, ids, emit, "");
}

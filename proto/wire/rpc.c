#include "proto/wire/rpc.h"

#include "proto/base/table.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/base/version.h"
#include "proto/wire/frame.h"

enum { DIAL_MS = 2000, HELLO_MS = 10000, JOIN_MS = 30000, FLUSH_ABOVE = 65536 };
enum { MOST_OPEN_CALLS = 64, MOST_OPEN_JOINS = 1 };
#define LARGEST_BACKLOG (512 * MIB)
#define LARGEST_BACKLOG_OF_USER (16 * MIB)

/* A call that we made, and whose reply has not come. */
struct open_request {
	uint64_t id;
	struct request request;
	UT_hash_handle hh;
};

/* A call that we received. */
struct rpc_call {
	struct call call;
	struct rpc *rpc; /* NULL once the connection has closed */
	uint64_t id;     /* 0 for a notification, which gets no answer */
	struct rpc_call *prev, *next;
};

struct rpc {
	struct stream *stream;
	const struct rpc_events *events;
	void *owner;
	bool dialled, ready;
	struct principal peer;
	struct call_source source;
	char *peer_address;
	struct release peer_release;
	struct buffer input;
	uint64_t last_request;
	struct open_request *requests;
	struct rpc_call *calls;
};

static void send_frame(struct rpc *rpc, const struct frame_header *header, const struct schema *schema,
		       const void *body)
{
	if (stream_is_closing(rpc->stream))
		return;
	struct buffer *output = stream_output(rpc->stream);
	frame_write(output, header, schema, body, rpc->ready ? rpc->peer_release.version : CLUSTER_VERSION);
	if (header->kind != FRAME_ITEM || output->size > FLUSH_ABOVE)
		stream_flush(rpc->stream);
	if (stream_backlog(rpc->stream) > LARGEST_BACKLOG)
		stream_close(rpc->stream, -EAGAIN, "it does not read what we send");
}

static void send_hello(struct rpc *rpc, const char *own_address)
{
	struct frame_header hello = { .kind = FRAME_HELLO,
				      .version = PROTOCOL_VERSION,
				      .oldest_version = OLDEST_PROTOCOL_VERSION,
				      .address = (char *)own_address,
				      .cluster_version = CLUSTER_VERSION,
				      .release = PADDOCK_VERSION };
	send_frame(rpc, &hello, NULL, NULL);
}

void rpc_refuse(struct rpc *rpc, int code, const char *reason)
{
	struct frame_header refusal = { .kind = FRAME_REFUSAL,
					.status = status_from_code(code),
					.message = (char *)reason };
	send_frame(rpc, &refusal, NULL, NULL);
	/* Close with a neutral code. With `code`, our owner could take the peer's removal for its own. */
	stream_finish(rpc->stream, -ECONNABORTED, reason);
}

static const struct rpc_call *as_rpc_call(const struct call *call)
{
	return (const struct rpc_call *)call;
}

static void sink_item(struct call *call, const void *item)
{
	const struct rpc_call *received = as_rpc_call(call);
	send_frame(received->rpc, &(struct frame_header){ .kind = FRAME_ITEM, .call = received->id },
		   method_find(call->method)->item, item);
}

static void sink_flush(struct call *call)
{
	stream_flush(as_rpc_call(call)->rpc->stream);
}

static void sink_end(struct call *call, int code, const char *message, const void *reply)
{
	AUTO_FREE struct rpc_call *received = (struct rpc_call *)call;
	if (!received->rpc)
		return;
	struct frame_header header = {
		.kind = FRAME_REPLY, .call = received->id, .status = status_from_code(code), .message = (char *)message
	};
	if (received->id != 0)
		send_frame(received->rpc, &header, reply ? method_find(call->method)->reply : NULL, reply);
	DL_DELETE(received->rpc->calls, received);
}

static bool sink_is_gone(const struct call *call)
{
	return !rpc_is_ready(as_rpc_call(call)->rpc);
}

static size_t sink_backlog(const struct call *call)
{
	return stream_backlog(as_rpc_call(call)->rpc->stream);
}

static void sink_disconnect(struct call *call, int code, const char *reason)
{
	rpc_refuse(as_rpc_call(call)->rpc, code, reason);
}

static const struct call_sink frame_sink = { .item = sink_item,
					     .flush = sink_flush,
					     .end = sink_end,
					     .is_gone = sink_is_gone,
					     .backlog = sink_backlog,
					     .disconnect = sink_disconnect };

struct rpc *rpc_of_call(const struct call *call)
{
	return call->sink == &frame_sink ? as_rpc_call(call)->rpc : NULL;
}

static int decode(const struct schema *schema, struct bytes body, bool strictly, void **ret, struct error *err)
{
	if (!schema)
		return 0;
	*ret = xcalloc(1, schema->size);
	return strictly ? schema_unpack_strictly(schema, body, CLUSTER_VERSION, *ret, err)
			: schema_unpack(schema, body, *ret, err);
}

/* A user of a later release may ask for something that we do not know, and must not be told that it was done. */
static int decode_request(struct call *call, struct bytes body, struct error *err)
{
	bool strictly = (call->caller.role & ANY_USER) && call->caller_release.version > CLUSTER_VERSION;
	int r = decode(method_find(call->method)->request, body, strictly, &call->request, err);
	if (r < 0)
		schema_free(method_find(call->method)->request, TAKE(call->request));
	if (r == -EPROTONOSUPPORT)
		return error_prefix(
			err, r, "this manager runs Paddock " PADDOCK_VERSION ", and must be upgraded for this request");
	return r < 0 ? -EINVAL : 0;
}

/* The owner may want to know what a user was denied, so a small request is decoded all the same. */
static void tell_of_refusal(struct rpc *rpc, struct call *call, int code, struct bytes body)
{
	struct error ignored;
	if (code == -EACCES && (call->caller.role & ANY_USER) && body.size <= LARGEST_UNTRUSTED_FRAME)
		decode_request(call, body, &ignored);
	rpc->events->on_refusal(rpc->owner, call);
}

static void receive_request(struct rpc *rpc, const struct frame_header *header, struct bytes body)
{
	struct rpc_call *received = NEW(struct rpc_call);
	*received = (struct rpc_call){ .call = { .sink = &frame_sink,
						 .method = header->method,
						 .caller = rpc->peer,
						 .caller_release = rpc->peer_release,
						 .source = rpc->source,
						 .once = header->once,
						 .timeout_ms = header->timeout_ms ?: LEADER_SEARCH_MS,
						 .stale = header->stale },
				       .rpc = rpc,
				       .id = header->call };
	DL_APPEND(rpc->calls, received);
	struct error err;
	if (!rpc->events->on_call) {
		call_fail(&received->call, method_refuse_unknown(header->method, &err), "%s", err.message);
		return;
	}
	/* The role is checked first, so that a peer cannot make us decode a large body that it may not send. */
	int r = method_check_caller(header->method, rpc->peer.role, &err)
			?: decode_request(&received->call, body, &err);
	if (r < 0 && rpc->events->on_refusal)
		tell_of_refusal(rpc, &received->call, r, body);
	if (r < 0)
		call_fail(&received->call, r, "%s", err.message);
	else
		rpc->events->on_call(rpc->owner, &received->call);
}

/*
 * Limits a peer's open calls and unread answers, which take our memory. Managers are exempt, since the calls that they
 * relay were counted where they came in.
 */
static int check_room_for_call(const struct rpc *rpc, struct error *err)
{
	if (rpc->peer.role == ROLE_MANAGER)
		return 0;
	const struct rpc_call *call;
	int open, most = rpc->peer.role == ROLE_JOINER ? MOST_OPEN_JOINS : MOST_OPEN_CALLS;
	DL_COUNT(rpc->calls, call, open);
	if (open >= most)
		return error_set(err, -EINVAL, "a connection may have at most %d request%s open", most, plural(most));
	/* A node's heartbeats must get through while it reads a long list of assignments. */
	if (rpc->peer.role != ROLE_WORKER && stream_backlog(rpc->stream) > LARGEST_BACKLOG_OF_USER)
		return error_set(err, -EINVAL, "a request came while more than %s of answers were unread",
				 size_text(LARGEST_BACKLOG_OF_USER).text);
	return 0;
}

static void end_request(struct rpc *rpc, struct open_request *open, int code, const char *message, void *reply)
{
	TABLE_DELETE(rpc->requests, open);
	open->request.on_reply(open->request.data, code, text_or(message, ""), reply);
	free(open);
}

static int receive_answer(struct rpc *rpc, const struct frame_header *header, struct bytes body, struct error *err)
{
	struct open_request *open = TABLE_FIND_ID(rpc->requests, header->call);
	if (!open)
		return error_set(err, -EINVAL, "an answer to no request");
	const struct method_row *row = method_find(open->request.method);
	const struct schema *schema = header->kind == FRAME_ITEM    ? row->item
				      : header->status == STATUS_OK ? row->reply
								    : NULL;
	void *object = NULL;
	int r = decode(schema, body, false, &object, err);
	if (r == 0 && header->kind == FRAME_REPLY)
		end_request(rpc, open, status_to_code(header->status), header->message, object);
	else if (r == 0 && object && open->request.on_item)
		open->request.on_item(open->request.data, object);
	schema_free(schema, object);
	return r;
}

static int receive_hello(struct rpc *rpc, const struct frame_header *hello, struct error *err)
{
	if (hello->kind != FRAME_HELLO)
		return error_set(err, -EINVAL, "expected a hello");
	if (hello->version < OLDEST_PROTOCOL_VERSION || hello->oldest_version > PROTOCOL_VERSION)
		return error_set(err, -EPROTONOSUPPORT,
				 "one side speaks protocol versions %u to %u and the other %d to %d; upgrade the older",
				 hello->oldest_version, hello->version, OLDEST_PROTOCOL_VERSION, PROTOCOL_VERSION);
	rpc->peer_address = hello->address ? xstrdup(hello->address) : NULL;
	rpc->peer_release = release_of_hello(hello->cluster_version, hello->release);
	rpc->ready = true;
	/* A node's session replaces this deadline with its own. */
	stream_set_deadline(rpc->stream, rpc->peer.role & (ROLE_JOINER | ROLE_WORKER) ? JOIN_MS : 0);
	int r = rpc->events->on_ready ? rpc->events->on_ready(rpc->owner, rpc, err) : 0;
	if (r == 0 && !rpc->dialled)
		send_hello(rpc, NULL);
	return r;
}

static int receive_frame(struct rpc *rpc, const struct frame_header *header, struct bytes body, struct error *err)
{
	if (header->kind == FRAME_REFUSAL) {
		stream_close(rpc->stream, status_to_code(MAX(header->status, STATUS_FAILED)),
			     text_or(header->message, "it refused us"));
		return 0;
	}
	if (!rpc->ready)
		return receive_hello(rpc, header, err);
	if (header->kind == FRAME_ITEM || header->kind == FRAME_REPLY)
		return receive_answer(rpc, header, body, err);
	if (header->kind != FRAME_REQUEST)
		return 0;
	int r = check_room_for_call(rpc, err);
	if (r == 0)
		receive_request(rpc, header, body);
	return r;
}

/* Handles the whole frames at the start of `input`, and returns their size. */
static size_t receive_frames(struct rpc *rpc, struct bytes input)
{
	size_t used = 0;
	while (!stream_is_closing(rpc->stream)) {
		size_t limit = rpc->ready && rpc->peer.role != ROLE_JOINER ? LARGEST_FRAME : LARGEST_UNTRUSTED_FRAME;
		SCOPED(frame_header, header);
		struct bytes body;
		struct error err;
		ssize_t size =
			frame_read((struct bytes){ input.data + used, input.size - used }, limit, &header, &body, &err);
		if (size == 0)
			break;
		int r = size < 0 ? (int)size : receive_frame(rpc, &header, body, &err);
		if (r < 0)
			rpc_refuse(rpc, r, err.message);
		else
			used += (size_t)size;
	}
	return used;
}

static void on_data(void *owner, struct bytes data)
{
	struct rpc *rpc = owner;
	if (rpc->input.size == 0) {
		size_t used = receive_frames(rpc, data);
		if (used < data.size)
			buffer_add(&rpc->input, data.data + used, data.size - used);
		return;
	}
	buffer_add(&rpc->input, data.data, data.size);
	size_t used = receive_frames(rpc, buffer_view(&rpc->input));
	if (used == rpc->input.size)
		buffer_clear(&rpc->input);
	else
		buffer_drop_front(&rpc->input, used);
}

static void on_open(void *owner, const struct principal *peer)
{
	struct rpc *rpc = owner;
	rpc->peer = *peer;
}

static void on_close(void *owner, int code, const char *reason)
{
	struct rpc *rpc = owner;
	struct rpc_call *call;
	DL_FOREACH(rpc->calls, call)
		call->rpc = NULL;
	while (rpc->requests)
		end_request(rpc, rpc->requests, code, reason, NULL);
	rpc->events->on_close(rpc->owner, rpc, code, reason);
	buffer_clear(&rpc->input);
	free(rpc->peer_address);
	free(rpc);
}

static struct rpc *rpc_new(uv_loop_t *loop, bool dialled, const struct rpc_events *events, void *owner)
{
	static const struct stream_events stream_events = { on_open, on_data, on_close };
	struct rpc *rpc = NEW(struct rpc);
	*rpc = (struct rpc){
		.stream = stream_new(loop, &stream_events, rpc), .events = events, .owner = owner, .dialled = dialled
	};
	return rpc;
}

struct rpc *rpc_dial(uv_loop_t *loop, const char *address, const struct tls *tls, const char *own_address,
		     const struct rpc_events *events, void *owner)
{
	struct rpc *rpc = rpc_new(loop, true, events, owner);
	stream_set_deadline(rpc->stream, DIAL_MS);
	stream_dial(rpc->stream, address, tls);
	send_hello(rpc, own_address);
	return rpc;
}

struct rpc *rpc_over_unix(uv_loop_t *loop, int fd, const struct rpc_events *events, void *owner)
{
	struct rpc *rpc = rpc_new(loop, true, events, owner);
	stream_adopt_unix(rpc->stream, fd);
	send_hello(rpc, NULL);
	return rpc;
}

struct rpc *rpc_accept(uv_stream_t *listener, const struct tls *tls, const struct rpc_events *events, void *owner)
{
	struct rpc *rpc = rpc_new(listener->loop, false, events, owner);
	stream_set_deadline(rpc->stream, HELLO_MS);
	stream_accept(rpc->stream, listener, tls);
	rpc->source = stream_source(rpc->stream);
	return rpc;
}

void rpc_request(struct rpc *rpc, const struct request *request)
{
	struct open_request *open = NEW(struct open_request);
	*open = (struct open_request){ .id = ++rpc->last_request, .request = *request };
	TABLE_ADD_ID(rpc->requests, id, open);
	struct frame_header header = { .kind = FRAME_REQUEST,
				       .call = open->id,
				       .method = request->method,
				       .once = request->once,
				       .timeout_ms = request->timeout_ms,
				       .stale = request->stale };
	send_frame(rpc, &header, method_find(request->method)->request, request->body);
}

void rpc_notify(struct rpc *rpc, enum method method, const void *body)
{
	send_frame(rpc, &(struct frame_header){ .kind = FRAME_REQUEST, .method = method }, method_find(method)->request,
		   body);
}

bool rpc_is_ready(const struct rpc *rpc)
{
	return rpc && rpc->ready && !stream_is_closing(rpc->stream);
}

const struct principal *rpc_peer(const struct rpc *rpc)
{
	return &rpc->peer;
}

const struct release *rpc_peer_release(const struct rpc *rpc)
{
	return &rpc->peer_release;
}

const char *rpc_peer_address(const struct rpc *rpc)
{
	return rpc->peer_address;
}

const struct call_source *rpc_source(const struct rpc *rpc)
{
	return &rpc->source;
}

struct stream *rpc_stream(struct rpc *rpc)
{
	return rpc->stream;
}

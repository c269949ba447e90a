/*
 * Small writes from persistent connections, each of which waits for one reply before it asks again. Client N counts
 * up the label PREFIX-N of a node. Prints, as JSON, how far each one came, the time, and the median latency.
 */
#include <stdio.h>

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/messages/changes.h"
#include "proto/wire/address.h"
#include "proto/wire/rpc.h"

enum { MOST_CLIENTS = 1000, FIRST_NODE_ARGUMENT = 5 };

struct run {
	uint64_t until_ns;
	ARRAY(uint64_t) latencies_ns;
	uint32_t writing;
};

struct writer {
	struct run *run;
	struct rpc *rpc;
	char *node, *key;
	uint32_t written;
	uint64_t asked_ns;
};

static _Noreturn void fail(const char *message)
{
	fprintf(stderr, "writes: %s\n", message);
	exit(1);
}

static void write_next(struct writer *writer);

static void on_reply(void *data, int code, const char *message, void *reply)
{
	struct writer *writer = data;
	const struct outcome *outcome = reply;
	if (code < 0)
		fail(message);
	if (outcome->changes.count != 1 || outcome->changes.items[0].action != ACTION_UPDATED)
		fail("a write changed nothing");
	uint64_t now_ns = uv_hrtime();
	ARRAY_PUSH(&writer->run->latencies_ns, now_ns - writer->asked_ns);
	writer->written++;
	if (now_ns < writer->run->until_ns)
		write_next(writer);
	else
		writer->run->writing--;
}

static void write_next(struct writer *writer)
{
	AUTO_FREE char *value = xasprintf("%u", writer->written + 1);
	struct node_update update = { writer->node };
	labels_set(&update.add_labels, writer->key, value);
	writer->asked_ns = uv_hrtime();
	rpc_request(writer->rpc, &(struct request){ .method = METHOD_NODE_UPDATE,
						    .body = &update,
						    .once = id_random(),
						    .timeout_ms = LEADER_SEARCH_MS,
						    .on_reply = on_reply,
						    .data = writer });
	labels_clear(&update.add_labels);
}

static void on_close(void *owner, struct rpc *rpc, int code, const char *reason)
{
	fail(reason);
}

static struct rpc *connect_to(const char *path)
{
	static const struct rpc_events events = { .on_close = on_close };
	struct error err;
	int fd = unix_socket_connect(path, &err);
	if (fd < 0)
		fail(err.message);
	return rpc_over_unix(uv_default_loop(), fd, &events, NULL);
}

static int compare_times(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
	static struct writer writers[MOST_CLIENTS];
	static struct run run;
	uint32_t clients;
	uint64_t duration_ms;
	struct error err;
	if (argc <= FIRST_NODE_ARGUMENT)
		fail("expected SOCKET CLIENTS DURATION PREFIX NODE...");
	if (count_parse(argv[2], 1, MOST_CLIENTS, &clients, &err) < 0 ||
	    duration_parse(argv[3], &duration_ms, &err) < 0)
		fail(err.message);
	for (uint32_t i = 0; i < clients; i++)
		writers[i] =
			(struct writer){ .run = &run,
					 .rpc = connect_to(argv[1]),
					 .node = argv[FIRST_NODE_ARGUMENT + i % (uint32_t)(argc - FIRST_NODE_ARGUMENT)],
					 .key = xasprintf("%s-%u", argv[4], i) };

	uint64_t start_ns = uv_hrtime();
	run.until_ns = start_ns + duration_ms * 1000000;
	for (; run.writing < clients; run.writing++)
		write_next(&writers[run.writing]);
	while (run.writing > 0)
		uv_run(uv_default_loop(), UV_RUN_ONCE);
	uint64_t taken_ns = uv_hrtime() - start_ns;

	qsort(run.latencies_ns.items, run.latencies_ns.count, sizeof(uint64_t), compare_times);
	uint64_t median_ns = run.latencies_ns.items[run.latencies_ns.count / 2];
	printf("{\"seconds\": %.6f, \"median_s\": %.9f, \"counts\": [", (double)taken_ns / 1e9,
	       (double)median_ns / 1e9);
	for (uint32_t i = 0; i < clients; i++)
		printf("%s%u", i > 0 ? ", " : "", writers[i].written);
	puts("]}");
	return 0;
}

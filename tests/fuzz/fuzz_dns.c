/* What the name server reads: tasks' queries, other servers' replies, the agent's endpoints, and resolv.conf. */
#include <ldns/ldns.h>

#include "agent/net/dns/answers.h"
#include "agent/net/dns/etc_files.h"
#include "agent/net/dns/streams.h"
#include "proto/base/text.h"
#include "tests/fuzz/fuzz.h"

#define FIRST_ADDRESS UINT32_C(0x0ac00001)
/* There are more replicas than fit in a UDP reply. */
enum { NETWORK = 7, REPLICAS = 80, ASKER = 1, LARGEST_UDP_REPLY = 1232 };

static struct endpoint endpoint_of(uint32_t task)
{
	static char *ours[] = { "a_db", "db" }, *theirs[] = { "b_db", "db" }, *own[] = { "a_db.1.x", "db-1" };
	bool is_ours = task < REPLICAS;
	return (struct endpoint){ .key = FIRST_ADDRESS + task,
				  .network = NETWORK,
				  .task = task,
				  .router = task % 3,
				  .serving = task > 1,
				  .is_virtual = task == 0,
				  .names = { is_ours ? ours : theirs, 2 },
				  .task_names = { own, task == ASKER ? 2 : 0 },
				  .stack = is_ours ? "a" : "b",
				  .network_name = "shared.net" };
}

static const struct asker *populate(struct name_table *table, uint32_t replicas)
{
	for (uint32_t task = 0; task <= REPLICAS; task++) {
		struct endpoint endpoint = endpoint_of(task);
		if (task < replicas || task == REPLICAS)
			name_table_put(table, &endpoint);
	}
	ARRAY_PUSH(&table->silent_routers, 2);
	struct task_attachment attachment = { NETWORK, FIRST_ADDRESS + ASKER, 22 };
	return name_table_add_asker(table, ASKER, &(struct task_network){ .attachments = { &attachment, 1 } });
}

/* Every reply must parse, fit its transport, and belong to its query. */
static void answer(struct bytes message, bool over_tcp)
{
	static struct name_table table;
	static const struct asker *asker;
	asker = asker ?: populate(&table, REPLICAS);
	struct query query = { message, asker, over_tcp, .may_forward = message.size % 2, .rotation = message.size };
	AUTO_BUFFER struct buffer reply = { 0 };
	enum query_outcome outcome = query_answer(&table, &query, &reply);
	if (outcome == QUERY_DROPPED)
		return;
	ldns_pkt *parsed;
	ldns_status status = ldns_wire2pkt(&parsed, reply.data, reply.size);
	assert(status == LDNS_STATUS_OK && reply_matches(buffer_view(&reply), message));
	assert(reply.size <= (over_tcp ? LARGEST_DNS_MESSAGE : LARGEST_UDP_REPLY));
	assert(outcome == QUERY_ANSWERED || (query.may_forward && reply_is_refusal(buffer_view(&reply))));
	ldns_pkt_free(parsed);
}

static void read_stream(struct bytes input)
{
	AUTO_BUFFER struct buffer stream = { 0 };
	buffer_add(&stream, input.data, input.size);
	for (struct bytes first; dns_stream_first(&stream, &first); dns_stream_drop_first(&stream, first))
		answer(first, true);
}

/* No endpoint of another stack may change what the asker's own `db` means. */
static void learn_endpoint(struct bytes input)
{
	SCOPED(endpoint, endpoint);
	struct error err;
	if (schema_unpack(&endpoint_schema, input, &endpoint, &err) < 0)
		return;
	struct name_table table = { 0 };
	const struct asker *asker = populate(&table, ASKER + 1);
	name_table_put(&table, &endpoint);
	AUTO_ARRAY id_array own = { 0 }, others = { 0 };
	name_table_resolve(&table, asker, "db", &own);
	if (endpoint.stack && !text_equal(endpoint.stack, "a") && endpoint.key != FIRST_ADDRESS)
		assert(own.count == 1 && own.items[0] == FIRST_ADDRESS);
	ARRAY_EACH(name, &endpoint.names)
		name_table_resolve(&table, asker, *name, &others);
	ARRAY_EACH(name, &endpoint.task_names)
		name_table_resolve(&table, asker, *name, &others);
	free(name_table_reverse(&table, asker, (uint32_t)endpoint.key));
	name_table_remove(&table, FIRST_ADDRESS);
	name_table_clear(&table);
	assert(!table.names);
}

/* Whatever the node's file says, a container on a network has our server and no other. */
static void read_resolv_conf(struct bytes input)
{
	AUTO_FREE char *text = fuzz_text(input);
	AUTO(resolvers_clear) struct resolvers node = { 0 }, inside = { 0 };
	resolvers_add_from_text(&node, text);
	struct networking settings = { .dns.count = 0 };
	free(resolv_conf_text(&settings, ON_HOST_NETWORK, &node));
	free(resolv_conf_text(&settings, ON_NO_NETWORK, &node));
	AUTO_FREE char *written = resolv_conf_text(&settings, ON_NETWORKS, &node);
	resolvers_add_from_text(&inside, written);
	assert(inside.server_names.count == 1 && text_equal(inside.server_names.items[0], "169.254.0.53"));
}

void fuzz_one(struct bytes input)
{
	answer(input, false);
	read_stream(input);
	if (reply_matches(input, input))
		reply_is_refusal(input);
	learn_endpoint(input);
	read_resolv_conf(input);
}

static void seed_query(const char *name, ldns_rr_type type, uint16_t udp_size)
{
	ldns_pkt *query = ldns_pkt_query_new(ldns_dname_new_frm_str(name), type, LDNS_RR_CLASS_IN, LDNS_RD);
	ldns_pkt_set_edns_udp_size(query, udp_size);
	AUTO(bytes_clear) struct bytes wire = { 0 };
	ldns_pkt2wire(&wire.data, query, &wire.size);
	ldns_pkt_free(query);
	fuzz_seed(wire);
	AUTO_BUFFER struct buffer stream = { 0 };
	dns_stream_add(&stream, wire);
	dns_stream_add(&stream, wire);
	fuzz_seed(buffer_view(&stream));
}

void fuzz_begin(void)
{
	const char *names[] = { "db", "tasks.db", "tasks.b_db.shared.net", "db-1", "a_db.1.x", "www.example" };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		seed_query(names[i], LDNS_RR_TYPE_A, 0);
		seed_query(names[i], LDNS_RR_TYPE_ANY, 4096);
	}
	seed_query("2.0.192.10.in-addr.arpa", LDNS_RR_TYPE_PTR, 0);
	seed_query("53.0.254.169.in-addr.arpa", LDNS_RR_TYPE_PTR, 0);
	for (uint32_t task = 0; task <= REPLICAS; task = task == ASKER ? REPLICAS : task + 1) {
		struct endpoint endpoint = endpoint_of(task);
		AUTO_BUFFER struct buffer packed = { 0 };
		schema_pack(&endpoint_schema, &endpoint, &packed);
		fuzz_seed(buffer_view(&packed));
	}
	fuzz_seed_text("nameserver 127.0.0.53\nnameserver fe80::1%1\nsearch a.example . # b\noptions ndots:2 edns0\n"
		       "sortlist 10.0.0.0\n");
}

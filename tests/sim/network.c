/* Links keep their order. Between managers they may lose any stretch; an agent's connection delays, or breaks. */
#include "tests/sim/sim.h"

enum { HICCUP_MS = 400, HICCUP_ONE_IN = 100 };

void network_send(struct sim *sim, size_t from, size_t to, enum packet_kind kind, uint64_t connection,
		  struct bytes bytes)
{
	struct wires *network = &sim->network;
	if (from < SERVERS && sim->servers[from].has_failed)
		return;
	uint64_t latency_ms = network->latency_ms[from] + network->latency_ms[to];
	bool hiccups = latency_ms > 0 && sim_below(sim, HICCUP_ONE_IN) == 0;
	struct packet *packet = NEW(struct packet);
	*packet = (struct packet){ .kind = kind,
				   .connection = connection,
				   .bytes = bytes_copy(bytes),
				   .from = from,
				   .due_ms = sim->now_ms + 1 + sim_below(sim, hiccups ? HICCUP_MS : latency_ms + 1) };
	DL_APPEND(network->links[to][from], packet);
	network->first_due_ms[to] = MIN(network->first_due_ms[to], packet->due_ms);
}

void network_send_object(struct sim *sim, size_t from, size_t to, enum packet_kind kind, uint64_t connection,
			 const struct schema *schema, const void *object)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(schema, object, &packed);
	network_send(sim, from, to, kind, connection, buffer_view(&packed));
}

void packet_free(struct packet **packet)
{
	if (*packet)
		bytes_clear(&(*packet)->bytes);
	free(TAKE(*packet));
}

void packet_unpack(const struct packet *packet, const struct schema *schema, void *ret)
{
	struct error err;
	int r = schema_unpack(schema, packet->bytes, ret, &err);
	assert(r == 0);
}

static struct packet *take_first(struct packet **link)
{
	struct packet *packet = *link;
	DL_DELETE(*link, packet);
	return packet;
}

void network_lose(struct sim *sim, size_t from, size_t to)
{
	while (sim->network.links[to][from])
		packet_free(&(struct packet *){ take_first(&sim->network.links[to][from]) });
}

void network_reset(struct sim *sim, size_t from, size_t to)
{
	network_lose(sim, from, to);
	if (from != to)
		network_send(sim, from, to, PACKET_HANG_UP, 0, (struct bytes){ 0 });
}

struct packet *network_receive(struct sim *sim, size_t host)
{
	struct wires *network = &sim->network;
	if (sim->now_ms < network->first_due_ms[host])
		return NULL;
	uint64_t first_due_ms = NEVER;
	struct packet **first = NULL;
	for (size_t from = 0; from < HOSTS; from++) {
		struct packet **link = &network->links[host][from];
		if (network->cut[host][from] && network->cuts_lose && from < SERVERS && host < SERVERS)
			network_lose(sim, from, host);
		if (*link && !network->cut[host][from] && (*link)->due_ms < first_due_ms) {
			first_due_ms = (*link)->due_ms;
			first = link;
		}
	}
	network->first_due_ms[host] = first_due_ms;
	return first && first_due_ms <= sim->now_ms ? take_first(first) : NULL;
}

void network_heal(struct sim *sim)
{
	memset(sim->network.cut, 0, sizeof(sim->network.cut));
	memset(sim->network.first_due_ms, 0, sizeof(sim->network.first_due_ms));
}

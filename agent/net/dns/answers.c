#include "agent/net/dns/answers.h"

#include <arpa/inet.h>
#include <byteswap.h>
#include <ldns/ldns.h>

#include "proto/base/text.h"

#define REVERSE_SUFFIX ".in-addr.arpa"
enum { PLAIN_UDP_SIZE = 512, LARGEST_UDP_SIZE = 1232 };
/* The size of a compressed A record, and that of the header, the question's type and class, and an OPT record. */
enum { ANSWER_SIZE = 16, FIXED_SIZE = DNS_HEADER_SIZE + 4 + 11 };

static void packet_free(ldns_pkt **packet)
{
	ldns_pkt_free(*packet);
}

static const ldns_rr *question_of(const ldns_pkt *packet)
{
	return ldns_rr_list_rr(ldns_pkt_question(packet), 0);
}

static ldns_pkt *reply_to(const ldns_pkt *query)
{
	ldns_pkt *reply = must_have(ldns_pkt_new());
	ldns_pkt_set_id(reply, ldns_pkt_id(query));
	ldns_pkt_set_qr(reply, true);
	ldns_pkt_set_rd(reply, ldns_pkt_rd(query));
	ldns_pkt_set_ra(reply, true);
	ldns_pkt_push_rr(reply, LDNS_SECTION_QUESTION, must_have(ldns_rr_clone(question_of(query))));
	if (ldns_pkt_edns(query))
		ldns_pkt_set_edns_udp_size(reply, LARGEST_UDP_SIZE);
	return reply;
}

static bool asks_for(const ldns_pkt *reply, ldns_rr_type type)
{
	ldns_rr_type asked = ldns_rr_get_type(question_of(reply));
	return asked == type || asked == LDNS_RR_TYPE_ANY;
}

/* Takes ownership of `value`. */
static void add_answer(ldns_pkt *reply, ldns_rr_type type, ldns_rdf *value)
{
	ldns_rr *answer = must_have(ldns_rr_new());
	ldns_rr_set_owner(answer, must_have(ldns_rdf_clone(ldns_rr_owner(question_of(reply)))));
	ldns_rr_set_type(answer, type);
	ldns_rr_set_ttl(answer, NAME_TTL_S);
	ldns_rr_push_rdf(answer, value);
	ldns_pkt_push_rr(reply, LDNS_SECTION_ANSWER, answer);
}

static void answer_addresses(const id_array *addresses, size_t room, size_t rotation, ldns_pkt *reply)
{
	size_t count = addresses->count;
	ldns_pkt_set_aa(reply, true);
	if (count == 0)
		ldns_pkt_set_rcode(reply, LDNS_RCODE_NXDOMAIN);
	if (!asks_for(reply, LDNS_RR_TYPE_A))
		return;
	size_t most = (room - FIXED_SIZE - ldns_rdf_size(ldns_rr_owner(question_of(reply)))) / ANSWER_SIZE;
	ldns_pkt_set_tc(reply, count > most && room < LARGEST_DNS_MESSAGE);
	for (size_t i = 0; i < MIN(count, most); i++) {
		uint32_t address = (uint32_t)addresses->items[(rotation + i) % count];
		add_answer(reply, LDNS_RR_TYPE_A, must_have(ldns_native2rdf_int32(LDNS_RDF_TYPE_A, address)));
	}
}

static bool reverse_name_parse(const char *name, uint32_t *ret)
{
	size_t length = strlen(name) - MIN(strlen(name), strlen(REVERSE_SUFFIX));
	if (strcasecmp(name + length, REVERSE_SUFFIX) != 0)
		return false;
	AUTO_FREE char *backwards = xstrndup(name, length);
	if (!ipv4_parse(backwards, ret))
		return false;
	*ret = bswap_32(*ret);
	return true;
}

/* Tasks also see the addresses of routers and of this server, about which no server outside knows anything. */
static bool is_our_address(const struct asker *asker, uint32_t address)
{
	struct subnet one = { address, 32 }, link_local = { 0xa9fe0000, 16 };
	return attachments_cover(&asker->network, address) || address == LOOPBACK_DNS_ADDRESS ||
	       subnets_overlap(ROUTER_SUBNET, one) || subnets_overlap(link_local, one);
}

static void answer_reverse(const struct name_table *table, const struct asker *asker, uint32_t address, ldns_pkt *reply)
{
	AUTO_FREE char *name = name_table_reverse(table, asker, address);
	ldns_rdf *value = name ? ldns_dname_new_frm_str(name) : NULL;
	ldns_pkt_set_aa(reply, true);
	if (!value)
		ldns_pkt_set_rcode(reply, LDNS_RCODE_NXDOMAIN);
	else if (asks_for(reply, LDNS_RR_TYPE_PTR))
		add_answer(reply, LDNS_RR_TYPE_PTR, value);
	else
		ldns_rdf_deep_free(value);
}

static enum query_outcome fill_reply(const struct name_table *table, const struct query *query, const char *name,
				     size_t room, ldns_pkt *reply)
{
	uint32_t address;
	if (reverse_name_parse(name, &address) && is_our_address(query->asker, address)) {
		answer_reverse(table, query->asker, address, reply);
		return QUERY_ANSWERED;
	}
	AUTO_ARRAY id_array addresses = { 0 };
	enum name_verdict verdict = name_table_resolve(table, query->asker, name, &addresses);
	bool forwards = verdict == NAME_IS_OUTSIDE && query->may_forward;
	if (verdict == NAME_IS_OURS)
		answer_addresses(&addresses, room, query->rotation, reply);
	else
		ldns_pkt_set_rcode(reply, forwards || verdict == NAME_IS_UNDECIDED ? LDNS_RCODE_SERVFAIL
										   : LDNS_RCODE_NXDOMAIN);
	return forwards ? QUERY_FORWARDED : QUERY_ANSWERED;
}

enum query_outcome query_answer(const struct name_table *table, const struct query *query, struct buffer *reply)
{
	AUTO(packet_free) ldns_pkt *asked = NULL;
	if (query->message.size > LARGEST_QUERY ||
	    ldns_wire2pkt(&asked, query->message.data, query->message.size) != LDNS_STATUS_OK || ldns_pkt_qr(asked) ||
	    ldns_pkt_get_opcode(asked) != LDNS_PACKET_QUERY || ldns_rr_list_rr_count(ldns_pkt_question(asked)) != 1)
		return QUERY_DROPPED;
	AUTO_FREE char *name = ldns_rdf2str(ldns_rr_owner(question_of(asked)));
	if (text_is_empty(name))
		return QUERY_DROPPED;
	name[strlen(name) - 1] = '\0'; /* drop the final dot */

	AUTO(packet_free) ldns_pkt *answer = reply_to(asked);
	size_t udp_room = MIN(MAX(ldns_pkt_edns_udp_size(asked), PLAIN_UDP_SIZE), LARGEST_UDP_SIZE);
	enum query_outcome outcome =
		fill_reply(table, query, name, query->over_tcp ? LARGEST_DNS_MESSAGE : udp_room, answer);
	AUTO_FREE uint8_t *wire = NULL;
	size_t size;
	if (ldns_pkt2wire(&wire, answer, &size) != LDNS_STATUS_OK)
		return QUERY_DROPPED;
	buffer_add(reply, wire, size);
	return outcome;
}

bool reply_matches(struct bytes reply, struct bytes query)
{
	return reply.size >= DNS_HEADER_SIZE && memcmp(reply.data, query.data, sizeof(uint16_t)) == 0 &&
	       LDNS_QR_WIRE(reply.data);
}

bool reply_is_refusal(struct bytes reply)
{
	int code = LDNS_RCODE_WIRE(reply.data);
	return code == LDNS_RCODE_SERVFAIL || code == LDNS_RCODE_REFUSED || code == LDNS_RCODE_NOTIMPL;
}

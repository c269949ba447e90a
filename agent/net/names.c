#include "agent/net/names.h"

#include <arpa/inet.h>
#include <ldns/ldns.h>

#include "agent/net/layout.h"
#include "proto/base/text.h"

enum { PLAIN_UDP_SIZE = 512, LARGEST_UDP_SIZE = 1232, LARGEST_TCP_SIZE = 65535 };
/* The size of a compressed A record, and that of the header, the question's type and class, and an OPT record. */
enum { ANSWER_SIZE = 16, FIXED_SIZE = 12 + 4 + 11 };

static void packet_free(ldns_pkt **packet)
{
	ldns_pkt_free(*packet);
}

static ldns_pkt *reply_to(const ldns_pkt *query, const ldns_rr *question)
{
	ldns_pkt *reply = must_have(ldns_pkt_new());
	ldns_pkt_set_id(reply, ldns_pkt_id(query));
	ldns_pkt_set_qr(reply, true);
	ldns_pkt_set_rd(reply, ldns_pkt_rd(query));
	ldns_pkt_set_ra(reply, true);
	ldns_pkt_push_rr(reply, LDNS_SECTION_QUESTION, must_have(ldns_rr_clone(question)));
	if (ldns_pkt_edns(query))
		ldns_pkt_set_edns_udp_size(reply, LARGEST_UDP_SIZE);
	return reply;
}

static void add_answer(ldns_pkt *reply, const ldns_rr *question, uint32_t address)
{
	ldns_rr *answer = must_have(ldns_rr_new());
	ldns_rr_set_owner(answer, must_have(ldns_rdf_clone(ldns_rr_owner(question))));
	ldns_rr_set_type(answer, LDNS_RR_TYPE_A);
	ldns_rr_set_ttl(answer, NAME_TTL_S);
	ldns_rr_push_rdf(answer, must_have(ldns_native2rdf_int32(LDNS_RDF_TYPE_A, address)));
	ldns_pkt_push_rr(reply, LDNS_SECTION_ANSWER, answer);
}

/* Looks a name up on the asker's networks. The answer comes from one of them, so no task is listed twice. */
static const struct known_name *look_up(const struct name_index *index, const struct member *asker, const char *name)
{
	const struct known_name *found = NULL;
	ARRAY_EACH(attachment, &asker->network.attachments) {
		const struct known_name *known = name_index_find(index, attachment->network, name);
		if (!known && strncasecmp(name, "tasks.", strlen("tasks.")) == 0)
			known = name_index_find(index, attachment->network, name + strlen("tasks."));
		if (known && (!found || found->serving.count == 0))
			found = known;
	}
	return found;
}

static void answer_ours(const struct known_name *known, const ldns_rr *question, size_t room, size_t rotation,
			ldns_pkt *reply)
{
	size_t count = known->serving.count;
	ldns_pkt_set_aa(reply, true);
	if (count == 0)
		ldns_pkt_set_rcode(reply, LDNS_RCODE_NXDOMAIN);
	if (ldns_rr_get_type(question) != LDNS_RR_TYPE_A && ldns_rr_get_type(question) != LDNS_RR_TYPE_ANY)
		return;
	size_t most = (room - FIXED_SIZE - ldns_rdf_size(ldns_rr_owner(question))) / ANSWER_SIZE;
	ldns_pkt_set_tc(reply, count > most && room < LARGEST_TCP_SIZE);
	for (size_t i = 0; i < MIN(count, most); i++)
		add_answer(reply, question, (uint32_t)known->serving.items[(rotation + i) % count]);
}

enum query_outcome names_answer(const struct name_index *index, const struct member *asker, struct bytes query,
				bool over_tcp, size_t rotation, struct buffer *reply)
{
	AUTO(packet_free) ldns_pkt *asked = NULL;
	if (ldns_wire2pkt(&asked, query.data, query.size) != LDNS_STATUS_OK || ldns_pkt_qr(asked) ||
	    ldns_pkt_get_opcode(asked) != LDNS_PACKET_QUERY || ldns_rr_list_rr_count(ldns_pkt_question(asked)) != 1)
		return QUERY_DROPPED;
	const ldns_rr *question = ldns_rr_list_rr(ldns_pkt_question(asked), 0);
	AUTO_FREE char *name = ldns_rdf2str(ldns_rr_owner(question));
	if (text_is_empty(name))
		return QUERY_DROPPED;
	name[strlen(name) - 1] = '\0'; /* drop the final dot */

	AUTO(packet_free) ldns_pkt *answer = reply_to(asked, question);
	const struct known_name *known = look_up(index, asker, name);
	/* Do not forward for a task that is only on internal networks, or DNS would give it a way out. */
	bool forwards = !known && !member_main_attachment(asker)->internal;
	size_t udp_room = MIN(MAX(ldns_pkt_edns_udp_size(asked), PLAIN_UDP_SIZE), LARGEST_UDP_SIZE);
	if (known)
		answer_ours(known, question, over_tcp ? LARGEST_TCP_SIZE : udp_room, rotation, answer);
	else
		ldns_pkt_set_rcode(answer, forwards ? LDNS_RCODE_SERVFAIL : LDNS_RCODE_NXDOMAIN);
	AUTO_FREE uint8_t *wire = NULL;
	size_t size;
	if (ldns_pkt2wire(&wire, answer, &size) != LDNS_STATUS_OK)
		return QUERY_DROPPED;
	buffer_add(reply, wire, size);
	return forwards ? QUERY_FORWARDED : QUERY_ANSWERED;
}

bool names_is_refusal(struct bytes reply)
{
	int code = LDNS_RCODE_WIRE(reply.data);
	return code == LDNS_RCODE_SERVFAIL || code == LDNS_RCODE_REFUSED || code == LDNS_RCODE_NOTIMPL;
}

char *names_resolv_conf(const struct task_network *network, const string_array *host_search)
{
	const struct networking *options = &network->options;
	const string_array *search = options->dns_search.count > 0 ? &options->dns_search : host_search;
	struct buffer out = { 0 };
	buffer_printf(&out, "nameserver %s\n", ipv4_text(GATEWAY_ADDRESS).text);
	ARRAY_EACH(domain, search)
		buffer_printf(&out, "%s %s", domain == search->items ? "search" : "", *domain);
	/*
	 * With ndots:0 a service's name is tried before any search domain. The service's own options can override it.
	 */
	buffer_printf(&out, "%soptions ndots:0", search->count > 0 ? "\n" : "");
	ARRAY_EACH(option, &options->dns_options)
		buffer_printf(&out, " %s", *option);
	buffer_add_text(&out, "\n");
	return buffer_take_text(&out);
}

char *names_hosts(const struct member *member, const char *hostname, uint32_t host_address)
{
	struct buffer out = { 0 };
	buffer_add_text(&out, "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n");
	ARRAY_EACH(host, &member->network.options.extra_hosts) {
		const char *equals = strchrnul(*host, '='), *address = equals + (*equals != '\0');
		buffer_printf(&out, "%s\t%.*s\n",
			      text_equal(address, "host-gateway") ? ipv4_text(host_address).text : address,
			      (int)(equals - *host), *host);
	}
	const struct task_attachment *attachment = member_main_attachment(member);
	if (!text_is_empty(hostname))
		buffer_printf(&out, "%s\t%s\n", ipv4_text(attachment ? attachment->address : INADDR_LOOPBACK).text,
			      hostname);
	return buffer_take_text(&out);
}

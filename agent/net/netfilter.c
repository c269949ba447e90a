#include "agent/net/netfilter.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <unistd.h>

#include "agent/base/programs.h"
#include "agent/net/namespace.h"
#include "agent/net/netfilter_link.h"
#include "agent/net/rules.h"
#include "proto/base/log.h"

/* A longer script gets more time. */
enum { SCRIPT_BYTES_PER_MS = 50 };

int nft_timeout_ms = 10000;

int nft_run(int namespace, const char *script, struct error *err)
{
	INSIDE(namespace);
	struct bytes input = { (uint8_t *)script, strlen(script) };
	int r = program_run_within(nft_timeout_ms + (int)(input.size / SCRIPT_BYTES_PER_MS),
				   (const char *[]){ "nft", "-f", "/proc/self/fd/0", NULL }, input, NULL, err);
	return r == -EIO ? error_prefix(err, r, "nft refused our rules") : r;
}

bool nft_has_table(int namespace, const char *name)
{
	AUTO(netfilter_close) struct mnl_socket *socket = netfilter_open(namespace);
	_Alignas(struct nlmsghdr) char storage[NETFILTER_REQUEST_SIZE] = { 0 };
	struct nlmsghdr *message = netfilter_begin(storage, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETTABLE, NLM_F_ACK);
	mnl_attr_put_strz(message, NFTA_TABLE_NAME, name);
	return netfilter_ask(socket, message, NULL, NULL);
}

/* It says yes if it cannot tell. */
static bool may_be_udp_target(int namespace, uint32_t address)
{
	AUTO(netfilter_close) struct mnl_socket *socket = netfilter_open(namespace);
	_Alignas(struct nlmsghdr) char storage[NETFILTER_REQUEST_SIZE] = { 0 };
	struct nlmsghdr *message = netfilter_begin(storage, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETSETELEM, NLM_F_ACK);
	mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_TABLE, ROUTER_TABLE_NAME);
	mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_SET, UDP_TARGETS);
	struct nlattr *elements = mnl_attr_nest_start(message, NFTA_SET_ELEM_LIST_ELEMENTS);
	struct nlattr *element = mnl_attr_nest_start(message, NFTA_LIST_ELEM);
	struct nlattr *key = mnl_attr_nest_start(message, NFTA_SET_ELEM_KEY);
	mnl_attr_put_u32(message, NFTA_DATA_VALUE, htonl(address));
	mnl_attr_nest_end(message, key);
	mnl_attr_nest_end(message, element);
	mnl_attr_nest_end(message, elements);
	return !socket || netfilter_ask(socket, message, NULL, NULL) || errno != ENOENT;
}

static int note_generation(const struct nlmsghdr *reply, void *generation)
{
	const struct nlattr *id = attribute_of(reply, NFTA_GEN_ID);
	*(uint32_t *)generation = id ? ntohl(mnl_attr_get_u32(id)) : 0;
	return MNL_CB_OK;
}

uint32_t nft_generation(int namespace)
{
	AUTO(netfilter_close) struct mnl_socket *socket = netfilter_open(namespace);
	_Alignas(struct nlmsghdr) char storage[NETFILTER_REQUEST_SIZE] = { 0 };
	uint32_t generation = 0;
	netfilter_ask(socket, netfilter_begin(storage, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETGEN, NLM_F_ACK),
		      note_generation, &generation);
	return generation;
}

/* Gives a thread a descriptor of its own. A failure is fatal, since -1 would stand for the host's namespace. */
static int copy_namespace(int namespace)
{
	int copy = namespace == HOST_NAMESPACE ? HOST_NAMESPACE : fcntl(namespace, F_DUPFD_CLOEXEC, 0);
	if (namespace != HOST_NAMESPACE && copy < 0)
		log_fatal("cannot hold a network namespace open: %s", strerror(errno));
	return copy;
}

static int run_script(void *data, struct error *err)
{
	struct nft_job *job = data;
	job->generation_before = nft_generation(job->namespace);
	int r = nft_run(job->namespace, job->script, err);
	job->generation_after = nft_generation(job->namespace);
	return r;
}

void nft_job_start(struct nft_job *job, uv_loop_t *loop, int namespace, char *script)
{
	assert(nft_job_is_idle(job));
	job->namespace = copy_namespace(namespace);
	job->script = script;
	job->background = background_start(loop, run_script, job);
}

bool nft_job_is_idle(const struct nft_job *job)
{
	return !job->background;
}

static int collect(struct nft_job *job, struct error *err)
{
	int r = background_finish(&job->background, err);
	close_pointed_to(&job->namespace);
	free(TAKE(job->script));
	return r;
}

int nft_job_finish(struct nft_job *job, struct error *err)
{
	if (nft_job_is_idle(job))
		return 0;
	return background_has_returned(job->background) ? collect(job, err) : -EINPROGRESS;
}

void nft_job_close(struct nft_job *job)
{
	if (!nft_job_is_idle(job))
		collect(job, &(struct error){ 0 });
}

struct purge {
	const id_array *addresses;
	struct mnl_socket *deleter; /* the other socket is busy with the dump */
};

static int forget_if_stale(const struct nlmsghdr *flow, void *data)
{
	const struct purge *purge = data;
	const struct nlattr *reply = attribute_of(flow, CTA_TUPLE_REPLY), *status = attribute_of(flow, CTA_STATUS);
	const struct nlattr *source = attribute_in(attribute_in(reply, CTA_TUPLE_IP), CTA_IP_V4_SRC);
	const struct nlattr *protocol = attribute_in(attribute_in(reply, CTA_TUPLE_PROTO), CTA_PROTO_NUM);
	if (!source || !protocol || !status || !id_set_has(purge->addresses, ntohl(mnl_attr_get_u32(source))))
		return MNL_CB_OK;
	if (mnl_attr_get_u8(protocol) != IPPROTO_UDP && ntohl(mnl_attr_get_u32(status)) & IPS_SEEN_REPLY)
		return MNL_CB_OK;
	conntrack_delete(purge->deleter, reply);
	return MNL_CB_OK;
}

/*
 * Deletes the tracked flows that these addresses answer, if they are UDP or have had no reply. A UDP flow has no end,
 * so it would otherwise go to an address that is gone for as long as its client kept sending, as would a repeated SYN.
 * It blocks for a walk of the kernel's whole table.
 */
static void conntrack_forget(int namespace, const id_array *sorted_addresses)
{
	AUTO(netfilter_close) struct mnl_socket *lister = netfilter_open(namespace);
	AUTO(netfilter_close) struct mnl_socket *deleter = netfilter_open(namespace);
	_Alignas(struct nlmsghdr) char storage[NETFILTER_REQUEST_SIZE] = { 0 };
	netfilter_ask(lister, netfilter_begin(storage, NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET, NLM_F_DUMP),
		      forget_if_stale, &(struct purge){ sorted_addresses, deleter });
}

static int walk(void *data, struct error *err)
{
	struct conntrack_job *job = data;
	ARRAY_EACH(address, &job->addresses_for_udp)
		if (job->addresses.count > 0 || may_be_udp_target(job->namespace, (uint32_t)*address))
			ARRAY_PUSH(&job->addresses, *address);
	id_array_make_set(&job->addresses);
	if (job->addresses.count > 0)
		conntrack_forget(job->namespace, &job->addresses);
	return 0;
}

static void collect_walk(struct conntrack_job *job)
{
	struct error err;
	if (background_finish(&job->background, &err) < 0)
		log_warning("cannot purge connection tracking: %s", err.message);
	close_pointed_to(&job->namespace);
	array_clear(&job->addresses);
	array_clear(&job->addresses_for_udp);
}

void conntrack_job_step(struct conntrack_job *job, uv_loop_t *loop, int namespace)
{
	if (job->background && background_has_returned(job->background))
		collect_walk(job);
	if (job->background || job->waiting.count + job->waiting_for_udp.count == 0)
		return;
	job->namespace = copy_namespace(namespace);
	job->addresses = job->waiting;
	job->addresses_for_udp = job->waiting_for_udp;
	job->waiting = job->waiting_for_udp = (id_array){ 0 };
	job->background = background_start(loop, walk, job);
}

void conntrack_job_close(struct conntrack_job *job)
{
	if (job->background)
		collect_walk(job);
	array_clear(&job->waiting);
	array_clear(&job->waiting_for_udp);
}

/*
 * Stands in for store/raft in the simulator, and gives a manager one of two builds of it, drawn anew at every start.
 * tools/make/raft.mk links both in, with a prefix on their symbols.
 */
#include "store/raft/consensus.h"

#include "proto/base/memory.h"

#define FUNCTIONS(EACH)                                                                                                \
	EACH(libraft_version)                                                                                          \
	EACH(bootstrap)                                                                                                \
	EACH(start)                                                                                                    \
	EACH(halt)                                                                                                     \
	EACH(free)                                                                                                     \
	EACH(tick)                                                                                                     \
	EACH(receive)                                                                                                  \
	EACH(peer_hung_up)                                                                                             \
	EACH(announce)                                                                                                 \
	EACH(status)                                                                                                   \
	EACH(member)                                                                                                   \
	EACH(short_of_space)                                                                                           \
	EACH(is_idle)                                                                                                  \
	EACH(propose)                                                                                                  \
	EACH(add)                                                                                                      \
	EACH(promote)                                                                                                  \
	EACH(readdress)                                                                                                \
	EACH(remove)                                                                                                   \
	EACH(transfer)

#define DECLARE(name) extern typeof(consensus_##name) canonical_consensus_##name, cowsql_consensus_##name;
FUNCTIONS(DECLARE)

struct consensus {
	bool is_cowsql;
	struct consensus *real;
};

/* Calls that function of the build that `consensus` belongs to. */
#define FORWARD(name, ...)                                                                                             \
	(consensus->is_cowsql ? cowsql_consensus_##name : canonical_consensus_##name)(consensus->real, ##__VA_ARGS__)

const char *consensus_libraft_version(void)
{
	assert(strcmp(canonical_consensus_libraft_version(), cowsql_consensus_libraft_version()) != 0);
	return "mixed";
}

int consensus_bootstrap(struct disk *disk, uint64_t id, const char *address, struct bytes first_entry,
			struct error *err)
{
	return canonical_consensus_bootstrap(disk, id, address, first_entry, err);
}

int consensus_start(const struct consensus_options *options, const struct consensus_host *host, struct consensus **ret,
		    struct error *err)
{
	struct consensus drawn = { .is_cowsql = options->seed % 2 == 0 };
	int r = (drawn.is_cowsql ? cowsql_consensus_start : canonical_consensus_start)(options, host, &drawn.real, err);
	if (r == 0)
		*ret = xmemdup(&drawn, sizeof(drawn));
	return r;
}

void consensus_free(struct consensus *consensus)
{
	if (consensus)
		FORWARD(free);
	free(consensus);
}

const struct member *consensus_member(const struct consensus_status *status, uint64_t id)
{
	return canonical_consensus_member(status, id);
}

void consensus_halt(struct consensus *consensus)
{
	FORWARD(halt);
}

void consensus_tick(struct consensus *consensus)
{
	FORWARD(tick);
}

int consensus_receive(struct consensus *consensus, uint64_t from, struct bytes message, struct error *err)
{
	return FORWARD(receive, from, message, err);
}

void consensus_peer_hung_up(struct consensus *consensus, uint64_t peer)
{
	FORWARD(peer_hung_up, peer);
}

void consensus_announce(struct consensus *consensus)
{
	FORWARD(announce);
}

struct consensus_status consensus_status(struct consensus *consensus)
{
	return FORWARD(status);
}

uint64_t consensus_short_of_space(struct consensus *consensus)
{
	return FORWARD(short_of_space);
}

bool consensus_is_idle(struct consensus *consensus)
{
	return FORWARD(is_idle);
}

void consensus_propose(struct consensus *consensus, struct bytes owned_entry)
{
	FORWARD(propose, owned_entry);
}

bool consensus_add(struct consensus *consensus, uint64_t id, const char *address)
{
	return FORWARD(add, id, address);
}

bool consensus_promote(struct consensus *consensus, uint64_t id)
{
	return FORWARD(promote, id);
}

bool consensus_readdress(struct consensus *consensus, const struct member *moved, size_t count)
{
	return FORWARD(readdress, moved, count);
}

bool consensus_remove(struct consensus *consensus, uint64_t id)
{
	return FORWARD(remove, id);
}

bool consensus_transfer(struct consensus *consensus, uint64_t id)
{
	return FORWARD(transfer, id);
}

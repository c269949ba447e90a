/* The status of Raft, and what the host can do as leader. Guard 14: no decision depends on libraft's callbacks. */
#include "proto/base/text.h"
#include "store/raft/private.h"

static bool leads(struct consensus *consensus)
{
	struct raft *raft = &consensus->raft;
	return raft_state(raft) == RAFT_LEADER && consensus->barrier_term == libraft_counters(raft).term &&
	       raft_last_applied(raft) >= consensus->barrier_index;
}

static enum manager_role role_from_raft(int role)
{
	return role == RAFT_VOTER ? MANAGER_VOTER : role == RAFT_STANDBY ? MANAGER_STANDBY : MANAGER_SPARE;
}

struct consensus_status consensus_status(struct consensus *consensus)
{
	struct raft *raft = &consensus->raft;
	struct libraft_counters counters = libraft_counters(raft);
	raft_id leader;
	const char *address;
	raft_leader(raft, &leader, &address);
	struct consensus_status status = {
		.term = counters.term,
		.leader = leader,
		.leads = leads(consensus),
		.commit_index = counters.commit_index,
		.applied_index = raft_last_applied(raft),
		.snapshot_index = counters.snapshot_index,
		.members_settled = !libraft_has_change_after(raft, raft_last_applied(raft)),
	};
	const struct raft_configuration *members = libraft_members(raft);
	for (const struct raft_server *server = members->servers;
	     status.member_count < MIN(members->n, COUNT_OF(status.members)); server++)
		status.members[status.member_count++] =
			(struct member){ server->id, server->address, role_from_raft(server->role) };
	return status;
}

const struct member *consensus_member(const struct consensus_status *status, uint64_t id)
{
	for (size_t i = 0; i < status->member_count; i++)
		if (status->members[i].id == id)
			return &status->members[i];
	return NULL;
}

/*
 * Guard 5: only one entry is in flight. We also stop proposing while a message is held, since it waits for the disk to
 * fall idle, and while our own disk is too far behind.
 */
bool consensus_is_idle(struct consensus *consensus)
{
	struct raft *raft = &consensus->raft;
	bool in_flight = raft_last_applied(raft) < raft_last_index(raft) && guard_is_on(consensus, GUARD_ONE_IN_FLIGHT);
	return leads(consensus) && !in_flight && !libraft_counters(raft).transferring && !consensus->inbox &&
	       !back_pressure_is_full(consensus);
}

static bool settle_after(struct consensus *consensus, int result)
{
	consensus_settle(consensus);
	return result == 0;
}

void consensus_propose(struct consensus *consensus, struct bytes owned_entry)
{
	assert(consensus_is_idle(consensus));
	struct raft_buffer entry = { owned_entry.data, owned_entry.size };
	bool accepted = settle_after(consensus, libraft_propose(&consensus->raft, &entry));
	assert(accepted);
}

void consensus_announce(struct consensus *consensus)
{
	struct raft *raft = &consensus->raft;
	uint64_t commit = libraft_counters(raft).commit_index;
	bool due = false;
	ARRAY_EACH(peer, &consensus->peers) {
		uint64_t news = MIN(commit, libraft_match_index(raft, peer->id));
		if (news > peer->commit_told && libraft_make_heartbeat_due(raft, peer->id)) {
			peer->commit_told = news; /* only one try, in case the peer cannot be reached */
			due = true;
		}
	}
	if (due)
		consensus_tick(consensus);
}

static bool may_change_members(struct consensus *consensus)
{
	return consensus_is_idle(consensus) && !libraft_counters(&consensus->raft).changing_members;
}

bool consensus_add(struct consensus *consensus, uint64_t id, const char *address)
{
	return may_change_members(consensus) && libraft_members(&consensus->raft)->n < 2 * MOST_MANAGERS &&
	       settle_after(consensus, raft_add(&consensus->raft, &consensus->change, id, address, NULL));
}

bool consensus_promote(struct consensus *consensus, uint64_t id)
{
	struct raft *raft = &consensus->raft;
	int role = libraft_role_of(raft, id);
	/*
	 * Guard 9: a standby becomes a voter only once it has seen its membership committed, and so cannot forget it.
	 */
	struct peer *peer = consensus_peer(consensus, id);
	if (!may_change_members(consensus) ||
	    !(role == RAFT_SPARE || (role == RAFT_STANDBY && peer->is_committed_standby)))
		return false;
	peer->is_committed_standby = false;
	return settle_after(consensus, raft_assign(raft, &consensus->change, id,
						   role == RAFT_SPARE ? RAFT_STANDBY : RAFT_VOTER, NULL));
}

static const char *address_after(const struct raft_server *server, const struct member *moved, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (moved[i].id == server->id)
			return moved[i].address;
	return server->address;
}

bool consensus_readdress(struct consensus *consensus, const struct member *moved, size_t count)
{
	struct raft *raft = &consensus->raft;
	uint64_t self = consensus->options.id;
	if (!may_change_members(consensus) || libraft_role_of(raft, self) != RAFT_VOTER ||
	    libraft_match_index(raft, self) != raft_last_index(raft))
		return false;
	const struct raft_configuration *members = libraft_members(raft);
	const struct raft_server *servers = members->servers;
	/* Refuse an address that appears twice, since such a configuration could not be decoded. */
	for (unsigned i = 0; i < members->n; i++)
		for (unsigned j = 0; j < i; j++)
			if (text_equal(address_after(&servers[i], moved, count),
				       address_after(&servers[j], moved, count)))
				return false;
	for (size_t i = 0; i < count; i++)
		libraft_set_address(raft, moved[i].id, moved[i].address);
	/*
	 * libraft cannot change an address. But promoting a server that has every entry appends the current
	 * configuration at once, so we demote ourselves in memory and have it promote us.
	 */
	libraft_set_own_role(raft, RAFT_STANDBY);
	bool appended = settle_after(consensus, raft_assign(raft, &consensus->change, self, RAFT_VOTER, NULL));
	assert(appended);
	return true;
}

bool consensus_remove(struct consensus *consensus, uint64_t id)
{
	/* Guard 12: a leader never removes itself, and must hand over first. */
	return may_change_members(consensus) && id != consensus->options.id &&
	       settle_after(consensus, raft_remove(&consensus->raft, &consensus->change, id, NULL));
}

/* Guard 12: transfer only to a voter that has stored every entry. libraft would send TimeoutNow too early. */
bool consensus_transfer(struct consensus *consensus, uint64_t id)
{
	struct raft *raft = &consensus->raft;
	const struct raft_configuration *members = libraft_members(raft);
	for (unsigned i = 0; i < members->n && may_change_members(consensus); i++) {
		const struct raft_server *server = &members->servers[i];
		if ((id == 0 || server->id == id) && server->id != consensus->options.id &&
		    server->role == RAFT_VOTER && libraft_match_index(raft, server->id) == raft_last_index(raft) &&
		    consensus->host.can_send(consensus->host.data, server->id))
			return settle_after(consensus, raft_transfer(raft, &consensus->transfer, server->id, NULL));
	}
	return false;
}

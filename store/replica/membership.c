#include "store/replica/membership.h"

#include "proto/base/text.h"

/* A restarted manager dials the others by Raft's own record, since its state may lack the last change. */
static bool follow_moves(struct consensus *consensus, const struct consensus_status *status, const struct state *state)
{
	AUTO_ARRAY ARRAY(struct member) moved = { 0 };
	ARRAY_EACH(manager, &state->managers) {
		const struct member *member = consensus_member(status, manager->id);
		if (member && !text_equal(member->address, manager->address))
			*ARRAY_ADD(&moved) = (struct member){ manager->id, manager->address };
	}
	return moved.count > 0 && consensus_readdress(consensus, moved.items, moved.count);
}

bool membership_step(struct consensus *consensus, const struct state *state)
{
	struct consensus_status status = consensus_status(consensus);
	/* Removals and moves come first: a newcomer may have the address that they free. */
	for (size_t i = 0; i < status.member_count; i++)
		if (!state_manager(state, status.members[i].id) && consensus_remove(consensus, status.members[i].id))
			return true;
	if (follow_moves(consensus, &status, state))
		return true;
	ARRAY_EACH(manager, &state->managers) {
		const struct member *member = consensus_member(&status, manager->id);
		if (member ? member->role != MANAGER_VOTER && consensus_promote(consensus, manager->id)
			   : consensus_add(consensus, manager->id, manager->address))
			return true;
	}
	return false;
}

bool membership_has_leavers(struct consensus *consensus, const struct state *state)
{
	struct consensus_status status = consensus_status(consensus);
	for (size_t i = 0; i < status.member_count; i++)
		if (!state_manager(state, status.members[i].id))
			return true;
	return false;
}

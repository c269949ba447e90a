#include "store/replica/membership.h"

bool membership_step(struct consensus *consensus, const struct state *state)
{
	struct consensus_status status = consensus_status(consensus);
	/* Removals come first: a newcomer may have a leaver's address. */
	for (size_t i = 0; i < status.member_count; i++)
		if (!state_manager(state, status.members[i].id) && consensus_remove(consensus, status.members[i].id))
			return true;
	ARRAY_EACH(manager, &state->managers) {
		const struct member *member = consensus_member(&status, manager->id);
		if (member ? member->role != MANAGER_VOTER && consensus_promote(consensus, manager->id)
			   : consensus_add(consensus, manager->id, manager->address))
			return true;
	}
	return false;
}

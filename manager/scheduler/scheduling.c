#include "manager/scheduler/scheduling.h"

#include "manager/scheduler/placer.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

/* A check is one test of one node against the rules. */
enum { DESIRES_A_ROUND = 4096, CHECKS_A_ROUND = 400000 };
/* The largest clusters get more, or each round would end before it had used the groupings that it made. */
enum { LEAST_CHECKS_A_NODE = 40 };
#define HOLDINGS_A_ROUND (3 * MIB)

bool scheduling_is_full(const struct scheduling *all)
{
	size_t most_checks = MAX(CHECKS_A_ROUND, LEAST_CHECKS_A_NODE * all->round.candidates.count);
	return all->plan->bindings.count >= plan_batch_size(all->round.state) ||
	       all->plan->desires.count >= DESIRES_A_ROUND ||
	       all->checks >= most_checks + CHECKS_A_BINDING * all->plan->bindings.count ||
	       all->holdings.size >= HOLDINGS_A_ROUND;
}

void scheduling_add_note(struct scheduling *all, struct task_note note, bool only_informs)
{
	if (only_informs && all->plan->notes.count >= NOTES_A_ROUND) {
		all->wake_ms = all->round.wall_ms;
		schema_clear(&task_note_schema, &note);
		return;
	}
	ARRAY_PUSH(&all->plan->notes, note);
}

bool scheduling_may_hold(const struct scheduling *all, const struct service_info *service)
{
	return all->hold_stage == HOLD_IS_OPEN && hold_is_allowed(&all->round, &service_profile(service)->spec);
}

char *scheduling_mention_hold(const struct scheduling *all, const struct service_info *service, char *message)
{
	const struct hold *hold = &all->sweep->hold;
	const struct profile *profile = service_profile(service);
	if (all->hold_stage == HOLD_IS_OPEN ||
	    (hold->service != service->service.id &&
	     (profile->spec.priority >= hold->priority || !hold_concerns(hold, all->round.state, profile))))
		return message;
	AUTO_FREE char *plain =
		text_shorten(message, LONGEST_TASK_MESSAGE - MIN(strlen(hold->words), LONGEST_TASK_MESSAGE / 2) - 2);
	return text_shorten(xasprintf("%s; %s", plain, hold->words), LONGEST_TASK_MESSAGE);
}

#include "manager/scheduler/sweep.h"

enum { RETRY_VISITS_A_ROUND = 200000 };

struct setback {
	uint64_t service;
	uint64_t sweep; /* that it was last tried in */
	UT_hash_handle hh;
};

void sweep_clear(struct sweep *sweep)
{
	TABLE_FREE(sweep->setbacks);
	*sweep = (struct sweep){ 0 };
}

void sweep_begin_round(struct sweep *sweep, const struct state *state)
{
	if (!sweep->is_unfinished) {
		TABLE_EACH(setback, sweep->setbacks) {
			const struct service_info *service = state_service(state, setback->service);
			if (!service || service->waiting == 0) {
				TABLE_DELETE(sweep->setbacks, setback);
				free(setback);
			}
		}
		sweep->number++;
		sweep->wake_ms = UINT64_MAX;
	}
	sweep->is_unfinished = false;
	sweep->visits = 0;
}

bool sweep_admits(struct sweep *sweep, uint64_t service)
{
	const struct setback *setback = TABLE_FIND_ID(sweep->setbacks, service);
	if (!setback || setback->sweep == sweep->number)
		return !setback;
	sweep->is_unfinished |= sweep->visits >= RETRY_VISITS_A_ROUND;
	return !sweep->is_unfinished;
}

size_t sweep_note(struct sweep *sweep, uint64_t service, bool is_left_waiting, size_t vain_visits)
{
	struct setback *setback = TABLE_FIND_ID(sweep->setbacks, service);
	bool is_retry = setback != NULL;
	if (is_left_waiting && !setback) {
		setback = NEW(struct setback);
		setback->service = service;
		TABLE_ADD_ID(sweep->setbacks, service, setback);
	}
	if (is_left_waiting) {
		setback->sweep = sweep->number;
	} else if (setback) {
		TABLE_DELETE(sweep->setbacks, setback);
		free(setback);
	}
	sweep->visits += is_retry ? vain_visits : 0;
	return is_retry ? 0 : vain_visits;
}

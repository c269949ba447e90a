/*
 * Services whose tasks fit nowhere are tried again at every change, each against every node. A round has a budget for
 * that, and a sweep is as many rounds as it takes to try them all once. Other services never wait for it.
 */
#pragma once

#include "store/state/state.h"

struct sweep {
	struct unplaced_service *unplaced; /* the services that were left waiting */
	uint64_t number;
	bool is_unfinished;
	size_t checks;    /* to nodes, by this round's retries */
	uint64_t wake_ms; /* the earliest that any of its rounds asked for */
};

void sweep_clear(struct sweep *sweep);
void sweep_begin_round(struct sweep *sweep, const struct state *state);
/* Whether the service has a turn in this round. */
bool sweep_admits(struct sweep *sweep, uint64_t service);
/* After its turn. Returns those of the visits that are not the sweep's to pay for. */
size_t sweep_note(struct sweep *sweep, uint64_t service, bool is_left_waiting, size_t failed_checks);

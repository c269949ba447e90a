/*
 * Who has been heard from. Each manager tells the leader which agents it hears, and the leader's answer says which
 * managers it hears. That answer is also the proof that this manager's agents are being counted as alive.
 */
#pragma once

#include "manager/server.h"

void contact_tick(struct manager *manager);
void contact_heard_node(struct manager *manager, uint64_t node);
/* How long no leader has answered. */
uint64_t contact_leaderless_ms(const struct manager *manager);
/* Whether a manager can be reached: by this manager, or by the leader when it last said. */
bool contact_reaches(const struct manager *manager, uint64_t peer);

call_handler handle_nodes_heard, handle_managers_heard;

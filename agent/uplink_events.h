/* Hands what a manager says or asks to the part of the agent that it concerns. The owner is a `struct agent`. */
#pragma once

#include "agent/uplink/uplink.h"

extern const struct uplink_events agent_uplink_events;

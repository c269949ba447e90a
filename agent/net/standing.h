/*
 * How far a serving replica can be relied on, by what is known of its node. Virtual IPs, ingress ports and names all
 * use only a service's replicas of the best standing that any of them has.
 */
#pragma once

#include <stdbool.h>

enum standing {
	STANDING_GOOD,
	/* Its agent is away, so the node cannot reply to tasks that have started since. */
	STANDING_DOWN,
	/* The node may only seem silent. */
	STANDING_SILENT,
	/* Neither we nor the managers hear the node. Such a replica is never used. */
	STANDING_LOST,
};

static inline enum standing standing_of(bool node_is_down, bool node_is_silent)
{
	if (node_is_silent)
		return node_is_down ? STANDING_LOST : STANDING_SILENT;
	return node_is_down ? STANDING_DOWN : STANDING_GOOD;
}

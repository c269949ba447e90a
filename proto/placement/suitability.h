/* The rules that look at a node alone, and not at its tasks. The scheduler and the orchestrator share them. */
#pragma once

#include "proto/placement/profile.h"

bool node_term_matches(const struct node_term *term, const struct node *node);
/* The first pair of `nodeSelector` that the node lacks, or NULL. */
const struct label *node_selector_unmet(const struct profile *profile, const struct node *node);
bool node_affinity_holds(const struct profile *profile, const struct node *node);
bool platform_fits(const struct profile *profile, const struct node *node);
bool networking_fits(const struct profile *profile, const struct node *node);
/* Whether the node's agent knows every field and value that the spec uses. */
bool agent_understands(const struct profile *profile, const struct node *node);
/* The release of the node's agent, for messages. */
const char *agent_release(const struct node *node);
/* Whether the node passes constraints, platform, networking, `nodeSelector`, node affinity and the agent's version. */
bool node_is_selected(const struct profile *profile, const struct node *node);

/* Counts the taints of an effect that no toleration covers. `ret_first` may be NULL. */
uint32_t untolerated_taints(const struct profile *profile, const struct node *node, enum taint_effect effect,
			    const struct taint **ret_first);
/* The first taint that keeps new tasks off, or NULL. */
const struct taint *barring_taint(const struct profile *profile, const struct node *node);
/* When a NoExecute taint evicts a task that came at `assigned_ms`; UINT64_MAX for never. */
uint64_t eviction_time(const struct profile *profile, const struct node *node, uint64_t assigned_ms,
		       const struct taint **ret_taint);
/* Active, or paused and tolerated. Nothing tolerates a drain. */
bool availability_allows(const struct profile *profile, const struct node *node);

/* All of the above, on a node that is ready. */
bool node_suits(const struct profile *profile, const struct node *node);

/* The rules that depend on a node alone, and not on its tasks. The scheduler and the orchestrator share them. */
#pragma once

#include "proto/placement/profile.h"

bool node_term_matches(const struct node_term *term, const struct node *node);
/* Returns the first pair of `nodeSelector` that the node lacks, or NULL. */
const struct label *node_selector_unmet(const struct profile *profile, const struct node *node);
bool node_affinity_holds(const struct profile *profile, const struct node *node);
bool platform_fits(const struct profile *profile, const struct node *node);
/* OS[/ARCH], where NULL or an empty part is any. */
bool node_has_platform(const struct node *node, const char *platform);
bool node_can_encrypt(const struct node *node);
/* Whether the task is on no encrypted network, or the node can encrypt. */
bool encryption_fits(const struct profile *profile, const struct node *node);
bool networking_fits(const struct profile *profile, const struct node *node);
bool privileges_fit(const struct profile *profile, const struct node *node);
/* Whether the task needs no quiet CPUs, or the node's agent makes them. */
bool quiet_fits(const struct profile *profile, const struct node *node);
/* Whether the node's agent knows every field and value that the spec uses. */
bool agent_understands(const struct profile *profile, const struct node *node);
/* The release of the node's agent, for messages. */
const char *agent_release(const struct node *node);
/* Whether the node passes constraints, platform, networking, `nodeSelector`, node affinity and the agent's version. */
bool node_is_selected(const struct profile *profile, const struct node *node);

/* Counts the taints of an effect that no toleration covers. `ret_first` may be NULL. */
uint32_t untolerated_taints(const struct profile *profile, const struct node *node, enum taint_effect effect,
			    const struct taint **ret_first);
/* Returns the first taint that keeps new tasks off the node, or NULL. */
const struct taint *barring_taint(const struct profile *profile, const struct node *node);
/* Returns when a NoExecute taint evicts a task that was bound at `assigned_ms`, or UINT64_MAX for never. */
uint64_t eviction_time(const struct profile *profile, const struct node *node, uint64_t assigned_ms,
		       const struct taint **ret_taint);
/* Whether the node is active, or is paused and the task tolerates that. Nothing tolerates a drain. */
bool availability_allows(const struct profile *profile, const struct node *node);

/* Whether the node is ready, available, selected, and free of taints that keep the task off. */
bool node_suits(const struct profile *profile, const struct node *node);

/*
 * Writes all that the functions above read of a profile, and its preferred node affinity. The scheduler takes profiles
 * with equal keys to get equal answers, so whatever they come to read must be added to the key.
 */
void suitability_write_key(const struct profile *profile, struct buffer *out);

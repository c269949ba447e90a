/*
 * A profile is one spec version as placement sees it, compiled once. It holds the labels, and the rules in one form,
 * whether they were written in Kubernetes' way or as `spread`, `near` and `avoid`.
 */
#pragma once

#include "proto/model/constraint.h"
#include "proto/schema/needs.h"

#define SERVICE_LABEL "paddock.service"
#define STACK_LABEL "paddock.stack"
#define VERSION_LABEL "paddock.version"

/* A compiled label selector. All of its requirements must hold. */
struct matcher {
	bool matches_nothing;
	requirement_array requirements;
};

/* Affinity or anti-affinity to the tasks that match. */
struct peer_term {
	struct matcher matcher;
	const char *topology_key;
	bool repels;
	uint32_t weight; /* 0 if it is required */
	uint32_t group;  /* for required affinity: one task must match every term of a group */
};

struct spread_term {
	struct matcher matcher;
	const char *topology_key;
	uint32_t max_skew, min_domains;
	bool soft;
	bool honours_affinity, honours_taints; /* nodes that these rule out do not count towards domains */
	bool skips_paused;
};

struct profile {
	uint64_t service;
	uint32_t version;
	uint64_t serial;          /* higher in a profile that this process made later */
	struct service_spec spec; /* its members are borrowed from the service */
	label_array labels;
	constraint_array constraints;
	ARRAY(struct peer_term) peers;
	ARRAY(struct spread_term) spreads;
	struct version_need agent_need; /* the cluster version that an agent must understand to run the spec */
	bool needs_encryption;          /* one of its networks is encrypted; the state keeps this up to date */
};

struct profile *profile_new(const struct service *service, const struct service_version *version);
void profile_free(struct profile *profile);

/* Takes out the spreading, the cap for each node, and every affinity or anti-affinity to that version's own tasks. */
void placement_drop_rules_between_replicas(struct placement *placement, const struct profile *of);

bool matcher_matches(const struct matcher *matcher, const struct profile *profile);
/* Whether the spread counts that version's tasks. As in Kubernetes, an empty selector matches all but counts none. */
bool spread_counts(const struct spread_term *term, const struct profile *profile);
/* Writes the matcher for people, such as "shop_db" or "app=db,tier!=front". */
void matcher_write(const struct matcher *matcher, struct buffer *out);

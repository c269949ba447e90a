/* Placement rules as a Kubernetes pod spells them. In each enum, 0 is "not given". */
#pragma once

#include "proto/model/setting.h"
#include "proto/schema/labels.h"

enum requirement_operator {
	OPERATOR_IN = 1,
	OPERATOR_NOT_IN,
	OPERATOR_EXISTS,
	OPERATOR_DOES_NOT_EXIST,
	OPERATOR_GT,
	OPERATOR_LT
};
enum taint_effect { EFFECT_NO_SCHEDULE = 1, EFFECT_PREFER_NO_SCHEDULE, EFFECT_NO_EXECUTE };
enum toleration_operator { TOLERATE_EQUAL = 1, TOLERATE_EXISTS };
enum when_unsatisfiable { DO_NOT_SCHEDULE = 1, SCHEDULE_ANYWAY };
enum inclusion_policy { POLICY_HONOR = 1, POLICY_IGNORE };
extern const struct enum_name operator_names[], taint_effect_names[];

#define NODE_NAME_FIELD "metadata.name"

struct requirement {
	char *key;
	int operation;
	string_array values;
};
typedef ARRAY(struct requirement) requirement_array;

struct label_selector {
	label_array match_labels;
	requirement_array match_expressions;
};

struct node_term {
	requirement_array match_expressions;
	requirement_array match_fields;
};

struct node_selector {
	ARRAY(struct node_term) terms;
};

struct node_preference {
	uint32_t weight;
	struct node_term preference;
};

struct node_affinity {
	struct node_selector *required;
	ARRAY(struct node_preference) preferred;
};

struct pod_term {
	struct label_selector *selector; /* NULL matches no task, and an empty one every task */
	char *topology_key;
	string_array match_label_keys;
	string_array mismatch_label_keys;
};

struct pod_preference {
	uint32_t weight;
	struct pod_term term;
};

struct pod_affinity {
	ARRAY(struct pod_term) required;
	ARRAY(struct pod_preference) preferred;
};

struct affinity {
	struct node_affinity node;
	struct pod_affinity pod;
	struct pod_affinity pod_anti;
};

struct toleration {
	char *key;
	int operation;
	char *value;
	int effect;
	int32_t seconds; /* -1 if not given */
};

struct spread_constraint {
	uint32_t max_skew;
	char *topology_key;
	int when_unsatisfiable;
	struct label_selector *selector;
	int32_t min_domains; /* -1 if not given */
	int node_affinity_policy;
	int node_taints_policy;
	string_array match_label_keys;
};

struct pod_rules {
	label_array node_selector;
	struct affinity affinity;
	ARRAY(struct toleration) tolerations;
	ARRAY(struct spread_constraint) spread_constraints;
};

/* The rows of a `struct pod_rules` at the member path `at`, for a table that lists them among its own. */
#define POD_RULES_FIELDS(type, tag, at)                                                                                \
	FIELD_AS(type, (tag), at node_selector, "nodeSelector", KIND_STRUCT, .array = true, .schema = &label_schema,   \
		 SETTING(.no_restart = true)),                                                                         \
		FIELD_AS(type, (tag) + 1, at affinity, "affinity", KIND_STRUCT, .schema = &affinity_schema),           \
		FIELD_AS(type, (tag) + 2, at tolerations, "tolerations", KIND_STRUCT, .array = true,                   \
			 .schema = &toleration_schema, SETTING(.no_restart = true)),                                   \
		FIELD_AS(type, (tag) + 3, at spread_constraints, "topologySpreadConstraints", KIND_STRUCT,             \
			 .array = true, .schema = &spread_constraint_schema)

struct taint {
	char *key;
	char *value;
	int effect;
	uint64_t added_ms;
};
typedef ARRAY(struct taint) taint_array;

extern const struct schema requirement_schema, label_selector_schema, node_term_schema, node_selector_schema,
	node_preference_schema, node_affinity_schema, pod_term_schema, pod_preference_schema, pod_affinity_schema,
	affinity_schema, toleration_schema, spread_constraint_schema, pod_rules_schema, taint_schema;

/* `value` is the label's, or NULL if there is none. */
bool requirement_holds(const struct requirement *requirement, const char *value);
bool toleration_covers(const struct toleration *toleration, const struct taint *taint);
/* Parses KEY[=VALUE]:EFFECT. With `effect_is_optional`, the effect may be left out. */
int taint_parse(const char *text, bool effect_is_optional, struct taint *ret, struct error *err);
void taint_write(const struct taint *taint, struct buffer *out);
void requirement_write(const struct requirement *requirement, struct buffer *out);

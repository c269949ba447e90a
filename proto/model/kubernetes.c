#include "proto/model/kubernetes.h"

#include "proto/base/text.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"
#define STRUCTS(type, tag, member, name, of)                                                                           \
	FIELD_AS(type, tag, member, name, KIND_STRUCT, .array = true, .schema = &of##_schema)

enum { LARGEST_WEIGHT = 100 };

const struct enum_name operator_names[] = {
	{ 0, "" },
	{ OPERATOR_IN, "In" },
	{ OPERATOR_NOT_IN, "NotIn" },
	{ OPERATOR_EXISTS, "Exists" },
	{ OPERATOR_DOES_NOT_EXIST, "DoesNotExist" },
	{ OPERATOR_GT, "Gt" },
	{ OPERATOR_LT, "Lt" },
	{ 0 },
};
const struct enum_name taint_effect_names[] = {
	{ 0, "" },
	{ EFFECT_NO_SCHEDULE, "NoSchedule" },
	{ EFFECT_PREFER_NO_SCHEDULE, "PreferNoSchedule" },
	{ EFFECT_NO_EXECUTE, "NoExecute" },
	{ 0 },
};
static const struct enum_name toleration_operator_names[] = {
	{ 0, "" }, { TOLERATE_EQUAL, "Equal" }, { TOLERATE_EXISTS, "Exists" }, { 0 }
};
static const struct enum_name when_names[] = {
	{ 0, "" }, { DO_NOT_SCHEDULE, "DoNotSchedule" }, { SCHEDULE_ANYWAY, "ScheduleAnyway" }, { 0 }
};
static const struct enum_name policy_names[] = {
	{ 0, "" }, { POLICY_HONOR, "Honor" }, { POLICY_IGNORE, "Ignore" }, { 0 }
};

static bool parse_integer(const char *text, long long *ret)
{
	const char *digits = text + (*text == '-' || *text == '+');
	errno = 0;
	*ret = strtoll(text, NULL, 10);
	return *digits && digits[strspn(digits, "0123456789")] == '\0' && errno == 0;
}

static bool compares(const struct requirement *requirement)
{
	return requirement->operation == OPERATOR_GT || requirement->operation == OPERATOR_LT;
}

static int check_requirement(const void *object, struct flaw *flaw)
{
	const struct requirement *requirement = object;
	const char *name = enum_name(operator_names, requirement->operation);
	bool lists = requirement->operation == OPERATOR_IN || requirement->operation == OPERATOR_NOT_IN;
	if (text_is_empty(requirement->key))
		return flaw_in(flaw, "key", "expected a label's key");
	if (requirement->operation == 0)
		return flaw_in(flaw, "operator", "expected In, NotIn, Exists, DoesNotExist, Gt or Lt");
	if (compares(requirement) &&
	    (requirement->values.count != 1 || !parse_integer(requirement->values.items[0], &(long long){ 0 })))
		return flaw_in(flaw, "values", "expected one whole number with %s", name);
	if (!compares(requirement) && lists != (requirement->values.count > 0))
		return flaw_in(flaw, "values", "expected %s with %s", lists ? "at least one value" : "no values", name);
	return 0;
}

static const struct field requirement_fields[] = {
	FIELD(requirement, 1, key, KIND_STRING),
	FIELD_AS(requirement, 2, operation, "operator", KIND_ENUM, .names = operator_names),
	FIELD(requirement, 3, values, KIND_STRING, .array = true),
};
const struct schema requirement_schema = SCHEMA(requirement, requirement_fields, .check = check_requirement);

static int check_label_selector(const void *object, struct flaw *flaw)
{
	const struct label_selector *selector = object;
	ARRAY_EACH(requirement, &selector->match_expressions)
		if (compares(requirement))
			return flaw_in(flaw, "matchExpressions",
				       "expected In, NotIn, Exists or DoesNotExist; Gt and Lt are for nodes");
	return 0;
}

static const struct field label_selector_fields[] = {
	STRUCTS(label_selector, 1, match_labels, "matchLabels", label),
	STRUCTS(label_selector, 2, match_expressions, "matchExpressions", requirement),
};
const struct schema label_selector_schema =
	SCHEMA(label_selector, label_selector_fields, .check = check_label_selector);

static int check_node_term(const void *object, struct flaw *flaw)
{
	const struct node_term *term = object;
	ARRAY_EACH(requirement, &term->match_fields)
		if (!text_equal(requirement->key, NODE_NAME_FIELD) || requirement->operation > OPERATOR_NOT_IN)
			return flaw_in(flaw, "matchFields", "expected the key " NODE_NAME_FIELD ", with In or NotIn");
	return 0;
}

static const struct field node_term_fields[] = {
	STRUCTS(node_term, 1, match_expressions, "matchExpressions", requirement),
	STRUCTS(node_term, 2, match_fields, "matchFields", requirement),
};
const struct schema node_term_schema = SCHEMA(node_term, node_term_fields, .check = check_node_term);

static int check_node_selector(const void *object, struct flaw *flaw)
{
	const struct node_selector *selector = object;
	return selector->terms.count == 0 ? flaw_in(flaw, "nodeSelectorTerms", "expected at least one term") : 0;
}

static const struct field node_selector_fields[] = { STRUCTS(node_selector, 1, terms, "nodeSelectorTerms", node_term) };
const struct schema node_selector_schema = SCHEMA(node_selector, node_selector_fields, .check = check_node_selector);

/* Checks a node preference or a pod preference: the weight is the first member of both. */
static int check_weight(const void *object, struct flaw *flaw)
{
	uint32_t weight = *(const uint32_t *)object;
	return weight < 1 || weight > LARGEST_WEIGHT
		       ? flaw_in(flaw, "weight", "expected a weight from 1 to %d, not %u", LARGEST_WEIGHT, weight)
		       : 0;
}

static const struct field node_preference_fields[] = {
	FIELD(node_preference, 1, weight, KIND_U32),
	FIELD(node_preference, 2, preference, KIND_STRUCT, .schema = &node_term_schema),
};
const struct schema node_preference_schema = SCHEMA(node_preference, node_preference_fields, .check = check_weight);

static const struct field node_affinity_fields[] = {
	FIELD_AS(node_affinity, 1, required, REQUIRED, KIND_STRUCT, .optional = true, .schema = &node_selector_schema),
	STRUCTS(node_affinity, 2, preferred, PREFERRED, node_preference),
};
const struct schema node_affinity_schema = SCHEMA(node_affinity, node_affinity_fields);

static int check_topology(const char *key, const struct label_selector *selector, size_t label_keys, struct flaw *flaw)
{
	if (text_is_empty(key))
		return flaw_in(flaw, "topologyKey", "expected the name of a node label");
	return label_keys > 0 && !selector
		       ? flaw_in(flaw, "labelSelector", "expected a selector for the label keys to narrow")
		       : 0;
}

static int check_pod_term(const void *object, struct flaw *flaw)
{
	const struct pod_term *term = object;
	return check_topology(term->topology_key, term->selector,
			      term->match_label_keys.count + term->mismatch_label_keys.count, flaw);
}

static const struct field pod_term_fields[] = {
	FIELD_AS(pod_term, 1, selector, "labelSelector", KIND_STRUCT, .optional = true,
		 .schema = &label_selector_schema),
	FIELD_AS(pod_term, 2, topology_key, "topologyKey", KIND_STRING),
	FIELD_AS(pod_term, 3, match_label_keys, "matchLabelKeys", KIND_STRING, .array = true),
	FIELD_AS(pod_term, 4, mismatch_label_keys, "mismatchLabelKeys", KIND_STRING, .array = true),
};
const struct schema pod_term_schema =
	SCHEMA(pod_term, pod_term_fields, .check = check_pod_term, .unsupported = "namespaces namespaceSelector");

static const struct field pod_preference_fields[] = {
	FIELD(pod_preference, 1, weight, KIND_U32),
	FIELD_AS(pod_preference, 2, term, "podAffinityTerm", KIND_STRUCT, .schema = &pod_term_schema),
};
const struct schema pod_preference_schema = SCHEMA(pod_preference, pod_preference_fields, .check = check_weight);

static const struct field pod_affinity_fields[] = {
	STRUCTS(pod_affinity, 1, required, REQUIRED, pod_term),
	STRUCTS(pod_affinity, 2, preferred, PREFERRED, pod_preference),
};
const struct schema pod_affinity_schema = SCHEMA(pod_affinity, pod_affinity_fields);

static const struct field affinity_fields[] = {
	FIELD_AS(affinity, 1, node, "nodeAffinity", KIND_STRUCT, .schema = &node_affinity_schema,
		 SETTING(.no_restart = true)),
	FIELD_AS(affinity, 2, pod, "podAffinity", KIND_STRUCT, .schema = &pod_affinity_schema),
	FIELD_AS(affinity, 3, pod_anti, "podAntiAffinity", KIND_STRUCT, .schema = &pod_affinity_schema),
};
const struct schema affinity_schema = SCHEMA(affinity, affinity_fields);

static int check_toleration(const void *object, struct flaw *flaw)
{
	const struct toleration *toleration = object;
	if (text_is_empty(toleration->key) && toleration->operation != TOLERATE_EXISTS)
		return flaw_in(flaw, "operator", "expected Exists, as there is no key");
	if (toleration->operation == TOLERATE_EXISTS && !text_is_empty(toleration->value))
		return flaw_in(flaw, "value", "expected no value with Exists");
	if (toleration->seconds >= 0 && toleration->effect != EFFECT_NO_EXECUTE)
		return flaw_in(flaw, "tolerationSeconds", "expected the effect NoExecute with this");
	return 0;
}

static const struct field toleration_fields[] = {
	FIELD(toleration, 1, key, KIND_STRING),
	FIELD_AS(toleration, 2, operation, "operator", KIND_ENUM, .names = toleration_operator_names),
	FIELD(toleration, 3, value, KIND_STRING),
	FIELD(toleration, 4, effect, KIND_ENUM, .names = taint_effect_names),
	FIELD_AS(toleration, 5, seconds, "tolerationSeconds", KIND_I32, .optional = true),
};
const struct schema toleration_schema = SCHEMA(toleration, toleration_fields, .check = check_toleration);

static int check_spread_constraint(const void *object, struct flaw *flaw)
{
	const struct spread_constraint *spread = object;
	if (spread->max_skew == 0 || spread->max_skew > INT32_MAX)
		return flaw_in(flaw, "maxSkew", "expected a whole number from 1 to %d", INT32_MAX);
	if (spread->when_unsatisfiable == 0)
		return flaw_in(flaw, "whenUnsatisfiable", "expected DoNotSchedule or ScheduleAnyway");
	if (spread->min_domains == 0 || (spread->min_domains > 0 && spread->when_unsatisfiable != DO_NOT_SCHEDULE))
		return flaw_in(flaw, "minDomains", "expected at least 1, and only with DoNotSchedule");
	return check_topology(spread->topology_key, spread->selector, spread->match_label_keys.count, flaw);
}

static const struct field spread_constraint_fields[] = {
	FIELD_AS(spread_constraint, 1, max_skew, "maxSkew", KIND_U32),
	FIELD_AS(spread_constraint, 2, topology_key, "topologyKey", KIND_STRING),
	FIELD_AS(spread_constraint, 3, when_unsatisfiable, "whenUnsatisfiable", KIND_ENUM, .names = when_names),
	FIELD_AS(spread_constraint, 4, selector, "labelSelector", KIND_STRUCT, .optional = true,
		 .schema = &label_selector_schema),
	FIELD_AS(spread_constraint, 5, min_domains, "minDomains", KIND_I32, .optional = true),
	FIELD_AS(spread_constraint, 6, node_affinity_policy, "nodeAffinityPolicy", KIND_ENUM, .names = policy_names),
	FIELD_AS(spread_constraint, 7, node_taints_policy, "nodeTaintsPolicy", KIND_ENUM, .names = policy_names),
	FIELD_AS(spread_constraint, 8, match_label_keys, "matchLabelKeys", KIND_STRING, .array = true),
};
const struct schema spread_constraint_schema =
	SCHEMA(spread_constraint, spread_constraint_fields, .check = check_spread_constraint);

static const struct field pod_rules_fields[] = { POD_RULES_FIELDS(pod_rules, 1, ) };
const struct schema pod_rules_schema = SCHEMA(pod_rules, pod_rules_fields);

static int check_taint(const void *object, struct flaw *flaw)
{
	const struct taint *taint = object;
	if (text_is_empty(taint->key))
		return flaw_in(flaw, "key", "expected a taint's key");
	return taint->effect == 0 ? flaw_in(flaw, "effect", "expected NoSchedule, PreferNoSchedule or NoExecute") : 0;
}

static const struct field taint_fields[] = {
	FIELD(taint, 1, key, KIND_STRING),
	FIELD(taint, 2, value, KIND_STRING),
	FIELD(taint, 3, effect, KIND_ENUM, .names = taint_effect_names),
	FIELD_AS(taint, 4, added_ms, "timeAdded", KIND_TIME, .optional = true),
};
const struct schema taint_schema = SCHEMA(taint, taint_fields, .check = check_taint);

bool requirement_holds(const struct requirement *requirement, const char *value)
{
	long long have, limit;
	switch (requirement->operation) {
	case OPERATOR_IN:
	case OPERATOR_NOT_IN:
		return (value && text_listed(&requirement->values, value)) == (requirement->operation == OPERATOR_IN);
	case OPERATOR_EXISTS:
	case OPERATOR_DOES_NOT_EXIST:
		return (value != NULL) == (requirement->operation == OPERATOR_EXISTS);
	default:
		return value && requirement->values.count == 1 && parse_integer(value, &have) &&
		       parse_integer(requirement->values.items[0], &limit) &&
		       (requirement->operation == OPERATOR_GT ? have > limit : have < limit);
	}
}

bool toleration_covers(const struct toleration *toleration, const struct taint *taint)
{
	return (toleration->effect == 0 || toleration->effect == taint->effect) &&
	       (text_is_empty(toleration->key) || text_equal(toleration->key, taint->key)) &&
	       (toleration->operation == TOLERATE_EXISTS || text_equal(toleration->value, taint->value));
}

int taint_parse(const char *text, bool effect_is_optional, struct taint *ret, struct error *err)
{
	const char *colon = strrchr(text, ':');
	AUTO_FREE char *pair = xstrndup(text, colon ? (size_t)(colon - text) : strlen(text));
	char *value = pair;
	ret->key = xstrdup(strsep(&value, "="));
	ret->value = xstrdup(text_or(value, ""));
	if (colon && enum_parse(taint_effect_names, colon + 1, &ret->effect, err) < 0)
		return -EINVAL;
	if (!*ret->key || (ret->effect == 0 && !effect_is_optional))
		return error_set(err, -EINVAL, "expected KEY[=VALUE]:EFFECT, such as gpu=yes:NoSchedule, not \"%.80s\"",
				 text);
	return 0;
}

void taint_write(const struct taint *taint, struct buffer *out)
{
	buffer_printf(out, "%s%s%s:%s", taint->key, text_is_empty(taint->value) ? "" : "=", text_or(taint->value, ""),
		      enum_name(taint_effect_names, taint->effect));
}

void requirement_write(const struct requirement *requirement, struct buffer *out)
{
	static const char *const signs[] = {
		[OPERATOR_IN] = "=", [OPERATOR_NOT_IN] = "!=", [OPERATOR_GT] = ">", [OPERATOR_LT] = "<"
	};
	buffer_printf(out, "%s%s%s", requirement->operation == OPERATOR_DOES_NOT_EXIST ? "!" : "", requirement->key,
		      text_or(signs[requirement->operation], ""));
	ARRAY_EACH(value, &requirement->values)
		buffer_printf(out, "%s%s", value == requirement->values.items ? "" : "|", *value);
}

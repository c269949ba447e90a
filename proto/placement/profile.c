#include "proto/placement/profile.h"

#include "proto/base/text.h"

enum { SOFT_PEER_WEIGHT = 100 };

static void require(struct matcher *matcher, const char *key, enum requirement_operator operation, const char *value)
{
	struct requirement requirement = { (char *)key, operation, { (char **)&value, 1 } };
	schema_copy(&requirement_schema, ARRAY_ADD(&matcher->requirements), &requirement);
}

static void require_as_ours(struct matcher *matcher, const struct profile *profile, const string_array *keys,
			    enum requirement_operator operation)
{
	ARRAY_EACH(key, keys)
		if (labels_get(&profile->labels, *key))
			require(matcher, *key, operation, labels_get(&profile->labels, *key));
}

static struct matcher matcher_of(const struct profile *profile, const struct label_selector *selector,
				 const string_array *match_label_keys)
{
	struct matcher matcher = { .matches_nothing = !selector };
	if (!selector)
		return matcher;
	ARRAY_EACH(label, &selector->match_labels)
		require(&matcher, label->key, OPERATOR_IN, label->value);
	ARRAY_EACH(requirement, &selector->match_expressions)
		schema_copy(&requirement_schema, ARRAY_ADD(&matcher.requirements), requirement);
	require_as_ours(&matcher, profile, match_label_keys, OPERATOR_IN);
	return matcher;
}

static struct matcher matcher_of_service(const char *name)
{
	struct matcher matcher = { 0 };
	require(&matcher, SERVICE_LABEL, OPERATOR_IN, name);
	return matcher;
}

static const char *key_of(const char *by)
{
	return text_equal(by, "node") ? HOSTNAME_LABEL : by;
}

static void add_pod_term(struct profile *profile, const struct pod_term *term, bool repels, uint32_t weight)
{
	struct matcher matcher = matcher_of(profile, term->selector, &term->match_label_keys);
	require_as_ours(&matcher, profile, &term->mismatch_label_keys, OPERATOR_NOT_IN);
	*ARRAY_ADD(&profile->peers) = (struct peer_term){
		.matcher = matcher, .topology_key = term->topology_key, .repels = repels, .weight = weight
	};
}

static void add_peers(struct profile *profile, const struct pod_affinity *affinity, const peer_rule_array *rules,
		      bool repels)
{
	ARRAY_EACH(term, &affinity->required)
		add_pod_term(profile, term, repels, 0);
	ARRAY_EACH(preference, &affinity->preferred)
		add_pod_term(profile, &preference->term, repels, preference->weight);
	/* Each `near` is a group of its own, since no one task could match the terms for two services. */
	ARRAY_EACH(rule, rules)
		*ARRAY_ADD(&profile->peers) = (struct peer_term){ .matcher = matcher_of_service(rule->service),
								  .topology_key = key_of(rule->by),
								  .repels = repels,
								  .weight = rule->soft ? SOFT_PEER_WEIGHT : 0,
								  .group = (uint32_t)(rule - rules->items) + 1 };
}

static void add_spreads(struct profile *profile, const char *service)
{
	const struct placement *placement = &profile->spec.placement;
	ARRAY_EACH(spread, &placement->rules.spread_constraints)
		*ARRAY_ADD(&profile->spreads) = (struct spread_term){
			.matcher = matcher_of(profile, spread->selector, &spread->match_label_keys),
			.topology_key = spread->topology_key,
			.max_skew = spread->max_skew,
			.min_domains = (uint32_t)MAX(spread->min_domains, 1),
			.soft = spread->when_unsatisfiable == SCHEDULE_ANYWAY,
			.honours_affinity = spread->node_affinity_policy != POLICY_IGNORE,
			.honours_taints = spread->node_taints_policy == POLICY_HONOR,
		};
	ARRAY_EACH(rule, &placement->spread)
		*ARRAY_ADD(&profile->spreads) = (struct spread_term){ .matcher = matcher_of_service(service),
								      .topology_key = key_of(rule->by),
								      .max_skew = rule->max_skew,
								      .min_domains = 1,
								      .soft = rule->soft,
								      .honours_affinity = true,
								      .honours_taints = true,
								      .skips_paused = true };
}

/* Only the scheduler reads the packing, so an agent need not know it. */
static struct version_need agent_need_of(struct service_spec spec)
{
	spec.packing = PACKING_DEFAULT;
	return schema_needs(&service_spec_schema, &spec).reader;
}

struct profile *profile_new(const struct service *service, const struct service_version *version)
{
	static _Atomic uint64_t made;
	struct profile *profile = NEW(struct profile);
	*profile = (struct profile){ .service = service->id,
				     .version = version->number,
				     .serial = ++made,
				     .spec = version->spec,
				     .constraints = constraints_of(&version->spec),
				     .agent_need = agent_need_of(version->spec) };
	AUTO_FREE char *number = xasprintf("%u", version->number);
	labels_set_all(&profile->labels, &version->spec.labels);
	labels_set(&profile->labels, SERVICE_LABEL, service->name);
	labels_set(&profile->labels, VERSION_LABEL, number);
	labels_remove(&profile->labels, STACK_LABEL);
	if (service->stack)
		labels_set(&profile->labels, STACK_LABEL, service->stack);
	const struct placement *placement = &profile->spec.placement;
	add_peers(profile, &placement->rules.affinity.pod, &placement->near, false);
	add_peers(profile, &placement->rules.affinity.pod_anti, &placement->avoid, true);
	add_spreads(profile, service->name);
	if (service->origin) {
		/* No selector is to take a one-off for a replica. */
		labels_clear(&profile->labels);
		labels_set(&profile->labels, SERVICE_LABEL, service->name);
		profile->agent_need =
			(struct version_need){ MAX(profile->agent_need.version, CLUSTER_1_1), "service run" };
	}
	return profile;
}

static void matcher_clear(struct matcher *matcher)
{
	ARRAY_EACH(requirement, &matcher->requirements)
		schema_clear(&requirement_schema, requirement);
	array_clear(&matcher->requirements);
}

void profile_free(struct profile *profile)
{
	ARRAY_EACH(peer, &profile->peers)
		matcher_clear(&peer->matcher);
	ARRAY_EACH(spread, &profile->spreads)
		matcher_clear(&spread->matcher);
	array_clear(&profile->peers);
	array_clear(&profile->spreads);
	labels_clear(&profile->labels);
	constraints_clear(&profile->constraints);
	free(profile);
}

static bool selects_itself(const struct profile *profile, const struct pod_term *term)
{
	AUTO(matcher_clear) struct matcher matcher = matcher_of(profile, term->selector, &term->match_label_keys);
	require_as_ours(&matcher, profile, &term->mismatch_label_keys, OPERATOR_NOT_IN);
	return matcher_matches(&matcher, profile);
}

static void drop_own_peers(const struct profile *of, struct pod_affinity *affinity, peer_rule_array *rules)
{
	for (size_t i = affinity->required.count; i-- > 0;) {
		if (selects_itself(of, &affinity->required.items[i])) {
			schema_clear(&pod_term_schema, &affinity->required.items[i]);
			ARRAY_REMOVE(&affinity->required, &affinity->required.items[i]);
		}
	}
	for (size_t i = affinity->preferred.count; i-- > 0;) {
		if (selects_itself(of, &affinity->preferred.items[i].term)) {
			schema_clear(&pod_preference_schema, &affinity->preferred.items[i]);
			ARRAY_REMOVE(&affinity->preferred, &affinity->preferred.items[i]);
		}
	}
	for (size_t i = rules->count; i-- > 0;) {
		if (text_equal(rules->items[i].service, labels_get(&of->labels, SERVICE_LABEL))) {
			schema_clear(&peer_rule_schema, &rules->items[i]);
			ARRAY_REMOVE(rules, &rules->items[i]);
		}
	}
}

void placement_drop_rules_between_replicas(struct placement *placement, const struct profile *of)
{
	placement->max_replicas_per_node = 0;
	ARRAY_EACH(rule, &placement->spread)
		schema_clear(&spread_rule_schema, rule);
	array_clear(&placement->spread);
	ARRAY_EACH(constraint, &placement->rules.spread_constraints)
		schema_clear(&spread_constraint_schema, constraint);
	array_clear(&placement->rules.spread_constraints);
	drop_own_peers(of, &placement->rules.affinity.pod, &placement->near);
	drop_own_peers(of, &placement->rules.affinity.pod_anti, &placement->avoid);
}

bool matcher_matches(const struct matcher *matcher, const struct profile *profile)
{
	ARRAY_EACH(requirement, &matcher->requirements)
		if (!requirement_holds(requirement, labels_get(&profile->labels, requirement->key)))
			return false;
	return !matcher->matches_nothing;
}

bool spread_counts(const struct spread_term *term, const struct profile *profile)
{
	return term->matcher.requirements.count > 0 && matcher_matches(&term->matcher, profile);
}

void matcher_write(const struct matcher *matcher, struct buffer *out)
{
	const requirement_array *all = &matcher->requirements;
	if (all->count == 1 && text_equal(all->items[0].key, SERVICE_LABEL) && all->items[0].operation == OPERATOR_IN &&
	    all->items[0].values.count == 1) {
		buffer_add_text(out, all->items[0].values.items[0]);
		return;
	}
	if (all->count == 0)
		buffer_add_text(out, matcher->matches_nothing ? "a selector that matches nothing" : "any service");
	ARRAY_EACH(requirement, all) {
		buffer_add_text(out, requirement == all->items ? "" : ",");
		requirement_write(requirement, out);
	}
}

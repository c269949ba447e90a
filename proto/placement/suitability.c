#include "proto/placement/suitability.h"

#include <strings.h>

#include "proto/base/text.h"
#include "proto/base/version.h"
#include "proto/model/privileges.h"

/* The least time that a timed toleration gives, since an evicted task may be placed on the same node again. */
enum { LEAST_TOLERATED_MS = 1000 };

bool node_term_matches(const struct node_term *term, const struct node *node)
{
	ARRAY_EACH(requirement, &term->match_expressions)
		if (!requirement_holds(requirement, node_label(node, requirement->key)))
			return false;
	ARRAY_EACH(requirement, &term->match_fields)
		if (!requirement_holds(requirement, node->name))
			return false;
	return term->match_expressions.count + term->match_fields.count > 0;
}

const struct label *node_selector_unmet(const struct profile *profile, const struct node *node)
{
	ARRAY_EACH(label, &profile->spec.placement.rules.node_selector) {
		const char *value = node_label(node, label->key);
		if (!value || !text_equal(value, label->value))
			return label;
	}
	return NULL;
}

bool node_affinity_holds(const struct profile *profile, const struct node *node)
{
	const struct node_selector *required = profile->spec.placement.rules.affinity.node.required;
	if (!required)
		return true;
	ARRAY_EACH(term, &required->terms)
		if (node_term_matches(term, node))
			return true;
	return false;
}

bool platform_fits(const struct profile *profile, const struct node *node)
{
	return node_has_platform(node, profile->spec.placement.platform);
}

bool node_has_platform(const struct node *node, const char *platform)
{
	if (!platform)
		return true;
	AUTO_FREE char *copy = xstrdup(platform);
	char *rest = copy;
	const char *os = strsep(&rest, "/"), *arch = strsep(&rest, "/");
	return (text_is_empty(os) || text_is_empty(node->description.os) ||
		strcasecmp(os, node->description.os) == 0) &&
	       (text_is_empty(arch) || text_is_empty(node->description.arch) ||
		arch_is_same(arch, node->description.arch));
}

bool node_can_encrypt(const struct node *node)
{
	return node->description.network_key || node->description.simulated;
}

bool encryption_fits(const struct profile *profile, const struct node *node)
{
	return !profile->needs_encryption || node_can_encrypt(node);
}

bool networking_fits(const struct profile *profile, const struct node *node)
{
	const struct node_description *machine = &node->description;
	return !profile->spec.networking || machine->simulated ||
	       (machine->does_networks && ipv4_parse(machine->address, &(uint32_t){ 0 }) &&
		encryption_fits(profile, node));
}

bool privileges_fit(const struct profile *profile, const struct node *node)
{
	return node->description.allows_privileged || node->description.simulated ||
	       !container_privilege(profile->spec.container);
}

bool quiet_fits(const struct profile *profile, const struct node *node)
{
	return !profile->spec.quiet_cpus || node->description.quiet != QUIET_NO;
}

bool agent_understands(const struct profile *profile, const struct node *node)
{
	return profile->agent_need.version <= CLUSTER_1_0 || profile->agent_need.version <= node_version(node);
}

const char *agent_release(const struct node *node)
{
	return text_or(node->release, version_first_release(node_version(node)));
}

bool node_is_selected(const struct profile *profile, const struct node *node)
{
	return !constraints_unmet(&profile->constraints, node) && platform_fits(profile, node) &&
	       networking_fits(profile, node) && !node_selector_unmet(profile, node) &&
	       node_affinity_holds(profile, node) && agent_understands(profile, node) &&
	       privileges_fit(profile, node) && quiet_fits(profile, node);
}

void suitability_write_key(const struct profile *profile, struct buffer *out)
{
	const struct placement *all = &profile->spec.placement;
	struct placement of_nodes = { .constraints = all->constraints,
				      .platform = all->platform,
				      .rules = { .node_selector = all->rules.node_selector,
						 .affinity.node = all->rules.affinity.node,
						 .tolerations = all->rules.tolerations } };
	schema_pack(&placement_schema, &of_nodes, out);
	const bool needs[] = { profile->spec.networking != NULL, profile->needs_encryption, profile->spec.quiet_cpus,
			       container_privilege(profile->spec.container) != NULL };
	buffer_add(out, needs, sizeof(needs));
	buffer_add_u32(out, profile->agent_need.version);
}

static const struct toleration *toleration_of(const struct profile *profile, const struct taint *taint)
{
	ARRAY_EACH(toleration, &profile->spec.placement.rules.tolerations)
		if (toleration_covers(toleration, taint))
			return toleration;
	return NULL;
}

uint32_t untolerated_taints(const struct profile *profile, const struct node *node, enum taint_effect effect,
			    const struct taint **ret_first)
{
	uint32_t count = 0;
	ARRAY_EACH(taint, &node->taints)
		if (taint->effect == (int)effect && !toleration_of(profile, taint) && count++ == 0 && ret_first)
			*ret_first = taint;
	return count;
}

const struct taint *barring_taint(const struct profile *profile, const struct node *node)
{
	const struct taint *taint = NULL;
	if (untolerated_taints(profile, node, EFFECT_NO_SCHEDULE, &taint) == 0)
		untolerated_taints(profile, node, EFFECT_NO_EXECUTE, &taint);
	return taint;
}

uint64_t eviction_time(const struct profile *profile, const struct node *node, uint64_t assigned_ms,
		       const struct taint **ret_taint)
{
	uint64_t earliest_ms = UINT64_MAX;
	ARRAY_EACH(taint, &node->taints) {
		const struct toleration *toleration = toleration_of(profile, taint);
		if (taint->effect != EFFECT_NO_EXECUTE || (toleration && toleration->seconds < 0))
			continue;
		uint64_t at_ms = toleration
					 ? MAX(MAX(taint->added_ms, assigned_ms) + (uint64_t)toleration->seconds * 1000,
					       assigned_ms + LEAST_TOLERATED_MS)
					 : 0;
		if (at_ms < earliest_ms) {
			earliest_ms = at_ms;
			*ret_taint = taint;
		}
	}
	return earliest_ms;
}

bool availability_allows(const struct profile *profile, const struct node *node)
{
	static const struct taint pause = { "node.kubernetes.io/unschedulable", "", EFFECT_NO_SCHEDULE };
	return node->availability == AVAILABILITY_ACTIVE ||
	       (node->availability == AVAILABILITY_PAUSE && toleration_of(profile, &pause));
}

bool node_suits(const struct profile *profile, const struct node *node)
{
	return node->state == NODE_READY && availability_allows(profile, node) && node_is_selected(profile, node) &&
	       !barring_taint(profile, node);
}

#include "manager/orchestrator/prefetch.h"

#include "proto/base/text.h"
#include "proto/placement/suitability.h"
#include "store/state/images.h"

/* Whether the old task may be in its successor's way. The scheduler then stops it first, whatever the policy says. */
static bool may_block_successor(const struct service_spec *spec)
{
	return ports_have_host_port(&spec->ports) || spec->exclusive_cpus > 0 || spec->devices.count > 0 ||
	       spec->generic_resources.count > 0 || spec->placement.max_replicas_per_node > 0;
}

static bool needs_fetch(const struct pass *pass, const struct task_info *old)
{
	const struct service_spec *spec = &pass->current->spec;
	const struct node *node = &old->node->node;
	const char *digest = pass->current->image_digest;
	if (!spec->container || task_is_current(old) || pass->service->rollout.state != ROLLOUT_UPDATING ||
	    (pass->service->rollout.policy.order == ORDER_START_FIRST && !may_block_successor(spec)))
		return false;
	if (digest && text_equal(digest, version_digest(pass->service, old->task.version)))
		return false;
	return cluster_is_at(pass->state, CLUSTER_1_1) && node_version(node) >= CLUSTER_1_1 &&
	       node->description.runs_containers && !node->description.simulated && node_suits(pass->profile, node);
}

bool prefetch_holds_back(const struct pass *pass, const struct task_info *old)
{
	if (!needs_fetch(pass, old))
		return false;
	if (!old->task.fetch)
		ARRAY_PUSH(&pass->plan->fetches, old->task.id);
	return !old->task.fetch || old->task.fetch->state != FETCH_DONE;
}

char *prefetch_failure(const slot_array *slots)
{
	ARRAY_EACH(slot, slots) {
		const struct task_info *old = (*slot)->head;
		if (!old->task.fetch || old->task.fetch->state != FETCH_FAILED)
			continue;
		AUTO_FREE char *name = task_name(old);
		return xasprintf("%s is not replaced, since %s %s", name, old->node->node.name,
				 text_or(old->task.fetch->message, "cannot pull the image"));
	}
	return NULL;
}

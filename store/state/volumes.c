#include "store/state/volumes.h"

#include "proto/base/text.h"
#include "proto/model/template.h"

struct volume *state_volume(const struct state *state, const char *name, uint64_t node)
{
	ARRAY_EACH(volume, &state->cluster.volumes)
		if (volume->node == node && text_equal(volume->name, name))
			return volume;
	return NULL;
}

int lookup_volume(const struct state *state, const struct volume_request *request, struct volume **ret,
		  struct error *err)
{
	size_t count = 0;
	/* The oldest, where a node has taken over the name of another. */
	ARRAY_EACH(volume, &state->cluster.volumes) {
		bool is_there = !request->node || text_equal(volume->node_name, request->node);
		bool is_due = request->action != VOLUME_RELEASE || !volume->is_released;
		if (text_equal(volume->name, request->name) && is_there && is_due && count++ == 0)
			*ret = volume;
	}
	if (count > 1 && !request->node)
		return error_set(err, -EINVAL, "%zu nodes have a volume %.80s; name one with --node", count,
				 request->name);
	if (count == 0)
		return error_set(err, -ENOENT, "there is no volume %.80s%s%.80s%s", request->name,
				 request->node ? " on " : "", text_or(request->node, ""),
				 request->action == VOLUME_RELEASE ? " to release" : "");
	return 0;
}

struct volume_holder *volume_holder_of(const struct volume *volume, const char *service, uint32_t slot,
				       const char *source)
{
	ARRAY_EACH(holder, &volume->holders)
		if (holder->slot == slot && text_equal(holder->service, service) && text_equal(holder->source, source))
			return holder;
	return NULL;
}

static const struct volume *own_volume(const struct state *state, const struct task_info *task, const char *source)
{
	ARRAY_EACH(volume, &state->cluster.volumes)
		if (volume_holder_of(volume, task->service->service.name, task->task.slot, source))
			return volume;
	return NULL;
}

/* A volume that is on one node alone, and not only for the service's other replicas, is meant to be shared. */
static const struct volume *shared_volume(const struct state *state, const struct task_info *task, const char *source)
{
	const struct volume *found = NULL;
	ARRAY_EACH(volume, &state->cluster.volumes) {
		if (volume->is_released || !text_equal(volume->name, source))
			continue;
		if (found)
			return NULL;
		found = volume;
	}
	if (!found || found->holders.count == 0)
		return found;
	ARRAY_EACH(holder, &found->holders)
		if (!text_equal(holder->service, task->service->service.name))
			return found;
	return NULL;
}

const struct volume *volume_home(const struct state *state, const struct task_info *task)
{
	const struct container *container = task->profile->spec.container;
	const struct volume *own = NULL, *shared = NULL;
	if (!container || task->task.pinned_node != 0)
		return NULL;
	ARRAY_EACH(mount, &container->mounts) {
		if (mount_is_named_volume(mount)) {
			own = own ?: own_volume(state, task, mount->source);
			shared = shared ?: shared_volume(state, task, mount->source);
		}
	}
	return own ?: shared;
}

char *volume_explain_wait(const struct state *state, const struct volume *home, const char *refusal)
{
	const struct node_info *node = state_node(state, home->node);
	const char *trouble = !node                                           ? "has left the cluster"
			      : node->node.state == NODE_DOWN                 ? "is down"
			      : node->node.availability == AVAILABILITY_DRAIN ? "is drained"
									      : NULL;
	AUTO_FREE char *other = xasprintf("does not take it (%.300s)", text_or(refusal, ""));
	return xasprintf("its volume %s is on %s, which %s; `ctl volume release --node %s %s` lets it begin elsewhere "
			 "without the data",
			 home->name, home->node_name, trouble ?: other, home->node_name, home->name);
}

char *task_volume_name(const struct task_info *task, const struct container_mount *mount)
{
	char *name = xstrdup(mount->source);
	template_expand(&name, &(struct template_context){ .service_id = task->task.service,
							   .service = task->service->service.name,
							   .labels = &task->profile->spec.labels,
							   .node = &task->node->node,
							   .task_id = task->task.id,
							   .slot = task->task.slot });
	return name;
}

const struct task_info *volume_user(const struct state *state, const struct volume *volume)
{
	const struct node_info *node = state_node(state, volume->node);
	if (!node)
		return NULL;
	NODE_TASKS_EACH(task, node) {
		if (!task_holds(&task->task) || !task->profile->spec.container)
			continue;
		ARRAY_EACH(mount, &task->profile->spec.container->mounts) {
			AUTO_FREE char *name = mount_is_named_volume(mount) ? task_volume_name(task, mount) : NULL;
			if (text_equal(name, volume->name))
				return task;
		}
	}
	return NULL;
}

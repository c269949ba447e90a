/* A slot holds its volumes from its binding on, since a task may write before anyone hears that it has started. */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/lookup.h"
#include "store/state/volumes.h"

static struct volume *add_volume(struct applying *applying, const char *name, const struct node *node)
{
	volume_array *all = &applying->state->cluster.volumes;
	const struct volume *namesake = NULL;
	ARRAY_EACH(other, all)
		namesake = other->has_data && text_equal(other->name, name) ? other : namesake;
	if (namesake)
		apply_event(applying, "volume", name, "begins anew on %s, without the data that is on %s", node->name,
			    namesake->node_name);
	struct volume *volume = ARRAY_ADD(all);
	*volume = (struct volume){ .name = xstrdup(name),
				   .node = node->id,
				   .node_name = xstrdup(node->name),
				   .created_ms = applying->now_ms };
	return volume;
}

static void forget(struct state *state, struct volume *volume)
{
	schema_clear(&volume_schema, volume);
	ARRAY_REMOVE(&state->cluster.volumes, volume);
}

static void drop_holder(struct volume *volume, struct volume_holder *holder)
{
	schema_clear(&volume_holder_schema, holder);
	ARRAY_REMOVE(&volume->holders, holder);
}

static void hold(struct applying *applying, const struct task_info *task, const struct container_mount *mount,
		 const char *name)
{
	const char *service = task->service->service.name;
	struct volume *volume =
		state_volume(applying->state, name, task->task.node) ?: add_volume(applying, name, &task->node->node);
	volume->has_data &= !volume->is_released; /* it may have been released because the data is gone */
	volume->is_released = false;
	if (!volume_holder_of(volume, service, task->task.slot, mount->source))
		*ARRAY_ADD(&volume->holders) =
			(struct volume_holder){ xstrdup(service), task->task.slot, xstrdup(mount->source) };
}

/* There is nothing to stay for if no task ever began with it. */
static void let_go(struct state *state, const struct task_info *task, const struct container_mount *mount,
		   struct volume *volume)
{
	struct volume_holder *holder =
		volume_holder_of(volume, task->service->service.name, task->task.slot, mount->source);
	if (volume->has_data || !holder)
		return;
	drop_holder(volume, holder);
	if (volume->holders.count == 0 && volume->created_ms == task->task.assigned_ms)
		forget(state, volume);
}

void apply_task_volumes(struct applying *applying, const struct task_info *task)
{
	const struct container *container = task->profile->spec.container;
	int state = task->task.state;
	for (size_t i = 0; container && i < container->mounts.count; i++) {
		const struct container_mount *mount = &container->mounts.items[i];
		if (!mount_is_named_volume(mount))
			continue;
		AUTO_FREE char *name = task_volume_name(task, mount);
		struct volume *volume = state_volume(applying->state, name, task->task.node);
		if (state == TASK_ASSIGNED)
			hold(applying, task, mount, name);
		else if (volume && task->task.pid != 0)
			volume->has_data = true;
		else if (volume && (state == TASK_REJECTED || state == TASK_SHUTDOWN))
			let_go(applying->state, task, mount, volume);
	}
}

static int create(struct applying *applying, const struct volume_request *request, struct error *err)
{
	struct node_info *node;
	if (name_check("volume", request->name, err) < 0)
		return -EINVAL;
	int r = lookup_node(applying->state, text_or(request->node, ""), &node, err);
	if (r < 0)
		return r;
	if (state_volume(applying->state, request->name, node->node.id))
		return error_set(err, -EEXIST, "%s has a volume %s already", node->node.name, request->name);
	add_volume(applying, request->name, &node->node);
	outcome_add(applying->outcome, 0, request->name, ACTION_CREATED);
	return 0;
}

static int give_up(struct applying *applying, const struct volume_request *request, struct error *err)
{
	struct volume *volume;
	int r = lookup_volume(applying->state, request, &volume, err);
	if (r < 0)
		return r;
	bool forgets = request->action == VOLUME_FORGET;
	apply_event(applying, "volume", volume->name, "%s on %s", forgets ? "removed" : "released", volume->node_name);
	while (volume->holders.count > 0)
		drop_holder(volume, volume->holders.items);
	volume->is_released = true;
	if (forgets)
		forget(applying->state, volume);
	return 0;
}

int apply_volume_update(struct applying *applying, void *payload, struct error *err)
{
	const struct volume_request *request = payload;
	int r = (request->action == VOLUME_CREATE ? create : give_up)(applying, request, err);
	if (r < 0)
		return r;
	applying->state->generation++;
	tables_cluster_changed(applying->state);
	return 0;
}

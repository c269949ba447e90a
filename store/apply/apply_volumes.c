/*
 * Volumes, and the slots that hold them. A slot holds its volumes from its binding on, since a task may write before
 * anyone hears that it has started.
 */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/lookup.h"
#include "store/state/ownership.h"
#include "store/state/volumes.h"

static struct volume *add_volume(struct applying *applying, const char *name, const struct node *node, const char *team)
{
	const struct volume *namesake = volume_newest_with_data(applying->state, name);
	if (namesake)
		apply_event(applying, "volume", name, "begins anew on %s, without the data that is on %s", node->name,
			    namesake->node_name);
	struct volume volume = { .name = xstrdup(name),
				 .node = node->id,
				 .node_name = xstrdup(node->name),
				 .created_ms = applying->now_ms,
				 .team = apply_new_volume_team(applying->state, name, team) };
	apply_stamp(applying, &volume.header);
	return volumes_add(applying->state, &volume);
}

static bool is_held_by_service(const struct volume *volume, const char *service)
{
	ARRAY_EACH(holder, &volume->holders)
		if (text_equal(holder->service, service))
			return true;
	return false;
}

static void hold(struct applying *applying, const struct task_info *task, const struct container_mount *mount,
		 const char *name)
{
	struct origin owner = task_origin(task);
	struct volume *volume = state_volume(applying->state, name, task->task.node)
					?: add_volume(applying, name, &task->node->node, task->service->service.team);
	if (volume->is_released)
		volume_set_has_data(applying->state, volume,
				    false); /* it may have been released because the data is gone */
	volume->is_released = false;
	/* A one-off that uses another slot's data must not tie slot 1 to that slot's node. */
	if (task->service->service.origin && is_held_by_service(volume, owner.name))
		return;
	if (!volume_holder_of(volume, owner.name, owner.slot, mount->source))
		volume_add_holder(applying->state, volume, owner.name, owner.slot, mount->source);
}

/* Frees the slot of a task that never started, if the volume has no data for the slot to stay with. */
static void let_go(struct state *state, const struct task_info *task, const struct container_mount *mount,
		   struct volume *volume)
{
	struct volume_holder *holder =
		volume_holder_of(volume, task_origin(task).name, task_origin(task).slot, mount->source);
	if (volume->has_data || !holder)
		return;
	/* A one-off and a replica share one hold. */
	const struct task_info *other = volume_user(state, volume);
	if (other && (other->service->service.origin || task->service->service.origin))
		return;
	volume_drop_holder(state, volume, holder);
	if (volume->holders.count == 0 && volume->created_ms == task->task.assigned_ms)
		volumes_delete(state, volume);
}

void apply_task_volumes(struct applying *applying, const struct task_info *task)
{
	const struct container *container = task->profile->spec.container;
	int state = task->task.state;
	for (size_t i = 0; container && i < container->mounts.count; i++) {
		const struct container_mount *mount = &container->mounts.items[i];
		if (!mount_is_node_volume(mount))
			continue;
		AUTO_FREE char *name = task_volume_name(task, mount);
		struct volume *volume = state_volume(applying->state, name, task->task.node);
		if (state == TASK_ASSIGNED)
			hold(applying, task, mount, name);
		else if (volume && task->task.pid != 0)
			volume_set_has_data(applying->state, volume, true);
		else if (volume && (state == TASK_REJECTED || state == TASK_SHUTDOWN))
			let_go(applying->state, task, mount, volume);
	}
	if (state == TASK_ASSIGNED)
		apply_label_volumes(applying, task);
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
	if (labels_check(&request->labels, err) < 0)
		return error_prefix(err, -EINVAL, "labels");
	const char *team = applying->deployer ? deployer_team(applying->state, applying->deployer)->name : NULL;
	struct volume *volume = add_volume(applying, request->name, &node->node, team);
	apply_set_labels(applying, &volume->header, &request->labels);
	tables_volume_changed(applying->state, volume);
	outcome_add(applying->outcome, 0, request->name, ACTION_CREATED);
	return 0;
}

static void give_up(struct applying *applying, struct volume *volume, bool forgets)
{
	apply_event(applying, "volume", volume->name, "%s on %s", forgets ? "removed" : "released", volume->node_name);
	volume_drop_holders(applying->state, volume);
	volume->is_released = true;
	if (forgets)
		volumes_delete(applying->state, volume);
}

int apply_volume_update(struct applying *applying, void *payload, struct error *err)
{
	const struct volume_request *request = payload;
	if (request->action == VOLUME_CREATE)
		return create(applying, request, err);
	struct volume *volume;
	int r = lookup_volume(applying->state, request, &volume, err);
	if (r < 0)
		return r;
	const struct task_info *user =
		request->action == VOLUME_BEGIN_ERASE ? volume_user(applying->state, volume) : NULL;
	if (user) {
		AUTO_FREE char *task = task_name(user);
		return error_set(err, -EEXIST, "the volume %s is in use by %s", volume->name, task);
	}
	apply_stamp(applying, &volume->header);
	tables_volume_changed(applying->state, volume);
	if (request->action == VOLUME_RELEASE || request->action == VOLUME_FORGET)
		give_up(applying, volume, request->action == VOLUME_FORGET);
	else if (request->action == VOLUME_BEGIN_ERASE)
		volume_set_erasures(applying->state, volume, volume->erasures + 1);
	else if (volume->erasures > 0)
		volume_set_erasures(applying->state, volume, volume->erasures - 1);
	return 0;
}

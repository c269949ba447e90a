/*
 * What a service's mounts say of its volumes: their labels, and a warning of one name for two kinds of storage.
 *
 * A request has the labels in its spec, and they are moved to the service. Release 1.0.0 dropped them, so keeping them
 * in the spec would make a new version of a file that has not changed.
 */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/volumes.h"

static struct container_mount *mount_of(const struct service_spec *spec, const char *source)
{
	if (spec->container)
		ARRAY_EACH(mount, &spec->container->mounts)
			if (mount_is_named_volume(mount) && text_equal(mount->source, source))
				return mount;
	return NULL;
}

volume_labels_array apply_take_volume_labels(struct service_spec *spec)
{
	volume_labels_array taken = { 0 };
	for (size_t i = 0; spec->container && i < spec->container->mounts.count; i++) {
		struct container_mount *mount = &spec->container->mounts.items[i];
		if (mount_is_named_volume(mount) && mount->labels.count > 0)
			labels_set_all(volume_labels_for(&taken, mount->source), &mount->labels);
		labels_clear(&mount->labels);
	}
	return taken;
}

/* Warns when a name means a file system to one service and a directory on the node to another. */
static void warn_of_namesakes(struct applying *applying, const struct service_info *info,
			      const struct container_mount *mount)
{
	for (const struct name_link *link = references_to(applying->state, REFERS_TO_VOLUME, mount->source); link;
	     link = link->next) {
		const struct service_info *other = link->item;
		const struct container_mount *theirs = mount_of(&service_profile(other)->spec, mount->source);
		if (other->service.removed || !theirs || !theirs->storage == !mount->storage)
			continue;
		ARRAY_PUSH(&applying->outcome->warnings,
			   xasprintf("%s and %s do not share the volume %s, since only %s gives it driver_opts",
				     info->service.name, other->service.name, mount->source,
				     (mount->storage ? info : other)->service.name));
		return;
	}
}

void apply_warn_of_namesakes(struct applying *applying, const struct service_info *info)
{
	const struct container *container = service_profile(info)->spec.container;
	for (size_t i = 0; container && i < container->mounts.count; i++)
		if (mount_is_named_volume(&container->mounts.items[i]))
			warn_of_namesakes(applying, info, &container->mounts.items[i]);
}

void apply_volume_labels(struct applying *applying, struct service_info *info, volume_labels_array given, bool is_edit)
{
	struct service *service = &info->service;
	ARRAY_EACH(old, &service->volume_labels) {
		if (is_edit && mount_of(&service_current(service)->spec, old->source) &&
		    !volume_labels_find(&given, old->source))
			labels_set_all(volume_labels_for(&given, old->source), &old->labels);
		schema_clear(&volume_labels_schema, old);
	}
	array_clear(&service->volume_labels);
	service->volume_labels = given;
	if (given.count > 0)
		SERVICE_TASKS_EACH(task, info)
			if (task_holds(&task->task))
				apply_label_volumes(applying, task);
}

void apply_label_volumes(struct applying *applying, const struct task_info *task)
{
	const struct container *container = task->profile->spec.container;
	for (size_t i = 0; container && i < container->mounts.count; i++) {
		const struct container_mount *mount = &container->mounts.items[i];
		const label_array *given = volume_labels_find(&task->service->service.volume_labels, mount->source);
		AUTO_FREE char *name = given && mount_is_node_volume(mount) ? task_volume_name(task, mount) : NULL;
		struct volume *volume = name ? state_volume(applying->state, name, task->task.node) : NULL;
		if (!volume)
			continue;
		AUTO(labels_clear) label_array labels = { 0 };
		labels_set_all(&labels, &volume->labels);
		labels_set_all(&labels, given);
		apply_set_labels(applying, &volume->header, &labels);
	}
}

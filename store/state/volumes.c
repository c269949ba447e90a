#include "store/state/volumes.h"

#include <inttypes.h>
#include <xxhash.h>

#include "proto/base/text.h"
#include "proto/model/template.h"
#include "store/state/lookup.h"
#include "store/state/references.h"

/* The keys of `volume_keys`. Only the last part of a key can have a blank in it, so no two meanings share one. */
static char *location_key(uint64_t node, const char *name)
{
	return xasprintf("on %" PRIx64 " %s", node, name);
}

static char *data_key(const char *name)
{
	return xasprintf("data %s", name);
}

static char *holder_key(const char *service, uint32_t slot, const char *source)
{
	return xasprintf("held %s %u %s", service, slot, source);
}

/* These three free the key. */
static void add_key(struct state *state, char *key, struct volume *volume)
{
	name_index_add(&state->volume_keys, key, volume, object_order(&volume->header));
	free(key);
}

static void remove_key(struct state *state, char *key, struct volume *volume)
{
	name_index_remove(&state->volume_keys, key, volume);
	free(key);
}

static struct volume *oldest_with_key(const struct state *state, char *key)
{
	AUTO_FREE char *taken = key;
	return name_index_first(&state->volume_keys, taken);
}

struct volume *state_volume(const struct state *state, const char *name, uint64_t node)
{
	return oldest_with_key(state, location_key(node, text_or(name, "")));
}

const struct volume *volume_newest_with_data(const struct state *state, const char *name)
{
	AUTO_FREE char *key = data_key(name);
	return name_index_last(&state->volume_keys, key);
}

struct volume *volumes_add(struct state *state, struct volume *record)
{
	/* Format 1 stores no id, so it follows from what is stored. */
	record->id =
		record->id
			?: XXH3_64bits_withSeed(record->name, strlen(record->name), record->node ^ record->created_ms) |
				   1;
	struct volume *volume = objects_add(&state->volumes, &volume_schema, &record->header);
	add_key(state, location_key(volume->node, volume->name), volume);
	if (volume->has_data)
		add_key(state, data_key(volume->name), volume);
	ARRAY_EACH(holder, &volume->holders)
		add_key(state, holder_key(holder->service, holder->slot, holder->source), volume);
	state->erasing_volumes += volume->erasures > 0;
	return volume;
}

void volumes_delete(struct state *state, struct volume *volume)
{
	volume_drop_holders(state, volume);
	volume_set_has_data(state, volume, false);
	volume_set_erasures(state, volume, 0);
	remove_key(state, location_key(volume->node, volume->name), volume);
	objects_delete(&state->volumes, &volume_schema, &volume->header);
}

void volume_set_has_data(struct state *state, struct volume *volume, bool has_data)
{
	if (has_data != volume->has_data)
		(has_data ? add_key : remove_key)(state, data_key(volume->name), volume);
	volume->has_data = has_data;
}

void volume_set_erasures(struct state *state, struct volume *volume, uint32_t erasures)
{
	state->erasing_volumes += (uint32_t)((erasures > 0) - (volume->erasures > 0));
	volume->erasures = erasures;
}

void volume_add_holder(struct state *state, struct volume *volume, const char *service, uint32_t slot,
		       const char *source)
{
	*ARRAY_ADD(&volume->holders) = (struct volume_holder){ xstrdup(service), slot, xstrdup(source) };
	add_key(state, holder_key(service, slot, source), volume);
}

void volume_drop_holder(struct state *state, struct volume *volume, struct volume_holder *holder)
{
	remove_key(state, holder_key(holder->service, holder->slot, holder->source), volume);
	schema_clear(&volume_holder_schema, holder);
	ARRAY_REMOVE(&volume->holders, holder);
}

void volume_drop_holders(struct state *state, struct volume *volume)
{
	while (volume->holders.count > 0)
		volume_drop_holder(state, volume, &volume->holders.items[volume->holders.count - 1]);
}

/* A service that mounts the volume by its `driver_opts`, or NULL. */
static const struct service_info *first_to_share(const struct state *state, const char *name)
{
	for (const struct name_link *link = references_to(state, REFERS_TO_VOLUME, name); link; link = link->next) {
		const struct service_info *info = link->item;
		const struct container *container = service_profile(info)->spec.container;
		for (size_t i = 0; container && !info->service.removed && i < container->mounts.count; i++)
			if (container->mounts.items[i].storage && text_equal(container->mounts.items[i].source, name))
				return info;
	}
	return NULL;
}

int lookup_volume(const struct state *state, const struct volume_request *request, struct volume **ret,
		  struct error *err)
{
	size_t count = 0;
	/* If a new node has taken a removed one's name, both may have the volume; the older volume is meant. */
	NAME_INDEX_EACH(link, &state->volumes.by_name, text_or(request->name, "")) {
		struct volume *volume = link->item;
		bool is_there = !request->node || text_equal(volume->node_name, request->node);
		bool is_due = request->action != VOLUME_RELEASE || !volume->is_released;
		if (is_there && is_due && count++ == 0)
			*ret = volume;
	}
	if (count > 1 && !request->node)
		return error_set(err, -EINVAL, "%zu nodes have a volume %.80s; name one with --node", count,
				 request->name);
	const struct service_info *user = count == 0 ? first_to_share(state, text_or(request->name, "")) : NULL;
	if (user)
		return error_set(
			err, -EEXIST,
			"%.80s is shared storage that %s mounts; no node keeps it, and it goes with its services",
			request->name, user->service.name);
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
	return oldest_with_key(state, holder_key(task_origin(task).name, task_origin(task).slot, source));
}

/*
 * Finds the volume that a task is to share: one that exists on a single node, and is not held only by the service's own
 * replicas.
 */
static const struct volume *shared_volume(const struct state *state, const struct task_info *task, const char *source)
{
	const struct volume *found = NULL;
	NAME_INDEX_EACH(link, &state->volumes.by_name, source) {
		const struct volume *volume = link->item;
		if (volume->is_released)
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
	const struct origin *origin = task->service->service.origin;
	/* A global service has its volumes on every node, so any will do for its one-off. */
	if (!container || task->task.pinned_node != 0 || (origin && origin->slot == 0))
		return NULL;
	ARRAY_EACH(mount, &container->mounts) {
		if (mount_is_node_volume(mount)) {
			own = own ?: own_volume(state, task, mount->source);
			shared = shared ?: shared_volume(state, task, mount->source);
		}
	}
	return own ?: shared;
}

char *volume_explain_wait(const struct state *state, const struct volume *home, const char *refusal)
{
	const struct node_info *node = state_node(state, home->node);
	if (node && node->node.availability == AVAILABILITY_DRAIN && node->node.stops_pinned)
		return xasprintf("its volume %s is on %s, which is drained; it resumes after `ctl node update "
				 "--availability active %s`",
				 home->name, home->node_name, home->node_name);
	const char *trouble = !node                                           ? "has left the cluster"
			      : node->node.state == NODE_DOWN                 ? "is down"
			      : node->node.availability == AVAILABILITY_DRAIN ? "is drained"
									      : NULL;
	AUTO_FREE char *other = xasprintf("does not take it (%.300s)", text_or(refusal, ""));
	return xasprintf("its volume %s is on %s, which %s; `ctl volume release --node %s %s` lets it begin elsewhere "
			 "without the data",
			 home->name, home->node_name, trouble ?: other, home->node_name, home->name);
}

static char *volume_name_on(const struct task_info *task, const struct container_mount *mount,
			    const struct node_info *node)
{
	char *name = xstrdup(mount->source);
	struct template_context context = task_template_context(task, node);
	template_expand(&name, &context);
	return name;
}

char *task_volume_name(const struct task_info *task, const struct container_mount *mount)
{
	return volume_name_on(task, mount, task->node);
}

/* Appends the known volumes that the task would mount on that node. */
static void add_mounted(const struct state *state, const struct task_info *task, const struct node_info *node,
			volume_list *volumes)
{
	const struct container *container = task->profile->spec.container;
	for (size_t i = 0; container && i < container->mounts.count; i++) {
		const struct container_mount *mount = &container->mounts.items[i];
		AUTO_FREE char *name = mount_is_node_volume(mount) ? volume_name_on(task, mount, node) : NULL;
		const struct volume *volume = name ? state_volume(state, name, node->node.id) : NULL;
		if (volume)
			ARRAY_PUSH(volumes, volume);
	}
}

const struct volume *volume_being_erased(const struct state *state, const struct task_info *task,
					 const struct node_info *node)
{
	AUTO_ARRAY volume_list mounted = { 0 };
	if (state->erasing_volumes > 0)
		add_mounted(state, task, node, &mounted);
	ARRAY_EACH(volume, &mounted)
		if ((*volume)->erasures > 0)
			return *volume;
	return NULL;
}

void volumes_in_use_on(const struct state *state, const struct node_info *node, volume_list *volumes)
{
	NODE_TASKS_EACH(task, node)
		if (task_holds(&task->task))
			add_mounted(state, task, node, volumes);
}

bool task_writes_volume(const struct task_info *task, const char *source)
{
	if (task->profile->spec.container)
		ARRAY_EACH(mount, &task->profile->spec.container->mounts)
			if (mount_is_named_volume(mount) && !mount->read_only &&
			    (!source || text_equal(mount->source, source)))
				return true;
	return false;
}

static bool comes_before(const struct task_info *a, const struct task_info *b)
{
	bool is_one_off = a->service->service.origin;
	return is_one_off != (b->service->service.origin != NULL) ? is_one_off : tasks_compare_order(&a, &b) < 0;
}

const struct task_info *volume_user(const struct state *state, const struct volume *volume)
{
	const struct node_info *node = state_node(state, volume->node);
	const struct task_info *first = NULL;
	for (const struct task_info *task = node ? node->tasks : NULL; task; task = task->next_on_node) {
		AUTO_ARRAY volume_list mounted = { 0 };
		if (task_holds(&task->task) && (!first || comes_before(task, first)))
			add_mounted(state, task, node, &mounted);
		ARRAY_EACH(each, &mounted)
			first = *each == volume ? task : first;
	}
	return first;
}

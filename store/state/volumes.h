/* The state's volumes, and which node each slot's data is on. */
#pragma once

#include "proto/model/volume.h"
#include "store/state/state.h"

struct volume *state_volume(const struct state *state, const char *name, uint64_t node);
/* Of the volumes with that name, the last made that a task has written to; or NULL. */
const struct volume *volume_newest_with_data(const struct state *state, const char *name);
/* Finds the volume that a request names. */
int lookup_volume(const struct state *state, const struct volume_request *request, struct volume **ret,
		  struct error *err);
struct volume_holder *volume_holder_of(const struct volume *volume, const char *service, uint32_t slot,
				       const char *source);

/* The volume that keeps a task's slot to one node, or NULL. The task must not have ended. */
const struct volume *volume_home(const struct state *state, const struct task_info *task);
/* Says why a task that its volume ties to a node waits. `refusal` is the scheduler's reason, used if the node is up. */
char *volume_explain_wait(const struct state *state, const struct volume *home, const char *refusal);
/* The name of the volume that a bound task's mount means, with its templates filled in. */
char *task_volume_name(const struct task_info *task, const struct container_mount *mount);
/* Whether the task can write to the named volume `source`, or with NULL to any. */
bool task_writes_volume(const struct task_info *task, const char *source);
/* A task that has the volume mounted, or NULL. It is a one-off if there is one, and the same on every manager. */
const struct task_info *volume_user(const struct state *state, const struct volume *volume);
typedef ARRAY(const struct volume *) volume_list;
/* Appends those that the node's tasks have mounted, perhaps more than once. */
void volumes_in_use_on(const struct state *state, const struct node_info *node, volume_list *volumes);
/* A volume that the task would mount on that node and whose data is being deleted, or NULL. */
const struct volume *volume_being_erased(const struct state *state, const struct task_info *task,
					 const struct node_info *node);

/* The changes that keep the indexes true. The first takes over what the record owns. */
struct volume *volumes_add(struct state *state, struct volume *volume);
void volumes_delete(struct state *state, struct volume *volume);
void volume_set_has_data(struct state *state, struct volume *volume, bool has_data);
void volume_set_erasures(struct state *state, struct volume *volume, uint32_t erasures);
void volume_add_holder(struct state *state, struct volume *volume, const char *service, uint32_t slot,
		       const char *source);
void volume_drop_holder(struct state *state, struct volume *volume, struct volume_holder *holder);
void volume_drop_holders(struct state *state, struct volume *volume);

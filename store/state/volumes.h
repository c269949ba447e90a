/* Which node a slot's data is on. */
#pragma once

#include "proto/model/volume.h"
#include "store/state/state.h"

struct volume *state_volume(const struct state *state, const char *name, uint64_t node);
/* The one that a request names. */
int lookup_volume(const struct state *state, const struct volume_request *request, struct volume **ret,
		  struct error *err);
struct volume_holder *volume_holder_of(const struct volume *volume, const char *service, uint32_t slot,
				       const char *source);

/* The volume that keeps a task's slot to one node, or NULL. The task must not have ended. */
const struct volume *volume_home(const struct state *state, const struct task_info *task);
/* "its volume V is on N, which is down; ..." `refusal` is why the node does not take the task, if it is fit to. */
char *volume_explain_wait(const struct state *state, const struct volume *home, const char *refusal);
/* Of one of its mounts, on its node. */
char *task_volume_name(const struct task_info *task, const struct container_mount *mount);
/* A task that has it mounted, or NULL. */
const struct task_info *volume_user(const struct state *state, const struct volume *volume);

#include "manager/docker/cursors.h"

struct service_ref service_ref_to(const struct state *state, const struct service_info *info)
{
	return (struct service_ref){ info ? info->service.id : 0, state->revision, info };
}

const struct service_info *service_ref_follow(struct service_ref *ref, const struct state *state)
{
	if (ref->id != 0 && ref->revision != state->revision)
		*ref = service_ref_to(state, state_service(state, ref->id));
	return ref->info;
}

/* Whether the pointer `next` is still valid. At the start it is NULL, which is valid too. */
static bool is_fresh(const struct cursor *cursor, const struct state *state)
{
	return !cursor->next || cursor->revision == state->revision;
}

const struct service_info *cursor_next_service(struct cursor *cursor, const struct state *state)
{
	if (cursor->is_done)
		return NULL;
	const struct service_info *info =
		is_fresh(cursor, state) ? cursor->next : state_service(state, cursor->next_id);
	if (!info)
		for (info = state->services; info && info->order < cursor->next_order;)
			info = info->hh.next;
	const struct service_info *next = info ? info->hh.next : NULL;
	*cursor = next ? (struct cursor){ next->service.id, next->order, next, state->revision }
		       : (struct cursor){ .is_done = true };
	return info;
}

const struct task_info *cursor_next_task(struct cursor *cursor, const struct state *state,
					 const struct service_info *service)
{
	if (cursor->is_done)
		return NULL;
	const struct task_info *info = is_fresh(cursor, state) ? cursor->next : state_task(state, cursor->next_id);
	if (!info)
		for (info = service->tasks; info && info->order < cursor->next_order;)
			info = info->next_in_service;
	const struct task_info *next = info ? info->next_in_service : NULL;
	*cursor = next ? (struct cursor){ next->task.id, next->order, next, state->revision }
		       : (struct cursor){ .is_done = true };
	return info;
}

/*
 * Places in the services, and in one service's tasks, that stay valid while the state changes. With them a walk takes
 * many turns and needs no list of ids. A zeroed cursor is at the start. If the next item has been removed,
 * the walk goes on from that item's place in the order.
 */
#pragma once

#include "store/state/state.h"

struct cursor {
	uint64_t next_id, next_order;
	const void *next; /* saves a look-up, while the state is at `revision` */
	uint64_t revision;
	bool is_done;
};

/* One service, from turn to turn. Zero is none. */
struct service_ref {
	uint64_t id, revision;
	const struct service_info *info; /* while the state is at `revision` */
};

/* `info` may be NULL. */
struct service_ref service_ref_to(const struct state *state, const struct service_info *info);
/* Returns NULL once the service is gone. */
const struct service_info *service_ref_follow(struct service_ref *ref, const struct state *state);

/* Each returns the item at the cursor and moves on, or returns NULL at the end. */
const struct service_info *cursor_next_service(struct cursor *cursor, const struct state *state);
const struct task_info *cursor_next_task(struct cursor *cursor, const struct state *state,
					 const struct service_info *service);

/* The progress of everything that a client waits for after one change: services, drains and restarts. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

typedef ARRAY(struct progress) progress_array;

/* A large service that was found done. Its tasks are not walked again until it changes or loses a node. */
struct done_service {
	uint64_t revision;
	uint32_t serving; /* 0 if nothing is kept */
	struct progress progress;
};

/* What one watch keeps from each call to the next. It is zero at first. */
struct watch_memory {
	uint64_t changed_by_ms;          /* when the services that the deploy changed were done */
	ARRAY(struct done_service) done; /* by position in the request */
};
void watch_memory_clear(struct watch_memory *memory);

/*
 * Returns the progress of each thing in the request, in its order. The services that a deploy changed may be the cure
 * for the others, so those are judged by what happens once the changed ones are done. The request's `unchanged` must be
 * sorted.
 */
progress_array watched_progress(const struct state *state, const struct watch_request *request,
				struct watch_memory *memory);
void progress_array_clear(progress_array *all);
/*
 * Skips the request's services, from that position on, that have all their replicas or are gone, and returns the next
 * position. It looks at no task.
 */
size_t watched_skip_complete(const struct state *state, const struct watch_request *request, size_t from);

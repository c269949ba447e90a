/* The progress of everything that a client waits for after one change: services, drains and restarts. */
#pragma once

#include "proto/messages/views.h"
#include "store/state/state.h"

typedef ARRAY(struct progress) progress_array;

/*
 * Returns the progress of each thing in the request, in its order. The services that a deploy changed may be the cure
 * for the others, so those are judged by what happens once the changed ones are done. `*changed_by_ms` remembers when
 * that was, and is 0 at the first call. The request's `unchanged` must be sorted.
 */
progress_array watched_progress(const struct state *state, const struct watch_request *request,
				uint64_t *changed_by_ms);
void progress_array_clear(progress_array *all);
/*
 * Skips the request's services, from that position on, that have all their replicas or are gone, and returns the next
 * position. It looks at no task.
 */
size_t watched_skip_complete(const struct state *state, const struct watch_request *request, size_t from);

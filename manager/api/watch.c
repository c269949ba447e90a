/* Streams progress until all that is watched has converged, or some of it has failed. */
#include "manager/api/api.h"
#include "manager/api/waiting.h"
#include "manager/views/watched.h"
#include "proto/base/text.h"

enum { KEEP_ALIVE_MS = 500 };

/* Sends the progress that has changed since the last time, and returns the phase of all of it together. */
static enum progress_phase report(const struct manager *manager, struct waiting *waiting)
{
	AUTO(progress_array_clear)
	progress_array all = watched_progress(manager->state, waiting->call->request, &waiting->watch);
	bool all_done = true, any_failed = false;
	for (size_t i = 0; i < all.count; i++) {
		const struct progress *progress = &all.items[i];
		all_done &= progress->phase == PROGRESS_DONE;
		any_failed |= progress->phase == PROGRESS_FAILED;
		char **last =
			i < waiting->last_sent.count ? &waiting->last_sent.items[i] : ARRAY_ADD(&waiting->last_sent);
		AUTO_FREE char *summary = xasprintf("%d %s", progress->phase, progress->message);
		if (!text_equal(*last, summary))
			call_item(waiting->call, progress);
		text_replace(last, summary);
	}
	return any_failed ? PROGRESS_FAILED : all_done ? PROGRESS_DONE : PROGRESS_WAITING;
}

static bool check_progress(struct manager *manager, struct waiting *waiting)
{
	const struct watch_request *request = waiting->call->request;
	uint64_t now = manager_now(manager);
	enum progress_phase phase = waiting->done_ms != 0 ? PROGRESS_DONE : PROGRESS_WAITING;
	if (waiting->checked_index != manager->state->index)
		phase = report(manager, waiting);
	if (phase != PROGRESS_DONE || waiting->done_ms == 0)
		waiting->done_ms = phase == PROGRESS_DONE ? now : 0;
	if (phase == PROGRESS_FAILED || (phase == PROGRESS_DONE && now - waiting->done_ms >= request->settle_ms)) {
		call_reply(waiting->call, NULL);
		return true;
	}
	if (now >= waiting->keep_alive_ms + KEEP_ALIVE_MS) {
		waiting->keep_alive_ms = now;
		call_item(waiting->call, &(struct progress){ 0 });
	}
	call_flush(waiting->call);
	return false;
}

static bool looks_converged(const struct manager *manager, struct waiting *waiting)
{
	const struct watch_request *request = waiting->call->request;
	waiting->services_complete = watched_skip_complete(manager->state, request, waiting->services_complete);
	return waiting->services_complete == request->services.count;
}

void handle_watch(struct manager *manager, struct call *call)
{
	id_array_make_set(&((struct watch_request *)call->request)->unchanged);
	waiting_add(manager, call, check_progress, NULL)->looks_over = looks_converged;
}

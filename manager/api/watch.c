/* Streams progress until all that is watched has converged, or some of it has failed. */
#include "manager/api/api.h"
#include "manager/api/waiting.h"
#include "manager/orchestrator/progress.h"
#include "proto/base/text.h"

static bool check_progress(struct manager *manager, struct waiting *waiting)
{
	if (waiting->checked_index == manager->state->index)
		return false;
	const struct watch_request *request = waiting->call->request;
	size_t services = request->services.count;
	bool all_done = true, any_failed = false;
	for (size_t i = 0; i < services + request->nodes.count; i++) {
		SCOPED(progress, progress);
		progress = i < services ? service_progress(manager->state, request->services.items[i])
					: drain_progress(manager->state, request->nodes.items[i - services]);
		all_done &= progress.phase == PROGRESS_DONE;
		any_failed |= progress.phase == PROGRESS_FAILED;
		char **last =
			i < waiting->last_said.count ? &waiting->last_said.items[i] : ARRAY_ADD(&waiting->last_said);
		AUTO_FREE char *news = xasprintf("%d %s", progress.phase, progress.message);
		if (!text_equal(*last, news))
			call_item(waiting->call, &progress);
		text_replace(last, news);
	}
	if (all_done || any_failed)
		call_reply(waiting->call, NULL);
	else
		call_flush(waiting->call);
	return all_done || any_failed;
}

void handle_watch(struct manager *manager, struct call *call)
{
	waiting_add(manager, call, check_progress, NULL);
}

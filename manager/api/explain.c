/* `service explain` and `stack deploy --dry-run`. */
#include "manager/scheduler/explain.h"
#include "manager/api/api.h"
#include "manager/api/documents.h"
#include "manager/preview.h"
#include "manager/scheduler/scenario.h"
#include "proto/base/units.h"
#include "store/state/lookup.h"
#include "store/state/snapshot.h"

enum { NODES_LISTED = 5 };

static void send_scenario(struct call *call, const struct state *state, const struct service_info *service,
			  uint64_t only)
{
	SCOPED(scenario, scenario);
	scenario_capture(state, service, only, clock_wall_ms(), &scenario);
	json_auto_t *json = schema_to_brief_json(&scenario_schema, &scenario);
	AUTO_FREE char *text = must_have(json_dumps(json, JSON_COMPACT));
	for (size_t at = 0, size = strlen(text); at < size; at += MIB)
		call_item(call, &(struct opaque){ { (uint8_t *)text + at, MIN(size - at, MIB) } });
}

void handle_service_explain(struct manager *manager, struct call *call)
{
	const struct explain_request *request = call->request;
	struct service_info *service;
	struct error err;
	if (api_failed(call, lookup_service(manager->state, request->service, &service, &err), &err))
		return;
	const struct task_info *waiting = service->waiting > 0 ? service->tasks : NULL;
	while (waiting && waiting->task.state != TASK_PENDING)
		waiting = waiting->next_in_service;
	uint64_t only = waiting ? waiting->task.pinned_node : 0;
	SCOPED(explanation, explanation);
	explanation = (struct explanation){ xstrdup(service->service.name), service->waiting };
	explanation.message = waiting && task_message(waiting) ? xstrdup(task_message(waiting)) : NULL;
	explain_placement(manager->state, service_profile(service), only, clock_wall_ms(), NODES_LISTED, &explanation);
	if (request->with_scenario)
		send_scenario(call, manager->state, service, only);
	call_reply(call, &explanation);
}

/* A rehearsal can be long, so it runs off the loop, on a copy of its own. */
struct rehearsing {
	uv_work_t work;
	struct call *call;
	struct buffer snapshot;
	struct preview preview;
	int code;
	struct error err;
};

static void rehearse(uv_work_t *work)
{
	struct rehearsing *job = (struct rehearsing *)work;
	job->code = preview_deploy(buffer_view(&job->snapshot), job->call->request, clock_wall_ms(), &job->preview,
				   &job->err);
}

static void on_rehearsed(uv_work_t *work, int status)
{
	AUTO_FREE struct rehearsing *job = (struct rehearsing *)work;
	((struct manager *)work->data)->rehearsals--;
	if (!api_failed(job->call, job->code, &job->err))
		call_reply(job->call, &job->preview);
	buffer_clear(&job->snapshot);
	schema_clear(&preview_schema, &job->preview);
}

void handle_services_preview(struct manager *manager, struct call *call)
{
	/* The log's writer shares libuv's four threads with these. */
	enum { MOST_REHEARSALS = 2 };
	if (manager->rehearsals >= MOST_REHEARSALS) {
		call_fail(call, -EBUSY, "this manager is busy with %d other dry runs; try again", MOST_REHEARSALS);
		return;
	}
	manager->rehearsals++;
	struct rehearsing *job = NEW(struct rehearsing);
	*job = (struct rehearsing){ .work.data = manager, .call = call };
	state_save(manager->state, &job->snapshot);
	job->preview.index = manager->state->index;
	documents_seal(manager, &((struct services_put *)call->request)->documents);
	uv_queue_work(manager->loop, &job->work, rehearse, on_rehearsed);
}

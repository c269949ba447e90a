/* Answers `service explain`, and sends the case as a scenario for its `--save`. */
#include "manager/scheduler/explain.h"
#include "manager/api/api.h"

#include "proto/base/clock.h"
#include "proto/base/units.h"
#include "store/state/lookup.h"

enum { NODES_LISTED = 5 };

static void send_scenario(struct call *call, const struct state *state, const struct service_info *service)
{
	SCOPED(scenario, scenario);
	explain_capture(state, service, clock_wall_ms(), &scenario);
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
	SCOPED(explanation, explanation);
	explain_service(manager->state, service, clock_wall_ms(), NODES_LISTED, &explanation);
	if (request->with_scenario)
		send_scenario(call, manager->state, service);
	call_reply(call, &explanation);
}

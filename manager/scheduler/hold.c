#include "manager/scheduler/hold.h"

#include "manager/scheduler/clearing.h"
#include "manager/scheduler/quota.h"
#include "proto/base/text.h"
#include "proto/placement/suitability.h"

/* A search rests for 1 ms for each of so many checks. In a small cluster it is made anew each time. */
enum { CHECKS_A_MS_OF_REST = 50, LEAST_CHECKS_TO_REST = 5000 };

void hold_clear(struct hold *hold)
{
	bindings_clear(&hold->places);
	free(hold->gang);
	free(hold->words);
	*hold = (struct hold){ 0 };
}

bool hold_is_allowed(const struct round *round, const struct service_spec *spec)
{
	return spec->priority > round->least_priority &&
	       settings_defaults(&round->state->cluster.settings) >= DEFAULTS_1_1;
}

/* A member of a gang that has been stopped stands for its successor. */
static bool still_waits(const struct task_info *task)
{
	return task->task.state == TASK_PENDING || (task->service->gang_key && task->task.desired != DESIRED_RUNNING);
}

bool hold_is_for(const struct hold *hold, const struct state *state, const struct service_info *service)
{
	if (hold->service != service->service.id || hold->priority != service_profile(service)->spec.priority)
		return false;
	ARRAY_EACH(place, &hold->places) {
		const struct task_info *task = state_task(state, place->task);
		const struct node_info *node = state_node(state, place->node);
		if (!task || !node || !still_waits(task) || !node_suits(service_profile(task->service), &node->node))
			return false;
	}
	return true;
}

uint64_t hold_rest_until(const struct round *round, size_t checks)
{
	return checks < LEAST_CHECKS_TO_REST ? 0 : round->wall_ms + checks / CHECKS_A_MS_OF_REST;
}

static struct clearing find_clearing(struct round *round, const struct claim *claim, size_t *ret_checks)
{
	const struct gang *terms = service_profile(claim->service)->spec.gang;
	bool ignored_quotas = round->ignores_quotas;
	round->ignores_quotas |= claim->is_restart;
	AUTO(trial_close) struct trial trial;
	trial_open(&trial, round, claim->tasks, claim->needed, terms ? gang_topology_key(terms) : NULL);
	struct clearing clearing = clearing_find(&trial, true);
	round->ignores_quotas = ignored_quotas;
	*ret_checks = trial_checks(&trial);
	return clearing;
}

bool hold_find(struct hold *hold, struct round *round, const struct claim *claim, size_t *checks)
{
	const struct service_info *service = claim->service;
	if (service->team && !claim->is_restart && quota_test_tasks(round, claim->tasks, claim->needed).bound)
		return false;
	if (round->wall_ms < hold->until_ms && hold->places.count == claim->needed &&
	    hold_is_for(hold, round->state, service))
		return true;
	size_t spent;
	AUTO(clearing_clear) struct clearing clearing = find_clearing(round, claim, &spent);
	*checks += spent;
	if (clearing.places.count == 0)
		return false;
	hold_clear(hold);
	AUTO_FREE char *nodes = places_text(round->state, &clearing.places);
	*hold = (struct hold){ .service = service->service.id,
			       .priority = service_profile(service)->spec.priority,
			       .gang = claim->gang ? xstrdup(claim->gang) : NULL,
			       .generation = round->state->generation,
			       .places = clearing.places,
			       .words = xasprintf("room is held on %s for %s%s", nodes, claim->gang ? "the gang " : "",
						  claim->gang ?: service->service.name),
			       .until_ms = hold_rest_until(round, spent) };
	clearing.places = (binding_array){ 0 };
	return true;
}

bool hold_concerns(const struct hold *hold, const struct state *state, const struct profile *profile)
{
	ARRAY_EACH(place, &hold->places)
		if (node_suits(profile, &state_node(state, place->node)->node))
			return true;
	return false;
}

void promise_places(struct round *round, const binding_array *places)
{
	ARRAY_EACH(place, places)
		round_promise(round, round_candidate(round, place->node),
			      &(struct task){ .state = TASK_ASSIGNED, .held = &place->held },
			      service_profile(state_task(round->state, place->task)->service));
}

char *places_text(const struct state *state, const binding_array *places)
{
	enum { NODES_NAMED = 3 };
	AUTO_ARRAY id_array all = { 0 }, named = { 0 };
	struct buffer text = { 0 };
	ARRAY_EACH(place, places) {
		ARRAY_PUSH(&all, place->node);
		if (named.count == NODES_NAMED || id_array_has(&named, place->node))
			continue;
		ARRAY_PUSH(&named, place->node);
		buffer_separate(&text, ", ");
		buffer_add_text(&text, state_node(state, place->node)->node.name);
	}
	id_array_make_set(&all);
	if (all.count > named.count)
		buffer_printf(&text, " and %zu more node%s", all.count - named.count, plural(all.count - named.count));
	return buffer_take_text(&text);
}

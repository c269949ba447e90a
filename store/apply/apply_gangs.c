/* Gangs: the checks of a request that concerns one, and the binding of its members, all or none. */
#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/gangs.h"
#include "store/state/teams.h"

/* A service as a request would leave it. */
struct proposal {
	struct gang_service service;
	char *key; /* of its gang, or NULL */
};
typedef ARRAY(struct proposal) proposal_array;

struct request {
	const struct state *state;
	proposal_array proposals;
	const char *pruned_stack; /* whose other services go, or NULL */
};

static void request_clear(struct request *request)
{
	ARRAY_EACH(proposal, &request->proposals)
		free(proposal->key);
	array_clear(&request->proposals);
}

/* Of two proposals for one service, the later counts. */
static const struct proposal *proposal_for(const struct request *request, const char *name)
{
	for (size_t i = request->proposals.count; i-- > 0;)
		if (text_equal(request->proposals.items[i].service.name, name))
			return &request->proposals.items[i];
	return NULL;
}

static const struct service_spec *spec_of(const struct request *request, const char *name)
{
	const struct proposal *proposal = proposal_for(request, name);
	const struct service_info *existing = state_service_named(request->state, name);
	return proposal ? proposal->service.spec : existing ? &service_profile(existing)->spec : NULL;
}

/* A service that waits for another of its gang, directly or not, would wait for ever. */
static int check_dependencies(const struct request *request, const struct gang_service *service,
			      const gang_service_array *gang, struct error *err)
{
	AUTO_ARRAY string_array awaited = { 0 };
	ARRAY_PUSH(&awaited, (char *)service->name);
	for (size_t i = 0; i < awaited.count; i++) {
		const struct service_spec *spec = spec_of(request, awaited.items[i]);
		for (size_t at = 0; spec && at < spec->depends_on.count; at++)
			if (!text_listed(&awaited, spec->depends_on.items[at].service))
				ARRAY_PUSH(&awaited, spec->depends_on.items[at].service);
	}
	ARRAY_EACH(other, gang)
		if (other != service && text_listed(&awaited, other->name))
			return error_set(err, -EINVAL,
					 "%s depends on %s, and the two are in one gang, so neither could start first; "
					 "remove the depends_on",
					 service->name, other->name);
	return 0;
}

static int check_gang(const struct request *request, const char *key, struct error *err)
{
	AUTO_ARRAY gang_service_array gang = { 0 };
	ARRAY_EACH(proposal, &request->proposals)
		if (text_equal(proposal->key, key) && proposal_for(request, proposal->service.name) == proposal)
			ARRAY_PUSH(&gang, proposal->service);
	NAME_INDEX_EACH(link, &request->state->gangs, key) {
		const struct service_info *info = link->item;
		const struct service *service = &info->service;
		bool is_pruned = request->pruned_stack && text_equal(service->stack, request->pruned_stack);
		if (!is_pruned && !proposal_for(request, service->name))
			*ARRAY_ADD(&gang) =
				(struct gang_service){ service->name, service->replicas, &service_profile(info)->spec };
	}
	ARRAY_EACH(service, &gang)
		if (service->spec->depends_on.count > 0 && check_dependencies(request, service, &gang, err) < 0)
			return -EINVAL;
	return gang.count > 0 ? gang_check(&gang, err) : 0;
}

static int check_request(const struct request *request, struct error *err)
{
	AUTO_ARRAY string_array checked = { 0 };
	ARRAY_EACH(proposal, &request->proposals) {
		if (!proposal->key || text_listed(&checked, proposal->key))
			continue;
		if (check_gang(request, proposal->key, err) < 0)
			return -EINVAL;
		ARRAY_PUSH(&checked, proposal->key);
	}
	return 0;
}

int apply_check_gangs(const struct state *state, const struct services_put *put, struct error *err)
{
	AUTO(request_clear)
	struct request request = { state, .pruned_stack = put->prune ? text_or(put->stack, NULL) : NULL };
	ARRAY_EACH(definition, &put->services) {
		const struct service_info *old = state_service_named(state, definition->name);
		uint32_t replicas = old && definition->keep_replicas ? old->service.replicas : definition->replicas;
		*ARRAY_ADD(&request.proposals) = (struct proposal){ { definition->name, replicas, &definition->spec },
								    gang_key_of(old ? old->service.stack : put->stack,
										definition->name, &definition->spec) };
	}
	return check_request(&request, err);
}

int apply_check_gang_scales(const struct state *state, const struct services_scale *scale,
			    struct service_info *const *services, struct error *err)
{
	AUTO(request_clear) struct request request = { state };
	for (size_t i = 0; i < scale->scales.count; i++)
		if (services[i]->gang_key)
			*ARRAY_ADD(&request.proposals) =
				(struct proposal){ { services[i]->service.name, scale->scales.items[i].replicas,
						     &service_profile(services[i])->spec },
						   xstrdup(services[i]->gang_key) };
	return check_request(&request, err);
}

void apply_gang_runs_again(struct applying *applying, const struct service_info *service)
{
	if (!service->gang_key || service->service.replicas == 0)
		return;
	const struct service_spec *spec = &service_profile(service)->spec;
	if (spec->gang->min > 0 || spec->schedule)
		return;
	NAME_INDEX_EACH(link, &applying->state->gangs, service->gang_key) {
		const struct service_info *member = link->item;
		for (struct task_info *task = member->tasks; task; task = task->next_in_service) {
			if (task->task.desired != DESIRED_RUNNING || !gang_member_is_done(task))
				continue;
			tables_begin_task_change(task);
			task->task.restart_asked_ms = applying->now_ms;
			task_add_event(&task->task, applying->now_ms, "runs again with its gang, since %s has changed",
				       service->service.name);
			tables_end_task_change(applying->state, task);
		}
	}
}

static bool is_in_domain(const struct gang_survey *gang, const struct node_info *node, const char *domain)
{
	const char *value = node ? gang_domain_of(gang->terms, &node->node) : NULL;
	return value && domain && text_equal(value, domain);
}

/* Whether the tasks are enough to start the gang, each in a slot of its own. */
static bool are_enough(const struct gang_survey *gang, const task_array *tasks)
{
	AUTO_ARRAY id_array members = { 0 };
	ARRAY_EACH(each, tasks) {
		const struct task_info *task = *each;
		if (task->profile != service_profile(task->service) ||
		    task->task.slot > task->service->service.replicas)
			return false;
		ARRAY_PUSH(&members, task->service->order << 32 | task->task.slot);
	}
	id_array_make_set(&members);
	return members.count == tasks->count && members.count >= gang->needed;
}

static void count_as_bound(struct state *state, const struct task_info *task, const struct binding *binding, int delta)
{
	allocations_count(&state_node(state, binding->node)->allocated,
			  &(struct task){ .state = TASK_ASSIGNED, .held = (struct holdings *)&binding->held },
			  task->profile, delta);
}

/* A gang's services are of one stack, and so of one team. */
static bool is_within_quota(const task_array *tasks, const struct binding *bindings)
{
	assert(tasks->items);
	const struct team_info *team = tasks->items[0]->service->team;
	AUTO(amounts_clear) amount_array sum = { 0 };
	for (size_t i = 0; team && i < tasks->count; i++)
		amounts_add_tasks(&sum, &tasks->items[i]->profile->spec, &bindings[i].held, 1);
	return team_admits(team, &sum);
}

/* Checks each binding with those before it counted in, and leaves the state as it was. */
static bool may_bind_all(struct state *state, const struct gang_survey *gang, const task_array *tasks,
			 const struct binding *bindings)
{
	const struct node_info *first = state_node(state, bindings->node);
	if (!first || !are_enough(gang, tasks) || gang_lacking_network(state, tasks) ||
	    !is_within_quota(tasks, bindings))
		return false;
	const char *domain = gang_domain_of(gang->terms, &first->node);
	size_t sound = 0;
	for (; sound < tasks->count; sound++) {
		const struct node_info *node = state_node(state, bindings[sound].node);
		if (!is_in_domain(gang, node, domain) ||
		    !apply_may_bind(state, tasks->items[sound], node, &bindings[sound]))
			break;
		count_as_bound(state, tasks->items[sound], &bindings[sound], +1);
	}
	for (size_t i = sound; i-- > 0;)
		count_as_bound(state, tasks->items[i], &bindings[i], -1);
	return sound == tasks->count;
}

size_t apply_gang_bindings(struct applying *applying, struct binding *bindings, size_t count)
{
	struct state *state = applying->state;
	const struct service_info *service = state_task(state, bindings->task)->service;
	AUTO_ARRAY task_array tasks = { 0 };
	for (const struct task_info *task; tasks.count < count &&
					   (task = state_task(state, bindings[tasks.count].task)) &&
					   services_share_gang(task->service, service);)
		ARRAY_PUSH(&tasks, task);
	AUTO(gang_survey_clear) struct gang_survey gang;
	gang_survey(state, service, &gang);
	bool starts = !gang.placed && may_bind_all(state, &gang, &tasks, bindings);
	if (!starts && !gang_is_running(&gang))
		return tasks.count;
	state->common_revision = state->revision; /* ranks may change in members that have no binding here */
	/* The ranks come first, since whoever is told of a binding may ask for them. */
	gang_assign_ranks(&gang);
	for (size_t i = 0; i < tasks.count; i++) {
		struct task_info *task = (struct task_info *)tasks.items[i];
		struct node_info *node = state_node(state, bindings[i].node);
		if (starts ||
		    (is_in_domain(&gang, node, gang_domain(&gang)) && apply_may_bind(state, task, node, &bindings[i])))
			apply_bind(applying, task, node, &bindings[i]);
	}
	gang_survey_clear(&gang);
	gang_survey(state, service, &gang);
	gang_assign_ranks(&gang);
	return tasks.count;
}

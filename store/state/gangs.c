#include "store/state/gangs.h"

#include "proto/base/text.h"
#include "store/state/networks.h"

/* What a slot counts as. It takes the highest of its tasks'. */
enum standing { ABSENT, ENDED, DONE, PENDING, BOUND };

struct member {
	enum standing standing;
	const struct task_info *task;
};

char *gang_key_of(const char *stack, const char *service, const struct service_spec *spec)
{
	if (!spec->gang)
		return NULL;
	return text_is_empty(spec->gang->name) ? xstrdup(service)
					       : xasprintf("%s/%s", text_or(stack, ""), spec->gang->name);
}

void gangs_follow_service(struct state *state, struct service_info *info)
{
	const struct service *service = &info->service;
	AUTO_FREE char *old = info->gang_key;
	info->gang_key =
		service->removed ? NULL : gang_key_of(service->stack, service->name, &service_current(service)->spec);
	if (info->gang_key)
		name_index_add(&state->gangs, info->gang_key, info, info->order);
	if (!old)
		return;
	name_index_remove(&state->gangs, old, info);
	/* The ranks of the services that it leaves behind may change. */
	if (!text_equal(old, info->gang_key) && state->observer.service_changed)
		NAME_INDEX_EACH(link, &state->gangs, old)
			state->observer.service_changed(state->observer.data, link->item);
}

bool gang_member_is_done(const struct task_info *info)
{
	const struct service *service = &info->service->service;
	const struct service_version *current = service_current(service);
	bool is_current =
		current->spec.schedule ? info->task.run == service->run.number : info->task.version == current->number;
	return info->task.state == TASK_COMPLETE && is_current && info->task.restart_asked_ms == 0 &&
	       (mode_is_job(service->mode) || current->spec.restart.condition != RESTART_ANY);
}

static enum standing standing_of(const struct task_info *info)
{
	const struct task *task = &info->task;
	if (task->desired != DESIRED_RUNNING)
		return ABSENT;
	if (task_has_ended(task))
		return gang_member_is_done(info) ? DONE : ENDED;
	if (task->state == TASK_PENDING)
		return info->profile == service_profile(info->service) ? PENDING : ABSENT;
	return task_is_on_down_node(info) ? ABSENT : BOUND;
}

static bool is_outdated(const struct gang_survey *gang, const struct task_info *task, uint32_t first_rank)
{
	const struct gang_ranks *ranks = &task->service->service.ranks;
	const struct gang *had = task->profile->spec.gang, *has = service_profile(task->service)->spec.gang;
	return !had || (had != has && !(text_equal(had->name, has->name) && text_equal(had->within, has->within))) ||
	       ranks->first != first_rank || (has->min == 0 && ranks->size != gang->size);
}

static void survey_service(const struct service_info *service, uint32_t first_rank, struct gang_survey *gang)
{
	uint32_t replicas = service->service.replicas;
	AUTO_FREE struct member *members = xcalloc(replicas + 1, sizeof(*members));
	if (!service->service.has_started && replicas > 0 && service_profile(service)->spec.depends_on.count > 0)
		gang->held_back = service;
	SERVICE_TASKS_EACH(info, service) {
		const struct task *task = &info->task;
		if (task_holds(task) && task->desired == DESIRED_RUNNING) {
			gang->placed = info;
			gang->is_outdated |= is_outdated(gang, info, first_rank);
		} else if (task_holds(task)) {
			gang->stopping += !task_is_stuck(task) && !task_is_on_down_node(info);
		}
		enum standing standing = standing_of(info);
		if (task->slot <= replicas && standing >= members[task->slot].standing)
			members[task->slot] = (struct member){ standing, info };
	}
	for (const struct member *member = members + 1; member <= members + replicas; member++) {
		gang->bound += member->standing == BOUND;
		gang->pending += member->standing == PENDING;
		gang->done += member->standing == DONE;
		gang->absent += member->standing == ABSENT;
		if (member->standing == ENDED)
			ARRAY_PUSH(&gang->ended, member->task);
		if (member->standing == BOUND && !gang->leader)
			gang->leader = member->task;
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct service_info *const *)a)->service.name,
		      (*(struct service_info *const *)b)->service.name);
}

void gang_survey(const struct state *state, const struct service_info *service, struct gang_survey *ret)
{
	const struct gang *terms = service_profile(service)->spec.gang;
	*ret = (struct gang_survey){ .terms = terms, .name = text_or(terms->name, service->service.name) };
	uint32_t least = 0, rank = 0;
	NAME_INDEX_EACH(link, &state->gangs, service->gang_key) {
		ARRAY_PUSH(&ret->services, link->item);
		ret->size += ((const struct service_info *)link->item)->service.replicas;
	}
	ARRAY_SORT(&ret->services, compare_names);
	ARRAY_EACH(each, &ret->services) {
		survey_service(*each, rank, ret);
		rank += (*each)->service.replicas;
		least = MAX(least, service_profile(*each)->spec.gang->min ?: ret->size);
	}
	ret->needed = MAX(least - MIN(least, ret->done), 1u);
}

void gang_survey_clear(struct gang_survey *gang)
{
	array_clear(&gang->services);
	array_clear(&gang->ended);
}

bool gang_is_running(const struct gang_survey *gang)
{
	return gang->bound >= gang->needed && !gang->is_outdated;
}

bool gang_is_broken(const struct gang_survey *gang)
{
	return gang->placed && !gang_is_running(gang);
}

int gang_survey_check(const struct gang_survey *gang, struct error *err)
{
	AUTO_ARRAY gang_service_array services = { 0 };
	ARRAY_EACH(each, &gang->services)
		*ARRAY_ADD(&services) = (struct gang_service){ (*each)->service.name, (*each)->service.replicas,
							       &service_profile(*each)->spec };
	return gang_check(&services, err);
}

const char *gang_domain_of(const struct gang *terms, const struct node *node)
{
	const char *key = gang_topology_key(terms);
	return key ? node_label(node, key) : "";
}

const char *gang_domain(const struct gang_survey *gang)
{
	return gang->leader ? gang_domain_of(gang->terms, &gang->leader->node->node) : NULL;
}

bool services_share_gang(const struct service_info *a, const struct service_info *b)
{
	return a->gang_key && text_equal(a->gang_key, b->gang_key);
}

void gang_placed_tasks(const struct state *state, const struct service_info *service, task_array *ret)
{
	NAME_INDEX_EACH(link, &state->gangs, service->gang_key)
		SERVICE_TASKS_EACH(task, (const struct service_info *)link->item)
			if (task_holds(&task->task) && task_is_active(&task->task))
				ARRAY_PUSH(ret, task);
}

void gang_pending_tasks(const struct gang_survey *gang, task_array *ret)
{
	ARRAY_EACH(service, &gang->services)
		SERVICE_TASKS_EACH(task, *service)
			if (task->task.state == TASK_PENDING && task->profile == service_profile(*service) &&
			    task->task.slot <= (*service)->service.replicas)
				ARRAY_PUSH(ret, task);
}

const char *gang_lacking_network(const struct state *state, const task_array *tasks)
{
	AUTO_ARRAY id_array wanted = { 0 }, networks = { 0 };
	ARRAY_EACH(task, tasks) {
		const struct networking *networking = (*task)->profile->spec.networking;
		for (size_t i = 0; networking && i < networking->attachments.count; i++) {
			const char *name = networking->attachments.items[i].network;
			const struct network *network = state_network_named(state, name);
			if (!network || network->removed)
				return name;
			ARRAY_PUSH(&wanted, network->id);
			if (!id_array_has(&networks, network->id))
				ARRAY_PUSH(&networks, network->id);
		}
	}
	ARRAY_EACH(id, &networks) {
		uint32_t count = 0;
		ARRAY_EACH(each, &wanted)
			count += *each == *id;
		if (count > network_free_addresses(state, state_network(state, *id)))
			return state_network(state, *id)->name;
	}
	return NULL;
}

void gang_assign_ranks(const struct gang_survey *gang)
{
	uint32_t rank = 0;
	ARRAY_EACH(each, &gang->services) {
		struct service *service = &(*each)->service;
		service->ranks.first = rank;
		service->ranks.size = gang->size;
		rank += service->replicas;
	}
	const struct task_info *leader = gang->leader;
	if (!leader)
		return;
	AUTO_FREE char *address = leader->profile->spec.networking
					  ? task_rank_name(leader)
					  : xstrdup(text_or(leader->node->node.description.address, ""));
	ARRAY_EACH(each, &gang->services)
		text_replace(&(*each)->service.ranks.leader, address);
}

bool task_has_rank(const struct task_info *task)
{
	return task->service->gang_key && task->profile->spec.gang && task->service->service.ranks.size > 0;
}

uint32_t task_rank(const struct task_info *task)
{
	return task->service->service.ranks.first + task->task.slot - 1;
}

const char *gang_short_name(const struct service_info *info)
{
	const struct service *service = &info->service;
	const char *rest = service->stack ? text_after(service->name, service->stack) : NULL;
	return text_or(service_profile(info)->spec.gang->name, rest && *rest == '_' ? rest + 1 : service->name);
}

char *task_rank_name(const struct task_info *task)
{
	return xasprintf("%s-%u", gang_short_name(task->service), task_rank(task));
}

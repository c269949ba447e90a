#include "manager/scheduler/rebalance.h"

#include "manager/scheduler/placer.h"
#include "store/state/volumes.h"

/* A budget, so that a request never holds up Raft. Another request finds the moves that are left. */
enum { CHECKS_A_REBALANCE = 8000000 };

bool service_is_moving(const struct service_info *service)
{
	SERVICE_TASKS_EACH(task, service)
		if (task_is_active(&task->task) &&
		    (task->profile != service_profile(service) || task->task.is_outgoing || task->task.moves_to != 0))
			return true;
	return false;
}

static int check_service(const struct service_info *info, struct error *err)
{
	const struct service *service = &info->service;
	if (service->mode != MODE_REPLICATED)
		return error_set(err, -EEXIST, "%s is %s, and only a replicated service can be rebalanced",
				 service->name, enum_name(service_mode_names, service->mode));
	if (info->gang_key)
		return error_set(err, -EEXIST,
				 "%s is in a gang, whose tasks are placed together and not moved one by one",
				 service->name);
	if (service_is_moving(info))
		return error_set(err, -EEXIST, "%s is in the middle of an update or a move; rebalance it afterwards",
				 service->name);
	return 0;
}

static const struct ranked *find_ranked(const ranked_array *ranking, const struct candidate_node *candidate)
{
	ARRAY_EACH(ranked, ranking)
		if (ranked->candidate == candidate)
			return ranked;
	return NULL;
}

/* Returns a better node for a task that has been counted out of `source`, or NULL. Winning a tie is not enough. */
static struct candidate_node *better_node(struct placer *placer, const struct candidate_node *source)
{
	AUTO_ARRAY ranked_array ranking = { 0 };
	placer_score_all(placer, &ranking);
	const struct ranked *here = find_ranked(&ranking, source), *best = NULL;
	ARRAY_EACH(ranked, &ranking)
		if (ranked != here && (!best || placer_compare(placer, ranked, best) < 0))
			best = ranked;
	if (!best)
		return NULL;
	if (here)
		return placer_compare_evenness(placer, best, here) < 0 ? best->candidate : NULL;
	/*
	 * Its node would not take it again. Move it only if a rule between tasks refuses it, or if the move evens the
	 * service out.
	 */
	const struct prepared *blamed = placer_refusal(placer, source);
	return blamed->rule->tasks_changed ||
			       best->service_tasks <
				       allocations_active_of(source->allocated, placer->batch.profile->service)
		       ? best->candidate
		       : NULL;
}

/* Plans a move if a better node exists. The successor starts while the task still runs, so both must fit at once. */
static bool try_move(struct placer *placer, struct candidate_node *source, const struct task_info *info,
		     struct rebalance *ret)
{
	struct task outgoing = info->task;
	outgoing.is_outgoing = true;
	placer_book(placer, source, &info->task, info->profile, -1);
	struct candidate_node *target = better_node(placer, source);
	placer_book(placer, source, &outgoing, info->profile, +1);
	if (!target || placer_refusal(placer, target)) {
		placer_book(placer, source, &outgoing, info->profile, -1);
		placer_book(placer, source, &info->task, info->profile, +1);
		return false;
	}
	SCOPED(binding, binding);
	binding = placer_bind(placer, target, &info->task);
	*ARRAY_ADD(&ret->moves) = (struct move){ info->task.id, target->id };
	return true;
}

int rebalance_plan(const struct state *state, const struct service_info *service, uint64_t wall_ms,
		   struct rebalance *ret, struct error *err)
{
	if (check_service(service, err) < 0)
		return -EEXIST;
	ret->service = service->service.id;
	AUTO(round_end) struct round round = round_begin(state, wall_ms);
	AUTO(placer_close) struct placer placer;
	placer_open(&placer, &round, service_profile(service));
	AUTO_FREE task_array *sources = xcalloc(round.candidates.count, sizeof(*sources)); /* the newest last */
	AUTO_FREE bool *is_settled = xcalloc(round.candidates.count, sizeof(bool));
	SERVICE_TASKS_EACH(task, service)
		if (task_is_serving(task) && !volume_home(state, task))
			ARRAY_PUSH(&sources[round_candidate(&round, task->task.node)->index], task);
	while (placer.checks < CHECKS_A_REBALANCE) {
		struct candidate_node *fullest = NULL;
		ARRAY_EACH(candidate, &round.candidates)
			if (sources[candidate->index].count > 0 && !is_settled[candidate->index] &&
			    (!fullest || allocations_active_of(candidate->allocated, ret->service) >
						 allocations_active_of(fullest->allocated, ret->service)))
				fullest = candidate;
		if (!fullest)
			break;
		task_array *tasks = &sources[fullest->index];
		is_settled[fullest->index] = !try_move(&placer, fullest, tasks->items[tasks->count - 1], ret);
		if (!is_settled[fullest->index]) {
			tasks->count--;
			memset(is_settled, 0, round.candidates.count * sizeof(bool));
		}
	}
	ARRAY_EACH(candidate, &round.candidates)
		array_clear(&sources[candidate->index]);
	return 0;
}

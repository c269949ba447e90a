#include "manager/scheduler/make_room.h"

#include "manager/scheduler/capacity.h"
#include "manager/scheduler/gang_fit.h"
#include "manager/scheduler/movable.h"
#include "manager/scheduler/planned_moves.h"
#include "manager/scheduler/room_trial.h"
#include "manager/scheduler/writers.h"
#include "proto/base/text.h"

/* Budgets, in checks of a node. */
enum {
	WORK_TO_FIND = 40000000,      /* for the greedy search */
	WORK_ON_KNOWN_SETS = 6000000, /* in one of its steps */
	WORK_ON_OTHER_SETS = 1000000,
	WORK_TO_IMPROVE = 2000000, /* for the exhaustive search */
};
/* While many tasks lack room, one step clears a node for each of a part of them. */
enum { TASKS_A_NODE_IN_BULK = 4 };
enum { MOST_MOVES = 1000 };

struct search {
	struct room_goal goal;
	task_array movable;  /* those of one node are together */
	size_t most_in_bulk; /* nodes that one step may clear; it is halved each time that fails */
	/* The best plan so far. */
	task_array leaving;
	planned_move_array moves;
	move_array places; /* of the waiting tasks */
	size_t fitting;
};

/* The movable tasks of one node, without which the next waiting task would fit there. */
struct clearable {
	struct candidate_node *candidate;
	task_array tasks;
	task_array enough; /* some of them that suffice, and of which none can be spared */
};
typedef ARRAY(struct clearable) clearable_array;

/* A walk through the sets of `size` tasks that add to `chosen`. */
struct subsets {
	struct search *search;
	const task_array *tasks;
	task_array chosen;
	size_t least_fitting, most_work, most_work_on_known;
	struct placer *placer; /* with these two, a set is tried only if the next task then fits there */
	struct candidate_node *candidate;
};

static void search_clear(struct search *search)
{
	array_clear(&search->goal.waiting);
	array_clear(&search->goal.stopping);
	array_clear(&search->goal.held_nodes);
	cpuset_free(&search->goal.domain);
	array_clear(&search->movable);
	array_clear(&search->leaving);
	array_clear(&search->places);
	planned_moves_clear(&search->moves);
}

static void append_tasks(task_array *to, const task_array *tasks)
{
	ARRAY_EACH(task, tasks)
		ARRAY_PUSH(to, *task);
}

static bool is_within(struct search *search, size_t most_work)
{
	search->goal.is_cut_short |= search->goal.work >= most_work;
	return search->goal.work < most_work;
}

/* Makes these moves the best plan, if they can be made and let at least that many tasks fit. */
static bool try_moves(struct search *search, const task_array *leaving, size_t least_fitting)
{
	AUTO(room_trial_end) struct room_trial trial;
	room_trial_begin(&trial, &search->goal, leaving);
	planned_move_array moves = { 0 };
	if (trial.fitting < least_fitting || !room_trial_relocate(&trial, leaving, &moves))
		return false;
	planned_moves_clear(&search->moves);
	search->moves = moves;
	search->fitting = MIN(trial.fitting, search->goal.wanted);
	search->leaving.count = 0;
	append_tasks(&search->leaving, leaving);
	search->places.count = 0;
	ARRAY_EACH(member, &trial.waiting.members)
		if (member->candidate)
			ARRAY_PUSH(&search->places, ((struct move){ member->task->task.id, member->candidate->id }));
	return true;
}

static void book(struct placer *placer, struct candidate_node *candidate, const struct task_info *task, int delta)
{
	if (placer)
		placer_book(placer, candidate, &task->task, task->profile, delta);
}

static bool walk_subsets(struct subsets *walk, size_t first, size_t size)
{
	if (size == 0) {
		walk->search->goal.work++;
		return (!walk->placer || !placer_refusal(walk->placer, walk->candidate)) &&
		       try_moves(walk->search, &walk->chosen, walk->least_fitting);
	}
	const struct task_info **tasks = walk->tasks->items;
	for (size_t at = first; at + size <= walk->tasks->count && is_within(walk->search, walk->most_work); at++) {
		if (at > first && tasks_move_alike(tasks[at - 1], tasks[at]))
			continue;
		ARRAY_PUSH(&walk->chosen, tasks[at]);
		book(walk->placer, walk->candidate, tasks[at], -1);
		bool is_found = walk_subsets(walk, at + 1, size - 1);
		book(walk->placer, walk->candidate, tasks[at], +1);
		walk->chosen.count--;
		if (is_found)
			return true;
	}
	return false;
}

/* Takes every task away, and puts back each that still lets the waiting one fit. Returns whether it can fit at all. */
static bool find_enough(struct placer *placer, struct clearable *node)
{
	ARRAY_EACH(task, &node->tasks)
		book(placer, node->candidate, *task, -1);
	bool is_possible = !placer_refusal(placer, node->candidate);
	for (size_t i = node->tasks.count; i-- > 0;) {
		book(placer, node->candidate, node->tasks.items[i], +1);
		if (is_possible && placer_refusal(placer, node->candidate)) {
			book(placer, node->candidate, node->tasks.items[i], -1);
			ARRAY_PUSH(&node->enough, node->tasks.items[i]);
		}
	}
	ARRAY_EACH(task, &node->enough)
		book(placer, node->candidate, *task, +1);
	return is_possible;
}

static void clearable_array_clear(clearable_array *nodes)
{
	ARRAY_EACH(node, nodes) {
		array_clear(&node->tasks);
		array_clear(&node->enough);
	}
	array_clear(nodes);
}

static void list_clearable(struct search *search, struct placer *placer, uint64_t only, clearable_array *ret)
{
	AUTO_ARRAY id_array gone = { 0 };
	ARRAY_EACH(task, &search->leaving)
		ARRAY_PUSH(&gone, (*task)->task.id);
	id_array_make_set(&gone);
	const struct task_info **task = search->movable.items, **end = task + search->movable.count;
	while (task < end) {
		struct clearable node = { round_candidate(placer->batch.round, (*task)->task.node) };
		for (; task < end && (*task)->task.node == node.candidate->id; task++)
			if (!id_set_has(&gone, (*task)->task.id))
				ARRAY_PUSH(&node.tasks, *task);
		if ((only == 0 || only == node.candidate->id) &&
		    hwloc_bitmap_isset(search->goal.domain, (unsigned)node.candidate->index) &&
		    find_enough(placer, &node))
			ARRAY_PUSH(ret, node);
		else
			array_clear(&node.tasks);
	}
	search->goal.work += search->movable.count;
}

/* Tries to clear one node with exactly `size` more moves. The sets that find_enough() gave come first, as they are
 * known. */
static bool clear_with(struct subsets *walk, const clearable_array *nodes, size_t size)
{
	struct search *search = walk->search;
	ARRAY_EACH(node, nodes) {
		if (node->enough.count != size || !is_within(search, walk->most_work_on_known))
			continue;
		append_tasks(&walk->chosen, &node->enough);
		if (try_moves(search, &walk->chosen, walk->least_fitting))
			return true;
		walk->chosen.count -= size;
	}
	ARRAY_EACH(node, nodes) {
		walk->tasks = &node->tasks;
		walk->candidate = node->candidate;
		if (walk_subsets(walk, 0, size))
			return true;
	}
	return false;
}

/* Clears several of the cheapest nodes at once, since each trial costs as much as all the moves before it. */
static bool clear_in_bulk(struct search *search, const clearable_array *nodes)
{
	size_t cheapest = SIZE_MAX;
	ARRAY_EACH(node, nodes)
		cheapest = MIN(cheapest, node->enough.count);
	for (;;) {
		size_t most = MIN(search->most_in_bulk, (search->goal.wanted - search->fitting) / TASKS_A_NODE_IN_BULK),
		       count = 0;
		AUTO_ARRAY task_array leaving = { 0 };
		append_tasks(&leaving, &search->leaving);
		ARRAY_EACH(node, nodes) {
			if (node->enough.count == cheapest && count < most && leaving.count + cheapest <= MOST_MOVES) {
				append_tasks(&leaving, &node->enough);
				count++;
			}
		}
		if (count < 2)
			return false;
		if (try_moves(search, &leaving, search->fitting + count))
			return true;
		search->most_in_bulk = count / 2;
	}
}

/* Adds the fewest moves off one node that let one more task fit, or those of several nodes. */
static bool take_step(struct search *search)
{
	AUTO(room_trial_end) struct room_trial trial;
	room_trial_begin(&trial, &search->goal, &search->leaving);
	if (!trial.left_out)
		return false;
	struct placer *placer = &trial.left_out->part->placer;
	AUTO(clearable_array_clear) clearable_array nodes = { 0 };
	list_clearable(search, placer, trial_begin_member(&trial.waiting, trial.left_out), &nodes);
	if (clear_in_bulk(search, &nodes))
		return true;
	size_t largest = 0;
	ARRAY_EACH(node, &nodes)
		largest = MAX(largest, node->tasks.count);
	struct subsets walk = { search, .least_fitting = search->fitting + 1,
				.most_work = search->goal.work + WORK_ON_OTHER_SETS,
				.most_work_on_known = search->goal.work + WORK_ON_KNOWN_SETS, .placer = placer };
	append_tasks(&walk.chosen, &search->leaving);
	bool is_found = false;
	for (size_t size = 1; !is_found && size <= MIN(largest, MOST_MOVES - walk.chosen.count); size++)
		is_found = clear_with(&walk, &nodes, size);
	array_clear(&walk.chosen);
	return is_found;
}

static void forget_plan(struct search *search)
{
	search->leaving.count = 0;
	planned_moves_clear(&search->moves);
	search->fitting = 0;
}

/* Takes steps within the goal's domain, until all fit or that many moves have been used up. */
static void search_greedily(struct search *search, size_t most_moves, size_t most_work)
{
	forget_plan(search);
	search->most_in_bulk = SIZE_MAX;
	try_moves(search, &(task_array){ 0 }, 0);
	while (search->fitting < search->goal.wanted && search->leaving.count < most_moves &&
	       is_within(search, most_work) && take_step(search))
		continue;
}

/* Searches each domain that could hold the gang, the roomiest first. Room for a part of a gang is no use. */
static void search_domains(struct search *search)
{
	struct room_goal *goal = &search->goal;
	AUTO(room_trial_end) struct room_trial now;
	room_trial_begin(&now, goal, &(task_array){ 0 });
	trial_unbook_all(&now.waiting);
	AUTO(capacities_clear) struct capacities capacities = capacities_of(&now.waiting, AS_IT_IS);
	AUTO_ARRAY task_array best = { 0 };
	size_t most_work = WORK_TO_FIND;
	for (size_t i = capacities.domains.count; i-- > 0 && is_within(search, most_work);) {
		capacities_enter(&capacities, &capacities.domains.items[i], &now.waiting);
		hwloc_bitmap_copy(goal->domain, now.waiting.nodes);
		search_greedily(search, best.count > 0 ? best.count - 1 : MOST_MOVES, most_work);
		if (search->fitting < goal->wanted || (best.count > 0 && search->leaving.count >= best.count))
			continue;
		best.count = 0;
		append_tasks(&best, &search->leaving);
		most_work = MIN(most_work, goal->work + WORK_TO_IMPROVE);
	}
	cpuset_free(&goal->domain);
	forget_plan(search);
	if (!try_moves(search, &best, goal->wanted))
		search->fitting = goal->wanted - 1;
}

/* Tries every set of moves, the smallest first, for one that is smaller than the best plan or lets more tasks fit. */
static void improve(struct search *search)
{
	struct subsets walk = { search, &search->movable, .most_work = search->goal.work + WORK_TO_IMPROVE };
	search->goal.is_cut_short = false;
	for (size_t size = 1; size <= MIN(search->movable.count, MOST_MOVES) && is_within(search, walk.most_work);) {
		walk.least_fitting = size < search->leaving.count ? search->fitting : search->fitting + 1;
		if (walk.least_fitting > search->goal.wanted)
			break;
		size += !walk_subsets(&walk, 0, size);
	}
	array_clear(&walk.chosen);
}

/* For one task, only a rule between tasks can make it worth moving a task that is on another node. */
static bool greedy_is_exact(const struct search *search)
{
	bool has_rules = false;
	TABLE_EACH(service, search->goal.state->services)
		has_rules |= service_profile(service)->peers.count + service_profile(service)->spreads.count > 0;
	return search->goal.waiting.count == 1 && !search->goal.gang && !has_rules && !search->goal.is_cut_short;
}

/* A gang that runs already has its further members placed one by one, like any tasks. */
static void list_waiting(struct room_goal *goal, const struct service_info *service)
{
	AUTO(gang_survey_clear) struct gang_survey gang = { 0 };
	if (service->gang_key)
		gang_survey(goal->state, service, &gang);
	if (service->gang_key && !gang_is_running(&gang)) {
		gang_pending_tasks(&gang, &goal->waiting);
		goal->gang = gang.terms;
		goal->wanted = goal->waiting.count > 0 ? gang.needed : 0;
		return;
	}
	SERVICE_TASKS_EACH(task, service)
		if (task->task.state == TASK_PENDING && task->profile == service_profile(service) &&
		    task->task.moves_to == 0)
			ARRAY_PUSH(&goal->waiting, task);
	goal->wanted = goal->waiting.count;
}

static void list_others(struct room_goal *goal, const struct service_info *service)
{
	STATE_TASKS_EACH(info, goal->state) {
		const struct task *task = &info->task;
		if (task_holds(task) && !task_is_active(task) && !task_is_stuck(task) && !task_is_on_down_node(info))
			ARRAY_PUSH(&goal->stopping, info);
		if (task->state == TASK_PENDING && task->nominated_node != 0 && info->service != service &&
		    !services_share_gang(info->service, service))
			ARRAY_PUSH(&goal->held_nodes, task->nominated_node);
	}
	id_array_make_set(&goal->held_nodes);
}

/* Gives the scheduler's own words for why the tasks wait, and what kept other tasks from moving. */
static int refuse(const struct search *search, const struct service_info *service, const char *stayers,
		  struct error *err)
{
	const struct task_info *first = search->goal.waiting.items[0];
	enum task_reason reason = task_reason(search->goal.state, first);
	bool is_beyond_help = reason == REASON_NEVER_FITS || reason == REASON_OVER_QUOTA;
	AUTO_BUFFER struct buffer why = { 0 };
	buffer_printf(&why, "%.250s", text_or(task_message(first), ""));
	if (*stayers && !is_beyond_help) {
		buffer_separate(&why, "; ");
		buffer_add_text(&why, stayers);
	}
	return error_set(err, -EEXIST, "%s would make room for %s%s%s",
			 search->goal.is_cut_short && !is_beyond_help ? "none of the moves that could be tried"
								      : "no moves",
			 service->service.name, why.size > 0 ? ": " : "", buffer_text(&why));
}

static bool awaits_moves(const struct room_goal *goal)
{
	AUTO_ARRAY id_array moving = { 0 };
	ARRAY_EACH(task, &goal->waiting)
		planned_moves_awaited(goal->state, &(*task)->task, &moving);
	return moving.count > 0;
}

/* The scheduler takes a lone task that has room held to be past its wait for a volume's last writer. */
static void list_places(const struct search *search, const struct service_info *service, move_array *ret)
{
	AUTO(writers_clear) struct writers writers = writers_of(search->goal.state, service);
	ARRAY_EACH(place, &search->places) {
		AUTO_FREE char *overlap =
			search->goal.gang ? NULL
					  : writers_explain_wait(&writers, state_task(search->goal.state, place->task));
		if (!overlap)
			ARRAY_PUSH(ret, *place);
	}
}

int make_room_plan(const struct state *state, const struct service_info *service, uint64_t wall_ms,
		   struct room_plan *ret, struct error *err)
{
	AUTO(search_clear) struct search search = { { state, wall_ms, .domain = cpuset_new() } };
	struct room_goal *goal = &search.goal;
	list_waiting(goal, service);
	*ret = (struct room_plan){ service->service.id, .waiting = (uint32_t)goal->wanted };
	if (goal->wanted == 0 || goal->waiting.count < goal->wanted)
		return 0;
	if (awaits_moves(goal))
		return error_set(err, -EEXIST, "moves are making room for %s already", service->service.name);
	list_others(goal, service);
	if (!state->nodes)
		return refuse(&search, service, "", err);
	hwloc_bitmap_set_range(goal->domain, 0, (int)HASH_COUNT(state->nodes) - 1);
	if (try_moves(&search, &(task_array){ 0 }, goal->wanted))
		return 0;
	AUTO_FREE char *stayers = movable_list(state, wall_ms, &goal->held_nodes, &search.movable);
	if (goal->gang)
		search_domains(&search);
	else
		search_greedily(&search, MOST_MOVES, WORK_TO_FIND);
	if (!greedy_is_exact(&search))
		improve(&search);
	if (search.moves.count == 0)
		return refuse(&search, service, stayers, err);
	ret->fitting = (uint32_t)search.fitting;
	ret->is_cut_short = goal->is_cut_short;
	list_places(&search, service, &ret->places);
	for (; search.moves.count > 0; search.moves.count--)
		ARRAY_PUSH(&ret->moves, search.moves.items[search.moves.count - 1]);
	return 0;
}

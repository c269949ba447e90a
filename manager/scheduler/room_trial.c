#include "manager/scheduler/room_trial.h"

#include "manager/scheduler/gang_fit.h"

/* Placing the successors is bin packing, so the number of places that are tried and taken back is bounded. */
enum { RETREATS_A_TRIAL = 300, WORK_A_ROUND = 64 };

struct relocation {
	struct room_trial *trial;
	struct round during; /* the cluster while every move is under way */
	const task_array *leaving;
	planned_move_array *moves;
	size_t retreats_left;
};

static struct round begin_round(struct room_goal *goal)
{
	goal->work += WORK_A_ROUND + HASH_COUNT(goal->state->nodes) + HASH_COUNT(goal->state->services);
	return round_begin(goal->state, goal->wall_ms);
}

static void book_out(struct round *round, const task_array *tasks)
{
	ARRAY_EACH(task, tasks)
		round_book(round, round_candidate(round, (*task)->task.node), &(*task)->task, (*task)->profile, -1);
}

static void book_one_by_one(struct room_trial *trial)
{
	struct trial *waiting = &trial->waiting;
	hwloc_bitmap_copy(waiting->nodes, trial->goal->domain);
	trial_confine(waiting);
	const struct trial_part *refused = NULL;
	ARRAY_EACH(member, &waiting->members) {
		struct candidate_node *candidate = member->part != refused ? trial_choose(waiting, member) : NULL;
		if (candidate)
			trial_book(waiting, member, candidate);
		else if (member->only_node == 0)
			refused = member->part;
		if (!candidate && !trial->left_out)
			trial->left_out = member;
	}
}

void room_trial_begin(struct room_trial *trial, struct room_goal *goal, const task_array *leaving)
{
	*trial = (struct room_trial){ goal, begin_round(goal) };
	book_out(&trial->after, &goal->stopping);
	book_out(&trial->after, leaving);
	trial_open(&trial->waiting, &trial->after, &goal->waiting, goal->wanted,
		   goal->gang ? gang_topology_key(goal->gang) : NULL);
	if (goal->gang && gang_fit(&trial->waiting)) {
		/* Members that the gang can do without must not take the room of a successor. */
		trial_unbook_spare(&trial->waiting);
		trial->fitting = goal->wanted;
	} else if (goal->domain) {
		book_one_by_one(trial);
		trial->fitting = MIN(trial->waiting.booked, goal->gang ? goal->wanted - 1 : goal->wanted);
	}
	goal->work += goal->stopping.count + leaving->count + goal->waiting.count + trial_checks(&trial->waiting);
}

void room_trial_end(struct room_trial *trial)
{
	trial_close(&trial->waiting);
	round_end(&trial->after);
}

void planned_moves_clear(planned_move_array *moves)
{
	ARRAY_EACH(move, moves)
		schema_clear(&planned_move_schema, move);
	array_clear(moves);
}

/* The search for one successor's node. */
struct successor {
	struct placer during, after;
	const id_array *held_nodes, *tried_nodes;
};

/*
 * Whether holdings are free both during the moves and after them, and with `ret` picks them. So a successor on its
 * predecessor's own node keeps off the NUMA node that is being cleared.
 */
static bool pick_for_both(struct successor *successor, size_t index, struct holdings *ret)
{
	const struct candidate_node *now = &successor->during.batch.round->candidates.items[index];
	struct candidate_node both = successor->after.batch.round->candidates.items[index];
	if (placer_refusal(&successor->during, now))
		return false;
	AUTO(allocations_clear) struct allocations either;
	allocations_copy(&either, both.allocated);
	allocations_merge(&either, now->allocated);
	both.allocated = &either;
	if (placer_refusal(&successor->after, &both))
		return false;
	if (ret)
		placer_pick_holdings(&successor->after, &both, ret);
	return true;
}

static bool may_take(void *data, const struct candidate_node *candidate)
{
	struct successor *successor = data;
	return !id_set_has(successor->held_nodes, candidate->id) &&
	       !id_array_has(successor->tried_nodes, candidate->id) && pick_for_both(successor, candidate->index, NULL);
}

/* Finds the successor's best place that has not been tried, by its own order of nodes. */
static bool find_place(struct relocation *relocation, const struct task_info *task, const id_array *tried_nodes,
		       struct planned_move *ret)
{
	struct room_goal *goal = relocation->trial->goal;
	struct successor successor = { .held_nodes = &goal->held_nodes, .tried_nodes = tried_nodes };
	placer_open(&successor.during, &relocation->during, task->profile);
	placer_open(&successor.after, &relocation->trial->after, task->profile);
	placer_begin_task(&successor.during, task);
	placer_begin_task(&successor.after, task);
	const struct candidate_node *best = placer_choose_among(&successor.after, may_take, &successor);
	if (best) {
		*ret = (struct planned_move){ task->task.id, best->id };
		pick_for_both(&successor, best->index, &ret->held);
	}
	goal->work += WORK_A_ROUND + successor.during.checks + successor.after.checks;
	placer_close(&successor.during);
	placer_close(&successor.after);
	return best != NULL;
}

static void book_successor(struct relocation *relocation, const struct planned_move *move,
			   const struct profile *profile, int delta)
{
	struct task successor = { .state = TASK_ASSIGNED, .held = (struct holdings *)&move->held };
	struct round *rounds[] = { &relocation->during, &relocation->trial->after };
	for (size_t i = 0; i < COUNT_OF(rounds); i++)
		round_book(rounds[i], round_candidate(rounds[i], move->node), &successor, profile, delta);
}

static bool relocate_from(struct relocation *relocation, size_t first)
{
	if (first == relocation->leaving->count)
		return true;
	const struct task_info *task = relocation->leaving->items[first];
	struct planned_move move;
	AUTO_ARRAY id_array tried_nodes = { 0 };
	while (find_place(relocation, task, &tried_nodes, &move)) {
		book_successor(relocation, &move, task->profile, +1);
		if (relocate_from(relocation, first + 1)) {
			ARRAY_PUSH(relocation->moves, move);
			return true;
		}
		book_successor(relocation, &move, task->profile, -1);
		ARRAY_PUSH(&tried_nodes, move.node);
		schema_clear(&planned_move_schema, &move);
		if (relocation->retreats_left == 0) {
			relocation->trial->goal->is_cut_short = true;
			return false;
		}
		relocation->retreats_left--;
	}
	return false;
}

bool room_trial_relocate(struct room_trial *trial, const task_array *leaving, planned_move_array *ret)
{
	struct relocation relocation = { trial, begin_round(trial->goal), leaving, ret, RETREATS_A_TRIAL };
	book_out(&relocation.during, leaving);
	ARRAY_EACH(task, leaving) {
		struct task outgoing = (*task)->task;
		outgoing.is_outgoing = true;
		round_book(&relocation.during, round_candidate(&relocation.during, outgoing.node), &outgoing,
			   (*task)->profile, +1);
	}
	/* A move needs spare quota while it is under way, and none afterwards. */
	trial->after.ignores_quotas = true;
	bool is_found = relocate_from(&relocation, 0);
	round_end(&relocation.during);
	return is_found;
}

#include "manager/scheduler/preempt.h"

#include "proto/base/units.h"

/* Finding the very fewest victims is NP-hard, so the search for a better answer than the greedy one is bounded. */
enum { TRIALS_A_SEARCH = 20000 };

struct search {
	struct placer *placer;
	struct candidate_node *candidate;
	task_array evictable; /* on that node, the most worth keeping first */
	size_t trials_left;
};

static int32_t priority_of(const struct task_info *task)
{
	return task->profile->spec.priority;
}

static bool is_stopping(const struct placer *placer, const struct task_info *task)
{
	return task_holds(&task->task) &&
	       (task->task.desired != DESIRED_RUNNING || id_array_has(&placer->batch.round->victims, task->task.id));
}

static void book_as_stopping(struct placer *placer, struct candidate_node *candidate, const struct task_info *info,
			     int delta)
{
	struct task task = info->task;
	task.desired = DESIRED_SHUTDOWN;
	placer_book(placer, candidate, &task, info->profile, delta);
}

static void book_stopping(struct placer *placer, struct candidate_node *candidate, int delta)
{
	NODE_TASKS_EACH(task, candidate->info)
		if (is_stopping(placer, task))
			book_as_stopping(placer, candidate, task, delta);
}

static void book(const struct search *search, const struct task_info *task, int delta)
{
	placer_book(search->placer, search->candidate, &task->task, task->profile, delta);
}

static bool fits(const struct search *search)
{
	return !placer_refusal(search->placer, search->candidate);
}

static double share_of_node(const struct task_info *task)
{
	const struct service_spec *spec = &task->profile->spec;
	const struct node_description *machine = &task->node->node.description;
	double cpus = spec->exclusive_cpus > 0 ? spec->exclusive_cpus
					       : (double)spec->reservations.nano_cpus / (double)NANO_PER_CPU;
	return cpus / (double)MAX(machine->cpus.count, 1) +
	       (double)spec->reservations.memory_bytes / (double)MAX(machine->memory_bytes, 1);
}

/* Orders tasks by priority, then the smallest first, so that a few large ones are evicted rather than many small. */
static int compare_worth_keeping(const void *left, const void *right)
{
	const struct task_info *a = *(const struct task_info *const *)left,
			       *b = *(const struct task_info *const *)right;
	int order = COMPARE(priority_of(b), priority_of(a));
	if (order == 0)
		order = COMPARE(share_of_node(a), share_of_node(b));
	if (order == 0)
		order = COMPARE(a->task.created_ms, b->task.created_ms);
	return order != 0 ? order : COMPARE(a->task.id, b->task.id);
}

/*
 * Takes away every evictable task, and then puts back each one that still lets the new task fit. The others are the
 * victims. The node's counts end as they began.
 */
static bool evict_greedily(const struct search *search, task_array *victims)
{
	ARRAY_EACH(task, &search->evictable)
		book(search, *task, -1);
	bool possible = fits(search);
	ARRAY_EACH(task, &search->evictable) {
		book(search, *task, +1);
		if (possible && !fits(search)) {
			book(search, *task, -1);
			ARRAY_PUSH(victims, *task);
		}
	}
	ARRAY_EACH(task, victims)
		book(search, *task, +1);
	return possible;
}

/* Tries each way to evict `count` of the evictable tasks in [first, end), the least worth keeping first. */
static bool evict_exactly(struct search *search, size_t first, size_t end, size_t count, task_array *victims)
{
	if (count == 0) {
		search->trials_left--;
		return fits(search);
	}
	for (size_t at = end; at-- > first + count - 1 && search->trials_left > 0;) {
		const struct task_info *task = search->evictable.items[at];
		book(search, task, -1);
		bool found = evict_exactly(search, first, at, count - 1, victims);
		book(search, task, +1);
		if (found) {
			ARRAY_PUSH(victims, task);
			return true;
		}
	}
	return false;
}

/*
 * Looks for a smaller set of victims that has no higher priority. The first victim has the highest, since they are
 * listed the most worth keeping first.
 */
static void evict_fewer(struct search *search, task_array *victims)
{
	size_t first = 0;
	while (victims->count > 1 && priority_of(search->evictable.items[first]) > priority_of(victims->items[0]))
		first++;
	for (size_t count = 1; count < victims->count; count++) {
		task_array fewer = { 0 };
		if (evict_exactly(search, first, search->evictable.count, count, &fewer)) {
			array_clear(victims);
			*victims = fewer;
		}
	}
}

/* Returns a negative number if evicting `a` does less harm than evicting `b`. */
static int compare_harm(const task_array *a, const task_array *b)
{
	if (a->count == 0 || b->count == 0)
		return COMPARE(a->count, b->count);
	int order = COMPARE(priority_of(a->items[0]), priority_of(b->items[0]));
	if (order != 0 || a->count != b->count)
		return order != 0 ? order : COMPARE(a->count, b->count);
	int64_t excess = 0;
	for (size_t i = 0; i < a->count; i++)
		excess += (int64_t)priority_of(a->items[i]) - priority_of(b->items[i]);
	return excess != 0 ? COMPARE(excess, 0) : COMPARE(b->items[0]->task.created_ms, a->items[0]->task.created_ms);
}

static void search_node(struct search *search, struct candidate_node *candidate, struct preemption *best)
{
	const struct profile *profile = search->placer->batch.profile;
	bool has_stopping = false;
	search->candidate = candidate;
	search->evictable.count = 0;
	search->placer->checks += candidate->allocated->active;
	NODE_TASKS_EACH(task, candidate->info) {
		if (is_stopping(search->placer, task))
			has_stopping = true;
		else if (task_holds(&task->task) && priority_of(task) < profile->spec.priority &&
			 task->task.service != profile->service)
			ARRAY_PUSH(&search->evictable, task);
	}
	if (candidate->node->state != NODE_READY || (search->evictable.count == 0 && !has_stopping))
		return;
	ARRAY_SORT(&search->evictable, compare_worth_keeping);

	task_array victims = { 0 };
	book_stopping(search->placer, candidate, -1);
	bool possible = fits(search) || evict_greedily(search, &victims);
	if (victims.count > 1 &&
	    (!best->candidate || priority_of(victims.items[0]) <= priority_of(best->victims.items[0])))
		evict_fewer(search, &victims);
	book_stopping(search->placer, candidate, +1);
	if (possible && (!best->candidate || compare_harm(&victims, &best->victims) < 0)) {
		array_clear(&best->victims);
		*best = (struct preemption){ candidate, victims };
	} else {
		array_clear(&victims);
	}
}

bool preempt_is_allowed(const struct round *round, const struct service_spec *spec)
{
	return !spec->never_preempts && spec->priority > round->least_priority;
}

struct preemption preempt_search(struct placer *placer, struct candidate_node *only)
{
	struct search search = { placer, .trials_left = TRIALS_A_SEARCH };
	struct preemption best = { 0 };
	if (!preempt_is_allowed(placer->batch.round, placer->batch.spec))
		return best;
	if (only)
		search_node(&search, only, &best);
	else
		ARRAY_EACH(candidate, &placer->batch.round->candidates)
			if (!best.candidate || best.victims.count > 0)
				search_node(&search, candidate, &best);
	array_clear(&search.evictable);
	return best;
}

bool preempt_fits_after_stops(struct placer *placer, struct candidate_node *candidate)
{
	if (candidate->node->state != NODE_READY)
		return false;
	book_stopping(placer, candidate, -1);
	bool would_fit = !placer_refusal(placer, candidate);
	book_stopping(placer, candidate, +1);
	return would_fit;
}

void preempt_carry_out(struct placer *placer, const struct preemption *preemption, const struct task *task)
{
	book_stopping(placer, preemption->candidate, -1);
	ARRAY_EACH(victim, &preemption->victims) {
		placer_book(placer, preemption->candidate, &(*victim)->task, (*victim)->profile, -1);
		ARRAY_PUSH(&placer->batch.round->victims, (*victim)->task.id);
	}
	placer_promise(placer, preemption->candidate, task);
	book_stopping(placer, preemption->candidate, +1);
}

void preempt_replace(struct placer *placer, struct candidate_node *candidate, const struct task_info *old,
		     struct candidate_node *next_candidate, const struct task *successor)
{
	placer_book(placer, candidate, &old->task, old->profile, -1);
	ARRAY_PUSH(&placer->batch.round->victims, old->task.id);
	placer_promise(placer, next_candidate, successor);
	book_as_stopping(placer, candidate, old, +1);
}

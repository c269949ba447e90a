#include "manager/scheduler/preempt.h"

#include "manager/scheduler/quota.h"
#include "proto/base/units.h"
#include "store/state/gangs.h"

/* Finding the very fewest victims is NP-hard, so the search for a better answer than the greedy one is bounded. */
enum { TRIALS_A_SEARCH = 20000 };

struct search {
	struct placer *placer;
	struct candidate_node *candidate;
	task_array evictable; /* on that node, the most worth keeping first */
	struct victim_search *terms;
};

static int32_t priority_of(const struct task_info *task)
{
	return task->profile->spec.priority;
}

static void book_as_stopping(struct placer *placer, struct candidate_node *candidate, const struct task_info *info,
			     int delta)
{
	struct task task = info->task;
	task.desired = DESIRED_SHUTDOWN;
	placer_book(placer, candidate, &task, info->profile, delta);
}

bool preempt_may_await(const struct round *round, const struct task_info *task)
{
	return task_is_stopping(round, task) && !task_is_stuck(&task->task);
}

void preempt_book_stopping(struct placer *placer, struct candidate_node *candidate, int delta)
{
	NODE_TASKS_EACH(task, candidate->info)
		if (preempt_may_await(placer->batch.round, task))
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

/*
 * Orders tasks by priority, then the members of gangs first, and then the smallest, so that a few large ones are
 * evicted rather than many small.
 */
static int compare_worth_keeping(const void *left, const void *right)
{
	const struct task_info *a = *(const struct task_info *const *)left,
			       *b = *(const struct task_info *const *)right;
	int order = COMPARE(priority_of(b), priority_of(a));
	if (order == 0)
		order = COMPARE(b->service->gang_key != NULL, a->service->gang_key != NULL);
	if (order == 0)
		order = COMPARE(share_of_node(a), share_of_node(b));
	if (order == 0)
		order = COMPARE(a->task.created_ms, b->task.created_ms);
	return order != 0 ? order : COMPARE(a->task.id, b->task.id);
}

static bool has_mate_in(const task_array *tasks, const struct task_info *task)
{
	if (task->service->gang_key)
		ARRAY_EACH(other, tasks)
			if (services_share_gang((*other)->service, task->service))
				return true;
	return false;
}

/* Takes out again the members of the victim's gang that were put back before it. */
static void evict_earlier_mates(const struct search *search, const struct task_info *const *victim, task_array *victims)
{
	for (const struct task_info **earlier = search->evictable.items; earlier < victim; earlier++) {
		if (services_share_gang((*victim)->service, (*earlier)->service)) {
			book(search, *earlier, -1);
			ARRAY_PUSH(victims, *earlier);
		}
	}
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
		bool goes_whole = (*task)->service->gang_key && !search->terms->only_waits;
		if (goes_whole && has_mate_in(victims, *task)) {
			ARRAY_PUSH(victims, *task);
			continue;
		}
		book(search, *task, +1);
		if (possible && !fits(search)) {
			book(search, *task, -1);
			if (goes_whole)
				evict_earlier_mates(search, task, victims);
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
		search->terms->trials_left--;
		return fits(search);
	}
	for (size_t at = end; at-- > first + count - 1 && search->terms->trials_left > 0;) {
		const struct task_info *task = search->evictable.items[at];
		if (task->service->gang_key)
			continue; /* it would take its gang with it, which makes no smaller set */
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

static size_t gang_toll(const struct state *state, const struct service_info *service)
{
	size_t count = 0;
	NAME_INDEX_EACH(link, &state->gangs, service->gang_key)
		for (int task_state = TASK_ASSIGNED; task_state <= TASK_RUNNING; task_state++)
			count += ((const struct service_info *)link->item)->tasks_by_state[task_state];
	return count;
}

/* Lists one victim of each gang. */
static void list_gangs(const task_array *victims, task_array *ret)
{
	ARRAY_EACH(victim, victims)
		if ((*victim)->service->gang_key && !has_mate_in(ret, *victim))
			ARRAY_PUSH(ret, *victim);
}

void preempt_weigh(const struct victim_search *search, struct preemption *preemption)
{
	ARRAY_SORT(&preemption->victims, compare_worth_keeping);
	preemption->toll = preemption->lasting = 0;
	ARRAY_EACH(victim, &preemption->victims) {
		preemption->toll += search->only_waits || !(*victim)->service->gang_key;
		preemption->lasting += !mode_is_job((*victim)->service->service.mode);
	}
	AUTO_ARRAY task_array gangs = { 0 };
	if (!search->only_waits)
		list_gangs(&preemption->victims, &gangs);
	ARRAY_EACH(member, &gangs)
		preemption->toll += gang_toll(search->placer->batch.round->state, (*member)->service);
}

int preempt_compare(const struct victim_search *search, const struct preemption *left, const struct preemption *right)
{
	const task_array *a = &left->victims, *b = &right->victims;
	if (a->count == 0 || b->count == 0)
		return COMPARE(a->count, b->count);
	int order = search->only_waits ? COMPARE(left->lasting, right->lasting) : 0;
	order = order ?: COMPARE(priority_of(a->items[0]), priority_of(b->items[0])) ?: COMPARE(left->toll, right->toll);
	/* A wait must keep to its node while others come equally near to free, so their tasks' ages do not count. */
	if (order != 0 || a->count != b->count || search->only_waits)
		return order;
	int64_t excess = 0;
	for (size_t i = 0; i < a->count; i++)
		excess += (int64_t)priority_of(a->items[i]) - priority_of(b->items[i]);
	return excess != 0 ? COMPARE(excess, 0) : COMPARE(b->items[0]->task.created_ms, a->items[0]->task.created_ms);
}

bool preempt_may_displace(const struct service_info *service, const struct profile *profile,
			  const struct task_info *task, bool only_waits)
{
	if (task->service == service || services_share_gang(service, task->service) || task_is_stuck(&task->task))
		return false;
	if (!only_waits && quota_is_freed_by(service, task))
		return false;
	/* A global service's task never leaves its node. */
	return only_waits ? task->service->service.mode != MODE_GLOBAL : priority_of(task) < profile->spec.priority;
}

/* Lists the node's evictable tasks, and returns whether any of its tasks is stopping. */
static bool list_evictable(struct search *search)
{
	const struct round *round = search->placer->batch.round;
	const struct profile *profile = search->placer->batch.profile;
	const struct service_info *service = state_service(round->state, profile->service);
	bool has_stopping = false;
	NODE_TASKS_EACH(task, search->candidate->info) {
		if (preempt_may_await(round, task))
			has_stopping = true;
		else if (task_holds(&task->task) &&
			 preempt_may_displace(service, profile, task, search->terms->only_waits))
			ARRAY_PUSH(&search->evictable, task);
	}
	ARRAY_SORT(&search->evictable, compare_worth_keeping);
	return has_stopping;
}

/* It takes no trouble over a set of victims that could not beat `best`. */
static struct preemption search_node(struct victim_search *terms, struct candidate_node *candidate,
				     const struct preemption *best)
{
	struct search search = { terms->placer, candidate, .terms = terms };
	struct preemption found = { 0 };
	terms->placer->checks += candidate->allocated->active;
	if (candidate->node->state != NODE_READY)
		return found;
	bool has_stopping = list_evictable(&search);
	if (search.evictable.count == 0 && !has_stopping && !terms->stopping_are_out)
		return found;
	if (!terms->stopping_are_out)
		preempt_book_stopping(terms->placer, candidate, -1);
	found.candidate = fits(&search) || evict_greedily(&search, &found.victims) ? candidate : NULL;
	if (found.victims.count > 1 && !terms->only_waits &&
	    (!best->candidate || priority_of(found.victims.items[0]) <= priority_of(best->victims.items[0])))
		evict_fewer(&search, &found.victims);
	if (!terms->stopping_are_out)
		preempt_book_stopping(terms->placer, candidate, +1);
	array_clear(&search.evictable);
	preempt_weigh(terms, &found);
	return found;
}

struct victim_search victim_search_of(struct placer *placer)
{
	return (struct victim_search){ placer, .trials_left = TRIALS_A_SEARCH };
}

struct preemption preempt_search_node(struct victim_search *search, struct candidate_node *candidate)
{
	return search_node(search, candidate, &(struct preemption){ 0 });
}

void preempt_add_gang_mates(const struct round *round, task_array *victims)
{
	AUTO_ARRAY task_array gangs = { 0 }, members = { 0 };
	list_gangs(victims, &gangs);
	ARRAY_EACH(member, &gangs)
		gang_placed_tasks(round->state, (*member)->service, &members);
	AUTO_ARRAY id_array listed = { 0 };
	ARRAY_EACH(victim, victims)
		ARRAY_PUSH(&listed, (*victim)->task.id);
	id_array_make_set(&listed);
	ARRAY_EACH(member, &members)
		if (!id_set_has(&listed, (*member)->task.id) && !task_is_stopping(round, *member))
			ARRAY_PUSH(victims, *member);
}

bool preempt_is_allowed(const struct round *round, const struct service_spec *spec)
{
	return !spec->never_preempts && spec->priority > round->least_priority;
}

struct preemption preempt_search(struct placer *placer, struct candidate_node *only)
{
	struct victim_search search = victim_search_of(placer);
	struct round *round = placer->batch.round;
	struct preemption best = { 0 };
	if (!preempt_is_allowed(round, placer->batch.spec))
		return best;
	for (size_t i = 0; i < (only ? 1 : round->candidates.count) && (!best.candidate || best.victims.count > 0);
	     i++) {
		struct preemption found = search_node(&search, only ?: &round->candidates.items[i], &best);
		bool is_better = found.candidate && (!best.candidate || preempt_compare(&search, &found, &best) < 0);
		array_clear(is_better ? &best.victims : &found.victims);
		best = is_better ? found : best;
	}
	preempt_add_gang_mates(round, &best.victims);
	return best;
}

bool preempt_fits_after_stops(struct placer *placer, struct candidate_node *candidate)
{
	if (candidate->node->state != NODE_READY)
		return false;
	preempt_book_stopping(placer, candidate, -1);
	bool would_fit = !placer_refusal(placer, candidate);
	preempt_book_stopping(placer, candidate, +1);
	return would_fit;
}

void preempt_stop(struct placer *placer, const struct task_info *victim)
{
	struct candidate_node *candidate = round_candidate(placer->batch.round, victim->task.node);
	round_mark_victim(placer->batch.round, victim->task.id, true);
	/* A gang may have a member on a node that is down, which the rules have not counted. */
	if (task_is_on_down_node(victim))
		return;
	placer_book(placer, candidate, &victim->task, victim->profile, -1);
	book_as_stopping(placer, candidate, victim, +1);
}

struct desire preempt_desire(const struct task_info *victim, const char *for_whom, int32_t priority)
{
	return (struct desire){ .task = victim->task.id,
				.desired = DESIRED_SHUTDOWN,
				.message = xasprintf("evicted%s for %s, of priority %d",
						     victim->service->gang_key ? " with its gang" : "", for_whom,
						     priority),
				.reason = REASON_PREEMPTED };
}

void preempt_carry_out(struct placer *placer, const struct preemption *preemption, const struct task *task)
{
	ARRAY_EACH(victim, &preemption->victims)
		preempt_stop(placer, *victim);
	preempt_book_stopping(placer, preemption->candidate, -1);
	placer_promise(placer, preemption->candidate, task);
	preempt_book_stopping(placer, preemption->candidate, +1);
}

void preempt_replace(struct placer *placer, struct candidate_node *candidate, const struct task_info *old,
		     struct candidate_node *next_candidate, const struct task *successor)
{
	placer_book(placer, candidate, &old->task, old->profile, -1);
	round_mark_victim(placer->batch.round, old->task.id, true);
	placer_promise(placer, next_candidate, successor);
	book_as_stopping(placer, candidate, old, +1);
}

/*
 * Machines that reboot, and copies of them that claim their nodes. A node changes hands only when it is down, or after
 * a contest that its agent did not answer.
 */
#include "proto/base/text.h"
#include "proto/model/instance_id.h"
#include "tests/sim/sim.h"

#define CLONE_HOST "10.0.0.9"
enum { CLONE_CONTEST_MS = 10000, REBOOT_CONTEST_MS = 1000 };

struct rival {
	uint64_t instance;
	uint64_t wins_ms; /* by the state's age */
};

/* A node as the last state that was checked had it. */
struct contest {
	uint64_t node, instance;
	bool is_down;
	size_t clones;
	ARRAY(struct rival) rivals;
};

struct notes {
	uint32_t boots;
	ARRAY(struct contest) contests;
	uint64_t last_event;
};

static void reboot(struct sim *sim, struct server *through)
{
	struct notes *notes = sim->notes[FEATURE_CLONES];
	struct model_agent *agent = &sim->agents[sim_below(sim, AGENTS)];
	sim_trace(sim, "%s reboots", agent->name);
	model_agent_hang_up(agent);
	ARRAY_EACH(task, &agent->tasks)
		model_agent_end_task(task, TASK_FAILED);
	agent->instance = instance_id_make(++notes->boots, 0);
}

static void claim_as_clone(struct sim *sim, struct server *through)
{
	struct node_claim claim = { sim->agents[sim_below(sim, AGENTS)].node, instance_id_make(0, 2), CLONE_HOST };
	if (cluster_is_at(replica_state(through->replica), CLUSTER_1_1))
		server_submit(through, OP_NODE_CLAIM, &claim);
}

/* It may have gone down, changed hands and come back in one entry. */
static bool went_down(const struct notes *notes, const struct state *state, const struct node *node)
{
	ARRAY_EACH(event, &state->events)
		if (event->number > notes->last_event && event->id == node->id && text_equal(event->state, "down"))
			return true;
	return false;
}

static bool has_won(const struct contest *before, const struct state *state, uint64_t instance)
{
	ARRAY_EACH(rival, &before->rivals)
		if (rival->instance == instance)
			return state->age_ms >= rival->wins_ms;
	return false;
}

static size_t count_clones(const struct node *node)
{
	size_t count = 0;
	ARRAY_EACH(rival, &node->rivals)
		count += rival->is_clone;
	return count;
}

static void check_contest(struct sim *sim, const struct state *state, const struct contest *before)
{
	const struct node_info *info = state_node(state, before->node);
	if (!info || before->instance == 0)
		return;
	const struct node *node = &info->node;
	sim->report.clones_refused += count_clones(node) > before->clones;
	if (node->instance == before->instance || before->is_down || went_down(sim->notes[FEATURE_CLONES], state, node))
		return;
	if (!has_won(before, state, node->instance))
		SIM_BREAK(sim, "%s changed hands without a contest at index %" PRIu64, node->name, state->index);
	sim->report.contests_won++;
}

static void forget_contests(struct notes *notes)
{
	ARRAY_EACH(contest, &notes->contests)
		array_clear(&contest->rivals);
	notes->contests.count = 0;
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_CLONES];
	if (sim_is_next_state(sim, state))
		ARRAY_EACH(contest, &notes->contests)
			check_contest(sim, state, contest);
	forget_contests(notes);
	TABLE_EACH(info, state->nodes) {
		const struct node *node = &info->node;
		struct contest *contest = ARRAY_ADD(&notes->contests);
		*contest = (struct contest){ node->id, node->instance, node->state == NODE_DOWN, count_clones(node) };
		ARRAY_EACH(rival, &node->rivals) {
			uint64_t lasts_ms = text_equal(rival->host, CLONE_HOST) ? CLONE_CONTEST_MS : REBOOT_CONTEST_MS;
			*ARRAY_ADD(&contest->rivals) =
				(struct rival){ rival->instance, rival->is_clone ? NEVER : rival->since_ms + lasts_ms };
		}
	}
	notes->last_event = state->events.count > 0 ? state->events.items[state->events.count - 1].number : 0;
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	EACH_AGENT(agent, sim)
		if (state_node(state, agent->node)->node.instance != agent->instance)
			return error_set(why, false, "%s belongs to another instance", agent->name);
	return true;
}

static void clear_notes(void *notes)
{
	forget_contests(notes);
	array_clear(&((struct notes *)notes)->contests);
}

static const struct workload_change changes[] = { { 6000, reboot }, { 1500, claim_as_clone }, { 0 } };

const struct feature clones_feature = { .changes = changes,
					.notes_size = sizeof(struct notes),
					.clear_notes = clear_notes,
					.check = check,
					.has_converged = has_converged };

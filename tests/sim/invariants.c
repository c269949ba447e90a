/* What must hold at every moment. */
#include <xxhash.h>

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/state/snapshot.h"
#include "tests/sim/sim.h"

/* Entries are compared at every index. Saving a state is dear, and states that have parted stay apart. */
enum { DIGEST_EVERY = 16 };

struct task_mark {
	uint64_t id;
	int state, desired;
	uint64_t node;
	UT_hash_handle hh;
};

/* Whether the slot was empty, or held `value` already. */
static bool agree(id_array *slots, uint64_t slot, uint64_t value)
{
	while (slots->count <= slot)
		ARRAY_ADD(slots);
	if (slots->items[slot] == 0)
		slots->items[slot] = value;
	return slots->items[slot] == value;
}

static bool is_on_majority(struct sim *sim, const struct consensus_status *members, uint64_t index, uint64_t term)
{
	unsigned voters = 0, holders = 0;
	for (size_t i = 0; i < members->member_count; i++) {
		const struct model_disk *disk = &sim->servers[members->members[i].id - 1].disk;
		bool votes = members->members[i].role == MANAGER_VOTER;
		voters += votes;
		holders += votes && (model_disk_term_at(disk, index) == term || disk->durable.snapshot.index >= index);
	}
	if (voters == 5)
		sim->report.five_voters = 1;
	if (members->member_count == 1)
		sim->report.back_to_one = sim->report.five_voters;
	return holders > voters / 2;
}

static void check_commit(struct server *leader, const struct consensus_status *status)
{
	struct sim *sim = leader->sim;
	uint64_t index = status->commit_index;
	/* A leader may commit what only its followers have stored. An entry that it has yet to store is of its own
	 * term. */
	uint64_t term =
		index > model_disk_last_index(&leader->disk) ? status->term : model_disk_term_at(&leader->disk, index);
	if (term != status->term)
		SIM_BREAK(sim, "entry %" PRIu64 " of an earlier term was committed by counting", index);
	/* A promotion may have been appended in the same breath, and then the count was of the voters before it. */
	if (!is_on_majority(sim, status, index, term) &&
	    (status->members_settled || !is_on_majority(sim, &leader->checked, index, term)))
		SIM_BREAK(sim, "entry %" PRIu64 " was committed without being on a majority of the voters' disks",
			  index);
}

static void check_applied_entries(struct server *server, const struct consensus_status *status)
{
	for (uint64_t index = server->checked.applied_index + 1; index <= status->applied_index; index++) {
		const struct log_entry *entry = server->disk.pending ? NULL : model_disk_entry(&server->disk, index);
		if (entry && !agree(&server->sim->entry_at_index, index,
				    XXH3_64bits_withSeed(entry->data.data, entry->data.size, entry->term) | 1))
			SIM_BREAK(server->sim, "managers applied different entries at index %" PRIu64, index);
	}
}

uint64_t invariants_check_digest(struct sim *sim, const struct state *state)
{
	AUTO_BUFFER struct buffer saved = { 0 };
	state_save(state, &saved);
	uint64_t digest = XXH3_64bits(saved.data, saved.size) | 1;
	if (!agree(&sim->digest_at_index, state->index, digest))
		SIM_BREAK(sim, "states differ at index %" PRIu64, state->index);
	return digest;
}

/* From the task records, not from the node's own count of them. */
static void check_holdings(struct sim *sim, const struct state *state, uint64_t node)
{
	AUTO(string_array_clear) string_array held = { 0 };
	STATE_TASKS_EACH(info, state) {
		const struct task *task = &info->task;
		if (task->node == node && task_holds(task))
			workload_holdings(service_spec_of(&info->service->service, task->version), task_held(task),
					  &held);
	}
	for (size_t i = 0; i < held.count; i++)
		if (text_listed(&(string_array){ held.items, i }, held.items[i]))
			SIM_BREAK(sim, "%s is held twice at index %" PRIu64, held.items[i], state->index);
}

static void check_counts(struct sim *sim, const struct state *state)
{
	TABLE_EACH(service, state->services) {
		uint32_t records = 0, serving = 0, restarts = 0;
		SERVICE_TASKS_EACH(task, service) {
			records++;
			serving += task_is_serving(task);
			restarts += task_awaits_restart(&task->task);
		}
		if (records != service->records || serving != service->serving || restarts != service->restarts_waiting)
			SIM_BREAK(sim, "a service's counts differ from its tasks at index %" PRIu64, state->index);
	}
}

static void check_reservations(struct sim *sim, const struct state *state)
{
	TABLE_EACH(node, state->nodes) {
		uint64_t reserved = 0;
		NODE_TASKS_EACH(info, node)
			if (task_holds(&info->task))
				reserved += service_spec_of(&info->service->service, info->task.version)
						    ->reservations.memory_bytes;
		if (reserved != node->allocated.memory_bytes || reserved > node->node.description.memory_bytes)
			SIM_BREAK(sim, "the memory of %s is overbooked or miscounted at index %" PRIu64,
				  node->node.name, state->index);
	}
}

static void check_tasks(struct sim *sim, const struct state *state)
{
	check_reservations(sim, state);
	check_counts(sim, state);
	STATE_TASKS_EACH(info, state) {
		const struct task *task = &info->task;
		struct task_mark *mark = TABLE_FIND_ID(sim->task_marks, task->id);
		if (!mark) {
			mark = NEW(struct task_mark);
			mark->id = task->id;
			TABLE_ADD_ID(sim->task_marks, id, mark);
		}
		if (task->state < mark->state || task->desired < mark->desired ||
		    (task_state_is_final(mark->state) && task->state != mark->state))
			SIM_BREAK(sim, "a task's state did not advance at index %" PRIu64, state->index);
		if (mark->node != 0 && task->node != 0 && task->node != mark->node)
			SIM_BREAK(sim, "a task moved to another node at index %" PRIu64, state->index);
		if (mark->node == 0 && task->node != 0) {
			mark->node = task->node;
			check_holdings(sim, state, task->node);
			if (sim_is_next_state(sim, state))
				features_check_binding(sim, info);
		}
		mark->state = task->state;
		mark->desired = task->desired;
	}
}

static void check_state(struct server *server, bool is_from_snapshot)
{
	struct sim *sim = server->sim;
	const struct state *state = replica_state(server->replica);
	if (state->index < server->checked_index)
		SIM_BREAK(sim, "a state went back from %" PRIu64 " to %" PRIu64, server->checked_index, state->index);
	if (state->index > server->checked_index && (state->index % DIGEST_EVERY == 0 || is_from_snapshot))
		invariants_check_digest(sim, state);
	if (state->index > sim->newest_index) {
		check_tasks(sim, state);
		slot_invariants_check(sim, state);
		features_check(sim, state);
		releases_check(server, state);
	}
	sim->newest_index = MAX(sim->newest_index, state->index);
	server->checked_index = state->index;
}

void invariants_check(struct server *server)
{
	struct sim *sim = server->sim;
	struct consensus_status status = server_status(server);
	const struct consensus_status *before = &server->checked;
	if (status.term != before->term || status.leader != before->leader ||
	    status.applied_index != before->applied_index || status.snapshot_index != before->snapshot_index)
		sim_trace(sim,
			  "m%" PRIu64 ": term %" PRIu64 ", leader m%" PRIu64 ", snapshot %" PRIu64 ", applied %" PRIu64
			  ", stored %" PRIu64 ", %zu members",
			  server->id, status.term, status.leader, status.snapshot_index, status.applied_index,
			  model_disk_last_index(&server->disk), status.member_count);
	if (status.leader == server->id && !agree(&sim->leader_of_term, status.term, server->id))
		SIM_BREAK(sim, "term %" PRIu64 " has two leaders", status.term);
	if (status.leader == server->id && status.commit_index > before->commit_index && before->commit_index > 0)
		check_commit(server, &status);
	check_applied_entries(server, &status);
	check_state(server, status.snapshot_index == replica_state(server->replica)->index);
	sim->report.snapshots += before->term > 0 && status.snapshot_index > before->snapshot_index;
	sim->report.terms = MAX(sim->report.terms, status.term);
	server->checked = status;
}

/* What the records promise must hold on the machine too, where a task holds its things until it has really ended. */
void invariants_task_starts(struct sim *sim, const struct model_agent *agent, const struct agent_task *task)
{
	if (id_array_has(&sim->tasks_started, task->id))
		SIM_BREAK(sim, "%s started a task that had run before", agent->name);
	ARRAY_PUSH(&sim->tasks_started, task->id);
	sim->report.tasks_started++;
	ARRAY_EACH(other, &agent->tasks)
		ARRAY_EACH(holding, &task->holdings)
			if (other->state == TASK_RUNNING && text_listed(&other->holdings, *holding))
				SIM_BREAK(sim, "%s is in use twice on %s", *holding, agent->name);
}

void invariants_clear(struct sim *sim)
{
	array_clear(&sim->leader_of_term);
	array_clear(&sim->entry_at_index);
	array_clear(&sim->digest_at_index);
	array_clear(&sim->tasks_started);
	TABLE_FREE(sim->task_marks);
	array_clear(&sim->owed_their_slots);
	array_clear(&sim->needless_stand_ins);
	array_clear(&sim->owed_successors);
}

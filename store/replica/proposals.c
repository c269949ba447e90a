/* The leader's part: it queues commands, and turns them and its plan into entries, one at a time. */
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "store/replica/membership.h"
#include "store/replica/private.h"
#include "store/state/legacy_reasons.h"

enum { TRANSFER_PAUSE_MS = 300, TRANSFER_RETRY_MS = 1000 };
#define LARGEST_QUEUE (64 * MIB)

/* A command that the leader has yet to propose. */
struct queued {
	struct command command;
	UT_hash_handle hh;
};

static struct command dequeue(struct replica *replica)
{
	AUTO_FREE struct queued *first = replica->queue;
	TABLE_DELETE(replica->queue, first);
	replica->queue_size -= sizeof(*first) + command_size(&first->command);
	return first->command;
}

void proposals_clear(struct replica *replica)
{
	while (replica->queue) {
		struct command command = dequeue(replica);
		schema_clear(&command_schema, &command);
	}
}

void proposals_enqueue(struct replica *replica, const struct command *command)
{
	if (replica->queue_size > LARGEST_QUEUE || TABLE_FIND_ID(replica->queue, command->id))
		return;
	struct queued *queued = NEW(struct queued);
	schema_copy(&command_schema, &queued->command, command);
	TABLE_ADD_ID(replica->queue, command.id, queued);
	replica->queue_size += sizeof(*queued) + command_size(command);
}

void proposals_begin_transfer(struct replica *replica, uint64_t target)
{
	uint64_t now = replica_now_ms(replica);
	/* Writes pause while the target catches up, so one that never does must not be waited for without a break. */
	if (target == replica->id ||
	    (replica->transfer_until_ms != 0 && now < replica->transfer_until_ms + TRANSFER_RETRY_MS))
		return;
	replica->transfer_target = target;
	replica->transfer_until_ms = now + TRANSFER_PAUSE_MS;
}

/* Returns false if the plan is not ready. */
static bool add_plan(struct replica *replica, struct entry *entry)
{
	SCOPED(plan, plan);
	if (!replica->host.plan(replica->host.data, &plan))
		return false;
	if (plan_size(&plan) == 0)
		return true;
	if (cluster_is_at(&replica->state, CLUSTER_1_1)) {
		plan_fold_new_tasks(&plan);
	} else {
		ARRAY_EACH(desire, &plan.desires)
			legacy_reason_mark(&desire->message, desire->reason);
		ARRAY_EACH(note, &plan.notes)
			legacy_reason_mark(&note->message, note->reason);
	}
	ARRAY_PUSH(&entry->commands, command_make_for(0, OP_PLAN, &plan, replica->state.cluster.version));
	return true;
}

static void add_queued(struct replica *replica, struct entry *entry)
{
	for (size_t size = 0; replica->queue && size < ENTRY_SIZE;) {
		struct command command = dequeue(replica);
		size += command_size(&command);
		if (replica_fit_command(replica, &command, replica->state.cluster.version)) {
			ARRAY_PUSH(&entry->commands, command);
		} else {
			log_warning("command %u is too new for the cluster's version, so it does not enter the log",
				    command.op);
			schema_clear(&command_schema, &command);
		}
	}
}

/*
 * Group commit: one entry takes the plan, which must come first, and whatever arrived during the last one. A rise of
 * the version has an entry to itself, so that it is applied to exactly the managers that were asked.
 */
static void propose(struct replica *replica)
{
	SCOPED(entry, entry);
	struct gate gate = replica_gate(replica);
	uint32_t version = replica->state.cluster.version;
	/* An old manager that is being removed would stop at the rise, while its vote may still be needed. */
	bool may_rise = version < state_release_version(&replica->state) &&
			!membership_has_leavers(replica->consensus, &replica->state);
	uint32_t common = may_rise ? gate_common_version(&gate) : version;
	if (common > version)
		ARRAY_PUSH(&entry.commands, command_make(0, OP_VERSION_RAISE, &(struct version_raise){ common }));
	else if (add_plan(replica, &entry))
		add_queued(replica, &entry);
	if (entry.commands.count == 0)
		return;
	entry.format = entry_format_for(MAX(version, common));
	entry.time_ms = replica->host.wall_ms(replica->host.data);
	entry.seed = id_next(&replica->seed);
	uint64_t term = consensus_status(replica->consensus).term, now = replica_now_ms(replica);
	entry.elapsed_ms = term == replica->proposed_term ? now - replica->proposed_ms : 0;
	replica->proposed_term = term;
	replica->proposed_ms = now;
	struct buffer packed = { 0 };
	schema_pack_for(&entry_schema, &entry, MAX(version, common), &packed);
	if (replica->timings) {
		replica->timed_index = consensus_status(replica->consensus).applied_index + 1;
		replica->timed_since_s = replica->timings->now_s();
	}
	consensus_propose(replica->consensus, (struct bytes){ xrealloc(packed.data, packed.size), packed.size });
}

void proposals_step(struct replica *replica)
{
	if (membership_step(replica->consensus, &replica->state))
		return;
	if (!state_manager(&replica->state, replica->id))
		proposals_begin_transfer(replica, 0);
	if (replica_now_ms(replica) >= replica->transfer_until_ms)
		propose(replica);
	else if (consensus_transfer(replica->consensus, replica->transfer_target))
		replica->transfer_until_ms = replica_now_ms(replica);
}

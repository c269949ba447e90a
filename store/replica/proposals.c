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
	struct command command; /* only its id if it is our own, since its submission has the rest */
	bool is_own;
	size_t size;
	UT_hash_handle hh;
};

static struct queued *dequeue(struct replica *replica)
{
	struct queued *first = replica->queue;
	TABLE_DELETE(replica->queue, first);
	replica->queue_size -= sizeof(*first) + first->size;
	return first;
}

void proposals_clear(struct replica *replica)
{
	while (replica->queue) {
		AUTO_FREE struct queued *queued = dequeue(replica);
		schema_clear(&command_schema, &queued->command);
	}
}

/* Returns the command's place in the queue, or NULL if it has one already or there is no room. */
static struct queued *enqueue(struct replica *replica, const struct command *command)
{
	if (replica->queue_size > LARGEST_QUEUE || TABLE_FIND_ID(replica->queue, command->id))
		return NULL;
	struct queued *queued = NEW(struct queued);
	queued->command.id = command->id;
	queued->size = command_size(command);
	TABLE_ADD_ID(replica->queue, command.id, queued);
	replica->queue_size += sizeof(*queued) + queued->size;
	gathering_note_queued(replica, command);
	return queued;
}

void proposals_enqueue_own(struct replica *replica, const struct command *submitted)
{
	struct queued *queued = enqueue(replica, submitted);
	if (queued)
		queued->is_own = true;
}

void proposals_enqueue_forwarded(struct replica *replica, struct command *command)
{
	struct queued *queued = enqueue(replica, command);
	if (!queued)
		return;
	queued->command = *command;
	*command = (struct command){ 0 };
}

/* The next entry while it is put together. Its commands are borrowed, from a submission or from `owned`. */
struct draft {
	struct entry entry;
	struct entry owned;
};

static void draft_clear(struct draft *draft)
{
	array_clear(&draft->entry.commands);
	schema_clear(&entry_schema, &draft->owned);
}

static void draft_take(struct draft *draft, struct command command)
{
	ARRAY_PUSH(&draft->owned.commands, command);
	ARRAY_PUSH(&draft->entry.commands, command);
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
static bool add_plan(struct replica *replica, struct draft *draft)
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
	draft_take(draft, command_make_for(0, OP_PLAN, &plan, replica->state.cluster.version));
	return true;
}

static void add_fitted(struct replica *replica, struct draft *draft, struct command command)
{
	if (replica_fit_command(replica, &command, replica->state.cluster.version)) {
		draft_take(draft, command);
		return;
	}
	log_warning("command %u is too new for the cluster's version, so it does not enter the log", command.op);
	schema_clear(&command_schema, &command);
}

/* Returns the command's size, or 0 if it has been applied or has timed out while it was queued. */
static size_t add_own(struct replica *replica, struct draft *draft, uint64_t id)
{
	const struct command *submitted = submissions_find(replica, id);
	if (!submitted)
		return 0;
	if (replica->state.cluster.version >= state_release_version(&replica->state)) {
		ARRAY_PUSH(&draft->entry.commands, *submitted);
	} else {
		struct command copy; /* since fitting it drops fields */
		schema_copy(&command_schema, &copy, submitted);
		add_fitted(replica, draft, copy);
	}
	return command_size(submitted);
}

static void add_queued(struct replica *replica, struct draft *draft)
{
	for (size_t size = 0; replica->queue && size < ENTRY_SIZE;) {
		AUTO_FREE struct queued *queued = dequeue(replica);
		if (queued->is_own) {
			size += add_own(replica, draft, queued->command.id);
		} else {
			size += queued->size;
			add_fitted(replica, draft, queued->command);
		}
	}
}

/*
 * Group commit: one entry takes the plan, which must come first, and whatever arrived during the last one. A rise of
 * the version has an entry to itself, so that it is applied to exactly the managers that were asked.
 */
static void propose(struct replica *replica)
{
	AUTO(draft_clear) struct draft draft = { 0 };
	struct entry *entry = &draft.entry;
	struct gate gate = replica_gate(replica);
	uint32_t version = replica->state.cluster.version;
	/* An old manager that is being removed would stop at the rise, while its vote may still be needed. */
	bool may_rise = version < state_release_version(&replica->state) &&
			!membership_has_leavers(replica->consensus, &replica->state);
	uint32_t common = may_rise ? gate_common_version(&gate) : version;
	if (common > version)
		draft_take(&draft, command_make(0, OP_VERSION_RAISE, &(struct version_raise){ common }));
	else if (add_plan(replica, &draft))
		add_queued(replica, &draft);
	if (entry->commands.count == 0)
		return;
	gathering_note_proposed(replica, entry);
	entry->format = entry_format_for(MAX(version, common));
	entry->time_ms = replica->host.wall_ms(replica->host.data);
	entry->seed = id_next(&replica->seed);
	uint64_t term = consensus_status(replica->consensus).term, now = replica_now_ms(replica);
	entry->elapsed_ms = term == replica->proposed_term ? now - replica->proposed_ms : 0;
	replica->proposed_term = term;
	replica->proposed_ms = now;
	struct buffer packed = { 0 };
	schema_pack_for(&entry_schema, entry, MAX(version, common), &packed);
	if (replica->timings) {
		replica->timed_index = consensus_status(replica->consensus).applied_index + 1;
		replica->timed_since_s = replica->timings->now_s();
	}
	consensus_propose(replica->consensus, (struct bytes){ xrealloc(packed.data, packed.size), packed.size });
}

void proposals_step(struct replica *replica)
{
	gathering_begin(replica);
	if (gathering_is_under_way(replica) || membership_step(replica->consensus, &replica->state))
		return;
	if (!state_manager(&replica->state, replica->id))
		proposals_begin_transfer(replica, 0);
	if (replica_now_ms(replica) >= replica->transfer_until_ms)
		propose(replica);
	else if (consensus_transfer(replica->consensus, replica->transfer_target))
		replica->transfer_until_ms = replica_now_ms(replica);
}

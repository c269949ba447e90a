/* This manager's own commands: checked, sent to the leader until they are applied here, and then answered. */
#include "proto/base/id.h"
#include "store/replica/growth.h"
#include "store/replica/private.h"

enum { RESEND_MS = 1000 };
/* How long a command waits at the version gate for an answer that is about to change. */
enum { GATE_WAIT_MS = 3000 };

struct waiter {
	replica_done *done;
	void *data;
	uint64_t deadline_ms;
};

/* A command of this manager's, until it is applied here. */
struct submission {
	struct command command;
	ARRAY(struct waiter) waiters;
	uint64_t sent_term; /* 0 until it is first sent */
	uint64_t sent_ms;
	/* While the version gate holds it back: what it needs, and the barrier after which our state is fresh. */
	struct version_needs needs;
	uint64_t gate_barrier, gate_until_ms;
	struct outcome outcome;
	UT_hash_handle hh;
	struct submission *prev, *next; /* in `finished` */
};

void submissions_finish(void *data, uint64_t id, const struct outcome *outcome)
{
	struct replica *replica = data;
	struct submission *submission = TABLE_FIND_ID(replica->submissions, id);
	if (!submission)
		return;
	schema_copy(&outcome_schema, &submission->outcome, outcome);
	TABLE_DELETE(replica->submissions, submission);
	DL_APPEND(replica->finished, submission);
}

static void submission_free(struct submission *submission)
{
	schema_clear(&command_schema, &submission->command);
	schema_clear(&outcome_schema, &submission->outcome);
	array_clear(&submission->waiters);
	free(submission);
}

static int check_gate(struct replica *replica, struct version_needs needs, struct error *err)
{
	struct gate gate = replica_gate(replica);
	return replica->host.gate_off ? 0 : gate_check(&gate, needs, err);
}

int replica_check_version(struct replica *replica, enum op op, const void *payload, struct error *err)
{
	return check_gate(replica, command_needs(op, payload), err);
}

/* Our state may be behind, so a command that the gate would refuse is first held until a barrier has passed. */
static void hold_if_gated(struct replica *replica, struct submission *submission, const void *payload,
			  uint64_t timeout_ms)
{
	struct error ignored;
	submission->needs = command_needs(submission->command.op, payload);
	if (check_gate(replica, submission->needs, &ignored) == 0)
		return;
	replica_catch_up(replica, timeout_ms + RESEND_MS, NULL, NULL);
	submission->gate_barrier = replica->unsent_barrier;
	submission->gate_until_ms = replica_now_ms(replica) + MIN(GATE_WAIT_MS, timeout_ms / 2);
}

/* Returns whether it may be sent. If it is refused, it is finished. */
static bool pass_gate(struct replica *replica, struct submission *submission)
{
	if (submission->gate_barrier == 0)
		return true;
	if (TABLE_FIND_ID(replica->submissions, submission->gate_barrier))
		return false;
	struct error err;
	/* A repeat of a command that took effect gets its first answer, whatever has changed since. */
	int r = state_receipt(&replica->state, submission->command.id) ? 0
								       : check_gate(replica, submission->needs, &err);
	if (r == 0)
		submission->gate_barrier = 0;
	else if (r != -EAGAIN || replica_now_ms(replica) >= submission->gate_until_ms)
		submissions_finish(replica, submission->command.id,
				   &(struct outcome){ STATUS_UNSUPPORTED, err.message });
	return r == 0;
}

static int check_new_submission(struct replica *replica, const struct command *command, const void *payload,
				struct error *err)
{
	if (command->payload.size > LARGEST_COMMAND)
		return error_set(err, -EINVAL, "expected a change of at most %s, not %s",
				 size_text(LARGEST_COMMAND).text, size_text(command->payload.size).text);
	const struct state *state = &replica->state;
	const struct manager_record *cramped = state_manager(state, consensus_short_of_space(replica->consensus));
	if (cramped && command_adds_work(state, command->op, payload) && !state_receipt(state, command->id))
		return error_set(
			err, -ENOSPC,
			"the disk of manager %s is nearly full, so new work is refused; free some space there, "
			"or remove or scale down services",
			cramped->name);
	return 0;
}

static int prepare_submission(struct replica *replica, struct submission *submission, struct command command,
			      const void *payload, uint64_t timeout_ms, struct error *err)
{
	uint32_t version = state_release_version(&replica->state);
	const struct op_row *op = op_find(command.op, version);
	submission->command = command;
	if (!op || op->leader_only)
		return error_set(err, -EPROTONOSUPPORT, "there is no command %u to submit", command.op);
	submission->command = command_make_for(command.id, command.op, payload, version);
	int r = check_new_submission(replica, &submission->command, payload, err);
	if (r == 0)
		hold_if_gated(replica, submission, payload, timeout_ms);
	return r;
}

void replica_submit_audited(struct replica *replica, const struct submitted *submitted, uint64_t timeout_ms,
			    replica_done *done, void *data)
{
	uint64_t id = submitted->id ?: id_next(&replica->seed);
	struct submission *submission = TABLE_FIND_ID(replica->submissions, id);
	struct error err;
	int r = 0;
	if (!submission) {
		submission = NEW(struct submission);
		r = prepare_submission(replica, submission, (struct command){ id, submitted->op }, submitted->payload,
				       timeout_ms, &err);
		submission->command.deployer = submitted->deployer;
		if (submitted->record) {
			submission->command.record = xmemdup(submitted->record, sizeof(*submitted->record));
			*submitted->record = (struct audit_record){ 0 };
		}
		TABLE_ADD_ID(replica->submissions, command.id, submission);
		replica->has_new = true;
	}
	*ARRAY_ADD(&submission->waiters) =
		(struct waiter){ done, data, replica_now_ms(replica) + MIN(timeout_ms, RECEIPT_LIFE_MS / 2) };
	if (r < 0)
		submissions_finish(replica, id, &(struct outcome){ status_from_code(r), err.message });
}

void replica_submit(struct replica *replica, uint64_t id, enum op op, const void *payload, uint64_t timeout_ms,
		    replica_done *done, void *data)
{
	replica_submit_audited(replica, &(struct submitted){ id, op, payload }, timeout_ms, done, data);
}

void replica_catch_up(struct replica *replica, uint64_t timeout_ms, replica_done *done, void *data)
{
	const struct submission *barrier = TABLE_FIND_ID(replica->submissions, replica->unsent_barrier);
	if (!barrier || barrier->sent_term != 0)
		replica->unsent_barrier = id_next(&replica->seed);
	replica_submit(replica, replica->unsent_barrier, OP_BARRIER, NULL, timeout_ms, done, data);
}

/* Moves the waiters whose time is up to a finished submission of their own. */
static void expire_waiters(struct replica *replica, struct submission *submission, uint64_t now)
{
	for (size_t i = submission->waiters.count; i-- > 0;) {
		if (submission->waiters.items[i].deadline_ms > now)
			continue;
		bool in_doubt = submission->sent_term != 0 && submission->command.op != OP_BARRIER;
		struct submission *expired = NEW(struct submission);
		expired->outcome.status = STATUS_UNAVAILABLE;
		expired->outcome.message = xasprintf(
			"no quorum: no leader answered in time, and one needs more than half of the managers%s",
			in_doubt ? "; the change may still take effect when they are back" : "");
		ARRAY_PUSH(&expired->waiters, submission->waiters.items[i]);
		ARRAY_REMOVE(&submission->waiters, &submission->waiters.items[i]);
		DL_APPEND(replica->finished, expired);
	}
	if (submission->waiters.count == 0) {
		TABLE_DELETE(replica->submissions, submission);
		submission_free(submission);
	}
}

/* Sends the batch, and empties it. */
static void forward(const struct replica *replica, uint64_t leader, struct entry *batch)
{
	if (batch->commands.count == 0)
		return;
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, batch, &packed);
	replica_send(replica, leader, MESSAGE_COMMANDS, buffer_view(&packed));
	schema_clear(&entry_schema, batch);
}

/* The table is in the order of submission, so those that have never been sent are at its end. May be NULL. */
static struct submission *first_new(const struct replica *replica)
{
	struct submission *first = NULL;
	const UT_hash_table *table = replica->submissions ? replica->submissions->hh.tbl : NULL;
	for (struct submission *each = table ? ELMT_FROM_HH(table, table->tail) : NULL; each && each->sent_term == 0;
	     each = each->hh.prev)
		first = each;
	return first;
}

void submissions_send(struct replica *replica, const struct consensus_status *status)
{
	if (!(replica->may_resend || replica->has_new) || status->leader == 0 ||
	    (status->leader != replica->id && !replica->host.can_send(replica->host.data, status->leader)))
		return;
	/* Thousands of reports may be on their way, so they are looked at again only at a tick or a change of leader.
	 */
	struct submission *first = replica->may_resend ? replica->submissions : first_new(replica);
	replica->may_resend = replica->has_new = false;
	uint64_t now = replica_now_ms(replica);
	struct entry batch = { 0 };
	size_t size = 0;
	TABLE_EACH(submission, first) {
		if ((submission->sent_term == status->term && now < submission->sent_ms + RESEND_MS) ||
		    !pass_gate(replica, submission))
			continue;
		submission->sent_term = status->term;
		submission->sent_ms = now;
		if (status->leader == replica->id) {
			proposals_enqueue_own(replica, &submission->command);
			continue;
		}
		SCOPED(command, copy);
		schema_copy(&command_schema, &copy, &submission->command);
		if (!replica_fit_command(replica, &copy,
					 replica->host.peer_version(replica->host.data, status->leader)))
			continue;
		ARRAY_PUSH(&batch.commands, copy);
		copy = (struct command){ 0 };
		size += command_size(&submission->command);
		if (size >= ENTRY_SIZE) {
			forward(replica, status->leader, &batch);
			size = 0;
		}
	}
	forward(replica, status->leader, &batch);
}

const struct command *submissions_find(const struct replica *replica, uint64_t id)
{
	const struct submission *submission = TABLE_FIND_ID(replica->submissions, id);
	return submission && submission->sent_term != 0 ? &submission->command : NULL;
}

void submissions_deliver(struct replica *replica)
{
	while (replica->finished) {
		struct submission *submission = replica->finished;
		DL_DELETE(replica->finished, submission);
		ARRAY_EACH(waiter, &submission->waiters)
			if (waiter->done)
				waiter->done(waiter->data, &submission->outcome);
		submission_free(submission);
	}
}

void submissions_expire(struct replica *replica)
{
	uint64_t now = replica_now_ms(replica);
	TABLE_EACH(submission, replica->submissions)
		expire_waiters(replica, submission, now);
}

void submissions_clear(struct replica *replica)
{
	TABLE_EACH(submission, replica->submissions)
		submissions_finish(replica, submission->command.id, &(struct outcome){ 0 });
	struct submission *submission, *next;
	DL_FOREACH_SAFE(replica->finished, submission, next)
		submission_free(submission);
}

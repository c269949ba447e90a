#include "store/replica/replica.h"

#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/units.h"
#include "store/replica/gate.h"
#include "store/replica/growth.h"
#include "store/replica/membership.h"
#include "store/state/legacy_reasons.h"
#include "store/state/snapshot.h"

/* The first byte of a message between replicas. */
enum { SAYS_RAFT = 1, SAYS_COMMANDS, SAYS_TRANSFER };
enum { RESEND_MS = 1000, TRANSFER_PAUSE_MS = 300, TRANSFER_RETRY_MS = 1000 };
/* How long a command waits at the version gate for an answer that is about to change. */
enum { GATE_WAIT_MS = 3000 };
/* An entry is a plan, ENTRY_SIZE of commands and one more, and all of it must fit in one message. */
#define ENTRY_SIZE MIB
#define LARGEST_COMMAND (6 * MIB)
#define LARGEST_QUEUE (64 * MIB)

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

/* A command that the leader has yet to propose. */
struct queued {
	struct command command;
	UT_hash_handle hh;
};

struct replica {
	uint64_t id;
	uint64_t seed;
	struct replica_host host;
	struct consensus *consensus;
	struct state state;
	struct state_loader *loader; /* or NULL */
	struct submission *submissions, *finished;
	uint64_t unsent_barrier; /* reads that arrive before it is sent can share it */
	bool has_unsent;
	uint64_t known_leader;
	struct queued *queue;
	size_t queue_size;
	uint64_t proposed_term, proposed_ms;
	struct consensus_timings *timings; /* or NULL */
	uint64_t timed_index;              /* of our last proposal */
	double timed_since_s;
	uint64_t transfer_target;
	uint64_t transfer_until_ms;
};

static uint64_t host_now_ms(void *data)
{
	const struct replica *replica = data;
	return replica->host.now_ms(replica->host.data);
}

static bool host_can_send(void *data, uint64_t peer)
{
	const struct replica *replica = data;
	return replica->host.can_send(replica->host.data, peer);
}

static void say(const struct replica *replica, uint64_t peer, uint8_t what, struct bytes body)
{
	AUTO_BUFFER struct buffer message = { 0 };
	buffer_add(&message, &what, 1);
	buffer_add(&message, body.data, body.size);
	replica->host.send(replica->host.data, peer, buffer_view(&message));
}

static void host_send(void *data, uint64_t peer, struct bytes message)
{
	say(data, peer, SAYS_RAFT, message);
}

static void finish_submission(void *data, uint64_t id, const struct outcome *outcome)
{
	struct replica *replica = data;
	struct submission *submission = TABLE_FIND_ID(replica->submissions, id);
	if (!submission)
		return;
	schema_copy(&outcome_schema, &submission->outcome, outcome);
	TABLE_DELETE(replica->submissions, submission);
	DL_APPEND(replica->finished, submission);
}

static void host_fail(void *data, const char *reason)
{
	const struct replica *replica = data;
	if (!replica->host.fail)
		log_fatal("%s", reason);
	replica->host.fail(replica->host.data, reason);
}

static void host_apply(void *data, uint64_t index, struct bytes entry)
{
	struct replica *replica = data;
	struct error err;
	if (index == replica->timed_index)
		histogram_add(&replica->timings->commit, replica->timings->now_s() - replica->timed_since_s);
	if (state_apply(&replica->state, index, entry, finish_submission, replica, &err) < 0) {
		error_format_prefix(&err, "cannot apply entry %" PRIu64 " of the log", index);
		host_fail(replica, err.message);
	}
}

static void host_save(void *data, size_t chunk_size, chunk_sink *sink, void *sink_data)
{
	state_save_chunks(replica_state(data), chunk_size, sink, sink_data);
}

static int host_load(void *data, struct bytes chunk, bool is_last, struct error *err)
{
	struct replica *replica = data;
	if (!replica->loader) {
		replica->loader = NEW(struct state_loader);
		replica->loader->state.release_version = replica->host.release_version;
	}
	return state_loader_add(replica->loader, chunk, is_last, err);
}

static void host_adopt(void *data, uint64_t index)
{
	struct replica *replica = data;
	state_loader_swap(replica->loader, &replica->state, index);
}

static void loader_free(void *loader)
{
	state_loader_clear(loader);
	free(loader);
}

/* Freeing a large state takes about as long as loading it. */
static void host_unload(void *data)
{
	struct replica *replica = data;
	if (replica->loader && replica->host.run_aside)
		replica->host.run_aside(replica->host.data, loader_free, TAKE(replica->loader));
	else if (replica->loader)
		loader_free(TAKE(replica->loader));
}

int replica_bootstrap(struct disk *disk, const struct cluster_init *init, uint64_t wall_ms, struct error *err)
{
	SCOPED(entry, entry);
	entry.format = entry_format_for(init->cluster.version);
	entry.time_ms = wall_ms;
	ARRAY_PUSH(&entry.commands, command_make_for(0, OP_CLUSTER_INIT, init, init->cluster.version));
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, &entry, &packed);
	return consensus_bootstrap(disk, init->founder.id, init->founder.address, buffer_view(&packed), err);
}

int replica_start(const struct consensus_options *options, const struct replica_host *host, struct replica **ret,
		  struct error *err)
{
	struct replica *replica = NEW(struct replica);
	*replica = (struct replica){
		.id = options->id, .seed = ~options->seed, .host = *host, .timings = options->timings
	};
	replica->state.release_version = host->release_version;
	struct consensus_host beneath = { .data = replica,
					  .now_ms = host_now_ms,
					  .can_send = host_can_send,
					  .send = host_send,
					  .apply = host_apply,
					  .save = host_save,
					  .load = host_load,
					  .adopt = host_adopt,
					  .unload = host_unload,
					  .fail = host_fail };
	int r = consensus_start(options, &beneath, &replica->consensus, err);
	if (r < 0) {
		replica_free(replica);
		return r;
	}
	replica->state.observer = host->observer;
	*ret = replica;
	return 0;
}

static void submission_free(struct submission *submission)
{
	schema_clear(&command_schema, &submission->command);
	schema_clear(&outcome_schema, &submission->outcome);
	array_clear(&submission->waiters);
	free(submission);
}

static struct command dequeue(struct replica *replica)
{
	AUTO_FREE struct queued *first = replica->queue;
	TABLE_DELETE(replica->queue, first);
	replica->queue_size -= sizeof(*first) + first->command.payload.size;
	return first->command;
}

static void drop_queue(struct replica *replica)
{
	while (replica->queue)
		free(dequeue(replica).payload.data);
}

void replica_free(struct replica *replica)
{
	consensus_free(replica->consensus);
	TABLE_EACH(submission, replica->submissions)
		finish_submission(replica, submission->command.id, &(struct outcome){ 0 });
	struct submission *submission, *next;
	DL_FOREACH_SAFE(replica->finished, submission, next)
		submission_free(submission);
	drop_queue(replica);
	state_clear(&replica->state);
	free(replica);
}

/* What is dropped here is sent again by whoever submitted it. */
static void enqueue(struct replica *replica, const struct command *command)
{
	if (replica->queue_size > LARGEST_QUEUE || TABLE_FIND_ID(replica->queue, command->id))
		return;
	struct queued *queued = NEW(struct queued);
	schema_copy(&command_schema, &queued->command, command);
	TABLE_ADD_ID(replica->queue, command.id, queued);
	replica->queue_size += sizeof(*queued) + command->payload.size;
}

static void begin_transfer(struct replica *replica, uint64_t target)
{
	uint64_t now = host_now_ms(replica);
	/* Writes pause while the target catches up, so one that never does must not be waited for without a break. */
	if (target == replica->id ||
	    (replica->transfer_until_ms != 0 && now < replica->transfer_until_ms + TRANSFER_RETRY_MS))
		return;
	replica->transfer_target = target;
	replica->transfer_until_ms = now + TRANSFER_PAUSE_MS;
}

void replica_request_transfer(struct replica *replica, uint64_t target)
{
	uint64_t leader = consensus_status(replica->consensus).leader;
	uint8_t encoded[8];
	store_u64(encoded, target);
	if (leader == replica->id)
		begin_transfer(replica, target);
	else if (leader != 0 && host_can_send(replica, leader))
		say(replica, leader, SAYS_TRANSFER, (struct bytes){ encoded, sizeof(encoded) });
}

int replica_receive(struct replica *replica, uint64_t from, struct bytes message, struct error *err)
{
	if (message.size == 0)
		return error_set(err, -EINVAL, "empty message");
	struct bytes body = { message.data + 1, message.size - 1 };
	if (message.data[0] == SAYS_RAFT)
		return consensus_receive(replica->consensus, from, body, err);
	if (consensus_status(replica->consensus).leader != replica->id)
		return 0;
	if (message.data[0] == SAYS_TRANSFER && body.size == 8)
		begin_transfer(replica, load_u64(body.data));
	if (message.data[0] != SAYS_COMMANDS)
		return 0;
	SCOPED(entry, forwarded);
	if (schema_unpack(&entry_schema, body, &forwarded, err) < 0)
		return -EINVAL;
	ARRAY_EACH(command, &forwarded.commands) {
		const struct op_row *op = op_find(command->op, state_release_version(&replica->state));
		/* An error here would close the link, which Raft needs too. */
		if (op && !op->leader_only)
			enqueue(replica, command);
		else
			log_warning("a manager forwarded command %u, which cannot enter the log", command->op);
	}
	return 0;
}

static uint32_t manager_version(void *data, uint64_t manager)
{
	const struct replica *replica = data;
	return manager == replica->id ? state_release_version(&replica->state)
				      : replica->host.peer_version(replica->host.data, manager);
}

static struct gate gate_of(struct replica *replica)
{
	return (struct gate){ &replica->state, manager_version, replica };
}

static int check_gate(struct replica *replica, struct version_needs needs, struct error *err)
{
	struct gate gate = gate_of(replica);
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
	submission->gate_until_ms = host_now_ms(replica) + MIN(GATE_WAIT_MS, timeout_ms / 2);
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
	else if (r != -EAGAIN || host_now_ms(replica) >= submission->gate_until_ms)
		finish_submission(replica, submission->command.id,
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

void replica_submit(struct replica *replica, uint64_t id, enum op op, const void *payload, uint64_t timeout_ms,
		    replica_done *done, void *data)
{
	id = id != 0 ? id : id_next(&replica->seed);
	struct submission *submission = TABLE_FIND_ID(replica->submissions, id);
	struct error err;
	int r = 0;
	if (!submission) {
		submission = NEW(struct submission);
		r = prepare_submission(replica, submission, (struct command){ id, op }, payload, timeout_ms, &err);
		TABLE_ADD_ID(replica->submissions, command.id, submission);
		replica->has_unsent = true;
	}
	*ARRAY_ADD(&submission->waiters) =
		(struct waiter){ done, data, host_now_ms(replica) + MIN(timeout_ms, RECEIPT_LIFE_MS / 2) };
	if (r < 0)
		finish_submission(replica, id, &(struct outcome){ status_from_code(r), err.message });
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

void replica_tick(struct replica *replica)
{
	consensus_tick(replica->consensus);
	uint64_t now = host_now_ms(replica);
	TABLE_EACH(submission, replica->submissions)
		expire_waiters(replica, submission, now);
	replica->has_unsent = true;
}

/*
 * Commands keep their advisory fields for as long as they can, because only the leader knows the cluster's version for
 * sure. This drops those that are newer than `version`, and returns false for a command that it cannot make fit.
 */
static bool fit_to_version(const struct replica *replica, struct command *command, uint32_t version)
{
	return version >= state_release_version(&replica->state) || replica->host.gate_off ||
	       command_downgrade(command, version);
}

/* Sends the batch, and empties it. */
static void forward(const struct replica *replica, uint64_t leader, struct entry *batch)
{
	if (batch->commands.count == 0)
		return;
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&entry_schema, batch, &packed);
	say(replica, leader, SAYS_COMMANDS, buffer_view(&packed));
	schema_clear(&entry_schema, batch);
}

static void send_submissions(struct replica *replica, const struct consensus_status *status)
{
	if (!replica->has_unsent || status->leader == 0 ||
	    (status->leader != replica->id && !host_can_send(replica, status->leader)))
		return;
	replica->has_unsent = false;
	uint64_t now = host_now_ms(replica);
	struct entry batch = { 0 };
	size_t size = 0;
	TABLE_EACH(submission, replica->submissions) {
		if ((submission->sent_term == status->term && now < submission->sent_ms + RESEND_MS) ||
		    !pass_gate(replica, submission))
			continue;
		submission->sent_term = status->term;
		submission->sent_ms = now;
		if (status->leader == replica->id) {
			enqueue(replica, &submission->command);
			continue;
		}
		SCOPED(command, copy);
		schema_copy(&command_schema, &copy, &submission->command);
		if (!fit_to_version(replica, &copy, manager_version(replica, status->leader)))
			continue;
		ARRAY_PUSH(&batch.commands, copy);
		copy = (struct command){ 0 };
		size += sizeof(struct command) + submission->command.payload.size;
		if (size >= ENTRY_SIZE) {
			forward(replica, status->leader, &batch);
			size = 0;
		}
	}
	forward(replica, status->leader, &batch);
}

static void add_plan(struct replica *replica, struct entry *entry)
{
	SCOPED(plan, plan);
	replica->host.plan(replica->host.data, &plan);
	if (plan_size(&plan) == 0)
		return;
	if (!cluster_is_at(&replica->state, CLUSTER_1_1)) {
		ARRAY_EACH(desire, &plan.desires)
			legacy_reason_mark(&desire->message, desire->reason);
		ARRAY_EACH(note, &plan.notes)
			legacy_reason_mark(&note->message, note->reason);
	}
	ARRAY_PUSH(&entry->commands, command_make_for(0, OP_PLAN, &plan, replica->state.cluster.version));
}

static void add_queued(struct replica *replica, struct entry *entry)
{
	for (size_t size = 0; replica->queue && size < ENTRY_SIZE;) {
		struct command command = dequeue(replica);
		size += sizeof(command) + command.payload.size;
		if (fit_to_version(replica, &command, replica->state.cluster.version)) {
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
	struct gate gate = gate_of(replica);
	uint32_t version = replica->state.cluster.version;
	uint32_t common = version < state_release_version(&replica->state) ? gate_common_version(&gate) : version;
	if (common > version) {
		ARRAY_PUSH(&entry.commands, command_make(0, OP_VERSION_RAISE, &(struct version_raise){ common }));
	} else {
		add_plan(replica, &entry);
		add_queued(replica, &entry);
	}
	if (entry.commands.count == 0)
		return;
	entry.format = entry_format_for(MAX(version, common));
	entry.time_ms = replica->host.wall_ms(replica->host.data);
	entry.seed = id_next(&replica->seed);
	uint64_t term = consensus_status(replica->consensus).term, now = host_now_ms(replica);
	entry.elapsed_ms = term == replica->proposed_term ? now - replica->proposed_ms : 0;
	replica->proposed_term = term;
	replica->proposed_ms = now;
	struct buffer packed = { 0 };
	schema_pack(&entry_schema, &entry, &packed);
	if (replica->timings) {
		replica->timed_index = consensus_status(replica->consensus).applied_index + 1;
		replica->timed_since_s = replica->timings->now_s();
	}
	consensus_propose(replica->consensus, (struct bytes){ xrealloc(packed.data, packed.size), packed.size });
}

static void lead(struct replica *replica)
{
	if (membership_step(replica->consensus, &replica->state))
		return;
	if (!state_manager(&replica->state, replica->id))
		begin_transfer(replica, 0);
	if (host_now_ms(replica) >= replica->transfer_until_ms)
		propose(replica);
	else if (consensus_transfer(replica->consensus, replica->transfer_target))
		replica->transfer_until_ms = host_now_ms(replica);
}

void replica_step(struct replica *replica)
{
	while (replica->finished) {
		struct submission *submission = replica->finished;
		DL_DELETE(replica->finished, submission);
		ARRAY_EACH(waiter, &submission->waiters)
			if (waiter->done)
				waiter->done(waiter->data, &submission->outcome);
		submission_free(submission);
	}
	struct consensus_status status = consensus_status(replica->consensus);
	if (status.leader != replica->id) {
		drop_queue(replica);
		replica->timed_index = 0;
	}
	if (status.leader != replica->known_leader)
		replica->has_unsent = true;
	replica->known_leader = status.leader;
	send_submissions(replica, &status);
	if (consensus_is_idle(replica->consensus))
		lead(replica);
	consensus_announce(replica->consensus);
}

const struct state *replica_state(const struct replica *replica)
{
	return &replica->state;
}

struct consensus *replica_consensus(const struct replica *replica)
{
	return replica->consensus;
}

bool replica_has_expelled(const struct replica *replica, uint64_t manager)
{
	if (!id_array_has(&replica->state.removed_managers, manager))
		return false;
	struct consensus_status status = consensus_status(replica->consensus);
	return status.members_settled && !consensus_member(&status, manager);
}

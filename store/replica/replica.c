/* Joins the consensus to the state, and handles the messages between replicas. */
#include "proto/base/log.h"
#include "store/replica/private.h"
#include "store/state/snapshot.h"

uint64_t replica_now_ms(const struct replica *replica)
{
	return replica->host.now_ms(replica->host.data);
}

void replica_send(const struct replica *replica, uint64_t peer, enum replica_message kind, struct bytes body)
{
	AUTO_BUFFER struct buffer message = { 0 };
	buffer_add(&message, &(uint8_t){ kind }, 1);
	buffer_add(&message, body.data, body.size);
	replica->host.send(replica->host.data, peer, buffer_view(&message));
}

static uint32_t manager_version(void *data, uint64_t manager)
{
	const struct replica *replica = data;
	return manager == replica->id ? state_release_version(&replica->state)
				      : replica->host.peer_version(replica->host.data, manager);
}

struct gate replica_gate(struct replica *replica)
{
	return (struct gate){ &replica->state, manager_version, replica };
}

bool replica_fit_command(const struct replica *replica, struct command *command, uint32_t version)
{
	return version >= state_release_version(&replica->state) || replica->host.gate_off ||
	       command_downgrade(command, version);
}

static uint64_t host_now_ms(void *data)
{
	return replica_now_ms(data);
}

static bool host_can_send(void *data, uint64_t peer)
{
	const struct replica *replica = data;
	return replica->host.can_send(replica->host.data, peer);
}

static void host_send(void *data, uint64_t peer, struct bytes message)
{
	replica_send(data, peer, MESSAGE_RAFT, message);
}

static void host_fail(void *data, const char *reason)
{
	const struct replica *replica = data;
	if (!replica->host.fail)
		log_fatal("%s", reason);
	replica->host.fail(replica->host.data, reason);
}

static void announce_change(const struct replica *replica)
{
	if (replica->host.will_change)
		replica->host.will_change(replica->host.data);
}

static void host_apply(void *data, uint64_t index, struct bytes entry)
{
	struct replica *replica = data;
	struct error err;
	if (index == replica->timed_index)
		histogram_add(&replica->timings->commit, replica->timings->now_s() - replica->timed_since_s);
	announce_change(replica);
	if (state_apply(&replica->state, index, entry, submissions_finish, replica, &err) < 0) {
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
	announce_change(replica);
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

void replica_free(struct replica *replica)
{
	consensus_free(replica->consensus);
	submissions_clear(replica);
	proposals_clear(replica);
	state_clear(&replica->state);
	free(replica);
}

void replica_request_transfer(struct replica *replica, uint64_t target)
{
	uint64_t leader = consensus_status(replica->consensus).leader;
	uint8_t encoded[8];
	store_u64(encoded, target);
	if (leader == replica->id)
		proposals_begin_transfer(replica, target);
	else if (leader != 0 && host_can_send(replica, leader))
		replica_send(replica, leader, MESSAGE_TRANSFER, (struct bytes){ encoded, sizeof(encoded) });
}

int replica_receive(struct replica *replica, uint64_t from, struct bytes message, struct error *err)
{
	if (message.size == 0)
		return error_set(err, -EINVAL, "empty message");
	struct bytes body = { message.data + 1, message.size - 1 };
	if (message.data[0] == MESSAGE_RAFT)
		return consensus_receive(replica->consensus, from, body, err);
	if (consensus_status(replica->consensus).leader != replica->id)
		return 0;
	if (message.data[0] == MESSAGE_TRANSFER && body.size == 8)
		proposals_begin_transfer(replica, load_u64(body.data));
	if (message.data[0] != MESSAGE_COMMANDS)
		return 0;
	SCOPED(entry, forwarded);
	if (schema_unpack(&entry_schema, body, &forwarded, err) < 0)
		return -EINVAL;
	ARRAY_EACH(command, &forwarded.commands) {
		const struct op_row *op = op_find(command->op, state_release_version(&replica->state));
		/* An error here would close the link, which Raft needs too. */
		if (op && !op->leader_only)
			proposals_enqueue_forwarded(replica, command);
		else
			log_warning("a manager forwarded command %u, which cannot enter the log", command->op);
	}
	return 0;
}

void replica_tick(struct replica *replica)
{
	consensus_tick(replica->consensus);
	submissions_expire(replica);
	replica->may_resend = true;
}

void replica_step(struct replica *replica)
{
	submissions_deliver(replica);
	struct consensus_status status = consensus_status(replica->consensus);
	if (status.leader != replica->id) {
		proposals_clear(replica);
		replica->timed_index = 0;
	}
	if (status.leader != replica->known_leader)
		replica->may_resend = true;
	replica->known_leader = status.leader;
	submissions_send(replica, &status);
	if (consensus_is_idle(replica->consensus))
		proposals_step(replica);
	/* Unless a follower waits for the news of the commit, the entry that is being gathered will bring it. */
	if (!gathering_is_under_way(replica) || replica->gathering.has_forwarded)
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

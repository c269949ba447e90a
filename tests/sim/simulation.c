#include "tests/sim/simulation.h"

#include <stdio.h>
#include <xxhash.h>

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/replica/replica.h"
#include "store/state/snapshot.h"
#include "tests/sim/model_disk.h"

enum { SERVERS = 7, STEP_MS = 5, FAULTS_MS = 40000, HEAL_MS = 40000, WRITE_TIMEOUT_MS = 8000 };

struct packet {
	uint64_t due_ms;
	struct bytes bytes;
	struct packet *prev, *next;
};

struct server {
	struct world *world;
	uint64_t id; /* its index, plus 1 */
	struct model_disk disk;
	struct replica *replica; /* NULL while it is down */
	uint64_t disk_due_ms, tick_due_ms, restart_ms;
	uint64_t checked_commit, checked_index, checked_snapshot;
};

struct write {
	struct world *world;
	char name[16];
	bool acknowledged;
};

struct world {
	uint64_t random, now_ms;
	unsigned guards_off;
	struct server servers[SERVERS];
	struct packet *links[SERVERS][SERVERS];
	bool cut[SERVERS][SERVERS];
	id_array leader_of_term, digest_at_index;
	ARRAY(struct write *) writes;
	unsigned joined;
	struct simulation_report report;
};

#define EACH_SERVER(server) for (struct server *server = world->servers; server < world->servers + SERVERS; server++)
#define BREAK(world, ...)                                                                                              \
	(*(world)->report.broken.message ? (void)0 : error_format(&(world)->report.broken, __VA_ARGS__))

static uint64_t below(struct world *world, uint64_t limit)
{
	return id_next(&world->random) % limit;
}

/* True about once in `ms`. */
static bool every(struct world *world, uint64_t ms)
{
	return below(world, ms / STEP_MS) == 0;
}

static uint64_t now_ms(void *server)
{
	return ((struct server *)server)->world->now_ms;
}

static bool can_send(void *server, uint64_t peer)
{
	return ((struct server *)server)->world->servers[peer - 1].replica != NULL;
}

static void send_packet(void *data, uint64_t peer, struct bytes message)
{
	const struct server *server = data;
	struct world *world = server->world;
	struct packet *packet = NEW(struct packet);
	*packet =
		(struct packet){ world->now_ms + below(world, below(world, 50) == 0 ? 400 : 20), bytes_copy(message) };
	DL_APPEND(world->links[server->id - 1][peer - 1], packet);
}

static void plan_nothing(void *server, struct plan *plan)
{
}

static struct manager_record record_of(uint64_t id)
{
	return (struct manager_record){ id, xasprintf("m%" PRIu64, id), xasprintf("m%" PRIu64 ":1", id) };
}

static void start(struct server *server)
{
	struct world *world = server->world;
	struct consensus_options options = { server->id,
					     "here",
					     &server->disk.disk,
					     id_next(&world->random),
					     .compact_after = 1,
					     .entries_kept = 1 + (unsigned)below(world, 8),
					     .guards_off = world->guards_off };
	struct replica_host host = { server, now_ms, now_ms, can_send, send_packet, plan_nothing };
	struct error err;
	if (replica_start(&options, &host, &server->replica, &err) < 0)
		BREAK(world, "%s", err.message);
	server->checked_commit = server->checked_index = 0;
}

static void drop_first(struct packet **link)
{
	struct packet *packet = *link;
	DL_DELETE(*link, packet);
	bytes_clear(&packet->bytes);
	free(packet);
}

static void drop_all(struct packet **link)
{
	while (*link)
		drop_first(link);
}

static void crash(struct server *server)
{
	struct world *world = server->world;
	if (!server->replica)
		return;
	consensus_halt(replica_consensus(server->replica));
	for (bool durable = true; server->disk.pending;)
		model_disk_finish(&server->disk, durable = durable && below(world, 2) == 0);
	replica_free(TAKE(server->replica));
	server->restart_ms = world->now_ms + below(world, below(world, 2) == 0 ? 100 : 4000);
}

/* Whether `*slot` was empty, or held `value` already. */
static bool agree(id_array *slots, uint64_t slot, uint64_t value)
{
	while (slots->count <= slot)
		ARRAY_ADD(slots);
	if (slots->items[slot] == 0)
		slots->items[slot] = value;
	return slots->items[slot] == value;
}

static void check_commit(struct server *leader, const struct consensus_status *status)
{
	struct world *world = leader->world;
	uint64_t index = status->commit_index, term = model_disk_term_at(&leader->disk, index);
	unsigned voters = 0, holders = 0;
	for (size_t i = 0; i < status->member_count; i++) {
		const struct model_disk *disk = &world->servers[status->members[i].id - 1].disk;
		bool votes = status->members[i].role == MANAGER_VOTER;
		voters += votes;
		holders += votes && (model_disk_term_at(disk, index) == term || disk->durable.snapshot.index >= index);
	}
	world->report.most_voters = MAX(world->report.most_voters, voters);
	if (term != status->term)
		BREAK(world, "entry %" PRIu64 " of an earlier term was committed by counting", index);
	/* A promotion may have been appended in the same breath, and was not part of the count. */
	if (holders <= (voters - !status->members_settled) / 2)
		BREAK(world, "entry %" PRIu64 " was committed on %u of %u voters' disks", index, holders, voters);
}

static uint64_t digest_of(const struct state *state)
{
	AUTO_BUFFER struct buffer saved = { 0 };
	state_save(state, &saved);
	return XXH3_64bits(saved.data, saved.size) | 1;
}

/* After every event, as some faults show only at the moment of a commit. */
static void check(struct server *server)
{
	struct world *world = server->world;
	struct consensus_status status = consensus_status(replica_consensus(server->replica));
	if (status.leader == server->id && !agree(&world->leader_of_term, status.term, server->id))
		BREAK(world, "term %" PRIu64 " has two leaders", status.term);
	if (status.leader == server->id && status.commit_index > server->checked_commit && server->checked_commit > 0)
		check_commit(server, &status);
	server->checked_commit = status.commit_index;
	world->report.snapshots += status.snapshot_index > server->checked_snapshot;
	server->checked_snapshot = status.snapshot_index;
	const struct state *state = replica_state(server->replica);
	if (state->index < server->checked_index)
		BREAK(world, "a state went back from %" PRIu64 " to %" PRIu64, server->checked_index, state->index);
	if (state->index > server->checked_index && !agree(&world->digest_at_index, state->index, digest_of(state)))
		BREAK(world, "states differ at index %" PRIu64, state->index);
	server->checked_index = state->index;
}

static bool is_sound(const struct world *world)
{
	return !*world->report.broken.message;
}

static void deliver(struct world *world, size_t from, struct server *to)
{
	struct packet **link = &world->links[from][to->id - 1];
	while (*link && (*link)->due_ms <= world->now_ms && is_sound(world)) {
		struct error err;
		if (to->replica && !world->cut[from][to->id - 1]) {
			if (replica_receive(to->replica, from + 1, (*link)->bytes, &err) < 0)
				BREAK(world, "%s", err.message);
			check(to);
		}
		drop_first(link);
	}
}

static void run_server(struct server *server)
{
	struct world *world = server->world;
	if (!server->replica && world->now_ms >= server->restart_ms) {
		start(server);
		check(server);
	}
	for (size_t from = 0; from < SERVERS; from++)
		deliver(world, from, server);
	if (!server->replica || !is_sound(world))
		return;
	if (server->disk.pending && world->now_ms >= server->disk_due_ms) {
		model_disk_finish(&server->disk, true);
		server->disk_due_ms = world->now_ms + below(world, 30);
		check(server);
	}
	if (world->now_ms >= server->tick_due_ms) {
		server->tick_due_ms = world->now_ms + CONSENSUS_TICK_MS;
		replica_tick(server->replica);
		check(server);
	}
	replica_step(server->replica);
	check(server);
}

static void on_written(void *data, const struct outcome *outcome)
{
	struct write *write = data;
	write->acknowledged = outcome->status == STATUS_OK;
	write->world->report.acknowledged += write->acknowledged;
	/* Each write makes a service of a new name, so only a second application of it can clash. */
	if (outcome->status != STATUS_OK && outcome->status != STATUS_UNAVAILABLE)
		BREAK(write->world, "a write took effect twice: %s", outcome->message);
}

static void submit_write(struct world *world, struct server *through)
{
	struct write *write = NEW(struct write);
	write->world = world;
	snprintf(write->name, sizeof(write->name), "s%u", (unsigned)world->writes.count);
	ARRAY_PUSH(&world->writes, write);
	struct services_put put = { .services = { &(struct service_definition){ write->name }, 1 } };
	replica_submit(through->replica, 0, OP_SERVICES_PUT, &put, WRITE_TIMEOUT_MS, on_written, write);
}

static void change_membership(struct world *world, struct server *through)
{
	bool adds =
		world->joined < SERVERS && replica_state(through->replica)->managers.count < 5 && below(world, 4) != 0;
	SCOPED(manager_record, record);
	record = record_of(adds ? ++world->joined : 1 + below(world, world->joined));
	if (adds)
		replica_submit(through->replica, 0, OP_MANAGER_ADD, &record, WRITE_TIMEOUT_MS, NULL, NULL);
	else if (below(world, 3) == 0)
		replica_submit(through->replica, 0, OP_MANAGER_REMOVE, &(struct name_request){ record.name },
			       WRITE_TIMEOUT_MS, NULL, NULL);
}

static struct server *find_leader(struct world *world)
{
	EACH_SERVER(server)
	if (server->replica && consensus_status(replica_consensus(server->replica)).leads)
		return server;
	return NULL;
}

static void partition(struct world *world, const struct server *victim)
{
	uint64_t side = below(world, 2) == 0 ? 1u << (victim->id - 1) : below(world, 1u << SERVERS);
	bool one_way = below(world, 3) == 0;
	for (size_t from = 0; from < SERVERS; from++)
		for (size_t to = 0; to < SERVERS; to++)
			world->cut[from][to] =
				(side >> from & 1) != (side >> to & 1) && (!one_way || (side >> from & 1));
}

static void stir(struct world *world)
{
	struct server *any = &world->servers[below(world, world->joined)], *leader = find_leader(world);
	struct server *victim = leader && below(world, 2) == 0 ? leader : any;
	if (every(world, 150) && any->replica)
		submit_write(world, any);
	if (every(world, 1500) && leader)
		change_membership(world, leader);
	if (every(world, 5000) && any->replica)
		replica_request_transfer(any->replica, below(world, world->joined + 1));
	if (every(world, 3500))
		partition(world, victim);
	if (every(world, 2500))
		memset(world->cut, 0, sizeof(world->cut));
	if (every(world, 500))
		drop_all(&world->links[victim->id - 1][below(world, SERVERS)]);
	if (every(world, 2000))
		victim->disk_due_ms = world->now_ms + below(world, 2000);
	if (every(world, 3000) || (victim->disk.pending && every(world, 2000)))
		crash(victim);
}

static bool has_converged(struct world *world)
{
	struct server *leader = find_leader(world);
	if (!leader || !consensus_is_idle(replica_consensus(leader->replica)))
		return false;
	struct consensus_status status = consensus_status(replica_consensus(leader->replica));
	const struct state *state = replica_state(leader->replica);
	ARRAY_EACH(manager, &state->managers) {
		const struct replica *replica = world->servers[manager->id - 1].replica;
		const struct member *member = consensus_member(&status, manager->id);
		if (!replica || !member || member->role != MANAGER_VOTER ||
		    consensus_status(replica_consensus(replica)).applied_index != status.applied_index ||
		    consensus_status(replica_consensus(replica)).term != status.term)
			return false;
	}
	return status.member_count == state->managers.count;
}

static void judge(struct world *world)
{
	if (!has_converged(world)) {
		BREAK(world, "the cluster did not converge once the faults stopped");
		return;
	}
	const struct state *state = replica_state(find_leader(world)->replica);
	ARRAY_EACH(write, &world->writes)
		if ((*write)->acknowledged && !state_service_named(state, (*write)->name))
			BREAK(world, "the acknowledged write %s was lost", (*write)->name);
	world->report.digest = digest_of(state);
	world->report.removals = (unsigned)state->removed_managers.count;
	world->report.terms = (unsigned)world->leader_of_term.count;
}

static void world_free(struct world *world)
{
	EACH_SERVER(server)
	{
		crash(server);
		disk_image_clear(&server->disk.durable);
	}
	for (size_t from = 0; from < SERVERS; from++)
		for (size_t to = 0; to < SERVERS; to++)
			drop_all(&world->links[from][to]);
	ARRAY_EACH(write, &world->writes)
		free(*write);
	array_clear(&world->writes);
	array_clear(&world->leader_of_term);
	array_clear(&world->digest_at_index);
	free(world);
}

struct simulation_report simulate(uint64_t seed, unsigned guards_off)
{
	struct world *world = NEW(struct world);
	*world = (struct world){ .random = seed, .guards_off = guards_off, .joined = 1 };
	EACH_SERVER(server)
	{
		*server = (struct server){ world, (uint64_t)(server - world->servers) + 1,
					   .tick_due_ms = below(world, CONSENSUS_TICK_MS) };
		model_disk_init(&server->disk);
	}
	SCOPED(cluster_init, init);
	init = (struct cluster_init){ { .id = 1, .version = CLUSTER_VERSION }, record_of(1) };
	replica_bootstrap(&world->servers[0].disk.disk, &init, 0, &world->report.broken);

	for (; is_sound(world) && world->now_ms < FAULTS_MS + HEAL_MS; world->now_ms += STEP_MS) {
		if (world->now_ms < FAULTS_MS)
			stir(world);
		else
			memset(world->cut, 0, sizeof(world->cut));
		for (unsigned i = 0; i < world->joined && is_sound(world); i++)
			run_server(&world->servers[i]);
		if (world->now_ms > FAULTS_MS + WRITE_TIMEOUT_MS && has_converged(world))
			break;
	}
	if (is_sound(world))
		judge(world);
	struct simulation_report report = world->report;
	world_free(world);
	return report;
}

/*
 * Raft, from libraft behind the guards that make it safe (docs/raft.md). It does no I/O and reads no clock. The code
 * that embeds it, called the host, supplies those, so a simulator drives exactly what production runs.
 */
#pragma once

#include "proto/base/histogram.h"
#include "proto/model/cluster.h"
#include "store/log/disk.h"

#define CONSENSUS_TICK_MS 100
#define ELECTION_TIMEOUT_MS 1000
#define DEFAULT_CHUNK_SIZE ((size_t)1 << 20)

/* The guards that a simulation can switch off, to show that it would notice. The bit is the guard's number. */
enum guard {
	GUARD_VERIFIED_ACKS = 1 << 1,
	GUARD_BARRIER_FIRST = 1 << 2,
	GUARD_SOLE_VOTER = 1 << 3,
	GUARD_PROVEN_COMMIT = 1 << 4,
	GUARD_ONE_IN_FLIGHT = 1 << 5,
	GUARD_SKIP_COMPACTED = 1 << 6,
	GUARD_OWN_ROLLBACK = 1 << 7,
	GUARD_MISSED_PROMOTION = 1 << 9,
	GUARD_REFUSAL_TERM = 1 << 10,
	GUARD_PRE_VOTE_AGAIN = 1 << 16,
	GUARD_CHANGE_FIRST = 1 << 17,
	GUARD_NOTED_CHANGE = 1 << 18,
	GUARD_REFUSAL_INDEX = 1 << 19,
	GUARD_LATE_VOTE = 1 << 20,
	GUARD_OFFER_HEARTBEAT = 1 << 21,
};

struct consensus;

/* What the host provides. No callback may call back into the consensus. */
struct consensus_host {
	void *data;
	uint64_t (*now_ms)(void *data); /* monotonic */
	/* Sending to peers. A link keeps messages in order, but may lose any run of them. */
	bool (*can_send)(void *data, uint64_t peer);
	void (*send)(void *data, uint64_t peer, struct bytes message);
	/* Applies a committed entry. Indexes only rise, and skip the entries that are Raft's own. */
	void (*apply)(void *data, uint64_t index, struct bytes entry);
	/* Serialises the state as a snapshot. It may run in a forked process. */
	void (*save)(void *data, size_t chunk_size, chunk_sink *sink, void *sink_data);
	/*
	 * These three restore a snapshot. `load` builds a second state from its chunks, `adopt` may then switch to that
	 * state, and `unload` frees the spare one before the next load.
	 */
	chunk_reader *load;
	void (*adopt)(void *data, uint64_t index);
	void (*unload)(void *data);
	/* Reports a fatal error. From then on, nothing that this server does may reach its disk, peers or clients. */
	void (*fail)(void *data, const char *reason);
};

/* Timings for the metrics. No decision depends on this clock. */
struct consensus_timings {
	double (*now_s)(void);
	struct histogram sync, commit;
};

struct consensus_options {
	uint64_t id;
	const char *address;
	struct disk *disk;
	uint64_t seed;
	size_t compact_after;  /* bytes of log, or the last snapshot's size if that is more; 0 is the default */
	unsigned entries_kept; /* the most to keep behind a small snapshot for slow followers; 0 is the default */
	size_t chunk_size;     /* of a snapshot, and of the entries in a message; 0 is the default */
	unsigned election_timeout_ms; /* 0 is ELECTION_TIMEOUT_MS */
	unsigned guards_off;
	struct consensus_timings *timings; /* may be NULL */
	/* The thread's CPU time, by which a log that is dear to replay is compacted early. May be NULL. */
	uint64_t (*cpu_ns)(void);
	/* Called between the steps of `consensus_start`, so that the host can do other work. May be NULL. */
	void (*while_loading)(void);
};

struct member {
	uint64_t id;
	const char *address; /* valid until the next call into the consensus */
	enum manager_role role;
};

struct consensus_status {
	uint64_t term;
	uint64_t leader; /* 0 if none is known */
	bool leads;      /* we are the leader, and have applied all that earlier leaders committed */
	uint64_t commit_index;
	uint64_t applied_index;
	uint64_t snapshot_index;
	bool members_settled; /* no change of membership awaits its commit */
	size_t member_count;
	struct member members[2 * MOST_MANAGERS];
};

/* The version of libraft in this build, such as "0.15.0". */
const char *consensus_libraft_version(void);
/* Writes a one-voter cluster, and its first entry, to an empty disk. */
int consensus_bootstrap(struct disk *disk, uint64_t id, const char *address, struct bytes first_entry,
			struct error *err);
/* Replaces all that a disk holds by a one-voter cluster with this snapshot, at `index` or beyond the old log's end. */
int consensus_reset(struct disk *disk, uint64_t id, const char *address, uint64_t index, chunk_source *snapshot,
		    void *data, struct error *err);
/* Whether the host proposed the entry, as opposed to a barrier or a change of membership. */
bool consensus_entry_is_hosts(const struct log_entry *entry);
/*
 * Loads the snapshot, applies the entries that are known to be committed, and starts Raft. Later storage errors are
 * fatal, since libraft cannot recover from them.
 */
int consensus_start(const struct consensus_options *options, const struct consensus_host *host, struct consensus **ret,
		    struct error *err);
/*
 * To stop, call `consensus_halt`, wait until every disk job and staging job is reported done, and call
 * `consensus_free`. Jobs that finish after the halt count as cancelled.
 */
void consensus_halt(struct consensus *consensus);
void consensus_free(struct consensus *consensus);

void consensus_tick(struct consensus *consensus);
/* Handles a message. `from` must be authenticated. An error means that the message was malformed, and ignored. */
int consensus_receive(struct consensus *consensus, uint64_t from, struct bytes message, struct error *err);
/*
 * Reports that a peer's connection has closed from its side, after the last message that came by it. If that is the
 * leader, an election may begin at once. A false report is safe.
 */
void consensus_peer_hung_up(struct consensus *consensus, uint64_t peer);
/* Tells followers of commits that no proposal has carried to them. Call it when there is nothing to propose. */
void consensus_announce(struct consensus *consensus);
struct consensus_status consensus_status(struct consensus *consensus);
const struct member *consensus_member(const struct consensus_status *status, uint64_t id);
/*
 * Returns a manager whose lack of disk space endangers the cluster, or else 0. That is the leader if it is below its
 * reserve, or a voter that is below it when the voters with room are no majority.
 */
uint64_t consensus_short_of_space(struct consensus *consensus);
/* Asks for a snapshot at the next entry that is applied, which keeps no entry up to `index` behind it. */
void consensus_compact_through(struct consensus *consensus, uint64_t index);

/* Whether we lead and have applied everything, so that the next entry will be applied to exactly today's state. */
bool consensus_is_idle(struct consensus *consensus);
/* The functions below need `consensus_is_idle`. One that returns false has done nothing, and may be tried again. */
void consensus_propose(struct consensus *consensus, struct bytes owned_entry);
bool consensus_add(struct consensus *consensus, uint64_t id, const char *address);
/* Promotes a member by one step: from spare to standby, or from standby to voter. */
bool consensus_promote(struct consensus *consensus, uint64_t id);
/* Records where members listen now. Only ids and addresses are read. */
bool consensus_readdress(struct consensus *consensus, const struct member *moved, size_t count);
bool consensus_remove(struct consensus *consensus, uint64_t id);
/* Hands the leadership to a voter whose log is complete, or to any such voter if `id` is 0. */
bool consensus_transfer(struct consensus *consensus, uint64_t id);

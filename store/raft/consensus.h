/*
 * Raft, from libraft 0.15.0 behind the guards that make it safe (docs/raft.md). It does no I/O and reads no
 * clock of its own: its host supplies those, so a simulator drives exactly what production runs.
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
};

struct consensus;

/* No callback may call into the consensus. */
struct consensus_host {
	void *data;
	uint64_t (*now_ms)(void *data); /* monotonic */
	/* Links keep order, and may lose any stretch of messages. */
	bool (*can_send)(void *data, uint64_t peer);
	void (*send)(void *data, uint64_t peer, struct bytes message);
	/* Indexes only rise, and skip the entries that are Raft's own. */
	void (*apply)(void *data, uint64_t index, struct bytes entry);
	/* It may run in a forked process. */
	void (*save)(void *data, size_t chunk_size, chunk_sink *sink, void *sink_data);
	/* A snapshot is loaded beside the state. It may then be adopted, and either way is unloaded before the next. */
	chunk_reader *load;
	void (*adopt)(void *data, uint64_t index);
	void (*unload)(void *data);
	/* Nothing that this server does from now on may reach its disk, its peers or its clients. */
	void (*fail)(void *data, const char *reason);
};

/* Only ever added to: no decision depends on this clock. */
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
	unsigned entries_kept; /* at most, behind a snapshot, for slow followers; 0 is the default */
	size_t chunk_size;     /* of a snapshot, and of the entries in a message; 0 is the default */
	unsigned guards_off;
	struct consensus_timings *timings; /* may be NULL */
};

struct member {
	uint64_t id;
	const char *address; /* valid until the next call into the consensus */
	enum manager_role role;
};

struct consensus_status {
	uint64_t term;
	uint64_t leader; /* 0 if none is known */
	bool leads;      /* and has applied all that earlier leaders committed */
	uint64_t commit_index;
	uint64_t applied_index;
	uint64_t snapshot_index;
	bool members_settled; /* no change of membership awaits its commit */
	size_t member_count;
	struct member members[2 * MOST_MANAGERS];
};

/* Writes a one-voter cluster, and its first entry, to an empty disk. */
int consensus_bootstrap(struct disk *disk, uint64_t id, const char *address, struct bytes first_entry,
			struct error *err);
/* Replaces all that a disk holds by a one-voter cluster with this snapshot, at `index` or beyond the old log's end. */
int consensus_reset(struct disk *disk, uint64_t id, const char *address, uint64_t index, chunk_source *snapshot,
		    void *data, struct error *err);
/* As opposed to Raft's own. */
bool consensus_entry_is_hosts(const struct log_entry *entry);
/* Storage errors after this are fatal: libraft cannot recover from them. */
int consensus_start(const struct consensus_options *options, const struct consensus_host *host, struct consensus **ret,
		    struct error *err);
/* Every disk job and draft must have been reported done; jobs reported after consensus_halt are taken as cancelled. */
void consensus_halt(struct consensus *consensus);
void consensus_free(struct consensus *consensus);

void consensus_tick(struct consensus *consensus);
/* `from` must be authenticated. An error means that the message was malformed, and ignored. */
int consensus_receive(struct consensus *consensus, uint64_t from, struct bytes message, struct error *err);
/* Tells followers of commits that no proposal has carried to them. Call it when there is nothing to propose. */
void consensus_announce(struct consensus *consensus);
struct consensus_status consensus_status(struct consensus *consensus);
const struct member *consensus_member(const struct consensus_status *status, uint64_t id);
/* A manager whose disk is below its reserve, if it is the leader or the voters with room are no majority; else 0. */
uint64_t consensus_short_of_space(struct consensus *consensus);

/* We lead and all is applied, so the next entry will be applied to exactly the state that the host has now. */
bool consensus_is_idle(struct consensus *consensus);
/* These need consensus_is_idle. Those that return false did nothing, and may be tried again. */
void consensus_propose(struct consensus *consensus, struct bytes owned_entry);
bool consensus_add(struct consensus *consensus, uint64_t id, const char *address);
/* One step from spare to standby to voter. */
bool consensus_promote(struct consensus *consensus, uint64_t id);
/* Records where members listen now. Only ids and addresses are read. */
bool consensus_readdress(struct consensus *consensus, const struct member *moved, size_t count);
bool consensus_remove(struct consensus *consensus, uint64_t id);
/* To a voter whose log is complete; to any such if `id` is 0. */
bool consensus_transfer(struct consensus *consensus, uint64_t id);

/* libraft's `raft_fsm`. A rebuilt libraft replays its log; the host sees none of that twice. */
#include "store/raft/private.h"

enum { ENTRY_OVERHEAD = 128 }; /* what an entry costs in memory besides its data */

static int fsm_apply(struct raft_fsm *fsm, const struct raft_buffer *entry, void **ret_result)
{
	struct consensus *consensus = fsm->data;
	uint64_t index = raft_last_applied(&consensus->raft) + 1; /* it moves only after we return */
	*ret_result = NULL;
	if (index > consensus->host_index) {
		consensus->host_index = index;
		consensus->log_size += entry->len + ENTRY_OVERHEAD;
		consensus->host.apply(consensus->host.data, index, (struct bytes){ entry->base, entry->len });
	}
	return 0; /* guard 13 */
}

static int fsm_snapshot(struct raft_fsm *fsm, struct raft_buffer **ret_buffers, unsigned *ret_count)
{
	struct consensus *consensus = fsm->data;
	uint64_t applied = raft_last_applied(&consensus->raft);
	/* Pacing by size keeps the work of snapshots in proportion to the writes. The last test is guard 8. */
	if (consensus->log_size < MAX(consensus->options.compact_after, consensus->snapshot_size) ||
	    applied < consensus->host_index || libraft_has_change_after(&consensus->raft, applied))
		return RAFT_BUSY;
	struct buffer snapshot = { 0 };
	consensus->host.save(consensus->host.data, &snapshot);
	consensus->log_size = 0;
	consensus->snapshot_size = snapshot.size;
	*ret_buffers = xmemdup(&(struct raft_buffer){ snapshot.data, snapshot.size }, sizeof(struct raft_buffer));
	*ret_count = 1;
	return 0;
}

static int fsm_restore(struct raft_fsm *fsm, struct raft_buffer *snapshot)
{
	struct consensus *consensus = fsm->data;
	if (consensus->restoring_index > consensus->host_index) {
		consensus->host_index = consensus->restoring_index;
		consensus->log_size = 0;
		consensus->snapshot_size = snapshot->len;
		consensus->host.restore(consensus->host.data, consensus->host_index,
					(struct bytes){ snapshot->base, snapshot->len });
	}
	raft_free(snapshot->base);
	return 0;
}

void fsm_attach(struct consensus *consensus)
{
	consensus->fsm = (struct raft_fsm){
		.version = 1, .data = consensus, .apply = fsm_apply, .snapshot = fsm_snapshot, .restore = fsm_restore
	};
}

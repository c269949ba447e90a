/* libraft's `raft_fsm`. libraft replays its log at every start, and this keeps the host from seeing any entry twice. */
#include "store/raft/private.h"

static uint64_t cpu_ns(const struct consensus *consensus)
{
	return consensus->options.cpu_ns ? consensus->options.cpu_ns() : 0;
}

void fsm_apply_if_new(struct consensus *consensus, uint64_t index, struct bytes entry)
{
	if (index <= consensus->host_index)
		return;
	consensus->host_index = index;
	uint64_t begun_ns = cpu_ns(consensus);
	consensus->host.apply(consensus->host.data, index, entry);
	compaction_note_applied(consensus, (struct applied_command){ index, entry.size, cpu_ns(consensus) - begun_ns });
}

void fsm_adopt_if_newer(struct consensus *consensus, uint64_t snapshot_index)
{
	if (snapshot_index <= consensus->host_index)
		return;
	consensus->host_index = snapshot_index;
	compaction_note_restored(consensus);
	consensus->host.adopt(consensus->host.data, snapshot_index);
	fetch_end(consensus);
}

static int fsm_apply(struct raft_fsm *fsm, const struct raft_buffer *entry, void **ret_result)
{
	struct consensus *consensus = fsm->data;
	uint64_t index = raft_last_applied(&consensus->raft) + 1; /* libraft advances it only after we return */
	*ret_result = NULL;
	fsm_apply_if_new(consensus, index, (struct bytes){ entry->base, entry->len });
	return 0; /* guard 13: apply never fails */
}

static int fsm_snapshot(struct raft_fsm *fsm, struct raft_buffer **ret_buffers, unsigned *ret_count)
{
	struct consensus *consensus = fsm->data;
	if (!compaction_is_due(consensus))
		return RAFT_BUSY;
	raft_set_snapshot_trailing(&consensus->raft, compaction_entries_kept(consensus));
	struct raft_buffer token = snapshot_token();
	*ret_buffers = xmemdup(&token, sizeof(token));
	*ret_count = 1;
	return 0;
}

static int fsm_restore(struct raft_fsm *fsm, struct raft_buffer *token)
{
	struct consensus *consensus = fsm->data;
	fsm_adopt_if_newer(consensus, consensus->snapshot.index);
	raft_free(token->base);
	return 0;
}

void fsm_attach(struct consensus *consensus)
{
	consensus->fsm = (struct raft_fsm){
		.version = 1, .data = consensus, .apply = fsm_apply, .snapshot = fsm_snapshot, .restore = fsm_restore
	};
}

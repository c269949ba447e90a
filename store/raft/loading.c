/*
 * Builds the host's state from the disk, before libraft starts. libraft would replay the whole log in one call, once it
 * had learnt the commit index. By then this manager may be the leader, whose silence would cause an election.
 */
#include "store/raft/private.h"

static void pause_loading(const struct consensus *consensus)
{
	if (consensus->options.while_loading)
		consensus->options.while_loading();
}

static int load_chunk(void *data, struct bytes chunk, bool is_last, struct error *err)
{
	const struct consensus *consensus = data;
	pause_loading(consensus);
	return consensus->host.load(consensus->host.data, chunk, is_last, err);
}

/* A leader proposes a command only when it has applied all before it (guard 5), so those entries are committed. */
static size_t count_committed(const struct consensus *consensus, const log_entry_array *entries)
{
	if (!guard_is_on(consensus, GUARD_ONE_IN_FLIGHT))
		return 0;
	for (size_t i = entries->count; i-- > 0;)
		if (consensus_entry_is_hosts(&entries->items[i]))
			return i;
	return 0;
}

int loading_run(struct consensus *consensus, const struct disk_image *image, struct error *err)
{
	int r = disk_read_snapshot(consensus->options.disk, &image->snapshot, load_chunk, consensus, err);
	if (r < 0)
		return r;
	fsm_adopt_if_newer(consensus, image->snapshot.index);
	size_t committed = count_committed(consensus, &image->entries);
	for (size_t i = 0; i < committed; i++) {
		pause_loading(consensus);
		if (consensus_entry_is_hosts(&image->entries.items[i]))
			fsm_apply_if_new(consensus, image->first_index + i, image->entries.items[i].data);
	}
	return 0;
}

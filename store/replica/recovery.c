#include "store/replica/recovery.h"

#include "proto/base/files.h"
#include "proto/base/units.h"
#include "store/apply/commands.h"
#include "store/log/lmdb_disk.h"
#include "store/raft/consensus.h"
#include "store/state/snapshot.h"

static void save_state(void *state, chunk_sink *sink, void *sink_data)
{
	state_save_chunks(state, DEFAULT_CHUNK_SIZE, sink, sink_data);
}

static int install(struct disk *disk, const struct state *state, uint64_t id, const char *address, struct error *err)
{
	return consensus_reset(disk, id, address, state->index, save_state, (void *)state, err);
}

int recovery_seed(const char *directory, const struct state *state, uint64_t id, const char *address, struct error *err)
{
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(directory, &names);
	if (names.count > 0)
		return error_set(err, -EEXIST, "%s holds a log already", directory);
	AUTO_FREE char *draft = xasprintf("%s.tmp", directory);
	directory_remove(draft);
	struct disk *disk = NULL;
	int r = lmdb_disk_open(NULL, draft, true, &disk, err);
	if (r == 0)
		r = install(disk, state, id, address, err);
	lmdb_disk_close(&disk);
	if (r == 0)
		r = file_rename_durably(draft, directory, err);
	directory_remove(draft);
	return r;
}

static int load_chunk(void *loader, struct bytes chunk, bool is_last, struct error *err)
{
	return state_loader_add(loader, chunk, is_last, err);
}

static int replay(struct disk *disk, const struct disk_image *image, struct state *state, struct error *err)
{
	uint64_t covered = image->snapshot.index;
	AUTO(state_loader_clear) struct state_loader loader = { 0 };
	int r = disk_read_snapshot(disk, &image->snapshot, load_chunk, &loader, err);
	if (r == 0)
		state_loader_swap(&loader, state, covered);
	for (size_t i = 0; r == 0 && i < image->entries.count; i++) {
		uint64_t index = image->first_index + i;
		if (index > covered && consensus_entry_is_hosts(&image->entries.items[i]))
			r = state_apply(state, index, image->entries.items[i].data, NULL, NULL, err);
		if (r < 0)
			return error_prefix(err, r, "cannot apply entry %" PRIu64 " of the log", index);
	}
	return r;
}

int recovery_read(const char *directory, struct state *ret, struct error *err)
{
	AUTO(lmdb_disk_close) struct disk *disk = NULL;
	AUTO(disk_image_clear) struct disk_image image = { 0 };
	int r = lmdb_disk_salvage(directory, &disk, err);
	if (r == 0)
		r = disk->load(disk, &image, err);
	if (r == 0)
		r = replay(disk, &image, ret, err);
	if (r == 0 && ret->cluster.id == 0)
		r = error_set(err, -ENODATA, "%s holds no state, as this manager never heard from a leader", directory);
	if (r < 0)
		state_clear(ret);
	return r;
}

int recovery_replace(const char *directory, const struct state *state, uint64_t id, const char *address,
		     struct error *err)
{
	AUTO(lmdb_disk_close) struct disk *disk = NULL;
	int r = lmdb_disk_salvage(directory, &disk, err);
	return r < 0 ? r : install(disk, state, id, address, err);
}

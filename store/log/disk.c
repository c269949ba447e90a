#include "store/log/disk.h"

#include <inttypes.h>
#include <xxhash.h>

void digest_add(struct snapshot_digest *digest, struct bytes chunk)
{
	digest->chunks++;
	digest->size += chunk.size;
	digest->checksum = XXH3_64bits_withSeed(chunk.data, chunk.size, digest->checksum);
}

bool digest_equal(const struct snapshot_digest *a, const struct snapshot_digest *b)
{
	return a->chunks == b->chunks && a->size == b->size && a->checksum == b->checksum;
}

int disk_read_snapshot(struct disk *disk, const struct stored_snapshot *snapshot, chunk_reader *read, void *data,
		       struct error *err)
{
	int r = 0;
	for (struct snapshot_digest seen = { 0 }; r == 0 && seen.chunks < snapshot->digest.chunks;) {
		AUTO(bytes_clear) struct bytes chunk = { 0 };
		r = disk->read_chunk(disk, snapshot, seen.chunks, &chunk, err);
		if (r < 0)
			return r;
		digest_add(&seen, chunk);
		bool is_last = seen.chunks == snapshot->digest.chunks;
		if (is_last && !digest_equal(&seen, &snapshot->digest))
			return error_set(err, -EBADMSG,
					 "the snapshot at index %" PRIu64
					 " is damaged: it is not the one that the log names; " DAMAGE_REMEDY,
					 snapshot->index);
		r = read(data, chunk, is_last, err);
	}
	return r;
}

struct stored_snapshot stored_snapshot_copy(const struct stored_snapshot *snapshot)
{
	struct stored_snapshot copy = *snapshot;
	copy.configuration = bytes_copy(snapshot->configuration);
	return copy;
}

void stored_snapshot_clear(struct stored_snapshot *snapshot)
{
	bytes_clear(&snapshot->configuration);
	*snapshot = (struct stored_snapshot){ 0 };
}

void disk_image_clear(struct disk_image *image)
{
	stored_snapshot_clear(&image->snapshot);
	ARRAY_EACH(entry, &image->entries)
		bytes_clear(&entry->data);
	array_clear(&image->entries);
}

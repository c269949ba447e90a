#include "store/log/disk.h"

void stored_snapshot_clear(struct stored_snapshot *snapshot)
{
	bytes_clear(&snapshot->configuration);
	bytes_clear(&snapshot->data);
	*snapshot = (struct stored_snapshot){ 0 };
}

void disk_image_clear(struct disk_image *image)
{
	stored_snapshot_clear(&image->snapshot);
	ARRAY_EACH(entry, &image->entries)
		bytes_clear(&entry->data);
	array_clear(&image->entries);
}

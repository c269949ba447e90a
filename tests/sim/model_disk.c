#include "tests/sim/model_disk.h"

#include "proto/base/table.h"

static struct disk_image *image_of(struct disk *disk)
{
	return &((struct model_disk *)disk)->durable;
}

static struct stored_snapshot snapshot_copy(const struct stored_snapshot *from)
{
	return (struct stored_snapshot){ from->index, from->term, from->configuration_index,
					 bytes_copy(from->configuration), bytes_copy(from->data) };
}

static void add_entries(struct disk_image *image, const log_entry_array *entries)
{
	ARRAY_EACH(entry, entries)
		ARRAY_PUSH(&image->entries, ((struct log_entry){ entry->term, entry->type, bytes_copy(entry->data) }));
}

static int load(struct disk *disk, struct disk_image *ret, struct error *err)
{
	const struct disk_image *image = image_of(disk);
	*ret = (struct disk_image){ image->term, image->voted_for, snapshot_copy(&image->snapshot),
				    image->first_index };
	add_entries(ret, &image->entries);
	return 0;
}

static int read_snapshot(struct disk *disk, struct stored_snapshot *ret, struct error *err)
{
	*ret = snapshot_copy(&image_of(disk)->snapshot);
	return 0;
}

static int write_vote(struct disk *disk, uint64_t term, uint64_t voted_for, struct error *err)
{
	struct disk_image *image = image_of(disk);
	assert(term > image->term || (term == image->term && (image->voted_for == 0 || image->voted_for == voted_for)));
	image->term = term;
	image->voted_for = voted_for;
	return 0;
}

static void cut_at(struct disk_image *image, uint64_t index)
{
	while (image->entries.count > 0 && image->first_index + image->entries.count > index)
		bytes_clear(&image->entries.items[--image->entries.count].data);
}

static int write_now(struct disk *disk, struct disk_job *job, struct error *err)
{
	struct disk_image *image = image_of(disk);
	if (job->kind == JOB_APPEND) {
		assert(job->index == image->first_index + image->entries.count);
		add_entries(image, &job->entries);
		return 0;
	}
	if (job->kind == JOB_TRUNCATE) {
		cut_at(image, job->index);
		return 0;
	}
	stored_snapshot_clear(&image->snapshot);
	image->snapshot = snapshot_copy(&job->snapshot);
	if (job->kind == JOB_INSTALL) {
		cut_at(image, 0);
		image->first_index = job->snapshot.index + 1;
	}
	for (; image->first_index < job->index && job->kind == JOB_SNAPSHOT; image->first_index++) {
		assert(image->entries.count > 0);
		bytes_clear(&image->entries.items[0].data);
		ARRAY_REMOVE(&image->entries, image->entries.items);
	}
	return 0;
}

static void submit(struct disk *disk, struct disk_job *job)
{
	DL_APPEND(((struct model_disk *)disk)->pending, job);
}

void model_disk_init(struct model_disk *disk)
{
	*disk = (struct model_disk){ { load, read_snapshot, write_vote, write_now, submit }, { .first_index = 1 } };
}

void model_disk_finish(struct model_disk *disk, bool durably)
{
	struct disk_job *job = disk->pending;
	DL_DELETE(disk->pending, job);
	if (durably)
		write_now(&disk->disk, job, NULL);
	job->done(job, 0, NULL);
}

uint64_t model_disk_term_at(const struct model_disk *disk, uint64_t index)
{
	const struct disk_image *image = &disk->durable;
	if (index >= image->first_index && index - image->first_index < image->entries.count)
		return image->entries.items[index - image->first_index].term;
	return index == image->snapshot.index ? image->snapshot.term : 0;
}

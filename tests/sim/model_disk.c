#include "tests/sim/model_disk.h"

#include "proto/base/table.h"

static struct model_disk *model_of(struct disk *disk)
{
	return (struct model_disk *)disk;
}

static int next_result(struct model_disk *disk, struct error *err)
{
	bool fails = disk->fails_next;
	disk->fails_next = false;
	return fails ? error_set(err, -EIO, "simulated disk error") : 0;
}

static bool takes_effect(const struct model_disk *disk, int result)
{
	return !disk->is_cut_off && (result == 0 || disk->keeps_failed);
}

static void chunks_clear(chunk_array *chunks)
{
	ARRAY_EACH(chunk, chunks)
		bytes_clear(chunk);
	array_clear(chunks);
}

static void add_entries(struct disk_image *image, const log_entry_array *entries)
{
	ARRAY_EACH(entry, entries)
		ARRAY_PUSH(&image->entries, ((struct log_entry){ entry->term, entry->type, bytes_copy(entry->data) }));
}

static int load(struct disk *disk, struct disk_image *ret, struct error *err)
{
	const struct disk_image *image = &model_of(disk)->durable;
	*ret = (struct disk_image){ .term = image->term,
				    .voted_for = image->voted_for,
				    .snapshot = stored_snapshot_copy(&image->snapshot),
				    .first_index = image->first_index };
	add_entries(ret, &image->entries);
	return 0;
}

static int read_chunk(struct disk *disk, const struct stored_snapshot *snapshot, uint64_t number, struct bytes *ret,
		      struct error *err)
{
	struct model_disk *model = model_of(disk);
	int r = model->is_cut_off ? error_set(err, -EIO, "simulated exit") : next_result(model, err);
	if (r < 0)
		return r;
	assert(snapshot->index == model->durable.snapshot.index && number < model->chunks.count);
	*ret = bytes_copy(model->chunks.items[number]);
	return 0;
}

static int write_vote(struct disk *disk, uint64_t term, uint64_t voted_for, struct error *err)
{
	int r = next_result(model_of(disk), err);
	if (!takes_effect(model_of(disk), r))
		return r;
	struct disk_image *image = &model_of(disk)->durable;
	assert(term > image->term || (term == image->term && (image->voted_for == 0 || image->voted_for == voted_for)));
	image->term = term;
	image->voted_for = voted_for;
	return r;
}

static void cut_at(struct disk_image *image, uint64_t index)
{
	while (image->entries.count > 0 && image->first_index + image->entries.count > index)
		bytes_clear(&image->entries.items[--image->entries.count].data);
}

static void adopt_staged(struct model_disk *disk, const struct disk_job *job)
{
	struct disk_image *image = &disk->durable;
	assert(!disk->staging_job && disk->staging.count == job->snapshot.digest.chunks);
	chunks_clear(&disk->chunks);
	disk->chunks = disk->staging;
	disk->staging = (chunk_array){ 0 };
	stored_snapshot_clear(&image->snapshot);
	image->snapshot = stored_snapshot_copy(&job->snapshot);
	if (job->kind == JOB_INSTALL) {
		cut_at(image, 0);
		image->first_index = job->snapshot.index + 1;
	}
	for (; image->first_index < job->index && job->kind == JOB_SNAPSHOT; image->first_index++) {
		assert(image->entries.count > 0);
		bytes_clear(&image->entries.items[0].data);
		ARRAY_REMOVE(&image->entries, image->entries.items);
	}
}

static int write_now(struct disk *disk, struct disk_job *job, struct error *err)
{
	int r = next_result(model_of(disk), err);
	if (!takes_effect(model_of(disk), r))
		return r;
	struct disk_image *image = &model_of(disk)->durable;
	assert(job->kind != JOB_APPEND || job->index == image->first_index + image->entries.count);
	if (job->kind == JOB_APPEND)
		add_entries(image, &job->entries);
	else if (job->kind == JOB_TRUNCATE)
		cut_at(image, job->index);
	else
		adopt_staged(model_of(disk), job);
	return r;
}

static void add_chunk(void *disk, struct bytes chunk)
{
	ARRAY_PUSH(&model_of(disk)->staging, bytes_copy(chunk));
}

static int stage_now(struct disk *disk, struct staging_job *job, struct error *err)
{
	chunk_array *staging = &model_of(disk)->staging;
	if (job->number == 0)
		chunks_clear(staging);
	assert(job->number == staging->count);
	if (job->chunk.size > 0)
		add_chunk(disk, job->chunk);
	if (job->source) {
		job->source(job->data, add_chunk, disk);
		ARRAY_EACH(chunk, staging)
			digest_add(&job->digest, *chunk);
	}
	return 0;
}

static uint64_t free_space(struct disk *disk)
{
	return model_of(disk)->free_space;
}

static void submit(struct disk *disk, struct disk_job *job)
{
	DL_APPEND(model_of(disk)->pending, job);
}

static void submit_staging(struct disk *disk, struct staging_job *job)
{
	assert(!model_of(disk)->staging_job);
	model_of(disk)->staging_job = job;
	stage_now(disk, job, NULL);
}

void model_disk_init(struct model_disk *disk)
{
	*disk = (struct model_disk){ { .load = load,
				       .read_chunk = read_chunk,
				       .write_vote = write_vote,
				       .write_now = write_now,
				       .stage_now = stage_now,
				       .free_space = free_space,
				       .submit = submit,
				       .submit_staging = submit_staging },
				     { .first_index = 1 },
				     .free_space = UINT64_MAX };
}

void model_disk_clear(struct model_disk *disk)
{
	disk_image_clear(&disk->durable);
	chunks_clear(&disk->chunks);
	chunks_clear(&disk->staging);
}

void model_disk_finish(struct model_disk *disk)
{
	struct disk_job *job = disk->pending;
	DL_DELETE(disk->pending, job);
	struct error err;
	job->done(job, write_now(&disk->disk, job, &err), &err);
}

void model_disk_finish_staging(struct model_disk *disk)
{
	struct staging_job *job = TAKE(disk->staging_job);
	struct error err;
	int r = next_result(disk, &err);
	if (r < 0)
		chunks_clear(&disk->staging);
	job->done(job, r, &err);
}

const struct log_entry *model_disk_entry(const struct model_disk *disk, uint64_t index)
{
	const struct disk_image *image = &disk->durable;
	bool is_there = index >= image->first_index && index <= model_disk_last_index(disk);
	return is_there ? &image->entries.items[index - image->first_index] : NULL;
}

uint64_t model_disk_term_at(const struct model_disk *disk, uint64_t index)
{
	const struct log_entry *entry = model_disk_entry(disk, index);
	return entry ? entry->term : index == disk->durable.snapshot.index ? disk->durable.snapshot.term : 0;
}

uint64_t model_disk_last_index(const struct model_disk *disk)
{
	return disk->durable.first_index + disk->durable.entries.count - 1;
}

#include "agent/container/image_removal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/container/images.h"
#include "agent/container/scratch.h"
#include "proto/base/files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

/* Even on a full disk an image outlasts its task for a moment, since the next task of the slot may be on its way. */
enum { KEPT_UNUSED_S = 3600, KEPT_WHEN_FULL_S = 15, LEFT_FREE_PERCENT = 15 };
/* Long enough for a monthly job. Its digest may have left the registry by its next run, if the tag has moved. */
enum { KEPT_SCHEDULED_S = 35 * 24 * 3600 };
#define MOST_LEFT_FREE (10240 * MIB)

pthread_mutex_t layer_links_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t least_left_free;

struct unused {
	const char *entry;
	time_t idle_s;
};
typedef ARRAY(struct unused) unused_array;

void images_leave_free(uint64_t bytes)
{
	least_left_free = bytes;
}

bool images_lack_room(const char *data_dir, uint64_t bytes)
{
	struct statvfs disk;
	if (statvfs(data_dir, &disk) < 0 || disk.f_blocks == 0)
		return false;
	uint64_t left_free = MIN((uint64_t)disk.f_blocks * disk.f_frsize / 100 * LEFT_FREE_PERCENT, MOST_LEFT_FREE);
	return (uint64_t)disk.f_bavail * disk.f_frsize < MAX(left_free, least_left_free) + bytes ||
	       disk.f_favail < disk.f_files / 100 * LEFT_FREE_PERCENT;
}

static bool is_worked_on(struct job *jobs, const char *digest)
{
	TABLE_EACH(job, jobs)
		if (job->spec.container && text_equal(job->spec.container->digest, digest))
			return true;
	return false;
}

static void discard(const char *data_dir, const char *parent, const char *entry)
{
	AUTO_FREE char *path = xasprintf("%s/%s", parent, entry);
	struct error err;
	if (trash_put(data_dir, path, &err) < 0)
		log_warning("%s", err.message);
}

static int compare_idleness(const void *a, const void *b)
{
	return COMPARE(((const struct unused *)b)->idle_s, ((const struct unused *)a)->idle_s);
}

/* Marks the used images as such, and lists the others, the longest unused first. */
static unused_array find_unused(const char *all, const string_array *entries, struct job *jobs,
				const string_array *used)
{
	unused_array unused = { 0 };
	ARRAY_EACH(entry, entries) {
		AUTO_FREE char *digest = image_entry_digest(*entry);
		AUTO_FREE char *directory = xasprintf("%s/%s", all, *entry);
		struct stat status;
		if (!digest || stat(directory, &status) < 0)
			continue;
		if (text_listed(used, digest) || is_worked_on(jobs, digest))
			utimensat(AT_FDCWD, directory, NULL, 0);
		else
			ARRAY_PUSH(&unused, ((struct unused){ *entry, time(NULL) - status.st_mtime }));
	}
	ARRAY_SORT(&unused, compare_idleness);
	return unused;
}

static bool has_expired(const char *all, const struct unused *image)
{
	AUTO_FREE char *mark = xasprintf("%s/%s/" IMAGE_SCHEDULED_FILE, all, image->entry);
	return image->idle_s > KEPT_UNUSED_S && (image->idle_s > KEPT_SCHEDULED_S || !file_exists(mark));
}

/* Returns how many of the unused images are to go for the sake of room, and releases the pulls that wait for it. */
static size_t count_in_the_way(const char *data_dir, struct job *jobs, const unused_array *unused)
{
	/* What a removal frees is known only afterwards, since layers are shared. So remove half, and look again. */
	if (!trash_is_empty(data_dir))
		return 0;
	uint64_t wanted = 0;
	TABLE_EACH(job, jobs)
		wanted += job->pull.wanted_bytes;
	size_t count = 0;
	if (images_lack_room(data_dir, wanted))
		ARRAY_EACH(each, unused)
			count += each->idle_s >= KEPT_WHEN_FULL_S;
	if (count == 0)
		TABLE_EACH(job, jobs)
			job->pull.wanted_bytes = 0;
	return (count + 1) / 2;
}

static void add_linked_layers(const char *directory, json_t *linked)
{
	AUTO(string_array_clear) string_array entries = { 0 };
	directory_list(directory, &entries);
	ARRAY_EACH(entry, &entries) {
		AUTO_FREE char *link = xasprintf("%s/%s", directory, *entry);
		char target[PATH_MAX] = "";
		const char *layer = readlink(link, target, sizeof(target) - 1) > 0
					    ? text_after(target, "../../" LAYERS_DIRECTORY "/")
					    : NULL;
		if (layer)
			json_object_setn_new(linked, layer, strcspn(layer, "/"), json_true());
	}
}

/* If someone has deleted the directory of an image that a container runs, any layer may be that container's. */
static bool all_have_links(const char *data_dir, struct job *jobs, const string_array *used)
{
	ARRAY_EACH(digest, used) {
		AUTO_FREE char *directory = image_directory(data_dir, *digest);
		if (!image_is_complete(directory) && !is_worked_on(jobs, *digest))
			return false;
	}
	return true;
}

static void collect_layers(const char *data_dir, const char *images)
{
	AUTO(string_array_clear) string_array entries = { 0 };
	AUTO(string_array_clear) string_array layers = { 0 };
	AUTO_FREE char *all = xasprintf("%s/" LAYERS_DIRECTORY, data_dir);
	json_auto_t *linked = json_object();
	if (directory_list(images, &entries) < 0 && file_exists(images))
		return;
	ARRAY_EACH(entry, &entries) {
		AUTO_FREE char *directory = xasprintf("%s/%s", images, *entry);
		add_linked_layers(directory, linked);
	}
	directory_list(all, &layers);
	ARRAY_EACH(layer, &layers)
		if (!json_object_get(linked, *layer))
			discard(data_dir, all, *layer);
}

void images_collect(const char *data_dir, struct job *jobs, const string_array *used)
{
	static struct timespec swept; /* when images/ had last changed, at the last look at the layers */
	if (pthread_mutex_trylock(&layer_links_lock) != 0)
		return;
	AUTO_FREE char *all = xasprintf("%s/" IMAGES_DIRECTORY, data_dir);
	AUTO(string_array_clear) string_array entries = { 0 };
	directory_list(all, &entries);
	AUTO_ARRAY unused_array unused = find_unused(all, &entries, jobs, used);
	size_t in_the_way = count_in_the_way(data_dir, jobs, &unused);
	if (in_the_way > 0)
		log_info("the disk is nearly full; removing %zu unused image%s", in_the_way, plural(in_the_way));
	for (size_t i = 0; i < unused.count; i++)
		if (i < in_the_way || has_expired(all, &unused.items[i]))
			discard(data_dir, all, unused.items[i].entry);
	struct stat status = { 0 };
	stat(all, &status);
	if (memcmp(&status.st_mtim, &swept, sizeof(swept)) != 0 && all_have_links(data_dir, jobs, used)) {
		collect_layers(data_dir, all);
		swept = status.st_mtim;
	}
	pthread_mutex_unlock(&layer_links_lock);
}

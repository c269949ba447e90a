#include "agent/container/driver.h"

#include "agent/container/bundle.h"
#include "agent/container/image_removal.h"
#include "agent/container/image_supply.h"
#include "agent/container/images.h"
#include "agent/container/lent_links.h"
#include "agent/container/runtime.h"
#include "agent/container/scratch.h"
#include "agent/container/volumes.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

static void discard_scratch(const char *data_dir)
{
	AUTO_FREE char *scratch = xasprintf("%s/" SCRATCH_DIRECTORY, data_dir);
	struct error ignored;
	trash_put(data_dir, scratch, &ignored);
}

/* Starts or polls the job named `key`, and frees the key. Returns the job once it has succeeded, and NULL until then.
 */
static const struct job *await(struct preparation *preparation, int (*work)(struct job *), char *key)
{
	const struct service_spec *spec = preparation->spec;
	const struct job *job = job_await(preparation->jobs, &(struct job){ .key = key,
									    .work = work,
									    .data_dir = (char *)preparation->data_dir,
									    .task = preparation->task,
									    .spec = *spec });
	free(key);
	if (!job || job->code == 0)
		return job;
	preparation->failure = xstrdup(job->err.message);
	return NULL;
}

static char *without_spare_slashes(const char *path)
{
	AUTO(string_array_clear) string_array parts = { 0 };
	text_split(path, "/", &parts);
	struct buffer joined = { 0 };
	ARRAY_EACH(part, &parts)
		buffer_printf(&joined, "/%s", *part);
	return buffer_take_text(&joined);
}

/*
 * Whether a mount of the service's takes the place of a volume that the image declares at `path`. Otherwise the image's
 * volume at /data/ or /data/db would hide the service's at /data, and what is written there would be lost.
 */
static bool is_covered(const struct container *container, const struct container_mount *mount, const char *path)
{
	AUTO_FREE char *target = without_spare_slashes(mount->target);
	const char *rest = text_after(path, target);
	return rest && (!*rest || (*rest == '/' && !(mount->read_only && container->read_only)));
}

/* Gives the container an anonymous volume for each path that its image declares as a volume. */
static void add_declared_volumes(struct container *container, const char *image)
{
	json_auto_t *config = NULL;
	struct error ignored;
	if (image_read_config(image, &config, &ignored) < 0)
		return;
	const char *path;
	json_t *unused, *declared = json_object_get(config, "Volumes");
	json_object_foreach(declared, path, unused) {
		AUTO_FREE char *plain = without_spare_slashes(path);
		bool is_mounted = path[0] != '/' || !*plain;
		ARRAY_EACH(mount, &container->mounts)
			is_mounted |= is_covered(container, mount, plain);
		if (!is_mounted)
			*ARRAY_ADD(&container->mounts) =
				(struct container_mount){ MOUNT_VOLUME, .target = xstrdup(path) };
	}
}

static void prepare(struct preparation *preparation)
{
	struct service_spec *spec = preparation->spec;
	preparation->is_ready = image_prepare(preparation);
	if (!preparation->is_ready || preparation->only_image)
		return;
	preparation->is_ready = false;
	AUTO_FREE char *image = image_directory(preparation->data_dir, spec->container->digest);
	add_declared_volumes(spec->container, image);
	struct error err;
	int missing = volumes_count_missing(preparation->data_dir, preparation->task, spec, &err);
	if (missing < 0)
		preparation->failure = xstrdup(err.message);
	if (missing > 0)
		await(preparation, volumes_make, xasprintf("volumes %s", id_text(preparation->task).text));
	preparation->is_ready = missing == 0;
	if (preparation->is_ready)
		preparation->mounting = mounting_message(spec->container);
}

static void collect(const char *data_dir, struct job **jobs, const string_array *used)
{
	images_collect(data_dir, *jobs, used);
	if (!trash_is_empty(data_dir))
		job_await(jobs, &(struct job){ .key = "trash", .work = trash_empty, .data_dir = (char *)data_dir });
}

static bool clear(const char *data_dir, uint64_t task)
{
	AUTO_FREE char *directory = task_directory(data_dir, task);
	AUTO_FREE char *listed = file_read_trimmed_in(directory, RUNTIME_CGROUPS_FILE);
	AUTO(string_array_clear) string_array cgroups = { 0 };
	text_split(text_or(listed, ""), "\n", &cgroups);
	if (!cgroup_destroy(&cgroups))
		return false;
	links_take_back(directory);
	/* Discard these now, since they may be large. The rest of the directory stays for the sake of the logs. */
	static const char *const names[] = { BUNDLE_DIRECTORY, ANONYMOUS_VOLUMES };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, names[i]);
		struct error ignored; /* on failure, it is removed later with the task's directory */
		trash_put(data_dir, path, &ignored);
	}
	return true;
}

const struct driver container_driver = { .open = discard_scratch,
					 .prepare = prepare,
					 .launch_args = bundle_launch_args,
					 .exec_args = runtime_exec_args,
					 .clear = clear,
					 .collect = collect };

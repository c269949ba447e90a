#include "agent/container/preparation.h"

#include "agent/container/bundle.h"
#include "agent/container/images.h"
#include "agent/container/scratch.h"
#include "agent/container/volumes.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

enum { CHORE_POLL_MS = 10 };

void containers_open(struct runner *runner)
{
	AUTO_FREE char *scratch = xasprintf("%s/" SCRATCH_DIRECTORY, runner->data_dir);
	struct error ignored;
	trash_put(runner->data_dir, scratch, &ignored);
}

/* Takes the key. Returns the chore once it has succeeded, and ends the task if it fails. */
static const struct chore *await(struct runner *runner, struct local_task *task, int (*work)(struct chore *), char *key)
{
	const struct service_spec *spec = &task->launch->spec;
	const struct chore *chore = chore_await(&runner->chores, &(struct chore){ .key = key,
										  .work = work,
										  .data_dir = (char *)runner->data_dir,
										  .task = task->record.id,
										  .spec = *spec });
	free(key);
	if (!chore || chore->code == 0)
		return chore;
	AUTO_FREE char *message = work == volumes_make
					  ? xstrdup(chore->err.message)
					  : xasprintf("cannot pull %s: %s", spec->container->image, chore->err.message);
	local_task_end(task, TASK_REJECTED, message);
	return NULL;
}

static void report_preparing(struct local_task *task, const char *digest)
{
	if (task->status.state >= TASK_PREPARING)
		return;
	task->status.state = TASK_PREPARING;
	task->status.image_digest = xstrdup(digest);
	task->is_reported = false;
}

/* The first digest that any node proposes becomes the version's, and comes back in a new launch. */
static void propose_digest(struct runner *runner, struct local_task *task)
{
	const char *image = task->launch->spec.container->image, *given = strrchr(image, '@');
	if (given && !image_is_file(image))
		report_preparing(task, given + 1);
	if (task->status.state >= TASK_PREPARING)
		return;
	const struct document_use *credentials = image_credentials(&task->launch->spec);
	const struct chore *done =
		await(runner, task, image_resolve,
		      xasprintf("resolve %s %s", id_text(credentials ? credentials->id : 0).text, image));
	if (done)
		report_preparing(task, done->digest);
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

/* Or a volume for the image's /data/ would hide the service's at /data, and what is written there would be lost. */
static bool is_same_path(const char *a, const char *b)
{
	AUTO_FREE char *one = without_spare_slashes(a);
	AUTO_FREE char *other = without_spare_slashes(b);
	return text_equal(one, other);
}

/* What an image declares a volume must be writable. Elsewhere the task's own layer does the same. */
static void add_declared_volumes(struct container *container, const char *image)
{
	json_auto_t *config = NULL;
	struct error ignored;
	if (!container->read_only || image_read_config(image, &config, &ignored) < 0)
		return;
	const char *path;
	json_t *unused, *declared = json_object_get(config, "Volumes");
	json_object_foreach(declared, path, unused) {
		bool is_mounted = path[0] != '/';
		ARRAY_EACH(mount, &container->mounts)
			is_mounted |= is_same_path(mount->target, path);
		if (!is_mounted)
			*ARRAY_ADD(&container->mounts) =
				(struct container_mount){ MOUNT_VOLUME, .target = xstrdup(path) };
	}
}

static void prepare(struct runner *runner, struct local_task *task)
{
	struct service_spec *spec = &task->launch->spec;
	const char *digest = spec->container->digest;
	if (!digest_is_valid(digest)) {
		propose_digest(runner, task);
		return;
	}
	text_replace(&task->image, digest);
	AUTO_FREE char *image = image_directory(runner->data_dir, digest);
	if (!file_exists(image)) {
		report_preparing(task, digest);
		await(runner, task, image_fetch, xasprintf("fetch %s", digest));
		return;
	}
	add_declared_volumes(spec->container, image);
	struct error err;
	int missing = volumes_count_missing(runner->data_dir, task->record.id, spec, &err);
	if (missing < 0)
		local_task_end(task, TASK_REJECTED, err.message);
	if (missing > 0)
		await(runner, task, volumes_make, xasprintf("volumes %s", id_text(task->record.id).text));
	task->is_prepared = missing == 0;
}

uint64_t containers_prepare(struct runner *runner)
{
	chores_turn(&runner->chores);
	bool has_rejected = false;
	TABLE_EACH(task, runner->tasks) {
		if (task->phase == PHASE_QUEUED && !task->is_prepared) {
			prepare(runner, task);
			has_rejected |= task->phase != PHASE_QUEUED;
		}
	}
	return has_rejected ? 0 : runner->chores ? CHORE_POLL_MS : AWAKE_NEVER;
}

void containers_collect(struct runner *runner)
{
	AUTO_ARRAY string_array used = { 0 };
	TABLE_EACH(task, runner->tasks)
		if (task->image && task->phase != PHASE_ENDED && !text_listed(&used, task->image))
			ARRAY_PUSH(&used, task->image);
	images_collect(runner->data_dir, &used);
	AUTO_FREE char *trash = xasprintf("%s/" TRASH_DIRECTORY, runner->data_dir);
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(trash, &names);
	if (names.count > 0)
		chore_await(&runner->chores, &(struct chore){ "trash", trash_empty, (char *)runner->data_dir });
}

bool container_clear(const struct local_task *task)
{
	AUTO_FREE char *listed = note_read(task->directory, NOTE_RUNTIME_CGROUPS);
	AUTO(string_array_clear) string_array cgroups = { 0 };
	text_split(text_or(listed, ""), "\n", &cgroups);
	if (!cgroup_destroy(&cgroups))
		return false;
	/* They may be large, and only the logs are of use now. */
	static const char *const names[] = { BUNDLE_DIRECTORY, ANONYMOUS_VOLUMES };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", task->directory, names[i]);
		struct error ignored; /* then it goes with the task's directory */
		trash_put(task->data_dir, path, &ignored);
	}
	return true;
}

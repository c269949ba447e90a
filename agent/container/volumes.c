#include "agent/container/volumes.h"

#include <sys/stat.h>

#include "agent/container/scratch.h"
#include "agent/launch/task_files.h"
#include "proto/base/files.h"

static char *named_directory(const char *data_dir, const char *name)
{
	return xasprintf("%s/volumes/%s", data_dir, name);
}

static char *volume_directory(const char *data_dir, uint64_t task, const struct service_spec *spec,
			      const struct container_mount *mount)
{
	if (mount_is_named_volume(mount))
		return named_directory(data_dir, mount->source);
	AUTO_FREE char *of_task = task_directory(data_dir, task);
	return xasprintf("%s/" ANONYMOUS_VOLUMES "/%td", of_task, mount - spec->container->mounts.items);
}

char *volume_data(const char *data_dir, uint64_t task, const struct service_spec *spec,
		  const struct container_mount *mount)
{
	AUTO_FREE char *directory = volume_directory(data_dir, task, spec, mount);
	return xasprintf("%s/data", directory);
}

int volumes_count_missing(const char *data_dir, uint64_t task, const struct service_spec *spec, struct error *err)
{
	int count = 0;
	ARRAY_EACH(mount, &spec->container->mounts) {
		if (mount->type != MOUNT_VOLUME)
			continue;
		if (mount_is_named_volume(mount) && name_check("volume", mount->source, err) < 0)
			return -EINVAL;
		if (mount->storage)
			continue;
		AUTO_FREE char *data = volume_data(data_dir, task, spec, mount);
		bool exists = file_exists(data);
		if (!exists && mount->has_data)
			return error_set(err, -ENOENT,
					 "the data of its volume %s is gone from %s; put it back, or begin anew with "
					 "`ctl volume release %s`",
					 mount->source, data, mount->source);
		count += !exists;
	}
	return count;
}

static int make_empty(const char *scratch, struct error *err)
{
	AUTO_FREE char *data = xasprintf("%s/data", scratch);
	return mkdir(data, 0755) < 0 || chmod(data, 0755) < 0 ? error_errno(err, "cannot make %s", data) : 0;
}

int volumes_make(struct job *job)
{
	ARRAY_EACH(mount, &job->spec.container->mounts) {
		AUTO_FREE char *directory = volume_directory(job->data_dir, job->task, &job->spec, mount);
		AUTO_FREE char *data = xasprintf("%s/data", directory);
		if (mount->type != MOUNT_VOLUME || mount->storage || file_exists(data))
			continue;
		AUTO_FREE char *scratch = NULL;
		bool failed = scratch_make(job->data_dir, &scratch, &job->err) || make_empty(scratch, &job->err) ||
			      scratch_publish(scratch, directory, &job->err);
		directory_remove(scratch);
		if (failed)
			return error_prefix(&job->err, -EIO, "cannot make the volume for %.80s", mount->target);
		if (!file_exists(data))
			return error_set(&job->err, -EIO, "%s is in the way of a volume", directory);
	}
	return 0;
}

int volume_remove(const char *data_dir, const char *name, struct error *err)
{
	AUTO_FREE char *directory = named_directory(data_dir, name);
	return name_check("volume", name, err) < 0 ? -EINVAL : trash_put(data_dir, directory, err);
}

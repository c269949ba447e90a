#include "agent/container/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/id.h"

int scratch_make(const char *data_dir, char **ret, struct error *err)
{
	*ret = xasprintf("%s/" SCRATCH_DIRECTORY "/%s", data_dir, id_text(id_random()).text);
	return directory_make(*ret, err);
}

int scratch_publish(const char *scratch, const char *path, struct error *err)
{
	AUTO_FREE char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));
	AUTO_CLOSE int fd = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || syncfs(fd) < 0)
		return error_errno(err, "cannot write %s", path);
	if (directory_make(parent, err) < 0)
		return -EIO;
	if (rename(scratch, path) < 0 && errno != ENOTEMPTY && errno != EEXIST)
		return error_errno(err, "cannot write %s", path);
	return directory_sync(parent, err);
}

int trash_put(const char *data_dir, const char *path, struct error *err)
{
	if (!file_exists(path))
		return 0;
	AUTO_FREE char *trash = xasprintf("%s/" TRASH_DIRECTORY, data_dir);
	AUTO_FREE char *place = xasprintf("%s/%s", trash, id_text(id_random()).text);
	if (directory_make(trash, err) < 0)
		return -EIO;
	return rename(path, place) < 0 ? error_errno(err, "cannot remove %s", path) : 0;
}

bool trash_is_empty(const char *data_dir)
{
	AUTO_FREE char *trash = xasprintf("%s/" TRASH_DIRECTORY, data_dir);
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(trash, &names);
	return names.count == 0;
}

int trash_empty(struct job *job)
{
	AUTO_FREE char *trash = xasprintf("%s/" TRASH_DIRECTORY, job->data_dir);
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(trash, &names);
	ARRAY_EACH(name, &names) {
		AUTO_FREE char *path = xasprintf("%s/%s", trash, *name);
		directory_remove(path);
	}
	return 0;
}

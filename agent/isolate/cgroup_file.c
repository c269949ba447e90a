#include "agent/isolate/cgroup_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/text.h"

int cgroup_write(const char *directory, const char *file, const char *value, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, file);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, value, strlen(value)) < 0)
		return error_errno(err, "cannot write %s to %s", value, path);
	return 0;
}

void cgroup_children(const char *directory, string_array *ret)
{
	DIR *listing = opendir(directory);
	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			ARRAY_PUSH(ret, xasprintf("%s/%s", directory, entry->d_name));
	closedir(listing);
}

id_array cgroup_threads_beneath(const char *directory)
{
	AUTO(string_array_clear) string_array directories = { 0 };
	id_array threads = { 0 };
	ARRAY_PUSH(&directories, xstrdup(directory));
	for (size_t i = 0; i < directories.count; i++) {
		const char *cgroup = directories.items[i];
		AUTO_FREE char *members =
			file_read_trimmed_in(cgroup, "cgroup.threads") ?: file_read_trimmed_in(cgroup, "tasks");
		for (char *rest = members, *line; (line = strsep(&rest, "\n")) && *line;)
			ARRAY_PUSH(&threads, strtoull(line, NULL, 10));
		cgroup_children(cgroup, &directories);
	}
	id_array_make_set(&threads);
	return threads;
}

bool cgroup_read_field(const char *directory, const char *file, const char *key, uint64_t *ret)
{
	AUTO_FREE char *content = file_read_trimmed_in(directory, file);
	for (char *rest = content, *line; (line = strsep(&rest, "\n"));) {
		const char *value = text_after(line, key);
		if (value && *value == ' ') {
			*ret = strtoull(value, NULL, 10);
			return true;
		}
	}
	return false;
}

bool cgroup_read_number(const char *directory, const char *file, uint64_t *ret)
{
	AUTO_FREE char *content = file_read_trimmed_in(directory, file);
	if (content)
		*ret = strtoull(content, NULL, 10);
	return content != NULL;
}

void cgroup_set(const char *directory, const char *file, const char *value)
{
	AUTO_FREE char *found = file_read_trimmed_in(directory, file);
	struct error ignored;
	if (found && !text_equal(found, value))
		cgroup_write(directory, file, value, &ignored);
}

char *cgroup_bytes_text(uint64_t bytes)
{
	bytes = MIN(bytes, (uint64_t)INT64_MAX);
	return xasprintf("%" PRIu64, bytes - bytes % (uint64_t)getpagesize());
}

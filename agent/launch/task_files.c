#include "agent/launch/task_files.h"

#include <fcntl.h>

#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/units.h"

#define EXEC_CONTEXT_FILE "setting"

static const struct field exec_context_fields[] = {
	FIELD(exec_context, 1, args, KIND_BYTES),
	FIELD(exec_context, 2, health, KIND_STRUCT, .optional = true, .schema = &health_check_schema),
	FIELD(exec_context, 3, has_own_mounts, KIND_BOOL),
	FIELD(exec_context, 4, has_own_hostname, KIND_BOOL),
	FIELD(exec_context, 5, process, KIND_STRING, .optional = true),
	FIELD(exec_context, 6, group_add, KIND_STRING, .array = true, .since = CLUSTER_1_1),
};
const struct schema exec_context_schema = SCHEMA(exec_context, exec_context_fields);

int exec_context_save(const char *directory, const struct exec_context *context, struct error *err)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&exec_context_schema, context, &packed);
	return small_file_write(directory, EXEC_CONTEXT_FILE, buffer_view(&packed), err);
}

int exec_context_load(const char *directory, struct exec_context *ret, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/" EXEC_CONTEXT_FILE, directory);
	AUTO_BUFFER struct buffer packed = { 0 };
	int r = file_read(path, 4 * MIB, &packed, err);
	return r < 0 ? r : schema_unpack(&exec_context_schema, buffer_view(&packed), ret, err);
}

int small_file_write(const char *directory, const char *name, struct bytes content, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || file_write_all(fd, content.data, content.size) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int small_file_write_text(const char *directory, const char *name, const char *text, struct error *err)
{
	return small_file_write(directory, name, (struct bytes){ (uint8_t *)text, strlen(text) }, err);
}

char *task_directory(const char *data_dir, uint64_t task)
{
	return xasprintf("%s/" TASKS_DIRECTORY "/%s", data_dir, id_text(task).text);
}

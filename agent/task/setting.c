#include "agent/task/setting.h"

#include <fcntl.h>

#include "proto/base/files.h"
#include "proto/base/units.h"

#define SETTING_FILE "setting"

static const struct field task_setting_fields[] = {
	FIELD(task_setting, 1, orders, KIND_BYTES),
	FIELD(task_setting, 2, health, KIND_STRUCT, .optional = true, .schema = &health_check_schema),
	FIELD(task_setting, 3, has_own_mounts, KIND_BOOL),
	FIELD(task_setting, 4, has_own_hostname, KIND_BOOL),
	FIELD(task_setting, 5, process, KIND_STRING, .optional = true),
};
const struct schema task_setting_schema = SCHEMA(task_setting, task_setting_fields);

int setting_save(const char *directory, const struct task_setting *setting, struct error *err)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&task_setting_schema, setting, &packed);
	return note_write(directory, SETTING_FILE, buffer_view(&packed), err);
}

int setting_load(const char *directory, struct task_setting *ret, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/" SETTING_FILE, directory);
	AUTO_BUFFER struct buffer packed = { 0 };
	int r = file_read(path, 4 * MIB, &packed, err);
	return r < 0 ? r : schema_unpack(&task_setting_schema, buffer_view(&packed), ret, err);
}

int note_write(const char *directory, const char *name, struct bytes content, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || file_write_all(fd, content.data, content.size) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int note_write_text(const char *directory, const char *name, const char *text, struct error *err)
{
	return note_write(directory, name, (struct bytes){ (uint8_t *)text, strlen(text) }, err);
}

char *note_read(const char *directory, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
	return file_read_trimmed(path);
}

/* What a health check or an exec must know of its task. It is in the task's directory, and holds no secret's content.
 */
#pragma once

#include "proto/model/health.h"

struct task_setting {
	struct bytes orders; /* the user, directory and environment */
	struct health_check *health;
	bool has_own_mounts, has_own_hostname;
	char *process; /* a container's, as the runtime reads it; the orders then begin the runtime's command */
};
extern const struct schema task_setting_schema;

int setting_save(const char *directory, const struct task_setting *setting, struct error *err);
int setting_load(const char *directory, struct task_setting *ret, struct error *err);

/* Small files beside it. They need no sync, since no task outlives its machine. */
#define NOTE_HEALTHY "healthy"
#define NOTE_UNHEALTHY "unhealthy"
#define NOTE_IMAGE "image"
int note_write(const char *directory, const char *name, struct bytes content, struct error *err);
int note_write_text(const char *directory, const char *name, const char *text, struct error *err);
/* NULL if there is none. */
char *note_read(const char *directory, const char *name);

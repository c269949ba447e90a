/* What a health check or an exec must know of its task. It is in the task's directory, and holds no secret's content.
 */
#pragma once

#include "proto/model/health.h"

#define TASKS_DIRECTORY "tasks"

char *task_directory(const char *data_dir, uint64_t task);

struct exec_context {
	struct bytes args; /* the user, directory and environment */
	struct health_check *health;
	bool has_own_mounts, has_own_hostname;
	char *process; /* a container's, as the runtime reads it; the orders then begin the runtime's command */
};
extern const struct schema exec_context_schema;

int exec_context_save(const char *directory, const struct exec_context *context, struct error *err);
int exec_context_load(const char *directory, struct exec_context *ret, struct error *err);

/* Small files beside it. They need no sync, since no task outlives its machine. */
#define HEALTHY_FILE "healthy"
#define UNHEALTHY_FILE "unhealthy"
#define IMAGE_FILE "image"
int small_file_write(const char *directory, const char *name, struct bytes content, struct error *err);
int small_file_write_text(const char *directory, const char *name, const char *text, struct error *err);
/* NULL if there is none. */
char *small_file_read(const char *directory, const char *name);

/* A task's directory, D/tasks/ID, and the files that the agent keeps there. The shim's are in agent/shim/contract.h. */
#pragma once

#include "proto/model/health.h"

#define TASKS_DIRECTORY "tasks"

char *task_directory(const char *data_dir, uint64_t task);

/* What an exec must know about its task, saved at the launch. It holds no secret's content. */
struct exec_context {
	struct bytes args; /* the shim arguments for the user, directory and environment */
	struct health_check *health;
	bool has_own_mounts, has_own_hostname;
	/* A container's OCI process, as JSON. For a container, `args` holds the start of the runtime's command line. */
	char *process;
	string_array group_add; /* a container's, which a command keeps under any user */
};
extern const struct schema exec_context_schema;

int exec_context_save(const char *directory, const struct exec_context *context, struct error *err);
int exec_context_load(const char *directory, struct exec_context *ret, struct error *err);

/* Small files with what a restarted agent must know. They need no sync, since no task survives a reboot. */
#define HEALTHY_FILE "healthy"
#define UNHEALTHY_FILE "unhealthy"
#define IMAGE_FILE "image"
int small_file_write(const char *directory, const char *name, struct bytes content, struct error *err);
int small_file_write_text(const char *directory, const char *name, const char *text, struct error *err);

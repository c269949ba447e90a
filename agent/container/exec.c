/* The OCI process, and the runtime's command line, for a command in a running container. */
#include <sys/mman.h>

#include "agent/container/bundle.h"
#include "agent/container/exec_cgroup.h"
#include "agent/container/runtime.h"
#include "agent/isolate/proc_file.h"
#include "agent/launch/shims.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

/* The user is looked up in the container's files as they are now, since entrypoints add and renumber users. */
static int set_user(json_t *process, const struct exec_launch *exec, struct error *err)
{
	AUTO_CLOSE int root = proc_root_open(exec->task_process);
	if (root == -ETIMEDOUT)
		return error_set(err, root,
				 "its process is held up in the kernel, so its users cannot be read; try again");
	if (root < 0)
		return error_set(err, -ENOENT, "it is not running on its node");
	AUTO(account_clear) struct account account = { 0 };
	AUTO(account_clear) struct account tasks = { 0 };
	AUTO_FREE char *tasks_uid =
		xasprintf("%lld", json_integer_value(json_object_get(json_object_get(process, "user"), "uid")));
	if (container_find_account(root, exec->overrides->user, &exec->context->group_add, &account, err) < 0 ||
	    container_find_account(root, tasks_uid, &(string_array){ 0 }, &tasks, err) < 0)
		return -ENOENT;
	json_object_set_new(process, "user", account_to_json(&account));
	process_set_variable(process, "HOME", account.home, tasks.home);
	json_t *sets = json_object_get(process, "capabilities");
	json_auto_t *held = account.uid == 0 ? json_incref(json_object_get(sets, "bounding")) : json_array();
	json_object_set(sets, "effective", held);
	json_object_set(sets, "permitted", held);
	return 0;
}

static int complete_process(json_t *process, const struct exec_launch *exec, struct error *err)
{
	const struct exec_overrides *overrides = exec->overrides;
	if (json_object_set_new(process, "args", json_add_strings(json_array(), exec->command)) < 0)
		return error_set(err, -EIO, "its directory on the node is damaged");
	json_object_del(process, "consoleSize");
	json_object_set_new(process, "terminal", json_boolean(exec->terminal));
	if (exec->terminal)
		process_set_variable(process, "TERM", exec->terminal, NULL);
	if (overrides->user && set_user(process, exec, err) < 0)
		return -ENOENT;
	if (overrides->directory)
		json_object_set_new(process, "cwd", json_string(overrides->directory));
	ARRAY_EACH(variable, &overrides->environment)
		process_set_variable(process, variable->key, variable->value, NULL);
	return 0;
}

/*
 * Without a terminal the runtime only starts the command, which then becomes the shim's child. A runtime that stayed
 * would copy the streams, and wait for every background process that still has them open.
 */
static void add_detaching(struct buffer *args)
{
	AUTO_FREE char *file = xasprintf("exec-%s", id_text(id_random()).text);
	AUTO_FREE char *option = xasprintf("--pid-file=%s", file);
	args_add(args, ARG_COMMAND, "--detach");
	args_add(args, ARG_COMMAND, option);
	args_add(args, ARG_PID_FILE, file);
}

int runtime_exec_args(const struct exec_launch *exec, struct buffer *args, int *ret_fd, struct error *err)
{
	json_auto_t *process = json_loads(exec->context->process, 0, NULL);
	if (complete_process(process, exec, err) < 0 ||
	    (exec->task_cgroup && runtime_use_exec_cgroup(exec, args, err) < 0))
		return -EIO;
	AUTO_FREE char *text = runtime_json(process);
	AUTO_FREE char *option = xasprintf("--process=/proc/self/fd/%d", SHIM_FD_EXTRA);
	AUTO_CLOSE int fd = memfd_create("process", MFD_CLOEXEC);
	if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0)
		return error_errno(err, "cannot prepare its shim");
	args_add_affinity(args, exec->isolation->confinement->cpus);
	args_add(args, ARG_COMMAND, "exec");
	args_add(args, ARG_COMMAND, option);
	if (exec->terminal)
		args_add(args, ARG_COMMAND, "--tty");
	else
		add_detaching(args);
	args_add(args, ARG_COMMAND, id_text(exec->task).text);
	*ret_fd = TAKE_FD(fd);
	return 0;
}

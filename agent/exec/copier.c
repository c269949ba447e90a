#include "agent/exec/copier.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/launch/shims.h"
#include "agent/shim/process.h"
#include "proto/archive/tree.h"
#include "proto/base/log.h"

struct copier_job {
	struct copy_request request;
	/* A container's first process, and its user. The pid is 0 for a process task. */
	uint32_t pid;
	uint64_t start_time;
	uint32_t uid, gid;
};

static const struct field copier_job_fields[] = {
	FIELD(copier_job, 1, request, KIND_STRUCT, .schema = &copy_request_schema),
	FIELD(copier_job, 2, pid, KIND_U32),
	FIELD(copier_job, 3, start_time, KIND_U64),
	FIELD(copier_job, 4, uid, KIND_U32),
	FIELD(copier_job, 5, gid, KIND_U32),
};
static const struct schema copier_job_schema = SCHEMA(copier_job, copier_job_fields);

void copier_command(const struct copy_request *request, const struct exec_launch *exec, string_array *command)
{
	struct copier_job job = { *request };
	if (exec->context->process) {
		json_auto_t *process = json_loads(exec->context->process, 0, NULL);
		const json_t *user = json_object_get(process, "user");
		job.pid = (uint32_t)exec->task_process.pid;
		job.start_time = exec->task_process.start_time;
		job.uid = (uint32_t)json_integer_value(json_object_get(user, "uid"));
		job.gid = (uint32_t)json_integer_value(json_object_get(user, "gid"));
	}
	json_auto_t *json = schema_to_brief_json(&copier_job_schema, &job);
	ARRAY_PUSH(command, xasprintf("/proc/self/fd/%d", SHIM_FD_EXTRA));
	ARRAY_PUSH(command, xstrdup(COPIER_OPTION));
	ARRAY_PUSH(command, must_have(json_dumps(json, JSON_COMPACT)));
}

static int copy(const struct copier_job *job, struct error *err)
{
	const struct copy_request *request = &job->request;
	bool is_container = job->pid != 0;
	AUTO_CLOSE int root =
		is_container ? process_open_root((struct process_id){ (pid_t)job->pid, job->start_time }) : -1;
	if (is_container && root < 0)
		return error_set(err, -ENOENT, "the task has ended");
	struct tree_place place = { is_container ? root : AT_FDCWD, request->path };
	if (!request->is_into_task)
		return tree_pack(place, request->follows_link, STDOUT_FILENO, err);
	return tree_unpack(&(struct tree_unpacking){ .target = place,
						     .name = request->name,
						     .keeps_owners = request->keeps_owners,
						     .uid = is_container ? job->uid : (uid_t)-1,
						     .gid = is_container ? job->gid : (gid_t)-1 },
			   STDIN_FILENO, err);
}

void copier_main(const char *job_text)
{
	struct copier_job job;
	struct flaw flaw = { 0 };
	struct error err;
	program_invocation_short_name = "in the task";
	int r = schema_from_json(&copier_job_schema, json_loads(job_text, 0, NULL), &job, &flaw) < 0
			? flaw_tell(&flaw, &err)
			: copy(&job, &err);
	if (r < 0)
		log_complain("%s", err.message);
	_exit(r < 0);
}

#include "agent/uplink_events.h"

#include "agent/container/volumes.h"
#include "agent/observe/logs.h"
#include "agent/observe/verify.h"
#include "agent/parts.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

static bool assign(void *agent, struct assignments *assignments)
{
	instance_note_admitted(&((struct agent *)agent)->instance);
	return runner_assign(&((struct agent *)agent)->runner, assignments);
}

static void report(void *agent, bool all, struct node_report *ret)
{
	runner_report(&((struct agent *)agent)->runner, all, ret);
}

static int read_log(void *agent, const struct log_request *request, struct log_chunk *ret, struct error *err)
{
	const struct local_task *task = TABLE_FIND_ID(((struct agent *)agent)->runner.tasks, request->task);
	ret->ended = task && task->phase == PHASE_ENDED;
	return task ? log_read(task->directory, request, ret, err) : 0;
}

static int verify(void *agent, uint64_t task, struct verification *ret, struct error *err)
{
	return task_verify(&((struct agent *)agent)->runner, task, ret, err);
}

static void exec(void *agent, struct call *call)
{
	exec_sessions_answer(&((struct agent *)agent)->execs, call);
}

static void answer_about_images(void *agent, struct call *call)
{
	image_calls_answer(&((struct agent *)agent)->image_calls, call);
}

static int erase_volume(void *agent, const char *name, struct error *err)
{
	return volume_remove(((struct agent *)agent)->data_dir, name, err) < 0 ? -EIO : 0;
}

static struct resources total_usage(void *data)
{
	struct agent *agent = data;
	return meter_total(&agent->meter, &agent->runner);
}

static void task_usage(void *data, usage_reading_array *ret)
{
	struct agent *agent = data;
	meter_tasks(&agent->meter, &agent->runner, ret);
}

static void on_removed(void *agent)
{
	((struct agent *)agent)->was_removed = true;
}

static void on_turned_away(void *agent, const char *reason)
{
	log_warning("%s; stopping this one's tasks", reason);
	text_replace(&((struct agent *)agent)->clone_reason, reason);
}

static bool has_unknown_tasks(void *agent)
{
	TABLE_EACH(task, ((struct agent *)agent)->runner.tasks)
		if (task->is_forgotten)
			return true;
	return false;
}

static void on_token_refused(void *data, const struct error *err)
{
	struct agent *agent = data;
	agent->refusal = xstrdup(err->message);
	uv_stop(agent->loop);
}

const struct uplink_events agent_uplink_events = { .assign = assign,
						   .report = report,
						   .read_log = read_log,
						   .verify = verify,
						   .removed = on_removed,
						   .turned_away = on_turned_away,
						   .token_refused = on_token_refused,
						   .has_unknown_tasks = has_unknown_tasks,
						   .exec = exec,
						   .images = answer_about_images,
						   .erase_volume = erase_volume,
						   .total_usage = total_usage,
						   .task_usage = task_usage };

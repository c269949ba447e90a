#include "agent/exec/health.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/base/clocks.h"
#include "agent/exec/exec.h"
#include "agent/launch/task_files.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

/* Every report is a write to the Raft log, so one in which only the output has changed waits this long. */
enum { QUIET_MS = 30000 };

struct checker {
	struct exec *exec; /* while a check runs */
	struct watch *output_watch;
	struct buffer output;
	uint64_t due_ms; /* when the next check starts, or the running one times out */
	uint64_t reported_ms;
	uint32_t failures;
	bool began_in_start_period; /* so its failure does not count */
	bool has_timed_out;
};

static bool is_in_start_period(const struct local_task *task)
{
	uint64_t ends_ms = ticks_to_ns(task->shim.task.start_time) / NS_PER_MS + task->check->start_period_ms;
	return task->status.state == TASK_STARTING && clock_ns(CLOCK_BOOTTIME) / NS_PER_MS < ends_ms;
}

static void schedule(struct local_task *task)
{
	task->checker->due_ms = clock_monotonic_ms() +
				(is_in_start_period(task) ? task->check->start_interval_ms : task->check->interval_ms);
}

static void on_output(uv_poll_t *poll, int status, int events)
{
	struct checker *checker = poll->data;
	char chunk[65536];
	ssize_t size = read(checker->output_watch->fd, chunk, sizeof(chunk));
	if (size > 0)
		buffer_add(&checker->output, chunk, MIN((size_t)size, LONGEST_CHECK_OUTPUT - checker->output.size));
	else if (size == 0)
		watch_stop(&checker->output_watch);
}

static void report(struct local_task *task, const struct health_status *found)
{
	const struct health_status *known = task->status.health;
	uint64_t now_ms = clock_monotonic_ms();
	if (known && known->passed == found->passed && known->failures == found->failures &&
	    (text_equal(known->output, found->output) || now_ms < task->checker->reported_ms + QUIET_MS))
		return;
	schema_free(&health_status_schema, task->status.health);
	task->status.health = NEW(struct health_status);
	schema_copy(&health_status_schema, task->status.health, found);
	task->checker->reported_ms = now_ms;
	task->is_reported = false;
}

/* Saves a verdict in the task's directory, where a restarted agent finds it. */
static void save_verdict(const struct local_task *task, const char *name, const char *text)
{
	struct error err;
	if (small_file_write_text(task->directory, name, text, &err) < 0)
		log_warning("%s", err.message);
}

static void judge(struct local_task *task, bool passed, const char *output)
{
	struct checker *checker = task->checker;
	checker->failures = passed ? 0 : checker->failures + !checker->began_in_start_period;
	report(task, &(struct health_status){ passed, checker->failures, (char *)output });
	if (passed && task->status.state == TASK_STARTING) {
		save_verdict(task, HEALTHY_FILE, "yes");
		task->status.state = TASK_RUNNING;
		task->is_reported = false;
	}
	if (checker->failures >= task->check->retries) {
		task->unhealthy = xasprintf("unhealthy: %s", output);
		save_verdict(task, UNHEALTHY_FILE, task->unhealthy);
		local_task_set_fault(task, REASON_UNHEALTHY, task->unhealthy);
		local_task_stop(task);
	}
	schedule(task);
}

static void begin_check(struct runner *runner, struct local_task *task)
{
	struct checker *checker = task->checker;
	checker->began_in_start_period = is_in_start_period(task);
	checker->has_timed_out = false;
	checker->due_ms = clock_monotonic_ms() + task->check->timeout_ms;
	struct error err;
	int ends[2] = { -1, -1 };
	int r = pipe2(ends, O_CLOEXEC) < 0 ? error_errno(&err, "cannot prepare the check") : 0;
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	struct exec_command wanted = { &task->check->command, { 0, theirs, theirs } };
	if (r < 0 || exec_start(runner, task, &wanted, &checker->exec, &err) < 0)
		judge(task, false, err.message);
	else
		checker->output_watch = watch_start(runner->loop, TAKE_FD(ours), on_output, checker);
}

static char *describe_check(const struct local_task *task)
{
	struct checker *checker = task->checker;
	for (size_t i = 0; i < checker->output.size; i++)
		checker->output.data[i] = checker->output.data[i] ?: ' ';
	AUTO_FREE char *output = text_trimmed(buffer_text(&checker->output), checker->output.size);
	text_mend_utf8(output);
	if (checker->has_timed_out)
		return xasprintf("the check timed out after %s%s%s", duration_text(task->check->timeout_ms).text,
				 *output ? ": " : "", output);
	return *output || checker->exec->exit_code == 0
		       ? TAKE(output)
		       : xasprintf("the check gave exit status %d", checker->exec->exit_code);
}

static void drop_check(struct checker *checker)
{
	exec_release(&checker->exec);
	watch_stop(&checker->output_watch);
	buffer_clear(&checker->output);
}

static void end_check(struct local_task *task)
{
	struct checker *checker = task->checker;
	if (checker->output_watch)
		on_output(&checker->output_watch->poll, 0, 0);
	AUTO_FREE char *output = describe_check(task);
	judge(task, checker->exec->exit_code == 0 && !checker->has_timed_out, output);
	drop_check(checker);
}

uint64_t health_step(struct runner *runner, struct local_task *task)
{
	if (!task->check || !local_task_is_up(task) || task->stop_wanted) {
		if (task->checker)
			drop_check(task->checker);
		free(TAKE(task->checker));
		return STEP_NEVER;
	}
	if (!task->checker) {
		task->checker = NEW(struct checker);
		schedule(task);
	}
	struct checker *checker = task->checker;
	bool is_due = clock_monotonic_ms() >= checker->due_ms;
	if (checker->exec && exec_has_ended(checker->exec)) {
		end_check(task);
	} else if (checker->exec && is_due) {
		checker->has_timed_out = true;
		exec_kill(checker->exec);
		return STEP_NEVER;
	} else if (is_due) {
		begin_check(runner, task);
	}
	uint64_t now_ms = clock_monotonic_ms();
	return checker->due_ms > now_ms ? checker->due_ms - now_ms : 0;
}

/* `service run`, which makes a one-off task, joins our streams to it, and sees it removed. */
#include <signal.h>

#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "tools/ctl/calls/session.h"
#include "tools/ctl/output/output.h"

enum { POLL_MS = 20, CLEAR_UP_MS = 2000 };

const struct option_row run_options[] = {
	SESSION_OPTIONS,
	OVERRIDE_OPTIONS,
	{ "entrypoint", "PROGRAM", "run this in place of a container's entrypoint and command" },
	{ 0 },
};

static volatile sig_atomic_t interruption;

static void on_signal(int number)
{
	interruption = number;
}

/* Until the session runs, we have to remove the task ourselves when we are interrupted. A second signal ends us at
 * once. */
static void catch_signals(bool catches)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	static struct sigaction before[COUNT_OF(numbers)];
	struct sigaction ours = { .sa_handler = on_signal, .sa_flags = SA_RESETHAND };
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		sigaction(numbers[i], catches ? NULL : &before[i], catches ? &before[i] : NULL);
		if (catches && before[i].sa_handler != SIG_IGN)
			sigaction(numbers[i], &ours, NULL);
	}
}

static int check_patience(struct ctl *ctl, const char *waits_for)
{
	if (interruption != 0)
		return error_set(&ctl->err, -EINTR, "interrupted");
	if (ctl->deadline_ms != 0 && clock_monotonic_ms() >= ctl->deadline_ms)
		return error_set(&ctl->err, -ETIMEDOUT, "timed out before the task started: %s",
				 text_or(waits_for, "it was being prepared"));
	return 0;
}

static void show_if_new(char **shown, const char *message)
{
	if (text_is_empty(message) || text_equal(*shown, message))
		return;
	text_replace(shown, message);
	log_complain("%s", message);
}

static int look_up(struct ctl *ctl, uint64_t task, json_t **ret)
{
	struct short_text id = id_text(task);
	return ctl_list(ctl, METHOD_TASK_LIST, &(struct query){ { (char *[]){ id.text }, 1 } }, ret);
}

static int await_node(struct ctl *ctl, uint64_t task)
{
	AUTO_FREE char *shown = NULL;
	for (;; uv_sleep(shown ? 10 * POLL_MS : POLL_MS)) {
		json_auto_t *rows = NULL;
		int r = check_patience(ctl, shown) ?: look_up(ctl, task, &rows);
		if (r == -ENOENT)
			return error_set(&ctl->err, -EIO, "the task was removed before it had a node: %s",
					 text_or(shown, "`ctl cluster events` says why"));
		json_t *row = json_array_get(rows, 0);
		if (r < 0 || !text_equal(row_text(row, "state"), "pending"))
			return r;
		if (text_equal(row_text(row, "reason"), "never-fits"))
			return error_set(&ctl->err, -EIO, "%s", row_text(row, "message"));
		show_if_new(&shown, row_text(row, "message"));
	}
}

static int await_start(struct ctl *ctl, struct session *session)
{
	AUTO_FREE char *shown = NULL;
	for (;;) {
		SCOPED(exec_reply, reply);
		int r = check_patience(ctl, shown) ?: session_attach(ctl, session, &reply);
		if (r < 0 || !reply.is_preparing)
			return r;
		show_if_new(&shown, reply.message);
	}
}

/* Sees the one-off removed. Errors are ignored, since the cluster removes it by itself if we fail. */
static void clear_up(struct ctl *ctl, const struct change *one_off, const struct session *session, bool has_run)
{
	struct error failure = ctl->err;
	ctl->timeout_ms = CLEAR_UP_MS;
	ctl->deadline_ms = clock_monotonic_ms() + CLEAR_UP_MS;
	if (!has_run && session->start.step == EXEC_ATTACH)
		session_hang_up(ctl, &session->start);
	if (!has_run)
		ctl_call(ctl, METHOD_SERVICES_REMOVE, &(struct removal){ { (char *[]){ one_off->name }, 1 } }, NULL);
	for (; clock_monotonic_ms() < ctl->deadline_ms; uv_sleep(POLL_MS)) {
		json_auto_t *rows = NULL;
		if (look_up(ctl, one_off->id, &rows) < 0)
			break;
	}
	ctl->err = failure;
}

static int run_one_off(struct ctl *ctl, const struct service_run *request, struct session *session)
{
	SCOPED(outcome, outcome);
	int r = ctl_call(ctl, METHOD_SERVICE_RUN, request, &outcome);
	if (r < 0 || outcome.changes.count == 0)
		return r;
	catch_signals(true);
	session->start.task = outcome.changes.items->id;
	r = await_node(ctl, session->start.task) ?: await_start(ctl, session);
	catch_signals(false);
	bool runs = r == 0 && interruption == 0;
	if (runs)
		r = session_run(ctl, session, &ctl->exit_status);
	if (r == -ENOENT)
		r = error_prefix(&ctl->err, r, "lost touch with the task's agent before the task finished");
	clear_up(ctl, outcome.changes.items, session, runs);
	if (interruption != 0)
		raise(interruption);
	return r;
}

int ctl_service_run(struct ctl *ctl)
{
	SCOPED(exec_overrides, overrides);
	struct session session;
	if (session_prepare(ctl, &session) < 0 || ctl_read_overrides(ctl, &overrides) < 0)
		return -EINVAL;
	session.start.command = (string_array){ ctl->operands.items + 1, ctl->operands.count - 1 };
	session.start.overrides = overrides;
	/* Otherwise a flag of the command, as in `ls -t`, would be taken for one of ours. */
	if (ctl->options.after_dashes < session.start.command.count)
		return error_set(&ctl->err, -EINVAL,
				 "put -- before the command, as in `ctl service run %.80s -- %.80s`",
				 ctl->operands.items[0], ctl->operands.items[1]);
	const char *entrypoint = option_value(&ctl->options, "entrypoint");
	struct service_run request = { .service = ctl->operands.items[0],
				       .has_command = session.start.command.count > 0,
				       .has_entrypoint = entrypoint != NULL,
				       .entrypoint = (char *)entrypoint };
	return run_one_off(ctl, &request, &session);
}

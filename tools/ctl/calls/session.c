#include "tools/ctl/calls/session.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/messages/exec.h"
#include "tools/ctl/calls/connect.h"
#include "tools/ctl/output/output.h"

enum { FIRST_RETRY_MS = 10, RETRY_MS = 200, INPUT_CHUNK = 65536 };

static struct termios saved_terminal;
static volatile sig_atomic_t is_raw;

static struct exec_request request_for(const struct exec_request *start, enum exec_step step)
{
	struct exec_request request = { start->task, start->session, (int)step };
	struct winsize size;
	if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
		request.rows = size.ws_row;
		request.columns = size.ws_col;
	}
	return request;
}

/* Retries while the node cannot be reached. It may be changing managers, and keeps the command until the lease ends. */
static int ask(struct ctl *ctl, const struct exec_request *request, struct exec_reply *reply)
{
	uint64_t until_ms = clock_monotonic_ms() + EXEC_LEASE_MS;
	for (unsigned pause_ms = FIRST_RETRY_MS;; pause_ms = MIN(2 * pause_ms, RETRY_MS)) {
		int r = ctl_call(ctl, METHOD_TASK_EXEC, request, reply);
		if (r != -ENOENT || clock_monotonic_ms() >= until_ms)
			return r;
		uv_sleep(pause_ms);
	}
}

void session_hang_up(struct ctl *ctl, const struct exec_request *start)
{
	struct exec_request request = request_for(start, EXEC_HANG_UP);
	struct client_call call = {
		.method = METHOD_TASK_EXEC, .body = &request, .stale = true, .search_ms = EXEC_HOLD_MS
	};
	struct error ignored; /* if this fails, the lease ends the command */
	client_call(&ctl->client, &call, NULL, &ignored);
}

static void restore_terminal(void)
{
	if (is_raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &saved_terminal);
}

static void on_fatal_signal(int number)
{
	restore_terminal();
	signal(number, SIG_DFL);
	raise(number);
}

static void make_terminal_raw(void)
{
	static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	if (tcgetattr(STDIN_FILENO, &saved_terminal) < 0)
		return;
	is_raw = true;
	for (size_t i = 0; i < COUNT_OF(fatal); i++)
		signal(fatal[i], on_fatal_signal);
	struct termios raw = saved_terminal;
	cfmakeraw(&raw);
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

/* Sends input and the terminal's size, until the parent closes the pipe `lifeline` or dies. */
static void pass_input(struct ctl *ctl, const struct session *session, int lifeline, int signals)
{
	const struct exec_request *start = &session->start;
	uint8_t chunk[INPUT_CHUNK];
	size_t held = 0;
	uint64_t at = 0;
	bool is_open = start->has_input;
	for (;;) {
		struct pollfd ready[] = { { lifeline, POLLIN },
					  { signals, POLLIN },
					  { is_open && held == 0 ? session->input : -1, POLLIN } };
		poll(ready, COUNT_OF(ready), held > 0 ? 0 : EXEC_HOLD_MS);
		struct signalfd_siginfo resized;
		if (ready[0].revents || (ready[1].revents && read(signals, &resized, sizeof(resized)) < 0))
			return;
		if (ready[2].revents) {
			ssize_t size = read(session->input, chunk, sizeof(chunk));
			held = size > 0 ? (size_t)size : 0;
			is_open = size > 0 || (size < 0 && errno == EAGAIN);
		}
		struct exec_request request = request_for(start, EXEC_WRITE);
		request.input = (struct bytes){ chunk, held };
		request.input_at = at;
		request.input_ends = !is_open;
		SCOPED(exec_reply, reply);
		if (ctl_call(ctl, METHOD_TASK_EXEC, &request, &reply) < 0)
			uv_sleep(RETRY_MS); /* the parent decides when to give up */
		if (reply.input_taken > at) {
			at = reply.input_taken;
			held = 0;
		}
	}
}

__attribute__((noreturn)) static void become_writer(const struct ctl *reader, const struct session *session,
						    int lifeline)
{
	sigset_t set;
	sigfillset(&set);
	sigdelset(&set, SIGTTIN);
	sigprocmask(SIG_SETMASK, &set, NULL);
	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	uv_loop_t loop;
	struct ctl ctl = { .options = reader->options, .client.loop = &loop, .stale = true };
	if (uv_loop_init(&loop) == 0 && ctl_choose_manager(&ctl) == 0) {
		pass_input(&ctl, session, lifeline, signalfd(-1, &set, 0));
		session_hang_up(&ctl, &session->start);
	}
	_exit(0);
}

static bool write_errors(const struct session *session, const struct bytes *errors)
{
	if (session->errors && errors->size > 0)
		buffer_add(session->errors, errors->data, errors->size);
	return session->errors || file_write_all(STDERR_FILENO, errors->data, errors->size) == 0;
}

/* Writes the errors first when the output is large enough to block, since its reader may be waiting for an error. */
static bool write_streams(const struct session *session, const struct exec_reply *reply)
{
	const struct bytes *errors = &reply->errors;
	bool is_flood = reply->output.size > PIPE_BUF;
	return (!is_flood || write_errors(session, errors)) &&
	       file_write_all(session->output, reply->output.data, reply->output.size) == 0 &&
	       (is_flood || write_errors(session, errors));
}

/* Sets `*ret_message` to what the node says of a one-off task's end, if anything. */
static int pass_output(struct ctl *ctl, const struct session *session, int *ret_status, char **ret_message)
{
	struct exec_request request = request_for(&session->start, EXEC_READ);
	for (;;) {
		SCOPED(exec_reply, reply);
		if (ctl->deadline_ms != 0 && clock_monotonic_ms() >= ctl->deadline_ms)
			return error_set(&ctl->err, -ETIMEDOUT, "timed out, and killed the command");
		int r = ask(ctl, &request, &reply);
		if (r < 0)
			return r;
		if (!write_streams(session, &reply)) {
			*ret_status = 128 + SIGPIPE;
			return errno == EPIPE ? 0 : error_errno(&ctl->err, "cannot write the output");
		}
		request.output_at += reply.output.size;
		request.errors_at += reply.errors.size;
		*ret_status = reply.exit_code;
		if (reply.has_ended) {
			*ret_message = TAKE(reply.message);
			return 0;
		}
	}
}

int session_run(struct ctl *ctl, const struct session *session, int *ret_status)
{
	int ends[2];
	AUTO_FREE char *message = NULL;
	ctl->stale = true;
	if (session->start.terminal && session->start.has_input)
		make_terminal_raw();
	pid_t writer = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
	if (writer == 0) {
		close(ends[1]);
		become_writer(ctl, session, ends[0]);
	}
	int r = writer < 0 ? error_errno(&ctl->err, "cannot fork") : pass_output(ctl, session, ret_status, &message);
	restore_terminal();
	if (writer > 0) {
		close(ends[0]);
		close(ends[1]);
		waitpid(writer, NULL, 0);
	}
	if (message && *ret_status == NO_EXIT_CODE)
		return error_set(&ctl->err, -EIO, "%s", message);
	if (message)
		log_complain("%s", message);
	return r;
}

int session_prepare(struct ctl *ctl, struct session *ret)
{
	*ret = (struct session){ request_for(&(struct exec_request){ .session = id_random() }, EXEC_START),
				 STDIN_FILENO, STDOUT_FILENO };
	struct exec_request *start = &ret->start;
	start->has_input = option_given(&ctl->options, "interactive");
	const char *kind = text_or(getenv("TERM"), "xterm");
	if (option_given(&ctl->options, "tty"))
		start->terminal = (char *)(text_is_utf8(kind, strlen(kind)) ? kind : "xterm");
	if (start->terminal && start->has_input && !isatty(STDIN_FILENO))
		return error_set(&ctl->err, -EINVAL, "standard input is not a terminal; leave out -t");
	return 0;
}

static bool is_up(json_t *task)
{
	return text_equal(row_text(task, "state"), "running") || text_equal(row_text(task, "state"), "starting");
}

/* Finds a task by its id or name, or else the first that is up of the service of that name. */
static int find_task(struct ctl *ctl, const char *name, uint64_t *ret)
{
	json_auto_t *tasks = NULL;
	string_array names = { (char **)&name, 1 };
	int r = ctl_list(ctl, METHOD_TASK_LIST, &(struct query){ names }, &tasks);
	struct error no_task = ctl->err;
	bool is_service =
		r == -ENOENT && ctl_list(ctl, METHOD_TASK_LIST, &(struct query){ .services = names }, &tasks) == 0;
	if (r < 0 && !is_service)
		return error_set(&ctl->err, r, "%s", no_task.message);
	size_t index;
	json_t *task;
	json_array_foreach(tasks, index, task)
		if (is_up(task) && (!is_service || text_equal(row_text(task, "desired"), "running")) &&
		    id_parse(row_text(task, "id"), ret))
			return 0;
	if (is_service)
		return error_set(&ctl->err, -EIO,
				 "%.80s has no running task; `ctl service run` starts one for a command", name);
	return error_set(&ctl->err, -EIO, "%.80s is %s, so nothing can be run in it", name,
			 row_text(json_array_get(tasks, 0), "state"));
}

int session_start_in(struct ctl *ctl, struct session *session, const char *task)
{
	return find_task(ctl, task, &session->start.task) ?: ctl_call(ctl, METHOD_TASK_EXEC, &session->start, NULL);
}

int session_attach(struct ctl *ctl, struct session *session, struct exec_reply *ret)
{
	session->start.step = EXEC_ATTACH;
	return ask(ctl, &session->start, ret);
}

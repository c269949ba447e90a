/*
 * `task exec`. A second process passes the input on, so that neither direction holds up the other, and so that it can
 * hang up if this one is killed.
 */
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
#include "proto/base/text.h"
#include "proto/messages/exec.h"
#include "tools/ctl/output/output.h"

enum { RETRY_MS = 200, INPUT_CHUNK = 65536 };

const struct option_row exec_options[] = {
	{ "interactive", NULL, "pass standard input on to the command", 'i' },
	{ "tty", NULL, "give the command a terminal", 't' },
	{ 0 },
};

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
	for (;;) {
		int r = ctl_call(ctl, METHOD_TASK_EXEC, request, reply);
		if (r != -ENOENT || clock_monotonic_ms() >= until_ms)
			return r;
		uv_sleep(RETRY_MS);
	}
}

static void hang_up(struct ctl *ctl, const struct exec_request *start)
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
static void pass_input(struct ctl *ctl, const struct exec_request *start, int lifeline, int signals)
{
	uint8_t chunk[INPUT_CHUNK];
	size_t held = 0;
	uint64_t at = 0;
	bool is_open = start->has_input;
	for (;;) {
		struct pollfd ready[] = { { lifeline, POLLIN },
					  { signals, POLLIN },
					  { is_open && held == 0 ? STDIN_FILENO : -1, POLLIN } };
		poll(ready, COUNT_OF(ready), held > 0 ? 0 : EXEC_HOLD_MS);
		struct signalfd_siginfo resized;
		if (ready[0].revents || (ready[1].revents && read(signals, &resized, sizeof(resized)) < 0))
			return;
		if (ready[2].revents) {
			ssize_t size = read(STDIN_FILENO, chunk, sizeof(chunk));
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

__attribute__((noreturn)) static void become_writer(const struct ctl *reader, const struct exec_request *start,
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
		pass_input(&ctl, start, lifeline, signalfd(-1, &set, 0));
		hang_up(&ctl, start);
	}
	_exit(0);
}

/* Writes the errors first when the output is large enough to block, since its reader may be waiting for an error. */
static bool write_streams(const struct exec_reply *reply)
{
	const struct bytes *errors = &reply->errors;
	bool is_flood = reply->output.size > PIPE_BUF;
	return (!is_flood || file_write_all(STDERR_FILENO, errors->data, errors->size) == 0) &&
	       file_write_all(STDOUT_FILENO, reply->output.data, reply->output.size) == 0 &&
	       (is_flood || file_write_all(STDERR_FILENO, errors->data, errors->size) == 0);
}

static int pass_output(struct ctl *ctl, const struct exec_request *start, int *ret_status)
{
	struct exec_request request = request_for(start, EXEC_READ);
	for (;;) {
		SCOPED(exec_reply, reply);
		if (ctl->deadline_ms != 0 && clock_monotonic_ms() >= ctl->deadline_ms)
			return error_set(&ctl->err, -ETIMEDOUT, "timed out, and killed the command");
		int r = ask(ctl, &request, &reply);
		if (r < 0)
			return r;
		if (!write_streams(&reply)) {
			*ret_status = 128 + SIGPIPE;
			return errno == EPIPE ? 0 : error_errno(&ctl->err, "cannot write the output");
		}
		request.output_at += reply.output.size;
		request.errors_at += reply.errors.size;
		*ret_status = reply.exit_code;
		if (reply.has_ended)
			return 0;
	}
}

static int run_session(struct ctl *ctl, const struct exec_request *start, int *ret_status)
{
	int ends[2];
	if (start->terminal && start->has_input)
		make_terminal_raw();
	pid_t writer = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
	if (writer == 0) {
		close(ends[1]);
		become_writer(ctl, start, ends[0]);
	}
	int r = writer < 0 ? error_errno(&ctl->err, "cannot fork") : pass_output(ctl, start, ret_status);
	restore_terminal();
	if (writer > 0) {
		close(ends[0]);
		close(ends[1]);
		waitpid(writer, NULL, 0);
	}
	return r;
}

static int find_task(struct ctl *ctl, uint64_t *ret)
{
	json_auto_t *tasks = NULL;
	int r = ctl_list(ctl, METHOD_TASK_LIST, &(struct query){ { ctl->operands.items, 1 } }, &tasks);
	if (r < 0)
		return r;
	json_t *task = json_array_get(tasks, 0);
	const char *state = row_text(task, "state");
	if (!id_parse(row_text(task, "id"), ret) || !(text_equal(state, "running") || text_equal(state, "starting")))
		return error_set(&ctl->err, -EIO, "%.80s is %s, so nothing can be run in it", ctl->operands.items[0],
				 state);
	return 0;
}

static int start_command(struct ctl *ctl, struct exec_request *start)
{
	size_t skipped = text_equal(ctl->operands.items[1], "--") ? 2 : 1;
	start->session = id_random();
	*start = request_for(start, EXEC_START);
	start->command = (string_array){ ctl->operands.items + skipped, ctl->operands.count - skipped };
	start->has_input = option_given(&ctl->options, "interactive");
	const char *kind = text_or(getenv("TERM"), "xterm");
	if (option_given(&ctl->options, "tty"))
		start->terminal = (char *)(text_is_utf8(kind, strlen(kind)) ? kind : "xterm");
	if (start->command.count == 0)
		return error_set(&ctl->err, -EINVAL, "expected a command after --");
	if (start->terminal && start->has_input && !isatty(STDIN_FILENO))
		return error_set(&ctl->err, -EINVAL, "standard input is not a terminal; leave out -t");
	int r = find_task(ctl, &start->task);
	return r < 0 ? r : ctl_call(ctl, METHOD_TASK_EXEC, start, NULL);
}

int ctl_exec(struct ctl *ctl)
{
	struct exec_request start = { 0 };
	int status = 0, r = start_command(ctl, &start);
	ctl->stale = true;
	if (r == 0)
		r = run_session(ctl, &start, &status);
	if (r == 0 && status != 0)
		exit(status);
	return r;
}

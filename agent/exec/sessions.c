#include "agent/exec/sessions.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "agent/exec/exec.h"
#include "agent/shim/descriptors.h"
#include "agent/task/one_off.h"
#include "proto/base/clock.h"
#include "proto/messages/exec.h"

enum { MOST_SESSIONS = 256, STEP_MS = 250 };

struct channel {
	struct watch *watch; /* NULL once the stream is closed */
	struct buffer pending;
	uint64_t at; /* the offset of the first pending byte in the whole stream */
};

struct held_call {
	struct call *call;
	uint64_t since_ms;
};

struct exec_session {
	uint64_t id, task_id;
	struct exec *exec;       /* it has either this, */
	struct local_task *task; /* or a one-off task */
	struct watch *console;   /* the socket to a container's shim, which sends the terminal */
	bool has_hung_up;        /* its task is stopping, and what that still writes is thrown away */
	uint64_t read_by_ms;     /* once the cluster has stopped its task: when `ctl` loses what it has not read */
	struct channel input, output, errors;
	bool is_terminal, input_ends;
	struct held_call reader, writer;
	uint64_t asked_ms;
	UT_hash_handle hh;
};

static void on_ready(uv_poll_t *poll, int status, int events)
{
	/* The poll only wakes the loop, which then calls exec_sessions_step. */
}

static void await(struct channel *channel, int events)
{
	if (channel->watch)
		uv_poll_start(&channel->watch->poll, events, on_ready);
}

static int open_terminal(int ours[3], int theirs[3])
{
	ours[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (ours[0] < 0 || unlockpt(ours[0]) < 0 || (ours[1] = fcntl(ours[0], F_DUPFD_CLOEXEC, 0)) < 0)
		return -1;
	for (int i = 0; i < 3; i++)
		if ((theirs[i] = ioctl(ours[0], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
			return -1;
	return 0;
}

static int open_pipes(bool has_input, int ours[3], int theirs[3])
{
	for (int i = has_input ? 0 : 1; i < 3; i++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) < 0)
			return -1;
		ours[i] = ends[i == 0];
		theirs[i] = ends[i != 0];
	}
	return 0;
}

/* A container's terminal is made by its runtime, so at first there is only a socket to receive it from. */
static int open_console(int ours[3], int theirs[3])
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	ours[1] = ends[0];
	theirs[1] = ends[1];
	return 0;
}

static void resize(int terminal, const struct exec_request *request)
{
	if (request->rows > 0)
		ioctl(terminal, TIOCSWINSZ, &(struct winsize){ (uint16_t)request->rows, (uint16_t)request->columns });
}

static int open_streams(const struct exec_request *request, bool is_console, int ours[3], int theirs[3],
			struct error *err)
{
	int r;
	if (is_console)
		r = open_console(ours, theirs);
	else if (!request->terminal)
		r = open_pipes(request->has_input, ours, theirs);
	else if ((r = open_terminal(ours, theirs)) == 0)
		resize(ours[0], request);
	return r < 0 ? error_errno(err, "cannot open its streams") : 0;
}

static int check_start(const struct exec_sessions *sessions, const struct local_task *task, bool attaches,
		       struct error *err)
{
	/* `ctl` may have heard of the task before we have, and asks again on -ENOENT. */
	if (!task)
		return error_set(err, attaches ? -ENOENT : -EIO, "it is not running on its node");
	if (attaches && (!task->one_off || task->one_off->request))
		return error_set(err, -EIO, "the task was stopped before it could start");
	if (HASH_COUNT(sessions->table) >= MOST_SESSIONS)
		return error_set(err, -EIO, "its node is running %d commands already", MOST_SESSIONS);
	return 0;
}

static void watch_streams(uv_loop_t *loop, struct exec_session *session, const int ours[3], bool is_console)
{
	struct watch **watches[] = { &session->input.watch, is_console ? &session->console : &session->output.watch,
				     &session->errors.watch };
	for (int i = 0; i < 3; i++)
		if (ours[i] > 0)
			*watches[i] = watch_start(loop, ours[i], on_ready, NULL);
}

static void close_all(const int fds[3])
{
	for (int i = 0; i < 3; i++)
		if (fds[i] > 0)
			close(fds[i]);
}

static int open_session(struct exec_sessions *sessions, const struct exec_request *request, struct error *err)
{
	struct runner *runner = sessions->runner;
	struct local_task *task = TABLE_FIND_ID(runner->tasks, request->task);
	bool attaches = request->step == EXEC_ATTACH;
	int r = check_start(sessions, task, attaches, err);
	if (r < 0)
		return r;
	int ours[3] = { 0 };
	struct exec_command wanted = { &request->command, .terminal = request->terminal,
				       .overrides = request->overrides, .copy = request->copy };
	bool is_console = attaches && request->terminal && task->driver == runner->drivers[DRIVER_CONTAINER];
	r = open_streams(request, is_console, ours, wanted.fds, err);
	struct exec *exec = NULL;
	if (r == 0 && !attaches)
		r = exec_start(runner, task, &wanted, &exec, err);
	if (r == 0 && attaches)
		one_off_attach(task, request, wanted.fds);
	else
		close_all(wanted.fds);
	if (r < 0) {
		close_all(ours);
		return -EIO;
	}
	struct exec_session *session = NEW(struct exec_session);
	*session = (struct exec_session){ .id = request->session,
					  .task_id = request->task,
					  .exec = exec,
					  .task = attaches ? task : NULL,
					  .is_terminal = request->terminal != NULL };
	watch_streams(runner->loop, session, ours, is_console);
	TABLE_ADD_ID(sessions->table, id, session);
	return 0;
}

static bool command_has_ended(const struct exec_session *session)
{
	return session->task ? session->task->phase >= PHASE_CLEARING : exec_has_ended(session->exec);
}

static bool is_preparing(const struct exec_session *session)
{
	return session->task && !command_has_ended(session) && !local_task_is_up(session->task);
}

/* The shim sends the terminal before the task starts. The socket stays open, since it is the shim's lifeline. */
static void take_terminal(uv_loop_t *loop, struct exec_session *session)
{
	if (!session->console || !uv_is_active((uv_handle_t *)&session->console->poll))
		return;
	int terminal = descriptor_receive(session->console->fd);
	if (terminal < 0 && errno == EAGAIN)
		return;
	uv_poll_stop(&session->console->poll);
	if (terminal >= 0)
		watch_streams(loop, session, (int[]){ fcntl(terminal, F_DUPFD_CLOEXEC, 0), terminal, 0 }, false);
}

static void channel_close(struct channel *channel)
{
	watch_stop(&channel->watch);
	buffer_clear(&channel->pending);
}

static void channel_advance(struct channel *channel, uint64_t to)
{
	size_t size = to > channel->at ? MIN(to - channel->at, channel->pending.size) : 0;
	if (size > 0)
		buffer_drop_front(&channel->pending, size);
	channel->at += size;
}

/* Reads output until the window is full. If nobody takes it, the pipe fills up and the command blocks. */
static void pump_output(struct channel *channel, bool is_last)
{
	char chunk[65536];
	while (channel->watch && channel->pending.size < EXEC_WINDOW) {
		ssize_t size = read(channel->watch->fd, chunk, sizeof(chunk));
		if (size > 0)
			buffer_add(&channel->pending, chunk, (size_t)size);
		else if (size == 0 || errno != EAGAIN || is_last)
			watch_stop(&channel->watch);
		else
			break;
	}
	await(channel, channel->pending.size < EXEC_WINDOW ? UV_READABLE : 0);
}

static void pump_input(struct exec_session *session)
{
	struct channel *input = &session->input;
	if (input->watch && input->pending.size > 0) {
		ssize_t size = write(input->watch->fd, input->pending.data, input->pending.size);
		if (size > 0)
			channel_advance(input, input->at + (size_t)size);
		else if (errno != EAGAIN)
			watch_stop(&input->watch);
	}
	if (command_has_ended(session) || (session->input_ends && input->pending.size == 0))
		watch_stop(&input->watch);
	if (!input->watch)
		channel_advance(input, UINT64_MAX);
	await(input, input->pending.size > 0 ? UV_WRITABLE : 0);
}

/* Queues the request's input, unless it is a repeat. Returns false if the window has no room for it yet. */
static bool take_input(struct exec_session *session, const struct exec_request *request)
{
	struct channel *input = &session->input;
	if (request->input_at != input->at + input->pending.size)
		return true;
	if (request->input.size > 0 && input->pending.size >= EXEC_WINDOW)
		return false;
	if (request->input.size > 0)
		buffer_add(&input->pending, request->input.data, request->input.size);
	session->input_ends |= request->input_ends;
	return true;
}

static void answer_writer(struct exec_session *session)
{
	if (session->writer.call)
		call_reply(TAKE(session->writer.call),
			   &(struct exec_reply){ .input_taken = session->input.at + session->input.pending.size });
}

static bool has_ended(const struct exec_session *session)
{
	return command_has_ended(session) && !session->output.watch && !session->errors.watch;
}

/* A task that was stopped has no status, since it may exit with 0 although its work is not done. */
static void describe_end(const struct local_task *task, struct exec_reply *reply)
{
	const struct task_status *ending = &task->ending;
	if (ending->state == TASK_SHUTDOWN) {
		reply->message = "the task was stopped before it finished; `ctl cluster events` says why";
		return;
	}
	reply->exit_code = task->shim.phase == SHIM_NOT_STARTED ? EXIT_NOT_STARTED : ending->exit_code;
	if (ending->exit_code == NO_EXIT_CODE || ending->reason != REASON_NONE)
		reply->message = ending->message;
}

static void answer_reader(struct exec_session *session)
{
	if (!session->reader.call)
		return;
	struct exec_reply reply = { .exit_code = session->exec ? session->exec->exit_code : NO_EXIT_CODE,
				    .has_ended = has_ended(session),
				    .output = buffer_view(&session->output.pending),
				    .errors = buffer_view(&session->errors.pending),
				    .is_preparing = is_preparing(session) };
	if (reply.is_preparing)
		reply.message = session->task->status.message;
	else if (session->task && reply.has_ended)
		describe_end(session->task, &reply);
	call_reply(TAKE(session->reader.call), &reply);
}

static void close_session(struct exec_sessions *sessions, struct exec_session *session)
{
	answer_reader(session);
	answer_writer(session);
	exec_release(&session->exec);
	if (session->task)
		one_off_release(session->task);
	watch_stop(&session->console);
	channel_close(&session->input);
	channel_close(&session->output);
	channel_close(&session->errors);
	TABLE_DELETE(sessions->table, session);
	free(session);
}

/* A one-off task keeps its pipes while it stops, so that it can clean up without dying of SIGPIPE. A terminal hangs up.
 */
static void hang_up(struct exec_sessions *sessions, struct exec_session *session)
{
	if (!session->task || session->is_terminal || command_has_ended(session)) {
		close_session(sessions, session);
		return;
	}
	answer_reader(session);
	answer_writer(session);
	session->has_hung_up = true;
	local_task_stop(session->task);
}

void exec_sessions_answer(struct exec_sessions *sessions, struct call *call)
{
	const struct exec_request *request = call->request;
	struct error err = { "the command was killed, because its agent restarted or heard nothing from ctl" };
	bool starts = request->step == EXEC_START || request->step == EXEC_ATTACH;
	int r = starts && !TABLE_FIND_ID(sessions->table, request->session) ? open_session(sessions, request, &err) : 0;
	struct exec_session *session = TABLE_FIND_ID(sessions->table, request->session);
	if (!session || session->has_hung_up) {
		call_fail(call, r ?: -EIO, "%s", err.message);
		return;
	}
	/* The manager has checked the caller's rights to the task that the request names, and to no other. */
	if (session->task_id != request->task) {
		call_fail(call, -EIO, "that session belongs to another task");
		return;
	}
	session->asked_ms = clock_monotonic_ms();
	if (request->step == EXEC_READ || request->step == EXEC_ATTACH) {
		answer_reader(session);
		session->reader = (struct held_call){ call, session->asked_ms };
		channel_advance(&session->output, request->output_at);
		channel_advance(&session->errors, request->errors_at);
	} else if (request->step == EXEC_WRITE) {
		answer_writer(session);
		session->writer = (struct held_call){ call, session->asked_ms };
		if (session->is_terminal && session->output.watch)
			resize(session->output.watch->fd, request);
	} else {
		if (request->step == EXEC_HANG_UP)
			hang_up(sessions, session);
		call_reply(call, &(struct exec_reply){ 0 });
	}
}

static void step_session(struct exec_session *session, uint64_t now_ms)
{
	pump_input(session);
	if (session->writer.call &&
	    (take_input(session, session->writer.call->request) || now_ms >= session->writer.since_ms + EXEC_HOLD_MS)) {
		answer_writer(session);
		pump_input(session);
	}
	if (session->has_hung_up) {
		channel_advance(&session->output, UINT64_MAX);
		channel_advance(&session->errors, UINT64_MAX);
	}
	pump_output(&session->output, command_has_ended(session));
	pump_output(&session->errors, command_has_ended(session));
	bool awaits_start =
		session->reader.call && ((struct exec_request *)session->reader.call->request)->step == EXEC_ATTACH;
	if ((awaits_start && !is_preparing(session)) ||
	    session->output.pending.size + session->errors.pending.size > 0 || has_ended(session) ||
	    now_ms >= session->reader.since_ms + EXEC_HOLD_MS)
		answer_reader(session);
}

/* Whether a one-off's session is over. A reader that stalls must not hold up a drain or a removal. */
static bool has_outlived_task(struct exec_session *session, uint64_t now_ms)
{
	if (!session->task || !command_has_ended(session))
		return false;
	if (session->task->stop_wanted && session->read_by_ms == 0)
		session->read_by_ms = now_ms + EXEC_LEASE_MS;
	return session->has_hung_up || (session->read_by_ms != 0 && now_ms >= session->read_by_ms);
}

uint64_t exec_sessions_step(struct exec_sessions *sessions)
{
	uint64_t now_ms = clock_monotonic_ms();
	bool has_let_go = false;
	TABLE_EACH(session, sessions->table) {
		bool is_over = has_outlived_task(session, now_ms);
		bool has_lapsed = !session->has_hung_up && now_ms >= session->asked_ms + EXEC_LEASE_MS;
		has_let_go |= is_over || has_lapsed;
		if (is_over) {
			close_session(sessions, session);
		} else if (has_lapsed) {
			hang_up(sessions, session);
		} else {
			take_terminal(sessions->runner->loop, session);
			step_session(session, now_ms);
		}
	}
	/* The runner has had its turn, and may have a task to end. */
	return has_let_go ? 0 : sessions->table ? STEP_MS : STEP_NEVER;
}

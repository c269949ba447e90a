#include "agent/exec/sessions.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "agent/exec/exec.h"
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
	uint64_t id;
	struct exec *exec;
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

static void resize(int terminal, const struct exec_request *request)
{
	if (request->rows > 0)
		ioctl(terminal, TIOCSWINSZ, &(struct winsize){ (uint16_t)request->rows, (uint16_t)request->columns });
}

static int open_session(struct exec_sessions *sessions, const struct exec_request *request, struct error *err)
{
	struct local_task *task = TABLE_FIND_ID(sessions->runner->tasks, request->task);
	if (!task)
		return error_set(err, -EIO, "it is not running on its node");
	if (HASH_COUNT(sessions->table) >= MOST_SESSIONS)
		return error_set(err, -EIO, "its node is running %d commands already", MOST_SESSIONS);
	int ours[3] = { 0 };
	struct exec_command wanted = { &request->command, .terminal = request->terminal,
				       .overrides = request->overrides, .copy = request->copy };
	struct exec_session *session = NEW(struct exec_session);
	int r = request->terminal ? open_terminal(ours, wanted.fds) : open_pipes(request->has_input, ours, wanted.fds);
	if (r == 0 && request->terminal)
		resize(ours[0], request);
	r = r < 0 ? error_errno(err, "cannot open its streams")
		  : exec_start(sessions->runner, task, &wanted, &session->exec, err);
	struct channel *channels[] = { &session->input, &session->output, &session->errors };
	for (int i = 0; i < 3; i++) {
		if (wanted.fds[i] > 0)
			close(wanted.fds[i]);
		if (ours[i] > 0 && r == 0)
			channels[i]->watch = watch_start(sessions->runner->loop, ours[i], on_ready, NULL);
		else if (ours[i] > 0)
			close(ours[i]);
	}
	if (r < 0) {
		free(session);
		return r;
	}
	session->id = request->session;
	session->is_terminal = request->terminal != NULL;
	TABLE_ADD_ID(sessions->table, id, session);
	return 0;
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
static void pump_output(struct channel *channel, bool command_has_ended)
{
	char chunk[65536];
	while (channel->watch && channel->pending.size < EXEC_WINDOW) {
		ssize_t size = read(channel->watch->fd, chunk, sizeof(chunk));
		if (size > 0)
			buffer_add(&channel->pending, chunk, (size_t)size);
		else if (size == 0 || errno != EAGAIN || command_has_ended)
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
	if (exec_has_ended(session->exec) || (session->input_ends && input->pending.size == 0))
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
	return exec_has_ended(session->exec) && !session->output.watch && !session->errors.watch;
}

static void answer_reader(struct exec_session *session)
{
	if (session->reader.call)
		call_reply(TAKE(session->reader.call),
			   &(struct exec_reply){ .exit_code = session->exec->exit_code,
						 .has_ended = has_ended(session),
						 .output = buffer_view(&session->output.pending),
						 .errors = buffer_view(&session->errors.pending) });
}

static void close_session(struct exec_sessions *sessions, struct exec_session *session)
{
	answer_reader(session);
	answer_writer(session);
	exec_release(&session->exec);
	channel_close(&session->input);
	channel_close(&session->output);
	channel_close(&session->errors);
	TABLE_DELETE(sessions->table, session);
	free(session);
}

void exec_sessions_answer(struct exec_sessions *sessions, struct call *call)
{
	const struct exec_request *request = call->request;
	struct error err = { "the command was killed, because its agent restarted or heard nothing from ctl" };
	if (request->step == EXEC_START && !TABLE_FIND_ID(sessions->table, request->session))
		open_session(sessions, request, &err);
	struct exec_session *session = TABLE_FIND_ID(sessions->table, request->session);
	if (!session) {
		call_fail(call, -EIO, "%s", err.message);
		return;
	}
	session->asked_ms = clock_monotonic_ms();
	if (request->step == EXEC_READ) {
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
			close_session(sessions, session);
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
	pump_output(&session->output, exec_has_ended(session->exec));
	pump_output(&session->errors, exec_has_ended(session->exec));
	if (session->output.pending.size + session->errors.pending.size > 0 || has_ended(session) ||
	    now_ms >= session->reader.since_ms + EXEC_HOLD_MS)
		answer_reader(session);
}

uint64_t exec_sessions_step(struct exec_sessions *sessions)
{
	uint64_t now_ms = clock_monotonic_ms();
	TABLE_EACH(session, sessions->table) {
		if (now_ms >= session->asked_ms + EXEC_LEASE_MS)
			close_session(sessions, session);
		else
			step_session(session, now_ms);
	}
	return sessions->table ? STEP_MS : STEP_NEVER;
}

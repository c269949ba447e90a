#include "manager/api/dry_run.h"

#include <signal.h>
#include <unistd.h>

#include "manager/api/api.h"
#include "manager/api/child.h"
#include "proto/base/files.h"

/* Dry runs are limited because each child holds a copy of the state. */
enum { MOST_DRY_RUNS = 2 };

struct dry_run {
	struct child child;
	struct manager *manager;
	struct call *call;
	const struct schema *schema;
	dry_run_work *work;
	dry_run_done *done;
	bool is_in_line;      /* it came by dry_run_queue; of those, only the oldest has a child */
	struct buffer answer; /* an enum status in one byte; then the packed answer, or the message */
	struct dry_run *prev, *next;
};

__attribute__((noreturn)) static void write_answer(const struct dry_run *run)
{
	void *result = xcalloc(1, run->schema->size);
	struct buffer answer = { 0 };
	struct error err;
	int r = run->work(run->manager->state, run->call->request, result, &err);
	buffer_add(&answer, &(uint8_t){ (uint8_t)status_from_code(r) }, 1);
	if (r == 0)
		schema_pack(run->schema, result, &answer);
	else
		buffer_add_text(&answer, err.message);
	_exit(file_write_all(STDOUT_FILENO, answer.data, answer.size) < 0);
}

static void take_answer(struct dry_run *run)
{
	void *result = xcalloc(1, run->schema->size);
	struct bytes packed = { run->answer.data + 1, run->answer.size - 1 };
	struct error err;
	if (run->answer.data[0] != STATUS_OK)
		call_fail(run->call, status_to_code(run->answer.data[0]), "%s", buffer_text(&run->answer) + 1);
	else if (!api_failed(run->call, schema_unpack(run->schema, packed, result, &err), &err))
		run->done(run->manager, run->call, result);
	schema_free(run->schema, result);
}

static void advance_line(struct manager *manager);

static void on_piece(uv_stream_t *pipe, ssize_t size, const uv_buf_t *piece)
{
	struct dry_run *run = (struct dry_run *)pipe;
	if (size >= 0) {
		buffer_add(&run->answer, piece->base, (size_t)size);
		return;
	}
	DL_DELETE(run->manager->dry_runs, run);
	if (child_finish(&run->child) && run->answer.size > 0)
		take_answer(run);
	else
		call_fail(run->call, -EIO, "the process that held the dry run was killed");
	buffer_clear(&run->answer);
	advance_line(run->manager);
}

/* Forks the child. Returns false, having ended the call and freed the run, if that fails or the caller has gone. */
static bool begin(struct dry_run *run)
{
	pid_t pid =
		call_is_gone(run->call) ? -ECANCELED : child_fork(&run->child, run->manager->loop, "paddock-dry-run");
	if (pid == 0)
		write_answer(run);
	if (pid < 0) {
		DL_DELETE(run->manager->dry_runs, run);
		call_fail(run->call, -EIO, "the manager cannot start a process for the dry run: %s", strerror(-pid));
		free(run);
		return false;
	}
	child_read(&run->child, on_piece);
	return true;
}

static void advance_line(struct manager *manager)
{
	struct dry_run *run, *next;
	DL_FOREACH_SAFE(manager->dry_runs, run, next)
		if (run->is_in_line && (run->child.pid > 0 || begin(run)))
			return;
}

void dry_runs_tick(struct manager *manager)
{
	struct dry_run *run;
	DL_FOREACH(manager->dry_runs, run) {
		if (call_is_gone(run->call) && run->child.pid > 0)
			kill(run->child.pid, SIGKILL);
		call_item(run->call, &(struct opaque){ 0 });
		call_flush(run->call);
	}
}

static struct dry_run *add(struct manager *manager, struct call *call, const struct schema *schema, dry_run_work *work,
			   dry_run_done *done)
{
	struct dry_run *run = NEW(struct dry_run);
	*run = (struct dry_run){ .manager = manager, .call = call, .schema = schema, .work = work, .done = done };
	DL_APPEND(manager->dry_runs, run);
	return run;
}

void dry_run_start(struct manager *manager, struct call *call, const struct schema *schema, dry_run_work *work,
		   dry_run_done *done)
{
	struct dry_run *run;
	int count = 0;
	DL_FOREACH(manager->dry_runs, run)
		count += !run->is_in_line;
	if (count >= MOST_DRY_RUNS)
		call_fail(call, -EEXIST, "this manager is busy with %d other dry runs; try again", MOST_DRY_RUNS);
	else
		begin(add(manager, call, schema, work, done));
}

void dry_run_queue(struct manager *manager, struct call *call, const struct schema *schema, dry_run_work *work,
		   dry_run_done *done)
{
	add(manager, call, schema, work, done)->is_in_line = true;
	advance_line(manager);
}

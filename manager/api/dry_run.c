#include "manager/api/dry_run.h"

#include <signal.h>
#include <unistd.h>

#include "manager/api/api.h"
#include "manager/api/child.h"
#include "manager/ca/secrets.h"
#include "manager/plan/preview.h"
#include "proto/base/clock.h"
#include "proto/base/files.h"
#include "store/apply/apply.h"

/* Dry runs are limited because each child holds a copy of the state. */
enum { MOST_DRY_RUNS = 2 };

struct dry_run {
	struct child child;
	struct manager *manager;
	struct call *call;
	struct buffer answer; /* an enum status in one byte; then the packed preview, or the message */
	struct dry_run *prev, *next;
};

__attribute__((noreturn)) static void write_preview(const struct state *state, const struct services_put *put)
{
	struct preview preview = { .index = state->index };
	struct buffer answer = { 0 };
	struct error err;
	int r = apply_foresee_manager_ports(state, put, &err)
			?: preview_deploy(state, put, clock_wall_ms(), &preview, &err);
	buffer_add(&answer, &(uint8_t){ (uint8_t)status_from_code(r) }, 1);
	if (r == 0)
		schema_pack(&preview_schema, &preview, &answer);
	else
		buffer_add_text(&answer, err.message);
	_exit(file_write_all(STDOUT_FILENO, answer.data, answer.size) < 0);
}

static void reply_with_answer(struct call *call, struct buffer *answer)
{
	SCOPED(preview, preview);
	struct error err;
	if (answer->data[0] != STATUS_OK)
		call_fail(call, status_to_code(answer->data[0]), "%s", buffer_text(answer) + 1);
	else if (!api_failed(call,
			     schema_unpack(&preview_schema, (struct bytes){ answer->data + 1, answer->size - 1 },
					   &preview, &err),
			     &err))
		call_reply(call, &preview);
}

static void on_piece(uv_stream_t *pipe, ssize_t size, const uv_buf_t *piece)
{
	struct dry_run *run = (struct dry_run *)pipe;
	if (size >= 0) {
		buffer_add(&run->answer, piece->base, (size_t)size);
		return;
	}
	DL_DELETE(run->manager->dry_runs, run);
	if (child_finish(&run->child) && run->answer.size > 0)
		reply_with_answer(run->call, &run->answer);
	else
		call_fail(run->call, -EIO, "the process that held the dry run was killed");
	buffer_clear(&run->answer);
}

void dry_runs_tick(struct manager *manager)
{
	struct dry_run *run;
	DL_FOREACH(manager->dry_runs, run) {
		if (call_is_gone(run->call))
			kill(run->child.pid, SIGKILL);
		call_item(run->call, &(struct opaque){ 0 });
		call_flush(run->call);
	}
}

void handle_services_preview(struct manager *manager, struct call *call)
{
	struct dry_run *run;
	int count;
	DL_COUNT(manager->dry_runs, run, count);
	if (count >= MOST_DRY_RUNS) {
		call_fail(call, -EEXIST, "this manager is busy with %d other dry runs; try again", MOST_DRY_RUNS);
		return;
	}
	((struct services_put *)call->request)->client_version = call->caller_release.version;
	documents_seal(manager->identity.cluster_key, &((struct services_put *)call->request)->documents);
	run = NEW(struct dry_run);
	*run = (struct dry_run){ .manager = manager, .call = call };
	pid_t pid = child_fork(&run->child, manager->loop, "paddock-dry-run");
	if (pid == 0)
		write_preview(manager->state, call->request);
	if (pid < 0) {
		call_fail(call, -EIO, "the manager cannot start a process for the dry run: %s", strerror(-pid));
		free(run);
		return;
	}
	DL_APPEND(manager->dry_runs, run);
	child_read(&run->child, on_piece);
}

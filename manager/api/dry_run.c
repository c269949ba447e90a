#include "manager/api/dry_run.h"

#include <signal.h>
#include <unistd.h>

#include "manager/api/api.h"
#include "manager/api/child.h"
#include "manager/ca/secrets.h"
#include "manager/plan/preview.h"
#include "proto/base/clock.h"
#include "proto/base/files.h"

/* Each holds a copy of the state. */
enum { MOST_REHEARSALS = 2 };

struct rehearsing {
	struct child child;
	struct manager *manager;
	struct call *call;
	struct buffer answer; /* an enum status in one byte; then the packed preview, or the message */
	struct rehearsing *prev, *next;
};

__attribute__((noreturn)) static void rehearse(const struct state *state, const struct services_put *put)
{
	struct preview preview = { .index = state->index };
	struct buffer answer = { 0 };
	struct error err;
	int r = preview_deploy(state, put, clock_wall_ms(), &preview, &err);
	buffer_add(&answer, &(uint8_t){ (uint8_t)status_from_code(r) }, 1);
	if (r == 0)
		schema_pack(&preview_schema, &preview, &answer);
	else
		buffer_add_text(&answer, err.message);
	_exit(file_write_all(STDOUT_FILENO, answer.data, answer.size) < 0);
}

static void pass_on(struct call *call, struct buffer *answer)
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
	struct rehearsing *job = (struct rehearsing *)pipe;
	if (size >= 0) {
		buffer_add(&job->answer, piece->base, (size_t)size);
		return;
	}
	DL_DELETE(job->manager->rehearsals, job);
	if (child_finish(&job->child) && job->answer.size > 0)
		pass_on(job->call, &job->answer);
	else
		call_fail(job->call, -EIO, "the process that held the dry run was killed");
	buffer_clear(&job->answer);
}

void dry_runs_tick(struct manager *manager)
{
	struct rehearsing *job;
	DL_FOREACH(manager->rehearsals, job) {
		if (call_is_gone(job->call))
			kill(job->child.pid, SIGKILL);
		call_item(job->call, &(struct opaque){ 0 });
		call_flush(job->call);
	}
}

void handle_services_preview(struct manager *manager, struct call *call)
{
	struct rehearsing *job;
	int count;
	DL_COUNT(manager->rehearsals, job, count);
	if (count >= MOST_REHEARSALS) {
		call_fail(call, -EEXIST, "this manager is busy with %d other dry runs; try again", MOST_REHEARSALS);
		return;
	}
	((struct services_put *)call->request)->client_version = call->caller_release.version;
	documents_seal(manager->identity.cluster_key, &((struct services_put *)call->request)->documents);
	job = NEW(struct rehearsing);
	*job = (struct rehearsing){ .manager = manager, .call = call };
	pid_t pid = child_fork(&job->child, manager->loop, "paddock-dry-run");
	if (pid == 0)
		rehearse(manager->state, call->request);
	if (pid < 0) {
		call_fail(call, -EIO, "the manager cannot start a process for the dry run: %s", strerror(-pid));
		free(job);
		return;
	}
	DL_APPEND(manager->rehearsals, job);
	child_read(&job->child, on_piece);
}

/* `task cp`. The node's copier is at one end of a tar stream, and a child of ours at the other. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/archive/tree.h"
#include "proto/base/text.h"
#include "tools/ctl/calls/session.h"

const struct option_row copy_options[] = {
	{ "archive", NULL, "keep the files' owners and set-id bits", 'a' },
	{ "follow-link", NULL, "if the source is a symbolic link, copy what it points to", 'L' },
	{ 0 },
};

/* Our end of the stream. It is shared with the child, which leaves its result here. */
struct local_end {
	int code;
	struct error err;
};

/* Returns the path in TASK:PATH, or NULL for a local path. As in scp, a slash before the colon makes it local. */
static const char *path_in_task(const char *operand)
{
	size_t length = strcspn(operand, ":/");
	return length > 0 && operand[length] == ':' && operand[0] != '.' ? operand + length + 1 : NULL;
}

static int copy_here(const struct copy_request *request, const char *path, int stream, struct error *err)
{
	struct tree_place place = { AT_FDCWD, path };
	if (request->is_into_task)
		return tree_pack(place, request->follows_link, stream, err);
	AUTO_FREE char *name = tree_top_name(request->path);
	return tree_unpack(&(struct tree_unpacking){ place, name, request->keeps_owners, (uid_t)-1, (gid_t)-1 }, stream,
			   err);
}

/* Runs the session with a child at the other end of its stream. */
static int run_with_child(struct ctl *ctl, struct session *session, const char *path, struct local_end *local,
			  int *ret_status)
{
	const struct copy_request *request = session->start.copy;
	int ends[2], ending = 0, childs_end = request->is_into_task ? 1 : 0;
	pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
	if (child < 0)
		return error_errno(&ctl->err, "cannot fork");
	if (child == 0) {
		close(ends[!childs_end]);
		local->code = copy_here(request, path, ends[childs_end], &local->err);
		_exit(0);
	}
	close(ends[childs_end]);
	*(request->is_into_task ? &session->input : &session->output) = ends[!childs_end];
	int r = session_run(ctl, session, ret_status);
	close(ends[!childs_end]);
	if (waitpid(child, &ending, 0) < 0 || ending != 0)
		local->code = error_set(&local->err, -EIO, "the copy was interrupted");
	return r;
}

/* When one end fails, the other only sees its stream break, which it reports as -EPIPE. */
static int conclude(struct ctl *ctl, const struct local_end *local, int status, struct buffer *errors)
{
	if (local->code < 0 && (local->code != -EPIPE || status == 0))
		return error_set(&ctl->err, -EIO, "%s", local->err.message);
	if (status == 0 || errors->size == 0)
		return status == 0 ? 0
				   : error_set(&ctl->err, -EIO, "the copy ended with status %d on the node", status);
	buffer_truncate(errors, errors->size - 1);
	const char *last_line = strrchr(buffer_text(errors), '\n');
	return error_set(&ctl->err, -EIO, "%s", last_line ? last_line + 1 : buffer_text(errors));
}

static int run_copy(struct ctl *ctl, struct session *session, const char *path)
{
	struct local_end *local = mmap(NULL, sizeof(*local), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (local == MAP_FAILED)
		return error_errno(&ctl->err, "cannot allocate memory");
	AUTO_BUFFER struct buffer errors = { 0 };
	session->errors = &errors;
	int status = 0;
	int r = text_equal(path, "-") ? session_run(ctl, session, &status)
				      : run_with_child(ctl, session, path, local, &status);
	r = r ?: conclude(ctl, local, status, &errors);
	if (r == 0)
		fputs(buffer_text(&errors), stderr); /* the copier's warnings, which it has made printable */
	session->errors = NULL;
	munmap(local, sizeof(*local));
	return r;
}

int ctl_copy(struct ctl *ctl)
{
	const char *source = ctl->operands.items[0], *target = ctl->operands.items[1];
	bool is_into_task = path_in_task(target) != NULL;
	const char *remote = is_into_task ? target : source, *local = is_into_task ? source : target;
	const char *path = path_in_task(remote);
	if (!path || path_in_task(local))
		return error_set(
			&ctl->err, -EINVAL,
			"expected one TASK:PATH and one local path; write a local name with a colon as ./NAME");
	if (!*path || !*local)
		return error_set(&ctl->err, -EINVAL, "expected a path on each side");
	bool is_stream = text_equal(local, "-");
	struct stat status;
	if (is_stream && isatty(is_into_task ? STDIN_FILENO : STDOUT_FILENO))
		return error_set(&ctl->err, -EINVAL, "- stands for a tar stream, which cannot be a terminal");
	if (is_into_task && !is_stream && lstat(local, &status) < 0)
		return error_set(&ctl->err, -ENOENT, "cannot read %.300s: %s", local, strerror(errno));

	AUTO_FREE char *task = xstrndup(remote, (size_t)(path - 1 - remote));
	AUTO_FREE char *name = is_into_task && !is_stream ? tree_top_name(local) : NULL;
	struct copy_request request = { .path = (char *)path,
					.is_into_task = is_into_task,
					.name = name,
					.keeps_owners = option_given(&ctl->options, "archive"),
					.follows_link = option_given(&ctl->options, "follow-link") };
	struct session session;
	int r = session_prepare(ctl, &session);
	session.start.copy = &request;
	session.start.has_input = is_into_task;
	return r ?: session_start_in(ctl, &session, task) ?: run_copy(ctl, &session, local);
}

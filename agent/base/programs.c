#include "agent/base/programs.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define LARGEST_OUTPUT (16 * MIB)
enum { WATCH_EVERY_MS = 100 };

char *program_find(const char *name)
{
	AUTO(string_array_clear) string_array directories = { 0 };
	text_split(text_or(getenv("PATH"), ""), ":", &directories);
	text_split(DEFAULT_PATH, ":", &directories);
	ARRAY_EACH(directory, &directories) {
		AUTO_FREE char *path = xasprintf("%s/%s", *directory, name);
		if (path[0] == '/' && access(path, X_OK) == 0)
			return TAKE(path);
	}
	return NULL;
}

static int read_back(int fd, struct buffer *content, struct error *err)
{
	lseek(fd, 0, SEEK_SET);
	return file_read_fd(fd, "a program's output", LARGEST_OUTPUT, content, err);
}

/*
 * Makes an error of the program's standard error. That is its last line, or the first for nft, which prints the faulty
 * rule after the message. Go programs log `level=fatal msg="SENTENCE"`, of which we keep the sentence.
 */
static int report_failure(const char *name, int errors, struct error *err)
{
	AUTO_BUFFER struct buffer all = { 0 };
	AUTO_BUFFER struct buffer sentence = { 0 };
	AUTO(string_array_clear) string_array lines = { 0 };
	read_back(errors, &all, err);
	text_split(buffer_text(&all), "\n", &lines);
	if (lines.count == 0)
		return error_set(err, -EIO, "%s failed, and did not say why", name);
	const char *line = lines.items[text_equal(name, "nft") ? 0 : lines.count - 1], *quoted = strstr(line, "msg=\"");
	for (const char *at = quoted ? quoted + strlen("msg=\"") : ""; *at && *at != '"'; at++) {
		bool is_escape = at[0] == '\\' && at[1] != '\0';
		at += is_escape;
		buffer_add(&sentence, is_escape && strchr("nt", *at) ? " " : at, 1);
	}
	return error_set(err, -EIO, "%s", quoted ? buffer_text(&sentence) : line);
}

/* Returns 0 once the child has exited, or the watcher's result once it has been killed for that. */
static int watch_child(pid_t child, program_watcher *watch, void *data, struct error *err)
{
	AUTO_CLOSE int fd = watch ? pidfd_open(child, 0) : -1;
	int r = 0;
	while (r == 0 && fd >= 0 && TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, WATCH_EVERY_MS)) == 0)
		r = watch(data, err);
	if (r < 0)
		kill(child, SIGKILL);
	return r;
}

struct deadline {
	const char *program;
	uint64_t began_ms;
	int timeout_ms;
};

static int watch_deadline(void *data, struct error *err)
{
	const struct deadline *deadline = data;
	if (clock_monotonic_ms() - deadline->began_ms < (uint64_t)deadline->timeout_ms)
		return 0;
	return error_set(err, -ETIMEDOUT, "%s did not finish within %d s", deadline->program,
			 deadline->timeout_ms / 1000);
}

int program_run_within(int timeout_ms, const char *const *arguments, struct bytes input, struct buffer *output,
		       struct error *err)
{
	struct deadline deadline = { arguments[0], clock_monotonic_ms(), timeout_ms };
	return program_run_watched(timeout_ms >= 0 ? watch_deadline : NULL, &deadline, arguments, input, output, err);
}

int program_run_watched(program_watcher *watch, void *data, const char *const *arguments, struct bytes input,
			struct buffer *output, struct error *err)
{
	AUTO_FREE char *path = program_find(arguments[0]);
	if (!path)
		return error_set(err, -ENOENT, "%s is not installed", arguments[0]);
	AUTO_CLOSE int in = memfd_create("input", MFD_CLOEXEC);
	AUTO_CLOSE int out = memfd_create("output", MFD_CLOEXEC);
	AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
	bool is_ready = in >= 0 && out >= 0 && errors >= 0 && file_write_all(in, input.data, input.size) == 0;
	pid_t child = is_ready ? fork() : -1;
	if (child == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(in, STDIN_FILENO) >= 0 &&
		    dup2(out, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0)
			execv(path, (char *const *)arguments);
		_exit(127);
	}
	int verdict = child > 0 ? watch_child(child, watch, data, err) : 0;
	int status;
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return error_errno(err, "cannot run %s", path);
	if (verdict < 0)
		return verdict;
	if (status != 0)
		return report_failure(arguments[0], errors, err);
	return output ? read_back(out, output, err) : 0;
}

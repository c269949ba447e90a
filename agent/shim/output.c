#include "agent/shim/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STAMP_SIZE = 32, MOST_PUMPS_AT_THE_END = 1024 };

/* All zero at first, so that its pages cost nothing until the task writes. */
static struct {
	int fd; /* open once `number` is above 0 */
	unsigned number;
	size_t size;
	size_t pending;
	char batch[2 * LOG_LINE_SIZE];
} log_file;

static void open_next_file(void)
{
	char name[32];
	snprintf(name, sizeof(name), LOG_FILE_PREFIX "%u", log_file.number + 1);
	int fd = openat(SHIM_FD_DIRECTORY, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return;
	if (log_file.number > 0)
		close(log_file.fd);
	log_file.fd = fd;
	log_file.size = 0;
	if (++log_file.number > LOG_FILES_KEPT) {
		snprintf(name, sizeof(name), LOG_FILE_PREFIX "%u", log_file.number - LOG_FILES_KEPT);
		unlinkat(SHIM_FD_DIRECTORY, name, 0);
	}
}

/* Writes the pending lines. On a full disk, whole lines are dropped so that the task does not block. */
static void flush(void)
{
	size_t size = log_file.pending;
	log_file.pending = 0;
	if (size == 0)
		return;
	if (log_file.number == 0 || log_file.size + size > LOG_FILE_SIZE)
		open_next_file();
	if (log_file.number == 0 || log_file.size + size > LOG_FILE_SIZE)
		return;
	if (pwrite(log_file.fd, log_file.batch, size, (off_t)log_file.size) == (ssize_t)size)
		log_file.size += size;
	else if (ftruncate(log_file.fd, (off_t)log_file.size) < 0)
		log_file.size = LOG_FILE_SIZE;
}

static void add_line(const struct output *output, const char *text, size_t length)
{
	if (log_file.pending + STAMP_SIZE + length + 1 > sizeof(log_file.batch))
		flush();
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	char *at = log_file.batch + log_file.pending;
	at += snprintf(at, STAMP_SIZE, "%lld%09ld %c ", (long long)now.tv_sec, now.tv_nsec, output->letter);
	at = mempcpy(at, text, length);
	*at++ = '\n';
	log_file.pending = (size_t)(at - log_file.batch);
}

static void end_output(struct output *output)
{
	if (output->held > 0)
		add_line(output, output->line, output->held);
	flush();
	close(output->fd);
	output->fd = -1;
}

bool output_pump(struct output *output)
{
	ssize_t size = read(output->fd, output->line + output->held, sizeof(output->line) - output->held);
	if (size == 0 || (size < 0 && errno != EAGAIN))
		end_output(output);
	if (size <= 0 || output->is_discarded)
		return size > 0;
	const char *at = output->line, *end = at + output->held + size;
	for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1)
		add_line(output, at, (size_t)(newline - at));
	output->held = (size_t)(end - at);
	if (output->held == sizeof(output->line)) {
		add_line(output, at, output->held);
		output->held = 0;
	}
	memmove(output->line, at, output->held);
	flush();
	return true;
}

void output_finish(struct output *output)
{
	/* Limit the reads, since the pipe may have been passed to a process outside the task that keeps writing. */
	for (int pumps = 0; output->fd >= 0 && pumps < MOST_PUMPS_AT_THE_END && output_pump(output);)
		pumps++;
	if (output->fd >= 0)
		end_output(output);
}

#include "agent/isolate/proc_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "agent/base/clocks.h"
#include "proto/base/files.h"

/* Each reader that is left behind halves the wait for the next, so that many starved processes cost little more. */
enum { MOST_WAIT_MS = 500, MOST_HALVINGS = 6, STAT_SIZE = 1024 };

struct reader {
	struct process_id process;
	char *path; /* NULL for the root directory */
	size_t most;
	struct buffer content;
	int result; /* -errno, 0, or the root's descriptor */
	pthread_t thread;
};

/* Only the event loop's thread uses this. */
static ARRAY(struct reader *) left_behind;

static int read_start(const char *path, size_t most, struct buffer *ret)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	char piece[4096];
	for (ssize_t size; most > 0 && (size = TEMP_FAILURE_RETRY(read(fd, piece, MIN(most, sizeof(piece))))) != 0;) {
		if (size < 0)
			return -errno;
		buffer_add(ret, piece, (size_t)size);
		most -= (size_t)size;
	}
	return 0;
}

static void *run(void *data)
{
	struct reader *reader = data;
	if (reader->path)
		reader->result = read_start(reader->path, reader->most, &reader->content);
	else if ((reader->result = process_open_root(reader->process)) < 0)
		reader->result = -ENOENT;
	return NULL;
}

static void reader_free(struct reader *reader)
{
	buffer_clear(&reader->content);
	free(reader->path);
	free(reader);
}

/* Frees the readers that have returned, and tells whether one still waits for this process. */
static bool is_awaited(pid_t pid)
{
	bool found = false;
	for (size_t i = left_behind.count; i-- > 0;) {
		struct reader *reader = left_behind.items[i];
		if (pthread_tryjoin_np(reader->thread, NULL) != 0) {
			found |= reader->process.pid == pid;
			continue;
		}
		if (!reader->path && reader->result >= 0)
			close(reader->result);
		reader_free(reader);
		ARRAY_REMOVE(&left_behind, &left_behind.items[i]);
	}
	return found;
}

static bool returns_in_time(pthread_t thread)
{
	struct timespec until;
	clock_gettime(CLOCK_MONOTONIC, &until);
	uint64_t ns = (uint64_t)until.tv_nsec + (MOST_WAIT_MS * NS_PER_MS >> MIN(left_behind.count, MOST_HALVINGS));
	until = (struct timespec){ until.tv_sec + (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
	return pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &until) == 0;
}

/* Takes ownership of the reader's path. `ret` is NULL for the root directory, which has no content. */
static int read_in_thread(struct reader wanted, struct buffer *ret)
{
	struct reader *reader = xmemdup(&wanted, sizeof(wanted));
	if (is_awaited(wanted.process.pid) || pthread_create(&reader->thread, NULL, run, reader) != 0) {
		reader_free(reader);
		return -ETIMEDOUT;
	}
	if (!returns_in_time(reader->thread)) {
		ARRAY_PUSH(&left_behind, reader);
		return -ETIMEDOUT;
	}
	int result = reader->result;
	if (ret)
		buffer_add(ret, reader->content.data, reader->content.size);
	reader_free(reader);
	return result;
}

int proc_file_read(pid_t pid, const char *name, size_t most, struct buffer *ret)
{
	return read_in_thread((struct reader){ { pid }, xasprintf("/proc/%d/%s", pid, name), most }, ret);
}

int proc_stat_read(pid_t pid, struct buffer *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/stat", pid);
	struct process process;
	if (!process_read_status(pid, &process))
		return -ENOENT;
	/* Most processes are asleep, and so in no exec. That saves a thread for each. */
	return process.is_asleep ? read_start(path, STAT_SIZE, ret) : proc_file_read(pid, "stat", STAT_SIZE, ret);
}

int proc_process_read(pid_t pid, struct process *ret)
{
	AUTO_BUFFER struct buffer stat = { 0 };
	return proc_stat_read(pid, &stat) ?: process_parse(pid, buffer_text(&stat), ret) ? 0 : -ENOENT;
}

int proc_root_open(struct process_id id)
{
	return read_in_thread((struct reader){ id }, NULL);
}

#include "agent/observe/logs.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/shim/contract.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/messages/log_lines.h"

enum { CHUNK_SIZE = 128 * 1024 };
static_assert((int)LOG_LINE_SIZE == (int)LOG_PIECE_SIZE, "readers must know where a shim cuts a line");

struct position {
	uint32_t file;
	uint32_t offset;
};

static char *file_path(const char *directory, uint32_t number)
{
	return xasprintf("%s/" LOG_FILE_PREFIX "%u", directory, number);
}

/* Finds the numbers of the oldest and the newest log file. Both are 0 if there are none. */
static void find_files(const char *directory, uint32_t *ret_first, uint32_t *ret_last)
{
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(directory, &names);
	*ret_first = *ret_last = 0;
	ARRAY_EACH(name, &names) {
		uint32_t number;
		struct error ignored;
		if (count_parse(text_or(text_after(*name, LOG_FILE_PREFIX), ""), 1, UINT32_MAX, &number, &ignored) < 0)
			continue;
		*ret_first = *ret_first == 0 ? number : MIN(*ret_first, number);
		*ret_last = MAX(*ret_last, number);
	}
}

/* A line that is stored in pieces counts once, at its last piece. */
static struct position before_last_lines(const char *directory, uint32_t first, uint32_t last, uint32_t lines)
{
	uint64_t counted = 0;
	for (uint32_t number = last; number >= first; number--) {
		AUTO_FREE char *path = file_path(directory, number);
		AUTO_BUFFER struct buffer content = { 0 };
		struct error ignored;
		file_read(path, LOG_FILE_SIZE, &content, &ignored);
		uint8_t *end = content.size > 0 ? memrchr(content.data, '\n', content.size) : NULL;
		while (end) {
			uint8_t *before = memrchr(content.data, '\n', (size_t)(end - content.data));
			uint8_t *start = before ? before + 1 : content.data;
			struct log_line line;
			log_line_parse((struct bytes){ start, (size_t)(end + 1 - start) }, &line);
			if ((counted == 0 || line.text.size != LOG_PIECE_SIZE) && counted++ == lines)
				return (struct position){ number, (uint32_t)(end + 1 - content.data) };
			end = before;
		}
	}
	return (struct position){ first, 0 };
}

static uint64_t stamp_ms(const void *line)
{
	return strtoull(line, NULL, 10) / NS_PER_MS;
}

/* Searches from the newest file backwards, since most readers want recent lines. */
static struct position first_line_since(const char *directory, uint32_t first, uint32_t last, uint64_t since_ms)
{
	for (uint32_t number = last; number >= first; number--) {
		AUTO_FREE char *path = file_path(directory, number);
		AUTO_BUFFER struct buffer content = { 0 };
		struct error ignored;
		file_read(path, LOG_FILE_SIZE, &content, &ignored);
		if (content.size == 0 || stamp_ms(content.data) >= since_ms)
			continue;
		const uint8_t *at = content.data, *end = at + content.size, *newline;
		while ((newline = memchr(at, '\n', (size_t)(end - at))) && stamp_ms(at) < since_ms)
			at = newline + 1;
		return (struct position){ number, (uint32_t)(at - content.data) };
	}
	return (struct position){ first, 0 };
}

int log_read(const char *directory, const struct log_request *request, struct log_chunk *ret, struct error *err)
{
	uint32_t first, last;
	find_files(directory, &first, &last);
	if (last == 0)
		return 0;
	struct position at = { (uint32_t)(request->cursor >> 32), (uint32_t)request->cursor };
	if (request->from_tail)
		at = before_last_lines(directory, first, last, request->tail);
	if (request->cursor == 0 && request->since_ms != 0) {
		struct position since = first_line_since(directory, first, last, request->since_ms);
		if (since.file > at.file || (since.file == at.file && since.offset > at.offset))
			at = since;
	}
	if (at.file < first)
		at = (struct position){ first, 0 };

	AUTO_FREE char *path = file_path(directory, at.file);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno != ENOENT)
		return error_errno(err, "cannot read %s", path);
	ret->lines.data = xrealloc(NULL, CHUNK_SIZE);
	ssize_t size = fd < 0 ? 0 : pread(fd, ret->lines.data, CHUNK_SIZE, at.offset);
	if (size < 0)
		return error_errno(err, "cannot read %s", path);
	const uint8_t *newline = memrchr(ret->lines.data, '\n', (size_t)size);
	ret->lines.size = newline ? (size_t)(newline + 1 - ret->lines.data) : 0;
	at.offset += (uint32_t)ret->lines.size;
	bool filled = size == CHUNK_SIZE && newline;
	ret->more = filled || at.file < last;
	if (!filled && at.file < last)
		at = (struct position){ at.file + 1, 0 };
	ret->cursor = (uint64_t)at.file << 32 | at.offset;
	return 0;
}

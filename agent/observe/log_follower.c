#include "agent/observe/log_follower.h"

#include "agent/base/clocks.h"
#include "agent/launch/task_files.h"
#include "agent/observe/logs.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define CURSOR_FILE "forwarded"
#define FIRST_CURSOR (UINT64_C(1) << 32)
#define GAP_NOTICE "paddock: some lines are missing here, since the log filled before they could be sent"
/* A longer line goes out in parts, so that each fits in a UDP datagram. */
enum { LONGEST_MESSAGE = 3 * LOG_PIECE_SIZE };

struct log_follower {
	uv_fs_event_t watcher;
	const char *directory;
	bool has_news, has_ended;
	struct log_chunk chunk; /* its cursor is where the next one begins */
	size_t consumed;
	uint64_t saved_cursor;
	struct log_joiner joiner;
	struct log_line line;
	bool has_line, is_at_gap;
};

struct log_follower *log_follower_new(uv_loop_t *loop, const char *directory)
{
	struct log_follower *follower = NEW(struct log_follower);
	AUTO_FREE char *saved = file_read_trimmed_in(directory, CURSOR_FILE);
	uint64_t cursor = strtoull(text_or(saved, ""), NULL, 10) ?: FIRST_CURSOR;
	*follower = (struct log_follower){
		.directory = directory, .has_news = true, .chunk.cursor = cursor, .saved_cursor = cursor
	};
	uv_fs_event_init(loop, &follower->watcher);
	return follower;
}

void log_follower_free(struct log_follower *follower)
{
	schema_clear(&log_chunk_schema, &follower->chunk);
	log_joiner_clear(&follower->joiner);
	uv_close((uv_handle_t *)&follower->watcher, free_handle);
}

bool log_follower_has_news(const struct log_follower *follower)
{
	return follower->has_news;
}

void log_follower_end(struct log_follower *follower)
{
	follower->has_news |= !follower->has_ended;
	follower->has_ended = true;
}

/* Stops watching until the log is read, or a task that floods would wake the loop with each write. */
static void on_change(uv_fs_event_t *watcher, const char *name, int events, int status)
{
	((struct log_follower *)watcher)->has_news = true;
	uv_fs_event_stop(watcher);
}

/* A failure, as on a full disk, only means that a restarted agent sends some lines again. */
static void save_cursor(struct log_follower *follower)
{
	bool is_within_line = follower->joiner.held[0].size + follower->joiner.held[1].size > 0;
	if (follower->chunk.cursor == follower->saved_cursor || is_within_line)
		return;
	follower->saved_cursor = follower->chunk.cursor;
	AUTO_FREE char *text = xasprintf("%" PRIu64, follower->saved_cursor);
	struct error ignored;
	small_file_write_text(follower->directory, CURSOR_FILE, text, &ignored);
}

/* Returns false if there is nothing more for now. */
static bool read_chunk(struct log_follower *follower)
{
	save_cursor(follower);
	/* Watch before reading, so that no write is missed. If there can be no watch, the log is read at every pass. */
	bool is_watched = uv_is_active((uv_handle_t *)&follower->watcher) ||
			  uv_fs_event_start(&follower->watcher, on_change, follower->directory, 0) == 0;
	uint64_t cursor = follower->chunk.cursor;
	schema_clear(&log_chunk_schema, &follower->chunk);
	follower->consumed = 0;
	struct error ignored;
	if (log_read(follower->directory, &(struct log_request){ .cursor = cursor }, &follower->chunk, &ignored) < 0 ||
	    follower->chunk.cursor == 0)
		follower->chunk.cursor = cursor;
	/* A chunk ends in the file that it was asked of, or at the very start of the next, unless that file is gone. */
	follower->is_at_gap = follower->chunk.cursor > ((cursor >> 32) + 1) << 32;
	if (follower->chunk.lines.size > 0 || follower->chunk.more)
		return true;
	bytes_clear(&follower->chunk.lines);
	follower->has_news = !is_watched && !follower->has_ended;
	return false;
}

const struct log_line *log_follower_peek(struct log_follower *follower)
{
	struct log_line *line = &follower->line;
	while (!follower->has_line) {
		struct bytes lines = follower->chunk.lines;
		if (follower->consumed < lines.size) {
			follower->consumed += log_line_parse(
				(struct bytes){ lines.data + follower->consumed, lines.size - follower->consumed },
				line);
			follower->has_line = log_joiner_add(&follower->joiner, line, LONGEST_MESSAGE);
		} else if (!read_chunk(follower)) {
			if (!follower->has_ended || !log_joiner_flush(&follower->joiner, line))
				return NULL;
			follower->has_line = follower->has_news = true;
		} else if (follower->is_at_gap) {
			log_joiner_clear(&follower->joiner);
			*line = (struct log_line){ .wall_ns = clock_ns(CLOCK_REALTIME),
						   .is_stderr = true,
						   .text = { (uint8_t *)GAP_NOTICE, strlen(GAP_NOTICE) } };
			follower->has_line = true;
		}
	}
	return line;
}

void log_follower_advance(struct log_follower *follower)
{
	follower->has_line = follower->is_at_gap = false;
}

bool log_follower_is_at_gap(const struct log_follower *follower)
{
	return follower->is_at_gap;
}

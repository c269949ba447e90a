#include "proto/messages/log_merge.h"

#include "proto/base/table.h"
#include "proto/base/units.h"
#include "proto/messages/log_lines.h"

/* LINE_OVERHEAD is counted for each line, so that a page of short lines is no more work than one of long lines. */
enum { MOST_OUTSTANDING = 16, LINE_OVERHEAD = 64 };

/* One task's log. `position` is kept true after every line, so the lines that are held can be dropped at any time. */
struct source {
	struct log_position position;
	size_t order; /* among lines of the same time, the task that was added first goes first */

	/* The last chunk. Only its first lines may be held, while `chunk_size` counts them all. */
	struct log_chunk chunk;
	size_t chunk_size, consumed;
	uint64_t asked_cursor;  /* the cursor that it was asked for by, or 0 */
	uint64_t after_held_ns; /* the time of its first line that is not held */
	UT_hash_handle hh;
};

struct log_merge {
	uint32_t tail;
	bool from_tail, is_cut_short;
	uint64_t since_ms;
	struct source *sources;
	/* The sources with more to read and no chunk outstanding. One whose next time is unknown comes first. */
	ARRAY(struct source *) heap;
	unsigned outstanding;
	size_t page_size, page_used, held;
	struct log_page page;
};

static bool comes_before(const struct source *a, const struct source *b)
{
	return (COMPARE(a->position.next_ns, b->position.next_ns) ?: COMPARE(a->order, b->order)) < 0;
}

static void enqueue_if_unfinished(struct log_merge *merge, struct source *source)
{
	if (source->position.caught_up || source->position.ended)
		return;
	ARRAY_ADD(&merge->heap);
	struct source **heap = merge->heap.items;
	size_t at = merge->heap.count - 1;
	for (; at > 0 && comes_before(source, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = source;
}

static void dequeue_first(struct log_merge *merge)
{
	struct source **heap = merge->heap.items, *last = heap[--merge->heap.count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		child += child + 1 < merge->heap.count && comes_before(heap[child + 1], heap[child]);
		if (!comes_before(heap[child], last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
}

static bool add_source(struct log_merge *merge, const struct log_position *position)
{
	if (TABLE_FIND_ID(merge->sources, position->task))
		return false;
	struct source *source = NEW(struct source);
	*source = (struct source){ .position = *position, .order = HASH_COUNT(merge->sources) };
	TABLE_ADD_ID(merge->sources, position.task, source);
	enqueue_if_unfinished(merge, source);
	return true;
}

struct log_merge *log_merge_new(const struct log_page_request *request, size_t page_size)
{
	struct log_merge *merge = NEW(struct log_merge);
	*merge = (struct log_merge){ .tail = request->tail,
				     .from_tail = request->from_tail,
				     .since_ms = request->since_ms,
				     .page_size = page_size,
				     .page.bookmark.index = request->bookmark.index };
	ARRAY_EACH(position, &request->bookmark.positions)
		add_source(merge, position);
	return merge;
}

bool log_merge_add_task(struct log_merge *merge, uint64_t task)
{
	return add_source(merge, &(struct log_position){ .task = task, .from_tail = merge->from_tail });
}

static uint32_t file_of(uint64_t cursor)
{
	return (uint32_t)(cursor >> 32);
}

static uint32_t offset_of(uint64_t cursor)
{
	return (uint32_t)cursor;
}

static uint64_t cursor_at(uint32_t file, uint32_t offset)
{
	return (uint64_t)file << 32 | offset;
}

/* The time as `next_ns` has it, where 0 would mean unknown. */
static uint64_t known_time(const uint8_t *line)
{
	uint64_t wall_ns = 0;
	for (; *line >= '0' && *line <= '9'; line++)
		wall_ns = wall_ns * 10 + (uint64_t)(*line - '0');
	return wall_ns ?: 1;
}

static bool holds_line(const struct source *source)
{
	return source->consumed < source->chunk.lines.size;
}

/* Points the position at the first unread line of the chunk. A chunk says only where it ends, so this counts back. */
static void update_position(struct source *source)
{
	struct log_position *position = &source->position;
	const struct log_chunk *chunk = &source->chunk;
	uint32_t unread = (uint32_t)(source->chunk_size - source->consumed);
	*position = (struct log_position){ .task = position->task, .was_missed = position->was_missed };
	if (unread <= offset_of(chunk->cursor)) {
		position->cursor = chunk->cursor - unread;
	} else if (source->asked_cursor != 0 && file_of(source->asked_cursor) + 1 == file_of(chunk->cursor)) {
		position->cursor = source->asked_cursor + source->consumed;
	} else {
		/* The chunk ended a file whose size we do not know, and began at a place that the agent chose. */
		position->cursor = cursor_at(file_of(chunk->cursor) - 1, 0);
		position->before_end = unread;
	}
	if (unread > 0)
		position->next_ns =
			holds_line(source) ? known_time(chunk->lines.data + source->consumed) : source->after_held_ns;
	position->caught_up = unread == 0 && !chunk->more;
	position->ended = position->caught_up && chunk->ended;
}

static void merge_line(struct log_merge *merge, struct source *source)
{
	struct bytes lines = source->chunk.lines;
	struct log_line line;
	source->consumed +=
		log_line_parse((struct bytes){ lines.data + source->consumed, lines.size - source->consumed }, &line);
	merge->page_used += line.text.size + LINE_OVERHEAD;
	if (line.wall_ns / NS_PER_MS >= merge->since_ms) {
		line.task = source->position.task;
		line.text = bytes_copy(line.text);
		ARRAY_PUSH(&merge->page.lines, line);
	}
	update_position(source);
	if (!holds_line(source)) {
		merge->held -= source->chunk.lines.size;
		bytes_clear(&source->chunk.lines);
	}
}

bool log_merge_next(struct log_merge *merge, struct log_request *ret)
{
	while (merge->heap.count > 0 && merge->page_used < merge->page_size) {
		struct source *first = merge->heap.items[0];
		if (!holds_line(first)) {
			if (merge->is_cut_short || merge->outstanding >= MOST_OUTSTANDING)
				return false;
			dequeue_first(merge);
			merge->outstanding++;
			*ret = (struct log_request){ .task = first->position.task,
						     .cursor = first->position.cursor,
						     .from_tail = first->position.from_tail,
						     .tail = merge->tail,
						     .since_ms = merge->since_ms };
			return true;
		}
		/* A chunk that is on its way may begin with an older line. */
		if (merge->outstanding > 0)
			return false;
		dequeue_first(merge);
		merge_line(merge, first);
		enqueue_if_unfinished(merge, first);
	}
	return false;
}

/* Reads through a file to learn its size, and then turns `before_end` into a cursor. */
static void seek_from_end(struct log_position *position, const struct log_chunk *chunk)
{
	uint32_t file = file_of(position->cursor), end = offset_of(position->cursor) + (uint32_t)chunk->lines.size;
	if (file_of(chunk->cursor) == file && chunk->more) {
		position->cursor = chunk->cursor;
		return;
	}
	position->cursor = cursor_at(file, end - MIN(end, position->before_end));
	position->before_end = 0;
}

/* The size of the whole lines within the first `most` bytes. */
static size_t whole_lines(struct bytes lines, size_t most)
{
	const uint8_t *last = lines.size > 0 ? memrchr(lines.data, '\n', MIN(most, lines.size)) : NULL;
	return last ? (size_t)(last + 1 - lines.data) : 0;
}

/* Once a page's worth is held, each log keeps only an equal share, and the rest is fetched again when it is due. */
static void hold_chunk(struct log_merge *merge, struct source *source, const struct log_chunk *chunk)
{
	size_t size = whole_lines(chunk->lines, SIZE_MAX), kept = size;
	if (merge->held + size > merge->page_size)
		kept = whole_lines(chunk->lines, merge->page_size / MAX(HASH_COUNT(merge->sources), 1u));
	/* A log whose next time was known has been fetched because it is due, so it needs a line whatever its share. */
	if (kept == 0 && size > 0 && source->position.next_ns != 0)
		kept = (size_t)((const uint8_t *)memchr(chunk->lines.data, '\n', size) + 1 - chunk->lines.data);
	source->chunk = *chunk;
	source->chunk.lines = bytes_copy((struct bytes){ chunk->lines.data, kept });
	source->chunk_size = size;
	source->consumed = 0;
	source->asked_cursor = source->position.cursor;
	source->after_held_ns = kept < size ? known_time(chunk->lines.data + kept) : 0;
	merge->held += kept;
	update_position(source);
}

static struct source *answered_source(struct log_merge *merge, uint64_t task)
{
	struct source *source = TABLE_FIND_ID(merge->sources, task);
	assert(source && merge->outstanding > 0);
	merge->outstanding--;
	bytes_clear(&source->chunk.lines);
	return source;
}

void log_merge_take(struct log_merge *merge, uint64_t task, const struct log_chunk *chunk)
{
	struct source *source = answered_source(merge, task);
	if (source->position.before_end > 0)
		seek_from_end(&source->position, chunk);
	else
		hold_chunk(merge, source, chunk);
	enqueue_if_unfinished(merge, source);
}

void log_merge_miss(struct log_merge *merge, uint64_t task, const char *reason)
{
	struct log_position *position = &answered_source(merge, task)->position;
	if (!position->was_missed) {
		*ARRAY_ADD(&merge->page.misses) = (struct log_miss){ task, xstrdup(reason) };
		merge->page_used += strlen(reason) + LINE_OVERHEAD;
	}
	position->was_missed = position->caught_up = true;
}

void log_merge_cut_short(struct log_merge *merge)
{
	merge->is_cut_short = true;
}

void log_merge_finish(struct log_merge *merge, struct log_page *ret)
{
	assert(merge->outstanding == 0);
	*ret = merge->page;
	ret->bookmark.in_round = merge->heap.count > 0;
	TABLE_EACH(source, merge->sources) {
		source->position.caught_up &= ret->bookmark.in_round;
		ARRAY_PUSH(&ret->bookmark.positions, source->position);
		bytes_clear(&source->chunk.lines);
	}
	TABLE_FREE(merge->sources);
	array_clear(&merge->heap);
	free(merge);
}

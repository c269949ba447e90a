#include "proto/messages/log_lines.h"

size_t log_line_parse(struct bytes lines, struct log_line *ret)
{
	uint8_t *at = lines.data, *end = memchr(lines.data, '\n', lines.size);
	assert(end);
	*ret = (struct log_line){ 0 };
	for (; *at >= '0' && *at <= '9'; at++)
		ret->wall_ns = ret->wall_ns * 10 + (uint64_t)(*at - '0');
	ret->is_stderr = end - at >= 3 && at[1] == 'e';
	at += MIN(end - at, 3);
	ret->text = (struct bytes){ at, (size_t)(end - at) };
	return (size_t)(end + 1 - lines.data);
}

/* How many bytes at the end of the text are the start of a UTF-8 character that is not complete. */
static size_t unfinished_character(const struct buffer *text)
{
	for (size_t count = 1; count <= MIN(text->size, 3u); count++) {
		uint8_t byte = text->data[text->size - count];
		if ((byte & 0xc0) != 0x80)
			return count < (byte >= 0xf0 ? 4u : byte >= 0xe0 ? 3u : byte >= 0xc0 ? 2u : 1u) ? count : 0;
	}
	return 0;
}

/* Gives out what is held of one stream, except for its last `kept` bytes. */
static void give_out(struct log_joiner *joiner, bool stream, size_t kept, struct log_line *ret)
{
	struct buffer *joined = &joiner->joined;
	*joined = joiner->held[stream];
	joiner->held[stream] = (struct buffer){ 0 };
	if (kept > 0)
		buffer_add(&joiner->held[stream], joined->data + joined->size - kept, kept);
	*ret = joiner->first[stream];
	ret->text = (struct bytes){ joined->data, joined->size - kept };
}

bool log_joiner_add(struct log_joiner *joiner, struct log_line *line, size_t most)
{
	buffer_clear(&joiner->joined);
	struct buffer *held = &joiner->held[line->is_stderr];
	bool goes_on = line->text.size == LOG_PIECE_SIZE;
	if (held->size == 0 && !goes_on)
		return true;
	if (held->size == 0)
		joiner->first[line->is_stderr] = (struct log_line){ line->task, line->wall_ns, line->is_stderr };
	if (line->text.size > 0)
		buffer_add(held, line->text.data, line->text.size);
	if (goes_on && held->size < most)
		return false;
	give_out(joiner, line->is_stderr, goes_on ? unfinished_character(held) : 0, line);
	return true;
}

bool log_joiner_flush(struct log_joiner *joiner, struct log_line *ret)
{
	buffer_clear(&joiner->joined);
	bool stream = joiner->held[0].size == 0;
	if (joiner->held[stream].size == 0)
		return false;
	give_out(joiner, stream, 0, ret);
	return true;
}

void log_joiner_clear(struct log_joiner *joiner)
{
	buffer_clear(&joiner->held[0]);
	buffer_clear(&joiner->held[1]);
	buffer_clear(&joiner->joined);
}

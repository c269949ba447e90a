/* Reads the lines of a log, and joins those that a shim had to store in pieces. */
#pragma once

#include "proto/messages/logs.h"

/* A stored line with exactly this much text goes on in the next line of its stream. That holds for every release. */
enum { LOG_PIECE_SIZE = 16384 };

/* Parses the first line of `lines`, which must have a newline, and returns its size. The text points into `lines`. */
size_t log_line_parse(struct bytes lines, struct log_line *ret);

/* Joins the pieces of one task's lines. Zeroed, it is ready for use. */
struct log_joiner {
	struct buffer held[2]; /* for each stream, the start of a line */
	struct log_line first[2];
	struct buffer joined;
};

/*
 * Takes the next stored line. If that completes a line, it puts the whole one in its place and returns true. So it does
 * once it holds `most` bytes, with a cut between two characters. The text lasts until the next call.
 */
bool log_joiner_add(struct log_joiner *joiner, struct log_line *line, size_t most);
/* Gives out a line that was never completed. Returns false if there is none left. */
bool log_joiner_flush(struct log_joiner *joiner, struct log_line *ret);
void log_joiner_clear(struct log_joiner *joiner);

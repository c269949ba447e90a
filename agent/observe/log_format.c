#include "agent/observe/log_format.h"

#include <endian.h>
#include <time.h>

#include "agent/base/clocks.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

/* RFC 5424 wants an enterprise number in the name of structured data. This is the one that RFC 5612 leaves to anyone.
 */
#define STRUCTURED_DATA_ID "paddock@32473"

/* Severities as in Docker: errors for standard error, and information for standard output. */
enum { SEVERITY_ERROR = 3, SEVERITY_INFO = 6, LONGEST_APP_NAME = 48, LONGEST_WORD = 255 };

static int severity_of(const struct log_line *line)
{
	return line->is_stderr ? SEVERITY_ERROR : SEVERITY_INFO;
}

/* Uses the journal's form with a length, in which no byte of the value can begin another field. */
static void add_journal_field(struct buffer *out, const char *name, const void *value, size_t size)
{
	uint64_t length = htole64(size);
	buffer_printf(out, "%s\n", name);
	buffer_add(out, &length, sizeof(length));
	buffer_add(out, value ?: "", size);
	buffer_add_text(out, "\n");
}

static void format_for_journal(const struct log_origin *origin, const struct log_line *line, struct buffer *out)
{
	const char *tag = text_is_empty(origin->tag) ? origin->service : origin->tag;
	buffer_printf(out, "PRIORITY=%d\nPADDOCK_SERVICE=%s\nPADDOCK_TASK=%s\nPADDOCK_NODE=%s\n", severity_of(line),
		      origin->service, id_text(origin->task).text, origin->node);
	if (origin->slot != 0)
		buffer_printf(out, "PADDOCK_SLOT=%u\n", origin->slot);
	buffer_printf(out, "SYSLOG_PID=%d\nSYSLOG_TIMESTAMP=%s\n", origin->pid,
		      time_text(line->wall_ns / NS_PER_MS).text);
	add_journal_field(out, "SYSLOG_IDENTIFIER", tag, strlen(tag));
	add_journal_field(out, "MESSAGE", line->text.data, line->text.size);
}

/* Adds a word of a syslog header, in which a blank or a control code would shift the fields after it. */
static void add_word(struct buffer *out, const char *word, size_t longest)
{
	for (size_t i = 0; word[i] && i < longest; i++)
		buffer_add(out, word[i] > ' ' && word[i] <= '~' ? &word[i] : "_", 1);
	buffer_add_text(out, *word ? "" : "-");
}

/* The names of services and nodes are plain, so they need no escapes in structured data. */
static void add_rfc5424_header(const struct log_origin *origin, const struct log_line *line, struct buffer *out)
{
	struct short_text time = time_text(line->wall_ns / NS_PER_MS), task = id_text(origin->task);
	buffer_printf(out, "1 %.*s%03uZ ", (int)strlen(time.text) - 1, time.text,
		      (unsigned)(line->wall_ns % NS_PER_MS / 1000));
	buffer_printf(out, "%s ", origin->node);
	add_word(out, text_is_empty(origin->tag) ? origin->service : origin->tag, LONGEST_APP_NAME);
	buffer_printf(out, " %d - [" STRUCTURED_DATA_ID " service=\"%s\" task=\"%s\" node=\"%s\"", origin->pid,
		      origin->service, task.text, origin->node);
	if (origin->slot != 0)
		buffer_printf(out, " slot=\"%u\"", origin->slot);
	buffer_add_text(out, "] ");
}

/* The older format has no fields, so its tag names the task. */
static void add_rfc3164_header(const struct log_origin *origin, const struct log_line *line, struct buffer *out)
{
	struct tm local;
	char time[32];
	strftime(time, sizeof(time), "%b %e %H:%M:%S",
		 localtime_r(&(time_t){ (time_t)(line->wall_ns / NS_PER_SECOND) }, &local));
	buffer_printf(out, "%s ", time);
	if (!origin->is_for_this_host)
		buffer_printf(out, "%s ", origin->node);
	if (!text_is_empty(origin->tag))
		add_word(out, origin->tag, LONGEST_WORD);
	else if (origin->slot != 0)
		buffer_printf(out, "%s.%u.%s", origin->service, origin->slot, id_text(origin->task).text);
	else
		buffer_printf(out, "%s.%s.%s", origin->service, origin->node, id_text(origin->task).text);
	buffer_printf(out, "[%d]: ", origin->pid);
}

void log_format(const struct log_origin *origin, const struct log_line *line, struct buffer *out)
{
	if (origin->driver == LOG_DRIVER_JOURNALD) {
		format_for_journal(origin, line, out);
		return;
	}
	buffer_printf(out, "<%d>", origin->facility * 8 + severity_of(line));
	(origin->format == SYSLOG_RFC3164 ? add_rfc3164_header : add_rfc5424_header)(origin, line, out);
	size_t start = out->size;
	buffer_add(out, (const char *)line->text.data ?: "", line->text.size);
	/* Some receivers end a message at a NUL, which would let a task forge the header of the next. */
	for (size_t i = start; i < out->size; i++)
		out->data[i] = out->data[i] ?: ' ';
}

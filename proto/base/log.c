#include "proto/base/log.h"

#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/base/clock.h"
#include "proto/base/text.h"

static const char *const level_names[] = { "debug", "info", "warning", "error" };

static char log_name[80];
static enum log_level least_level = LOG_LEVEL_INFO;
static bool is_json;

void log_set_name(const char *name)
{
	snprintf(log_name, sizeof(log_name), "%s", name);
	text_mend_utf8(log_name);
}

bool log_set_level(const char *name)
{
	for (enum log_level level = 0; level < COUNT_OF(level_names); level++) {
		if (text_equal(name, level_names[level])) {
			least_level = level;
			return true;
		}
	}
	return false;
}

bool log_set_format(const char *name)
{
	is_json = text_equal(name, "json");
	return is_json || text_equal(name, "text");
}

bool log_is_json(void)
{
	return is_json;
}

void log_silence(void)
{
	least_level = LOG_LEVEL_ERROR;
}

/* Formats a message as one line of valid UTF-8, whatever bytes the arguments hold. */
PRINTF_LIKE(1, 0) static char *printable_message(const char *format, va_list arguments)
{
	char raw[2048];
	vsnprintf(raw, sizeof(raw), format, arguments);
	struct buffer message = { 0 };
	text_add_printable(&message, raw, strlen(raw));
	return buffer_take_text(&message);
}

static char *json_record(const char *time, enum log_level level, const char *message)
{
	json_auto_t *record = must_have(json_pack("{s:s, s:s, s:s, s:s}", "time", time, "level", level_names[level],
						  "name", log_name, "message", message));
	return must_have(json_dumps(record, JSON_COMPACT));
}

/* Writes the line with one call, since several daemons may share a standard error. */
static void write_record(enum log_level level, const char *message)
{
	struct short_text time = time_text(clock_wall_ms());
	AUTO_FREE char *record = is_json ? json_record(time.text, level, message)
					 : xasprintf("%s %s %s: %s", time.text, log_name, level_names[level], message);
	AUTO_FREE char *line = xasprintf("%s\n", record);
	fputs(line, stderr);
}

void log_line(enum log_level level, const char *format, ...)
{
	if (level < least_level)
		return;
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *message = printable_message(format, arguments);
	va_end(arguments);
	write_record(level, message);
}

void log_fatal(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *message = printable_message(format, arguments);
	va_end(arguments);
	write_record(LOG_LEVEL_ERROR, message);
	free(message);
	exit(1);
}

void log_complain(const char *format, ...)
{
	fflush(stdout);
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *message = printable_message(format, arguments);
	va_end(arguments);
	if (is_json)
		write_record(LOG_LEVEL_ERROR, message);
	else
		fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

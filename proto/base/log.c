#include "proto/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/base/clock.h"
#include "proto/base/text.h"

static char log_name[80];
static bool silenced;

void log_set_name(const char *name)
{
	snprintf(log_name, sizeof(log_name), "%s", name);
}

void log_silence(void)
{
	silenced = true;
}

PRINTF_LIKE(2, 0) static void finish_line(struct buffer *line, const char *format, va_list arguments)
{
	char message[2048];
	vsnprintf(message, sizeof(message), format, arguments);
	text_add_printable(line, message, strlen(message));
	buffer_add_text(line, "\n");
	fputs(buffer_text(line), stderr);
}

PRINTF_LIKE(2, 0) static void write_stamped(const char *level, const char *format, va_list arguments)
{
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_printf(&line, "%s %s %s: ", time_text(clock_wall_ms()).text, log_name, level);
	finish_line(&line, format, arguments);
}

void log_line(const char *level, const char *format, ...)
{
	if (silenced)
		return;
	va_list arguments;
	va_start(arguments, format);
	write_stamped(level, format, arguments);
	va_end(arguments);
}

void log_fatal(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	write_stamped("error", format, arguments);
	va_end(arguments);
	exit(1);
}

void log_complain(const char *format, ...)
{
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_printf(&line, "%s: ", program_invocation_short_name);
	fflush(stdout);
	va_list arguments;
	va_start(arguments, format);
	finish_line(&line, format, arguments);
	va_end(arguments);
}

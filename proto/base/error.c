#include "proto/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "proto/base/text.h"

PRINTF_LIKE(2, 0) static void compose(struct error *err, const char *format, va_list arguments, const char *cause)
{
	/* The arguments may point into `err`. */
	struct error composed;
	vsnprintf(composed.message, sizeof(composed.message), format, arguments);
	size_t length = strlen(composed.message);
	if (*cause)
		snprintf(composed.message + length, sizeof(composed.message) - length, ": %.700s", cause);
	text_mend_utf8(composed.message);
	*err = composed;
}

void error_format(struct error *err, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	compose(err, format, arguments, "");
	va_end(arguments);
}

void error_format_prefix(struct error *err, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	compose(err, format, arguments, err->message);
	va_end(arguments);
}

void error_format_errno(struct error *err, int number, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	compose(err, format, arguments, strerror(number));
	va_end(arguments);
}

static const int codes[] = {
	[STATUS_OK] = 0,
	[STATUS_FAILED] = -EIO,
	[STATUS_INVALID] = -EINVAL,
	[STATUS_NOT_FOUND] = -ENOENT,
	[STATUS_CONFLICT] = -EEXIST,
	[STATUS_UNAVAILABLE] = -EAGAIN,
	[STATUS_DENIED] = -EACCES,
	[STATUS_REMOVED] = -EIDRM,
	[STATUS_UNSUPPORTED] = -EPROTONOSUPPORT,
};

uint32_t status_from_code(int code)
{
	for (uint32_t status = 0; status < COUNT_OF(codes); status++)
		if (codes[status] == code)
			return status;
	return STATUS_FAILED;
}

int status_to_code(uint32_t status)
{
	return status < COUNT_OF(codes) ? codes[status] : -EIO;
}

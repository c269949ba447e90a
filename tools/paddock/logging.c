#include "tools/paddock/logging.h"

#include "proto/base/log.h"
#include "proto/base/text.h"

void logging_preset_format(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *format =
			text_equal(argv[i - 1], "--log-format") ? argv[i] : text_after(argv[i], "--log-format=");
		if (format)
			log_set_format(format);
	}
}

int logging_configure(const struct options *options, struct error *err)
{
	const char *format = option_value(options, "log-format"), *level = option_value(options, "log-level");
	if (!log_set_format(format ?: "text"))
		return error_set(err, -EINVAL, "--log-format: expected text or json, not \"%.80s\"", format);
	if (level && !log_set_level(level))
		return error_set(err, -EINVAL, "--log-level: expected debug, info, warning or error, not \"%.80s\"",
				 level);
	return 0;
}

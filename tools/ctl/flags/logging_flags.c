#include "tools/ctl/flags/logging_flags.h"

#include "proto/base/log.h"
#include "proto/base/text.h"

/* Another driver begins without options, since those of one do not suit another. */
static int set_driver(const char *name, struct service_spec *spec, struct error *err)
{
	int driver = 0;
	if (*name && enum_parse(log_driver_names, name, &driver, err) < 0)
		return error_prefix(err, -EINVAL, "--log-driver");
	if (spec->logging && spec->logging->driver != driver)
		schema_free(&logging_schema, TAKE(spec->logging));
	if (!spec->logging && driver != 0) {
		spec->logging = NEW(struct logging);
		spec->logging->driver = driver;
	}
	return 0;
}

static int set_option(const char *text, struct logging *logging, struct error *err)
{
	const char *equals = strchr(text, '=');
	if (!equals)
		return error_set(err, -EINVAL, "--log-opt: expected KEY=VALUE, not \"%.80s\"", text);
	AUTO_FREE char *key = xstrndup(text, (size_t)(equals - text));
	if (logging && !equals[1] && labels_remove(&logging->options, key))
		return 0;
	if (!logging && (text_after(key, "syslog-") || text_equal(key, LOG_TAG)))
		return error_set(err, -EINVAL, "--log-opt %.80s needs a --log-driver", key);
	int r = logging_option_check(logging ? logging->driver : 0, key, equals + 1, err);
	if (r == -ENOTSUP && !text_equal(key, SYSLOG_ADDRESS))
		log_complain("warning: --log-opt %.80s is ignored: %s", key, err->message);
	else if (r < 0)
		return error_prefix(err, -EINVAL, "--log-opt %.80s", key);
	else if (logging)
		labels_set(&logging->options, key, equals + 1);
	return 0;
}

int logging_flags_apply(const struct options *options, struct service_spec *spec, struct error *err)
{
	const char *driver = option_value(options, "log-driver");
	if (driver && set_driver(driver, spec, err) < 0)
		return -EINVAL;
	ARRAY_EACH(use, &options->used)
		if (text_equal(use->row->name, "log-opt") && set_option(use->value, spec->logging, err) < 0)
			return -EINVAL;
	return 0;
}

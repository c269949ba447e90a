#include "proto/model/logging.h"

#include "proto/base/text.h"

#define SYSLOG_PORT "514"
enum { LONGEST_SOCKET_PATH = 107, LONGEST_TAG = 200, SHORT_ID_LENGTH = 12 };

const struct enum_name log_driver_names[] = {
	{ LOG_DRIVER_LOCAL, "local", .since = CLUSTER_1_1 },
	{ LOG_DRIVER_JSON_FILE, "json-file", .since = CLUSTER_1_1 },
	{ LOG_DRIVER_NONE, "none", .since = CLUSTER_1_1 },
	{ LOG_DRIVER_JOURNALD, "journald", .since = CLUSTER_1_1 },
	{ LOG_DRIVER_SYSLOG, "syslog", .since = CLUSTER_1_1 },
	{ 0 },
};
const struct enum_name syslog_format_names[] = {
	{ SYSLOG_RFC5424, "rfc5424" }, { SYSLOG_RFC5424_MICRO, "rfc5424micro" }, { SYSLOG_RFC3164, "rfc3164" }, { 0 }
};
const struct enum_name syslog_facility_names[] = {
	{ 0, "kern" },    { 1, "user" },      { 2, "mail" },
	{ 3, "daemon" },  { 4, "auth" },      { 5, "syslog" },
	{ 6, "lpr" },     { 7, "news" },      { 8, "uucp" },
	{ 9, "cron" },    { 10, "authpriv" }, { 11, "ftp" },
	{ 16, "local0" }, { 17, "local1" },   { 18, "local2" },
	{ 19, "local3" }, { 20, "local4" },   { 21, "local5" },
	{ 22, "local6" }, { 23, "local7" },   { 0 },
};

static int check_logging(const void *object, struct flaw *flaw)
{
	const struct logging *logging = object;
	struct error err;
	if (!enum_row(log_driver_names, logging->driver))
		return flaw_in(flaw, "driver", "expected a driver");
	if (labels_check(&logging->options, &err) < 0)
		return flaw_in(flaw, "options", "%s", err.message);
	ARRAY_EACH(option, &logging->options)
		if (logging_option_check(logging->driver, option->key, option->value, &err) < 0)
			return flaw_in(flaw, "options", "%.80s: %s", option->key, err.message);
	return 0;
}

static const struct field logging_fields[] = {
	FIELD(logging, 1, driver, KIND_ENUM, .names = log_driver_names, .since = CLUSTER_1_1),
	FIELD(logging, 2, options, KIND_STRUCT, .array = true, .schema = &label_schema, .since = CLUSTER_1_1),
};
const struct schema logging_schema = SCHEMA(logging, logging_fields, .check = check_logging);

static int parse_remote(const char *text, struct address *ret, struct error *err)
{
	bool has_port = strchr(text[0] == '[' ? strchrnul(text, ']') : text, ':');
	AUTO_FREE char *whole = xasprintf("%s%s", text, has_port ? "" : ":" SYSLOG_PORT);
	if (address_parse(whole, ret, err) < 0)
		return error_set(err, -EINVAL, "expected HOST[:PORT] with a port from 1 to 65535, not \"%.80s\"", text);
	return 0;
}

int log_address_parse(const char *text, struct log_address *ret, struct error *err)
{
	static const char *const schemes[] = { [LOG_OVER_UDP] = "udp://",
					       [LOG_OVER_TCP] = "tcp://",
					       [LOG_OVER_UNIX] = "unix://",
					       [LOG_OVER_UNIXGRAM] = "unixgram://" };
	for (size_t transport = 0; transport < COUNT_OF(schemes); transport++) {
		const char *rest = text_after(text, schemes[transport]);
		if (!rest)
			continue;
		*ret = (struct log_address){ transport };
		if (transport < LOG_OVER_UNIX)
			return parse_remote(rest, &ret->remote, err);
		ret->path = rest;
		if (rest[0] != '/' || strlen(rest) > LONGEST_SOCKET_PATH)
			return error_set(err, -EINVAL, "expected an absolute path of up to %d bytes, not \"%.130s\"",
					 LONGEST_SOCKET_PATH, rest);
		return 0;
	}
	if (text_after(text, "tcp+tls://"))
		return error_set(err, -ENOTSUP, "syslog over TLS is not supported");
	return error_set(err, -EINVAL,
			 "expected udp://HOST[:PORT], tcp://HOST[:PORT], unix://PATH or unixgram://PATH, not \"%.80s\"",
			 text);
}

static bool add_placeholder(struct buffer *out, const char *name, const struct log_tag_values *values)
{
	if (text_equal(name, ".ID")) {
		buffer_printf(out, "%.*s", SHORT_ID_LENGTH, values->id);
		return true;
	}
	const char *value = text_equal(name, ".Name")         ? values->name
			    : text_equal(name, ".FullID")     ? values->id
			    : text_equal(name, ".ImageName")  ? values->image
			    : text_equal(name, ".DaemonName") ? "paddock"
							      : NULL;
	buffer_add_text(out, text_or(value, ""));
	return value != NULL;
}

char *log_tag_expand(const char *tag, const struct log_tag_values *values)
{
	AUTO_BUFFER struct buffer out = { 0 };
	for (const char *open, *close; (open = strstr(tag, "{{")); tag = close + 2) {
		close = strstr(open, "}}");
		if (!close)
			return NULL;
		buffer_add(&out, tag, (size_t)(open - tag));
		AUTO_FREE char *name = text_trimmed(open + 2, (size_t)(close - open - 2));
		if (!add_placeholder(&out, name, values))
			return NULL;
	}
	buffer_add_text(&out, tag);
	return buffer_take_text(&out);
}

static int check_tag(const char *tag, struct error *err)
{
	AUTO_FREE char *expanded = log_tag_expand(tag, &(struct log_tag_values){ "", "", "" });
	if (expanded && strlen(tag) <= LONGEST_TAG)
		return 0;
	return error_set(err, -ENOTSUP,
			 "a tag has up to %d bytes, and no placeholders but {{.Name}}, {{.ID}}, {{.FullID}}, "
			 "{{.ImageName}} and {{.DaemonName}}",
			 LONGEST_TAG);
}

int logging_option_check(int driver, const char *key, const char *value, struct error *err)
{
	bool is_syslog = driver == LOG_DRIVER_SYSLOG;
	if (is_syslog && text_equal(key, SYSLOG_ADDRESS))
		return log_address_parse(value, &(struct log_address){ 0 }, err);
	if (is_syslog && text_equal(key, SYSLOG_FACILITY))
		return enum_parse(syslog_facility_names, value, &(int){ 0 }, err);
	if (is_syslog && text_equal(key, SYSLOG_FORMAT))
		return enum_parse(syslog_format_names, value, &(int){ 0 }, err);
	if ((is_syslog || driver == LOG_DRIVER_JOURNALD) && text_equal(key, LOG_TAG))
		return check_tag(value, err);
	if (text_equal(key, "mode") && text_equal(value, "non-blocking"))
		return 0;
	if (text_equal(key, "max-size") || text_equal(key, "max-file"))
		return error_set(err, -ENOTSUP, "a node always keeps five files of 2 MiB for a task");
	if (driver == 0)
		return error_set(err, -ENOTSUP, "it needs a driver");
	return error_set(err, -ENOTSUP, "the driver %s has no such option here", enum_name(log_driver_names, driver));
}

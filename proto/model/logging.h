/* Where a task's output goes besides its log on the node. The drivers and their options have Docker's names. */
#pragma once

#include "proto/base/host_port.h"
#include "proto/schema/labels.h"

/* The first two only keep the log on the node, and `none` does not even do that. */
enum log_driver { LOG_DRIVER_LOCAL = 1, LOG_DRIVER_JSON_FILE, LOG_DRIVER_NONE, LOG_DRIVER_JOURNALD, LOG_DRIVER_SYSLOG };
enum syslog_format { SYSLOG_RFC5424, SYSLOG_RFC5424_MICRO, SYSLOG_RFC3164 };
enum log_transport { LOG_OVER_UDP, LOG_OVER_TCP, LOG_OVER_UNIX, LOG_OVER_UNIXGRAM };
extern const struct enum_name log_driver_names[], syslog_format_names[], syslog_facility_names[];

#define SYSLOG_ADDRESS "syslog-address"
#define SYSLOG_FACILITY "syslog-facility"
#define SYSLOG_FORMAT "syslog-format"
#define LOG_TAG "tag"

struct logging {
	int driver;
	label_array options; /* only those that `logging_option_check` accepts */
};
extern const struct schema logging_schema;

struct log_address {
	enum log_transport transport;
	struct address remote; /* for UDP and TCP */
	const char *path;      /* for the others; it points into the text that was parsed */
};

/* These two return -EINVAL for a mistake, and -ENOTSUP for what Docker can do and we cannot. */
int log_address_parse(const char *text, struct log_address *ret, struct error *err);
int logging_option_check(int driver, const char *key, const char *value, struct error *err);

/* What the placeholders of a tag stand for. */
struct log_tag_values {
	const char *name, *id, *image;
};
/* Returns NULL if the tag has a placeholder that we do not know. */
char *log_tag_expand(const char *tag, const struct log_tag_values *values);

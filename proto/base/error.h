/* Functions return 0 or -errno, and leave one sentence for the user in a `struct error`. */
#pragma once

#include <errno.h>

#include "proto/base/memory.h"

struct error {
	char message[768];
};

void error_format(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends ": " and the description of `number`. */
void error_format_errno(struct error *err, int number, const char *format, ...) PRINTF_LIKE(3, 4);

/* These set the message and evaluate to the code. They are macros so that compilers and analysers see that code. */
#define error_set(err, code, ...) (error_format(err, __VA_ARGS__), (code))
#define error_prefix(err, code, ...) (error_format_prefix(err, __VA_ARGS__), (code))
#define error_errno(err, ...)                                                                                          \
	({                                                                                                             \
		int number_ = errno > 0 ? errno : EIO;                                                                 \
		error_format_errno(err, number_, __VA_ARGS__);                                                         \
		-number_;                                                                                              \
	})

/* The form of an error code in messages and in the log, since errno values differ between architectures. */
enum status {
	STATUS_OK,
	STATUS_FAILED,      /* anything else */
	STATUS_INVALID,     /* -EINVAL: wrong as written */
	STATUS_NOT_FOUND,   /* -ENOENT */
	STATUS_CONFLICT,    /* -EEXIST: refused in the cluster's present state */
	STATUS_UNAVAILABLE, /* -EAGAIN: no manager or no quorum; worth another try */
	STATUS_DENIED,      /* -EACCES */
	STATUS_REMOVED,     /* -EIDRM: the caller is no longer part of the cluster */
	STATUS_UNSUPPORTED, /* -EPROTONOSUPPORT: of a release that we cannot talk to */
};

uint32_t status_from_code(int code);
int status_to_code(uint32_t status);

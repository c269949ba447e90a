/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/base/text.h"

#define assert_contains(text, part)                                                                                    \
	do {                                                                                                           \
		const char *text_ = text_or(text, "");                                                                 \
		if (!strstr(text_, part))                                                                              \
			fail_msg("\"%s\" lacks \"%s\"", text_, part);                                                  \
	} while (0)

/* For a call that takes `&err`. */
#define assert_works(call)                                                                                             \
	do {                                                                                                           \
		struct error err = { "" };                                                                             \
		if ((call) < 0)                                                                                        \
			fail_msg("%s", err.message);                                                                   \
	} while (0)

#define assert_refused(call, part)                                                                                     \
	do {                                                                                                           \
		struct error err = { "" };                                                                             \
		assert_true((call) < 0);                                                                               \
		assert_contains(err.message, part);                                                                    \
	} while (0)

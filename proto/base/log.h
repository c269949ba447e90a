/* The daemons' log, on standard error. Each call writes one line, with control characters escaped. */
#pragma once

#include "proto/base/memory.h"

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

void log_set_name(const char *name);
/* These two take a name as --log-level and --log-format do, and return whether they know it. */
bool log_set_level(const char *name);
bool log_set_format(const char *name);
bool log_is_json(void);
/* Turns off everything but errors. It is for simulations, which run the real code thousands of times. */
void log_silence(void);
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_debug(...) log_line(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
/* Logs, and exits with status 1. */
void log_fatal(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((noreturn));
/* Prints a program's error or warning as "program: sentence", or as an error record if the log is JSON. */
void log_complain(const char *format, ...) PRINTF_LIKE(1, 2);

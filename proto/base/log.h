/* The daemons' log, on standard error. One line a call, safe for a terminal. */
#pragma once

#include "proto/base/memory.h"

void log_set_name(const char *name);
/* For simulations, which run the real code thousands of times. */
void log_silence(void);
void log_line(const char *level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
/* Logs, and exits with status 1. */
void log_fatal(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((noreturn));
/* A command-line program's last word or warning: "program: sentence". */
void log_complain(const char *format, ...) PRINTF_LIKE(1, 2);

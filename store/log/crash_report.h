/*
 * Reports a crash inside LMDB as a damaged file. LMDB follows the pointers in its mapped file unchecked, so damage
 * there arrives as a signal. We turn that into a sentence that names the file, and exit status 1.
 */
#pragma once

/* Installs the signal handlers. It can be repeated. */
void crash_report_arm(void);
/* Attributes any fault on this thread to the file, until it is called with NULL. Other faults crash as usual. */
void crash_report_blame(const char *path);
void crash_report_now(void) __attribute__((noreturn));

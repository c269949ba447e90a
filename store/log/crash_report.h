/*
 * LMDB follows the pointers in its file unchecked, through a mapping, so damage there arrives as a signal. This turns
 * it into a sentence that names the file, and exit status 1.
 */
#pragma once

void crash_report_arm(void);
/* Until it is called with NULL, a fault on this thread is laid to that file. Any other fault takes its usual course. */
void crash_report_blame(const char *path);
void crash_report_now(void) __attribute__((noreturn));

/* The parts of the child that prepares a container's mounts. It tells the shim of each step through a pipe. */
#pragma once

#include <stddef.h>

#include "agent/shim/contract.h"

enum step_kind {
	STEP_TIMED,   /* it begins something that may hang; the text is the failure's first half */
	STEP_UNTIMED, /* the same, for what may rightly take long */
	STEP_WARNING,
	STEP_FAILED,
	STEP_DONE,
};

/* It is smaller than PIPE_BUF, so it is written and read whole. */
struct step {
	enum step_kind kind;
	char text[400];
};

/* mount_steps.c */
void steps_begin(int fd);
__attribute__((format(printf, 2, 3))) void step_tell(enum step_kind kind, const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void step_fail(const char *format, ...);
/* Runs a program of the host. `output` gets the first line that it prints, on either stream. */
bool step_run(const char *const *arguments, char *output, size_t size);
/* Opens a path with openat2's RESOLVE_ flags. */
int step_open(int directory, const char *path, int flags, uint64_t resolve);

/* volume_mount.c: mounts a volume at its place, fills it if it is empty, and narrows it to its subpath. */
void volume_prepare(const char *const fields[MOUNT_FIELDS], const char *bundle);
/* volume_fill.c: copies the image's directory at `target` into the volume, if that is empty. */
void volume_fill(int volume, const char *what, const char *bundle, const char *target);

/* One object in one file: "PADDOCK\n", a format version, a checksum, and the object in msgpack. */
#pragma once

#include "proto/schema/schema.h"

int record_file_save(const char *path, uint32_t format, const struct schema *schema, const void *object,
		     struct error *err);
/* For a file that is of no use after a reboot. It is written in place, so a crash may leave it damaged. */
int record_file_save_unsynced(const char *path, uint32_t format, const struct schema *schema, const void *object,
			      struct error *err);
/* -ENOENT if there is no file. A format above `format` is refused by name. */
int record_file_load(const char *path, uint32_t format, const struct schema *schema, void *ret, struct error *err);

/* The one wording for anything stored or sent by a newer release. */
int format_check(const char *what, uint32_t found, uint32_t newest, struct error *err);

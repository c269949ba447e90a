/* A volume's `driver_opts`: a file system that each node mounts for its tasks, such as an NFS export. */
#pragma once

#include "proto/schema/labels.h"

struct storage {
	char *type;
	char *device;
	char *options;          /* `o`, without the passwords */
	struct bytes passwords; /* the rest of `o`; as bytes, it is never shown */
};
extern const struct schema storage_schema;

/* The arguments of mount(2). */
struct mount_call {
	unsigned long flags;
	char *server; /* a host name or an address that the caller must resolve and pass as `addr=`; or NULL */
	char *data;
};

/* Reads and checks `driver_opts`. The flaw's path is the key that is wrong, and its sentence quotes no password. */
int storage_from_options(const label_array *driver_opts, struct storage **ret, struct flaw *flaw);
void storage_mount_call(const struct storage *storage, struct mount_call *ret);
void mount_call_clear(struct mount_call *call);

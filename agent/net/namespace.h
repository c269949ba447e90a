/* Network namespaces, as descriptors. One that is mounted on a file outlives the agent. */
#pragma once

#include "proto/base/error.h"

#define HOST_NAMESPACE (-1)

/* Makes a namespace, and returns its descriptor or -errno. */
int namespace_new(struct error *err);
/* Opens the namespace that is mounted on `path`, or mounts a new one there. Returns its descriptor or -errno. */
int namespace_keep(const char *path, struct error *err);
bool namespace_is_kept(const char *path);
void namespace_drop(const char *path);

/* Moves this thread into a namespace until the end of the scope. Sockets and children stay where they were made. */
#define INSIDE(namespace) AUTO(namespace_return) __attribute__((unused)) int home_ = namespace_enter(namespace)
int namespace_enter(int namespace);
void namespace_return(const int *home);

/* Sets /proc/sys/net/`name` in the namespace, unless it has that value already. */
int namespace_set(int namespace, const char *name, const char *value, struct error *err);

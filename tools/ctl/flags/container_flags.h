/* The flags of `service create` and `service update` that describe a container. */
#pragma once

#include "proto/base/options.h"
#include "proto/model/service.h"

#define CONTAINER_OPTIONS                                                                                              \
	{ "entrypoint", "COMMAND", "in place of the image's, whose command is then dropped too" },                     \
		{ "mount", "[type=volume|bind|tmpfs,][source=S,]target=T[,readonly]",                                  \
		  "a mount; also volume-nocopy, bind-propagation, tmpfs-size and tmpfs-mode" },                        \
		{ "cap-add", "CAPABILITY", "one more than Docker's defaults, or ALL" },                                \
		{ "cap-drop", "CAPABILITY", "one fewer, or ALL" },                                                     \
		{ "read-only", NULL, "the container's root cannot be written" },                                       \
		{ "init", NULL, "a first process that reaps orphans and passes signals on" },                          \
		{ "sysctl", "KEY=VALUE", "a kernel setting of the container's namespaces" },                           \
		{ "ulimit", "NAME=SOFT[:HARD]", "a resource limit; -1 is none" },                                      \
		{ "limit-pids", "COUNT", "at most this many threads in the container" },                               \
		{ "registry-auth", "SECRET", "log in to the registry with this secret, a Docker config.json" },        \
	{                                                                                                              \
		"cpuset", "LIST", "exactly these CPUs, to itself"                                                      \
	}

/* Makes the spec a container's, of this image. */
void spec_set_image(struct service_spec *spec, const char *image);
/* Changes what the flags name, and leaves the rest. */
int container_flags_apply(const struct options *options, struct service_spec *spec, struct error *err);

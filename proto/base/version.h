/* This release, and the releases before it. */
#pragma once

#include <stdint.h>

/* The package and the man pages take theirs from `paddock --version`. */
#define PADDOCK_VERSION "1.1.0"

#define VERSION_OPTION                                                                                                 \
	{                                                                                                              \
		"version", NULL, "print the release, and the versions of the formats that it writes"                   \
	}

/* What --version prints: the release, and then the version of each format. */
void version_print(const char *program);
/* The first release that understands a cluster version, such as "1.1.0". */
const char *version_first_release(uint32_t cluster_version);

/* What a peer says of itself in its hello. */
struct release {
	uint32_t version; /* the newest cluster version that it understands */
	char name[32];    /* such as "1.1.0" */
};
/* A peer that says nothing is of the first release. The name is kept only if it looks like a release's. */
struct release release_of_hello(uint32_t version, const char *name);

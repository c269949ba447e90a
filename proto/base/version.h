#pragma once

/* The package and the man pages take theirs from `paddock --version`. */
#define PADDOCK_VERSION "1.0.0"

#define VERSION_OPTION                                                                                                 \
	{                                                                                                              \
		"version", NULL, "print the release, and the versions of the formats that it writes"                   \
	}

/* What --version prints: the release, and then the version of each format. */
void version_print(const char *program);

/*
 * A file or a directory tree as a tar stream. libarchive does the format. We walk the files ourselves, one name at a
 * time from an open directory and never through a link, because a container may change them while we do.
 */
#pragma once

#include <sys/types.h>

#include "proto/base/error.h"

/* A path, and the directory that is the root for it and for its links. With AT_FDCWD it is an ordinary path. */
struct tree_place {
	int root;
	const char *path;
};

/*
 * Returns the name of a stream's top entry. It is "." for a path such as DIR/., which stands for the directory's
 * content.
 */
char *tree_top_name(const char *path);

/* Writes the stream. It warns of devices, pipes and sockets, and leaves them out. */
int tree_pack(struct tree_place source, bool follows_link, int output, struct error *err);

struct tree_unpacking {
	struct tree_place target;
	/*
	 * The top entry's name; an entry outside it is refused. It goes into the target if that is a directory, and
	 * otherwise becomes the target. If this is NULL, any entries go into the target directory.
	 */
	const char *name;
	bool keeps_owners; /* and set-id bits */
	uid_t uid;         /* otherwise the owner of all that is made; -1 leaves it to the kernel */
	gid_t gid;
};
int tree_unpack(const struct tree_unpacking *unpacking, int input, struct error *err);

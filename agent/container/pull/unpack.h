/* Unpacks one layer of an image into layers/. */
#pragma once

#include "agent/container/pull/manifests.h"
#include "agent/launch/jobs.h"

struct unpacking {
	const char *image; /* the image's directory, whose links to the layers beneath this one must work */
	size_t index;      /* of the layer in that image */
	const struct layer *layer;
	const char *archive; /* the path of its blob */
	const char *diff_id; /* the digest that the archive must have once it is decompressed */
};

bool layer_exists(const char *data_dir, const struct layer *layer);
/* It may move the job's thread into a mount namespace of its own. */
int layer_unpack(struct job *job, const struct unpacking *unpacking);

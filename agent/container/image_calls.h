/* Answers the managers' questions about images: which this node has, and which digest a tag has now. */
#pragma once

#include "agent/launch/jobs.h"
#include "proto/wire/call.h"

struct image_calls {
	const char *data_dir;
	struct job *jobs;
	ARRAY(struct call *) lookups;
};

/* Takes ownership of the call. */
void image_calls_answer(struct image_calls *calls, struct call *call);
/* The step function of the lookups. */
uint64_t image_calls_step(struct image_calls *calls);

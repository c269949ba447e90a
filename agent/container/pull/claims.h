/* Keeps two pulls from fetching or unpacking the same layer at once, as when a stack's images have one base. */
#pragma once

#include "agent/container/pull/manifests.h"
#include "agent/launch/jobs.h"

struct claim {
	struct job *job;
	const layer_array *layers;
	const char *layout;    /* where it downloads their blobs */
	const char *unpacking; /* the id of the layer that it is unpacking, or NULL */
	struct claim *prev, *next;
};

/*
 * Links into `layout` the needed blobs that other pulls have downloaded, and claims the layers. It first waits for the
 * blobs that another pull from the same registry is downloading, unless that one has stalled.
 */
int claim_take(struct claim *claim, struct job *job, const layer_array *layers, const char *layout);
/* Waits while another pull unpacks this layer, and then keeps others from it, until the next call or the release. */
int claim_unpacking(struct claim *claim, const struct layer *layer);
/* This and `claim_unpacking` take a zeroed claim too, and do nothing. */
void claim_release(struct claim *claim);

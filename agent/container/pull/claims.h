/* Keeps two pulls from fetching the same layer at once, as when a stack's images have one base. */
#pragma once

#include "agent/container/pull/manifests.h"
#include "agent/launch/jobs.h"

struct claim {
	struct job *job;
	const layer_array *layers;
	struct claim *prev, *next;
};

/*
 * Waits while another pull from the same registry is getting a layer that this one lacks, and then claims the layers.
 * It does not wait for a pull that has stalled.
 */
int claim_take(struct claim *claim, struct job *job, const layer_array *layers);
/* Takes a zeroed claim too. */
void claim_release(struct claim *claim);

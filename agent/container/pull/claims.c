#include "agent/container/pull/claims.h"

#include <pthread.h>
#include <unistd.h>
#include <utlist.h>

#include "agent/container/pull/unpack.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/model/image.h"

enum { LOOK_EVERY_US = 50 * 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct claim *claims;

static bool is_ahead(const struct claim *other, const struct job *job, const layer_array *layers)
{
	AUTO_FREE char *ours = image_registry(job->spec.container->image);
	AUTO_FREE char *theirs = image_registry(other->job->spec.container->image);
	if (!text_equal(ours, theirs) || job_is_stalled(other->job))
		return false;
	/* A layer's id covers those beneath it, so what two images share is at the bottom of both. */
	for (size_t i = 0; i < MIN(layers->count, other->layers->count); i++)
		if (text_equal(layers->items[i].id, other->layers->items[i].id) &&
		    !layer_exists(job->data_dir, &layers->items[i]))
			return true;
	return false;
}

static bool try_take(struct claim *claim, struct job *job, const layer_array *layers)
{
	pthread_mutex_lock(&lock);
	const struct claim *other = claims;
	while (other && !is_ahead(other, job, layers))
		other = other->next;
	if (!other) {
		*claim = (struct claim){ job, layers };
		job->pull.moved_ms = clock_monotonic_ms();
		DL_APPEND(claims, claim);
	}
	pthread_mutex_unlock(&lock);
	return !other;
}

int claim_take(struct claim *claim, struct job *job, const layer_array *layers)
{
	while (!try_take(claim, job, layers)) {
		job->pull.stage = PULL_AWAITS_LAYERS;
		if (job_check_wanted(job) < 0)
			return -ECANCELED;
		usleep(LOOK_EVERY_US);
	}
	return 0;
}

void claim_release(struct claim *claim)
{
	if (!claim->job)
		return;
	pthread_mutex_lock(&lock);
	DL_DELETE(claims, claim);
	pthread_mutex_unlock(&lock);
}

#include "agent/container/pull/claims.h"

#include <pthread.h>
#include <unistd.h>
#include <utlist.h>

#include "agent/container/pull/unpack.h"
#include "proto/base/clock.h"
#include "proto/base/files.h"
#include "proto/base/text.h"
#include "proto/model/image.h"

enum { LOOK_EVERY_US = 50 * 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct claim *claims;

static bool borrow_blob(const struct claim *other, const struct claim *claim, const struct layer *layer)
{
	AUTO_FREE char *theirs = layout_blob(other->layout, layer->blob);
	AUTO_FREE char *ours = layout_blob(claim->layout, layer->blob);
	return link(theirs, ours) == 0 || file_exists(ours);
}

/* Takes the blobs that the other pull has for us, and returns whether it has yet to get one. */
static bool borrow_from(const struct claim *other, const struct claim *claim)
{
	bool lacks_one = false;
	/* A layer's id covers those beneath it, so what two images share is at the bottom of both. */
	for (size_t i = 0; i < MIN(claim->layers->count, other->layers->count); i++) {
		const struct layer *layer = &claim->layers->items[i];
		lacks_one |= text_equal(layer->id, other->layers->items[i].id) &&
			     !layer_exists(claim->job->data_dir, layer) && !borrow_blob(other, claim, layer);
	}
	return lacks_one;
}

static bool is_worth_waiting_for(const struct job *other, const struct job *job)
{
	AUTO_FREE char *ours = image_registry(job->spec.container->image);
	AUTO_FREE char *theirs = image_registry(other->spec.container->image);
	return text_equal(ours, theirs) && !job_is_stalled(other);
}

static bool try_take(struct claim *claim)
{
	pthread_mutex_lock(&lock);
	bool waits = false;
	for (const struct claim *other = claims; other; other = other->next)
		waits |= borrow_from(other, claim) && is_worth_waiting_for(other->job, claim->job);
	if (!waits) {
		claim->job->pull.moved_ms = clock_monotonic_ms();
		DL_APPEND(claims, claim);
	}
	pthread_mutex_unlock(&lock);
	return !waits;
}

int claim_take(struct claim *claim, struct job *job, const layer_array *layers, const char *layout)
{
	*claim = (struct claim){ job, layers, layout };
	while (!try_take(claim)) {
		job->pull.stage = PULL_AWAITS_LAYERS;
		if (job_check_wanted(job) < 0) {
			*claim = (struct claim){ 0 };
			return -ECANCELED;
		}
		usleep(LOOK_EVERY_US);
	}
	return 0;
}

static bool try_unpacking(struct claim *claim, const char *id)
{
	pthread_mutex_lock(&lock);
	claim->unpacking = NULL;
	const struct claim *other = claims;
	while (other && !text_equal(other->unpacking, id))
		other = other->next;
	claim->unpacking = other ? NULL : id;
	pthread_mutex_unlock(&lock);
	return !other;
}

int claim_unpacking(struct claim *claim, const struct layer *layer)
{
	while (claim->job && !try_unpacking(claim, layer->id)) {
		if (job_check_wanted(claim->job) < 0)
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

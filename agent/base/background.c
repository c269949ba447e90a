#include "agent/base/background.h"

#include <pthread.h>
#include <stdatomic.h>

#include "proto/base/log.h"

struct background {
	uv_async_t waker;
	background_work *work;
	void *data;
	pthread_t thread;
	bool has_thread;
	atomic_bool has_returned;
	int code;
	struct error err;
};

static void note_return(struct background *background, int code)
{
	background->code = code;
	background->has_returned = true;
	uv_async_send(&background->waker);
}

static void *run(void *data)
{
	struct background *background = data;
	note_return(background, background->work(background->data, &background->err));
	return NULL;
}

struct background *background_start(uv_loop_t *loop, background_work *work, void *data)
{
	struct background *background = NEW(struct background);
	background->work = work;
	background->data = data;
	if (uv_async_init(loop, &background->waker, NULL) < 0)
		log_fatal("cannot make a handle to wake the event loop");
	/* Use a thread of its own. In libuv's pool, slow name lookups would hold it up. */
	background->has_thread = pthread_create(&background->thread, NULL, run, background) == 0;
	if (!background->has_thread)
		note_return(background, error_set(&background->err, -EAGAIN, "cannot start a thread"));
	return background;
}

bool background_has_returned(const struct background *background)
{
	return background->has_returned;
}

int background_finish(struct background **background, struct error *err)
{
	struct background *finished = TAKE(*background);
	if (finished->has_thread)
		pthread_join(finished->thread, NULL);
	if (finished->code < 0)
		*err = finished->err;
	uv_close((uv_handle_t *)&finished->waker, free_handle);
	return finished->code;
}

#include "agent/container/chores.h"

#include <pthread.h>

enum { MOST_CHORES = 8 };

static void *run(void *data)
{
	struct chore *chore = data;
	chore->code = chore->work(chore);
	chore->has_returned = true;
	return NULL;
}

const struct chore *chore_await(struct chore **chores, const struct chore *wanted)
{
	struct chore *chore;
	HASH_FIND_STR(*chores, wanted->key, chore);
	if (chore || HASH_COUNT(*chores) >= MOST_CHORES)
		return chore && chore->has_finished ? chore : NULL;
	chore = NEW(struct chore);
	*chore = (struct chore){ .key = xstrdup(wanted->key),
				 .work = wanted->work,
				 .data_dir = xstrdup(wanted->data_dir),
				 .task = wanted->task };
	schema_copy(&service_spec_schema, &chore->spec, &wanted->spec);
	HASH_ADD_KEYPTR(hh, *chores, chore->key, strlen(chore->key), chore);
	/* Not libuv's pool: a pull would hold up name lookups there, and the agent's exit. */
	pthread_t thread;
	if (pthread_create(&thread, NULL, run, chore) == 0) {
		pthread_detach(thread);
	} else {
		chore->code = error_set(&chore->err, -EAGAIN, "cannot start a thread");
		chore->has_returned = true;
	}
	return NULL;
}

void chores_turn(struct chore **chores)
{
	TABLE_EACH(chore, *chores) {
		if (!chore->has_finished) {
			chore->has_finished = chore->has_returned;
			continue;
		}
		TABLE_DELETE(*chores, chore);
		schema_clear(&service_spec_schema, &chore->spec);
		free(chore->key);
		free(chore->data_dir);
		free(chore->digest);
		free(chore);
	}
}

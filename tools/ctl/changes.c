#include "proto/base/log.h"
#include "proto/base/table.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/ctl/output.h"

/* A command that dies at once is running for a moment, and that must not pass for success. */
enum { SETTLE_MS = 200, SHOW_EVERY_MS = 250 };

struct watched {
	uint64_t id;
	const char *name;
	int phase;
	char *message;
	bool is_shown;
	UT_hash_handle hh;
};

struct watch {
	const struct ctl *ctl;
	struct watched *all;
};

static void on_progress(void *data, void *item)
{
	const struct watch *watch = data;
	const struct progress *progress = item;
	struct watched *watched = TABLE_FIND_ID(watch->all, progress->id);
	if (!watched)
		return;
	watched->is_shown &= text_equal(watched->message, progress->message);
	watched->phase = progress->phase;
	text_replace(&watched->message, progress->message);
}

static void show_progress(uv_timer_t *timer)
{
	const struct watch *watch = timer->data;
	TABLE_EACH(watched, watch->all) {
		if (watched->message && !watched->is_shown && watched->phase != PROGRESS_FAILED && !watch->ctl->json)
			print_line("%s: %s", watched->name, watched->message);
		watched->is_shown = true;
	}
	fflush(stdout);
}

static int conclude(struct ctl *ctl, const struct watch *watch, int code)
{
	TABLE_EACH(watched, watch->all) {
		if (code == 0 && watched->phase == PROGRESS_FAILED)
			return error_set(&ctl->err, -EIO, "%s failed: %s", watched->name, watched->message);
		if (code == -ETIMEDOUT && watched->phase == PROGRESS_WAITING)
			return error_set(&ctl->err, code, "%s did not converge in %s: %s", watched->name,
					 duration_text(ctl->timeout_ms).text,
					 text_or(watched->message, "the change is committed"));
	}
	return code;
}

static int await(struct ctl *ctl, const struct outcome *outcome, enum awaited awaited)
{
	static uv_timer_t timer;
	SCOPED(watch_request, request);
	struct watch watch = { ctl };
	ARRAY_EACH(change, &outcome->changes) {
		if (TABLE_FIND_ID(watch.all, change->id))
			continue;
		struct watched *watched = NEW(struct watched);
		*watched = (struct watched){ change->id, change->name };
		TABLE_ADD_ID(watch.all, id, watched);
		ARRAY_PUSH(awaited == AWAIT_DRAIN ? &request.nodes : &request.services, change->id);
		if (awaited == AWAIT_SERVICES && change->action != ACTION_UNCHANGED && change->action != ACTION_REMOVED)
			request.settle_ms = SETTLE_MS;
	}
	struct client_call call = ctl_call_for(ctl, METHOD_WATCH, &request);
	call.is_long = true;
	call.on_item = on_progress;
	call.data = timer.data = &watch;
	uv_timer_init(ctl->client.loop, &timer);
	uv_timer_start(&timer, show_progress, SHOW_EVERY_MS, SHOW_EVERY_MS);
	int r = client_call(&ctl->client, &call, NULL, &ctl->err);
	uv_timer_stop(&timer);
	show_progress(&timer);
	r = conclude(ctl, &watch, r);
	TABLE_EACH(watched, watch.all)
		free(watched->message);
	TABLE_FREE(watch.all);
	return r;
}

int ctl_change(struct ctl *ctl, enum method method, const void *body, enum awaited awaited)
{
	SCOPED(outcome, outcome);
	int r = ctl_call(ctl, method, body, &outcome);
	if (r < 0)
		return r;
	ARRAY_EACH(warning, &outcome.warnings)
		log_complain("warning: %s", *warning);
	if (option_given(&ctl->options, "detach"))
		ARRAY_EACH(obstacle, &outcome.obstacles)
			log_complain("warning: %s", *obstacle);
	json_auto_t *json = schema_to_json(&outcome_schema, &outcome);
	if (ctl->json)
		print_document(ctl, json_object_get(json, "changes"));
	else
		ARRAY_EACH(change, &outcome.changes)
			print_line("%s: %s", change->name,
				   method == METHOD_MANAGER_TRANSFER ? "leads"
								     : enum_name(change_action_names, change->action));
	fflush(stdout);
	return awaited == AWAIT_NOTHING || option_given(&ctl->options, "detach") ? 0 : await(ctl, &outcome, awaited);
}

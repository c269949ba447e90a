/* Makes a change, prints what it did, and waits for it to take effect. Progress is drawn live on a terminal. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "proto/base/log.h"
#include "proto/base/table.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/ctl/calls/last_lines.h"
#include "tools/ctl/output/output.h"

/* Tasks must stay up for SETTLE_MS, since a command that dies at once is still running for a moment. */
enum { SETTLE_MS = 200, SHOW_EVERY_MS = 250, MOST_LOGS_SHOWN = 5 };

struct watched {
	uint64_t id;
	const char *name;
	uint32_t version;
	int phase;
	char *message, *warning;
	uint32_t done, total;
	bool is_shown, is_changed;
	UT_hash_handle hh;
};

struct watch {
	const struct ctl *ctl;
	struct watched *all;
	unsigned frames, lines_drawn;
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
	watched->done = progress->done;
	watched->total = progress->total;
	text_replace(&watched->message, progress->message);
	if (progress->warning && watched->is_changed)
		text_replace(&watched->warning, progress->warning);
}

static void print_new_messages(const struct watch *watch)
{
	TABLE_EACH(watched, watch->all) {
		if (watched->message && !watched->is_shown && watched->phase != PROGRESS_FAILED)
			print_line("%s: %s", watched->name, watched->message);
		watched->is_shown = true;
	}
}

static void draw_line(const struct watched *watched, int name_width, unsigned frame)
{
	enum { BAR_WIDTH = 16 };
	char bar[BAR_WIDTH + 1] = "";
	uint64_t filled = watched->total > 0                ? (uint64_t)watched->done * BAR_WIDTH / watched->total
			  : watched->phase == PROGRESS_DONE ? BAR_WIDTH
							    : 0;
	for (size_t i = 0; i < BAR_WIDTH; i++)
		bar[i] = i < filled ? '#' : '.';
	int mark = watched->phase == PROGRESS_WAITING  ? "-\\|/"[frame % 4]
		   : watched->phase == PROGRESS_FAILED ? '!'
						       : ' ';
	print_line("%c %-*s [%s] %s", mark, name_width, watched->name, bar, text_or(watched->message, ""));
}

/*
 * Draws over the previous frame. Lines are cut rather than wrapped, so that they can be counted, except in the last
 * frame.
 */
static void draw(struct watch *watch, unsigned rows, bool is_last)
{
	int name_width = 0;
	bool overflows = !is_last && HASH_COUNT(watch->all) >= rows;
	TABLE_EACH(watched, watch->all)
		name_width = MAX(name_width, (int)strlen(watched->name));
	if (watch->lines_drawn > 0)
		printf("\r\033[%uA\033[J", watch->lines_drawn);
	fputs(is_last ? "" : "\033[?7l", stdout);
	watch->lines_drawn = 0;
	TABLE_EACH(watched, watch->all) {
		if (!overflows || (watched->phase != PROGRESS_DONE && watch->lines_drawn + 1 < rows)) {
			draw_line(watched, name_width, watch->frames);
			watch->lines_drawn++;
		}
	}
	fputs(is_last ? "" : "\033[?7h", stdout);
	watch->frames++;
}

static void show_progress(uv_timer_t *timer)
{
	struct watch *watch = timer->data;
	struct winsize size;
	if (watch->ctl->json || option_given(&watch->ctl->options, "quiet"))
		return;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 && !text_equal(getenv("TERM"), "dumb"))
		draw(watch, size.ws_row, !uv_is_active((uv_handle_t *)timer));
	else
		print_new_messages(watch);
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

static void show_last_lines(struct ctl *ctl, const struct watch *watch, int code)
{
	unsigned asked = 0;
	TABLE_EACH(watched, watch->all)
		if ((code == 0 ? watched->phase == PROGRESS_FAILED
			       : code == -ETIMEDOUT && watched->phase != PROGRESS_DONE) &&
		    asked++ < MOST_LOGS_SHOWN)
			ctl_show_last_lines(ctl, watched->name, watched->version);
}

static void add_to_request(struct watch_request *request, const struct change *change, enum awaited awaited)
{
	if (awaited == AWAIT_DRAIN) {
		ARRAY_PUSH(&request->nodes, change->id);
		return;
	}
	if (change->action != ACTION_UNCHANGED && change->action != ACTION_REMOVED)
		request->settle_ms = SETTLE_MS;
	if (awaited == AWAIT_RESTARTS) {
		schema_copy(&change_schema, ARRAY_ADD(&request->restarts), change);
		return;
	}
	ARRAY_PUSH(&request->services, change->id);
	ARRAY_PUSH(&request->versions, change->version);
	if (change->action == ACTION_UNCHANGED)
		ARRAY_PUSH(&request->unchanged, change->id);
}

static int await_change(struct ctl *ctl, const struct outcome *outcome, enum awaited awaited)
{
	static uv_timer_t timer;
	SCOPED(watch_request, request);
	struct watch watch = { ctl };
	ARRAY_EACH(change, &outcome->changes) {
		if (change->kind || TABLE_FIND_ID(watch.all, change->id))
			continue;
		struct watched *watched = NEW(struct watched);
		*watched = (struct watched){ change->id, change->name, change->version,
					     .is_changed = change->action != ACTION_UNCHANGED };
		TABLE_ADD_ID(watch.all, id, watched);
		add_to_request(&request, change, awaited);
	}
	if (request.unchanged.count == request.services.count)
		array_clear(&request.unchanged);
	if (!watch.all)
		return 0;
	struct client_call call = ctl_call_for(ctl, METHOD_WATCH, &request);
	call.is_long = true;
	call.on_item = on_progress;
	call.data = timer.data = &watch;
	uv_timer_init(ctl->client.loop, &timer);
	uv_timer_start(&timer, show_progress, SHOW_EVERY_MS, SHOW_EVERY_MS);
	int r = client_call(&ctl->client, &call, NULL, &ctl->err);
	uv_timer_stop(&timer);
	show_progress(&timer);
	if (awaited == AWAIT_SERVICES)
		show_last_lines(ctl, &watch, r);
	r = conclude(ctl, &watch, r);
	TABLE_EACH(watched, watch.all) {
		if (watched->warning)
			log_complain("warning: %s: %s", watched->name, watched->warning);
		free(watched->message);
		free(watched->warning);
	}
	TABLE_FREE(watch.all);
	return r;
}

static void print_change(enum method method, const struct change *change)
{
	AUTO_BUFFER struct buffer line = { 0 };
	if (change->kind)
		buffer_printf(&line, "%s ", change->kind);
	buffer_printf(&line, "%s: %s", change->name,
		      method == METHOD_MANAGER_TRANSFER ? "leads" : enum_name(change_action_names, change->action));
	if (change->detail)
		buffer_printf(&line, " (%s)", change->detail);
	print_line("%s", buffer_text(&line));
}

int ctl_follow_change(struct ctl *ctl, enum method method, const struct outcome *outcome, enum awaited awaited)
{
	ARRAY_EACH(warning, &outcome->warnings)
		log_complain("warning: %s", *warning);
	if (option_given(&ctl->options, "detach"))
		ARRAY_EACH(obstacle, &outcome->obstacles)
			log_complain("warning: %s", *obstacle);
	json_auto_t *json = ctl->json ? schema_to_json(&outcome_schema, outcome) : NULL;
	if (json)
		print_document(ctl, json_object_get(json, "changes"));
	else
		ARRAY_EACH(change, &outcome->changes)
			print_change(method, change);
	fflush(stdout);
	return awaited == AWAIT_NOTHING || option_given(&ctl->options, "detach") ? 0
										 : await_change(ctl, outcome, awaited);
}

int ctl_change(struct ctl *ctl, enum method method, const void *body, enum awaited awaited)
{
	SCOPED(outcome, outcome);
	return ctl_call(ctl, method, body, &outcome) ?: ctl_follow_change(ctl, method, &outcome, awaited);
}

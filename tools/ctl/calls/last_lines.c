#include "tools/ctl/calls/last_lines.h"

#include <stdio.h>

#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/messages/log_lines.h"
#include "tools/ctl/calls/fallbacks.h"

enum { LINES = 20, LONGEST_LINE = 1000, PATIENCE_MS = 5000 };

struct search {
	uint32_t version;
	int rank;
	struct task_view found;
};

/* How likely the task's output is to explain the failure. 0 rules it out. */
static int rank_of(const struct task_view *task, uint32_t version)
{
	if (task->pid == 0 || task->version < version)
		return 0;
	return task->state == TASK_FAILED ? 2 : task->state == TASK_STARTING ? 1 : 0;
}

static void consider(void *data, void *item)
{
	struct search *search = data;
	const struct task_view *task = item;
	int rank = rank_of(task, search->version);
	if (rank == 0 || (COMPARE(rank, search->rank) ?: COMPARE(task->ended_ms, search->found.ended_ms)) <= 0)
		return;
	search->rank = rank;
	schema_clear(&task_view_schema, &search->found);
	schema_copy(&task_view_schema, &search->found, task);
}

static void ignore_task(void *data, void *task)
{
}

static void add_line(struct buffer *out, struct bytes text)
{
	size_t size = text.size - (text.size > 0 && text.data[text.size - 1] == '\r');
	size_t shown = MIN(size, (size_t)LONGEST_LINE);
	while (shown > 0 && shown < size && (text.data[shown] & 0xc0) == 0x80)
		shown--;
	buffer_add_text(out, "  | ");
	text_add_printable(out, (const char *)text.data ?: "", shown);
	buffer_add_text(out, shown < size ? "...\n" : "\n");
}

static void read_last_lines(struct ctl *ctl, uint64_t task, struct buffer *out)
{
	struct short_text id = id_text(task);
	struct log_page_request request = { .query.names = { (char *[]){ id.text }, 1 },
					    .from_tail = true,
					    .tail = LINES };
	SCOPED(log_page, page);
	if (ctl_read_log_page(ctl, &request, ignore_task, NULL, &page) < 0)
		return;
	AUTO(log_joiner_clear) struct log_joiner joiner = { 0 };
	struct log_line whole;
	size_t count = 0;
	/* Stop at LINES, since a task that still runs may have written more meanwhile. */
	for (size_t i = 0; i < page.lines.count && count < LINES; i++) {
		whole = page.lines.items[i];
		if (log_joiner_add(&joiner, &whole, SIZE_MAX)) {
			add_line(out, whole.text);
			count++;
		}
	}
	while (log_joiner_flush(&joiner, &whole))
		add_line(out, whole.text);
}

static void show(struct ctl *ctl, const struct task_view *task)
{
	AUTO_BUFFER struct buffer lines = { 0 };
	read_last_lines(ctl, task->id, &lines);
	if (lines.size == 0)
		return;
	const char *node = text_or(task->node, "a removed node");
	AUTO_FREE char *slot = task->slot != 0 ? xasprintf("%u", task->slot) : xstrdup(node);
	AUTO_FREE char *heading =
		xasprintf("The last lines of %s.%s on %s (`ctl task logs %s` shows more):", task->service, slot, node,
			  id_text(task->id).text);
	AUTO_BUFFER struct buffer printable = { 0 };
	text_add_printable(&printable, heading, strlen(heading));
	fprintf(stderr, "%s\n%s", buffer_text(&printable), buffer_text(&lines));
}

void ctl_show_last_lines(struct ctl *ctl, const char *service, uint32_t version)
{
	struct error failure = ctl->err;
	/* The command's own deadline may have passed, and the manager has just applied all that we need. */
	ctl->deadline_ms = clock_monotonic_ms() + PATIENCE_MS;
	ctl->stale = true;
	struct search search = { version };
	struct query query = { .services = { (char *[]){ (char *)service }, 1 }, .all = true };
	struct client_call call = ctl_call_for(ctl, METHOD_TASK_LIST, &query);
	call.on_item = consider;
	call.data = &search;
	if (client_call(&ctl->client, &call, NULL, &ctl->err) == 0 && search.rank > 0)
		show(ctl, &search.found);
	schema_clear(&task_view_schema, &search.found);
	ctl->err = failure;
}

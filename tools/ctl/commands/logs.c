/* The `logs` commands. Logs are pulled a page at a time, so a slow reader costs the cluster nothing. */
#include <poll.h>
#include <unistd.h>

#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/table.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/messages/log_lines.h"
#include "tools/ctl/calls/fallbacks.h"
#include "tools/ctl/flags/since.h"
#include "tools/ctl/output/output.h"

enum { FOLLOW_EVERY_MS = 200 };
/* More than a node keeps of a log. Only a task that is followed, and never ends its line, reaches it. */
#define LONGEST_LINE (16 * MIB)

const struct option_row log_options[] = {
	{ "follow", NULL, "keep printing, new tasks too; JSON is then one object a line", 'f' },
	{ "tail", "COUNT", "only the last lines of each task", 'n' },
	{ "since", "DURATION|TIME", "only lines since then: 10m, or 2030-01-31T12:00:00Z" },
	{ "timestamps", NULL, "show when each line was written", 't' },
	{ "raw", NULL, "leave out the task and node" },
	{ 0 },
};

/* How a task is shown beside its lines. */
struct named_task {
	uint64_t id;
	json_t *fields; /* a struct log_task */
	char *prefix;
	struct log_joiner joiner;
	UT_hash_handle hh;
};

struct reader {
	struct ctl *ctl;
	struct log_page_request request; /* its query is borrowed */
	struct named_task *tasks;
	json_t *collected; /* the lines so far, when the output is one JSON array */
	bool to_terminal;
};

static void remember_task(void *data, void *item)
{
	struct reader *reader = data;
	const struct log_task *task = item;
	if (TABLE_FIND_ID(reader->tasks, task->id))
		return;
	json_t *fields = schema_to_json(&log_task_schema, task);
	struct buffer prefix = { 0 };
	write_task_name(fields, &prefix);
	buffer_printf(&prefix, ".%.6s@%s", row_text(fields, "id"), row_text(fields, "node"));
	struct named_task *named = NEW(struct named_task);
	*named = (struct named_task){ .id = task->id, .fields = fields, .prefix = buffer_take_text(&prefix) };
	TABLE_ADD_ID(reader->tasks, id, named);
}

static void print_as_json(const struct reader *reader, const struct named_task *named, const struct log_line *line)
{
	const char *bytes = (const char *)line->text.data ?: "";
	AUTO_BUFFER struct buffer text = { 0 };
	if (text_is_utf8(bytes, line->text.size))
		buffer_add(&text, bytes, line->text.size);
	else
		text_add_printable(&text, bytes, line->text.size);
	json_t *task = named->fields;
	json_auto_t *json =
		json_pack("{s:s,s:s,s:s,s:O,s:O,s:s,s:s}", "time", time_text(line->wall_ns / NS_PER_MS).text, "task",
			  row_text(task, "id"), "service", row_text(task, "service"), "slot",
			  json_object_get(task, "slot"), "node", json_object_get(task, "node"), "stream",
			  line->is_stderr ? "stderr" : "stdout", "text", buffer_text(&text));
	if (reader->collected)
		json_array_append(reader->collected, json);
	else
		print_json_line(json);
}

static void print_as_text(const struct reader *reader, const struct named_task *named, const struct log_line *line)
{
	const char *bytes = (const char *)line->text.data ?: "";
	size_t size = line->text.size;
	AUTO_BUFFER struct buffer out = { 0 };
	if (option_given(&reader->ctl->options, "timestamps"))
		buffer_printf(&out, "%s ", time_text(line->wall_ns / NS_PER_MS).text);
	if (!option_given(&reader->ctl->options, "raw"))
		buffer_printf(&out, "%s | ", named->prefix);
	if (reader->to_terminal)
		text_add_printable(&out, bytes, size - (size > 0 && bytes[size - 1] == '\r'));
	else
		buffer_add(&out, bytes, size);
	buffer_add_text(&out, "\n");
	fwrite(out.data, 1, out.size, stdout);
}

static void print_log_line(const struct reader *reader, const struct named_task *named, const struct log_line *line)
{
	(reader->ctl->json ? print_as_json : print_as_text)(reader, named, line);
}

static void print_unfinished_lines(const struct reader *reader, struct named_task *named)
{
	for (struct log_line line; named && log_joiner_flush(&named->joiner, &line);)
		print_log_line(reader, named, &line);
}

static void print_page(const struct reader *reader, const struct log_page *page)
{
	ARRAY_EACH(miss, &page->misses) {
		const struct named_task *named = TABLE_FIND_ID(reader->tasks, miss->task);
		log_complain("warning: no log from %s: %s", named ? named->prefix : "a task", miss->reason);
	}
	ARRAY_EACH(line, &page->lines) {
		struct named_task *named = TABLE_FIND_ID(reader->tasks, line->task);
		struct log_line whole = *line;
		if (named && log_joiner_add(&named->joiner, &whole, LONGEST_LINE))
			print_log_line(reader, named, &whole);
	}
	ARRAY_EACH(position, &page->bookmark.positions)
		if (position->ended)
			print_unfinished_lines(reader, TABLE_FIND_ID(reader->tasks, position->task));
}

/* Prints all that the tasks have written so far, the oldest line first. */
static int print_round(struct reader *reader)
{
	struct log_page_request *request = &reader->request;
	do {
		SCOPED(log_page, page);
		int r = ctl_read_log_page(reader->ctl, request, remember_task, reader, &page);
		if (r < 0)
			return r;
		print_page(reader, &page);
		schema_clear(&log_bookmark_schema, &request->bookmark);
		schema_copy(&log_bookmark_schema, &request->bookmark, &page.bookmark);
		request->from_tail = false; /* a task that starts later is shown from its first line */
		reader->ctl->stale = true;  /* or each later page would wait for a commit */
	} while (request->bookmark.in_round && !ferror(stdout));
	return 0;
}

/* Tasks that were asked for by name get no successors, so following them ends when they do. */
static bool named_tasks_have_ended(const struct reader *reader)
{
	ARRAY_EACH(position, &reader->request.bookmark.positions)
		if (!position->ended)
			return false;
	return reader->request.query.names.count > 0 && reader->tasks;
}

static int follow(struct reader *reader)
{
	struct ctl *ctl = reader->ctl;
	uint64_t until_ms = ctl->deadline_ms != 0 ? ctl->deadline_ms : UINT64_MAX;
	ctl->deadline_ms = 0;
	while (fflush(stdout) == 0 && !ferror(stdout) && clock_monotonic_ms() < until_ms &&
	       !named_tasks_have_ended(reader)) {
		/* This pause ends early if our reader has gone, which no write would show while the tasks are silent.
		 */
		if (poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, FOLLOW_EVERY_MS) > 0)
			break;
		int r = print_round(reader);
		if (r < 0)
			return r == -ENOENT ? 0 : r; /* what we followed was removed */
	}
	return 0;
}

static void reader_clear(struct reader *reader)
{
	TABLE_EACH(named, reader->tasks) {
		json_decref(named->fields);
		free(named->prefix);
		log_joiner_clear(&named->joiner);
	}
	TABLE_FREE(reader->tasks);
	json_decref(reader->collected);
	schema_clear(&log_bookmark_schema, &reader->request.bookmark);
}

int ctl_print_logs(struct ctl *ctl, const struct query *query)
{
	bool follows = option_given(&ctl->options, "follow");
	AUTO(reader_clear) struct reader reader = { .ctl = ctl, .to_terminal = isatty(STDOUT_FILENO) };
	struct log_page_request *request = &reader.request;
	request->query = *query;
	request->from_tail = !text_equal(text_or(option_value(&ctl->options, "tail"), "all"), "all");
	if (request->from_tail && option_count(&ctl->options, "tail", 0, UINT32_MAX, &request->tail, &ctl->err) < 0)
		return -EINVAL;
	if (option_quantity(&ctl->options, "since", since_parse, &request->since_ms, &ctl->err) < 0)
		return -EINVAL;
	reader.collected = ctl->json && !follows ? json_array() : NULL;
	int r = print_round(&reader);
	if (r == 0 && follows)
		r = follow(&reader);
	TABLE_EACH(named, reader.tasks)
		print_unfinished_lines(&reader, named);
	if (r == 0 && reader.collected)
		print_document(ctl, reader.collected);
	return r;
}

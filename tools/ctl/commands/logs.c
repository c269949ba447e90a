/* Logs are pulled a chunk at a time, so a slow reader costs the cluster nothing, and are merged here by time. */
#include <time.h>
#include <unistd.h>

#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/table.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/ctl/flags/since.h"
#include "tools/ctl/output/output.h"

enum { FOLLOW_EVERY_MS = 200, NS_PER_MS = 1000000 };

const struct option_row log_options[] = {
	{ "follow", NULL, "keep printing, new tasks too; JSON is then one object a line", 'f' },
	{ "tail", "COUNT", "only the last lines of each task", 'n' },
	{ "since", "DURATION|TIME", "only lines since then: 10m, or 2030-01-31T12:00:00Z" },
	{ "timestamps", NULL, "show when each line was written", 't' },
	{ "raw", NULL, "leave out the task and node" },
	{ 0 },
};

struct source {
	struct log_request request;
	json_t *task;
	char *prefix;
	struct log_chunk chunk;
	size_t at; /* in the chunk */
	bool may_fetch, is_done, was_missed;
	UT_hash_handle hh;
};

struct reading {
	struct ctl *ctl;
	struct source *sources;
	json_t *collected; /* when the output is one JSON array */
	bool to_terminal;
	uint64_t since_ms;
};

static int find_sources(struct reading *reading, const struct query *query, const struct log_request *start)
{
	json_auto_t *tasks = NULL;
	int r = ctl_list(reading->ctl, METHOD_TASK_LIST, query, &tasks);
	for (size_t i = 0; i < json_array_size(tasks); i++) {
		json_t *task = json_array_get(tasks, i);
		struct log_request request = *start;
		request.since_ms = reading->since_ms;
		if (row_number(task, "pid") == 0 || !id_parse(row_text(task, "id"), &request.task) ||
		    TABLE_FIND_ID(reading->sources, request.task))
			continue;
		struct buffer prefix = { 0 };
		write_task_name(task, &prefix);
		buffer_printf(&prefix, ".%.6s@%s", row_text(task, "id"), row_text(task, "node"));
		struct source *source = NEW(struct source);
		*source = (struct source){ request, json_incref(task), buffer_take_text(&prefix) };
		TABLE_ADD_ID(reading->sources, request.task, source);
	}
	return r;
}

static int fetch(struct reading *reading, struct source *source)
{
	schema_clear(&log_chunk_schema, &source->chunk);
	source->at = 0;
	int r = ctl_call(reading->ctl, METHOD_TASK_LOG, &source->request, &source->chunk);
	source->may_fetch = source->chunk.more;
	source->is_done = source->chunk.ended && !source->chunk.more;
	if (r == 0)
		source->request = (struct log_request){ source->request.task, source->chunk.cursor };
	if (r == 0 || r == -EAGAIN)
		return r;
	if (!source->was_missed)
		log_complain("warning: no log from %s: %s", source->prefix, reading->ctl->err.message);
	source->was_missed = true;
	return 0;
}

struct line {
	uint64_t wall_ns;
	bool is_error;
	const char *text;
	size_t length;
	size_t size; /* in the chunk */
};

static bool next_line(const struct source *source, struct line *ret)
{
	size_t left = source->chunk.lines.size - source->at;
	const char *start = left > 0 ? (const char *)source->chunk.lines.data + source->at : NULL;
	const char *end = start ? memchr(start, '\n', left) : NULL;
	if (!end)
		return false;
	*ret = (struct line){ .text = start, .size = (size_t)(end + 1 - start) };
	for (; *ret->text >= '0' && *ret->text <= '9'; ret->text++)
		ret->wall_ns = ret->wall_ns * 10 + (uint64_t)(*ret->text - '0');
	ret->is_error = end - ret->text >= 3 && ret->text[1] == 'e';
	ret->text += MIN(end - ret->text, 3);
	ret->length = (size_t)(end - ret->text);
	return true;
}

static void print_as_json(const struct reading *reading, const struct source *source, const struct line *line)
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (text_is_utf8(line->text, line->length))
		buffer_add(&text, line->text, line->length);
	else
		text_add_printable(&text, line->text, line->length);
	json_t *task = source->task;
	json_auto_t *json =
		json_pack("{s:s,s:s,s:s,s:O,s:O,s:s,s:s}", "time", time_text(line->wall_ns / NS_PER_MS).text, "task",
			  row_text(task, "id"), "service", row_text(task, "service"), "slot",
			  json_object_get(task, "slot"), "node", json_object_get(task, "node"), "stream",
			  line->is_error ? "stderr" : "stdout", "text", buffer_text(&text));
	if (reading->collected)
		json_array_append(reading->collected, json);
	else
		print_json_line(json);
}

static void print_as_text(const struct reading *reading, const struct source *source, const struct line *line)
{
	AUTO_BUFFER struct buffer out = { 0 };
	if (option_given(&reading->ctl->options, "timestamps"))
		buffer_printf(&out, "%s ", time_text(line->wall_ns / NS_PER_MS).text);
	if (!option_given(&reading->ctl->options, "raw"))
		buffer_printf(&out, "%s | ", source->prefix);
	if (reading->to_terminal)
		text_add_printable(&out, line->text,
				   line->length - (line->length > 0 && line->text[line->length - 1] == '\r'));
	else
		buffer_add(&out, line->text, line->length);
	buffer_add_text(&out, "\n");
	fwrite(out.data, 1, out.size, stdout);
}

/* Prints all that the tasks have written so far, the oldest line first. */
static int drain(struct reading *reading)
{
	TABLE_EACH(source, reading->sources)
		source->may_fetch = !source->is_done;
	while (!ferror(stdout)) {
		struct source *oldest = NULL;
		struct line line, oldest_line = { 0 };
		TABLE_EACH(source, reading->sources) {
			while (!next_line(source, &line) && source->may_fetch)
				if (fetch(reading, source) < 0)
					return -EAGAIN;
			if (next_line(source, &line) && (!oldest || line.wall_ns < oldest_line.wall_ns)) {
				oldest = source;
				oldest_line = line;
			}
		}
		if (!oldest)
			break;
		if (oldest_line.wall_ns / NS_PER_MS >= reading->since_ms)
			(reading->ctl->json ? print_as_json : print_as_text)(reading, oldest, &oldest_line);
		oldest->at += oldest_line.size;
	}
	return 0;
}

static bool all_done(const struct reading *reading)
{
	TABLE_EACH(source, reading->sources)
		if (!source->is_done)
			return false;
	return reading->sources != NULL;
}

static int follow(struct reading *reading, const struct query *query)
{
	struct ctl *ctl = reading->ctl;
	uint64_t until_ms = ctl->deadline_ms != 0 ? ctl->deadline_ms : UINT64_MAX;
	ctl->deadline_ms = 0;
	ctl->stale = true; /* or every look would be a commit */
	while (fflush(stdout) == 0 && !ferror(stdout) && clock_monotonic_ms() < until_ms &&
	       !(query->names.count > 0 && all_done(reading))) {
		uv_sleep(FOLLOW_EVERY_MS);
		int r = find_sources(reading, query, &(struct log_request){ 0 });
		if (r == 0)
			r = drain(reading);
		if (r < 0)
			return r == -ENOENT ? 0 : r; /* it was removed */
	}
	return 0;
}

int ctl_print_logs(struct ctl *ctl, const struct query *query)
{
	struct log_request start = { .from_tail =
					     !text_equal(text_or(option_value(&ctl->options, "tail"), "all"), "all") };
	if (start.from_tail && option_count(&ctl->options, "tail", 0, UINT32_MAX, &start.tail, &ctl->err) < 0)
		return -EINVAL;
	bool follows = option_given(&ctl->options, "follow");
	json_auto_t *collected = ctl->json && !follows ? json_array() : NULL;
	struct reading reading = { ctl, .collected = collected, .to_terminal = isatty(STDOUT_FILENO) };
	if (option_quantity(&ctl->options, "since", since_parse, &reading.since_ms, &ctl->err) < 0)
		return -EINVAL;
	int r = find_sources(&reading, query, &start);
	if (r == 0)
		r = drain(&reading);
	if (r == 0 && follows)
		r = follow(&reading, query);
	if (r == 0 && collected)
		print_document(ctl, collected);
	TABLE_EACH(source, reading.sources) {
		json_decref(source->task);
		free(source->prefix);
		schema_clear(&log_chunk_schema, &source->chunk);
	}
	TABLE_FREE(reading.sources);
	return r;
}

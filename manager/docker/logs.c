/* GET /services/ID/logs and /tasks/ID/logs: pages of merged lines, asked for only as fast as the client reads. */
#include <time.h>

#include "manager/docker/emit.h"
#include "manager/docker/routes.h"
#include "manager/docker/services.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/messages/log_lines.h"
#include "store/state/lookup.h"

enum stream_type { STREAM_STDOUT = 1, STREAM_STDERR, STREAM_SYSTEM_ERROR };
enum { FOLLOW_EVERY_MS = 200, FRAME_HEADER_SIZE = 8, LONGEST_MISS_LIST = 2000 };
/* A reader keeps one page, and the starts of lines that were stored in pieces. Longer lines go out in parts. */
enum { READER_PAGE_SIZE = 512 * 1024, MOST_UNFINISHED_BYTES = 1024 * 1024 };

struct source {
	uint64_t task;
	uint64_t node;
	struct log_joiner joiner;
	char *miss; /* why its log could not be read at the last try, or NULL */
	bool goes_on;
	UT_hash_handle hh;
};

struct log_reader {
	struct log_page_request request;
	uint64_t service, task; /* `task` is 0 for a whole service */
	struct source *sources;
	uint64_t since_ns, next_round_ms;
	bool follows, shows[2], has_timestamps, has_details;
	bool is_raw; /* a terminal's output has no frames */
	struct buffer misses;
};

static void forget_source(struct log_reader *reader, struct source *source)
{
	TABLE_DELETE(reader->sources, source);
	log_joiner_clear(&source->joiner);
	free(source->miss);
	free(source);
}

static void reader_free(void *data)
{
	struct log_reader *reader = data;
	TABLE_EACH(source, reader->sources)
		forget_source(reader, source);
	schema_clear(&log_page_request_schema, &reader->request);
	buffer_clear(&reader->misses);
	free(reader);
}

static void write_frame(struct docker_exchange *exchange, enum stream_type type, const struct buffer *text)
{
	uint8_t header[FRAME_HEADER_SIZE] = { (uint8_t)type };
	store_u32(header + 4, (uint32_t)text->size);
	if (!((struct log_reader *)exchange->data)->is_raw)
		buffer_add(&exchange->out, header, sizeof(header));
	buffer_add(&exchange->out, text->data, text->size);
}

static void write_timestamp(uint64_t wall_ns, struct buffer *out)
{
	char seconds[32];
	struct tm parts;
	strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&(time_t){ (time_t)(wall_ns / NS_PER_SECOND) }, &parts));
	buffer_printf(out, "%s.%09" PRIu64 "Z ", seconds, wall_ns % NS_PER_SECOND);
}

static void write_line(struct docker_exchange *exchange, const struct source *source, const struct log_line *line,
		       bool is_whole)
{
	const struct log_reader *reader = exchange->data;
	if (!reader->shows[line->is_stderr] || line->wall_ns < reader->since_ns)
		return;
	AUTO_BUFFER struct buffer text = { 0 };
	if (reader->has_timestamps)
		write_timestamp(line->wall_ns, &text);
	if (reader->has_details)
		buffer_printf(&text,
			      "com.docker.swarm.node.id=%s,com.docker.swarm.service.id=%s,com.docker.swarm.task.id=%s ",
			      id_text(source->node).text, id_text(reader->service).text, id_text(source->task).text);
	buffer_add(&text, line->text.data, line->text.size);
	if (is_whole)
		buffer_add_text(&text, "\n");
	write_frame(exchange, line->is_stderr ? STREAM_STDERR : STREAM_STDOUT, &text);
}

static void end_source(struct docker_exchange *exchange, struct source *source)
{
	struct log_reader *reader = exchange->data;
	for (struct log_line line; log_joiner_flush(&source->joiner, &line);)
		write_line(exchange, source, &line, true);
	if (source->miss && reader->misses.size <= LONGEST_MISS_LIST) {
		buffer_separate(&reader->misses, "; ");
		buffer_printf(&reader->misses, "no log from task %s: %s", id_text(source->task).text, source->miss);
	}
	forget_source(reader, source);
}

/* As in Swarm, logs that could not be read are named at the end, since such a frame makes a client stop. */
static void finish(struct docker_exchange *exchange)
{
	struct log_reader *reader = exchange->data;
	TABLE_EACH(source, reader->sources)
		end_source(exchange, source);
	if (reader->misses.size > 0) {
		AUTO_BUFFER struct buffer text = { 0 };
		buffer_printf(&text, "Error grabbing logs: warning: incomplete log stream: %s\n",
			      buffer_text(&reader->misses));
		write_frame(exchange, STREAM_SYSTEM_ERROR, &text);
	}
	docker_end(exchange);
}

static void on_task(struct docker_exchange *exchange, const void *item)
{
	struct log_reader *reader = exchange->data;
	const struct task_info *task = state_task(exchange->manager->state, ((const struct log_task *)item)->id);
	if (TABLE_FIND_ID(reader->sources, task->task.id))
		return;
	struct source *source = NEW(struct source);
	*source = (struct source){ task->task.id, task->task.node };
	TABLE_ADD_ID(reader->sources, task, source);
}

static void write_page(struct docker_exchange *exchange, const struct log_page *page)
{
	struct log_reader *reader = exchange->data;
	size_t longest = MAX(MOST_UNFINISHED_BYTES / MAX(HASH_COUNT(reader->sources), 1u), (unsigned)LOG_PIECE_SIZE);
	ARRAY_EACH(stored, &page->lines) {
		struct source *source = TABLE_FIND_ID(reader->sources, stored->task);
		struct log_line line = *stored;
		if (source && log_joiner_add(&source->joiner, &line, longest))
			write_line(exchange, source, &line, stored->text.size != LOG_PIECE_SIZE);
	}
	ARRAY_EACH(miss, &page->misses) {
		struct source *source = TABLE_FIND_ID(reader->sources, miss->task);
		if (source)
			text_replace(&source->miss, miss->reason);
	}
}

/* Forgets the tasks whose logs have ended, so that following a service for weeks takes no more memory. */
static void review_sources(struct docker_exchange *exchange, const struct log_bookmark *bookmark)
{
	struct log_reader *reader = exchange->data;
	ARRAY_EACH(position, &bookmark->positions) {
		struct source *source = TABLE_FIND_ID(reader->sources, position->task);
		if (!source)
			continue;
		source->goes_on = !position->ended;
		if (!position->was_missed && (position->ended || !bookmark->in_round))
			free(TAKE(source->miss));
	}
	TABLE_EACH(source, reader->sources) {
		if (source->goes_on)
			source->goes_on = false;
		else
			end_source(exchange, source);
	}
}

static bool has_more_to_follow(const struct docker_exchange *exchange)
{
	const struct log_reader *reader = exchange->data;
	if (reader->task == 0)
		return true;
	const struct task_info *task = state_task(exchange->manager->state, reader->task);
	const struct log_bookmark *bookmark = &reader->request.bookmark;
	if (!task || bookmark->positions.count == 0)
		return task && (!task_has_ended(&task->task) || task->task.pid != 0);
	const struct log_position *position = bookmark->positions.items;
	return !position->ended && !(position->was_missed && task_has_ended(&task->task));
}

/* Each round reports its own misses, so that a node which has come back leaves no error behind. */
static void await_next_round(struct docker_exchange *exchange)
{
	struct log_reader *reader = exchange->data;
	ARRAY_EACH(position, &reader->request.bookmark.positions)
		position->was_missed = false;
	reader->next_round_ms = manager_now(exchange->manager) + FOLLOW_EVERY_MS;
}

static void on_page(struct docker_exchange *exchange, const void *reply)
{
	struct log_reader *reader = exchange->data;
	const struct log_page *page = reply;
	write_page(exchange, page);
	review_sources(exchange, &page->bookmark);
	schema_clear(&log_bookmark_schema, &reader->request.bookmark);
	schema_copy(&log_bookmark_schema, &reader->request.bookmark, &page->bookmark);
	reader->request.from_tail = false; /* a task that starts later is shown from its first line */
	if (page->bookmark.in_round)
		docker_wake(exchange);
	else if (reader->follows && has_more_to_follow(exchange))
		await_next_round(exchange);
	else
		finish(exchange);
}

static void on_failure(struct docker_exchange *exchange, int code, const char *message)
{
	struct log_reader *reader = exchange->data;
	if (code != -ENOENT) { /* else what we read was removed */
		buffer_separate(&reader->misses, "; ");
		buffer_add_text(&reader->misses, message);
	}
	finish(exchange);
}

static void ask_for_page(struct docker_exchange *exchange)
{
	struct log_reader *reader = exchange->data;
	const struct service_info *service = state_service(exchange->manager->state, reader->service);
	/* The request names the service, and another may take that name. */
	if (reader->task == 0 && (!service || service->service.removed))
		finish(exchange);
	else if (manager_now(exchange->manager) >= reader->next_round_ms)
		docker_call(exchange,
			    &(struct docker_call){ METHOD_LOG_PAGE, &reader->request, on_task, on_page, on_failure });
}

static int read_arguments(const struct docker_exchange *exchange, struct log_reader *reader, struct error *err)
{
	reader->follows = docker_flag(exchange, "follow");
	reader->shows[0] = docker_flag(exchange, "stdout");
	reader->shows[1] = docker_flag(exchange, "stderr");
	reader->has_timestamps = docker_flag(exchange, "timestamps");
	reader->has_details = docker_flag(exchange, "details");
	if (!reader->shows[0] && !reader->shows[1])
		return error_set(err, -EINVAL, "Bad parameters: you must choose at least one stream");
	const char *text = text_or(docker_argument(exchange, "tail"), "all");
	int32_t tail = -1;
	if (!text_equal(text, "all") && integer_parse(text, &tail, err) < 0)
		return error_set(err, -EINVAL, "invalid value for \"tail\": expected a number or all, not \"%.40s\"",
				 text);
	int r = docker_time_argument(exchange, "since", &reader->since_ns, err);
	reader->request.from_tail = tail >= 0;
	reader->request.tail = (uint32_t)MAX(tail, 0);
	reader->request.since_ms = reader->since_ns / NS_PER_MS;
	reader->request.page_size = READER_PAGE_SIZE;
	return r;
}

/* `task` is NULL for all of the service's. */
static void stream_logs(struct docker_exchange *exchange, const struct service *service, const struct task *task)
{
	struct log_reader *reader = exchange->data = NEW(struct log_reader);
	exchange->free_data = reader_free;
	struct error err;
	if (docker_failed(exchange, read_arguments(exchange, reader, &err), &err) ||
	    (reader->follows && docker_refuses_follower(exchange)))
		return;
	reader->service = service->id;
	reader->task = task ? task->id : 0;
	reader->request.query.all = true;
	if (task)
		ARRAY_PUSH(&reader->request.query.names, xstrdup(id_text(task->id).text));
	else
		ARRAY_PUSH(&reader->request.query.services, xstrdup(service->name));
	const struct service_spec *spec = task ? service_spec_of(service, task->version) : NULL;
	const struct container *container = (spec ?: &service_current(service)->spec)->container;
	reader->is_raw = container && container->tty;
	bool is_named_so = !reader->is_raw && exchange->api_minor >= 42;
	docker_stream(exchange,
		      is_named_so ? "application/vnd.docker.multiplexed-stream" : "application/vnd.docker.raw-stream",
		      ask_for_page);
}

void docker_service_logs(struct docker_exchange *exchange)
{
	struct service_info *service = NULL;
	struct error err;
	int r = resolve_service(exchange->manager->state, exchange->name, &service, &err)
			?: team_check_service(docker_team(exchange), service, &err);
	if (!docker_lookup_failed(exchange, "service", r, &err))
		stream_logs(exchange, &service->service, NULL);
}

void docker_task_logs(struct docker_exchange *exchange)
{
	const struct task_info *task = docker_named_task(exchange);
	if (task)
		stream_logs(exchange, &task->service->service, &task->task);
}

/* `cluster audit`: prints the audit trail, and with --follow polls for more. */
#include "proto/model/audit.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/ctl/flags/since.h"
#include "tools/ctl/output/output.h"

enum { POLL_MS = 250 };

const struct option_row audit_options[] = {
	{ "follow", NULL, "go on printing records as they are made; JSON is then one object a line", 'f' },
	{ "since", "DURATION|TIME", "only those since then: 10m, or 2030-01-31T12:00:00Z" },
	{ "after", "NUMBER", "only those after the record with that number, to go on where a reader stopped" },
	{ 0 },
};

static void print_record(json_t *row)
{
	AUTO_BUFFER struct buffer rest = { 0 };
	if (!text_is_empty(row_text(row, "object")))
		buffer_printf(&rest, " %s", row_text(row, "object"));
	if (!text_is_empty(row_text(row, "detail")))
		buffer_printf(&rest, " [%s]", row_text(row, "detail"));
	buffer_printf(&rest, ": %s", row_text(row, "outcome"));
	if (row_number(row, "count") > 1)
		buffer_printf(&rest, " %lld times", row_number(row, "count"));
	if (!text_is_empty(row_text(row, "message")))
		buffer_printf(&rest, " (%s)", row_text(row, "message"));
	print_line("%s  %s (%s, from %s)  %s%s", row_text(row, "time"), row_text(row, "actor"), row_text(row, "role"),
		   row_text(row, "from"), row_text(row, "action"), buffer_text(&rest));
}

static void keep_record(void *rows, void *record)
{
	json_array_append_new(rows, schema_to_json(&audit_record_schema, record));
}

static void drop_records(void *rows)
{
	json_array_clear(rows);
}

/* A page counts only once it is whole, so a manager that is lost in the middle of one causes no gap and no repeat. */
static int read_page(struct ctl *ctl, const struct audit_request *request, json_t *rows, struct audit_page *ret)
{
	struct client_call call = ctl_call_for(ctl, METHOD_AUDIT_LIST, request);
	call.on_item = keep_record;
	call.on_retry = drop_records;
	call.data = rows;
	return client_call(&ctl->client, &call, ret, &ctl->err);
}

static void warn_of_horizon(const char *kind, uint64_t dropped_until_ms, uint64_t since_ms)
{
	if (dropped_until_ms != 0 && dropped_until_ms >= since_ms)
		log_complain("warning: the records of %s up to %s are no longer kept", kind,
			     time_text(dropped_until_ms).text);
}

struct reader {
	struct audit_request request;
	bool has_begun;
	bool expects_all; /* it has caught up once, or was told where to go on, so a gap is a loss */
	bool is_waiting;  /* for a manager or a quorum */
};

static void note_page(struct reader *reader, const struct audit_page *page)
{
	if (reader->expects_all && page->missed > 0) {
		log_complain("warning: %" PRIu64 " of the records between %" PRIu64 " and %" PRIu64
			     " were dropped before they were read",
			     page->missed, reader->request.after, page->last);
	} else if (!reader->expects_all && !reader->has_begun) {
		warn_of_horizon("changes", page->changes_dropped_until_ms, reader->request.since_ms);
		warn_of_horizon("refusals", page->refusals_dropped_until_ms, reader->request.since_ms);
	}
	if (reader->has_begun && page->epoch != reader->request.epoch)
		log_complain("warning: the cluster was restored or recovered, so the numbers of records may repeat");
	reader->request.after = page->last;
	reader->request.epoch = page->epoch;
	reader->expects_all |= !page->has_more;
	reader->has_begun = true;
	reader->is_waiting = false;
}

/* Prints all that there is so far, or appends it to `document` if that is not NULL. */
static int catch_up(struct ctl *ctl, struct reader *reader, json_t *document)
{
	for (struct audit_page page = { .has_more = true }; page.has_more;) {
		json_auto_t *rows = json_array();
		int r = read_page(ctl, &reader->request, rows, &page);
		if (r < 0)
			return r;
		note_page(reader, &page);
		size_t index;
		json_t *row;
		json_array_foreach(rows, index, row) {
			if (document)
				json_array_append(document, row);
			else if (ctl->json)
				print_json_line(row);
			else
				print_record(row);
		}
	}
	return 0;
}

static int follow(struct ctl *ctl, struct reader *reader)
{
	for (;; uv_sleep(POLL_MS)) {
		int r = catch_up(ctl, reader, NULL);
		if (r < 0 && (r != -EAGAIN || !reader->has_begun))
			return r;
		if (r < 0 && !reader->is_waiting)
			log_complain("warning: %s; trying again", ctl->err.message);
		reader->is_waiting = r < 0;
		if (fflush(stdout) != 0)
			return error_errno(&ctl->err, "cannot write the records");
		if (ctl->deadline_ms != 0 && clock_monotonic_ms() + POLL_MS + POLL_MS >= ctl->deadline_ms)
			return r;
	}
}

static int number_parse(const char *text, uint64_t *ret, struct error *err)
{
	if (!digits_parse(text, ret))
		return error_set(err, -EINVAL, "expected a record's number, not \"%.40s\"", text);
	return 0;
}

int ctl_audit(struct ctl *ctl)
{
	struct reader reader = { .expects_all = option_given(&ctl->options, "after") };
	if (option_quantity(&ctl->options, "since", since_parse, &reader.request.since_ms, &ctl->err) < 0 ||
	    option_quantity(&ctl->options, "after", number_parse, &reader.request.after, &ctl->err) < 0)
		return -EINVAL;
	if (option_given(&ctl->options, "follow"))
		return follow(ctl, &reader);
	json_auto_t *document = ctl->json ? json_array() : NULL;
	int r = catch_up(ctl, &reader, document);
	if (r == 0 && document)
		print_document(ctl, document);
	return r;
}

/* `cluster events`: prints the events, and with --follow polls for more. */
#include "proto/base/units.h"
#include "proto/model/event.h"
#include "tools/ctl/flags/since.h"
#include "tools/ctl/output/output.h"

enum { POLL_MS = 250 };

const struct option_row event_options[] = {
	{ "follow", NULL, "go on printing them as they happen; JSON is then one object a line", 'f' },
	{ "since", "DURATION|TIME", "only those since then: 10m, or 2030-01-31T12:00:00Z" },
	{ 0 },
};

static void print_event(json_t *row)
{
	AUTO_BUFFER struct buffer repeats = { 0 };
	if (row_number(row, "count") > 1)
		buffer_printf(&repeats, " (%lld times in %s since %s)", row_number(row, "count"),
			      row_text(row, "service"), row_text(row, "first"));
	print_line("%s  %s %s: %s%s", row_text(row, "time"), row_text(row, "kind"), row_text(row, "name"),
		   row_text(row, "message"), buffer_text(&repeats));
}

int ctl_events(struct ctl *ctl)
{
	struct event_request request = { 0 };
	if (option_quantity(&ctl->options, "since", since_parse, &request.since_ms, &ctl->err) < 0)
		return -EINVAL;
	bool follows = option_given(&ctl->options, "follow");
	for (;; uv_sleep(POLL_MS)) {
		json_auto_t *rows = NULL;
		int r = ctl_list(ctl, METHOD_EVENT_LIST, &request, &rows);
		if (r < 0)
			return r;
		if (ctl->json && !follows) {
			print_document(ctl, rows);
			return 0;
		}
		size_t index;
		json_t *row;
		json_array_foreach(rows, index, row) {
			request.after = (uint64_t)row_number(row, "number");
			if (ctl->json)
				print_json_line(row);
			else
				print_event(row);
		}
		if (!follows || fflush(stdout) != 0 ||
		    (ctl->deadline_ms != 0 && clock_monotonic_ms() + POLL_MS + POLL_MS >= ctl->deadline_ms))
			return 0;
	}
}

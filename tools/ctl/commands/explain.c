/* `service explain`. */
#include "proto/base/text.h"
#include "proto/messages/explanation.h"
#include "proto/messages/messages.h"
#include "tools/ctl/output/output.h"
#include "tools/ctl/output/shares.h"

const struct option_row explain_options[] = {
	{ "save", "FILE", "also write the case as a scenario for `paddock simulate`" }, { 0 }
};

static void write_scores(json_t *candidate, struct buffer *cell)
{
	size_t index;
	json_t *score, *scores = json_object_get(candidate, "scores");
	json_array_foreach(scores, index, score) {
		buffer_separate(cell, " + ");
		buffer_printf(cell, "%lld x %s %lld", row_number(score, "weight"), row_text(score, "name"),
			      row_number(score, "score"));
	}
}

static void write_reasons(json_t *miss, struct buffer *cell)
{
	write_texts(json_object_get(miss, "reasons"), "; ", cell);
}

static void write_notes(json_t *candidate, struct buffer *cell)
{
	write_texts(json_object_get(candidate, "notes"), "; ", cell);
}

static void print_section(struct ctl *ctl, const char *title, json_t *rows, const struct column *columns)
{
	if (json_array_size(rows) > 0) {
		printf("\n%s:\n", title);
		print_rows(ctl, rows, columns);
	}
}

static void print_gang(const struct explanation *explanation)
{
	const struct gang_explanation *gang = explanation->gang;
	print_line("Its gang %s has %u of %u members placed, and needs %u%s%s", gang->name, gang->bound, gang->size,
		   gang->needed, gang->domain ? "; within " : "", text_or(gang->domain, ""));
	print_shares("start", &gang->nodes);
	if (gang->message && !text_after(explanation->message ?: "", gang->message))
		print_line("  would wait: %s", gang->message);
}

static void print_explanation(struct ctl *ctl, const struct explanation *explanation, json_t *json)
{
	static const struct column tallies[] = {
		{ "RULE", "rule" }, { "NODES", "nodes" }, { "REASON", "reason" }, { 0 }
	};
	static const struct column misses[] = { { "NODE", "node" }, { "REASONS", .write = write_reasons }, { 0 } };
	static const struct column candidates[] = {
		{ "NODE", "node" },
		{ "FAILURES", "recent_failures" },
		{ "SCORE", "score" },
		{ "SERVICE TASKS", "service_tasks" },
		{ "TASKS", "tasks" },
		{ "SCORES", .write = write_scores },
		{ "NOTES", .write = write_notes },
		{ 0 },
	};
	if (explanation->waiting > 0)
		print_line("%s has %u waiting task%s: %s", explanation->service, explanation->waiting,
			   plural(explanation->waiting), text_or(explanation->message, "not judged yet"));
	else
		print_line("%s has no waiting task; this is for one more", explanation->service);
	print_line("Nodes that fit: %u of %u%s%s", explanation->feasible, explanation->nodes,
		   explanation->chosen ? "; it would go to " : "", text_or(explanation->chosen, ""));
	if (explanation->held)
		print_line("Counted as taken: %s", explanation->held);
	if (explanation->gang)
		print_gang(explanation);
	AUTO_BUFFER struct buffer victims = { 0 };
	write_texts(json_object_get(json, "victims"), ", ", &victims);
	if (explanation->preempts_on)
		print_line("It would fit on %s %s%s", explanation->preempts_on,
			   victims.size > 0 ? "by evicting " : "once the tasks that are stopping have ended",
			   buffer_text(&victims));
	print_section(ctl, "Refused, each node by the first rule that it fails", json_object_get(json, "refused"),
		      tallies);
	print_section(ctl, "Nearest misses", json_object_get(json, "misses"), misses);
	print_section(ctl, "Best nodes", json_object_get(json, "candidates"), candidates);
}

static void add_piece(void *scenario, void *item)
{
	const struct opaque *piece = item;
	buffer_add(scenario, piece->bytes.data, piece->bytes.size);
}

static void drop_pieces(void *scenario)
{
	buffer_clear(scenario);
}

static int save(const char *path, const struct buffer *scenario, struct error *err)
{
	FILE *file = fopen(path, "we");
	bool written = file && fprintf(file, "%s\n", buffer_text(scenario)) >= 0;
	if (!file || fclose(file) != 0 || !written)
		return error_set(err, -EIO, "cannot write %s: %s", path, strerror(errno));
	return 0;
}

int ctl_explain(struct ctl *ctl)
{
	const char *path = option_value(&ctl->options, "save");
	AUTO_BUFFER struct buffer scenario = { 0 };
	SCOPED(explanation, explanation);
	struct explain_request request = { ctl->operands.items[0], path != NULL };
	struct client_call call = ctl_call_for(ctl, METHOD_SERVICE_EXPLAIN, &request);
	call.on_item = add_piece;
	call.on_retry = drop_pieces;
	call.data = &scenario;
	int r = client_call(&ctl->client, &call, &explanation, &ctl->err);
	if (r < 0)
		return r;
	json_auto_t *json = schema_to_json(&explanation_schema, &explanation);
	if (ctl->json)
		print_document(ctl, json);
	else
		print_explanation(ctl, &explanation, json);
	return path ? save(path, &scenario, &ctl->err) : 0;
}

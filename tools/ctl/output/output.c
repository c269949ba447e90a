#include "tools/ctl/output/output.h"

#include <libsmartcols/libsmartcols.h>
#include <stdarg.h>
#include <unistd.h>

#include "proto/base/json.h"
#include "proto/base/text.h"
#include "proto/stack/yaml_print.h"
#include "tools/ctl/output/readable.h"

const char *row_text(json_t *row, const char *field)
{
	return text_or(member_text(row, field), "");
}

json_int_t row_number(json_t *row, const char *field)
{
	return json_integer_value(json_object_get(row, field));
}

void write_task_name(json_t *task, struct buffer *cell)
{
	if (row_number(task, "slot") > 0)
		buffer_printf(cell, "%s.%lld", row_text(task, "service"), row_number(task, "slot"));
	else
		buffer_printf(cell, "%s.%s", row_text(task, "service"), row_text(task, "node"));
}

void write_texts(json_t *list, const char *separator, struct buffer *cell)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		buffer_printf(cell, "%s%s", i > 0 ? separator : "", json_string_value(json_array_get(list, i)));
}

static size_t json_flags(void)
{
	static size_t flags;
	if (flags == 0)
		flags = JSON_REAL_PRECISION(15) | (isatty(STDOUT_FILENO) ? JSON_ENSURE_ASCII : 0);
	return flags;
}

static void print_json(json_t *json, size_t flags)
{
	json_dumpf(json, stdout, flags | json_flags());
	putchar('\n');
}

void print_json_line(json_t *json)
{
	print_json(json, 0);
}

void print_document(const struct ctl *ctl, json_t *document)
{
	if (ctl->json)
		print_json(document, JSON_INDENT(2));
	else
		yaml_print(document, stdout);
}

void print_line(const char *format, ...)
{
	char text[2048];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	AUTO_BUFFER struct buffer line = { 0 };
	text_add_printable(&line, text, strlen(text));
	puts(buffer_text(&line));
}

static void write_field(json_t *value, struct buffer *cell)
{
	if (json_is_string(value))
		buffer_add_text(cell, json_string_value(value));
	else if (json_is_integer(value))
		buffer_printf(cell, "%lld", json_integer_value(value));
	else if (json_is_boolean(value))
		buffer_add_text(cell, json_is_true(value) ? "yes" : "no");
	else if (json_is_array(value))
		write_texts(value, ",", cell);
}

static void write_cell(json_t *row, const struct column *column, struct buffer *cell)
{
	if (column->write)
		column->write(row, cell);
	else
		write_field(json_object_get(row, column->field), cell);
}

static void add_line(struct libscols_table *table, json_t *row, const struct column *columns)
{
	struct libscols_line *line = must_have(scols_table_new_line(table, NULL));
	for (size_t i = 0; columns[i].title; i++) {
		AUTO_BUFFER struct buffer cell = { 0 };
		AUTO_BUFFER struct buffer printable = { 0 };
		write_cell(row, &columns[i], &cell);
		text_add_printable(&printable, buffer_text(&cell), cell.size);
		scols_line_set_data(line, i, text_or(buffer_text(&printable), columns[i + 1].title ? "-" : ""));
	}
}

struct filter {
	const struct column *column;
	const char *value;
};

/* Collects rows in the form in which they will be printed, which is far smaller than their JSON objects. */
struct printout {
	const struct column *columns;
	ARRAY(struct filter) filters;
	const struct column *only;    /* with --quiet */
	struct libscols_table *table; /* NULL for JSON and with --quiet */
	struct buffer text;           /* otherwise; JSON is without its brackets */
};

static const struct column *column_titled(const struct column *columns, const char *title)
{
	for (; columns->title; columns++)
		if (strcasecmp(columns->title, title) == 0)
			return columns;
	return NULL;
}

static int add_filter(struct printout *printout, const char *text, struct error *err)
{
	const char *equals = strchrnul(text, '=');
	AUTO_FREE char *title = xstrndup(text, (size_t)(equals - text));
	const struct column *column =
		column_titled(printout->columns, text_equal(title, "desired-state") ? "desired" : title);
	if (!column || !*equals)
		return error_set(err, -EINVAL,
				 "--filter: expected COLUMN=VALUE with a column of this table, not \"%.80s\"; for "
				 "other fields, use --format json, and jq",
				 text);
	*ARRAY_ADD(&printout->filters) = (struct filter){ column, equals + 1 };
	return 0;
}

static bool filter_matches(const struct filter *filter, json_t *row)
{
	AUTO_BUFFER struct buffer cell = { 0 };
	write_cell(row, filter->column, &cell);
	const char *rest = text_after(buffer_text(&cell), filter->value), *title = filter->column->title;
	return rest && (!*rest || text_equal(title, "ID") || text_equal(title, "NAME"));
}

/* As in Docker, a row must match one of the filters of each column. */
static bool is_wanted(const struct printout *printout, json_t *row)
{
	ARRAY_EACH(filter, &printout->filters) {
		bool matches = false;
		ARRAY_EACH(alternative, &printout->filters)
			matches |= alternative->column == filter->column && filter_matches(alternative, row);
		if (!matches)
			return false;
	}
	return true;
}

static int printout_begin(struct printout *printout, struct ctl *ctl)
{
	ARRAY_EACH(use, &ctl->options.used)
		if (text_equal(use->row->name, "filter") && add_filter(printout, use->value, &ctl->err) < 0)
			return -EINVAL;
	bool is_quiet = option_given(&ctl->options, "quiet");
	if (is_quiet && ctl->json)
		return error_set(&ctl->err, -EINVAL, "--quiet does not go with --format json");
	if (is_quiet)
		printout->only = column_titled(printout->columns, "ID") ?: column_titled(printout->columns, "DIGEST") ?: printout->columns;
	if (is_quiet || ctl->json)
		return 0;
	struct libscols_table *table = printout->table = must_have(scols_new_table());
	scols_table_set_column_separator(table, "  ");
	scols_table_enable_noencoding(table, true);
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER); /* a reason is never cut short */
	for (const struct column *column = printout->columns; column->title; column++)
		must_have(scols_table_new_column(table, column->title, 0, 0));
	return 0;
}

static void printout_clear(struct printout *printout)
{
	scols_unref_table(printout->table);
	array_clear(&printout->filters);
	buffer_clear(&printout->text);
}

static void printout_add(void *data, json_t *row)
{
	struct printout *printout = data;
	if (!is_wanted(printout, row))
		return;
	if (printout->table) {
		add_line(printout->table, row, printout->columns);
	} else if (printout->only) {
		AUTO_BUFFER struct buffer cell = { 0 };
		write_cell(row, printout->only, &cell);
		text_add_printable(&printout->text, buffer_text(&cell), cell.size);
		buffer_add_text(&printout->text, "\n");
	} else {
		json_auto_t *alone = json_pack("[O]", row);
		AUTO_FREE char *text = must_have(json_dumps(alone, JSON_INDENT(2) | JSON_EMBED | json_flags()));
		buffer_separate(&printout->text, ",");
		buffer_add(&printout->text, text, strlen(text) - strlen("\n"));
	}
}

static void printout_empty(void *data)
{
	struct printout *printout = data;
	if (printout->table)
		scols_table_remove_lines(printout->table);
	buffer_clear(&printout->text);
}

static void printout_print(struct printout *printout)
{
	if (printout->only)
		fputs(buffer_text(&printout->text), stdout);
	else if (!printout->table)
		printf("[%s%s]\n", buffer_text(&printout->text), printout->text.size > 0 ? "\n" : "");
	else if (!scols_table_is_empty(printout->table))
		scols_print_table(printout->table);
	else /* the library prints no heading over nothing */
		for (const struct column *column = printout->columns; column->title; column++)
			printf("%s%s", column->title, column[1].title ? "  " : "\n");
}

int print_rows(struct ctl *ctl, json_t *rows, const struct column *columns)
{
	AUTO(printout_clear) struct printout printout = { columns };
	if (printout_begin(&printout, ctl) < 0)
		return -EINVAL;
	for (size_t i = 0; i < json_array_size(rows); i++)
		printout_add(&printout, json_array_get(rows, i));
	printout_print(&printout);
	return 0;
}

static int print_as_document(struct ctl *ctl, enum method method, const void *request)
{
	json_auto_t *rows = NULL;
	int r = ctl_list(ctl, method, request, &rows);
	if (r < 0)
		return r;
	json_auto_t *shown = ctl->json ? json_incref(rows) : readable_document(rows);
	print_document(ctl, shown);
	return 0;
}

int print_listing(struct ctl *ctl, enum method method, const void *request, const struct column *columns)
{
	if (!columns)
		return print_as_document(ctl, method, request);
	AUTO(printout_clear) struct printout printout = { columns };
	int r = printout_begin(&printout, ctl)
			?: ctl_list_into(ctl, method, request,
					 (struct row_sink){ printout_add, printout_empty, &printout });
	if (r == 0)
		printout_print(&printout);
	return r;
}

json_t *change_row(const char *id, const char *name, const char *action)
{
	json_t *row = schema_to_json(&change_schema, &(struct change){ .name = (char *)name });
	json_object_update_new(row, json_pack("{s:s?, s:s}", "id", id, "action", action));
	return row;
}

void print_field_change(const char *field, const char *from, const char *to)
{
	AUTO(readable_field_clear) struct readable_field old = readable_field(field, from);
	AUTO(readable_field_clear) struct readable_field new = readable_field(field, to);
	if (from && to && text_equal(old.value, new.value)) /* rounding would hide the difference */
		print_line("  ~ %s: %s -> %s", field, from, to);
	else if (from && to)
		print_line("  ~ %s: %s -> %s", new.path, old.value, new.value);
	else
		print_line("  %c %s: %s", to ? '+' : '-', to ? new.path : old.path, to ? new.value : old.value);
}

#include "tools/ctl/output/output.h"

#include <libsmartcols/libsmartcols.h>
#include <stdarg.h>
#include <unistd.h>

#include "proto/base/text.h"
#include "tools/stack/yaml_print.h"

const char *row_text(json_t *row, const char *field)
{
	return text_or(json_string_value(json_object_get(row, field)), "");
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

static void write_field(const json_t *value, struct buffer *cell)
{
	if (json_is_string(value))
		buffer_add_text(cell, json_string_value(value));
	else if (json_is_integer(value))
		buffer_printf(cell, "%lld", json_integer_value(value));
	else if (json_is_boolean(value))
		buffer_add_text(cell, json_is_true(value) ? "yes" : "no");
}

static void add_line(struct libscols_table *table, json_t *row, const struct column *columns)
{
	struct libscols_line *line = must_have(scols_table_new_line(table, NULL));
	for (size_t i = 0; columns[i].title; i++) {
		AUTO_BUFFER struct buffer cell = { 0 };
		AUTO_BUFFER struct buffer printable = { 0 };
		if (columns[i].write)
			columns[i].write(row, &cell);
		else
			write_field(json_object_get(row, columns[i].field), &cell);
		text_add_printable(&printable, buffer_text(&cell), cell.size);
		scols_line_set_data(line, i, text_or(buffer_text(&printable), columns[i + 1].title ? "-" : ""));
	}
}

/* Collects rows in the form in which they will be printed, which is far smaller than their JSON objects. */
struct printout {
	const struct column *columns;
	struct libscols_table *table; /* NULL for JSON */
	struct buffer json;           /* without its brackets */
};

static struct printout printout_new(const struct ctl *ctl, const struct column *columns)
{
	if (ctl->json)
		return (struct printout){ columns };
	struct libscols_table *table = must_have(scols_new_table());
	scols_table_set_column_separator(table, "  ");
	scols_table_enable_noencoding(table, true);
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER); /* a reason is never cut short */
	for (const struct column *column = columns; column->title; column++)
		must_have(scols_table_new_column(table, column->title, 0, 0));
	return (struct printout){ columns, table };
}

static void printout_clear(struct printout *printout)
{
	scols_unref_table(printout->table);
	buffer_clear(&printout->json);
}

static void printout_add(void *data, json_t *row)
{
	struct printout *printout = data;
	if (printout->table) {
		add_line(printout->table, row, printout->columns);
		return;
	}
	json_auto_t *alone = json_pack("[O]", row);
	AUTO_FREE char *text = must_have(json_dumps(alone, JSON_INDENT(2) | JSON_EMBED | json_flags()));
	buffer_separate(&printout->json, ",");
	buffer_add(&printout->json, text, strlen(text) - strlen("\n"));
}

static void printout_empty(void *data)
{
	struct printout *printout = data;
	if (printout->table)
		scols_table_remove_lines(printout->table);
	buffer_clear(&printout->json);
}

static void printout_print(struct printout *printout)
{
	if (!printout->table)
		printf("[%s%s]\n", buffer_text(&printout->json), printout->json.size > 0 ? "\n" : "");
	else if (!scols_table_is_empty(printout->table))
		scols_print_table(printout->table);
	else /* the library prints no heading over nothing */
		for (const struct column *column = printout->columns; column->title; column++)
			printf("%s%s", column->title, column[1].title ? "  " : "\n");
}

void print_rows(const struct ctl *ctl, json_t *rows, const struct column *columns)
{
	AUTO(printout_clear) struct printout printout = printout_new(ctl, columns);
	for (size_t i = 0; i < json_array_size(rows); i++)
		printout_add(&printout, json_array_get(rows, i));
	printout_print(&printout);
}

static int print_as_document(struct ctl *ctl, enum method method, const void *request)
{
	json_auto_t *rows = NULL;
	int r = ctl_list(ctl, method, request, &rows);
	if (r == 0)
		print_document(ctl, rows);
	return r;
}

int print_listing(struct ctl *ctl, enum method method, const void *request, const struct column *columns)
{
	if (!columns)
		return print_as_document(ctl, method, request);
	AUTO(printout_clear) struct printout printout = printout_new(ctl, columns);
	int r = ctl_list_into(ctl, method, request, (struct row_sink){ printout_add, printout_empty, &printout });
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
	if (from && to)
		print_line("  ~ %s: %s -> %s", field, from, to);
	else
		print_line("  %c %s: %s", to ? '+' : '-', field, to ? to : from);
}

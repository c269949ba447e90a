/* Tables for people and JSON for scripts, from the same rows. Users' text never reaches a terminal as control codes. */
#pragma once

#include "proto/base/buffer.h"
#include "tools/ctl/ctl.h"

struct column {
	const char *title;                               /* NULL ends a table */
	const char *field;                               /* a string, a number, a truth value or a list of strings */
	void (*write)(json_t *row, struct buffer *cell); /* in place of `field` */
};

/* Prints a table or JSON, as --format, --quiet and --filter say. */
int print_rows(struct ctl *ctl, json_t *rows, const struct column *columns);
/* Prints JSON with --format json, and YAML otherwise. */
void print_document(const struct ctl *ctl, json_t *document);
void print_json_line(json_t *json);
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* Calls a listing method and prints a table, or a document if `columns` is NULL. */
int print_listing(struct ctl *ctl, enum method method, const void *request, const struct column *columns);

const char *row_text(json_t *row, const char *field);
json_int_t row_number(json_t *row, const char *field);
/* Writes SERVICE.SLOT, or SERVICE.NODE in a global service. */
void write_task_name(json_t *task, struct buffer *cell);
void write_texts(json_t *list, const char *separator, struct buffer *cell);
/* Makes the JSON row for a change that the manager does not describe, with the usual fields. `id` may be NULL. */
json_t *change_row(const char *id, const char *name, const char *action);
/* Prints an indented "~ FIELD: OLD -> NEW", "+ FIELD: NEW" or "- FIELD: OLD". */
void print_field_change(const char *field, const char *from, const char *to);

#include "agent/net/map_edit.h"

#include <stdarg.h>
#include <stdio.h>

/* A command's elements go into one netlink attribute, which holds 64 KiB. */
enum { ELEMENTS_A_COMMAND = 500, LONGEST_ELEMENT = 128 };

PRINTF_LIKE(3, 0)
static void append(struct map_edit *edit, struct element_list *list, const char *format, va_list arguments)
{
	char element[LONGEST_ELEMENT];
	vsnprintf(element, sizeof(element), format, arguments);
	if (list->count % ELEMENTS_A_COMMAND == 0)
		buffer_printf(&list->text, "%s%s element %s %s { %s", list->count > 0 ? " }\n" : "",
			      list == &edit->added ? "add" : "delete", edit->table, edit->map, element);
	else
		buffer_printf(&list->text, ", %s", element);
	list->count++;
}

void map_edit_delete(struct map_edit *edit, const char *key_format, ...)
{
	va_list arguments;
	va_start(arguments, key_format);
	append(edit, &edit->deleted, key_format, arguments);
	va_end(arguments);
}

void map_edit_add(struct map_edit *edit, const char *element_format, ...)
{
	va_list arguments;
	va_start(arguments, element_format);
	append(edit, &edit->added, element_format, arguments);
	va_end(arguments);
}

static void finish(struct element_list *list, struct buffer *out)
{
	if (list->count > 0)
		buffer_printf(out, "%s }\n", buffer_text(&list->text));
	buffer_clear(&list->text);
	list->count = 0;
}

void map_edit_finish(struct map_edit *edit, struct buffer *out)
{
	finish(&edit->deleted, out);
	finish(&edit->added, out);
}

#include "proto/base/command_list.h"

#include <jansson.h>

void command_list_print(const char *name, const char *usage, const char *summary,
			const struct option_row *const *tables, bool operand_ends_options)
{
	json_t *options = json_array();
	for (; *tables; tables++)
		for (const struct option_row *row = *tables; row->name; row++)
			json_array_append_new(options, json_pack("{s:s, s:s, s:s, s:s}", "name", row->name, "value",
								 row->value ?: "", "help", row->help, "letter",
								 (char[]){ row->letter, '\0' }));
	json_auto_t *command =
		must_have(json_pack("{s:s, s:s, s:s, s:o, s:b}", "name", name, "usage", usage, "summary", summary,
				    "options", options, "operand_ends_options", operand_ends_options));
	json_dumpf(command, stdout, JSON_COMPACT);
	putchar('\n');
}

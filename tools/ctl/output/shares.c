#include "tools/ctl/output/shares.h"

#include "proto/base/text.h"
#include "tools/ctl/output/output.h"

void print_shares(const char *verb, const node_share_array *shares)
{
	enum { NODES_NAMED = 12 };
	AUTO_BUFFER struct buffer places = { 0 };
	uint32_t tasks = 0;
	for (size_t i = 0; i < shares->count; i++) {
		tasks += shares->items[i].tasks;
		if (i < NODES_NAMED)
			buffer_printf(&places, "%s%u on %s", i > 0 ? ", " : "", shares->items[i].tasks,
				      shares->items[i].node);
	}
	if (shares->count > NODES_NAMED)
		buffer_printf(&places, ", and on %zu more nodes", shares->count - NODES_NAMED);
	if (tasks > 0)
		print_line("  would %s %u task%s: %s", verb, tasks, plural(tasks), buffer_text(&places));
}

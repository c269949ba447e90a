#include "proto/messages/stack_totals.h"

#include "proto/base/text.h"

void stack_totals_add(struct stack_total **totals, const struct stack_view *part)
{
	if (text_is_empty(part->name))
		return;
	struct stack_total *total;
	HASH_FIND_STR(*totals, part->name, total);
	if (!total) {
		total = NEW(struct stack_total);
		total->view.name = xstrdup(part->name);
		HASH_ADD_STR(*totals, view.name, total);
	}
	total->view.services += part->services;
	total->view.replicas += part->replicas;
	total->view.running += part->running;
}

void stack_totals_clear(struct stack_total **totals)
{
	TABLE_EACH(total, *totals)
		free(total->view.name);
	TABLE_FREE(*totals);
}

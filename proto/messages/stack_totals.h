/* Adds up services by stack, for `stack ls`. A manager does this, and so does `ctl` when its manager is too old to. */
#pragma once

#include "proto/base/table.h"
#include "proto/messages/views.h"

/* A table by name, in the order in which the stacks were first added. */
struct stack_total {
	struct stack_view view;
	UT_hash_handle hh;
};

/* Adds the counts of `part` to those of the stack that it names. A part without a name is in no stack. */
void stack_totals_add(struct stack_total **totals, const struct stack_view *part);
void stack_totals_clear(struct stack_total **totals);

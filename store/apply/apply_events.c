/* The cluster's events. They are part of the state, so every manager tells the same story. */
#include <stdarg.h>
#include <stdio.h>

#include "proto/base/text.h"
#include "store/apply/apply.h"

enum { EVENTS_KEPT = 1000, DROPPED_AT_ONCE = 100 };

void apply_event(struct applying *applying, const char *kind, const char *name, const char *format, ...)
{
	char text[2 * LONGEST_TASK_MESSAGE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	typeof(applying->state->events) *events = &applying->state->events;
	uint64_t number = events->count > 0 ? events->items[events->count - 1].number + 1 : 1;
	if (events->count >= EVENTS_KEPT + DROPPED_AT_ONCE) {
		for (size_t i = 0; i < DROPPED_AT_ONCE; i++)
			schema_clear(&event_schema, &events->items[i]);
		events->count -= DROPPED_AT_ONCE;
		memmove(events->items, events->items + DROPPED_AT_ONCE, events->count * sizeof(struct event));
	}
	*ARRAY_ADD(events) = (struct event){ .number = number,
					     .time_ms = applying->now_ms,
					     .kind = xstrdup(kind),
					     .name = xstrdup(name),
					     .message = xstrdup(text_shorten(text, LONGEST_TASK_MESSAGE)) };
}

void apply_events_of_outcome(struct applying *applying, const char *kind)
{
	ARRAY_EACH(change, &applying->outcome->changes)
		if (change->action != ACTION_UNCHANGED)
			apply_event(applying, text_or(change->kind, kind), change->name, "%s%s%s",
				    enum_name(change_action_names, change->action), change->detail ? ": " : "",
				    text_or(change->detail, ""));
}

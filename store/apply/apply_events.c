/* The cluster's events. They are part of the state, so every manager tells the same story. */
#include <stdarg.h>
#include <stdio.h>

#include "proto/base/text.h"
#include "store/apply/apply.h"

enum { EVENTS_KEPT = 1000, DROPPED_AT_ONCE = 100, FOLD_WITHIN_MS = 10 * 60 * 1000 };

static bool is_routine(const struct event *event)
{
	return text_equal(event->kind, "task") || text_equal(event->kind, EVENT_OF_RUN);
}

/* Whether more than half of EVENTS_KEPT are routine. It reads only as many events as it takes to know. */
static bool routine_prevails(const struct state *state)
{
	size_t routine = 0, unread = state->events.count;
	while (routine <= EVENTS_KEPT / 2 && routine + unread > EVENTS_KEPT / 2)
		routine += is_routine(&state->events.items[--unread]);
	return routine > EVENTS_KEPT / 2;
}

/* Drops the oldest events. Routine ones go first while they are the majority, so that they crowd out no others. */
static void drop_oldest(struct state *state)
{
	bool spares_others = cluster_is_at(state, CLUSTER_1_1) && routine_prevails(state);
	struct event *events = state->events.items;
	size_t seen = 0, kept = 0;
	for (; seen - kept < DROPPED_AT_ONCE; seen++) {
		if (spares_others && !is_routine(&events[seen]))
			events[kept++] = events[seen];
		else
			schema_clear(&event_schema, &events[seen]);
	}
	memmove(events + kept, events + seen, (state->events.count - seen) * sizeof(*events));
	state->events.count -= DROPPED_AT_ONCE;
}

void apply_event(struct applying *applying, const char *kind, const char *name, const char *format, ...)
{
	char text[2 * LONGEST_TASK_MESSAGE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	typeof(applying->state->events) *events = &applying->state->events;
	uint64_t number = events->count > 0 ? events->items[events->count - 1].number + 1 : 1;
	if (events->count >= EVENTS_KEPT + DROPPED_AT_ONCE)
		drop_oldest(applying->state);
	*ARRAY_ADD(events) = (struct event){ .number = number,
					     .time_ms = applying->now_ms,
					     .kind = xstrdup(kind),
					     .name = xstrdup(name),
					     .message = xstrdup(text_shorten(text, LONGEST_TASK_MESSAGE)),
					     .team = apply_event_team(applying->state, kind, name) };
}

void apply_fold_failure(struct applying *applying, const char *service)
{
	if (!cluster_is_at(applying->state, CLUSTER_1_1))
		return;
	typeof(applying->state->events) *events = &applying->state->events;
	struct event *latest = &events->items[events->count - 1];
	latest->service = xstrdup(service);
	latest->count = 1;
	latest->first_ms = latest->time_ms;
	for (size_t i = events->count - 1; i-- > 0 && events->items[i].time_ms + FOLD_WITHIN_MS > latest->time_ms;) {
		struct event *earlier = &events->items[i];
		/* A message is "STATE on NODE: CAUSE", and the causes must be the same. */
		if (!text_equal(earlier->service, service) ||
		    !text_equal(strchr(earlier->message, ':'), strchr(latest->message, ':')))
			continue;
		latest->count += earlier->count;
		latest->first_ms = earlier->first_ms;
		schema_clear(&event_schema, earlier);
		ARRAY_REMOVE(events, earlier);
		return;
	}
}

void apply_event_object(struct applying *applying, uint64_t id, enum event_action action, const char *state)
{
	if (!cluster_is_at(applying->state, CLUSTER_1_1) || id == 0)
		return;
	struct event *latest = &applying->state->events.items[applying->state->events.count - 1];
	latest->id = id;
	latest->action = (int)action;
	latest->state = state ? xstrdup(state) : NULL;
	if (action == EVENT_REMOVE)
		apply_own_removal_event(applying, latest);
}

void apply_events_of_outcome(struct applying *applying, const char *kind)
{
	ARRAY_EACH(change, &applying->outcome->changes) {
		if (change->action == ACTION_UNCHANGED)
			continue;
		apply_event(applying, text_or(change->kind, kind), change->name, "%s%s%s",
			    enum_name(change_action_names, change->action), change->detail ? ": " : "",
			    text_or(change->detail, ""));
		apply_event_object(applying, change->id,
				   change->action == ACTION_CREATED   ? EVENT_CREATE
				   : change->action == ACTION_REMOVED ? EVENT_REMOVE
								      : EVENT_UPDATE,
				   NULL);
	}
}

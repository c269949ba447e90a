/* GET /events: the cluster's events that say an object has changed, without messages, which discovery may not see. */
#include "manager/docker/emit.h"
#include "manager/docker/filters.h"
#include "manager/docker/routes.h"
#include "manager/peers/contact.h"
#include "proto/base/id.h"
#include "proto/base/text.h"

/* A filter on one of these matches the start of any event's id or name, as in Docker. */
#define OBJECT_FILTERS "service node network secret config volume container image plugin daemon"

static const struct event_type {
	const char *kind;
	enum docker_access access;
	const char *state_attribute;
} types[] = {
	{ "service", DOCKER_DISCOVERY, "updatestate.new" },
	{ "node", DOCKER_DISCOVERY, "state.new" },
	{ "network", DOCKER_DISCOVERY },
	{ "secret", DOCKER_READ_ONLY },
	{ "config", DOCKER_READ_ONLY },
};

struct subscription {
	filter_array filters;
	uint64_t since_ms, until_ms;
	uint64_t last; /* the number of the last event that was sent or passed over */
};

static void subscription_free(void *data)
{
	filters_clear(&((struct subscription *)data)->filters);
	free(data);
}

static const struct event_type *type_of(const struct event *event)
{
	for (size_t i = 0; event->action != EVENT_NO_ACTION && i < COUNT_OF(types); i++)
		if (text_equal(event->kind, types[i].kind))
			return &types[i];
	return NULL;
}

static bool is_wanted(const filter_array *filters, const struct event *event, const label_array *attributes)
{
	AUTO(string_array_clear) string_array keys = { 0 };
	text_split(OBJECT_FILTERS, " ", &keys);
	ARRAY_EACH(key, &keys)
		if (!filters_match_id(filters, *key, event->id) && !filters_match_prefix(filters, *key, event->name))
			return false;
	return filters_match(filters, "type", event->kind) && filters_match(filters, "scope", "swarm") &&
	       filters_match(filters, "event", enum_name(event_action_names, event->action)) &&
	       filters_match_labels(filters, "label", attributes, NULL);
}

static void emit_event(struct docker_exchange *exchange, const struct event *event)
{
	const struct subscription *subscription = exchange->data;
	const struct event_type *type = type_of(event);
	if (!type || exchange->caller.access < type->access || event->time_ms < subscription->since_ms ||
	    event->time_ms > subscription->until_ms || !team_sees_event(docker_team(exchange), event))
		return;
	AUTO(labels_clear) label_array attributes = { 0 };
	labels_set(&attributes, "name", event->name);
	if (event->state && type->state_attribute)
		labels_set(&attributes, type->state_attribute, event->state);
	if (!is_wanted(&subscription->filters, event, &attributes))
		return;
	AUTO_BUFFER struct buffer line = { 0 };
	emit_object(&line, NULL);
	emit_text(&line, "Type", event->kind);
	emit_text(&line, "Action", enum_name(event_action_names, event->action));
	emit_object(&line, "Actor");
	emit_id(&line, "ID", event->id);
	emit_labels(&line, "Attributes", &attributes);
	emit_object_end(&line);
	emit_text(&line, "scope", "swarm");
	emit_number(&line, "time", event->time_ms / 1000);
	emit_number(&line, "timeNano", event->time_ms * NS_PER_MS);
	emit_object_end(&line);
	buffer_printf(&exchange->out, "%s\n", buffer_text(&line));
}

/* A stream that would miss events is cut off, so that its client lists the objects again. */
static void send_news(struct docker_exchange *exchange)
{
	struct subscription *subscription = exchange->data;
	const typeof(exchange->manager->state->events) *events = &exchange->manager->state->events;
	size_t first = events->count;
	while (first > 0 && events->items[first - 1].number > subscription->last)
		first--;
	bool has_missed =
		subscription->last > 0 && events->count > 0 && events->items[0].number > subscription->last + 1;
	if (has_missed || contact_leaderless_ms(exchange->manager) > LEADER_SEARCH_MS) {
		docker_fail(exchange, HTTP_UNAVAILABLE, "events were missed");
		return;
	}
	for (size_t i = first; i < events->count; i++) {
		emit_event(exchange, &events->items[i]);
		subscription->last = events->items[i].number;
	}
	if (clock_wall_ms() > subscription->until_ms)
		docker_end(exchange);
}

void docker_events(struct docker_exchange *exchange)
{
	struct subscription *subscription = exchange->data = NEW(struct subscription);
	exchange->free_data = subscription_free;
	uint64_t since_ns = 0, until_ns = 0;
	struct error err;
	int r = docker_time_argument(exchange, "since", &since_ns, &err)
			?: docker_time_argument(exchange, "until", &until_ns, &err);
	r = r
		    ?: filters_parse(docker_argument(exchange, "filters"), "type event scope label " OBJECT_FILTERS,
				     &subscription->filters, &err);
	if (r == 0 && until_ns > 0 && since_ns > until_ns)
		r = error_set(&err, -EINVAL, "`since` time cannot be after `until` time");
	if (docker_failed(exchange, r, &err))
		return;
	subscription->since_ms = since_ns / NS_PER_MS;
	subscription->until_ms = until_ns > 0 ? until_ns / NS_PER_MS : UINT64_MAX;
	if (subscription->until_ms > clock_wall_ms() && docker_refuses_follower(exchange))
		return;
	const typeof(exchange->manager->state->events) *events = &exchange->manager->state->events;
	if (!docker_argument(exchange, "since") && until_ns == 0 && events->count > 0)
		subscription->last = events->items[events->count - 1].number;
	docker_stream(exchange, "application/json", send_news);
}

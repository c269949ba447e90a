#include "agent/observe/log_forwarder.h"

#include "agent/base/clocks.h"
#include "agent/observe/log_follower.h"
#include "agent/observe/log_format.h"
#include "agent/observe/log_receiver.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

#define JOURNAL_ADDRESS "unixgram:///run/systemd/journal/socket"
#define LOCAL_SYSLOG_ADDRESS "unix:///dev/log"
#define CONDITION "log-receiver-down"

/*
 * A pass takes PASS_MS of CPU time at most, and the rest after it is REST_PER_WORK times as long, so tasks that flood
 * cost the agent a fifth of a CPU. After a pass that left nothing, new lines gather for GATHER_MS.
 */
enum { PASS_MS = 5, REST_PER_WORK = 4, GATHER_MS = 100, LINES_PER_TURN = 200 };
/* How long the log of a task that the cluster has forgotten is kept for its receiver. */
enum { LAST_CHANCE_MS = 10000 };
enum { FACILITY_DAEMON = 3 };

/* One task whose log is being forwarded. */
struct log_route {
	struct local_task *task;
	struct log_receiver *receiver;
	struct log_origin origin;
	uint64_t give_up_ms; /* 0 until the task has ended and is forgotten */
};

int node_logging_parse(const char *text, struct node_logging *ret, struct error *err)
{
	const char *equals = strchrnul(text, '=');
	AUTO_FREE char *name = xstrndup(text, (size_t)(equals - text));
	*ret = (struct node_logging){ .address = *equals ? equals + 1 : NULL };
	if (enum_parse(log_driver_names, name, &ret->driver, err) < 0 ||
	    (ret->driver < LOG_DRIVER_JOURNALD && !text_equal(text, "local")))
		return error_set(err, -EINVAL, "expected journald, syslog, syslog=ADDRESS or local, not \"%.80s\"",
				 text);
	struct log_address address;
	if (ret->address && log_address_parse(ret->address, &address, err) < 0)
		return -EINVAL;
	if (ret->address && ret->driver == LOG_DRIVER_JOURNALD && address.transport != LOG_OVER_UNIXGRAM)
		return error_set(err, -EINVAL, "journald takes only an address of the form unixgram://PATH");
	return 0;
}

static struct log_receiver *use_receiver(struct log_forwarder *forwarder, const char *address)
{
	struct log_receiver *receiver = NULL;
	ARRAY_EACH(known, &forwarder->receivers)
		if (text_equal((*known)->text, address))
			receiver = *known;
	if (!receiver) {
		receiver = log_receiver_new(forwarder->runner->loop, address);
		ARRAY_PUSH(&forwarder->receivers, receiver);
	}
	receiver->users++;
	return receiver;
}

/* A service that names the node's driver, and no address, shares the node's address. */
static const char *address_for(const struct node_logging *node, const struct logging *logging)
{
	const char *given = labels_get(&logging->options, SYSLOG_ADDRESS);
	struct error ignored;
	if (given)
		return log_address_parse(given, &(struct log_address){ 0 }, &ignored) == 0 ? given : NULL;
	if (node->address && node->driver == logging->driver)
		return node->address;
	return logging->driver == LOG_DRIVER_JOURNALD ? JOURNAL_ADDRESS : LOCAL_SYSLOG_ADDRESS;
}

static int option_choice(const struct logging *logging, const char *key, const struct enum_name *names, int fallback)
{
	struct error ignored;
	enum_parse(names, text_or(labels_get(&logging->options, key), ""), &fallback, &ignored);
	return fallback;
}

static void add_route(struct log_forwarder *forwarder, struct local_task *task)
{
	const struct logging *logging = task->record.logging ?: &(struct logging){ forwarder->node.driver };
	const char *address = logging->driver >= LOG_DRIVER_JOURNALD ? address_for(&forwarder->node, logging) : NULL;
	task->is_log_settled = !address;
	if (!address)
		return;
	/* The daemons behind /dev/log expect the older format. */
	bool is_local = text_equal(address, LOCAL_SYSLOG_ADDRESS);
	struct log_route *route = NEW(struct log_route);
	*route = (struct log_route){ task, use_receiver(forwarder, address) };
	route->origin = (struct log_origin){
		.driver = logging->driver,
		.format = option_choice(logging, SYSLOG_FORMAT, syslog_format_names,
					is_local ? SYSLOG_RFC3164 : SYSLOG_RFC5424),
		.facility = option_choice(logging, SYSLOG_FACILITY, syslog_facility_names, FACILITY_DAEMON),
		.is_for_this_host = is_local,
		.service = task->record.service,
		.node = forwarder->runner->node_name,
		.tag = labels_get(&logging->options, LOG_TAG),
		.slot = task->record.slot,
		.task = task->record.id,
		.pid = task->shim.task.pid,
	};
	task->log_follower = log_follower_new(forwarder->runner->loop, task->directory);
	ARRAY_PUSH(&forwarder->routes, route);
}

static bool has_work(struct log_route *route)
{
	return log_follower_has_news(route->task->log_follower) && log_receiver_is_ready(route->receiver);
}

/* Sends some of the task's lines. Returns false if its receiver stopped taking them. */
static bool take_turn(struct log_forwarder *forwarder, struct log_route *route)
{
	struct log_follower *follower = route->task->log_follower;
	const struct log_line *line;
	for (unsigned sent = 0; sent < LINES_PER_TURN && (line = log_follower_peek(follower)); sent++) {
		AUTO_BUFFER struct buffer message = { 0 };
		log_format(&route->origin, line, &message);
		if (!log_receiver_send(route->receiver, buffer_view(&message)))
			return false;
		*(log_follower_is_at_gap(follower) ? &forwarder->gaps : &forwarder->lines) += 1;
		log_follower_advance(follower);
	}
	return true;
}

/* Gives the tasks turns until the time is up or none can go on. A task that has had its turn goes to the back. */
static void run_pass(struct log_forwarder *forwarder)
{
	uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), spent_ms = 0;
	bool has_served = false, has_more = false;
	for (size_t i = 0, left = forwarder->routes.count; left > 0 && spent_ms < PASS_MS; left--) {
		struct log_route *route = forwarder->routes.items[i];
		if (!has_work(route)) {
			i++;
			continue;
		}
		uint64_t lines = forwarder->lines;
		has_more |= !take_turn(forwarder, route) || forwarder->lines - lines == LINES_PER_TURN;
		has_served = true;
		ARRAY_REMOVE(&forwarder->routes, &forwarder->routes.items[i]);
		ARRAY_PUSH(&forwarder->routes, route);
		spent_ms = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / NS_PER_MS;
	}
	uint64_t rest_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * REST_PER_WORK;
	if (!has_more && spent_ms < PASS_MS)
		rest_ns = GATHER_MS * NS_PER_MS;
	if (has_served)
		forwarder->rest_until_ms = (clock_ns(CLOCK_MONOTONIC) + rest_ns) / NS_PER_MS;
}

/* Whether the task has ended, and all of its log is sent or has waited too long. */
static bool is_finished(struct log_forwarder *forwarder, struct log_route *route, uint64_t now_ms)
{
	const struct local_task *task = route->task;
	if (task->phase != PHASE_ENDED)
		return false;
	log_follower_end(task->log_follower);
	if (!log_follower_has_news(task->log_follower))
		return route->receiver->unsent.size == 0 || route->receiver->users > 1 || route->receiver->fault;
	if (task->is_forgotten && route->give_up_ms == 0)
		route->give_up_ms = now_ms + LAST_CHANCE_MS;
	if (route->give_up_ms == 0 || now_ms < route->give_up_ms)
		return false;
	if (log_follower_peek(task->log_follower)) {
		log_warning("the last lines of task %s of %s never reached %s", id_text(task->record.id).text,
			    task->record.service, route->receiver->text);
		forwarder->gaps++;
	}
	return true;
}

/* Ends the routes that are finished. Returns within how many milliseconds the others need a step. */
static uint64_t review_routes(struct log_forwarder *forwarder)
{
	uint64_t now_ms = clock_monotonic_ms(), due_ms = STEP_NEVER;
	for (size_t i = forwarder->routes.count; i-- > 0;) {
		struct log_route *route = forwarder->routes.items[i];
		if (is_finished(forwarder, route, now_ms)) {
			log_follower_free(TAKE(route->task->log_follower));
			route->task->is_log_settled = true;
			route->receiver->users--;
			free(route);
			ARRAY_REMOVE(&forwarder->routes, &forwarder->routes.items[i]);
			due_ms = now_ms; /* the runner may be waiting to remove the task */
		} else if (has_work(route)) {
			due_ms = MIN(due_ms, forwarder->rest_until_ms);
		} else if (route->give_up_ms > now_ms) {
			due_ms = MIN(due_ms, route->give_up_ms);
		}
	}
	return due_ms == STEP_NEVER ? STEP_NEVER : due_ms - MIN(due_ms, now_ms);
}

static uint64_t step_receivers(struct log_forwarder *forwarder)
{
	uint64_t wake_ms = STEP_NEVER;
	const struct log_receiver *faulty = NULL;
	size_t faults = 0;
	for (size_t i = forwarder->receivers.count; i-- > 0;) {
		struct log_receiver *receiver = forwarder->receivers.items[i];
		uint64_t its_ms = log_receiver_step(receiver);
		if (receiver->users == 0 && log_receiver_free(receiver)) {
			ARRAY_REMOVE(&forwarder->receivers, &forwarder->receivers.items[i]);
			continue;
		}
		wake_ms = MIN(wake_ms, its_ms);
		faults += receiver->fault != NULL;
		faulty = receiver->fault ? receiver : faulty;
	}
	if (faulty)
		conditions_set(forwarder->conditions, CONDITION, "cannot send logs to %.300s%s: %s", faulty->text,
			       faults > 1 ? " and others" : "", faulty->fault);
	else
		conditions_clear(forwarder->conditions, CONDITION);
	return wake_ms;
}

uint64_t log_forwarder_step(struct log_forwarder *forwarder)
{
	TABLE_EACH(task, forwarder->runner->tasks)
		if (!task->log_follower && !task->is_log_settled && task->shim.phase >= SHIM_RUNNING)
			add_route(forwarder, task);
	if (clock_monotonic_ms() >= forwarder->rest_until_ms)
		run_pass(forwarder);
	/* The receivers come first, since one that has just connected gives its routes work. */
	uint64_t receivers_ms = step_receivers(forwarder), routes_ms = review_routes(forwarder);
	return MIN(receivers_ms, routes_ms);
}

void log_forwarder_write_metrics(const struct log_forwarder *forwarder, struct metrics *metrics)
{
	metrics_begin(metrics, "paddock_log_forwarded_lines_total", "counter",
		      "Lines that were sent to journald or syslog.");
	metrics_sample(metrics, (double)forwarder->lines, NULL);
	metrics_begin(metrics, "paddock_log_gaps_total", "counter",
		      "Times that a task's lines were dropped before they could be sent.");
	metrics_sample(metrics, (double)forwarder->gaps, NULL);
}

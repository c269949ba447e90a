#include "agent/base/conditions.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/base/log.h"
#include "proto/base/text.h"

void conditions_set(struct conditions *conditions, const char *name, const char *format, ...)
{
	if (!conditions)
		return;
	char message[2 * LONGEST_CONDITION_MESSAGE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	/* The managers refuse anything but one short line, and a message may quote another program's output. */
	for (char *at = message; *at; at++)
		*at = isascii(*at) && !iscntrl(*at) ? *at : ' ';
	text_shorten(message, LONGEST_CONDITION_MESSAGE);
	struct node_condition *condition = condition_find(&conditions->all, name);
	if (condition && text_equal(condition->message, message))
		return;
	if (!condition) {
		assert(conditions->all.count < MOST_CONDITIONS);
		condition = ARRAY_ADD(&conditions->all);
		condition->name = xstrdup(name);
	}
	text_replace(&condition->message, message);
	log_warning("this node has the condition %s: %s", name, message);
	conditions->has_changed = true;
}

void conditions_clear(struct conditions *conditions, const char *name)
{
	struct node_condition *condition = conditions ? condition_find(&conditions->all, name) : NULL;
	if (!condition)
		return;
	log_info("this node no longer has the condition %s", name);
	schema_clear(&node_condition_schema, condition);
	ARRAY_REMOVE(&conditions->all, condition);
	conditions->has_changed = true;
}

static void clear_lists(node_condition_array conditions, port_array busy_ports)
{
	schema_clear(&node_description_schema,
		     &(struct node_description){ .conditions = conditions, .busy_ports = busy_ports });
}

void conditions_set_busy_ports(struct conditions *conditions, port_array ports)
{
	clear_lists((node_condition_array){ 0 }, conditions ? conditions->busy_ports : ports);
	if (!conditions)
		return;
	conditions->busy_ports = ports;
	conditions->has_changed = true;
}

void conditions_describe(const struct conditions *conditions, struct node_description *description)
{
	clear_lists(description->conditions, description->busy_ports);
	description->conditions = (node_condition_array){ 0 };
	description->busy_ports = (port_array){ 0 };
	ARRAY_EACH(condition, &conditions->all)
		schema_copy(&node_condition_schema, ARRAY_ADD(&description->conditions), condition);
	ARRAY_EACH(port, &conditions->busy_ports)
		schema_copy(&port_schema, ARRAY_ADD(&description->busy_ports), port);
}

void conditions_close(struct conditions *conditions)
{
	clear_lists(conditions->all, conditions->busy_ports);
	*conditions = (struct conditions){ 0 };
}

#include "proto/base/log.h"
#include "tools/ctl/output/output.h"

static void print_change(enum method method, const struct change *change)
{
	AUTO_BUFFER struct buffer line = { 0 };
	if (change->kind)
		buffer_printf(&line, "%s ", change->kind);
	buffer_printf(&line, "%s: %s", change->name,
		      method == METHOD_MANAGER_TRANSFER ? "leads" : enum_name(change_action_names, change->action));
	if (change->detail)
		buffer_printf(&line, " (%s)", change->detail);
	print_line("%s", buffer_text(&line));
}

int ctl_follow_change(struct ctl *ctl, enum method method, const struct outcome *outcome, enum awaited awaited)
{
	ARRAY_EACH(warning, &outcome->warnings)
		log_complain("warning: %s", *warning);
	if (option_given(&ctl->options, "detach"))
		ARRAY_EACH(obstacle, &outcome->obstacles)
			log_complain("warning: %s", *obstacle);
	json_auto_t *json = schema_to_json(&outcome_schema, outcome);
	if (ctl->json)
		print_document(ctl, json_object_get(json, "changes"));
	else
		ARRAY_EACH(change, &outcome->changes)
			print_change(method, change);
	fflush(stdout);
	return awaited == AWAIT_NOTHING || option_given(&ctl->options, "detach") ? 0 : ctl_await(ctl, outcome, awaited);
}

int ctl_change(struct ctl *ctl, enum method method, const void *body, enum awaited awaited)
{
	SCOPED(outcome, outcome);
	return ctl_call(ctl, method, body, &outcome) ?: ctl_follow_change(ctl, method, &outcome, awaited);
}

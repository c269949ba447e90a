/* The commands of the noun `stack`. */
#include "proto/stack/stack.h"
#include "proto/base/log.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/ctl/calls/fallbacks.h"
#include "tools/ctl/calls/images.h"
#include "tools/ctl/output/output.h"

/* clang-format off */
#define FILE_OPTIONS \
	{ "compose-file", "FILE", "a stack file, or - for standard input; later ones are merged over earlier", 'c' }, \
	{ "profile", "NAME", "also take the services of this profile, or * for all (default: COMPOSE_PROFILES)" }, \
	{ "env-file", "FILE", "read variables from this file instead of the .env beside the first stack file" }
/* clang-format on */

static int read_stack(struct ctl *ctl, struct stack *stack)
{
	AUTO(string_array_clear) string_array paths = { 0 };
	option_values(&ctl->options, "compose-file", &paths);
	if (paths.count == 0)
		return error_set(&ctl->err, -EINVAL, "expected a stack file: -c FILE");
	option_values(&ctl->options, "profile", &stack->profiles);
	option_values(&ctl->options, "env-file", &stack->env_files);
	ARRAY_EACH(path, &paths)
		if (stack_add_file(stack, *path, &ctl->err) < 0)
			return -EINVAL;
	return 0;
}

static void print_warnings(const struct stack *stack)
{
	ARRAY_EACH(warning, &stack->warnings)
		log_complain("warning: %s", *warning);
}

static int index_parse(const char *text, uint64_t *ret, struct error *err)
{
	return digits_parse(text, ret) && *ret > 0
		       ? 0
		       : error_set(err, -EINVAL, "expected the number that --dry-run printed, not \"%.80s\"", text);
}

static int follow_defaults(struct ctl *ctl, struct stack *stack, struct services_put *put)
{
	if (stack->by_defaults.count == 0)
		return 0;
	SCOPED(cluster_view, cluster);
	return ctl_call(ctl, METHOD_CLUSTER_STATUS, NULL, &cluster)
		       ?: stack_apply_defaults(stack, settings_defaults(&cluster.settings), put, &ctl->err);
}

static int deploy(struct ctl *ctl)
{
	const char *name = ctl->operands.items[0];
	/* These are left for the exit to free, which is much quicker with thousands of services. */
	static struct stack stack;
	static struct services_put put;
	stack.name = xstrdup(name);
	if (read_stack(ctl, &stack) < 0)
		return -EINVAL;
	/* Print the warnings even if the file is refused, since an unset variable is often the cause. */
	int r = stack_to_services(&stack, name, &put, &ctl->err) ?: follow_defaults(ctl, &stack, &put);
	print_warnings(&stack);
	if (r < 0)
		return r;
	put.prune = option_given(&ctl->options, "prune");
	if (option_given(&ctl->options, "team"))
		text_replace(&put.team, option_value(&ctl->options, "team"));
	if (put.team && name_check("team", put.team, &ctl->err) < 0)
		return -EINVAL;
	if (option_quantity(&ctl->options, "if-index", index_parse, &put.if_index, &ctl->err) < 0)
		return -EINVAL;
	ARRAY_EACH(service, &put.services)
		service->forced = option_given(&ctl->options, "force");
	r = ctl_send_logins(ctl, &put) ?: ctl_resolve_images(ctl, &put);
	if (r < 0)
		return r;
	if (option_given(&ctl->options, "dry-run"))
		return ctl_preview(ctl, &put);
	return ctl_change(ctl, METHOD_SERVICES_PUT, &put, AWAIT_SERVICES);
}

static int config(struct ctl *ctl)
{
	AUTO(stack_clear) struct stack stack = { 0 };
	if (read_stack(ctl, &stack) < 0 || stack_check(&stack, &ctl->err) < 0)
		return -EINVAL;
	print_warnings(&stack);
	json_auto_t *printable = stack_printable(&stack);
	if (ctl->json)
		stack_pad_for_json(printable);
	print_document(ctl, printable);
	return 0;
}

static int list(struct ctl *ctl)
{
	static const struct column columns[] = { { "NAME", "name" },
						 { "SERVICES", "services" },
						 { "REPLICAS", "replicas" },
						 { "RUNNING", "running" },
						 { 0 } };
	json_auto_t *rows = NULL;
	return ctl_list_stacks(ctl, &rows) ?: print_rows(ctl, rows, columns);
}

static int list_tasks(struct ctl *ctl)
{
	if (name_check("stack", ctl->operands.items[0], &ctl->err) < 0)
		return -EINVAL;
	return ctl_print_tasks(ctl, &(struct query){ .stack = ctl->operands.items[0] });
}

static int list_services(struct ctl *ctl)
{
	if (name_check("stack", ctl->operands.items[0], &ctl->err) < 0)
		return -EINVAL;
	return ctl_print_services(ctl, &(struct query){ .stack = ctl->operands.items[0] });
}

static int logs(struct ctl *ctl)
{
	if (name_check("stack", ctl->operands.items[0], &ctl->err) < 0)
		return -EINVAL;
	return ctl_print_logs(ctl, &(struct query){ .stack = ctl->operands.items[0], .all = true });
}

static int remove_stacks(struct ctl *ctl)
{
	return ctl_change(ctl, METHOD_STACKS_REMOVE, &(struct removal){ ctl->operands }, AWAIT_SERVICES);
}

static const struct option_row deploy_options[] = {
	FILE_OPTIONS,
	{ "prune", NULL, "remove the stack's services that are no longer in the file" },
	{ "team", "TEAM", "the team that owns the stack, or none (default: the one that it has)" },
	{ "dry-run", NULL, "change nothing; show the changes, and where tasks would go or why not" },
	{ "if-index", "NUMBER", "refuse if one of the services has changed since --dry-run printed this number" },
	{ "resolve-image", "always|changed|never",
	  "when to look tags up again (default changed: when a service's tasks are replaced anyway)" },
	{ "with-registry-auth", NULL, "give the services your own logins to their registries, as secrets" },
	{ "force", NULL, "replace the tasks, and run the jobs again, even if nothing has changed" },
	{ 0 },
};
static const struct option_row config_options[] = { FILE_OPTIONS, { 0 } };

const struct ctl_command stack_commands[] = {
	{ .verb = "deploy",
	  .usage = "-c FILE NAME",
	  .summary = "create or update a stack, whole or not at all",
	  .run = deploy,
	  .kind = COMMAND_CHANGES,
	  .shows_progress = true,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = deploy_options },
	{ .verb = "config",
	  .usage = "-c FILE",
	  .summary = "print the merged, interpolated file in its long forms",
	  .run = config,
	  .kind = COMMAND_LOCAL,
	  .least_operands = 0,
	  .most_operands = 0,
	  .options = config_options },
	{ .verb = "ls", .usage = "", .summary = "list stacks", .run = list, .kind = COMMAND_READS },
	{ .verb = "ps",
	  .usage = "NAME",
	  .summary = "list a stack's tasks",
	  .run = list_tasks,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = task_list_options },
	{ .verb = "services",
	  .usage = "NAME",
	  .summary = "list a stack's services",
	  .run = list_services,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = 1 },
	{ .verb = "logs",
	  .usage = "NAME",
	  .summary = "print the output of a stack's tasks, merged by time",
	  .run = logs,
	  .kind = COMMAND_READS,
	  .least_operands = 1,
	  .most_operands = 1,
	  .options = log_options },
	{ .verb = "rm",
	  .usage = "NAME...",
	  .summary = "remove stacks and stop their tasks",
	  .run = remove_stacks,
	  .kind = COMMAND_CHANGES,
	  .least_operands = 1,
	  .most_operands = ANY_NUMBER },
	{ 0 },
};

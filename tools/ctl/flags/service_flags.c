#include "tools/ctl/flags/service_flags.h"

#include "proto/base/cpuset.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/ctl/flags/container_flags.h"
#include "tools/ctl/flags/network_flags.h"

const struct option_row service_options[] = {
	{ "replicas", "COUNT", "how many tasks (default 1)" },
	{ "max-concurrent", "COUNT", "how many of a replicated job's tasks run at once (default 0: all)" },
	{ "env", "KEY[=VALUE]", "a variable; without a value, ctl's own", 'e' },
	{ "label", "KEY=VALUE", "a label", 'l' },
	{ "user", "USER[:GROUP]",
	  "whom to run as (default: the image's user; for a process under a root agent, nobody)", 'u' },
	{ "workdir", "PATH", "the working directory (default: the image's, or /)", 'w' },
	{ "hostname", "NAME", "the task's host name; it may have templates" },
	{ "secret", "NAME[,target=PATH][,uid=N][,gid=N][,mode=0400]", "a secret, as a file in " SECRETS_DIRECTORY },
	{ "config", "NAME[,target=PATH][,uid=N][,gid=N][,mode=0444]", "a config, as a file" },
	{ "health-cmd", "SCRIPT", "a check for /bin/sh; a task is running once it passes" },
	{ "health-interval", "DURATION", "the time between checks (default 30s)" },
	{ "health-timeout", "DURATION", "how long one may take (default 30s)" },
	{ "health-retries", "COUNT", "so many failures in a row end the task (default 3)" },
	{ "health-start-period", "DURATION", "failures do not count for this long, unless a check has passed" },
	{ "health-start-interval", "DURATION", "the time between checks in that period (default 5s)" },
	{ "no-healthcheck", NULL, "run no check" },
	{ "update-parallelism", "COUNT", "how many tasks are replaced at once (default 1; 0 is all)" },
	{ "update-delay", "DURATION", "the wait before the next" },
	{ "update-order", "stop-first|start-first",
	  "whether the old task or the new comes first (default stop-first)" },
	{ "update-monitor", "DURATION", "how long a new task is watched for failure (default 5s)" },
	{ "update-failure-action", "pause|continue|rollback", "what a failed update does (default pause)" },
	{ "update-max-failure-ratio", "RATIO", "the share of tasks that may fail (default 0)" },
	{ "progress-deadline", "DURATION", "an update fails when a new task waits this long for a node (default 1m)" },
	{ "rollback-parallelism", "COUNT", "as for an update" },
	{ "rollback-delay", "DURATION", "as for an update" },
	{ "rollback-order", "stop-first|start-first", "as for an update" },
	{ "rollback-monitor", "DURATION", "as for an update" },
	{ "rollback-failure-action", "pause|continue", "as for an update" },
	{ "rollback-max-failure-ratio", "RATIO", "as for an update" },
	{ "publish", "[PUBLISHED:]TARGET[/PROTOCOL]", "a published port; or published=,target=,protocol=,mode=", 'p' },
	{ "stop-signal", "SIGNAL", "what asks a task to stop (default SIGTERM)" },
	{ "stop-grace-period", "DURATION", "how long until it is killed (default 10s)" },
	{ "restart-condition", "any|on-failure|none", "when to replace a task that ended (default any)" },
	{ "restart-delay", "DURATION", "the wait before that, doubled on repeated failure (default 5s)" },
	{ "restart-max-attempts", "COUNT", "give up after this many (default 0: never)" },
	{ "restart-window", "DURATION", "count only the attempts within this time" },
	{ "reserve-cpu", "CPUS", "shared CPU time that the scheduler sets aside" },
	{ "reserve-memory", "SIZE", "memory that the scheduler sets aside" },
	{ "limit-cpu", "CPUS", "a CPU quota" },
	{ "limit-memory", "SIZE", "a memory limit" },
	{ "exclusive-cpus", "COUNT", "CPUs that each task has to itself" },
	{ "cpu-pool", "general|isolated", "where they come from (default general)" },
	{ "whole-cores", NULL, "they share no core with another task; the count is rounded up to whole cores" },
	{ "no-whole-cores", NULL, "they may share cores (the default)" },
	{ "numa", "none|prefer|restricted|single",
	  "how its CPUs, memory, hugepages and devices are aligned (default prefer)" },
	{ "hugepages", "SIZE=COUNT", "so many hugepages, such as 2Mi=512" },
	{ "device", "RESOURCE=COUNT", "so many of what agents offer with --device" },
	{ "devices", "RESOURCE=COUNT", "as --device" },
	{ "qos", "latency-sensitive|best-effort|system", "its class (default latency-sensitive)" },
	{ "core-sched", "[GROUP][,policy=group|exclusive|none][,required=false]",
	  "give its tasks a core-scheduling cookie" },
	{ "constraint", "KEY==VALUE", "a placement constraint, with == or !=" },
	{ "replicas-max-per-node", "COUNT", "at most this many tasks on one node" },
	{ "spread", "LABEL[,max_skew=N][,soft]", "spread tasks evenly over a node label's values" },
	{ "near", "SERVICE[,by=LABEL][,soft]", "place tasks where that service has one" },
	{ "avoid", "SERVICE[,by=LABEL][,soft]", "place tasks where that service has none" },
	{ "placement-pref", "spread=node.labels.NAME",
	  "spread tasks where that can be done; each is a level beneath the last" },
	{ "platform", "OS[/ARCH]", "only nodes of this platform" },
	{ "generic-resource", "NAME=COUNT", "so many of what agents offer with --resource" },
	{ "priority", "NUMBER", "higher goes first, and may evict lower (default 0)" },
	{ "preempt", "true|false", "whether it may evict (default true)" },
	CONTAINER_OPTIONS,
	NETWORK_OPTIONS,
	{ 0 },
};

int option_choice(const struct options *options, const char *name, const struct enum_name *names, int *ret,
		  struct error *err)
{
	const char *value = option_value(options, name);
	return value && enum_parse(names, value, ret, err) < 0 ? error_prefix(err, -EINVAL, "--%s", name) : 0;
}

static void read_text(const struct options *options, const char *name, char **text)
{
	const char *value = option_value(options, name);
	if (value)
		text_replace(text, *value ? value : NULL);
}

static struct short_text flag_name(const char *prefix, const char *rest)
{
	struct short_text name;
	snprintf(name.text, sizeof(name.text), "%s-%s", prefix, rest);
	return name;
}

static int read_policy(const struct options *options, const char *prefix, struct update_policy *policy,
		       struct error *err)
{
	const char *ratio = option_value(options, flag_name(prefix, "max-failure-ratio").text);
	if (ratio && failure_ratio_parse(ratio, &policy->max_failures_per_million, err) < 0)
		return error_prefix(err, -EINVAL, "--%s-max-failure-ratio", prefix);
	bool failed =
		option_count(options, flag_name(prefix, "parallelism").text, 0, MOST_REPLICAS, &policy->parallelism,
			     err) ||
		option_quantity(options, flag_name(prefix, "delay").text, duration_parse, &policy->delay_ms, err) ||
		option_quantity(options, flag_name(prefix, "monitor").text, duration_parse, &policy->monitor_ms, err) ||
		option_choice(options, flag_name(prefix, "order").text, update_order_names, &policy->order, err) ||
		option_choice(options, flag_name(prefix, "failure-action").text, failure_action_names,
			      &policy->failure_action, err);
	return failed ? -EINVAL : 0;
}

static int read_health(const struct options *options, struct service_spec *spec, struct error *err)
{
	bool is_tuned = false, is_off = option_given(options, "no-healthcheck");
	ARRAY_EACH(use, &options->used)
		is_tuned |= text_after(use->row->name, "health-") != NULL;
	if (is_tuned && is_off)
		return error_set(err, -EINVAL, "--no-healthcheck goes with no --health option");
	if (!is_tuned && !is_off)
		return 0;
	if (is_off)
		schema_free(&health_check_schema, TAKE(spec->health));
	struct health_check *check = spec->health = spec->health ?: NEW(struct health_check);
	check->disabled = is_off;
	if (option_given(options, "health-cmd")) {
		string_array_clear(&check->command);
		health_check_set_script(check, option_value(options, "health-cmd"));
	}
	bool failed =
		option_quantity(options, "health-interval", duration_parse, &check->interval_ms, err) ||
		option_quantity(options, "health-timeout", duration_parse, &check->timeout_ms, err) ||
		option_quantity(options, "health-start-period", duration_parse, &check->start_period_ms, err) ||
		option_quantity(options, "health-start-interval", duration_parse, &check->start_interval_ms, err) ||
		option_count(options, "health-retries", 0, UINT32_MAX, &check->retries, err);
	return failed ? -EINVAL : 0;
}

static int read_single(const struct options *options, struct service_definition *service, struct error *err)
{
	struct service_spec *spec = &service->spec;
	read_text(options, "user", &spec->user);
	read_text(options, "workdir", &spec->working_dir);
	read_text(options, "hostname", &spec->hostname);
	read_text(options, "stop-signal", &spec->stop_signal);
	read_text(options, "platform", &spec->placement.platform);
	spec->whole_cores =
		(spec->whole_cores || option_given(options, "whole-cores")) && !option_given(options, "no-whole-cores");
	bool failed =
		read_health(options, spec, err) || read_policy(options, "update", &spec->update, err) ||
		read_policy(options, "rollback", &spec->rollback, err) ||
		option_quantity(options, "progress-deadline", duration_parse, &spec->progress_deadline_ms, err) ||
		option_count(options, "max-concurrent", 0, MOST_REPLICAS, &spec->max_concurrent, err) ||
		option_count(options, "replicas", 0, MOST_REPLICAS, &service->replicas, err) ||
		option_quantity(options, "stop-grace-period", duration_parse, &spec->stop_grace_ms, err) ||
		option_choice(options, "restart-condition", restart_condition_names, &spec->restart.condition, err) ||
		option_quantity(options, "restart-delay", duration_parse, &spec->restart.delay_ms, err) ||
		option_count(options, "restart-max-attempts", 0, UINT32_MAX, &spec->restart.max_attempts, err) ||
		option_quantity(options, "restart-window", duration_parse, &spec->restart.window_ms, err) ||
		option_quantity(options, "reserve-cpu", cpus_parse, &spec->reservations.nano_cpus, err) ||
		option_quantity(options, "reserve-memory", size_parse, &spec->reservations.memory_bytes, err) ||
		option_quantity(options, "limit-cpu", cpus_parse, &spec->limits.nano_cpus, err) ||
		option_quantity(options, "limit-memory", size_parse, &spec->limits.memory_bytes, err) ||
		option_choice(options, "cpu-pool", cpu_pool_names, &spec->cpu_pool, err) ||
		option_choice(options, "numa", numa_policy_names, &spec->numa, err) ||
		option_choice(options, "qos", qos_class_names, &spec->qos, err) ||
		option_count(options, "exclusive-cpus", 0, CPU_INDEX_LIMIT, &spec->exclusive_cpus, err) ||
		option_count(options, "replicas-max-per-node", 0, MOST_REPLICAS, &spec->placement.max_replicas_per_node,
			     err);
	return failed ? -EINVAL : 0;
}

int service_apply_flags(const struct options *options, string_array command, struct service_definition *service,
			struct error *err)
{
	if (read_single(options, service, err) < 0 || network_flags_apply(options, &service->spec, err) < 0 ||
	    spec_apply_list_flags(options, &service->spec, err) < 0 ||
	    container_flags_apply(options, &service->spec, err) < 0)
		return -EINVAL;
	if (mode_is_global(service->mode) && option_given(options, "replicas"))
		return error_set(err, -EINVAL, "a global service runs once on every node, so it takes no --replicas");
	if (command.count > 0)
		string_array_clear(&service->spec.command);
	ARRAY_EACH(word, &command)
		ARRAY_PUSH(&service->spec.command, xstrdup(*word));
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	return service_definition_check(service, &flaw) < 0 ? flaw_tell(&flaw, err) : 0;
}

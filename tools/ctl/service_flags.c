/* A service definition from the flags of `service create`. They have Docker's names where Docker has the thing. */
#include "proto/base/cpuset.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "tools/ctl/ctl.h"
#include "tools/ctl/settings.h"

const struct option_row create_options[] = {
	{ "name", "NAME", "the service's name" },
	{ "process", NULL, "run the command on the node itself" },
	{ "mode", "replicated|global", "a number of tasks (the default), or one on every node" },
	{ "replicas", "COUNT", "how many tasks (default 1)" },
	{ "env", "KEY[=VALUE]", "a variable; without a value, ctl's own", 'e' },
	{ "label", "KEY=VALUE", "a label", 'l' },
	{ "user", "USER[:GROUP]", "whom to run as (default: nobody under a root agent)", 'u' },
	{ "workdir", "PATH", "the working directory (default /)", 'w' },
	{ "publish", "PORT[:TARGET][/PROTOCOL]",
	  "a host port that the task holds; or published=,target=,protocol=", 'p' },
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
	{ "numa", "none|prefer|restricted|single",
	  "how its CPUs, memory, hugepages and devices are aligned (default prefer)" },
	{ "hugepages", "SIZE=COUNT", "so many hugepages, such as 2Mi=512" },
	{ "device", "RESOURCE=COUNT", "so many of what agents offer with --device" },
	{ "devices", "RESOURCE=COUNT", "the same" },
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
	{ 0 },
};

static int add_spread(const char *text, struct service_spec *spec, struct error *err)
{
	AUTO(labels_clear) label_array settings = { 0 };
	if (read_settings(text, (const char *[]){ "by", "max_skew", "soft", NULL }, &settings, err) < 0)
		return -EINVAL;
	struct spread_rule *rule = ARRAY_ADD(&spec->placement.spread);
	rule->by = xstrdup(setting(&settings, "by", ""));
	if (count_parse(setting(&settings, "max_skew", "1"), 1, MOST_REPLICAS, &rule->max_skew, err) < 0)
		return error_prefix(err, -EINVAL, "max_skew");
	return bool_parse(setting(&settings, "soft", "false"), &rule->soft, err);
}

static int add_peer(const char *text, peer_rule_array *rules, struct error *err)
{
	AUTO(labels_clear) label_array settings = { 0 };
	if (read_settings(text, (const char *[]){ "service", "by", "soft", NULL }, &settings, err) < 0)
		return -EINVAL;
	struct peer_rule *rule = ARRAY_ADD(rules);
	*rule = (struct peer_rule){ xstrdup(setting(&settings, "service", "")),
				    xstrdup(setting(&settings, "by", "node")) };
	return bool_parse(setting(&settings, "soft", "false"), &rule->soft, err);
}

static int add_near(const char *text, struct service_spec *spec, struct error *err)
{
	return add_peer(text, &spec->placement.near, err);
}

static int add_avoid(const char *text, struct service_spec *spec, struct error *err)
{
	return add_peer(text, &spec->placement.avoid, err);
}

/* A process has no port but the host's, so one number is both. */
static int add_ports(const char *text, struct service_spec *spec, struct error *err)
{
	AUTO_FREE char *short_form = NULL;
	if (strchr(text, '=')) {
		AUTO(labels_clear) label_array settings = { 0 };
		if (read_settings(text, (const char *[]){ "published", "target", "protocol", "mode", NULL }, &settings,
				  err) < 0 ||
		    enum_parse(port_mode_names, setting(&settings, "mode", "host"), &(int){ 0 }, err) < 0)
			return -EINVAL;
		const char *published = setting(&settings, "published", setting(&settings, "target", ""));
		text = short_form = xasprintf("%s:%s/%s", published, setting(&settings, "target", published),
					      setting(&settings, "protocol", "tcp"));
	}
	int r = ports_parse(text, &spec->ports, err);
	ARRAY_EACH(port, &spec->ports)
		port->published = port->published != 0 ? port->published : port->target;
	return r;
}

static int add_variable(const char *text, struct service_spec *spec, struct error *err)
{
	const char *inherited = strchr(text, '=') ? NULL : getenv(text);
	if (inherited && !text_is_utf8(inherited, strlen(inherited)))
		return error_set(err, -EINVAL, "the variable %s is not valid UTF-8", text);
	if (inherited)
		labels_set(&spec->environment, text, inherited);
	else if (strchr(text, '='))
		labels_set_text(&spec->environment, text);
	return 0;
}

static int add_label(const char *text, struct service_spec *spec, struct error *err)
{
	labels_set_text(&spec->labels, text);
	return 0;
}

static int add_preference(const char *text, struct service_spec *spec, struct error *err)
{
	const char *label = text_after(text, "spread=");
	if (!label)
		return error_set(err, -EINVAL, "expected spread=node.labels.NAME, not \"%.80s\"", text);
	ARRAY_PUSH(&spec->placement.preferences, xstrdup(label));
	return 0;
}

static int add_count(const char *text, const char *form, resource_count_array *counts, struct error *err)
{
	size_t length = strcspn(text, "=");
	struct resource_count *resource = ARRAY_ADD(counts);
	resource->kind = xstrndup(text, length);
	return text[length] ? count_parse(text + length + 1, 1, UINT32_MAX, &resource->count, err)
			    : error_set(err, -EINVAL, "expected %s=COUNT, not \"%.80s\"", form, text);
}

static int add_generic_resource(const char *text, struct service_spec *spec, struct error *err)
{
	return add_count(text, "NAME", &spec->generic_resources, err);
}

static int add_devices(const char *text, struct service_spec *spec, struct error *err)
{
	return add_count(text, "RESOURCE", &spec->devices, err);
}

static int add_hugepages(const char *text, struct service_spec *spec, struct error *err)
{
	SCOPED(service_spec, parsed);
	if (add_count(text, "SIZE", &parsed.devices, err) < 0)
		return -EINVAL;
	struct hugepage_count *pages = ARRAY_ADD(&spec->hugepages);
	pages->count = parsed.devices.items[0].count;
	return page_size_parse(parsed.devices.items[0].kind, &pages->page_bytes, err);
}

static int set_core_sched(const char *text, struct service_spec *spec, struct error *err)
{
	AUTO(labels_clear) label_array settings = { 0 };
	if (read_settings(text, (const char *[]){ "group", "policy", "required", NULL }, &settings, err) < 0)
		return -EINVAL;
	schema_free(&core_sched_schema, spec->core_sched);
	struct core_sched *block = spec->core_sched = NEW(struct core_sched);
	block->group = labels_get(&settings, "group") ? xstrdup(labels_get(&settings, "group")) : NULL;
	if (enum_parse(cookie_policy_names, setting(&settings, "policy", "group"), &block->policy, err) < 0)
		return error_prefix(err, -EINVAL, "policy");
	return bool_parse(setting(&settings, "required", "true"), &block->required, err);
}

static int set_priority(const char *text, struct service_spec *spec, struct error *err)
{
	return integer_parse(text, &spec->priority, err);
}

static int set_preempt(const char *text, struct service_spec *spec, struct error *err)
{
	bool preempts = true;
	int r = bool_parse(text, &preempts, err);
	spec->never_preempts = !preempts;
	return r;
}

static int read_repeated(const struct options *options, struct service_spec *spec, struct error *err)
{
	static const struct {
		const char *name;
		int (*add)(const char *text, struct service_spec *spec, struct error *err);
	} flags[] = {
		{ "env", add_variable },
		{ "label", add_label },
		{ "publish", add_ports },
		{ "spread", add_spread },
		{ "near", add_near },
		{ "avoid", add_avoid },
		{ "placement-pref", add_preference },
		{ "generic-resource", add_generic_resource },
		{ "hugepages", add_hugepages },
		{ "device", add_devices },
		{ "devices", add_devices },
		{ "core-sched", set_core_sched },
		{ "priority", set_priority },
		{ "preempt", set_preempt },
	};
	ARRAY_EACH(use, &options->used)
		for (size_t i = 0; i < COUNT_OF(flags); i++)
			if (text_equal(use->row->name, flags[i].name) && flags[i].add(use->value, spec, err) < 0)
				return error_prefix(err, -EINVAL, "--%s", flags[i].name);
	option_values(options, "constraint", &spec->placement.constraints);
	spec_sort_holdings(spec);
	return 0;
}

static int read_choice(const struct options *options, const char *name, const struct enum_name *names, int *ret,
		       struct error *err)
{
	const char *value = option_value(options, name);
	return value && enum_parse(names, value, ret, err) < 0 ? error_prefix(err, -EINVAL, "--%s", name) : 0;
}

static int read_single(const struct options *options, struct service_definition *service, struct error *err)
{
	struct service_spec *spec = &service->spec;
	text_replace(&service->name, option_value(options, "name"));
	text_replace(&spec->user, option_value(options, "user"));
	text_replace(&spec->working_dir, option_value(options, "workdir"));
	text_replace(&spec->stop_signal, option_value(options, "stop-signal"));
	text_replace(&spec->placement.platform, option_value(options, "platform"));
	spec->whole_cores = option_given(options, "whole-cores");
	bool failed =
		read_choice(options, "mode", service_mode_names, &service->mode, err) ||
		option_count(options, "replicas", 0, MOST_REPLICAS, &service->replicas, err) ||
		option_quantity(options, "stop-grace-period", duration_parse, &spec->stop_grace_ms, err) ||
		read_choice(options, "restart-condition", restart_condition_names, &spec->restart.condition, err) ||
		option_quantity(options, "restart-delay", duration_parse, &spec->restart.delay_ms, err) ||
		option_count(options, "restart-max-attempts", 0, UINT32_MAX, &spec->restart.max_attempts, err) ||
		option_quantity(options, "restart-window", duration_parse, &spec->restart.window_ms, err) ||
		option_quantity(options, "reserve-cpu", cpus_parse, &spec->reservations.nano_cpus, err) ||
		option_quantity(options, "reserve-memory", size_parse, &spec->reservations.memory_bytes, err) ||
		option_quantity(options, "limit-cpu", cpus_parse, &spec->limits.nano_cpus, err) ||
		option_quantity(options, "limit-memory", size_parse, &spec->limits.memory_bytes, err) ||
		read_choice(options, "cpu-pool", cpu_pool_names, &spec->cpu_pool, err) ||
		read_choice(options, "numa", numa_policy_names, &spec->numa, err) ||
		read_choice(options, "qos", qos_class_names, &spec->qos, err) ||
		option_count(options, "exclusive-cpus", 0, CPU_INDEX_LIMIT, &spec->exclusive_cpus, err) ||
		option_count(options, "replicas-max-per-node", 0, MOST_REPLICAS, &spec->placement.max_replicas_per_node,
			     err);
	return failed ? -EINVAL : 0;
}

int service_from_flags(const struct ctl *ctl, struct service_definition *ret, struct error *err)
{
	const struct options *options = &ctl->options;
	service_definition_init(ret);
	if (!option_given(options, "name"))
		return error_set(err, -EINVAL, "expected --name NAME");
	if (!option_given(options, "process"))
		return error_set(err, -EINVAL, "container images are not supported; use --process -- COMMAND");
	if (read_single(options, ret, err) < 0 || read_repeated(options, &ret->spec, err) < 0)
		return -EINVAL;
	if (ret->mode == MODE_GLOBAL && option_given(options, "replicas"))
		return error_set(err, -EINVAL, "a global service runs once on every node, so it takes no --replicas");
	ARRAY_EACH(word, &ctl->operands)
		ARRAY_PUSH(&ret->spec.command, xstrdup(*word));
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	return service_definition_check(ret, &flaw) < 0 ? flaw_tell(&flaw, err) : 0;
}

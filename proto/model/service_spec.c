/* The field tables of a spec, with its settings, and what follows from a spec alone. */
#include "proto/model/service.h"

#include <ctype.h>

#include "proto/base/cpuset.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/template.h"
#include "proto/schema/needs.h"

const struct enum_name runtime_names[] = { { RUNTIME_PROCESS, "process" }, { RUNTIME_CONTAINER, "container" }, { 0 } };
const struct enum_name restart_condition_names[] = {
	{ RESTART_ANY, "any" },
	{ RESTART_ON_FAILURE, "on-failure" },
	{ RESTART_NONE, "none" },
	{ 0 },
};

const struct enum_name numa_policy_names[] = { { NUMA_NONE, "none" },
					       { NUMA_PREFER, "prefer" },
					       { NUMA_RESTRICTED, "restricted" },
					       { NUMA_SINGLE, "single" },
					       { 0 } };

static const struct field resources_fields[] = {
	FIELD(resources, 1, nano_cpus, KIND_U64,
	      SETTING(.key = "cpus", .flag = { "cpu", .help = "shared CPU time that it gets however busy its node is" },
		      .variant = { "limit", .help = "a CPU quota" }, .form = FORM_CPUS)),
	FIELD(resources, 2, memory_bytes, KIND_U64,
	      SETTING(.key = "memory", .flag = { "memory", .help = "memory that is set aside and protected for it" },
		      .variant = { "limit", .help = "a memory limit" })),
};
const struct schema resources_schema = SCHEMA(resources, resources_fields);

static const struct field resource_count_fields[] = {
	FIELD(resource_count, 1, kind, KIND_STRING),
	FIELD(resource_count, 2, count, KIND_U32),
	FIELD(resource_count, 3, all, KIND_BOOL, .since = CLUSTER_1_1),
	FIELD(resource_count, 4, any_vendor, KIND_BOOL, .since = CLUSTER_1_1),
	FIELD(resource_count, 5, names, KIND_STRING, .array = true, .since = CLUSTER_1_1),
};
const struct schema resource_count_schema = SCHEMA(resource_count, resource_count_fields);

static const struct field hugepage_count_fields[] = {
	FIELD_AS(hugepage_count, 1, page_bytes, "size", KIND_U64),
	FIELD(hugepage_count, 2, count, KIND_U32),
};
const struct schema hugepage_count_schema = SCHEMA(hugepage_count, hugepage_count_fields);

static const struct field restart_policy_fields[] = {
	FIELD(restart_policy, 1, condition, KIND_ENUM, .names = restart_condition_names,
	      SETTING(.key = "condition",
		      .flag = { "condition", .help = "when to replace a task that ended (default any)" })),
	FIELD_AS(
		restart_policy, 2, delay_ms, "delay", KIND_DURATION,
		SETTING(.key = "delay",
			.flag = { "delay", .help = "the wait before that, doubled on repeated failure (default 5s)" })),
	FIELD(restart_policy, 3, max_attempts, KIND_U32,
	      SETTING(.key = "max_attempts", .keeps_zero = true,
		      .flag = { "max-attempts", .help = "give up after this many (default 0: never)" })),
	FIELD_AS(restart_policy, 4, window_ms, "window", KIND_DURATION,
		 SETTING(.key = "window", .flag = { "window", .help = "count only the attempts within this time" })),
};
const struct schema restart_policy_schema = SCHEMA(restart_policy, restart_policy_fields);

static const struct field spread_rule_fields[] = {
	FIELD(spread_rule, 1, by, KIND_STRING),
	FIELD(spread_rule, 2, max_skew, KIND_U32),
	FIELD(spread_rule, 3, soft, KIND_BOOL),
};
const struct schema spread_rule_schema = SCHEMA(spread_rule, spread_rule_fields);

static const struct field peer_rule_fields[] = {
	FIELD(peer_rule, 1, service, KIND_STRING),
	FIELD(peer_rule, 2, by, KIND_STRING),
	FIELD(peer_rule, 3, soft, KIND_BOOL),
};
const struct schema peer_rule_schema = SCHEMA(peer_rule, peer_rule_fields);

/*
 * A change to which nodes suit a task keeps the tasks on nodes that still do. A change to a rule between tasks restarts
 * them, because only placing them again can honour it.
 */
static const struct field placement_fields[] = {
	FIELD(placement, 1, constraints, KIND_STRING, .array = true,
	      SETTING(.key = "deploy.placement.constraints", .no_restart = true)),
	FIELD(placement, 2, max_replicas_per_node, KIND_U32,
	      SETTING(.key = "deploy.placement.max_replicas_per_node",
		      .flag = { "replicas-max-per-node", .help = "at most this many tasks on one node" },
		      .most = MOST_REPLICAS)),
	FIELD(placement, 3, spread, KIND_STRUCT, .array = true, .schema = &spread_rule_schema),
	FIELD(placement, 4, near, KIND_STRUCT, .array = true, .schema = &peer_rule_schema),
	FIELD(placement, 5, avoid, KIND_STRUCT, .array = true, .schema = &peer_rule_schema),
	FIELD(placement, 6, preferences, KIND_STRING, .array = true, SETTING(.no_restart = true)),
	FIELD(placement, 7, platform, KIND_STRING, .optional = true,
	      SETTING(.key = "platform", .flag = { "platform", "OS[/ARCH]", "only nodes of this platform" },
		      .no_restart = true)),
	POD_RULES_FIELDS(placement, 8, rules.),
};
const struct schema placement_schema = SCHEMA(placement, placement_fields);

/* `apply` calls `specs_run_alike`, so `no_restart` must never change on a row that has been released. */
static const struct field service_spec_fields[] = {
	FIELD(service_spec, 1, runtime, KIND_ENUM, .names = runtime_names),
	FIELD(service_spec, 2, command, KIND_STRING, .array = true),
	LABELS_FIELD(service_spec, 3, environment),
	FIELD(service_spec, 4, user, KIND_STRING, .optional = true,
	      SETTING(.key = "user", .flag = { .name = "user",
					       .value = "USER[:GROUP]",
					       .help = "whom to run as (default: the image's user; for a process under "
						       "a root agent, nobody)",
					       .letter = 'u' })),
	FIELD(service_spec, 5, working_dir, KIND_STRING, .optional = true,
	      SETTING(.key = "working_dir", .flag = { .name = "workdir",
						      .value = "PATH",
						      .help = "the working directory (default: the image's, or /)",
						      .letter = 'w' })),
	FIELD(service_spec, 6, stop_signal, KIND_STRING, .optional = true,
	      SETTING(.key = "stop_signal",
		      .flag = { "stop-signal", "SIGNAL", "what asks a task to stop (default SIGTERM)" })),
	FIELD_AS(service_spec, 7, stop_grace_ms, "stop_grace_period", KIND_DURATION,
		 SETTING(.key = "stop_grace_period",
			 .flag = { "stop-grace-period", .help = "how long until it is killed (default 10s)" })),
	FIELD(service_spec, 8, labels, KIND_STRUCT, .array = true, .schema = &label_schema,
	      SETTING(.no_restart = true, .affects_placement = true)),
	/* Scenarios have the ports that a task holds on its node as `host_ports`. */
	FIELD(service_spec, 9, ports, KIND_STRUCT, .array = true, .schema = &port_schema),
	FIELD(service_spec, 10, reservations, KIND_STRUCT, .schema = &resources_schema,
	      SETTING(.key = "deploy.resources.reservations", .flag = { "reserve" }, .affects_placement = true)),
	FIELD(service_spec, 11, limits, KIND_STRUCT, .schema = &resources_schema,
	      SETTING(.key = "deploy.resources.limits", .flag = { "limit" }, .affects_placement = true)),
	FIELD_AS(service_spec, 12, restart, "restart_policy", KIND_STRUCT, .schema = &restart_policy_schema,
		 SETTING(.key = "deploy.restart_policy", .flag = { "restart" }, .no_restart = true)),
	FIELD(service_spec, 13, placement, KIND_STRUCT, .schema = &placement_schema,
	      SETTING(.affects_placement = true)),
	FIELD(service_spec, 14, exclusive_cpus, KIND_U32,
	      SETTING(.key = "x-paddock.cpus.exclusive",
		      .flag = { "exclusive-cpus", .help = "CPUs that each task has to itself" },
		      .most = CPU_INDEX_LIMIT, .affects_placement = true)),
	FIELD(service_spec, 15, generic_resources, KIND_STRUCT, .array = true, .schema = &resource_count_schema,
	      SETTING(.affects_placement = true)),
	FIELD(service_spec, 16, priority, KIND_I32,
	      SETTING(.key = "x-paddock.priority",
		      .flag = { "priority", .help = "higher goes first, and may evict lower (default 0)" },
		      .no_restart = true, .affects_placement = true)),
	FIELD(service_spec, 17, never_preempts, KIND_BOOL,
	      SETTING(.key = "x-paddock.preempt",
		      .flag = { "preempt", "true|false", "whether it may evict (default true)" }, .is_inverted = true,
		      .no_restart = true, .affects_placement = true)),
	FIELD(service_spec, 95, packing, KIND_ENUM, .names = packing_names, .since = CLUSTER_1_1,
	      SETTING(.key = "x-paddock.packing",
		      .flag = { "packing",
				.help = "take the emptiest node or the fullest (default: as the cluster does)" },
		      .no_restart = true, .affects_placement = true)),
	FIELD(service_spec, 100, gang, KIND_STRUCT, .optional = true, .schema = &gang_schema, .since = CLUSTER_1_1,
	      SETTING(.key = "x-paddock.gang", .affects_placement = true)),
	FIELD(service_spec, 18, cpu_pool, KIND_ENUM, .names = cpu_pool_names,
	      SETTING(.key = "x-paddock.cpus.pool",
		      .flag = { "cpu-pool", .help = "where they come from (default general)" },
		      .affects_placement = true)),
	FIELD(service_spec, 60, cpu_kind, KIND_ENUM, .names = cpu_kind_names, .since = CLUSTER_1_1,
	      SETTING(.key = "x-paddock.cpus.kind",
		      .flag = { "cpu-kind", .help = "only cores of this kind (default any: performance cores first)" },
		      .affects_placement = true)),
	FIELD(service_spec, 19, whole_cores, KIND_BOOL,
	      SETTING(.key = "x-paddock.cpus.whole_cores",
		      .flag = { "whole-cores", .help = "they share no core with another task; the count is rounded up "
						       "to whole cores" },
		      .undo_help = "they may share cores (the default)", .affects_placement = true)),
	FIELD(service_spec, 70, quiet_cpus, KIND_BOOL, .since = CLUSTER_1_1,
	      SETTING(.key = "x-paddock.cpus.quiet",
		      .flag = { "quiet-cpus", .help = "run only where the agent keeps the host's work off them" },
		      .affects_placement = true)),
	FIELD(service_spec, 71, uses_shared_cpus, KIND_BOOL, .since = CLUSTER_1_1,
	      SETTING(.key = "x-paddock.cpus.shared",
		      .flag = { "shared-cpus", .help = "each task may use the shared pool besides its exclusive CPUs" },
		      .affects_placement = true)),
	FIELD(service_spec, 20, numa, KIND_ENUM, .names = numa_policy_names,
	      SETTING(.key = "x-paddock.numa",
		      .flag = { "numa",
				.help = "how its CPUs, memory, hugepages and devices are aligned (default prefer)" },
		      .affects_placement = true)),
	FIELD(service_spec, 21, hugepages, KIND_STRUCT, .array = true, .schema = &hugepage_count_schema,
	      SETTING(.affects_placement = true)),
	FIELD(service_spec, 22, devices, KIND_STRUCT, .array = true, .schema = &resource_count_schema,
	      SETTING(.affects_placement = true)),
	FIELD(service_spec, 23, qos, KIND_ENUM, .names = qos_class_names,
	      SETTING(.key = "x-paddock.qos", .flag = { "qos", .help = "its class (default latency-sensitive)" },
		      .no_restart = true, .affects_placement = true)),
	FIELD(service_spec, 24, core_sched, KIND_STRUCT, .optional = true, .schema = &core_sched_schema,
	      SETTING(.key = "x-paddock.core_sched", .no_restart = true, .affects_placement = true,
		      .only_for = "a service that has --core-sched")),
	FIELD_AS(service_spec, 25, health, "healthcheck", KIND_STRUCT, .optional = true, .schema = &health_check_schema,
		 SETTING(.key = "healthcheck", .flag = { "health" })),
	FIELD_AS(service_spec, 26, update, "update_config", KIND_STRUCT, .schema = &update_policy_schema,
		 SETTING(.key = "deploy.update_config", .flag = { "update" }, .no_restart = true)),
	FIELD_AS(service_spec, 27, rollback, "rollback_config", KIND_STRUCT, .schema = &update_policy_schema,
		 SETTING(.key = "deploy.rollback_config", .flag = { "rollback", .help = "as for an update" },
			 .no_restart = true)),
	FIELD_AS(service_spec, 28, progress_deadline_ms, "progress_deadline", KIND_DURATION,
		 SETTING(.key = "x-paddock.progress_deadline",
			 .flag = { "progress-deadline",
				   .help = "an update fails when a new task waits this long for a node (default 1m)" },
			 .least = 1000, .no_restart = true)),
	FIELD(service_spec, 29, max_concurrent, KIND_U32,
	      SETTING(.key = "x-paddock.max_concurrent",
		      .flag = { "max-concurrent",
				.help = "how many of a replicated job's tasks run at once (default 0: all)" },
		      .most = MOST_REPLICAS, .no_restart = true)),
	FIELD(service_spec, 30, depends_on, KIND_STRUCT, .array = true, .schema = &dependency_schema,
	      SETTING(.no_restart = true)),
	FIELD(service_spec, 31, documents, KIND_STRUCT, .array = true, .schema = &document_use_schema),
	FIELD(service_spec, 32, hostname, KIND_STRING, .optional = true,
	      SETTING(.key = "hostname",
		      .flag = { "hostname", "NAME", "the task's host name; it may have templates" })),
	FIELD(service_spec, 33, container, KIND_STRUCT, .optional = true, .schema = &container_schema,
	      SETTING(.presence_affects_placement = true, .only_for = "containers, and this service is a process")),
	FIELD(service_spec, 44, logging, KIND_STRUCT, .optional = true, .schema = &logging_schema,
	      .since = CLUSTER_1_1),
	FIELD(service_spec, 40, schedule, KIND_STRUCT, .optional = true, .schema = &schedule_schema,
	      .since = CLUSTER_1_1, SETTING(.key = "x-paddock.schedule", .no_restart = true)),
	FIELD(service_spec, 80, realtime, KIND_STRUCT, .optional = true, .schema = &realtime_schema,
	      .since = CLUSTER_1_1, SETTING(.key = "x-paddock.realtime")),
	FIELD(service_spec, 81, process, KIND_STRUCT, .optional = true, .schema = &process_settings_schema,
	      .since = CLUSTER_1_1),
	FIELD(service_spec, 45, cpuset, KIND_STRING, .optional = true, SETTING(.affects_placement = true)),
	FIELD(service_spec, 50, networking, KIND_STRUCT, .optional = true, .schema = &networking_schema,
	      SETTING(.presence_affects_placement = true, .only_for = "containers, and this service is a process")),
};
static void add_spec_needs(const void *object, struct version_needs *needs)
{
	if (strcasestr(text_or(((const struct service_spec *)object)->stop_signal, ""), "RTM"))
		version_needs_raise(needs, (struct version_need){ CLUSTER_1_1, "a real-time stop_signal" }, false);
	/* An agent of release 1.0.0 would take the two for one port. Every node's agent serves an ingress port. */
	const port_array *ports = &((const struct service_spec *)object)->ports;
	ARRAY_EACH(port, ports)
		for (const struct port *earlier = ports->items; port->host_ip && earlier < port; earlier++)
			if (ports_share_number(earlier, port))
				version_needs_raise(
					needs, (struct version_need){ CLUSTER_1_1, "one port on several addresses" },
					earlier->is_ingress || port->is_ingress);
}

const struct schema service_spec_schema = SCHEMA(service_spec, service_spec_fields, .add_needs = add_spec_needs);

static const struct field label_sets_fields[] = {
	FIELD(label_sets, 1, service, KIND_STRUCT, .array = true, .schema = &label_schema, .since = CLUSTER_1_1),
	FIELD(label_sets, 2, container, KIND_STRUCT, .array = true, .schema = &label_schema, .since = CLUSTER_1_1),
};
const struct schema label_sets_schema = SCHEMA(label_sets, label_sets_fields);

bool restart_is_periodic(const struct restart_policy *policy)
{
	return policy->condition == RESTART_ANY && policy->delay_ms >= LONG_RESTART_DELAY_MS;
}

uint64_t spec_progress_deadline_ms(const struct service_spec *spec)
{
	return spec->progress_deadline_ms ?: DEFAULT_PROGRESS_DEADLINE_MS;
}

static int compare_page_sizes(const void *a, const void *b)
{
	return COMPARE(((const struct hugepage_count *)a)->page_bytes, ((const struct hugepage_count *)b)->page_bytes);
}

static int compare_kinds(const void *a, const void *b)
{
	return strcmp(((const struct resource_count *)a)->kind, ((const struct resource_count *)b)->kind);
}

void spec_sort_holdings(struct service_spec *spec)
{
	ARRAY_SORT(&spec->hugepages, compare_page_sizes);
	ARRAY_SORT(&spec->devices, compare_kinds);
}

bool spec_wants_alignment(const struct service_spec *spec)
{
	bool holds = spec->exclusive_cpus > 0 || spec->hugepages.count > 0 || spec->devices.count > 0;
	return spec->numa == NUMA_SINGLE || (holds && spec->numa != NUMA_NONE);
}

static bool same_labels(const label_array *a, const label_array *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (!schema_equal(&label_schema, &a->items[i], &b->items[i]))
			return false;
	return true;
}

void label_sets_merge(const struct label_sets *sets, label_array *ret)
{
	labels_clear(ret);
	labels_set_all(ret, &sets->container);
	labels_set_all(ret, &sets->service);
}

bool label_sets_match(const struct label_sets *sets, const label_array *labels)
{
	AUTO(labels_clear) label_array merged = { 0 };
	label_sets_merge(sets, &merged);
	return same_labels(&merged, labels);
}

static bool templates_read_labels(const struct service_spec *spec)
{
	AUTO_ARRAY template_array texts = spec_templates(spec);
	ARRAY_EACH(text, &texts)
		if (strstr(text_or(**text, ""), ".Service.Labels"))
			return true;
	return false;
}

bool specs_run_alike(const struct service_spec *a, const struct service_spec *b)
{
	/* Labels restart tasks only when a template puts them into what the task runs with. */
	return settings_run_alike(&service_spec_schema, a, b) &&
	       (same_labels(&a->labels, &b->labels) || !templates_read_labels(b));
}

int spec_set_cpuset(struct service_spec *spec, const char *list, struct error *err)
{
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_new();
	if (cpuset_parse(list, cpus, err) < 0)
		return -EINVAL;
	uint32_t count = cpuset_count(cpus);
	if (!spec->cpuset && count == 0)
		return 0;
	if (!spec->cpuset && spec->exclusive_cpus != 0 && spec->exclusive_cpus != count)
		return error_set(err, -EINVAL, "it names %u CPU%s, and the service asks for %u exclusive", count,
				 plural(count), spec->exclusive_cpus);
	free(spec->cpuset);
	spec->cpuset = count > 0 ? cpuset_text(cpus) : NULL;
	spec->exclusive_cpus = count;
	return 0;
}

void spec_set_registry_auth(struct service_spec *spec, const char *secret)
{
	for (size_t i = spec->documents.count; i-- > 0;) {
		struct document_use *use = &spec->documents.items[i];
		if (text_equal(use->target, REGISTRY_AUTH_TARGET)) {
			schema_clear(&document_use_schema, use);
			ARRAY_REMOVE(&spec->documents, use);
		}
	}
	if (*secret)
		*ARRAY_ADD(&spec->documents) = (struct document_use){ DOCUMENT_SECRET, xstrdup(secret),
								      .target = xstrdup(REGISTRY_AUTH_TARGET) };
}

char *device_variable(const char *resource)
{
	char *name = xasprintf("PCIDEVICE_%s", resource);
	for (char *at = name; *at; at++)
		*at = isascii(*at) && isalnum(*at) ? (char)toupper(*at) : '_';
	return name;
}

/* What makes a service definition acceptable. `ctl` checks for good messages, managers because they must. */
#include "proto/base/cpuset.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/constraint.h"
#include "proto/model/service.h"
#include "proto/model/template.h"

enum { MOST_PORTS = 1024, MOST_RULES = 64, MOST_DOCUMENTS = 256, MOST_ATTEMPTS_A_WINDOW = 100 };
#define LARGEST_SPEC (512 * KIB)
#define LEAST_MEMORY_LIMIT (4 * MIB)
#define LEAST_CPU_LIMIT (NANO_PER_CPU / 100) /* the kernel's smallest quota, 1 ms in 100 */

static int check_name(const struct service_definition *service, struct error *err)
{
	return name_check("service", service->name, err);
}

static int check_replicas(const struct service_definition *service, struct error *err)
{
	if (service->replicas > MOST_REPLICAS)
		return error_set(err, -EINVAL, "expected at most %d replicas", MOST_REPLICAS);
	return 0;
}

static int check_attempts(const struct service_definition *service, struct error *err)
{
	/* The time of each is carried from task to task. */
	if (service->spec.restart.window_ms > 0 && service->spec.restart.max_attempts > MOST_ATTEMPTS_A_WINDOW)
		return error_set(err, -EINVAL, "expected at most %d attempts in a window, or 0 for no limit",
				 MOST_ATTEMPTS_A_WINDOW);
	return 0;
}

static int check_command(const struct service_definition *service, struct error *err)
{
	if ((service->spec.runtime == RUNTIME_CONTAINER) != (service->spec.container != NULL))
		return error_set(err, -EINVAL, "expected an image for a container, and none for a process");
	if (!service->spec.container &&
	    (service->spec.command.count == 0 || text_is_empty(service->spec.command.items[0])))
		return error_set(err, -EINVAL, "expected a command to run");
	return 0;
}

static int check_environment(const struct service_definition *service, struct error *err)
{
	ARRAY_EACH(variable, &service->spec.environment)
		if (template_check(variable->value, err) < 0)
			return error_prefix(err, -EINVAL, "%.80s", variable->key);
	return labels_check(&service->spec.environment, err);
}

static int check_labels(const struct service_definition *service, struct error *err)
{
	const struct label_sets *sets = service->label_sets;
	if (labels_check(&service->spec.labels, err) < 0)
		return -EINVAL;
	if (sets && (labels_check(&sets->service, err) < 0 || labels_check(&sets->container, err) < 0))
		return -EINVAL;
	if (sets && !label_sets_match(sets, &service->spec.labels))
		return error_set(err, -EINVAL,
				 "expected the spec's labels to be the service labels and container labels together");
	return 0;
}

static int check_working_dir(const struct service_definition *service, struct error *err)
{
	if (text_or(service->spec.working_dir, "/")[0] != '/')
		return error_set(err, -EINVAL, "expected an absolute path, not \"%.80s\"", service->spec.working_dir);
	return 0;
}

static int check_stop_signal(const struct service_definition *service, struct error *err)
{
	int number;
	return signal_parse(text_or(service->spec.stop_signal, "TERM"), &number, err);
}

static int check_forward(const struct port *port, const struct networking *networking, struct error *err)
{
	if (!networking && (port->is_ingress || port->host_ip || port->least_choice != 0))
		return error_set(err, -EINVAL,
				 "on the host's network a task binds its ports itself, so nothing is forwarded");
	if (networking && networking->attachments.count == 0)
		return error_set(err, -EINVAL, "a container that is on no network cannot publish a port");
	if (networking && port->protocol == PROTOCOL_UDP && port->published == VXLAN_PORT)
		return error_set(err, -EINVAL, "port %d/udp carries the networks between nodes", VXLAN_PORT);
	if (port->host_ip && !ipv4_parse(port->host_ip, &(uint32_t){ 0 }))
		return error_set(err, -EINVAL, "expected an IPv4 address to publish on, not \"%.80s\"", port->host_ip);
	return 0;
}

static int check_ports(const struct service_definition *service, struct error *err)
{
	const port_array *ports = &service->spec.ports;
	if (ports->count > MOST_PORTS)
		return error_set(err, -EINVAL, "expected at most %d ports, not %zu", MOST_PORTS, ports->count);
	ARRAY_EACH(port, ports) {
		if (port->target == 0 || port->target > UINT16_MAX || port->published > UINT16_MAX)
			return error_set(err, -EINVAL, "expected a target port, and ports from 1 to 65535");
		if (check_forward(port, service->spec.networking, err) < 0)
			return -EINVAL;
		for (const struct port *earlier = ports->items; earlier < port; earlier++)
			if (ports_clash(earlier, port))
				return error_set(err, -EINVAL, "port %u/%s is published twice", port->published,
						 enum_name(protocol_names, port->protocol));
	}
	return 0;
}

static int check_memory_limit(const struct service_definition *service, struct error *err)
{
	uint64_t limit = service->spec.limits.memory_bytes;
	uint64_t least = MAX(LEAST_MEMORY_LIMIT, service->spec.reservations.memory_bytes);
	if (limit > 0 && limit < least)
		return error_set(err, -EINVAL, "expected a memory limit of at least %s%s, not %s",
				 size_text(least).text, least > LEAST_MEMORY_LIMIT ? " (the reservation)" : "",
				 size_text(limit).text);
	return 0;
}

static int check_cpu_limit(const struct service_definition *service, struct error *err)
{
	uint64_t limit = service->spec.limits.nano_cpus;
	uint64_t least = MAX(LEAST_CPU_LIMIT, service->spec.reservations.nano_cpus);
	if (limit > 0 && limit < service->spec.exclusive_cpus * NANO_PER_CPU)
		return error_set(err, -EINVAL,
				 "exclusive CPUs run without a quota, so a limit below their number cannot hold");
	if (limit > 0 && limit < least)
		return error_set(err, -EINVAL, "expected a CPU limit of at least %s%s, not %s", cpus_text(least).text,
				 least > LEAST_CPU_LIMIT ? " (the reservation)" : "", cpus_text(limit).text);
	return 0;
}

static int check_exclusive_cpus(const struct service_definition *service, struct error *err)
{
	uint32_t exclusive = service->spec.exclusive_cpus;
	if (exclusive > CPU_INDEX_LIMIT)
		return error_set(err, -EINVAL, "expected at most %d exclusive CPUs", CPU_INDEX_LIMIT);
	if (exclusive > 0 && service->spec.reservations.nano_cpus > exclusive * NANO_PER_CPU)
		return error_set(err, -EINVAL, "the task runs on its %u exclusive CPU%s alone, so it cannot reserve %s",
				 exclusive, plural(exclusive), cpus_text(service->spec.reservations.nano_cpus).text);
	return 0;
}

static int check_cpu_choices(const struct service_definition *service, struct error *err)
{
	const struct service_spec *spec = &service->spec;
	if (spec->exclusive_cpus == 0 && (spec->whole_cores || spec->cpu_pool != CPU_GENERAL))
		return error_set(err, -EINVAL, "%s exclusive CPUs; say how many",
				 spec->whole_cores ? "whole cores are taken as" : "the isolated pool has only");
	return 0;
}

static int check_cpuset(const struct service_definition *service, struct error *err)
{
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_new();
	if (cpuset_parse(service->spec.cpuset, cpus, err) < 0)
		return -EINVAL;
	if (service->spec.cpuset && (hwloc_bitmap_iszero(cpus) || cpuset_count(cpus) != service->spec.exclusive_cpus))
		return error_set(err, -EINVAL, "expected it to name as many CPUs as are exclusive");
	return 0;
}

static int check_hugepages(const struct service_definition *service, struct error *err)
{
	const hugepage_count_array *all = &service->spec.hugepages;
	if (all->count > MOST_PAGE_SIZES)
		return error_set(err, -EINVAL, "expected at most %d sizes of hugepage", MOST_PAGE_SIZES);
	ARRAY_EACH(pages, all) {
		if (page_size_check(pages->page_bytes, err) < 0)
			return -EINVAL;
		if (pages->count == 0 || pages->count > INT64_MAX / pages->page_bytes)
			return error_set(err, -EINVAL,
					 "expected at least 1 hugepage of %s, and no more than a machine can have",
					 size_text(pages->page_bytes).text);
		for (const struct hugepage_count *earlier = all->items; earlier < pages; earlier++)
			if (earlier->page_bytes == pages->page_bytes)
				return error_set(err, -EINVAL, "hugepages of %s are asked for twice",
						 size_text(pages->page_bytes).text);
	}
	return 0;
}

static int check_core_sched(const struct service_definition *service, struct error *err)
{
	const struct core_sched *block = service->spec.core_sched;
	if (!block || !block->group)
		return 0;
	if (block->policy == COOKIE_EXCLUSIVE)
		return error_set(err, -EINVAL,
				 "the policy exclusive gives each task a cookie of its own, so it takes no group");
	return name_check("group", block->group, err);
}

static int check_rule_count(size_t count, struct error *err)
{
	return count > MOST_RULES ? error_set(err, -EINVAL, "expected at most %d rules, not %zu", MOST_RULES, count)
				  : 0;
}

static int check_constraints(const struct service_definition *service, struct error *err)
{
	AUTO(constraints_clear) constraint_array parsed = { 0 };
	int r = check_rule_count(service->spec.placement.constraints.count, err);
	return r < 0 ? r : constraints_parse(&service->spec.placement.constraints, &parsed, err);
}

static int check_topology_key(const char *by, struct error *err)
{
	if (text_is_empty(by))
		return error_set(err, -EINVAL, "expected \"by\" to name a node label, or node");
	const char *label = text_after(by, "node.labels.");
	if (label)
		return error_set(err, -EINVAL, "expected the label's own name, \"%.80s\", not \"%.80s\"", label, by);
	return 0;
}

static int check_spread(const struct service_definition *service, struct error *err)
{
	if (mode_is_global(service->mode) && service->spec.placement.spread.count > 0)
		return error_set(err, -EINVAL, "a global service runs on every node, so it cannot be spread");
	ARRAY_EACH(rule, &service->spec.placement.spread) {
		if (check_topology_key(rule->by, err) < 0)
			return -EINVAL;
		if (rule->max_skew == 0)
			return error_set(err, -EINVAL, "expected a max_skew of at least 1");
	}
	return check_rule_count(service->spec.placement.spread.count, err);
}

static int check_peer_rules(const peer_rule_array *rules, struct error *err)
{
	ARRAY_EACH(rule, rules)
		if (name_check("service", rule->service, err) < 0 || check_topology_key(rule->by, err) < 0)
			return -EINVAL;
	return check_rule_count(rules->count, err);
}

static int check_near(const struct service_definition *service, struct error *err)
{
	return check_peer_rules(&service->spec.placement.near, err);
}

static int check_avoid(const struct service_definition *service, struct error *err)
{
	return check_peer_rules(&service->spec.placement.avoid, err);
}

static int check_preferences(const struct service_definition *service, struct error *err)
{
	ARRAY_EACH(preference, &service->spec.placement.preferences)
		if (!*preference_label(*preference))
			return error_set(err, -EINVAL,
					 "expected node.labels.NAME, engine.labels.NAME or node.id, not \"%.80s\"",
					 *preference);
	return check_rule_count(service->spec.placement.preferences.count, err);
}

static int check_platform(const struct service_definition *service, struct error *err)
{
	const char *platform = text_or(service->spec.placement.platform, "linux");
	if (strncasecmp(platform, "linux", strcspn(platform, "/")) != 0 &&
	    strncasecmp(platform, "windows", strcspn(platform, "/")) != 0)
		return error_set(err, -EINVAL, "expected OS[/ARCH], such as linux/amd64, not \"%.80s\"", platform);
	return 0;
}

int resource_kind_check(const char *kind, struct error *err)
{
	if (text_is_empty(kind) || kind[strcspn(kind, "=, \t\n")] != '\0')
		return error_set(err, -EINVAL, "expected a resource's name without '=', ',' or blanks, not \"%.80s\"",
				 text_or(kind, ""));
	return 0;
}

static int check_resource_counts(const resource_count_array *wanted, struct error *err)
{
	if (check_rule_count(wanted->count, err) < 0)
		return -EINVAL;
	ARRAY_EACH(resource, wanted) {
		if (resource_kind_check(resource->kind, err) < 0)
			return -EINVAL;
		if (resource->count == 0)
			return error_set(err, -EINVAL, "expected a count of at least 1 for %.80s", resource->kind);
		for (const struct resource_count *earlier = wanted->items; earlier < resource; earlier++)
			if (strcasecmp(earlier->kind, resource->kind) == 0)
				return error_set(err, -EINVAL, "%.80s is asked for twice", resource->kind);
	}
	return 0;
}

static int check_generic_resources(const struct service_definition *service, struct error *err)
{
	return check_resource_counts(&service->spec.generic_resources, err);
}

static int check_devices(const struct service_definition *service, struct error *err)
{
	if (service->spec.devices.count > MOST_DEVICE_RESOURCES)
		return error_set(err, -EINVAL, "expected at most %d kinds of device", MOST_DEVICE_RESOURCES);
	if (check_resource_counts(&service->spec.devices, err) < 0)
		return -EINVAL;
	AUTO(labels_clear) label_array seen = { 0 };
	ARRAY_EACH(wanted, &service->spec.devices) {
		AUTO_FREE char *variable = device_variable(wanted->kind);
		if (labels_get(&seen, variable))
			return error_set(err, -EINVAL, "%.80s and %.80s would share the variable %.90s",
					 labels_get(&seen, variable), wanted->kind, variable);
		labels_set(&seen, variable, wanted->kind);
	}
	return 0;
}

static int check_pod_rule_counts(const struct service_definition *service, struct error *err)
{
	const struct pod_rules *rules = &service->spec.placement.rules;
	const struct affinity *affinity = &rules->affinity;
	size_t terms = affinity->pod.required.count + affinity->pod.preferred.count +
		       affinity->pod_anti.required.count + affinity->pod_anti.preferred.count;
	return check_rule_count(MAX(terms, rules->spread_constraints.count), err);
}

static int check_hostname(const struct service_definition *service, struct error *err)
{
	return template_check(service->spec.hostname, err);
}

static int check_health(const struct service_definition *service, struct error *err)
{
	const struct health_check *check = service->spec.health;
	if (check && !check->disabled && check->command.count == 0 && service->spec.runtime == RUNTIME_PROCESS)
		return error_set(err, -EINVAL, "expected a command to test with");
	return 0;
}

static int check_policy(const struct service_definition *service, const struct update_policy *policy, struct error *err)
{
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	if (mode_is_job(service->mode) && !schema_equal(&update_policy_schema, policy, &DEFAULT_UPDATE_POLICY))
		return error_set(err, -EINVAL, "a job is not updated a task at a time: a change runs it anew");
	return schema_check(&update_policy_schema, policy, &flaw) < 0 ? flaw_tell(&flaw, err) : 0;
}

static int check_update(const struct service_definition *service, struct error *err)
{
	return check_policy(service, &service->spec.update, err);
}

static int check_rollback(const struct service_definition *service, struct error *err)
{
	if (service->spec.rollback.failure_action == FAILURE_ROLLBACK)
		return error_set(err, -EINVAL, "expected a rollback that fails to pause or continue");
	return check_policy(service, &service->spec.rollback, err);
}

static int check_concurrency(const struct service_definition *service, struct error *err)
{
	if (service->spec.max_concurrent > 0 && service->mode != MODE_REPLICATED_JOB)
		return error_set(err, -EINVAL, "only a replicated-job has a limit on concurrent tasks");
	return 0;
}

static int check_dependencies(const struct service_definition *service, struct error *err)
{
	ARRAY_EACH(dependency, &service->spec.depends_on)
		if (name_check("service", dependency->service, err) < 0)
			return -EINVAL;
	return 0;
}

static int check_documents(const struct service_definition *service, enum document_kind kind, struct error *err)
{
	const document_use_array *uses = &service->spec.documents;
	if (uses->count > MOST_DOCUMENTS)
		return error_set(err, -EINVAL, "expected at most %d secrets and configs", MOST_DOCUMENTS);
	ARRAY_EACH(use, uses) {
		AUTO(flaw_clear) struct flaw flaw = { 0 };
		if (use->kind == (int)kind && schema_check(&document_use_schema, use, &flaw) < 0)
			return flaw_tell(&flaw, err);
		for (const struct document_use *earlier = uses->items; earlier < use && use->kind == (int)kind;
		     earlier++)
			if (text_equal(earlier->target, use->target))
				return error_set(err, -EINVAL, "two files have the target %.200s", use->target);
	}
	return 0;
}

static int check_secrets(const struct service_definition *service, struct error *err)
{
	return check_documents(service, DOCUMENT_SECRET, err);
}

static int check_configs(const struct service_definition *service, struct error *err)
{
	return check_documents(service, DOCUMENT_CONFIG, err);
}

static int check_size(const struct service_definition *service, struct error *err)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	schema_pack(&service_spec_schema, &service->spec, &packed);
	if (packed.size > LARGEST_SPEC)
		return error_set(err, -EINVAL, "expected a service of at most %s, not %s", size_text(LARGEST_SPEC).text,
				 size_text(packed.size).text);
	return spec_templates_check_size(service->name, &service->spec, err);
}

static const struct {
	const char *key;
	int (*check)(const struct service_definition *, struct error *);
} checks[] = {
	{ "", check_name },
	{ "", check_size },
	{ "command", check_command },
	{ "environment", check_environment },
	{ "labels", check_labels },
	{ "working_dir", check_working_dir },
	{ "stop_signal", check_stop_signal },
	{ "ports", check_ports },
	{ "deploy.replicas", check_replicas },
	{ "deploy.restart_policy.max_attempts", check_attempts },
	{ "deploy.resources.limits.memory", check_memory_limit },
	{ "deploy.resources.limits.cpus", check_cpu_limit },
	{ "deploy.placement.constraints", check_constraints },
	{ "x-paddock.cpus.exclusive", check_exclusive_cpus },
	{ "cpuset", check_cpuset },
	{ "x-paddock.cpus", check_cpu_choices },
	{ "x-paddock.hugepages", check_hugepages },
	{ "x-paddock.devices", check_devices },
	{ "x-paddock.core_sched.group", check_core_sched },
	{ "x-paddock.spread", check_spread },
	{ "x-paddock.near", check_near },
	{ "x-paddock.avoid", check_avoid },
	{ "x-paddock", check_pod_rule_counts },
	{ "deploy.placement.preferences", check_preferences },
	{ "deploy.resources.reservations.generic_resources", check_generic_resources },
	{ "platform", check_platform },
	{ "hostname", check_hostname },
	{ "healthcheck", check_health },
	{ "deploy.update_config", check_update },
	{ "deploy.rollback_config", check_rollback },
	{ "x-paddock.max_concurrent", check_concurrency },
	{ "depends_on", check_dependencies },
	{ "secrets", check_secrets },
	{ "configs", check_configs },
};

int service_definition_check(const struct service_definition *definition, struct flaw *flaw)
{
	for (size_t i = 0; i < COUNT_OF(checks); i++) {
		if (checks[i].check(definition, &flaw->err) < 0) {
			buffer_add_text(&flaw->path, checks[i].key);
			return -EINVAL;
		}
	}
	if (spec_settings_check(&definition->spec, flaw) < 0)
		return -EINVAL;
	if (definition->spec.container && schema_check(&container_schema, definition->spec.container, flaw) < 0)
		return -EINVAL;
	if (definition->spec.networking && definition->spec.runtime == RUNTIME_PROCESS)
		return flaw_in(flaw, "networks", "a process is on the host's network, and can be on no other");
	if (networking_check(definition->spec.networking, flaw) < 0)
		return -EINVAL;
	buffer_add_text(&flaw->path, "x-paddock");
	return schema_check(&pod_rules_schema, &definition->spec.placement.rules, flaw);
}

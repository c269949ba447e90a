#include "proto/model/service_check.h"

#include "proto/base/cron.h"
#include "proto/base/text.h"
#include "proto/base/time_zone.h"
#include "proto/base/units.h"
#include "proto/model/host_name.h"
#include "proto/model/template.h"

enum { MOST_PORTS = 1024, MOST_DOCUMENTS = 256, MOST_ATTEMPTS_A_WINDOW = 100 };
#define LARGEST_SPEC (512 * KIB)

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
	/* Each replacement task carries the times of the attempts in the window, so their number is bounded. */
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
	return text_is_empty(service->spec.stop_signal) ? 0 : signal_parse(service->spec.stop_signal, &number, err);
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
				return error_set(err, -EINVAL, "port %s is published twice", port_text(port).text);
	}
	return 0;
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

static int check_schedule(const struct service_definition *service, struct error *err)
{
	if (service->spec.schedule && !mode_is_job(service->mode))
		return error_set(err, -EINVAL,
				 "only a job has a schedule; set the mode to replicated-job or global-job");
	return 0;
}

static int check_cron(const struct service_definition *service, struct error *err)
{
	return service->spec.schedule ? cron_parse(service->spec.schedule->cron, &(struct cron){ 0 }, err) : 0;
}

/* A client that has no time zones leaves the check to the manager, which insists on having them. */
static int check_time_zone(const struct service_definition *service, struct error *err)
{
	const struct schedule *schedule = service->spec.schedule;
	return schedule && time_zones_are_installed() ? time_zone_check(schedule->timezone, err) : 0;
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

static int check_swap(const struct service_definition *service, struct error *err)
{
	uint64_t both = service->spec.container ? service->spec.container->memswap_bytes : 0,
		 memory = service->spec.limits.memory_bytes;
	if (both > 0 && both < INT64_MAX && (memory == 0 || memory > both))
		return error_set(err, -EINVAL,
				 "it limits memory and swap together, so it needs a memory limit of at most %s",
				 size_text(both).text);
	return 0;
}

static int check_realtime(const struct service_definition *service, struct error *err)
{
	const struct service_spec *spec = &service->spec;
	if (spec->realtime && spec->qos == QOS_BEST_EFFORT)
		return error_set(err, -EINVAL, "a real-time task runs before all others, so it cannot be best-effort");
	if (spec->realtime && spec->limits.nano_cpus > 0 && spec->exclusive_cpus == 0)
		return error_set(err, -EINVAL,
				 "the kernel holds no real-time task to a CPU limit; give it exclusive CPUs instead");
	return 0;
}

static int check_uts(const struct service_definition *service, struct error *err)
{
	const struct container *container = service->spec.container;
	if (container && container->uts == NAMESPACE_HOST && (service->spec.hostname || container->domainname))
		return error_set(err, -EINVAL,
				 "a container that shares the node's names takes no hostname or domainname");
	return 0;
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

static const struct service_check general_checks[] = {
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
	{ "hostname", host_name_check_template },
	{ "healthcheck", check_health },
	{ "deploy.update_config", check_update },
	{ "deploy.rollback_config", check_rollback },
	{ "x-paddock.max_concurrent", check_concurrency },
	{ "x-paddock.schedule", check_schedule },
	{ "x-paddock.schedule.cron", check_cron },
	{ "x-paddock.schedule.timezone", check_time_zone },
	{ "depends_on", check_dependencies },
	{ "secrets", check_secrets },
	{ "configs", check_configs },
	{ "memswap_limit", check_swap },
	{ "x-paddock.realtime", check_realtime },
	{ "uts", check_uts },
	{ 0 },
};

static int run_checks(const struct service_check *checks, const struct service_definition *definition,
		      struct flaw *flaw)
{
	for (; checks->check; checks++) {
		if (checks->check(definition, &flaw->err) < 0) {
			buffer_add_text(&flaw->path, checks->key);
			return -EINVAL;
		}
	}
	return 0;
}

static int check_logging(const struct logging *logging, struct flaw *flaw)
{
	AUTO(flaw_clear) struct flaw inner = { 0 };
	if (logging && schema_check(&logging_schema, logging, &inner) < 0)
		return flaw_in(flaw, "logging", "%s: %s", buffer_text(&inner.path), inner.err.message);
	return 0;
}

int service_definition_check(const struct service_definition *definition, struct flaw *flaw)
{
	if (run_checks(general_checks, definition, flaw) < 0 || run_checks(placement_checks, definition, flaw) < 0)
		return -EINVAL;
	if (spec_settings_check(&definition->spec, flaw) < 0)
		return -EINVAL;
	if (definition->spec.container && schema_check(&container_schema, definition->spec.container, flaw) < 0)
		return -EINVAL;
	if (definition->spec.process && definition->spec.container)
		return flaw_in(flaw, "process", "a container has cap_add and ulimits of its own");
	if (definition->spec.process && schema_check(&process_settings_schema, definition->spec.process, flaw) < 0)
		return -EINVAL;
	if (definition->spec.networking && definition->spec.runtime == RUNTIME_PROCESS)
		return flaw_in(flaw, "networks", "a process is on the host's network, and can be on no other");
	if (definition->spec.networking && definition->spec.container && definition->spec.container->host_networking)
		return flaw_in(flaw, "networks", "host_networking is for a container on the host's network");
	if (networking_check(definition->spec.networking, flaw) < 0)
		return -EINVAL;
	if (check_logging(definition->spec.logging, flaw) < 0)
		return -EINVAL;
	buffer_add_text(&flaw->path, "x-paddock");
	return schema_check(&pod_rules_schema, &definition->spec.placement.rules, flaw);
}

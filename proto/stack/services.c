/* Makes service definitions from a stack's long forms, whose values the converters have already checked. */
#include "proto/base/text.h"
#include "proto/stack/containers.h"
#include "proto/stack/convert.h"
#include "proto/stack/documents.h"
#include "proto/stack/networks.h"
#include "proto/stack/setting_labels.h"
#include "proto/stack/settings.h"

static void read_ports(const struct service_source *source, port_array *ports)
{
	size_t index;
	json_t *given, *list = value_at(source->service, "ports");
	bool forwards = false, binds = false, unpublished = false;
	json_array_foreach(list, index, given) {
		struct port *port = ARRAY_ADD(ports);
		port->target = count_at(given, "target");
		port->published = (uint32_t)strtoul(text_or(text_at(given, "published"), "0"), NULL, 10);
		choice_at(given, "protocol", protocol_names, &port->protocol);
		forwards |= port->published != 0 && port->published != port->target;
		unpublished |= port->published == 0;
		binds |= value_at(given, "host_ip") != NULL;
	}
	if (forwards)
		source_warn(source, "ports",
			    "nothing forwards to a process's target port; it must listen on the published one");
	if (unpublished)
		source_warn(source, "ports",
			    "a port that is not published is not held, so two tasks on one node may both want it");
	if (binds)
		source_warn(source, "ports", "the host address is ignored; a process chooses its own");
}

static void read_peers(const struct service_source *source, const char *path, peer_rule_array *rules)
{
	size_t index;
	json_t *rule, *list = value_at(source->service, path);
	json_array_foreach(list, index, rule)
		*ARRAY_ADD(rules) =
			(struct peer_rule){ source_full_name(source, text_at(rule, "service")),
					    xstrdup(text_at(rule, "by")), json_is_true(value_at(rule, "soft")) };
}

static void read_pod_rules(json_t *ours, struct pod_rules *ret)
{
	json_auto_t *given = json_object();
	for (size_t i = 0; i < pod_rules_schema.count; i++)
		json_object_set(given, pod_rules_schema.fields[i].name,
				json_object_get(ours, pod_rules_schema.fields[i].name));
	if (json_object_size(given) == 0)
		return;
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	int r = schema_from_json(&pod_rules_schema, given, ret, &flaw);
	assert(r == 0); /* each file's rules were checked, and merging replaces their lists whole */
}

static void read_generic_resources(json_t *list, resource_count_array *ret)
{
	size_t index;
	json_t *given;
	json_array_foreach(list, index, given)
		*ARRAY_ADD(ret) = (struct resource_count){ copy_at(given, "discrete_resource_spec.kind"),
							   count_at(given, "discrete_resource_spec.value") };
}

static void read_placement(const struct service_source *source, struct placement *placement)
{
	size_t index;
	json_t *rule, *list = value_at(source->service, "x-paddock.spread");
	json_array_foreach(list, index, rule)
		*ARRAY_ADD(&placement->spread) =
			(struct spread_rule){ xstrdup(text_at(rule, "by")), count_at(rule, "max_skew"),
					      json_is_true(value_at(rule, "soft")) };
	list = value_at(source->service, "deploy.placement.preferences");
	json_array_foreach(list, index, rule)
		ARRAY_PUSH(&placement->preferences, xstrdup(text_or(text_at(rule, "spread"), "")));
	read_pod_rules(value_at(source->service, "x-paddock"), &placement->rules);
	read_peers(source, "x-paddock.near", &placement->near);
	read_peers(source, "x-paddock.avoid", &placement->avoid);
}

static void read_holdings(json_t *ours, struct service_spec *spec)
{
	const char *name;
	json_t *count, *hugepages = value_at(ours, "hugepages"), *devices = value_at(ours, "devices");
	struct error ignored;
	json_object_foreach(hugepages, name, count) {
		struct hugepage_count pages = { .count = count_at(count, "") };
		if (pages.count > 0 && page_size_parse(name, &pages.page_bytes, &ignored) == 0)
			ARRAY_PUSH(&spec->hugepages, pages);
	}
	json_object_foreach(devices, name, count)
		if (count_at(count, "") > 0)
			*ARRAY_ADD(&spec->devices) = (struct resource_count){ xstrdup(name), count_at(count, "") };
	spec_sort_holdings(spec);
}

static void read_core_sched(json_t *ours, struct service_spec *spec)
{
	json_t *block = value_at(ours, "core_sched");
	if (!block)
		return;
	spec->core_sched = NEW(struct core_sched);
	spec->core_sched->group = text_at(block, "group") ? xstrdup(text_at(block, "group")) : NULL;
	choice_at(block, "policy", cookie_policy_names, &spec->core_sched->policy);
	spec->core_sched->required = !json_is_false(value_at(block, "required"));
}

/* The members of a mapping are read with the other settings. */
static void read_gang(json_t *given, struct service_spec *spec)
{
	if (!spec->gang && (json_is_true(given) || json_is_object(given)))
		spec->gang = NEW(struct gang);
}

static void read_health(json_t *given, struct service_spec *spec)
{
	if (!given)
		return;
	struct health_check *check = spec->health = NEW(struct health_check);
	AUTO(string_array_clear) string_array test = { 0 };
	add_strings(value_at(given, "test"), &test);
	const char *form = test.count > 0 ? test.items[0] : "";
	check->disabled = text_equal(form, "NONE");
	if (text_equal(form, "CMD-SHELL")) {
		AUTO_BUFFER struct buffer script = { 0 };
		for (size_t i = 1; i < test.count; i++)
			buffer_printf(&script, "%s%s", i > 1 ? " " : "", test.items[i]);
		health_check_set_script(check, buffer_text(&script));
	}
	for (size_t i = 1; text_equal(form, "CMD") && i < test.count; i++)
		ARRAY_PUSH(&check->command, xstrdup(test.items[i]));
}

static void read_dependencies(const struct service_source *source, struct service_spec *spec)
{
	const char *name;
	json_t *given, *all = value_at(source->service, "depends_on");
	json_object_foreach(all, name, given) {
		if (!json_object_get(value_at(source->stack->config, "services"), name))
			continue; /* an optional dependency whose profile is not active */
		struct dependency *dependency = ARRAY_ADD(&spec->depends_on);
		dependency->service = source_full_name(source, name);
		choice_at(given, "condition", dependency_condition_names, &dependency->condition);
	}
}

static void read_spec(const struct service_source *source, struct service_spec *spec)
{
	json_t *service = source->service;
	add_strings(value_at(service, "entrypoint"), &spec->command);
	add_strings(value_at(service, "command"), &spec->command);
	add_pairs(value_at(service, "environment"), &spec->environment);
	read_placement(source, &spec->placement);
	read_generic_resources(value_at(service, "deploy.resources.reservations.generic_resources"),
			       &spec->generic_resources);
	read_holdings(value_at(service, "x-paddock"), spec);
	read_core_sched(value_at(service, "x-paddock"), spec);
	read_gang(value_at(service, "x-paddock.gang"), spec);
	read_health(value_at(service, "healthcheck"), spec);
	read_dependencies(source, spec);
	read_document_uses(source, &spec->documents);
}

static void warn_of_platform(const struct service_source *source, const char *platform)
{
	struct error why;
	if (platform_check(platform, &why) == 0)
		return;
	AUTO_FREE char *sentence =
		xasprintf("%s; an empty part matches every node, and an incomplete name none", why.message);
	source_warn(source, "platform", sentence);
}

static void read_labels(json_t *service, struct service_definition *definition)
{
	struct label_sets *sets = definition->label_sets = NEW(struct label_sets);
	add_pairs(value_at(service, "deploy.labels"), &sets->service);
	add_pairs(value_at(service, "labels"), &sets->container);
	label_sets_merge(sets, &definition->spec.labels);
}

/*
 * Compose has some settings both under `deploy` and beside it. If the service has any of the second kind, replaces
 * `*service` by a copy that has them under `deploy`.
 */
static int move_under_deploy(const struct service_source *source, json_t **service, struct error *err)
{
	static const struct {
		const char *key, *twin;
	} twins[] = { { "cpus", "deploy.resources.limits.cpus" },
		      { "mem_limit", "deploy.resources.limits.memory" },
		      { "mem_reservation", "deploy.resources.reservations.memory" },
		      { "scale", "deploy.replicas" } };
	for (size_t i = 0; i < COUNT_OF(twins); i++) {
		json_t *value = value_at(source->service, twins[i].key);
		if (!value)
			continue;
		if (*service == source->service) {
			json_decref(*service);
			*service = json_deep_copy(source->service);
		}
		json_t *other = value_at(*service, twins[i].twin), *parent = *service;
		if (other && !json_equal(value, other)) {
			AUTO_FREE char *sentence =
				xasprintf("%s has another value; keep one of the two", twins[i].twin);
			return source_refuse(source, twins[i].key, sentence, err);
		}
		AUTO_FREE char *path = xstrdup(twins[i].twin);
		char *rest = path;
		while (strchr(rest, '.'))
			parent = member_object(parent, strsep(&rest, "."));
		json_object_set(parent, rest, value);
	}
	return 0;
}

static int read_definition(const struct service_source *source, struct service_definition *definition,
			   struct error *err)
{
	json_auto_t *service = json_incref(source->service);
	service_definition_init(definition);
	if (move_under_deploy(source, &service, err) < 0)
		return -EINVAL;
	definition->name = source_full_name(source, source->name);
	choice_at(service, "deploy.mode", service_mode_names, &definition->mode);
	definition->endpoint_mode = ENDPOINT_DEFAULT;
	choice_at(service, "deploy.endpoint_mode", endpoint_mode_names + ENDPOINT_VIP, &definition->endpoint_mode);
	definition->keep_replicas = !value_at(service, "deploy.replicas");
	if (!definition->keep_replicas && mode_is_global(definition->mode))
		return source_refuse(source, value_at(service, "scale") ? "scale" : "deploy.replicas",
				     "a global service runs once on every node, so it takes no replicas", err);
	if (!definition->keep_replicas)
		definition->replicas = count_at(service, "deploy.replicas");
	bool is_process = text_equal(text_at(service, "runtime"), "process");
	if (is_process && value_at(service, "image"))
		return source_refuse(source, "image",
				     "`runtime: process` runs the command on the node itself, so it takes no image",
				     err);
	json_t *ports = value_at(service, "ports");
	for (size_t i = 0; is_process && i < json_array_size(ports); i++)
		if (strchr(text_or(text_at(json_array_get(ports, i), "published"), ""), '-'))
			return source_refuse(source, "ports",
					     "a process binds its own port, so it cannot be given one of a range", err);
	read_spec(source, &definition->spec);
	read_labels(service, definition);
	if (is_process)
		read_ports(source, &definition->spec.ports);
	if ((is_process ? check_process_networking(source, err) : read_networking(source, &definition->spec, err)) < 0)
		return -EINVAL;
	read_container(source, &definition->spec);
	bool is_on_host = host_networking_unpack(&definition->spec);
	read_spec_settings(service, &definition->spec);
	if (is_on_host)
		host_networking_pack(&definition->spec);
	if (text_at(service, "cpuset") && spec_set_cpuset(&definition->spec, text_at(service, "cpuset"), err) < 0)
		return source_refuse(source, "cpuset", err->message, err);
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	/* A lone service may be only the edits to another, so its reader checks the result. */
	if (!source->stack->is_literal && service_definition_check(definition, &flaw) < 0)
		return source_refuse(source, buffer_text(&flaw.path), flaw.err.message, err);
	warn_of_platform(source, definition->spec.placement.platform);
	return 0;
}

/* Checks that a container has an image. Only `deploy` reads the rest, since what we cannot run may be valid Compose. */
static int read_container_service(const struct service_source *source, struct services_put *put, struct error *err)
{
	const char *runtime = text_at(source->service, "runtime");
	bool has_image = value_at(source->service, "image") || value_at(source->service, "build") ||
			 value_at(source->service, "provider");
	if (!has_image && runtime) {
		AUTO_FREE char *sentence = xasprintf("expected process, not \"%.80s\"", runtime);
		return source_refuse(source, "runtime", sentence, err);
	}
	if (!has_image)
		return source_refuse(source, "", "expected an image, or `runtime: process` and a command", err);
	if (source->stack_name && value_at(source->service, "build") && !value_at(source->service, "image"))
		return source_refuse(source, "build",
				     "nothing is built here; push an image first, and name it in `image`", err);
	return source->stack_name ? read_definition(source, ARRAY_ADD(&put->services), err) : 0;
}

/* Refuses the restart conditions that Compose lets pass and that we cannot honour, such as `always`. */
static int check_restart_condition(const struct service_source *source, struct error *err)
{
	const char *condition = text_at(source->service, "deploy.restart_policy.condition");
	if (condition && enum_parse(restart_condition_names, condition, &(int){ 0 }, err) < 0)
		return source_refuse(source, "deploy.restart_policy.condition", err->message, err);
	return 0;
}

static int read_team(const struct service_source *source, struct services_put *put, struct error *err)
{
	AUTO(labels_clear) label_array labels = { 0 };
	add_pairs(value_at(source->service, "deploy.labels"), &labels);
	const char *team = labels_get(&labels, TEAM_LABEL);
	if (!team)
		return 0;
	if (name_check("team", team, err) < 0)
		return source_refuse(source, "deploy.labels", err->message, err);
	if (put->team && !text_equal(put->team, team))
		return source_refuse(source, "deploy.labels",
				     TEAM_LABEL " differs from another service's, and a stack has one team", err);
	text_replace(&put->team, team);
	return 0;
}

static int read_services(struct stack *stack, const char *stack_name, struct services_put *ret, struct error *err)
{
	if (stack_complete(stack, err) < 0)
		return -EINVAL;
	json_t *services = value_at(stack->config, "services"), *service;
	if (json_object_size(services) == 0)
		return stack_refuse(stack, "services", err, "expected at least one service");
	const char *name;
	json_object_foreach(services, name, service) {
		struct service_source source = {
			.stack = stack, .stack_name = stack_name, .name = name, .service = service
		};
		if ((stack_name && check_restart_condition(&source, err) < 0) || read_team(&source, ret, err) < 0)
			return -EINVAL;
		bool is_process = text_equal(text_at(service, "runtime"), "process");
		if ((is_process ? read_definition(&source, ARRAY_ADD(&ret->services), err)
				: read_container_service(&source, ret, err)) < 0)
			return -EINVAL;
	}
	return 0;
}

int stack_check(struct stack *stack, struct error *err)
{
	SCOPED(services_put, unused);
	return read_services(stack, NULL, &unused, err);
}

int stack_to_services(struct stack *stack, const char *stack_name, struct services_put *ret, struct error *err)
{
	if (name_check("stack", stack_name, err) < 0)
		return -EINVAL;
	text_replace(&stack->name, stack_name);
	if (read_services(stack, stack_name, ret, err) < 0 || read_networks(stack, ret, err) < 0)
		return -EINVAL;
	if (stack->refused.count > 0)
		return error_set(err, -EINVAL, "%s", stack->refused.items[0]);
	ARRAY_EACH(warning, &stack->ignored)
		ARRAY_PUSH(&stack->warnings, xstrdup(*warning));
	ret->stack = xstrdup(stack_name);
	return read_documents(stack, &ret->documents, err);
}

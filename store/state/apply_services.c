#include "proto/base/text.h"
#include "store/state/apply.h"
#include "store/state/lookup.h"

enum { VERSIONS_KEPT = 10 };

static int check_put(const struct state *state, const char *stack, const struct service_definition *definition,
		     struct error *err)
{
	const struct service_info *info = state_service_named(state, definition->name);
	if (!info)
		return 0;
	const struct service *existing = &info->service;
	if (existing->stack && !text_equal(existing->stack, stack))
		return error_set(err, -EEXIST, "the service name %s belongs to the stack %s", existing->name,
				 existing->stack);
	if (!existing->stack)
		return error_set(err, -EEXIST, "a service named %s exists already%s", existing->name,
				 *stack ? ", outside any stack" : "");
	if (existing->mode != definition->mode)
		return error_set(err, -EEXIST, "%s is %s, and a service's mode cannot change; remove it first",
				 existing->name, enum_name(service_mode_names, existing->mode));
	return 0;
}

static void add_version(struct applying *applying, struct service *service, const struct service_spec *spec)
{
	uint32_t number = service->versions.count > 0 ? service_current(service)->number + 1 : 1;
	struct service_version *version = ARRAY_ADD(&service->versions);
	*version = (struct service_version){ number, applying->now_ms };
	schema_copy(&service_spec_schema, &version->spec, spec);
}

static bool has_live_task_of(const struct service_info *service, uint32_t version)
{
	SERVICE_TASKS_EACH(task, service)
		if (task->task.version == version && !task_has_ended(&task->task))
			return true;
	return false;
}

static void drop_old_versions(struct service_info *info)
{
	struct service *service = &info->service;
	for (size_t i = 0; i + VERSIONS_KEPT < service->versions.count;) {
		struct service_version *version = &service->versions.items[i];
		if (has_live_task_of(info, version->number)) {
			i++;
			continue;
		}
		schema_clear(&service_version_schema, version);
		ARRAY_REMOVE(&service->versions, version);
	}
}

/* A second update on top of an unfinished one must not settle for fewer running tasks than the first did. */
static void set_update_floor(struct service_info *info)
{
	bool unfinished = false;
	SERVICE_TASKS_EACH(task, info)
		unfinished |=
			task_is_active(&task->task) && task->task.version != service_current(&info->service)->number;
	info->service.rollout.floor = MAX(service_running(info), unfinished ? info->service.rollout.floor : 0);
}

/* Otherwise an update would wait for ever for as many running tasks as no longer fit. */
void apply_capacity_lost(struct applying *applying, const struct node_info *node)
{
	if (!node_takes_tasks(&node->node))
		return;
	TABLE_EACH(info, applying->state->services) {
		uint32_t lost = MAX(usage_active_of(&node->usage, info->service.id), info->waiting > 0 ? 1u : 0u);
		if (lost > 0 && info->service.rollout.floor > 0) {
			info->service.rollout.floor -= MIN(lost, info->service.rollout.floor);
			tables_service_changed(applying->state, info);
		}
	}
}

/* Tasks that the change need not restart become the new version's as they are. */
static void carry_tasks_over(struct applying *applying, struct service_info *info)
{
	const struct profile *current = service_profile(info), *compared = NULL;
	bool is_alike = false;
	SERVICE_TASKS_EACH(task, info) {
		if (!task_is_active(&task->task))
			continue;
		if (task->profile != compared)
			is_alike = specs_run_alike(&task->profile->spec, &current->spec);
		compared = task->profile;
		if (!is_alike ||
		    (task->node && !node_keeps_cookie_promise(applying->state, &task->node->node, &current->spec)))
			continue;
		tables_begin_task_change(task);
		task->task.version = current->version;
		task->profile = current;
		tables_end_task_change(applying->state, task);
	}
}

static int update_service(struct applying *applying, struct service_info *info,
			  const struct service_definition *definition)
{
	struct service *service = &info->service;
	int action = ACTION_UNCHANGED;
	if (service->mode == MODE_REPLICATED && !definition->keep_replicas &&
	    definition->replicas != service->replicas) {
		service->replicas = definition->replicas;
		action = ACTION_SCALED;
	}
	if (!schema_equal(&service_spec_schema, &service_current(service)->spec, &definition->spec)) {
		set_update_floor(info);
		free(TAKE(service->waiting_reason));
		add_version(applying, service, &definition->spec);
		tables_service_changed(applying->state, info);
		carry_tasks_over(applying, info);
		drop_old_versions(info);
		action = ACTION_UPDATED;
	}
	if (action != ACTION_UNCHANGED)
		tables_service_changed(applying->state, info);
	return action;
}

static struct service_info *create_service(struct applying *applying, const char *stack,
					   const struct service_definition *definition)
{
	struct service service = {
		.id = applying_new_id(applying),
		.name = xstrdup(definition->name),
		.stack = *stack ? xstrdup(stack) : NULL,
		.mode = definition->mode,
		.replicas = definition->mode == MODE_REPLICATED ? definition->replicas : 0,
	};
	add_version(applying, &service, &definition->spec);
	return tables_add_service(applying->state, &service);
}

static void remove_service(struct applying *applying, struct service_info *service)
{
	outcome_add(applying->outcome, service->service.id, service->service.name, ACTION_REMOVED);
	tables_retire_service(applying->state, service);
}

/* All of the stack's services, but for those in the sorted `kept`. */
static void remove_stack(struct applying *applying, const char *stack, const id_array *kept)
{
	TABLE_EACH(service, applying->state->services)
		if (!service->service.removed && text_equal(service->service.stack, stack) &&
		    !id_set_has(kept, service->service.id))
			remove_service(applying, service);
}

static void warn_of_missing_peers(struct applying *applying, const char *name, const char *verb,
				  const peer_rule_array *rules)
{
	ARRAY_EACH(rule, rules)
		if (!state_service_named(applying->state, rule->service))
			ARRAY_PUSH(&applying->outcome->warnings,
				   xasprintf("%s %s %s, and there is no such service", name, verb, rule->service));
}

static void warn_of_cpu_choices(struct applying *applying, const char *name, const struct service_spec *spec)
{
	string_array *warnings = &applying->outcome->warnings;
	if (spec->cpu_pool == CPU_ISOLATED && spec->exclusive_cpus > 1)
		ARRAY_PUSH(warnings, xasprintf("the kernel does not balance threads over isolated CPUs; %s must pin "
					       "its own, by PADDOCK_CPUS",
					       name));
	if (spec->core_sched && spec->core_sched->policy != COOKIE_NONE &&
	    qos_class_settings(&applying->state->cluster.settings.qos, spec->qos).cookies == REACH_OFF)
		ARRAY_PUSH(warnings, xasprintf("%s gets no cookie: they are off for the class %s", name,
					       enum_name(qos_class_names, spec->qos)));
}

int apply_services_put(struct applying *applying, void *payload, struct error *err)
{
	const struct services_put *put = payload;
	ARRAY_EACH(definition, &put->services)
		if (check_put(applying->state, put->stack, definition, err) < 0)
			return -EEXIST;
	AUTO_ARRAY id_array present = { 0 };
	ARRAY_EACH(definition, &put->services) {
		struct service_info *service = state_service_named(applying->state, definition->name);
		int action = service ? update_service(applying, service, definition) : ACTION_CREATED;
		if (!service)
			service = create_service(applying, put->stack, definition);
		outcome_add(applying->outcome, service->service.id, definition->name, action);
		ARRAY_PUSH(&present, service->service.id);
	}
	id_array_make_set(&present);
	if (put->prune && *put->stack)
		remove_stack(applying, put->stack, &present);
	ARRAY_EACH(definition, &put->services) {
		warn_of_cpu_choices(applying, definition->name, &definition->spec);
		warn_of_missing_peers(applying, definition->name, "is to be near", &definition->spec.placement.near);
		warn_of_missing_peers(applying, definition->name, "avoids", &definition->spec.placement.avoid);
	}
	return 0;
}

int apply_services_scale(struct applying *applying, void *payload, struct error *err)
{
	const struct services_scale *request = payload;
	AUTO_ARRAY ARRAY(struct service_info *) services = { 0 };
	ARRAY_EACH(scale, &request->scales) {
		struct service_info *service;
		int r = lookup_service(applying->state, scale->service, &service, err);
		if (r < 0)
			return r;
		if (service->service.mode != MODE_REPLICATED)
			return error_set(err, -EEXIST, "%s is global, so it cannot be scaled", service->service.name);
		ARRAY_PUSH(&services, service);
	}
	for (size_t i = 0; i < services.count; i++) {
		struct service *service = &services.items[i]->service;
		uint32_t replicas = request->scales.items[i].replicas;
		outcome_add(applying->outcome, service->id, service->name,
			    replicas == service->replicas ? ACTION_UNCHANGED : ACTION_SCALED);
		service->replicas = replicas;
		tables_service_changed(applying->state, services.items[i]);
	}
	return 0;
}

int apply_services_remove(struct applying *applying, void *payload, struct error *err)
{
	const struct removal *removal = payload;
	AUTO_ARRAY id_array ids = { 0 };
	ARRAY_EACH(name, &removal->names) {
		struct service_info *service;
		int r = lookup_service(applying->state, *name, &service, err);
		if (r < 0)
			return r;
		ARRAY_PUSH(&ids, service->service.id);
	}
	ARRAY_EACH(id, &ids) {
		struct service_info *service = state_service(applying->state, *id);
		if (service && !service->service.removed) /* it may be named twice */
			remove_service(applying, service);
	}
	return 0;
}

int apply_stacks_remove(struct applying *applying, void *payload, struct error *err)
{
	const struct removal *removal = payload;
	ARRAY_EACH(name, &removal->names)
		if (lookup_stack(applying->state, *name, err) < 0)
			return -ENOENT;
	ARRAY_EACH(name, &removal->names)
		remove_stack(applying, *name, &(id_array){ 0 });
	return 0;
}

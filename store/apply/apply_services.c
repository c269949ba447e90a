/* Deploying, scaling and removing services and stacks. */
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/schema/needs.h"
#include "store/apply/apply.h"
#include "store/state/documents.h"
#include "store/state/lookup.h"
#include "store/state/networks.h"

static int check_owner(const struct service *existing, const struct services_put *put, struct error *err)
{
	if (put->is_update)
		return 0;
	if (existing->stack && !text_equal(existing->stack, put->stack))
		return error_set(err, -EEXIST, "the service name %s belongs to the stack %s", existing->name,
				 existing->stack);
	if (!existing->stack)
		return error_set(err, -EEXIST, "a service named %s exists already%s", existing->name,
				 *put->stack ? ", outside any stack" : "");
	return 0;
}

/*
 * Refuses a client that is too old for the service's spec. It was never sent the newer settings, so it would erase
 * them.
 */
static int check_client(const struct state *state, const struct service *existing, const struct services_put *put,
			struct error *err)
{
	struct service_spec spec = service_current(existing)->spec;
	struct container container = spec.container ? *spec.container : (struct container){ 0 };
	/* A value that came from the defaults is not lost, since the defaults will fill it in again. */
	if (container.docker_api == DOCKER_API_DISCOVERY &&
	    settings_defaults(&state->cluster.settings) >= DEFAULTS_1_1) {
		container.docker_api = DOCKER_API_DEFAULT;
		spec.container = &container;
	}
	struct version_need need = schema_needs(&service_spec_schema, &spec).reader;
	if (need.version <= MAX(put->client_version, CLUSTER_1_0))
		return 0;
	AUTO_BUFFER struct buffer why = { 0 };
	version_need_write(need, &why);
	return error_set(err, -EPROTONOSUPPORT,
			 "%s has a setting that this client does not know and would erase: %s; use a newer ctl",
			 existing->name, buffer_text(&why));
}

int apply_check_index(const struct service *service, uint64_t if_index, struct error *err)
{
	if (if_index != 0 && service->index > if_index)
		return error_set(err, -EEXIST,
				 "%s has changed since index %" PRIu64 "; `ctl service history` shows how",
				 service->name, if_index);
	return 0;
}

static int check_put(const struct state *state, const struct services_put *put,
		     const struct service_definition *definition, struct error *err)
{
	const struct service_info *info = state_service_named(state, definition->name);
	if (!info)
		return put->is_update ? error_set(err, -ENOENT, "there is no service \"%s\"", definition->name) : 0;
	const struct service *existing = &info->service;
	uint32_t version = service_current(existing)->number;
	if (apply_refuse_one_off(existing, err) < 0 || check_owner(existing, put, err) < 0)
		return -EEXIST;
	if (check_client(state, existing, put, err) < 0)
		return -EPROTONOSUPPORT;
	if (existing->mode != definition->mode)
		return error_set(err, -EEXIST, "%s is %s, and a service's mode cannot change; remove it first",
				 existing->name, enum_name(service_mode_names, existing->mode));
	if (definition->if_version != 0 && definition->if_version != version)
		return error_set(err, -EEXIST, "%s is at version %u, not %u; `ctl service history` shows what changed",
				 existing->name, version, definition->if_version);
	return apply_check_index(existing, put->if_index, err);
}

static void set_replicas(struct applying *applying, struct service_info *info, uint32_t replicas, struct change *change)
{
	struct service *service = &info->service;
	free(TAKE(service->move_failure));
	array_clear(&service->room_made_for);
	if (replicas == service->replicas)
		return;
	change->action = ACTION_SCALED;
	change->detail = xasprintf("from %u to %u", service->replicas, replicas);
	bool grows = replicas > service->replicas;
	service->replicas = replicas;
	if (grows)
		apply_gang_runs_again(applying, info);
	service->index = applying->state->index;
	apply_stamp(applying, &service->header);
	tables_service_changed(applying->state, info);
}

/*
 * Updates the label sets of the current version in place. A new version would run a job again, and nothing changes for
 * a task.
 */
static void move_labels(struct applying *applying, struct service *service, const struct label_sets *sets,
			struct change *change)
{
	struct service_version *current = (struct service_version *)service_current(service);
	if (!sets || (current->label_sets && schema_equal(&label_sets_schema, current->label_sets, sets)))
		return;
	if (current->label_sets && change->action == ACTION_UNCHANGED) {
		change->action = ACTION_UPDATED;
		change->detail = xstrdup("labels");
	}
	schema_free(&label_sets_schema, current->label_sets);
	current->label_sets = apply_next_label_sets(sets, NULL, NULL);
	apply_service_labels(applying->state, service);
	apply_stamp(applying, &service->header);
}

/*
 * Replaces the current version's record in place. As in Swarm, every post raises the service's index, which also tells
 * Docker's clients that the status of the last update is not about this one.
 */
static void set_docker_record(struct applying *applying, struct service *service, const struct docker_record *record)
{
	struct service_version *current = (struct service_version *)service_current(service);
	schema_free(&docker_record_schema, current->docker);
	current->docker = NEW(struct docker_record);
	schema_copy(&docker_record_schema, current->docker, record);
	apply_stamp(applying, &service->header);
}

static void update_service(struct applying *applying, struct service_info *info,
			   const struct service_definition *definition, enum version_cause cause, struct change *change)
{
	const struct service *service = &info->service;
	const struct service_version *current = service_current(service);
	set_replicas(applying, info,
		     mode_is_global(service->mode) || definition->keep_replicas ? service->replicas
										: definition->replicas,
		     change);
	bool differs = !schema_equal(&service_spec_schema, &current->spec, &definition->spec);
	bool resumes = !differs && !definition->forced && service->rollout.state == ROLLOUT_PAUSED;
	if (differs && cause == CAUSE_DEPLOY && current->cause == CAUSE_UPDATE && !current->forced)
		ARRAY_PUSH(&applying->outcome->warnings,
			   xasprintf("the file replaces version %u of %s, which was made by `ctl service update`",
				     current->number, service->name));
	if (!differs && !definition->forced)
		move_labels(applying, &info->service, definition->label_sets, change);
	if (!differs && !definition->forced && definition->docker)
		set_docker_record(applying, &info->service, definition->docker);
	if (resumes) {
		apply_resume_update(applying, info);
	} else if (differs || definition->forced) {
		struct service_version next = { .spec = definition->spec,
						.cause = cause,
						.forced = definition->forced,
						.label_sets = definition->label_sets,
						.docker = definition->docker ?: current->docker };
		next.image_digest = (char *)apply_next_digest(applying->state, service, &next, definition);
		apply_new_version(applying, info, next);
	} else {
		return;
	}
	change->action = ACTION_UPDATED;
	free(change->detail);
	change->detail = xasprintf("version %u%s", service_current(service)->number, resumes ? " is resumed" : "");
}

static struct service_info *create_service(struct applying *applying, const char *stack,
					   const struct service_definition *definition)
{
	struct service service = {
		.id = applying_new_id(applying),
		.name = xstrdup(definition->name),
		.stack = stack && *stack ? xstrdup(stack) : NULL,
		.mode = definition->mode,
		.replicas = mode_is_global(definition->mode) ? 0 : definition->replicas,
		.index = applying->state->index,
	};
	schema_copy(&service_version_schema, ARRAY_ADD(&service.versions),
		    &(struct service_version){ .number = 1,
					       .created_ms = applying->now_ms,
					       .spec = definition->spec,
					       .label_sets = definition->label_sets,
					       .docker = definition->docker });
	apply_schedule(applying, &service, NULL);
	struct service_info *info = tables_add_service(applying->state, &service);
	apply_service_labels(applying->state, &info->service);
	apply_stamp_new(applying, &info->service.header);
	apply_gang_runs_again(applying, info);
	return info;
}

static void remove_service(struct applying *applying, struct service_info *service)
{
	outcome_add(applying->outcome, service->service.id, service->service.name, ACTION_REMOVED);
	apply_note_removal(applying, &service->service.header);
	AUTO_FREE char *stack = xstrdup(text_or(service->service.stack, ""));
	tables_retire_service(applying->state, service);
	apply_stack_changed(applying, stack);
}

/* Removes the stack's services, except for those in the sorted `kept` and their one-offs. */
static void remove_stack_services(struct applying *applying, const char *stack, const id_array *kept)
{
	AUTO_ARRAY service_list services = { 0 };
	references_collect(applying->state, REFERS_TO_STACK, stack, &services);
	ARRAY_EACH(service, &services)
		if (!id_set_has(kept,
				(*service)->service.origin ? (*service)->service.origin->id : (*service)->service.id))
			remove_service(applying, *service);
}

static void set_stack_removed(struct state *state, const char *name, bool removed)
{
	struct stack_record *stack = state_stack_named(state, name);
	if (!stack || stack->removed == removed)
		return;
	stack->removed = removed;
	free(stack->last_team);
	stack->last_team = removed ? TAKE(stack->team) : NULL;
}

/* A stack that was removed has forgotten its team, and Docker's clients cannot name one. */
static void warn_of_no_team(struct applying *applying, const struct services_put *put)
{
	if (applying->state->teams && !put->team && !text_is_empty(put->stack) && put->services.count > 0 &&
	    !references_to(applying->state, REFERS_TO_STACK, put->stack))
		ARRAY_PUSH(
			&applying->outcome->warnings,
			xasprintf("the stack %s belongs to no team, so no quota bounds it; `ctl stack deploy --team` "
				  "names one, or none",
				  put->stack));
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

static uint64_t put_service(struct applying *applying, const struct services_put *put,
			    struct service_definition *definition)
{
	struct service_info *service = state_service_named(applying->state, definition->name);
	apply_default_modes(applying->state, &definition->spec);
	volume_labels_array volume_labels = apply_take_volume_labels(&definition->spec);
	/*
	 * An edit keeps the versions of secrets and configs that the service has, so that it undoes no rollback and an
	 * empty edit reruns no job. A job that does run again takes the newest.
	 */
	const struct service_spec *kept = put->is_update && service ? &service_current(&service->service)->spec : NULL;
	apply_resolve_documents(applying->state, &definition->spec, kept);
	apply_default_docker_api(applying->state, kept, &definition->spec);
	/* A tag that has moved replaces tasks as `--force` does, but starts no run of a scheduled job. */
	bool runs_now = service && definition->forced;
	if (service) {
		const char *digest = service_current(&service->service)->image_digest;
		definition->forced |=
			definition->image_digest && digest && !text_equal(digest, definition->image_digest);
		apply_keep_login(applying->state, service, put->is_update, &definition->spec);
	}
	/*
	 * Nodes look a deployer's tag up themselves. They remember a pinned digest under the tag, and run it for any
	 * team while the registry is down.
	 */
	if (applying->deployer)
		free(TAKE(definition->image_digest));
	if (kept && mode_is_job(definition->mode) &&
	    (definition->forced || !schema_equal(&service_spec_schema, kept, &definition->spec)))
		apply_resolve_documents(applying->state, &definition->spec, NULL);
	struct change *change =
		outcome_add(applying->outcome, 0, definition->name, service ? ACTION_UNCHANGED : ACTION_CREATED);
	if (service)
		update_service(applying, service, definition, put->is_update ? CAUSE_UPDATE : CAUSE_DEPLOY, change);
	else
		service = create_service(applying, put->stack, definition);
	if (runs_now)
		apply_run_now(applying, service);
	apply_endpoint_mode(applying, service, definition->endpoint_mode, change);
	apply_volume_labels(applying, service, volume_labels, put->is_update);
	change->version = service_current(&service->service)->number;
	return change->id = service->service.id;
}

/*
 * Services that are not in the request follow a changed secret or config too. A job without a schedule does so when it
 * next runs, since a new version would run it.
 */
static void roll_other_users(struct applying *applying, const document_array *documents)
{
	AUTO_ARRAY service_list users = { 0 };
	apply_find_document_users(applying->state, documents, &users);
	AUTO(name_index_clear) struct name_index changed = apply_index_documents(documents);
	ARRAY_EACH(user, &users) {
		const struct service *service = &(*user)->service;
		if (mode_is_job(service->mode) && !service_current(service)->spec.schedule)
			continue;
		SCOPED(service_definition, definition);
		schema_copy(&service_definition_schema, &definition,
			    &(struct service_definition){ .name = service->name,
							  .mode = service->mode,
							  .keep_replicas = true,
							  .spec = service_current(service)->spec });
		if (!apply_follow_documents(applying->state, &definition.spec, &changed))
			continue;
		apply_keep_login(applying->state, *user, true, &definition.spec);
		if (!schema_equal(&service_spec_schema, &definition.spec, &service_current(service)->spec))
			put_service(applying, &(struct services_put){ .stack = "", .is_update = true }, &definition);
	}
}

/* A service that was rolled back may have been waiting for one of the request's networks. */
static void allot_virtual_ips(struct applying *applying, const struct services_put *put)
{
	AUTO_ARRAY service_list services = { 0 };
	ARRAY_EACH(definition, &put->services)
		ARRAY_PUSH(&services, state_service_named(applying->state, definition->name));
	ARRAY_EACH(network, &put->networks)
		references_collect(applying->state, REFERS_TO_NETWORK, network->name, &services);
	service_list_make_set(&services);
	apply_virtual_ips(applying, &services);
}

static int check_all_are_new(const struct state *state, const struct services_put *put, struct error *err)
{
	ARRAY_EACH(document, &put->documents)
		if (state_document_named(state, document->kind, document->name))
			return error_set(err, -EEXIST, "%s %s already exists",
					 enum_name(document_kind_names, document->kind), document->name);
	ARRAY_EACH(network, &put->networks) {
		const struct network *namesake = state_network_named(state, network->name);
		if (namesake && !namesake->removed)
			return error_set(err, -EEXIST, "network with name %s already exists", network->name);
	}
	return 0;
}

int apply_services_put(struct applying *applying, void *payload, struct error *err)
{
	struct services_put *put = payload;
	if (put->only_creates && check_all_are_new(applying->state, put, err) < 0)
		return -EEXIST;
	struct team_info *team;
	int r = apply_choose_team(applying->state, put, &team, err) ?: apply_check_documents(applying->state, put, err);
	ARRAY_EACH(definition, &put->services)
		r = r < 0 ? r : check_put(applying->state, put, definition, err);
	r = r < 0 ? r : apply_check_gangs(applying->state, put, err);
	r = r < 0 ? r : apply_choose_subnets(applying->state, put, err);
	r = r < 0 ? r : apply_choose_ports(applying->state, put, err);
	if (r < 0)
		return r;
	if (!team)
		warn_of_no_team(applying, put);
	/* A task that is resized in place must fit the quota of the team that it will have. */
	apply_stack_team(applying, put->stack, team);
	apply_put_documents(applying, put);
	apply_put_networks(applying, put);
	AUTO_ARRAY id_array present = { 0 };
	ARRAY_EACH(definition, &put->services)
		ARRAY_PUSH(&present, put_service(applying, put, definition));
	id_array_make_set(&present);
	if (put->prune && put->stack && *put->stack) {
		remove_stack_services(applying, put->stack, &present);
		apply_remove_stack_documents(applying, put->stack, &put->documents);
		apply_remove_stack_networks(applying, put->stack, &put->networks);
	}
	set_stack_removed(applying->state, put->stack, false);
	apply_stack_team(applying, put->stack, team);
	roll_other_users(applying, &put->documents);
	allot_virtual_ips(applying, put);
	ARRAY_EACH(definition, &put->services) {
		warn_of_cpu_choices(applying, definition->name, &definition->spec);
		apply_warn_of_namesakes(applying, state_service_named(applying->state, definition->name));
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
		if (apply_refuse_one_off(&service->service, err) < 0)
			return -EEXIST;
		if (mode_is_global(service->service.mode))
			return error_set(err, -EEXIST, "%s is global, so it cannot be scaled", service->service.name);
		ARRAY_PUSH(&services, service);
	}
	if (apply_check_gang_scales(applying->state, request, services.items, err) < 0)
		return -EINVAL;
	for (size_t i = 0; i < services.count; i++) {
		const struct service *service = &services.items[i]->service;
		set_replicas(applying, services.items[i], request->scales.items[i].replicas,
			     outcome_add(applying->outcome, service->id, service->name, ACTION_UNCHANGED));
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
		if (!state_stack_named(applying->state, *name) && lookup_stack(applying->state, *name, err) < 0)
			return -ENOENT;
	ARRAY_EACH(name, &removal->names)
		remove_stack_services(applying, *name, &(id_array){ 0 });
	ARRAY_EACH(name, &removal->names)
		apply_remove_stack_documents(applying, *name, NULL);
	ARRAY_EACH(name, &removal->names)
		apply_remove_stack_networks(applying, *name, NULL);
	ARRAY_EACH(name, &removal->names)
		set_stack_removed(applying->state, *name, true);
	return 0;
}

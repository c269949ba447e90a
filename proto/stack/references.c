/* Checks services' references to volumes, networks, secrets, configs and one another. */
#include "proto/base/text.h"
#include "proto/stack/convert.h"

static const char *const sections[] = { "networks", "volumes", "secrets", "configs" };

/*
 * Maps each name that a service uses from a top-level section to the rest of the key path where it does so, or to null
 * if the name is itself the key. It may return NULL if there are none.
 */
static json_t *names_used(const struct stack *stack, json_t *service, const char *section)
{
	json_t *uses = json_object_get(service, section), *use;
	if (!uses && !text_equal(section, "secrets"))
		return NULL;
	json_t *names = json_object();
	const char *name;
	size_t index;
	json_object_foreach(uses, name, use)
		json_object_set_new(names, name, json_null());
	json_array_foreach(uses, index, use)
		if (member_text(use, "source") && text_equal(text_or(member_text(use, "type"), "volume"), "volume"))
			json_object_set_new(names, member_text(use, "source"), json_sprintf("[%zu]", index));
	const char *login = member_text(json_object_get(service, "x-paddock"), "registry_auth");
	if (login && !stack->is_literal && text_equal(section, "secrets"))
		json_object_set_new(names, login, json_string(""));
	return names;
}

static int complete_declaration(struct stack *stack, const char *section, const char *name, json_t *declaration,
				struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s.%s", section, name);
	bool is_external = json_is_true(json_object_get(declaration, "external"));
	int contents = !!member_text(declaration, "file") + !!member_text(declaration, "environment") +
		       !!member_text(declaration, "content");
	bool is_config = text_equal(section, "configs");
	if ((is_config || text_equal(section, "secrets")) && !is_external && !member_text(declaration, "driver") &&
	    contents != 1)
		return stack_refuse(stack, path, err, "expected exactly one of file, environment%s and external",
				    is_config ? ", content" : "");
	if (is_external && text_equal(section, "volumes") &&
	    (member_text(declaration, "driver") || json_object_get(declaration, "driver_opts")))
		return stack_refuse(stack, path, err, "an external volume exists already, so it takes no driver");
	if (!member_text(declaration, "name"))
		json_object_set_new(declaration, "name",
				    is_external ? json_string(name)
						: json_sprintf("%s_%s", member_text(stack->config, "name"), name));
	return 0;
}

/* Keeps only the declarations that some service uses. */
static int resolve_section(struct stack *stack, const char *section, struct error *err)
{
	json_t *services = json_object_get(stack->config, "services"), *service, *where;
	json_t *declared = member_object(stack->config, section);
	json_auto_t *used = json_object();
	const char *service_name, *name;
	if (text_equal(section, "networks"))
		member_object(declared, "default");
	json_object_foreach(services, service_name, service) {
		json_auto_t *names = names_used(stack, service, section);
		json_object_foreach(names, name, where) {
			if (json_object_get(used, name))
				continue;
			json_t *declaration = json_object_get(declared, name);
			if (!declaration) {
				AUTO_FREE char *path =
					xasprintf("services.%s.%s%s%s", service_name, section,
						  json_is_null(where) ? "." : "", json_string_value(where) ?: name);
				return stack_refuse(stack, path, err, "\"%.80s\" is not declared in the top-level %s",
						    name, section);
			}
			if (complete_declaration(stack, section, name, declaration, err) < 0)
				return -EINVAL;
			json_object_set(used, name, declaration);
		}
	}
	if (json_object_size(used) > 0)
		json_object_set(stack->config, section, used);
	else
		json_object_del(stack->config, section);
	return 0;
}

/* Adds a `depends_on` entry for the service that `reference` names before any colon. */
static void imply_dependency(json_t *service, const char *reference, bool restarts)
{
	AUTO_FREE char *name = xstrndup(reference, strcspn(reference, ":"));
	json_t *dependencies = member_object(service, "depends_on");
	if (!json_object_get(dependencies, name))
		json_object_set_new(dependencies, name,
				    json_pack("{s:s,s:o*,s:b}", "condition", "service_started", "restart",
					      restarts ? json_true() : NULL, "required", true));
}

static void imply_dependencies(json_t *service)
{
	static const char *const namespaces[] = { "network_mode", "ipc", "pid", "uts", "cgroup" };
	json_t *links = json_object_get(service, "links"), *lenders = json_object_get(service, "volumes_from"), *item;
	size_t index;
	json_array_foreach(links, index, item)
		imply_dependency(service, json_string_value(item), true);
	for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
		const char *owner = text_after(text_or(member_text(service, namespaces[i]), ""), "service:");
		if (owner)
			imply_dependency(service, owner, true);
	}
	json_array_foreach(lenders, index, item)
		if (!text_after(json_string_value(item), "container:"))
			imply_dependency(service, json_string_value(item), false);
}

static int complete_dependencies(struct stack *stack, const char *name, json_t *service, struct error *err)
{
	imply_dependencies(service);
	json_t *dependencies = json_object_get(service, "depends_on"), *dependency;
	const char *other;
	json_object_foreach(dependencies, other, dependency) {
		if (!json_object_get(dependency, "required"))
			json_object_set_new(dependency, "required", json_true());
		if (!json_object_get(dependency, "condition"))
			json_object_set_new(dependency, "condition", json_string("service_started"));
		if (json_object_get(json_object_get(stack->config, "services"), other) ||
		    json_is_false(json_object_get(dependency, "required")))
			continue;
		AUTO_FREE char *path = xasprintf("services.%s.depends_on.%s", name, other);
		return stack_refuse(stack, path, err, "there is no service \"%.80s\", or its profile is not active",
				    other);
	}
	return 0;
}

/* Refuses a cycle in `depends_on`. The search is depth first without recursion, since a chain can be very long. */
static int check_no_cycle(struct stack *stack, struct error *err)
{
	struct step {
		const char *name;
		json_t *dependencies;
		void *next;
	};
	json_t *services = json_object_get(stack->config, "services");
	json_auto_t *is_on_trail = json_object(); /* false once a service has been searched */
	AUTO_ARRAY ARRAY(struct step) trail = { 0 };
	*ARRAY_ADD(&trail) = (struct step){ "", services, json_object_iter(services) };
	while (trail.count > 0) {
		struct step *step = &trail.items[trail.count - 1];
		if (!step->next) {
			json_object_set_new(is_on_trail, step->name, json_false());
			ARRAY_REMOVE(&trail, step);
			continue;
		}
		const char *name = json_object_iter_key(step->next);
		step->next = json_object_iter_next(step->dependencies, step->next);
		if (json_is_true(json_object_get(is_on_trail, name))) {
			AUTO_FREE char *path = xasprintf("services.%s.depends_on.%s", step->name, name);
			return stack_refuse(stack, path, err, "these services depend on one another in a circle");
		}
		if (json_object_get(is_on_trail, name))
			continue;
		json_object_set_new(is_on_trail, name, json_true());
		json_t *dependencies = json_object_get(json_object_get(services, name), "depends_on");
		*ARRAY_ADD(&trail) = (struct step){ name, dependencies, json_object_iter(dependencies) };
	}
	return 0;
}

int references_resolve(struct stack *stack, struct error *err)
{
	json_t *services = json_object_get(stack->config, "services"), *service;
	const char *name;
	json_object_foreach(services, name, service) {
		bool has_mode = member_text(service, "network_mode"),
		     has_networks = json_object_get(service, "networks");
		if (has_mode && has_networks) {
			AUTO_FREE char *path = xasprintf("services.%s.network_mode", name);
			return stack_refuse(stack, path, err, "expected network_mode or networks, not both");
		}
		if (!has_mode && !has_networks)
			json_object_set_new(service, "networks", json_pack("{s:n}", "default"));
		if (complete_dependencies(stack, name, service, err) < 0)
			return -EINVAL;
	}
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (resolve_section(stack, sections[i], err) < 0)
			return -EINVAL;
	return check_no_cycle(stack, err);
}

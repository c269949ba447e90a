#include "manager/views/settings.h"

#include "proto/base/text.h"
#include "store/state/networks.h"
#include "store/state/service_leases.h"

struct cluster_settings settings_in_effect(struct cluster_settings settings)
{
	qos_settings_update(&settings.qos, &(struct qos_settings){ 0 });
	settings.defaults = settings_defaults(&settings);
	settings.packing = settings.packing ?: PACKING_SPREAD;
	settings.encrypt_networks = settings.encrypt_networks ?: ENCRYPT_WHERE_ASKED;
	return settings;
}

static json_t *settings_json(struct cluster_settings settings)
{
	settings = settings_in_effect(settings);
	return schema_to_json(&cluster_settings_schema, &settings);
}

/* Adds a change for each service and network where the name would give something else under the new settings. */
static void add_endpoint_changes(const struct state *state, const struct cluster_settings *after,
				 field_change_array *ret)
{
	AUTO(virtual_ip_budget_clear) struct virtual_ip_budget budget = { 0 };
	TABLE_EACH(info, state->services) {
		const struct service *service = &info->service;
		bool wants = service_wants_virtual_ips(service, after);
		if (wants == service_wants_virtual_ips(service, &state->cluster.settings))
			continue;
		ARRAY_EACH(joined, &info->networks) {
			const struct network *network = state_network(state, joined->network);
			if (wants ? network->removed || !networking_attachment(service_profile(info)->spec.networking,
									       network->name)
				  : !key_is_address(joined->key))
				continue;
			const char *to = !wants ? "its tasks"
					 : virtual_ip_budget_take(&budget, state, network)
						 ? "a virtual IP"
						 : "its tasks, since the network has no address to spare";
			*ARRAY_ADD(ret) = (struct field_change){
				xasprintf("the name %s on %s", service->name, network->name),
				xstrdup(wants ? "its tasks" : ipv4_text((uint32_t)joined->key).text), xstrdup(to)
			};
		}
	}
}

/* The cluster keeps no stack files, so it cannot say which services have these keys. */
static void add_key_change(bool honours, field_change_array *ret)
{
	*ARRAY_ADD(ret) = (struct field_change){ xstrdup("restart, tty, links and logging, at a stack's next deploy"),
						 xstrdup(honours ? "ignored" : "honoured"),
						 xstrdup(honours ? "honoured" : "ignored") };
}

static void add_hold_change(bool holds, field_change_array *ret)
{
	*ARRAY_ADD(ret) =
		(struct field_change){ xstrdup("room for a waiting task that cannot evict"),
				       xstrdup(holds ? "not held" : "held"), xstrdup(holds ? "held" : "not held") };
}

/* The defaults give a secret its mode when its service is deployed, and the spec does not say whether they did. */
static void add_secret_changes(const struct state *state, bool widens, field_change_array *ret)
{
	uint32_t narrow = DEFAULT_DOCUMENT_MODE(DOCUMENT_SECRET);
	uint32_t from = widens ? narrow : CONTAINER_SECRET_MODE, to = widens ? CONTAINER_SECRET_MODE : narrow;
	TABLE_EACH(info, state->services) {
		const struct service_spec *spec = &service_profile(info)->spec;
		ARRAY_EACH(use, &spec->documents)
			if (spec->container && service_is_listed(&info->service) && use->kind == DOCUMENT_SECRET &&
			    use->mode == from)
				*ARRAY_ADD(ret) = (struct field_change){
					xasprintf("the mode of the secret %s in %s", use->name, info->service.name),
					xasprintf("0%o", from),
					xasprintf("0%o from its next deploy, unless it states a mode", to)
				};
	}
}

/* The defaults choose what a mount of docker.sock leads to when its service is deployed, so this waits for a deploy. */
static void add_socket_changes(const struct state *state, bool serves, field_change_array *ret)
{
	TABLE_EACH(info, state->services) {
		const struct container *container = service_profile(info)->spec.container;
		if (service_is_listed(&info->service) && container_mounts_docker_socket(container) &&
		    container->docker_api == (serves ? DOCKER_API_DEFAULT : DOCKER_API_DISCOVERY))
			*ARRAY_ADD(ret) =
				(struct field_change){ xasprintf("docker_api of %s", info->service.name),
						       xstrdup(serves ? "host" : "discovery"),
						       xasprintf("%s from its next deploy, unless it states one",
								 serves ? "discovery" : "host") };
	}
}

/* Lists the keys that change, and each node on which a label would begin or cease to count. */
static void add_label_changes(const struct state *state, const string_array *keys, bool protects,
			      field_change_array *ret)
{
	ARRAY_EACH(key, keys) {
		if (text_listed(&state->cluster.protected_labels, *key) == protects)
			continue;
		*ARRAY_ADD(ret) = (struct field_change){ xasprintf("the label %s", *key),
							 xstrdup(protects ? "not protected" : "protected"),
							 xstrdup(protects ? "protected" : "not protected") };
		TABLE_EACH(info, state->nodes) {
			const struct node *node = &info->node;
			const char *value =
				labels_get(protects ? &node->description.labels : &node->ignored_labels, *key);
			if (value && !labels_get(&node->labels, *key))
				*ARRAY_ADD(ret) = (struct field_change){ xasprintf("%s=%s from the agent of %s", *key,
										   value, node->name),
									 xstrdup(protects ? "counts" : "ignored"),
									 xstrdup(protects ? "ignored" : "counts") };
		}
	}
}

void settings_preview(const struct state *state, const struct cluster_settings *wanted, field_change_array *ret)
{
	struct cluster_settings before = state->cluster.settings, after = before;
	settings_update(&after, wanted);
	json_auto_t *from = settings_json(before), *to = settings_json(after);
	field_changes_add(from, to, ret);
	add_endpoint_changes(state, &after, ret);
	if (settings_defaults(&before) != settings_defaults(&after)) {
		bool is_1_1 = settings_defaults(&after) >= DEFAULTS_1_1;
		add_key_change(is_1_1, ret);
		add_hold_change(is_1_1, ret);
		add_secret_changes(state, is_1_1, ret);
		add_socket_changes(state, is_1_1, ret);
	}
	add_label_changes(state, &wanted->protected_labels, true, ret);
	add_label_changes(state, &wanted->unprotected_labels, false, ret);
}

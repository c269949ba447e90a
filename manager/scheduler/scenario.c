#include "manager/scheduler/scenario.h"

#include "manager/scheduler/fullness.h"
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "store/state/gangs.h"
#include "store/state/networks.h"
#include "store/state/tables.h"
#include "store/state/teams.h"

enum { MOST_FAILURES = 1000, LARGEST_FULL_SUBNET = 1 << 20 };
#define FULL_NETWORK_ID UINT64_C(0xf011) /* any id that routers and ingress do not use */

static int stage_node(struct state *state, struct scenario_node *given, struct error *err)
{
	if (scenario_node_complete(given, err) < 0)
		return -EINVAL;
	given->node.id = given->node.id != 0 ? given->node.id : HASH_COUNT(state->nodes) + 1;
	if (state_node_named(state, given->node.name) || state_node(state, given->node.id))
		return error_set(err, -EINVAL, "there are two nodes named %s, or with its id", given->node.name);
	tables_add_node(state, &given->node);
	return 0;
}

/* Checks the parts of a spec that a scenario has, as if they were those of a process. */
static int check_spec(const char *name, const struct service_spec *spec, struct error *err)
{
	struct service_definition definition = { .name = (char *)name, .spec = *spec };
	definition.spec.command = (string_array){ (char *[]){ "true" }, 1 };
	definition.spec.runtime = RUNTIME_PROCESS;
	definition.spec.container = NULL;
	definition.spec.networking = NULL;
	definition.spec.health = NULL;
	AUTO(flaw_clear) struct flaw flaw = { 0 };
	return service_definition_check(&definition, &flaw) < 0 ? error_set(err, -EINVAL, "%s", flaw.err.message) : 0;
}

/* Moves the task's spec to `spec` and adds the short fields. The task's own table would not free what is added. */
static int complete_spec(struct scenario_task *given, const char *name, struct service_spec *spec, struct error *err)
{
	*spec = given->spec;
	given->spec = (struct service_spec){ 0 };
	spec->runtime = spec->container ? RUNTIME_CONTAINER : RUNTIME_PROCESS;
	spec->reservations.nano_cpus += given->cpu_milli * (NANO_PER_CPU / 1000);
	spec->reservations.memory_bytes += given->memory_mib * MIB;
	if (check_spec(name, spec, err) < 0)
		return -EINVAL;
	/* The ports come last, since the check would refuse an ingress port or an address on a process. */
	ARRAY_EACH(port, &given->host_ports) {
		struct port added = { .target = port->port,
				      .published = port->port,
				      .protocol = port->protocol,
				      .is_ingress = port->is_ingress,
				      .host_ip = port->host_ip };
		if (port->port == 0 || port->port > UINT16_MAX ||
		    (port->host_ip && !ipv4_parse(port->host_ip, &(uint32_t){ 0 })))
			return error_set(err, -EINVAL, "expected ports from 1 to 65535, on IPv4 addresses");
		ARRAY_EACH(earlier, &spec->ports)
			if (ports_clash(earlier, &added))
				return error_set(err, -EINVAL, "port %s is published twice", port_text(&added).text);
		schema_copy(&port_schema, ARRAY_ADD(&spec->ports), &added);
	}
	return 0;
}

/*
 * Adds the task's service and spec version to the state, and returns the version's profile. A task that names no
 * service gets one of its own. Of the tasks that name one version, the first gives its spec.
 */
static int stage_version(struct state *state, struct scenario_task *given, uint64_t *seed, struct profile **ret,
			 struct error *err)
{
	uint64_t id = id_next(seed);
	AUTO_FREE char *name = given->service ? xstrdup(given->service) : xasprintf("task-%s", id_text(id).text);
	SCOPED(service_spec, spec);
	if (complete_spec(given, name, &spec, err) < 0)
		return -EINVAL;
	uint32_t number = MAX(given->version, 1);
	struct service_info *service = state_service_named(state, name);
	if (!service)
		service = tables_add_service(
			state, &(struct service){ .id = id, .name = TAKE(name), .stack = TAKE(given->stack) });
	if (!service_spec_of(&service->service, number)) {
		*ARRAY_ADD(&service->service.versions) = (struct service_version){ .number = number, .spec = spec };
		spec = (struct service_spec){ 0 };
		tables_service_changed(state, service);
	}
	ARRAY_EACH(profile, &service->profiles)
		if ((*profile)->version == number)
			*ret = *profile;
	return 0;
}

static int find_node(const struct state *state, const char *name, uint64_t *ret, struct error *err)
{
	const struct node_info *node = state_node_named(state, text_or(name, ""));
	if (!node)
		return error_set(err, -EINVAL, "expected the name of one of the nodes, not \"%.80s\"",
				 text_or(name, ""));
	*ret = node->node.id;
	return 0;
}

static int stage_placed(struct state *state, struct scenario_task *given, uint64_t *seed, struct error *err)
{
	struct profile *profile = NULL;
	struct task task = { .id = id_next(seed),
			     .desired = given->stopping ? DESIRED_SHUTDOWN : DESIRED_RUNNING,
			     .state = TASK_RUNNING };
	AUTO_CPUSET hwloc_bitmap_t cpus = cpuset_new();
	if (find_node(state, given->node, &task.node, err) < 0 || cpuset_parse(given->held.cpus, cpus, err) < 0 ||
	    stage_version(state, given, seed, &profile, err) < 0)
		return -EINVAL;
	assert(profile);
	if (cpuset_count(cpus) < profile->spec.exclusive_cpus ||
	    (given->held.cpus && profile->spec.exclusive_cpus == 0))
		return error_set(err, -EINVAL, "expected held.cpus to list its %u exclusive CPUs",
				 profile->spec.exclusive_cpus);
	task.service = profile->service;
	task.version = profile->version;
	if (profile->spec.gang && !given->stopping)
		task.slot = ++state_service(state, profile->service)->service.replicas;
	SCOPED(holdings, held);
	schema_copy(&holdings_schema, &held, &given->held);
	task_take_holdings(&task, &held);
	tables_add_task(state, &task);
	return 0;
}

static void stage_failures(const struct scenario *scenario, const struct staged *staged)
{
	const struct scenario_node *given = scenario->nodes.items;
	TABLE_EACH(node, staged->state.nodes) {
		struct failure_record *record = ARRAY_ADD(&node->node.failures);
		*record = (struct failure_record){ staged->profile->service, staged->profile->version };
		while (record->times_ms.count < MIN(given->recent_failures, MOST_FAILURES))
			ARRAY_PUSH(&record->times_ms, SCENARIO_WALL_MS);
		given++;
	}
}

/* Puts the task on the network that it lacks. If that network exists, adds it with every address taken. */
static int stage_lacking_network(const struct scenario_network *given, struct service_spec *spec, struct state *state,
				 struct error *err)
{
	struct subnet subnet;
	if (!spec->networking)
		return error_set(err, -EINVAL, "expected the task to have networking");
	if (name_check("network", given->name, err) < 0 ||
	    (given->full_subnet && subnet_parse(given->full_subnet, &subnet, err) < 0))
		return -EINVAL;
	if (given->full_subnet && subnet_capacity(subnet) > LARGEST_FULL_SUBNET)
		return error_set(err, -EINVAL, "expected a full subnet of at most %d addresses", LARGEST_FULL_SUBNET);
	ARRAY_ADD(&spec->networking->attachments)->network = xstrdup(given->name);
	if (!given->full_subnet)
		return 0;
	networks_add(state, &(struct network){ .id = FULL_NETWORK_ID,
					       .name = xstrdup(given->name),
					       .subnet = xstrdup(given->full_subnet) });
	for (uint32_t i = 1; i <= subnet_capacity(subnet); i++)
		leases_add(&state->leases, (struct lease){ .key = subnet.first + i, .network = FULL_NETWORK_ID });
	return 0;
}

static int stage_task(struct scenario *scenario, uint64_t *seed, struct staged *ret, struct error *err)
{
	struct scenario_task *task = &scenario->task;
	struct profile *profile = NULL;
	if (task->node && find_node(&ret->state, task->node, &ret->only, err) < 0)
		return error_prefix(err, -EINVAL, "task");
	if (scenario->lacks_network &&
	    stage_lacking_network(scenario->lacks_network, &task->spec, &ret->state, err) < 0)
		return error_prefix(err, -EINVAL, "lacks_network");
	if (stage_version(&ret->state, task, seed, &profile, err) < 0)
		return error_prefix(err, -EINVAL, "task");
	assert(profile);
	/* The setting that needs a newer agent is saved only if placement reads it, so the need is saved by itself. */
	const struct scenario_need *needs = &scenario->needs;
	if (needs->agent_version > CLUSTER_1_0)
		profile->agent_need = (struct version_need){ needs->agent_version, needs->setting, needs->value };
	profile->needs_encryption = scenario->needs_encryption;
	ret->profile = profile;
	return 0;
}

static int stage_amounts(const label_array *given, amount_array *ret, struct error *err)
{
	ARRAY_EACH(pair, given)
		if (amount_parse(pair->key, pair->value, &amounts_entry(ret, pair->key)->value, err) < 0)
			return -EINVAL;
	return 0;
}

/* The team holds what the scenario says, or else what the placed tasks of the task's own service hold. */
static int stage_team(const struct scenario_team *given, struct staged *staged, struct error *err)
{
	if (name_check("team", given->name, err) < 0)
		return -EINVAL;
	struct team_info *team = teams_add(&staged->state, &(struct team){ .name = xstrdup(given->name) });
	const struct service_info *own = state_service(&staged->state, staged->profile->service);
	TABLE_EACH(service, staged->state.services)
		if (service == own || services_share_gang(own, service))
			service_set_team(service, team);
	return stage_amounts(&given->quota, &team->team.quota, err) ?: stage_amounts(&given->used, &team->held, err);
}

/* Makes that version the service's current one, which a placed task of another may have become. */
static void make_current(struct state *state, struct service_info *service, const struct profile *profile)
{
	size_t last = service->profiles.count - 1;
	for (size_t i = 0; i < last; i++) {
		if (service->profiles.items[i] != profile)
			continue;
		struct service_version version = service->service.versions.items[i];
		service->service.versions.items[i] = service->service.versions.items[last];
		service->service.versions.items[last] = version;
		service->profiles.items[i] = service->profiles.items[last];
		service->profiles.items[last] = (struct profile *)profile;
	}
	gangs_follow_service(state, service);
}

static int stage_members(struct state *state, const struct profile *profile, uint32_t replicas, uint64_t *seed,
			 struct error *err)
{
	struct service_info *service = state_service(state, profile->service);
	if (replicas > MOST_GANG_MEMBERS)
		return error_set(err, -EINVAL, "expected at most %d replicas", MOST_GANG_MEMBERS);
	make_current(state, service, profile);
	for (uint32_t i = 0; i < MAX(replicas, 1u); i++)
		tables_add_task(state, &(struct task){ .id = id_next(seed),
						       .service = profile->service,
						       .version = profile->version,
						       .slot = ++service->service.replicas });
	return 0;
}

/* Gives the task to place, and the others of its gang, records as pending tasks. */
static int stage_gang(struct scenario *scenario, uint64_t *seed, struct staged *staged, struct error *err)
{
	struct state *state = &staged->state;
	if (!staged->profile->spec.gang)
		return scenario->gang.count == 0 && scenario->task.replicas <= 1
			       ? 0
			       : error_set(err, -EINVAL,
					   "only a task that is in a gang has replicas, or others to be placed with");
	const struct service_info *service = state_service(state, staged->profile->service);
	if (stage_members(state, staged->profile, scenario->task.replicas, seed, err) < 0)
		return error_prefix(err, -EINVAL, "task");
	for (size_t i = 0; i < scenario->gang.count; i++) {
		struct scenario_task *given = &scenario->gang.items[i];
		struct profile *profile = NULL;
		if (stage_version(state, given, seed, &profile, err) < 0)
			return error_prefix(err, -EINVAL, "gang[%zu]", i);
		assert(profile);
		if (stage_members(state, profile, given->replicas, seed, err) < 0)
			return error_prefix(err, -EINVAL, "gang[%zu]", i);
		const struct service_info *other = state_service(state, profile->service);
		if (other == service || !services_share_gang(service, other))
			return error_set(err, -EINVAL,
					 "gang[%zu]: expected another service, with the task's stack and gang name", i);
	}
	AUTO(gang_survey_clear) struct gang_survey gang;
	gang_survey(state, service, &gang);
	gang_assign_ranks(&gang);
	return 0;
}

int scenario_stage(struct scenario *scenario, struct staged *ret, struct error *err)
{
	uint64_t seed = 0;
	ret->state.cluster.settings.qos = scenario->qos;
	for (size_t i = 0; i < scenario->nodes.count; i++)
		if (stage_node(&ret->state, &scenario->nodes.items[i], err) < 0)
			return error_prefix(err, -EINVAL, "nodes[%zu]", i);
	if (stage_task(scenario, &seed, ret, err) < 0)
		return -EINVAL;
	for (size_t i = 0; i < scenario->placed.count; i++)
		if (stage_placed(&ret->state, &scenario->placed.items[i], &seed, err) < 0)
			return error_prefix(err, -EINVAL, "placed[%zu]", i);
	if (stage_gang(scenario, &seed, ret, err) < 0)
		return -EINVAL;
	if (scenario->team && stage_team(scenario->team, ret, err) < 0)
		return error_prefix(err, -EINVAL, "team");
	stage_failures(scenario, ret);
	return 0;
}

/* Copies through the scenario's field table, which leaves out what placement does not read, such as the environment. */
static void capture_task(const struct service *service, const struct profile *profile, const struct task *task,
			 const struct node_info *node, struct scenario_task *ret)
{
	struct scenario_task borrowed = { .node = node ? node->node.name : NULL,
					  .service = service->name,
					  .stack = service->stack,
					  .version = profile->version,
					  .spec = profile->spec,
					  .stopping = task->desired != DESIRED_RUNNING,
					  .held = *task_held(task) };
	schema_copy(&scenario_task_schema, ret, &borrowed);
	ARRAY_EACH(port, &profile->spec.ports)
		if (port->published != 0)
			*ARRAY_ADD(&ret->host_ports) =
				(struct scenario_port){ .port = port->published,
							.protocol = port->protocol,
							.is_ingress = port->is_ingress,
							.host_ip = port->host_ip ? xstrdup(port->host_ip) : NULL };
}

static void capture_needs(const struct state *state, const struct profile *profile, struct scenario *ret)
{
	struct version_need need = profile->agent_need;
	if (need.version > CLUSTER_1_0)
		schema_copy(&scenario_need_schema, &ret->needs,
			    &(struct scenario_need){ need.version, (char *)need.what, (char *)need.value });
	ret->needs_encryption = profile->needs_encryption;
	const struct attachment *lacking = networks_lacking(state, &profile->spec);
	if (!lacking)
		return;
	const struct network *network = state_network_named(state, lacking->network);
	ret->lacks_network = NEW(struct scenario_network);
	ret->lacks_network->name = xstrdup(lacking->network);
	ret->lacks_network->full_subnet = network && !network->removed ? xstrdup(network->subnet) : NULL;
}

static void capture_amounts(const amount_array *amounts, label_array *ret)
{
	ARRAY_EACH(amount, amounts) {
		AUTO_FREE char *text = text_equal(amount->key, QUOTA_CPUS)
					       ? xasprintf("%.9f", amount_number(amount->key, amount->value))
					       : xasprintf("%" PRIu64, amount->value);
		labels_set(ret, amount->key, text);
	}
}

static struct scenario_team *capture_team(const struct team_info *team)
{
	struct scenario_team *saved = NEW(struct scenario_team);
	saved->name = xstrdup(team->team.name);
	capture_amounts(&team->team.quota, &saved->quota);
	capture_amounts(&team->held, &saved->used);
	return saved;
}

/* A scenario has no members that have completed, so the gang's min is lowered by those. */
static void capture_gang(const struct state *state, const struct service_info *service, struct scenario *ret)
{
	AUTO(gang_survey_clear) struct gang_survey gang;
	gang_survey(state, service, &gang);
	if (service->waiting == 0 && !gang.leader) {
		schema_free(&gang_schema, TAKE(ret->task.spec.gang));
		return;
	}
	ARRAY_EACH(each, &gang.services) {
		if (*each != service && ((*each)->waiting == 0 || gang.leader))
			continue;
		struct scenario_task *saved = *each == service ? &ret->task : ARRAY_ADD(&ret->gang);
		if (*each != service)
			capture_task(&(*each)->service, service_profile(*each), &(struct task){ 0 }, NULL, saved);
		saved->replicas = (*each)->waiting;
		saved->spec.gang->min = gang.needed;
	}
}

void scenario_capture_places(const struct state *state, const binding_array *places, struct scenario *ret)
{
	ARRAY_EACH(place, places) {
		/* A stopped member of a gang stands for its successor, and has no profile once it has ended. */
		const struct service_info *service = state_task(state, place->task)->service;
		capture_task(&service->service, service_profile(service), &(struct task){ .held = &place->held },
			     state_node(state, place->node), ARRAY_ADD(&ret->placed));
	}
}

void scenario_capture(const struct state *state, const struct service_info *service, uint64_t only, uint64_t wall_ms,
		      struct scenario *ret)
{
	const struct profile *profile = service_profile(service);
	ret->name = xstrdup(service->service.name);
	ret->qos = state->cluster.settings.qos;
	capture_task(&service->service, profile, &(struct task){ 0 }, state_node(state, only), &ret->task);
	capture_needs(state, profile, ret);
	if (spec_packs(state, &profile->spec))
		ret->task.spec.packing = PACKING_PACK;
	ret->team = service->team && service->team->team.quota.count > 0 ? capture_team(service->team) : NULL;
	if (service->gang_key)
		capture_gang(state, service, ret);
	bool has_port_address = false;
	ARRAY_EACH(port, &profile->spec.ports)
		has_port_address |= port->host_ip != NULL;
	TABLE_EACH(node, state->nodes) {
		struct scenario_node borrowed = { .node = node->node,
						  .recent_failures = node_recent_failures(&node->node, profile->service,
											  profile->version, wall_ms) };
		/* Agents' versions are saved only when they matter, so that an older `simulate` can read the rest. */
		if (ret->needs.agent_version == 0 && !has_port_address) {
			borrowed.node.agent_version = 0;
			borrowed.node.release = NULL;
		}
		schema_copy(&scenario_node_schema, ARRAY_ADD(&ret->nodes), &borrowed);
	}
	STATE_TASKS_EACH(task, state) {
		if (!task_holds(&task->task))
			continue;
		struct scenario_task *placed = ARRAY_ADD(&ret->placed);
		capture_task(&task->service->service, task->profile, &task->task, task->node, placed);
		/* A removed service's name may belong to a new service by now, which must not count this task. */
		if (task->service->service.removed && state_service_named(state, placed->service))
			free(TAKE(placed->service));
	}
}

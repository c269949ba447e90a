/* Slots that stay with their volumes, while an operator releases and removes those. */
#include <stdio.h>

#include "proto/base/text.h"
#include "store/state/volumes.h"
#include "tests/sim/sim.h"

/* The first has a volume for each slot, and the others share one. */
static const char *const services[] = { "store_db", "store_a", "store_b" };

struct slot_claim {
	char slot[32];
	uint64_t node;
};

struct notes {
	ARRAY(struct slot_claim) claims;
};

static void deploy(struct sim *sim, struct server *through)
{
	const char *service = SIM_PICK(sim, services);
	uint64_t replicas = 1 + sim_below(sim, 2);
	operator_deploy(through, "store",
			"{services: {%s: {" CONTAINER
			", environment: [V=%d], network_mode: none, volumes: ['vol:/data'], "
			"deploy: {replicas: %" PRIu64 ", " QUICKLY "}}}, volumes: {vol: {name: '%s'}}}",
			service + strlen("store_"), sim_below(sim, 3) == 0, replicas,
			service == services[0] ? "data-{{.Task.Slot}}" : "common");
}

static void remove_service(struct sim *sim, struct server *through)
{
	operator_remove(through, OP_SERVICES_REMOVE, SIM_PICK(sim, services));
}

static void restart(struct sim *sim, struct server *through)
{
	operator_restart(through, SIM_PICK(sim, services), 1);
}

static void update(struct server *through, enum volume_action action, const struct volume *volume)
{
	operator_submit(through, OP_VOLUME_UPDATE,
			&(struct volume_request){ (int)action, volume->name, volume->node_name });
}

static void create(struct sim *sim, struct server *through)
{
	update(through, VOLUME_CREATE,
	       &(struct volume){ .name = "common", .node_name = sim->agents[sim_below(sim, AGENTS)].name });
}

/* Releases a volume, or takes the next step of its removal, or gives that up. */
static void give_up(struct sim *sim, struct server *through)
{
	const struct object_table *volumes = &replica_state(through->replica)->volumes;
	uint64_t skipped = sim_below(sim, objects_count(volumes) + 1);
	bool is_rare = sim_below(sim, 4) == 0;
	OBJECTS_EACH(volume, volume, volumes) {
		if (skipped-- != 0)
			continue;
		if (volume->erasures > 0)
			update(through, is_rare ? VOLUME_CANCEL_ERASE : VOLUME_FORGET, volume);
		else
			update(through, is_rare ? VOLUME_RELEASE : VOLUME_BEGIN_ERASE, volume);
	}
}

static struct slot_claim claim_of(const char *service, uint32_t slot, uint64_t node)
{
	struct slot_claim claim = { .node = node };
	snprintf(claim.slot, sizeof(claim.slot), "%.20s.%u", service, slot);
	return claim;
}

static const struct slot_claim *find_claim(const struct notes *notes, const char *slot)
{
	ARRAY_EACH(claim, &notes->claims)
		if (text_equal(claim->slot, slot))
			return claim;
	return NULL;
}

static void check_binding(struct sim *sim, const struct task_info *task)
{
	struct slot_claim bound = claim_of(task_origin(task).name, task_origin(task).slot, task->task.node);
	const struct slot_claim *before = find_claim(sim->notes[FEATURE_VOLUMES], bound.slot);
	if (before && before->node != bound.node)
		SIM_BREAK(sim, "%s was bound away from its volume", bound.slot);
	sim->report.volumes_regained += before != NULL;
}

static void check_erasure(struct sim *sim, const struct state *state, const struct volume *volume)
{
	sim->report.volumes_erased = 1;
	STATE_TASKS_EACH(info, state) {
		if (!task_holds(&info->task) || info->task.node != volume->node || !info->profile->spec.container)
			continue;
		ARRAY_EACH(mount, &info->profile->spec.container->mounts) {
			AUTO_FREE char *name = task_volume_name(info, mount);
			if (text_equal(name, volume->name))
				SIM_BREAK(sim, "%s is mounted while it is erased at index %" PRIu64, name,
					  state->index);
		}
	}
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_VOLUMES];
	notes->claims.count = 0;
	OBJECTS_EACH(volume, volume, &state->volumes) {
		if (volume->erasures > 0)
			check_erasure(sim, state, volume);
		ARRAY_EACH(holder, &volume->holders) {
			struct slot_claim claim = claim_of(holder->service, holder->slot, volume->node);
			if (find_claim(notes, claim.slot))
				SIM_BREAK(sim, "%s holds two volumes at index %" PRIu64, claim.slot, state->index);
			ARRAY_PUSH(&notes->claims, claim);
		}
	}
}

static void calm(struct sim *sim, struct server *leader)
{
	const struct state *state = replica_state(leader->replica);
	OBJECTS_EACH(volume, volume, &state->volumes)
		if (volume->erasures > 0 || !state_node(state, volume->node))
			update(leader, VOLUME_FORGET, volume);
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	for (size_t i = 0; i < COUNT_OF(services); i++)
		if (!workload_service_runs(state, services[i], why))
			return false;
	return true;
}

static void clear_notes(void *notes)
{
	array_clear(&((struct notes *)notes)->claims);
}

static const struct workload_change changes[] = {
	{ 1500, deploy }, { 3000, remove_service }, { 4000, restart }, { 10000, create }, { 1000, give_up }, { 0 },
};

const struct feature volumes_feature = { .changes = changes,
					 .notes_size = sizeof(struct notes),
					 .clear_notes = clear_notes,
					 .check_binding = check_binding,
					 .check = check,
					 .calm = calm,
					 .has_converged = has_converged };

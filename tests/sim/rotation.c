/*
 * Rotations of the cluster key and of the CA, against `apply`. The conductor is a careless model of manager/rotation:
 * any manager may act, from a state that is behind, and before the step is over. Nothing may be lost by that.
 */
#include "store/state/rotation.h"
#include "proto/base/id.h"
#include "store/apply/rotation_commands.h"
#include "tests/sim/sim.h"

struct notes {
	uint32_t number;
	int step;
	uint64_t authority;
	id_array tokens; /* each value that the workers' join secret has had, in order */
};

static void begin(struct sim *sim, struct server *through)
{
	operator_submit(through, OP_ROTATION_BEGIN, &(struct rotation_request){ (int)sim_below(sim, ROTATE_CA + 1) });
}

static void rotate_token(struct sim *sim, struct server *through)
{
	struct sealed secret = { replica_state(through->replica)->cluster.key, id_next(&sim->random) };
	operator_submit(through, OP_TOKEN_ROTATE,
			&(struct token_rotation){ NODE_WORKER, sealed_bytes(&secret), secret.key });
}

static void add_context(struct sim *sim, struct server *through)
{
	struct context context = { .id = id_next(&sim->random), .name = "admin", .role = CONTEXT_ADMIN };
	operator_submit(through, OP_CONTEXT_ADD, &context);
}

static void report_ready(struct server *server)
{
	const struct rotation *rotation = &replica_state(server->replica)->cluster.rotation;
	if (rotation->number > 0 && !id_array_has(&rotation->ready_managers, server->id))
		server_submit(server, OP_ROTATION_READY, &(struct rotation_ready){ server->id, rotation->round });
}

static bool reseal_one(struct server *server, const struct state *state)
{
	OBJECTS_EACH(document, document, &state->documents) {
		if (document->key == state->cluster.key)
			continue;
		struct sealed anew = { state->cluster.key, sealed_read(document->content).value };
		struct document resealed = { .id = document->id,
					     .content = sealed_bytes(&anew),
					     .digest = sealed_bytes(&anew),
					     .key = anew.key };
		server_submit(server, OP_DOCUMENTS_RESEAL, &(struct documents_reseal){ { &resealed, 1 } });
		return true;
	}
	return false;
}

static void certify_nodes(struct server *server, const struct state *state)
{
	TABLE_EACH(info, state->nodes)
		if (rotation_awaits_node(&state->cluster, &info->node))
			server_submit(
				server, OP_NODE_KEYS,
				&(struct node_keys){ info->node.id, .authority = state->cluster.rotation.authority });
}

static void advance(struct sim *sim, struct server *server, const struct cluster *cluster)
{
	const struct rotation *rotation = &cluster->rotation;
	bool makes_key = rotation->step == ROTATION_SHARE_KEY && (rotation->next_key == 0 || sim_below(sim, 8) == 0);
	struct rotation_advance next = { .if_index = cluster->index,
					 .step = makes_key ? ROTATION_SHARE_KEY : (int)rotation_next_step(rotation),
					 .key = makes_key ? id_next(&sim->random) : rotation->next_key };
	struct sealed token = { next.key, sealed_read(cluster->sealed_worker_secret).value };
	if (next.step == ROTATION_SHARE_CA)
		next.authority = cluster->authority + 1;
	if (next.step == ROTATION_RETIRE)
		token = (struct sealed){ cluster->key, id_next(&sim->random) };
	next.sealed_worker_secret = sealed_bytes(&token);
	server_submit(server, OP_ROTATION_ADVANCE, &next);
}

static void conduct(struct sim *sim, struct server *server)
{
	const struct state *state = replica_state(server->replica);
	const struct rotation *rotation = &state->cluster.rotation;
	report_ready(server);
	if (rotation->step == ROTATION_DONE)
		return;
	bool is_hasty = sim_below(sim, 4) == 0;
	if (rotation->step == ROTATION_RESEAL && !is_hasty && reseal_one(server, state))
		return;
	if (rotation->step == ROTATION_CERTIFY && !is_hasty)
		certify_nodes(server, state);
	advance(sim, server, &state->cluster);
}

static void check_seals(struct sim *sim, const struct state *state)
{
	const struct cluster *cluster = &state->cluster;
	OBJECTS_EACH(document, document, &state->documents) {
		bool has_key = document->key == cluster->key || (cluster->rotation.step == ROTATION_RESEAL &&
								 document->key == cluster->rotation.former_key);
		struct bytes sealed = document->kind == DOCUMENT_SECRET ? document->content : document->digest;
		if (!has_key || sealed_read(sealed).key != document->key)
			SIM_BREAK(sim, "no key that is kept opens %s at index %" PRIu64, document->name, state->index);
	}
	if (sealed_read(cluster->sealed_worker_secret).key != cluster->key)
		SIM_BREAK(sim, "the cluster key does not open the join secret at index %" PRIu64, state->index);
}

static void check_token(struct sim *sim, const struct state *state, id_array *tokens)
{
	uint64_t token = sealed_read(state->cluster.sealed_worker_secret).value;
	if (tokens->count > 0 && tokens->items[tokens->count - 1] == token)
		return;
	if (id_array_has(tokens, token))
		SIM_BREAK(sim, "a join token that was replaced is back at index %" PRIu64, state->index);
	ARRAY_PUSH(tokens, token);
}

/* ROTATION_DONE is the lowest number, and the last step. */
static int step_order(int step)
{
	return step == ROTATION_DONE ? ROTATION_RETIRE + 1 : step;
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_ROTATION];
	const struct rotation *rotation = &state->cluster.rotation;
	check_seals(sim, state);
	check_token(sim, state, &notes->tokens);
	if (rotation->number < notes->number ||
	    (rotation->number == notes->number && step_order(rotation->step) < step_order(notes->step)))
		SIM_BREAK(sim, "a rotation went back a step at index %" PRIu64, state->index);
	OBJECTS_EACH(context, context, &state->contexts)
		if (state->cluster.authority != notes->authority && context->index <= sim->newest_index)
			SIM_BREAK(sim, "the context %s outlived its CA at index %" PRIu64, context->name, state->index);
	sim->report.keys_rotated += rotation->step == ROTATION_ERASE && notes->step != ROTATION_ERASE;
	sim->report.cas_rotated += state->cluster.authority != notes->authority;
	*notes = (struct notes){ rotation->number, rotation->step, state->cluster.authority, notes->tokens };
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	return state->cluster.rotation.step == ROTATION_DONE || error_set(why, false, "a rotation does not end");
}

static void clear_notes(void *notes)
{
	array_clear(&((struct notes *)notes)->tokens);
}

static const struct workload_change changes[] = {
	{ 3000, begin }, { 300, conduct }, { 2500, rotate_token }, { 5000, add_context }, { 0 },
};

const struct feature rotation_feature = { .changes = changes,
					  .needs = 1u << FEATURE_DOCUMENTS,
					  .notes_size = sizeof(struct notes),
					  .clear_notes = clear_notes,
					  .check = check,
					  .calm = conduct,
					  .has_converged = has_converged };

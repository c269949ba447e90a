/*
 * A deployer whose context, grant and stack an admin gives and takes while its commands are on their way. The audit
 * trail has all of that in the log's order, so it shows whether a command passed without the right to.
 */
#include "proto/base/id.h"
#include "proto/base/text.h"
#include "store/state/teams.h"
#include "tests/sim/sim.h"

#define TEAM "green"
#define CONTEXT "ci"

/* The deployer's rights, as the trail has them up to `last_number`. */
struct notes {
	uint64_t last_number;
	uint64_t context, last_context; /* the first is 0 once it is revoked */
	bool may_run_processes, has_lost_stack;
};

static void submit_as_admin(struct server *through, enum op op, const void *payload, const char *action,
			    uint64_t object)
{
	audit_submit(through, (struct submitted){ .op = op, .payload = payload }, action, object);
}

static void change_grant(struct sim *sim, struct server *through)
{
	struct team_put put = { TEAM, state_team_named(replica_state(through->replica), TEAM) != NULL };
	bool grants = sim_below(sim, 3) > 0;
	*(grants ? &put.granted : &put.revoked) = (string_array){ (char *[]){ "processes" }, 1 };
	submit_as_admin(through, OP_TEAM_PUT, &put, grants ? "grant" : "withdraw", 0);
}

static void change_context(struct sim *sim, struct server *through)
{
	struct context context = {
		.id = id_next(&sim->random), .name = CONTEXT, .role = CONTEXT_DEPLOYER, .team = TEAM
	};
	if (sim_below(sim, 4) > 0)
		submit_as_admin(through, OP_CONTEXT_ADD, &context, "admit", context.id);
	else
		submit_as_admin(through, OP_CONTEXTS_REMOVE, &(struct removal){ { &context.name, 1 } }, "revoke", 0);
}

static void read_stack(const char *team, struct services_put *ret)
{
	operator_read_file("shop", "services: {web: {" PROCESS ", deploy: {" QUICKLY "}}}", ret);
	ret->team = xstrdup(team);
}

static void hand_over_stack(struct sim *sim, struct server *through)
{
	bool gives = sim_below(sim, 3) > 0;
	SCOPED(services_put, put);
	read_stack(gives ? TEAM : TEAM_NONE, &put);
	submit_as_admin(through, OP_SERVICES_PUT, &put, gives ? "give" : "take", 0);
}

/* It goes on using a context that was revoked. */
static void submit_as_deployer(struct server *through, enum op op, const void *payload, const char *action)
{
	uint64_t context = ((const struct notes *)through->sim->notes[FEATURE_DEPLOYERS])->last_context;
	if (context != 0 && cluster_is_at(replica_state(through->replica), CLUSTER_1_1))
		audit_submit(through, (struct submitted){ .op = op, .payload = payload, .deployer = context }, action,
			     context);
}

static void deploy(struct sim *sim, struct server *through)
{
	SCOPED(services_put, put);
	read_stack(TEAM, &put);
	submit_as_deployer(through, OP_SERVICES_PUT, &put, "deploy");
}

static void scale(struct sim *sim, struct server *through)
{
	struct service_scale one = { "shop_web", (uint32_t)sim_below(sim, 3) };
	submit_as_deployer(through, OP_SERVICES_SCALE, &(struct services_scale){ { &one, 1 } }, "scale");
}

static void overreach(struct sim *sim, struct server *through)
{
	if (sim_below(sim, 2) == 0)
		submit_as_deployer(through, OP_STACKS_REMOVE, &(struct removal){ { (char *[]){ "registers" }, 1 } },
				   "overreach");
	else
		submit_as_deployer(through, OP_NODE_UPDATE,
				   &(struct node_update){ sim->agents[0].name, true, AVAILABILITY_DRAIN }, "overreach");
}

static void follow_change(struct sim *sim, struct notes *notes, const char *action, uint64_t context)
{
	if (text_equal(action, "grant") || text_equal(action, "withdraw"))
		notes->may_run_processes = text_equal(action, "grant");
	if (text_equal(action, "give") || text_equal(action, "take"))
		notes->has_lost_stack = text_equal(action, "take");
	if (text_equal(action, "admit"))
		notes->context = notes->last_context = context;
	if (text_equal(action, "revoke"))
		notes->context = 0;
	bool is_owner = context == notes->context && !notes->has_lost_stack;
	bool deploys = text_equal(action, "deploy"), scales = text_equal(action, "scale");
	if ((deploys && !(is_owner && notes->may_run_processes)) || (scales && !is_owner) ||
	    text_equal(action, "overreach"))
		SIM_BREAK(sim, "a deployer could %s without the right to", action);
	sim->report.deployers_allowed += deploys || scales;
}

static void check(struct sim *sim, const struct state *state)
{
	struct notes *notes = sim->notes[FEATURE_DEPLOYERS];
	AUTO_ARRAY audit_record_refs added = audit_records_after(state, notes->last_number);
	notes->last_number = state->audit.last_number;
	ARRAY_EACH(each, &added) {
		const struct audit_record *record = *each;
		uint64_t context = 0;
		id_parse(record->object, &context);
		if (record->outcome == AUDIT_OK)
			follow_change(sim, notes, record->action, context);
		sim->report.deployers_denied += record->outcome == AUDIT_DENIED && context != 0;
	}
}

static const struct workload_change changes[] = {
	{ 1500, change_grant },
	{ 1500, change_context },
	{ 4000, hand_over_stack },
	{ 1200, deploy },
	{ 2000, scale },
	{ 4000, overreach },
	{ 0 },
};

const struct feature deployers_feature = {
	.changes = changes, .needs = 1u << FEATURE_AUDIT, .notes_size = sizeof(struct notes), .check = check
};

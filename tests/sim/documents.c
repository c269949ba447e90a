/* A secret and a config whose content keeps changing under the services that use them. */
#include "store/state/documents.h"
#include "proto/base/id.h"
#include "tests/sim/sim.h"

static char *const names[] = { [DOCUMENT_SECRET] = "key", [DOCUMENT_CONFIG] = "conf" };
static const char *const users[] = { "docs_a", "docs_b" };

struct first_seen {
	uint64_t document, value;
};

struct notes {
	ARRAY(struct first_seen) contents;
};

struct bytes sealed_bytes(const struct sealed *sealed)
{
	return (struct bytes){ (uint8_t *)sealed, sizeof(*sealed) };
}

struct sealed sealed_read(struct bytes bytes)
{
	struct sealed sealed = { 0 };
	if (bytes.size == sizeof(sealed))
		memcpy(&sealed, bytes.data, sizeof(sealed));
	return sealed;
}

static int any_kind(struct sim *sim)
{
	return (int)sim_below(sim, COUNT_OF(names));
}

/* A manager that is behind seals it with a key that may have been replaced. */
static void put_document(struct sim *sim, struct server *through)
{
	const struct state *state = replica_state(through->replica);
	int kind = any_kind(sim);
	struct sealed content = { state->cluster.key, id_next(&sim->random) };
	struct document document = { .name = names[kind],
				     .kind = kind,
				     .size = sizeof(content),
				     .content = sealed_bytes(&content),
				     .digest = sealed_bytes(&content),
				     .key = content.key };
	bool exists = state_document_named(state, kind, names[kind]) != NULL;
	operator_submit(through, OP_SERVICES_PUT,
			&(struct services_put){ "", .documents = { &document, 1 }, .replaces_documents = exists });
}

static void remove_document(struct sim *sim, struct server *through)
{
	int kind = any_kind(sim);
	operator_submit(through, OP_DOCUMENTS_REMOVE, &(struct document_request){ kind, { (char **)&names[kind], 1 } });
}

static void relabel(struct sim *sim, struct server *through)
{
	int kind = any_kind(sim);
	const struct document *document = state_document_named(replica_state(through->replica), kind, names[kind]);
	struct label label = { "owner", sim_below(sim, 2) == 0 ? "us" : "them" };
	if (document)
		operator_submit(through, OP_DOCUMENT_RELABEL,
				&(struct document_relabel){ document->id, document->index, { &label, 1 } });
}

static void deploy_user(struct sim *sim, struct server *through)
{
	static const char *const uses[] = { "secrets: [key]", "configs: [conf]", "secrets: [key], configs: [conf]" };
	const char *name = SIM_PICK(sim, users) + strlen("docs_");
	operator_deploy(through, "docs",
			"{services: {%s: {" PROCESS ", %s, deploy: {" QUICKLY "}}}, "
			"secrets: {key: {external: true}}, configs: {conf: {external: true}}}",
			name, SIM_PICK(sim, uses));
}

static void remove_user(struct sim *sim, struct server *through)
{
	operator_remove(through, OP_SERVICES_REMOVE, SIM_PICK(sim, users));
}

static void check_content(struct sim *sim, uint64_t document, struct bytes content)
{
	struct notes *notes = sim->notes[FEATURE_DOCUMENTS];
	uint64_t value = sealed_read(content).value;
	ARRAY_EACH(seen, &notes->contents) {
		if (seen->document != document)
			continue;
		if (seen->value != value)
			SIM_BREAK(sim, "the content of one version of a secret or config has changed");
		return;
	}
	*ARRAY_ADD(&notes->contents) = (struct first_seen){ document, value };
}

static bool is_used(const struct state *state, const struct document *document)
{
	TABLE_EACH(info, state->services)
		ARRAY_EACH(version, &info->service.versions)
			ARRAY_EACH(use, &version->spec.documents)
				if (use->id == document->id)
					return true;
	return false;
}

static void check_user(struct sim *sim, const struct state *state, const struct service *service)
{
	ARRAY_EACH(version, &service->versions) {
		bool follows = version == service_current(service) && !service->removed && !service->origin;
		ARRAY_EACH(use, &version->spec.documents) {
			const struct document *document = state_document(state, use->id);
			if (!document || (follows && document != state_document_named(state, use->kind, use->name)))
				SIM_BREAK(sim, "%s uses a lost or outdated %s at index %" PRIu64, service->name,
					  use->name, state->index);
		}
	}
}

static void check(struct sim *sim, const struct state *state)
{
	OBJECTS_EACH(document, document, &state->documents) {
		check_content(sim, document->id, document->content);
		if (document != state_document_named(state, document->kind, document->name) &&
		    !is_used(state, document))
			SIM_BREAK(sim, "an unused version of %s is kept at index %" PRIu64, document->name,
				  state->index);
	}
	TABLE_EACH(info, state->services)
		check_user(sim, state, &info->service);
}

static void agent_told(struct model_agent *agent, const struct assignments *told)
{
	ARRAY_EACH(assignment, &told->changed) {
		if (!assignment->launch)
			continue;
		ARRAY_EACH(use, &assignment->launch->spec.documents) {
			check_content(agent->sim, use->id, use->content);
			agent->sim->report.documents_sent++;
		}
	}
}

static bool has_converged(struct sim *sim, const struct state *state, struct error *why)
{
	return workload_service_runs(state, users[0], why) && workload_service_runs(state, users[1], why);
}

static void clear_notes(void *notes)
{
	array_clear(&((struct notes *)notes)->contents);
}

static const struct workload_change changes[] = {
	{ 1200, put_document }, { 3000, remove_document }, { 5000, relabel },
	{ 2000, deploy_user },  { 5000, remove_user },     { 0 },
};

const struct feature documents_feature = { .changes = changes,
					   .notes_size = sizeof(struct notes),
					   .clear_notes = clear_notes,
					   .check = check,
					   .agent_told = agent_told,
					   .has_converged = has_converged };

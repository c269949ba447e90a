#include "manager/rotation/conductor.h"

#include "manager/ca/authority.h"
#include "manager/ca/secrets.h"
#include "manager/peers/contact.h"
#include "manager/rotation/keeper.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/units.h"
#include "store/state/documents.h"
#include "store/state/rotation.h"

/* One command reseals this much at most, so that it holds up neither the loop nor the log. */
enum { DOCUMENTS_A_COMMAND = 256, VISITS_A_COMMAND = 8192 };
#define BYTES_A_COMMAND (512 * KIB)

/* A manager that cannot be reached, and since when. */
struct absence {
	uint64_t manager;
	uint64_t since_ms;
};
typedef ARRAY(struct absence) absence_array;

struct conductor {
	absence_array absences;
	bool is_submitting;
	uint64_t next_document; /* where the walk of the documents goes on; 0 is their start */
};

void conductor_start(struct manager *manager)
{
	manager->conductor = NEW(struct conductor);
}

static uint64_t absent_since_ms(const struct manager *manager, uint64_t id)
{
	ARRAY_EACH(absence, &manager->conductor->absences)
		if (absence->manager == id)
			return absence->since_ms;
	return manager_now(manager);
}

static void note_absences(struct manager *manager, bool leads)
{
	absence_array absences = { 0 };
	ARRAY_EACH(record, &manager->state->managers)
		if (leads && !contact_reaches(manager, record->id))
			*ARRAY_ADD(&absences) = (struct absence){ record->id, absent_since_ms(manager, record->id) };
	array_clear(&manager->conductor->absences);
	manager->conductor->absences = absences;
}

/*
 * A manager is waited for as long as a node would be. Those that are ready must be a quorum, or the next step could
 * leave the cluster with no leader that has the key, or with no managers that accept each other.
 */
static bool managers_are_ready(const struct manager *manager)
{
	const struct cluster *cluster = &manager->state->cluster;
	struct consensus_status status = manager_status(manager);
	ARRAY_EACH(record, &manager->state->managers)
		if (!id_array_has(&cluster->rotation.ready_managers, record->id) &&
		    manager_now(manager) < absent_since_ms(manager, record->id) + cluster->settings.node_timeout_ms)
			return false;
	size_t voters = 0, ready = 0;
	for (const struct member *member = status.members; member < status.members + status.member_count; member++) {
		voters += member->role == MANAGER_VOTER;
		ready += member->role == MANAGER_VOTER && id_array_has(&cluster->rotation.ready_managers, member->id);
	}
	return ready > voters / 2;
}

static void conduct(struct manager *manager);

static void on_applied(void *data, const struct outcome *outcome)
{
	struct manager *manager = data;
	manager->conductor->is_submitting = false;
	if (outcome->status == STATUS_OK)
		conduct(manager);
	else
		manager->conductor->next_document = 0;
}

static void submit(struct manager *manager, enum op op, const void *payload)
{
	manager->conductor->is_submitting = true;
	replica_submit(manager->replica, 0, op, payload, LEADER_SEARCH_MS, on_applied, manager);
}

/* Reseals the next documents. Returns true if it has come to their end and found none to reseal. */
static bool reseal_documents(struct manager *manager)
{
	const struct state *state = manager->state;
	struct conductor *conductor = manager->conductor;
	const struct document *document =
		state_document(state, conductor->next_document) ?: objects_first(&state->documents);
	SCOPED(documents_reseal, reseal);
	for (size_t visits = 0, bytes = 0; document && visits < VISITS_A_COMMAND && bytes < BYTES_A_COMMAND &&
					   reseal.documents.count < DOCUMENTS_A_COMMAND;
	     visits++, document = objects_next(&document->header)) {
		conductor->next_document = document->id;
		if (document->key == state->cluster.key)
			continue;
		document_reseal(&manager->identity, document, ARRAY_ADD(&reseal.documents));
		bytes += document->size;
	}
	if (reseal.documents.count > 0)
		submit(manager, OP_DOCUMENTS_RESEAL, &reseal);
	return !document && reseal.documents.count == 0;
}

/* Puts into the command the keys, certificates and secrets that the next step needs. */
static int fill_in(const struct manager *manager, struct rotation_advance *advance, struct error *err)
{
	const struct cluster *cluster = &manager->state->cluster;
	const struct identity *identity = &manager->identity;
	if (advance->step == ROTATION_RESEAL) {
		advance->key = cluster->rotation.next_key;
		return authority_reseal(cluster, identity, keyring_find(identity, advance->key), advance, err);
	}
	if (advance->step == ROTATION_SHARE_CA)
		authority_make_next(cluster, identity, advance);
	if (advance->step == ROTATION_RETIRE) {
		advance->sealed_worker_secret = authority_new_secret(identity, NODE_WORKER);
		advance->sealed_manager_secret = authority_new_secret(identity, NODE_MANAGER);
	}
	return 0;
}

static bool step_is_over(struct manager *manager)
{
	int step = manager->state->cluster.rotation.step;
	if (step == ROTATION_RESEAL)
		return reseal_documents(manager);
	return managers_are_ready(manager) && (step != ROTATION_CERTIFY || !rotation_awaits_any_node(manager->state));
}

static void conduct(struct manager *manager)
{
	const struct cluster *cluster = &manager->state->cluster;
	const struct rotation *rotation = &cluster->rotation;
	if (rotation->step == ROTATION_DONE || manager->conductor->is_submitting || !manager_status(manager).leads ||
	    !manager_has_keys(manager))
		return;
	SCOPED(rotation_advance, advance);
	advance.if_index = cluster->index;
	struct error err;
	if (rotation->step == ROTATION_SHARE_KEY &&
	    (rotation->next_key == 0 || !keyring_has(&manager->identity, rotation->next_key))) {
		advance.step = ROTATION_SHARE_KEY;
		advance.key = keeper_make_key(manager);
	} else if (step_is_over(manager)) {
		advance.step = rotation_next_step(rotation);
		manager->conductor->next_document = 0;
		if (fill_in(manager, &advance, &err) < 0)
			log_fatal("cannot go on with the rotation: %s", err.message);
	} else {
		return;
	}
	submit(manager, OP_ROTATION_ADVANCE, &advance);
}

void conductor_tick(struct manager *manager)
{
	note_absences(manager, manager_status(manager).leads);
	conduct(manager);
}

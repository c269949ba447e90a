/* The cluster's status and settings, and changes to its managers. */
#include "manager/api/api.h"
#include "manager/api/waiting.h"
#include "manager/audit/audit.h"
#include "manager/peers/contact.h"
#include "manager/peers/links.h"
#include "manager/views/settings.h"
#include "proto/base/text.h"
#include "proto/messages/views.h"
#include "store/apply/apply.h"
#include "store/state/lookup.h"

static enum manager_role role_of(const struct consensus_status *status, uint64_t id)
{
	const struct member *member = consensus_member(status, id);
	return member ? member->role : MANAGER_SPARE;
}

void handle_cluster_status(struct manager *manager, struct call *call)
{
	const struct state *state = manager->state;
	struct consensus_status status = manager_status(manager);
	const struct manager_record *leader = state_manager(state, status.leader);
	/* After a start, the state is ahead of Raft's applied index until there is a leader. */
	struct cluster_view view = { .id = state->cluster.id,
				     .leader = leader ? leader->name : NULL,
				     .settings = settings_in_effect(state->cluster.settings),
				     .term = status.term,
				     .index = MAX(status.applied_index, state->index),
				     .snapshot_index = status.snapshot_index,
				     .version = state->cluster.version };
	view.settings.protected_labels = state->cluster.protected_labels;
	ARRAY_EACH(record, &state->managers)
		*ARRAY_ADD(&view.managers) =
			(struct manager_view){ .id = record->id,
					       .name = record->name,
					       .address = record->address,
					       .role = role_of(&status, record->id),
					       .reachable = contact_reaches(manager, record->id),
					       .leader = record == leader,
					       .release = (char *)links_release_name(manager, record->id) };
	call_reply(call, &view);
	array_clear(&view.managers);
}

/* Stating the defaults needs cluster version 2, so drop a request for those that are in effect already. */
static void drop_unchanged_defaults(const struct state *state, struct cluster_settings *wanted)
{
	if (wanted->defaults == (int)settings_defaults(&state->cluster.settings))
		wanted->defaults = DEFAULTS_UNSTATED;
}

static void submit_settings(struct manager *manager, struct call *call)
{
	drop_unchanged_defaults(manager->state, call->request);
	api_submit(manager, call, OP_CLUSTER_UPDATE, call->request, api_reply_with_outcome);
}

void handle_cluster_update(struct manager *manager, struct call *call)
{
	const struct cluster_settings *wanted = call->request;
	if (wanted->defaults == DEFAULTS_UNSTATED)
		submit_settings(manager, call);
	else
		api_catch_up(manager, call, submit_settings);
}

void handle_cluster_preview(struct manager *manager, struct call *call)
{
	struct cluster_settings *wanted = call->request;
	struct error err;
	drop_unchanged_defaults(manager->state, wanted);
	if (replica_check_version(manager->replica, OP_CLUSTER_UPDATE, wanted, &err) < 0) {
		call_fail(call, -EPROTONOSUPPORT, "%s", err.message);
		return;
	}
	if (api_failed(call, apply_check_protected_labels(&manager->state->cluster, wanted, &err), &err))
		return;
	field_change_array changes = { 0 };
	settings_preview(manager->state, wanted, &changes);
	ARRAY_EACH(change, &changes) {
		call_item(call, change);
		schema_clear(&field_change_schema, change);
	}
	array_clear(&changes);
	call_reply(call, NULL);
}

static bool check_expelled(struct manager *manager, struct waiting *waiting)
{
	uint64_t id = waiting->outcome.changes.items[0].id;
	if (id == manager->id ? !manager->was_removed : !replica_has_expelled(manager->replica, id))
		return false;
	call_reply(waiting->call, &waiting->outcome);
	return true;
}

static void wait_until_expelled(struct manager *manager, struct call *call, const struct outcome *outcome)
{
	if (outcome->changes.count == 1)
		waiting_add(manager, call, check_expelled, outcome);
	else
		call_fail(call, -EINVAL, "the request's id was used for another change");
}

static int check_quorum_without(const struct manager *manager, const struct manager_record *leaver, struct error *err)
{
	struct consensus_status status = manager_status(manager);
	size_t voters = 0, reachable = 0;
	ARRAY_EACH(record, &manager->state->managers) {
		if (record != leaver && role_of(&status, record->id) == MANAGER_VOTER) {
			voters++;
			reachable += contact_reaches(manager, record->id);
		}
	}
	if (manager->state->managers.count > 1 && reachable <= voters / 2)
		return error_set(err, -EEXIST,
				 "removing %s would cost the quorum: %zu of the other %zu voters can be reached",
				 leaver->name, reachable, voters);
	return 0;
}

void handle_manager_remove(struct manager *manager, struct call *call)
{
	const struct name_request *request = call->request;
	struct manager_record *leaver = NULL;
	struct error err;
	/* An unknown name is left to `apply`, which knows whether this is a repeat. */
	lookup_manager(manager->state, request->name, &leaver, &err);
	if (leaver && api_failed(call, check_quorum_without(manager, leaver, &err), &err))
		return;
	if (!leaver || leaver->id != manager->id || manager->state->managers.count == 1) {
		api_submit(manager, call, OP_MANAGER_REMOVE, request, wait_until_expelled);
		return;
	}
	/* A manager never sees its own removal applied. It learns of it when the others turn it away. */
	SCOPED(outcome, outcome);
	outcome_add(&outcome, leaver->id, leaver->name, ACTION_REMOVED);
	audit_submit(manager, call, call->once, OP_MANAGER_REMOVE, request, NULL, NULL);
	waiting_add(manager, call, check_expelled, &outcome);
}

static bool check_transferred(struct manager *manager, struct waiting *waiting)
{
	const struct change *target = &waiting->outcome.changes.items[0];
	if (manager_status(manager).leader == target->id) {
		call_reply(waiting->call, &waiting->outcome);
		return true;
	}
	if (manager_now(manager) > waiting->since_ms + waiting->call->timeout_ms) {
		call_fail(waiting->call, -EIO, "%s did not take over in time; it may be behind, or cut off",
			  target->name);
		return true;
	}
	replica_request_transfer(manager->replica, target->id);
	return false;
}

static int choose_successor(const struct manager *manager, const char *name, struct manager_record **ret,
			    struct error *err)
{
	struct consensus_status status = manager_status(manager);
	if (!*name) {
		ARRAY_EACH(record, &manager->state->managers) {
			*ret = record;
			if (record->id != status.leader && role_of(&status, record->id) == MANAGER_VOTER &&
			    contact_reaches(manager, record->id))
				return 0;
		}
		return error_set(err, -EEXIST, "there is no other voter to hand over to");
	}
	int r = lookup_manager(manager->state, name, ret, err);
	if (r == 0 && role_of(&status, (*ret)->id) != MANAGER_VOTER)
		return error_set(err, -EEXIST, "%s is not a voter yet, so it cannot lead", (*ret)->name);
	return r;
}

void handle_manager_transfer(struct manager *manager, struct call *call)
{
	const struct name_request *request = call->request;
	struct manager_record *target = NULL;
	struct error err;
	if (api_failed(call, choose_successor(manager, request->name, &target, &err), &err))
		return;
	SCOPED(outcome, outcome);
	outcome_add(&outcome, target->id, target->name,
		    manager_status(manager).leader == target->id ? ACTION_UNCHANGED : ACTION_UPDATED);
	waiting_add(manager, call, check_transferred, &outcome);
}

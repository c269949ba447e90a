/*
 * Removes a volume in three steps: mark it in the log so that no task is given it, have its agent erase the data, and
 * forget it. If that is interrupted the mark stays, and a second removal finishes the job. The first cluster version
 * has no mark.
 */
#include "manager/api/api.h"
#include "manager/api/relay.h"
#include "manager/audit/audit.h"
#include "store/state/volumes.h"

struct volume_removal {
	struct manager *manager;
	struct call *call;
	uint64_t volume;
	bool is_marked;
	struct error failure; /* kept while the mark is being cancelled */
};

static struct volume *volume_of(const struct volume_removal *removal)
{
	return objects_find(&removal->manager->state->volumes, removal->volume);
}

static struct volume_request request_for(const struct volume *volume, enum volume_action action)
{
	return (struct volume_request){ (int)action, volume->name, volume->node_name };
}

static void submit(struct volume_removal *removal, enum volume_action action, replica_done *done)
{
	struct volume_request request = request_for(volume_of(removal), action);
	struct call *call = removal->call;
	/* Taking our own mark back needs no rights, which the caller may have lost meanwhile. */
	struct submitted step = { 0, OP_VOLUME_UPDATE, &request,
				  .deployer = action == VOLUME_CANCEL_ERASE ? 0 : call_deployer(call) };
	/* The call's id and its audit record go with the last step, so that a call that is sent again finds its
	 * receipt. */
	if (action == VOLUME_FORGET)
		audit_submit(removal->manager, call, call->once, OP_VOLUME_UPDATE, &request, done, removal);
	else
		replica_submit_audited(removal->manager->replica, &step, call->timeout_ms, done, removal);
}

static void finish(struct volume_removal *removal, int code, const char *message)
{
	if (code == 0)
		call_reply(removal->call, NULL);
	else if (removal->is_marked)
		call_fail(removal->call, code, "%s; no task can use the volume until `ctl volume rm` is run again",
			  message);
	else
		call_fail(removal->call, code, "%s", message);
	free(removal);
}

static void on_forgotten(void *removal, const struct outcome *outcome)
{
	finish(removal, status_to_code(outcome->status), outcome->message);
}

static void forget(struct volume_removal *removal)
{
	/* A `ctl` of release 1.0.0 asks only for the erasing, and sends the last step itself. */
	if (removal->call->method == METHOD_VOLUME_REMOVE && volume_of(removal))
		submit(removal, VOLUME_FORGET, on_forgotten);
	else
		finish(removal, 0, NULL);
}

/* Marks are counted, so the volume stays marked if another removal is under way. */
static void on_unmarked(void *data, const struct outcome *outcome)
{
	struct volume_removal *removal = data;
	removal->is_marked = volume_of(removal) && volume_of(removal)->erasures > 0;
	finish(removal, -ENOENT, removal->failure.message);
}

static void on_erased(void *data, const struct relay_answer *answer)
{
	struct volume_removal *removal = data;
	const struct volume *volume = volume_of(removal);
	if (answer->code == 0) {
		forget(removal);
	} else if (answer->may_have_arrived) {
		/* To a manager that relayed the request, -ENOENT would say that the data is untouched. */
		finish(removal, -EIO, answer->message);
	} else if (removal->is_marked && volume) {
		error_format(&removal->failure, "%s", answer->message);
		submit(removal, VOLUME_CANCEL_ERASE, on_unmarked);
	} else {
		finish(removal, answer->code, answer->message);
	}
}

static void erase(struct volume_removal *removal)
{
	const struct state *state = removal->manager->state;
	const struct volume *volume = volume_of(removal);
	const struct node_info *node = volume ? state_node(state, volume->node) : NULL;
	if (!node) {
		forget(removal);
		return;
	}
	struct volume_request request = request_for(volume, VOLUME_FORGET);
	relay_to_node(removal->manager, node,
		      &(struct relay){ .method = METHOD_ERASE_VOLUME,
				       .body = &request,
				       .was_relayed = removal->call->method == METHOD_ERASE_VOLUME,
				       .on_answer = on_erased,
				       .data = removal });
}

static void on_marked(void *data, const struct outcome *outcome)
{
	struct volume_removal *removal = data;
	if (outcome->status != STATUS_OK) {
		finish(removal, status_to_code(outcome->status), outcome->message);
		return;
	}
	removal->is_marked = true;
	erase(removal);
}

static int check_removable(const struct state *state, const struct volume *volume, struct error *err)
{
	const struct node_info *node = state_node(state, volume->node);
	if (!node)
		return 0;
	if (node->node.state == NODE_DOWN)
		return error_set(err, -ENOENT,
				 "its node %s is down; --force forgets the volume, and leaves the data there",
				 volume->node_name);
	const struct task_info *user = volume_user(state, volume);
	AUTO_FREE char *task = user ? task_name(user) : NULL;
	return task ? error_set(err, -EEXIST, "the volume %s is in use by %s", volume->name, task) : 0;
}

/* Serves volume-remove, which is all three steps; volume-erase, the first two; and erase-volume, the second. */
void handle_volume_remove(struct manager *manager, struct call *call)
{
	const struct state *state = manager->state;
	const struct receipt *receipt = call->method == METHOD_VOLUME_REMOVE ? state_receipt(state, call->once) : NULL;
	if (receipt && receipt->outcome.status == STATUS_OK) {
		audit_repeat(call);
		call_reply(call, NULL);
		return;
	}
	struct volume *volume;
	struct error err;
	if (api_failed(call, lookup_volume(state, call->request, &volume, &err) ?: check_removable(state, volume, &err),
		       &err))
		return;
	struct volume_removal *removal = NEW(struct volume_removal);
	*removal = (struct volume_removal){ .manager = manager, .call = call, .volume = volume->id };
	if (call->method != METHOD_ERASE_VOLUME && cluster_is_at(state, CLUSTER_1_1) && state_node(state, volume->node))
		submit(removal, VOLUME_BEGIN_ERASE, on_marked);
	else
		erase(removal);
}

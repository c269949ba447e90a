/* Nodes: joining, their agents' reports, edits and removal. */
#include <inttypes.h>

#include "proto/base/text.h"
#include "store/apply/apply.h"
#include "store/state/lookup.h"

static void remove_node(struct applying *applying, struct node_info *node)
{
	apply_capacity_lost(applying, node, true);
	AUTO_ARRAY ARRAY(struct task_info *) tasks = { 0 };
	NODE_TASKS_EACH(task, node)
		ARRAY_PUSH(&tasks, task);
	/* Of several moves that fail here, a service remembers the last. */
	ARRAY_SORT(&tasks, tasks_compare_order);
	ARRAY_EACH(task, &tasks)
		apply_task_orphaned(applying, *task);
	tables_delete_node(applying->state, node);
}

static void set_taint(taint_array *taints, const struct taint *wanted, uint64_t now_ms)
{
	struct taint *taint = NULL;
	ARRAY_EACH(each, taints)
		if (text_equal(each->key, wanted->key) && each->effect == wanted->effect)
			taint = each;
	if (taint && text_equal(taint->value, wanted->value))
		return;
	taint = taint ? taint : ARRAY_ADD(taints);
	schema_clear(&taint_schema, taint);
	schema_copy(&taint_schema, taint, wanted);
	taint->added_ms = now_ms;
}

static int edit_taints(const struct applying *applying, const char *name, taint_array *taints,
		       const struct node_update *update, struct error *err)
{
	ARRAY_EACH(unwanted, &update->remove_taints) {
		size_t before = taints->count;
		for (size_t i = before; i-- > 0;) {
			struct taint *taint = &taints->items[i];
			if (text_equal(taint->key, unwanted->key) &&
			    (unwanted->effect == 0 || unwanted->effect == taint->effect)) {
				schema_clear(&taint_schema, taint);
				ARRAY_REMOVE(taints, taint);
			}
		}
		/* Release 1.0.0 leaves the name out, and its managers must store the same answer. */
		if (taints->count == before)
			return error_set(err, -ENOENT, "%s has no such taint %.80s",
					 cluster_is_at(applying->state, CLUSTER_1_1) ? name : "", unwanted->key);
	}
	ARRAY_EACH(taint, &update->add_taints)
		set_taint(taints, taint, applying->now_ms);
	return 0;
}

int apply_node_join(struct applying *applying, void *payload, struct error *err)
{
	struct node *joiner = payload;
	struct state *state = applying->state;
	const struct node_info *known = state_node(state, joiner->id);
	applying->is_repeat = known && text_equal(known->node.name, joiner->name);
	if (applying->is_repeat)
		return 0;
	if (known)
		return error_set(err, -EEXIST, "this data directory began to join as %s; use that name, or empty it",
				 known->node.name);
	struct node_info *namesake = state_node_named(state, joiner->name);
	if (namesake && namesake->node.state == NODE_READY)
		return error_set(err, -EEXIST, "a ready node is named %s already; choose another --name", joiner->name);
	if (namesake) {
		apply_inherit_labels(applying, joiner, &namesake->node);
		ARRAY_EACH(taint, &namesake->node.taints)
			set_taint(&joiner->taints, taint, taint->added_ms);
		remove_node(applying, namesake);
	}
	apply_event(applying, "node", joiner->name, "joined");
	apply_event_object(applying, joiner->id, EVENT_CREATE, NULL);
	apply_ignore_protected_labels(applying, joiner, &joiner->description.labels);
	apply_stamp_new(applying, &joiner->header);
	tables_add_node(state, joiner);
	return 0;
}

static void take_over_session(struct applying *applying, struct node_info *info, const struct node_report *report)
{
	struct node *node = &info->node;
	node->session = report->session;
	node->instance = report->instance;
	if (node->agent_version == report->agent_version && text_equal(node->release, report->release))
		return;
	node->agent_version = report->agent_version;
	free(node->release);
	node->release = report->release ? xstrdup(report->release) : NULL;
	apply_stamp(applying, &node->header);
	tables_node_changed(applying->state, info);
}

/*
 * Reports have no receipts, and a manager sends one again until it is applied, so an old one can arrive after a newer.
 * Returns 1 for the report that is next, and 0 for a repeat. A refusal ends the session, and the agent begins another
 * with all that it knows. At cluster version 1 reports have no session, and each counts as next.
 */
static int check_report_order(struct applying *applying, struct node_info *info, const struct node_report *report,
			      struct error *err)
{
	struct node *node = &info->node;
	if (node_has_other_instance(node, report->instance))
		return error_set(err, -EAGAIN, NODE_HAS_OTHER_AGENT);
	if (report->session != node->session && report->takes_over && report->previous_session == node->session)
		take_over_session(applying, info, report);
	else if (node->session == 0)
		return 1;
	else if (report->session != node->session)
		return error_set(err, -EAGAIN, "the node has begun another session");
	else if (report->number <= node->report_number)
		return 0;
	else if (report->number > node->report_number + 1)
		return error_set(err, -EAGAIN, "an earlier report of this node was lost");
	node->report_number = report->number;
	return 1;
}

/* Records an event for each condition that comes or goes. Returns whether placement reads any of those. */
static bool tell_of_conditions(struct applying *applying, const struct node *node, const node_condition_array *now)
{
	bool steers = false;
	ARRAY_EACH(old, &node->description.conditions) {
		if (condition_find(now, old->name))
			continue;
		apply_event(applying, "node", node->name, "no longer has the condition %s", old->name);
		steers |= condition_steers_placement(old->name);
	}
	ARRAY_EACH(condition, now) {
		if (condition_find(&node->description.conditions, condition->name))
			continue;
		apply_event(applying, "node", node->name, "has the condition %s: %s", condition->name,
			    condition->message);
		steers |= condition_steers_placement(condition->name);
	}
	return steers;
}

/* Records a description, and returns whether it differs in anything that placement reads. */
static bool describe(struct applying *applying, struct node_info *node, struct node_description *reported)
{
	apply_ignore_protected_labels(applying, &node->node, &reported->labels);
	struct node_description *description = &node->node.description;
	if (schema_equal(&node_description_schema, description, reported))
		return false;
	struct node_description with_old_conditions = *reported;
	with_old_conditions.conditions = description->conditions;
	bool differs = !schema_equal(&node_description_schema, description, &with_old_conditions);
	differs |= tell_of_conditions(applying, &node->node, &reported->conditions);
	schema_clear(&node_description_schema, description);
	schema_copy(&node_description_schema, description, reported);
	layout_build(&node->layout, description);
	apply_stamp(applying, &node->node.header);
	return differs;
}

int apply_node_report(struct applying *applying, void *payload, struct error *err)
{
	const struct node_report *report = payload;
	struct node_info *node = state_node(applying->state, report->node);
	if (!node)
		return error_set(err, -EIDRM, NODE_REMOVED);
	int r = check_report_order(applying, node, report, err);
	if (r <= 0)
		return r;
	ARRAY_EACH(status, &report->statuses)
		apply_task_status(applying, node, status);
	bool differs = report->description && describe(applying, node, report->description);
	bool clears = node->node.owes_report && report->cleared_epoch == applying->state->cluster.epoch;
	if (clears)
		node->node.owes_report = false;
	if (differs || clears || node->node.state != NODE_READY) {
		if (node->node.state != NODE_READY) {
			apply_event(applying, "node", node->node.name, "is ready again");
			apply_event_object(applying, node->node.id, EVENT_UPDATE, "ready");
			apply_teams_regain_node(applying, node);
		}
		node->node.state = NODE_READY;
		tables_node_changed(applying->state, node);
	}
	return 0;
}

static int check_label_edits(const struct node *node, const struct node_update *update, struct error *err)
{
	size_t count = node->labels.count;
	ARRAY_EACH(key, &update->remove_labels) {
		if (labels_get(&node->labels, *key))
			count -= !text_listed(&(string_array){ update->remove_labels.items,
							       (size_t)(key - update->remove_labels.items) },
					      *key);
		else if (node_label(node, *key))
			return error_set(err, -EEXIST,
					 "the label %.80s of %s comes from its agent; --label-add can override it",
					 *key, node->name);
		else
			return error_set(err, -ENOENT, "%s has no label %.80s", node->name, *key);
	}
	ARRAY_EACH(label, &update->add_labels) {
		if (labels_check(&(label_array){ label, 1 }, err) < 0)
			return -EINVAL;
		count += !labels_get(&node->labels, label->key) || text_listed(&update->remove_labels, label->key);
	}
	return labels_check_count(count, err);
}

/* Applies the update's label edits, and returns whether they changed anything. */
static bool edit_labels(label_array *labels, const struct node_update *update)
{
	bool changed = update->remove_labels.count > 0;
	ARRAY_EACH(key, &update->remove_labels)
		labels_remove(labels, *key);
	ARRAY_EACH(label, &update->add_labels) {
		const char *old = labels_get(labels, label->key);
		changed |= !old || !text_equal(old, label->value);
		labels_set(labels, label->key, label->value);
	}
	return changed;
}

int apply_node_update(struct applying *applying, void *payload, struct error *err)
{
	const struct node_update *update = payload;
	struct node_info *node;
	int r = lookup_node(applying->state, update->node, &node, err);
	if (r < 0)
		return r;
	if (update->if_index != 0 && node->node.index > update->if_index)
		return error_set(err, -EEXIST, "%s has changed since index %" PRIu64, node->node.name,
				 update->if_index);
	/*
	 * Taints are edited on a copy, as that may fail. Only they are copied: a node may have thousands of labels and
	 * CPUs.
	 */
	struct node old = { .availability = node->node.availability,
			    .stops_pinned = node->node.stops_pinned,
			    .taints = node->node.taints };
	SCOPED(node, edited);
	edited.availability = old.availability;
	ARRAY_EACH(taint, &old.taints)
		schema_copy(&taint_schema, ARRAY_ADD(&edited.taints), taint);
	r = check_label_edits(&node->node, update, err)
		    ?: edit_taints(applying, node->node.name, &edited.taints, update, err);
	if (r < 0)
		return r;
	if (update->sets_availability)
		edited.availability = update->availability;
	edited.stops_pinned = edited.availability == AVAILABILITY_DRAIN && (old.stops_pinned || update->stops_pinned);
	bool differs = edit_labels(&node->node.labels, update) || !schema_equal(&node_schema, &edited, &old);
	if (update->sets_role && node->node.role != update->role) {
		node->node.role = update->role;
		differs = true;
	}
	struct change *change = outcome_add(applying->outcome, node->node.id, node->node.name,
					    differs ? ACTION_UPDATED : ACTION_UNCHANGED);
	if (edited.stops_pinned && !old.stops_pinned)
		change->detail = xstrdup("availability drain, with --stop-pinned");
	else if (edited.availability != old.availability)
		change->detail = xasprintf("availability %s", enum_name(availability_names, edited.availability));
	if (!differs)
		return 0;
	node->node.taints = edited.taints;
	edited.taints = old.taints;
	bool evicts = edited.availability == AVAILABILITY_DRAIN;
	ARRAY_EACH(taint, &update->add_taints)
		evicts |= taint->effect == EFFECT_NO_EXECUTE;
	if (edited.availability != AVAILABILITY_ACTIVE || node->node.taints.count > old.taints.count)
		apply_capacity_lost(applying, node, evicts);
	node->node.availability = edited.availability;
	node->node.stops_pinned = edited.stops_pinned;
	apply_stamp(applying, &node->node.header);
	tables_node_changed(applying->state, node);
	return 0;
}

int apply_nodes_remove(struct applying *applying, void *payload, struct error *err)
{
	const struct removal *removal = payload;
	AUTO_ARRAY id_array ids = { 0 };
	ARRAY_EACH(name, &removal->names) {
		struct node_info *node;
		int r = lookup_node(applying->state, *name, &node, err);
		if (r < 0)
			return r;
		if (node->node.state == NODE_READY && node->allocated.versions.count > 0 && !removal->force)
			return error_set(err, -EEXIST, "%s is ready and has tasks; drain it first, or use --force",
					 node->node.name);
		ARRAY_PUSH(&ids, node->node.id);
	}
	ARRAY_EACH(id, &ids) {
		struct node_info *node = state_node(applying->state, *id);
		if (!node)
			continue; /* named twice */
		outcome_add(applying->outcome, *id, node->node.name, ACTION_REMOVED);
		remove_node(applying, node);
	}
	return 0;
}

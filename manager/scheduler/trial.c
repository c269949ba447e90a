#include "manager/scheduler/trial.h"

#include "manager/scheduler/batch.h"
#include "proto/base/text.h"

static bool needs_peer(const struct profile *profile)
{
	ARRAY_EACH(term, &profile->peers)
		if (!term->repels && term->weight == 0)
			return true;
	return false;
}

static uint64_t pieces_of(const struct service_spec *spec)
{
	uint64_t count = 0;
	ARRAY_EACH(wanted, &spec->devices)
		count += wanted->all ? UINT32_MAX : wanted->count;
	ARRAY_EACH(wanted, &spec->generic_resources)
		count += wanted->count;
	return count;
}

/* Large tasks go first, while there is most choice. One that must be near another goes last, as that may be a member.
 */
static int compare_parts(const struct trial_part *a, const struct trial_part *b)
{
	const struct profile *left = a->placer.batch.profile, *right = b->placer.batch.profile;
	return COMPARE(needs_peer(left), needs_peer(right))
		       ?: COMPARE(pieces_of(&right->spec), pieces_of(&left->spec))
		       ?: COMPARE(right->spec.exclusive_cpus, left->spec.exclusive_cpus)
		       ?: COMPARE(right->spec.reservations.nano_cpus, left->spec.reservations.nano_cpus)
		       ?: COMPARE(right->spec.reservations.memory_bytes, left->spec.reservations.memory_bytes)
		       ?: COMPARE(a, b);
}

static int compare_members(const void *left, const void *right)
{
	const struct trial_member *a = left, *b = right;
	return COMPARE(b->only_node != 0, a->only_node != 0)
		       ?: (a->part != b->part ? compare_parts(a->part, b->part)
					      : COMPARE(a->task->task.slot, b->task->task.slot));
}

static bool share_volume(const struct container *a, const struct container *b)
{
	if (a && b)
		ARRAY_EACH(ours, &a->mounts)
			ARRAY_EACH(theirs, &b->mounts)
				if (mount_is_node_volume(ours) && mount_is_node_volume(theirs) &&
				    text_equal(ours->source, theirs->source) && !strstr(ours->source, "{{"))
					return true;
	return false;
}

static void open_parts(struct trial *trial)
{
	ARRAY_EACH(part, &trial->parts) {
		const struct profile *profile = service_profile(part->service);
		placer_open(&part->placer, trial->round, profile);
		part->placer.sibling =
			&trial->parts.items[(size_t)(part - trial->parts.items + 1) % trial->parts.count].placer;
		ARRAY_EACH(other, &trial->parts)
			part->shares_volume |=
				other != part &&
				share_volume(profile->spec.container, service_profile(other->service)->spec.container);
	}
}

void trial_open(struct trial *trial, struct round *round, const task_array *tasks, size_t needed,
		const char *topology_key)
{
	*trial = (struct trial){ .round = round,
				 .needed = needed,
				 .domains = topology_key ? round_domains(round, topology_key) : NULL,
				 .nodes = cpuset_new() };
	ARRAY_EACH(task, tasks) {
		if (task == tasks->items || task[-1]->service != (*task)->service)
			ARRAY_ADD(&trial->parts)->service = (*task)->service;
		trial->parts.items[trial->parts.count - 1].count++;
	}
	open_parts(trial);
	struct trial_part *part = trial->parts.items;
	ARRAY_EACH(task, tasks) {
		part += part->service != (*task)->service;
		*ARRAY_ADD(&trial->members) = (struct trial_member){ *task, part, task_only_node(round->state, *task) };
	}
	ARRAY_SORT(&trial->members, compare_members);
}

void trial_close(struct trial *trial)
{
	ARRAY_EACH(part, &trial->parts)
		placer_close(&part->placer);
	ARRAY_EACH(member, &trial->members)
		schema_clear(&holdings_schema, &member->held);
	array_clear(&trial->parts);
	array_clear(&trial->members);
	cpuset_free(&trial->nodes);
}

size_t trial_checks(const struct trial *trial)
{
	size_t checks = trial->checks;
	ARRAY_EACH(part, &trial->parts)
		checks += part->placer.checks;
	return checks;
}

bool trial_choices_matter(const struct trial *trial)
{
	const struct trial_part *part = trial->parts.items;
	return trial->parts.count > 1 || part->placer.tells_tasks_apart ||
	       part->placer.batch.profile->peers.count + part->placer.batch.profile->spreads.count > 0;
}

void trial_confine(struct trial *trial)
{
	ARRAY_EACH(part, &trial->parts) {
		part->placer.only_nodes = trial->nodes;
		part->placer.has_classes = false;
	}
}

uint64_t trial_begin_member(struct trial *trial, const struct trial_member *member)
{
	placer_begin_task(&member->part->placer, member->task);
	return member->only_node ?: member->part->shares_volume && trial->volume_users > 0 ? trial->volume_node : 0;
}

bool trial_allows(struct trial *trial, const struct trial_member *member, const struct candidate_node *candidate)
{
	uint64_t only = trial_begin_member(trial, member);
	return candidate && (only == 0 || only == candidate->id) &&
	       hwloc_bitmap_isset(trial->nodes, (unsigned)candidate->index) &&
	       !placer_refusal(&member->part->placer, candidate);
}

struct candidate_node *trial_choose(struct trial *trial, const struct trial_member *member)
{
	uint64_t only = trial_begin_member(trial, member);
	if (only == 0)
		return placer_choose(&member->part->placer);
	struct candidate_node *candidate = round_candidate(trial->round, only);
	return trial_allows(trial, member, candidate) ? candidate : NULL;
}

void trial_book(struct trial *trial, struct trial_member *member, struct candidate_node *candidate)
{
	member->held = placer_bind(&member->part->placer, candidate, &member->task->task).held;
	member->candidate = candidate;
	trial->booked++;
	trial->checks += CHECKS_A_BINDING;
	if (member->part->shares_volume && trial->volume_users++ == 0)
		trial->volume_node = candidate->id;
}

void trial_unbook(struct trial *trial, struct trial_member *member)
{
	struct placer *placer = &member->part->placer;
	placer_book(placer, TAKE(member->candidate), &(struct task){ .state = TASK_ASSIGNED, .held = &member->held },
		    placer->batch.profile, -1);
	schema_clear(&holdings_schema, &member->held);
	trial->booked--;
	trial->volume_users -= member->part->shares_volume;
}

static void unbook_down_to(struct trial *trial, size_t count)
{
	for (size_t i = trial->members.count; trial->booked > count && i-- > 0;)
		if (trial->members.items[i].candidate)
			trial_unbook(trial, &trial->members.items[i]);
}

void trial_unbook_all(struct trial *trial)
{
	unbook_down_to(trial, 0);
}

void trial_unbook_spare(struct trial *trial)
{
	unbook_down_to(trial, trial->needed);
}

void trial_bindings(const struct trial *trial, binding_array *ret)
{
	ARRAY_EACH(member, &trial->members)
		if (member->candidate)
			schema_copy(&binding_schema, ARRAY_ADD(ret),
				    &(struct binding){ member->task->task.id, member->candidate->id, member->held });
}

void bindings_clear(binding_array *bindings)
{
	ARRAY_EACH(binding, bindings)
		schema_clear(&binding_schema, binding);
	array_clear(bindings);
}

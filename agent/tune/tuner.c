#include "agent/tune/tuner.h"

#include <unistd.h>

#include "agent/base/clocks.h"
#include "agent/base/step.h"
#include "agent/isolate/hierarchy.h"
#include "agent/tune/change.h"
#include "agent/tune/cpu_files.h"
#include "agent/tune/irqbalance.h"
#include "agent/tune/partition.h"
#include "agent/tune/survey.h"
#include "proto/base/files.h"
#include "proto/base/text.h"

/* The pause between two repairs is REST_PER_WORK times a pass's CPU time, within these bounds. */
enum { LEAST_REST_MS = 2000, MOST_REST_MS = 8000, REST_PER_WORK = 400 };
/* A process may fork after it was listed and before it was moved, so a pass looks again until nothing changes. */
enum { MOST_ROUNDS = 4 };

static int parse_cgroup(const char *path, struct tuning_scope *ret, struct error *err)
{
	AUTO_FREE char *given = text_after(path, "/sys/fs/cgroup/") ? xstrdup(path) : cpuset_directory(path);
	AUTO_FREE char *directory = given ? realpath(given, NULL) : NULL;
	AUTO_FREE char *members = directory ? file_read_trimmed_in(directory, "cgroup.procs") : NULL;
	if (!members)
		return error_set(err, -EINVAL, "there is no cgroup %.200s", text_or(given, path));
	AUTO_FREE char *above = file_read_trimmed_in(directory, "../cgroup.procs");
	if (!above)
		return error_set(err, -EINVAL, "%.200s is the top cgroup; give no value to tune the whole host", path);
	*ret = (struct tuning_scope){ QUIET_CGROUP, TAKE(directory) };
	return 0;
}

int tuning_scope_parse(const char *value, struct tuning_scope *ret, struct error *err)
{
	if (text_after(value, "cgroup:/") && text_is_utf8(value, strlen(value)))
		return parse_cgroup(text_after(value, "cgroup:"), ret, err);
	if (*value)
		return error_set(err, -EINVAL, "expected no value, or cgroup:/PATH, not \"%.80s\"", value);
	if (geteuid() != 0 || access(DEFAULT_INTERRUPT_MASK, W_OK) < 0)
		return error_set(err, -EINVAL, "tuning the whole host needs root, and a writable /proc/irq");
	*ret = (struct tuning_scope){ partitions_are_supported() ? QUIET_PARTITION : QUIET_HOST };
	return 0;
}

void tuning_scope_clear(struct tuning_scope *scope)
{
	free(scope->cgroup);
}

void tuning_request_clear(struct tuning_request *request)
{
	cpuset_free(&request->cleared);
	cpuset_free(&request->partitioned);
	string_array_clear(&request->roots);
	array_clear(&request->ancestors);
}

static void goal_clear(struct tuning_goal *goal)
{
	cpuset_free(&goal->possible);
	cpuset_free(&goal->online);
	cpuset_free(&goal->isolated);
}

static bool has_work(const struct tuning_goal *goal, const affinity_array *affinities)
{
	ARRAY_EACH(affinity, affinities)
		if (!goal_finds_equal(goal, affinity->found, affinity->wanted))
			return true;
	return false;
}

/* Looks at the host, records what is to change, and changes it. */
static int run_round(struct tuner *tuner, const struct tuning_goal *goal, bool *ret_changed, struct error *err)
{
	struct tuning_record *record = &tuner->record;
	AUTO(affinities_clear) affinity_array now = { 0 };
	survey_take(&(struct survey){ record->cgroup, &tuner->request.roots, &tuner->request.ancestors, goal },
		    &record->affinities, &now);
	tuning_plan(goal, &record->affinities, &now);
	*ret_changed = false;
	bool must_change = !goal->is_unchanged || has_work(goal, &now);
	if (must_change) {
		affinities_clear(&record->affinities);
		record->affinities = now;
		now = (affinity_array){ 0 };
		record->is_settled = false;
		/* Giving CPUs back needs no record, so a full disk cannot keep them from the host. */
		if (tuning_record_save(tuner->data_dir, record, err) < 0 && !hwloc_bitmap_iszero(goal->cleared))
			return -EIO;
	}
	/* This too waits for the record, without which a later run would not lift the ban. */
	if (!record->cgroup)
		irqbalance_ban(goal->cleared, &tuner->irqbalance_told);
	return must_change ? affinities_change(goal, &record->affinities, ret_changed, err) : 0;
}

static int reach_goal(struct tuner *tuner, const struct tuning_goal *goal, struct error *err)
{
	struct tuning_record *record = &tuner->record;
	bool has_changed = true;
	int r = 0;
	for (int round = 0; has_changed && round < MOST_ROUNDS; round++)
		r = run_round(tuner, goal, &has_changed, err);
	if (record->is_settled)
		return r;
	if (r == 0) {
		free(record->cpus);
		record->cpus = cpuset_text(goal->cleared);
		record->is_settled = true;
	}
	struct error later;
	int saved = tuning_record_save(tuner->data_dir, record, r < 0 ? &later : err);
	if (text_is_empty(record->cpus))
		tuning_record_clear(record);
	return r < 0 ? r : saved;
}

static int run_pass(void *data, struct error *err)
{
	struct tuner *tuner = data;
	AUTO(goal_clear)
	struct tuning_goal goal = { .cleared = tuner->request.cleared,
				    .partitioned = tuner->request.partitioned,
				    .possible = cpus_that_are("possible"),
				    .online = cpus_that_are("online"),
				    .isolated = cpus_that_are("isolated"),
				    .is_unchanged = tuner->is_request_met };
	int r = reach_goal(tuner, &goal, err);
	tuner->pass_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return r;
}

static void start_pass(struct tuner *tuner, struct tuning_request *request)
{
	tuning_request_clear(&tuner->request);
	tuner->request = *request;
	*request = (struct tuning_request){ 0 };
	struct tuning_record *record = &tuner->record;
	if (text_is_empty(record->cpus)) {
		free(record->cgroup);
		record->cgroup = tuner->scope->cgroup ? xstrdup(tuner->scope->cgroup) : NULL;
	}
	AUTO_CPUSET hwloc_bitmap_t taken = cpuset_of(record->cpus);
	hwloc_bitmap_or(taken, taken, tuner->request.cleared);
	free(record->cpus);
	record->cpus = cpuset_text(taken);
	text_replace(&tuner->taken, record->cpus);
	hwloc_bitmap_and(tuner->cleared, tuner->cleared, tuner->request.cleared);
	tuner->pass = background_start(tuner->loop, run_pass, tuner);
}

static void note_fixed_interrupts(struct tuner *tuner)
{
	array_clear(&tuner->fixed_interrupts);
	ARRAY_EACH(affinity, &tuner->record.affinities)
		if (affinity->is_fixed)
			ARRAY_PUSH(&tuner->fixed_interrupts, strtoull(affinity->name + strlen("/proc/irq/"), NULL, 10));
}

static void finish_pass(struct tuner *tuner)
{
	struct error err;
	tuner->is_request_met = background_finish(&tuner->pass, &err) == 0;
	free(tuner->fault);
	tuner->fault = tuner->is_request_met ? NULL : xstrdup(err.message);
	if (tuner->fault)
		conditions_set(tuner->conditions, CONDITION_TUNING, "the host's CPUs are not as they should be: %s",
			       tuner->fault);
	else
		conditions_clear(tuner->conditions, CONDITION_TUNING);
	text_replace(&tuner->taken, text_or(tuner->record.cpus, ""));
	hwloc_bitmap_copy(tuner->cleared, tuner->request.cleared);
	note_fixed_interrupts(tuner);
	uint64_t rest_ms = tuner->pass_cpu_ns * REST_PER_WORK / NS_PER_MS;
	tuner->next_pass_ms = uv_now(tuner->loop) + MIN(MAX(rest_ms, LEAST_REST_MS), MOST_REST_MS);
	tuner->has_finished_pass = true;
}

uint64_t tuner_step(struct tuner *tuner, struct tuning_request *request)
{
	if (tuner->pass && background_has_returned(tuner->pass))
		finish_pass(tuner);
	if (tuner->pass)
		return STEP_NEVER;
	/* What a run with another scope took is given back first. */
	if (*tuner->taken && !text_equal(tuner->record.cgroup, tuner->scope->cgroup)) {
		hwloc_bitmap_zero(request->cleared);
		hwloc_bitmap_zero(request->partitioned);
	}
	if (!*tuner->taken && hwloc_bitmap_iszero(request->cleared))
		return STEP_NEVER;
	bool is_new = !tuner->request.cleared || !hwloc_bitmap_isequal(request->cleared, tuner->request.cleared) ||
		      !hwloc_bitmap_isequal(request->partitioned, tuner->request.partitioned);
	if (!is_new && uv_now(tuner->loop) < tuner->next_pass_ms)
		return tuner->next_pass_ms - uv_now(tuner->loop);
	tuner->is_request_met &= !is_new;
	start_pass(tuner, request);
	return STEP_NEVER;
}

int tuner_open(struct tuner *tuner, struct error *err)
{
	int r = tuning_record_load(tuner->data_dir, &tuner->record, err);
	tuner->taken = xstrdup(text_or(tuner->record.cpus, ""));
	tuner->cleared = cpuset_new();
	note_fixed_interrupts(tuner);
	return r;
}

void tuner_close(struct tuner *tuner)
{
	if (tuner->pass)
		background_finish(&tuner->pass, &(struct error){ 0 });
}

bool tuner_is_idle(const struct tuner *tuner)
{
	return !tuner->pass && (text_is_empty(tuner->taken) || tuner->fault);
}

void tuner_describe(const struct tuner *tuner, struct node_description *description)
{
	description->quiet = (int)tuner->scope->level;
	AUTO_CPUSET hwloc_bitmap_t general = description_cpus(description, CPU_GENERAL);
	AUTO_CPUSET hwloc_bitmap_t reserved = description_cpus(description, CPU_RESERVED);
	AUTO_CPUSET hwloc_bitmap_t others = cpus_that_are("online");
	AUTO_CPUSET hwloc_bitmap_t isolated = cpus_that_are("isolated");
	hwloc_bitmap_andnot(others, others, isolated);
	hwloc_bitmap_andnot(others, others, general);
	if (description->quiet == QUIET_NO || !text_is_empty(description->shared_cpus) ||
	    !hwloc_bitmap_iszero(reserved) || !hwloc_bitmap_iszero(others) || hwloc_bitmap_iszero(general))
		return;
	free(description->shared_cpus);
	description->shared_cpus = xasprintf("%d", hwloc_bitmap_first(general));
}

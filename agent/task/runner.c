#include "agent/task/runner.h"

#include "agent/task/networking.h"
#include "agent/task/one_off.h"
#include "agent/task/pool.h"
#include "agent/task/preparing.h"
#include "agent/task/quiet.h"
#include "agent/task/reservations.h"
#include "agent/task/resize.h"
#include "agent/task/stuck.h"
#include "agent/task/task_cookies.h"
#include "proto/base/clock.h"
#include "proto/base/files.h"
#include "proto/base/id.h"
#include "proto/base/log.h"
#include "proto/base/text.h"

/* Limit the launches in one step. They block, for long on a starved machine, and heartbeats must still go out. */
enum { LAUNCHES_PER_STEP = 8, LAUNCHING_MS = 100, POLL_MS = 10 };

static struct local_task *adopt(struct runner *runner, const struct task_record *record)
{
	struct local_task *task = local_task_new(runner->data_dir, record);
	if (local_task_adopt(task, runner->drivers, runner->loop, runner->boot_id))
		TABLE_ADD_ID(runner->tasks, record.id, task);
	else
		local_task_free(TAKE(task));
	return task;
}

/*
 * Stops tasks that have a directory but no record, as after the loss of the records file. We no longer know what they
 * hold, and they must not run on beside their replacements.
 */
static void stop_unrecorded(struct runner *runner)
{
	AUTO_FREE char *directory = xasprintf("%s/" TASKS_DIRECTORY, runner->data_dir);
	AUTO(string_array_clear) string_array names = { 0 };
	directory_list(directory, &names);
	ARRAY_EACH(name, &names) {
		SCOPED(task_record, record);
		if (!id_parse(*name, &record.id) || TABLE_FIND_ID(runner->tasks, record.id))
			continue;
		record.boot_id = xstrdup(text_or(runner->boot_id, ""));
		cgroup_paths(runner->cgroups, record.id, &record.cgroups);
		struct local_task *task = adopt(runner, &record);
		if (task)
			local_task_stop(task);
	}
}

int runner_open(struct runner *runner, struct error *err)
{
	runner->cookies.kernel = &linux_cookies;
	runner->groups_have_changed = true;
	reservations_open(runner);
	runner->shim_program = program_beside_us(SHIM_PROGRAM);
	runner->boot_id = file_read_trimmed(BOOT_ID_FILE);
	if (!file_exists(runner->shim_program))
		return error_set(err, -ENOENT, "%s is missing; it belongs beside paddock", runner->shim_program);
	SCOPED(agent_records, loaded);
	int r = records_load(runner->data_dir, &loaded, err);
	if (r < 0)
		return r;
	ARRAY_EACH(record, &loaded.tasks)
		adopt(runner, record);
	stop_unrecorded(runner);
	networking_open(runner);
	for (size_t kind = 0; kind < DRIVER_KINDS; kind++)
		if (runner->drivers[kind]->open)
			runner->drivers[kind]->open(runner->data_dir);
	schema_copy(&agent_records_schema, &runner->records,
		    &(struct agent_records){ loaded.epoch, loaded.index, loaded.managers });
	return 0;
}

static struct local_task *add_task(struct runner *runner, struct assignment *assignment)
{
	const struct task_launch *launch = assignment->launch;
	struct task_record record = { assignment->id, .boot_id = runner->boot_id };
	if (launch)
		record = (struct task_record){ .id = assignment->id,
					       .service = launch->service,
					       .slot = launch->slot,
					       .logging = launch->spec.logging,
					       .held = launch->held,
					       .quiet_cpus = launch->spec.quiet_cpus,
					       .uses_shared_cpus = launch->spec.uses_shared_cpus,
					       .boot_id = runner->boot_id,
					       .size = spec_size(&launch->spec),
					       .is_realtime = launch->spec.realtime != NULL,
					       .hugepages = launch->spec.hugepages };
	if (launch && launch->spec.container)
		record.oom_score_adj = launch->spec.container->oom_score_adj;
	struct local_task *task = local_task_new(runner->data_dir, &record);
	task->driver = runner->drivers[launch && launch->spec.container ? DRIVER_CONTAINER : DRIVER_PROCESS];
	TABLE_ADD_ID(runner->tasks, record.id, task);
	if (launch) {
		cgroup_paths(runner->cgroups, assignment->id, &task->record.cgroups);
		task->is_prepared = !task->driver->prepare;
		if (launch->is_one_off)
			one_off_begin(task);
		task->launch = TAKE(assignment->launch);
		runner->must_save = true;
	} else if (assignment->state >= TASK_STARTING) {
		local_task_end(task, TASK_ORPHANED, "its node has no record of it");
	}
	return task;
}

static void update_qos(struct runner *runner, struct local_task *task, const struct effective_qos *qos)
{
	if (schema_equal(&effective_qos_schema, &task->record.qos, qos))
		return;
	task->is_changing_group |= !cookie_groups_equal(&task->record.qos.group, &qos->group);
	task->has_its_size &= task->record.qos.idle == qos->idle;
	schema_clear(&effective_qos_schema, &task->record.qos);
	schema_copy(&effective_qos_schema, &task->record.qos, qos);
	runner->groups_have_changed |= task->phase != PHASE_QUEUED;
	runner->must_save = true;
}

static void forget(struct local_task *task)
{
	if (task && !task->is_forgotten) {
		task->is_forgotten = true;
		local_task_stop(task);
	}
}

static void learn_managers(struct runner *runner, string_array *addresses)
{
	bool same = schema_equal(&agent_records_schema, &(struct agent_records){ .managers = *addresses },
				 &(struct agent_records){ .managers = runner->records.managers });
	if (same)
		return;
	string_array_clear(&runner->records.managers);
	runner->records.managers = *addresses;
	*addresses = (string_array){ 0 };
	runner->must_save = true;
}

bool runner_assign(struct runner *runner, struct assignments *assignments)
{
	struct agent_records *seen = &runner->records;
	if (assignments->epoch != seen->epoch ? assignments->epoch < seen->epoch : assignments->index < seen->index)
		return false;
	seen->epoch = assignments->epoch;
	seen->index = assignments->index;
	learn_managers(runner, &assignments->managers);
	if (assignments->networks)
		net_learn(runner->net, assignments->networks);

	id_array_make_set(&assignments->known);
	if (assignments->complete)
		TABLE_EACH(task, runner->tasks)
			if (!id_set_has(&assignments->known, task->record.id))
				forget(task);
	ARRAY_EACH(id, &assignments->forgotten)
		forget(TABLE_FIND_ID(runner->tasks, *id));
	ARRAY_EACH(assignment, &assignments->changed) {
		struct local_task *task = TABLE_FIND_ID(runner->tasks, assignment->id);
		bool has_ended = task_state_is_final(assignment->state);
		if (!task && !has_ended)
			task = add_task(runner, assignment);
		/* A container's launch is sent again once its image's digest is pinned. Take the newer one. */
		if (task && task->launch && !task->is_prepared && assignment->launch) {
			schema_free(&task_launch_schema, task->launch);
			task->launch = TAKE(assignment->launch);
		}
		if (task)
			preparing_take_order(task, assignment);
		if (task && !has_ended)
			update_qos(runner, task, &assignment->qos);
		if (task && !has_ended && assignments->has_sizes)
			resize_take_order(runner, task, assignment->size);
		if (task && !has_ended && assignment->desired != DESIRED_RUNNING && task->phase == PHASE_SUPERVISED)
			task->is_leaving = true;
		else if (task && (has_ended || assignment->desired != DESIRED_RUNNING))
			local_task_stop(task);
	}
	return true;
}

/* Saves the records, with one write and one sync for all the tasks that arrived together. */
static void save(struct runner *runner)
{
	struct agent_records all = runner->records;
	TABLE_EACH(task, runner->tasks)
		if (task->is_recorded || task->phase == PHASE_QUEUED)
			ARRAY_PUSH(&all.tasks, task->record);
	struct error err;
	int r = records_save(runner->data_dir, &all, &err);
	array_clear(&all.tasks);
	runner->must_save = false;
	if (r < 0)
		log_warning("%s", err.message);
	TABLE_EACH(task, runner->tasks) {
		if (task->phase == PHASE_QUEUED && !task->is_recorded && r < 0)
			local_task_end(task, TASK_REJECTED, err.message);
		task->is_recorded |= task->phase == PHASE_QUEUED;
	}
}

struct starting {
	struct launch launch;
	pid_t shim;
	int started_fd;
	int code;
	struct error err;
};

static void launch_now(void *data)
{
	struct starting *starting = data;
	starting->code = launch_task(&starting->launch, &starting->shim, &starting->started_fd, &starting->err);
}

/* Returns false if the task must wait for its network. */
static bool start(struct runner *runner, struct local_task *task)
{
	AUTO(task_cpuset_clear) struct task_cpuset cpuset;
	task_cpuset_find(runner, task, &cpuset);
	AUTO(sandbox_clear) struct sandbox sandbox = { 0 };
	struct starting starting = { .launch = { .driver = task->driver,
						 .id = task->record.id,
						 .task = task->launch,
						 .node_name = runner->node_name,
						 .node_address = runner->description->address,
						 .allows_privileged = runner->description->allows_privileged,
						 .cdi = runner->cdi,
						 .shim_program = runner->shim_program,
						 .directory = task->directory,
						 .isolation = cpuset.isolation,
						 .data_dir = runner->data_dir } };
	if (!task_has_its_cpus(task, &cpuset)) {
		local_task_end(task, TASK_ORPHANED, "its node lost some of its CPUs before it could start");
		return true;
	}
	int r = networking_attach(runner, &starting.launch, &sandbox, &starting.err);
	if (r == -EINPROGRESS)
		return false;
	r = r < 0 ? r : quiet_prepare(runner, task, &cpuset, &starting.err);
	if (task->one_off) {
		one_off_edit_spec(task);
		starting.launch.streams = &task->one_off->streams;
	}
	r = r < 0 ? r : reservations_admit(runner, task, &starting.err);
	if (r < 0 || task_cookies_run(runner, task, launch_now, &starting, &starting.err) < 0 || starting.code < 0)
		local_task_end(task, TASK_REJECTED, starting.err.message);
	else
		local_task_watch(task, runner->loop, starting.shim, starting.started_fd);
	if (task->one_off)
		one_off_close_streams(task->one_off);
	return true;
}

static bool holdings_overlap(const struct holdings *a, const struct holdings *b)
{
	AUTO_CPUSET hwloc_bitmap_t ours = cpuset_of(a->cpus);
	AUTO_CPUSET hwloc_bitmap_t theirs = cpuset_of(b->cpus);
	AUTO(string_array_clear) string_array addresses = { 0 };
	AUTO(string_array_clear) string_array others = { 0 };
	holdings_addresses(a, &addresses);
	holdings_addresses(b, &others);
	ARRAY_EACH(address, &addresses)
		if (text_listed(&others, *address))
			return true;
	return hwloc_bitmap_intersects(ours, theirs);
}

/*
 * Whether a task that is still stopping holds this one's CPUs or devices. That happens when the cluster has forgotten
 * the other task, and so thinks that they are free.
 */
static bool must_wait(const struct runner *runner, const struct local_task *task)
{
	TABLE_EACH(other, runner->tasks)
		if (other->stop_wanted && other->phase != PHASE_ENDED &&
		    holdings_overlap(&task->record.held, &other->record.held))
			return true;
	return false;
}

uint64_t runner_step(struct runner *runner)
{
	if (runner->must_save)
		save(runner);
	uint64_t wake_ms = preparing_step(runner);
	TABLE_EACH(task, runner->tasks) {
		if (local_task_poll(task, runner->loop))
			wake_ms = MIN(wake_ms, POLL_MS);
		uint64_t check_ms = runner->check_health(runner, task);
		uint64_t leave_ms = networking_step(runner, task);
		uint64_t attach_ms = one_off_step(task);
		wake_ms = MIN(MIN(wake_ms, attach_ms), MIN(check_ms, leave_ms));
		if (task->phase == PHASE_ENDED && task->is_forgotten && !task->log_follower) {
			TABLE_DELETE(runner->tasks, task);
			local_task_free(task);
		}
	}
	uint64_t stuck_ms = stuck_step(runner);
	wake_ms = MIN(wake_ms, stuck_ms);
	/* Set cookies before the pool grows, since CPUs that have just come online may be siblings. */
	AUTO_ARRAY process_array processes = { 0 };
	if (runner->groups_have_changed || runner->machine_has_changed)
		task_cookies_reconcile(runner, &processes);
	runner->groups_have_changed = false;
	uint64_t tuning_ms = quiet_step(runner);
	wake_ms = MIN(wake_ms, tuning_ms);
	/* The pool shrinks before an exclusive task starts, and grows after one has ended. */
	pool_update(runner);
	TABLE_EACH(task, runner->tasks)
		if (resize_step(runner, task))
			wake_ms = 0;
	reservations_step(runner);
	unsigned launches = 0;
	uint64_t until_ms = clock_monotonic_ms() + LAUNCHING_MS;
	TABLE_EACH(task, runner->tasks) {
		bool awaits_ctl = task->one_off && !task->one_off->request;
		if (task->phase != PHASE_QUEUED || !task->is_prepared || awaits_ctl || must_wait(runner, task) ||
		    quiet_must_wait(runner, task))
			continue;
		bool must_yield = launches >= LAUNCHES_PER_STEP || clock_monotonic_ms() >= until_ms;
		launches += must_yield || start(runner, task);
	}
	uint64_t net_ms = networking_step_node(runner);
	return launches > 0 ? 0 : MIN(wake_ms, net_ms);
}

static void collect_garbage(struct runner *runner)
{
	AUTO_ARRAY string_array used = { 0 };
	preparing_list_images(runner, &used);
	for (size_t kind = 0; kind < DRIVER_KINDS; kind++)
		if (runner->drivers[kind]->collect)
			runner->drivers[kind]->collect(runner->data_dir, &runner->jobs, &used);
}

void runner_repair(struct runner *runner)
{
	AUTO_ARRAY process_array processes = { 0 };
	net_check(runner->net);
	cgroups_refresh(runner->cgroups);
	pool_repair(runner, &processes);
	reservations_repair(runner);
	task_cookies_reconcile(runner, &processes);
	stuck_find_exited(runner);
	collect_garbage(runner);
}

void runner_report(struct runner *runner, bool all, struct node_report *report)
{
	TABLE_EACH(task, runner->tasks) {
		if ((all || !task->is_reported) && task->status.state > TASK_ASSIGNED)
			schema_copy(&task_status_schema, ARRAY_ADD(&report->statuses), &task->status);
		task->is_reported = true;
	}
}

void runner_stop_all(struct runner *runner)
{
	runner->is_stopping_all = true;
	net_leave(runner->net);
	TABLE_EACH(task, runner->tasks)
		local_task_stop(task);
}

bool runner_has_no_tasks(const struct runner *runner)
{
	TABLE_EACH(task, runner->tasks)
		if (task->phase != PHASE_ENDED)
			return false;
	return true;
}

bool runner_is_idle(const struct runner *runner)
{
	return runner_has_no_tasks(runner) && tuner_is_idle(runner->tuner) && net_is_idle(runner->net);
}

#include "agent/task/task_cookies.h"

/* Limit the passes, so that a task that forks all the time is left to the next round of repairs. */
enum { MOST_PASSES = 4 };

static char *why_unprotected(const struct runner *runner, int error)
{
	if (runner->description->core_sched == COOKIES_UNSUPPORTED)
		return xstrdup(NO_COOKIE_SUPPORT);
	return error < 0 && error != -ENODEV ? xasprintf("its cookie cannot be set: %s", strerror(-error)) : NULL;
}

static void set_status(const struct runner *runner, struct local_task *task, uint64_t cookie, int error)
{
	AUTO_FREE char *unprotected = why_unprotected(runner, error);
	struct cookie_status status = { task->record.qos.group, cookie, unprotected };
	struct task_status now = task->status;
	now.cookie = status.group.name ? &status : NULL;
	if (schema_equal(&task_status_schema, &now, &task->status))
		return;
	struct task_status before = task->status;
	schema_copy(&task_status_schema, &task->status, &now);
	schema_clear(&task_status_schema, &before);
	task->is_reported = false;
}

static cookie_member_array members_of(const struct runner *runner)
{
	cookie_member_array members = { 0 };
	TABLE_EACH(task, runner->tasks)
		if (task->phase == PHASE_SUPERVISED)
			*ARRAY_ADD(&members) = (struct cookie_member){ &task->record.qos,
								       { task->shim.shim, task->shim.shim.pid },
								       .is_changing_group = task->is_changing_group };
	return members;
}

int task_cookies_run(struct runner *runner, struct local_task *task, void (*start)(void *data), void *data,
		     struct error *err)
{
	const struct effective_qos *qos = &task->record.qos;
	bool needs_cookie = qos->group.name && runner->description->core_sched == COOKIES_SUPPORTED;
	uint64_t cookie = 0;
	AUTO_ARRAY cookie_member_array members = needs_cookie ? members_of(runner) : (cookie_member_array){ 0 };
	int r = needs_cookie ? cookies_run_in_group(&runner->cookies, &members, &qos->group, start, data, &cookie) : 0;
	/* Only the task's own launch updates its status. An exec says nothing about the cookie that the task holds. */
	if (task->phase != PHASE_SUPERVISED) {
		task->is_changing_group = false;
		set_status(runner, task, cookie, r);
	}
	AUTO_FREE char *unprotected = why_unprotected(runner, r);
	if (qos->required && qos->group.name && unprotected)
		return error_set(err, -EPERM, "it requires a cookie, and %s", unprotected);
	if (!needs_cookie || r < 0)
		start(data);
	return 0;
}

static bool reconcile_once(struct runner *runner, process_array *processes)
{
	AUTO_ARRAY cookie_member_array members = members_of(runner);
	struct cookie_member *member = members.items;
	bool is_supported = runner->description->core_sched == COOKIES_SUPPORTED;
	TABLE_EACH(task, runner->tasks) {
		const struct effective_qos *qos = &task->record.qos;
		uint64_t anchored = 0;
		if (task->phase != PHASE_SUPERVISED || !is_supported)
			continue;
		if (qos->group.name || qos->stays_at_zero || task->is_changing_group ||
		    (runner->cookies.kernel->get(member->anchor.tid, &anchored) == 0 && anchored != 0))
			member->threads = local_task_threads(task, processes);
		member++;
	}
	bool has_changed = is_supported && cookies_reconcile(&runner->cookies, &members);
	member = members.items;
	TABLE_EACH(task, runner->tasks) {
		if (task->phase != PHASE_SUPERVISED)
			continue;
		task->is_changing_group = member->is_changing_group;
		set_status(runner, task, member->cookie, member->error);
		array_clear(&member++->threads);
	}
	return has_changed;
}

void task_cookies_reconcile(struct runner *runner, process_array *processes)
{
	for (int passes = 0; passes < MOST_PASSES && reconcile_once(runner, processes); passes++)
		array_clear(processes);
}

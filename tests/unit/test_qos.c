/* What follows from classes, groups and the cluster's settings, on the managers' side. */
#include "manager/views/progress.h"
#include "manager/views/views.h"
#include "tests/unit/world.h"

#define OURS(keys) "x-paddock: {" keys "}"

static const char *orders_of(const char *service)
{
	static char text[200];
	SCOPED(effective_qos, qos);
	task_effective_qos(&world.state, task_in(service, 1), &qos);
	snprintf(text, sizeof(text), "%s%s%s%s%s", text_or(qos.group.name, "-"), qos.group.expeller ? " expeller" : "",
		 qos.required ? " required" : "", qos.stays_at_zero ? " zero" : "", qos.idle ? " idle" : "");
	return text;
}

static void set_classes(struct class_settings latency_sensitive, struct class_settings best_effort)
{
	assert_int_equal(
		run(OP_CLUSTER_UPDATE, &(struct cluster_settings){ .qos = { latency_sensitive, best_effort } }), 0);
	settle();
}

static void orders_follow_policy_class_and_settings(void **state)
{
	add_node("n1", "");
	deploy("plain: {}, own: {" OURS("core_sched: {}") "}, tenant: {" OURS(
		"core_sched: {group: a, required: false}") "},"
							   "batch: {" OURS(
								   "qos: best-effort, core_sched: "
								   "{group: a}") "}, none: {" OURS("core_sched:"
												   " {policy: "
												   "none}") "},"
													    "al"
													    "on"
													    "e:"
													    " "
													    "{" OURS(
														    "co"
														    "re"
														    "_s"
														    "ch"
														    "ed"
														    ": "
														    "{p"
														    "ol"
														    "ic"
														    "y:"
														    " e"
														    "xc"
														    "lu"
														    "si"
														    "ve"
														    "}") "}, system: {" OURS("qos: "
																	     "syste"
																	     "m, "
																	     "core_"
																	     "sched"
																	     ": "
																	     "{grou"
																	     "p: "
																	     "a}") "}");
	assert_string_equal(world.outcome.warnings.items[0],
			    "s_system gets no cookie: they are off for the class system");
	assert_string_equal(orders_of("plain"), "-");
	assert_string_equal(orders_of("own"), "s_own expeller required");
	assert_string_equal(orders_of("tenant"), "a expeller");
	assert_string_equal(orders_of("batch"), "a required");
	assert_string_equal(orders_of("none"), "- zero");
	assert_contains(orders_of("alone"), "task:");

	set_classes((struct class_settings){ REACH_ALL }, (struct class_settings){ .idle = TOGGLE_ON });
	set_classes((struct class_settings){ .expeller = TOGGLE_OFF }, (struct class_settings){ REACH_OFF });
	change_leader();
	assert_string_equal(orders_of("plain"), "s_plain required");
	assert_string_equal(orders_of("none"), "- zero");
	assert_string_equal(orders_of("batch"), "- idle");
	assert_string_equal(orders_of("system"), "-");
}

static void lack_cookies(struct node_description *machine)
{
	machine->core_sched = COOKIES_UNSUPPORTED;
}

static void need_no_cookies(struct node_description *machine)
{
	machine->core_sched = COOKIES_NOT_NEEDED;
}

static void a_required_cookie_keeps_a_task_off_nodes_that_cannot_give_one(void **state)
{
	add_node("n1", "");
	redescribe_node("n1", lack_cookies);
	deploy("must: {" OURS("core_sched: {}") "}, may: {" OURS("core_sched: {required: false}") "}");
	assert_waits("must", 1, "needs a cookie, and the kernel has no core scheduling");
	SCOPED(task_view, view);
	view_task(&world.state, task_in("may", 1), &view);
	assert_string_equal(view.message, "unprotected: " NO_COOKIE_SUPPORT);
	redescribe_node("n1", need_no_cookies);
	assert_layout("must", "1");
}

static void a_change_of_group_restarts_nothing_and_is_waited_for(void **state)
{
	add_node("n1", "");
	deploy("a: {" OURS("core_sched: {group: old}") "}");
	deploy("a: {" OURS("qos: best-effort, core_sched: {group: new}") "}");
	const struct task *task = &task_in("a", 1)->task;
	assert_int_equal(records_of("a"), 1);
	assert_int_equal(task->version, 2);
	for (int has_it = 0; has_it < 2; has_it++) {
		struct task_status status = { task->id, TASK_RUNNING,
					      .cookie = &(struct cookie_status){ { has_it ? "new" : "old" }, 7 } };
		run(OP_NODE_REPORT, &(struct node_report){ task->node, .statuses = { &status, 1 } });
		SCOPED(progress, progress);
		progress = service_progress(&world.state, task->service, 0);
		assert_int_equal(progress.phase, has_it ? PROGRESS_DONE : PROGRESS_WAITING);
	}
	deploy("a: {command: other, " OURS("core_sched: {group: third}") "}");
	assert_int_equal(records_of("a"), 2);
}

static void a_task_that_comes_to_require_a_cookie_moves_to_where_it_can_have_one(void **state)
{
	add_node("n1", "");
	redescribe_node("n1", lack_cookies);
	deploy("a: {}");
	add_node("n2", "");
	deploy("a: {" OURS("core_sched: {}") "}");
	assert_layout("a", "0 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(orders_follow_policy_class_and_settings),
		WORLD_TEST(a_required_cookie_keeps_a_task_off_nodes_that_cannot_give_one),
		WORLD_TEST(a_change_of_group_restarts_nothing_and_is_waited_for),
		WORLD_TEST(a_task_that_comes_to_require_a_cookie_moves_to_where_it_can_have_one),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

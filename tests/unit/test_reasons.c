/* The managers act on the code that goes with a task's message, whatever its words are. */
#include "manager/metrics/waits.h"
#include "manager/orchestrator/orchestrator.h"
#include "manager/scheduler/scheduler.h"
#include "manager/views/progress.h"
#include "proto/base/text.h"
#include "tests/unit/world.h"

#define TOO_WIDE "x-paddock: {cpus: {exclusive: 9}, numa: single}"
#define USUAL_WORDS "no node could ever fit it: as usual"

/* Replaces the scheduler's note on a task or a service. The scheduler does not run again. */
static void reword(uint64_t id, const char *message, enum task_reason reason)
{
	struct task_note note = { .id = id, .message = (char *)message, .reason = (int)reason };
	assert_int_equal(run(OP_PLAN, &(struct plan){ .notes = { &note, 1 } }), 0);
}

static int phase_of_a(const char *expected_words)
{
	SCOPED(progress, progress);
	progress = service_progress(&world.state, service_named("a")->service.id, 0);
	assert_contains(progress.message, expected_words);
	return progress.phase;
}

static uint64_t tasks_waiting_for(enum wait_reason reason)
{
	struct waits waits = { 0 };
	uint64_t counts[WAIT_REASONS];
	waits_start_over(&waits, &world.state);
	waits_count(&waits, &world.state, world.now_ms, counts);
	waits_start_over(&waits, &(struct state){ 0 });
	return counts[reason];
}

static void a_wait_and_the_metrics_follow_the_code(void **state)
{
	add_node("m", "");
	deploy("a: {" TOO_WIDE "}");
	uint64_t id = service_named("a")->service.id;
	assert_int_equal(task_reason(&world.state, task_in("a", 1)), REASON_NEVER_FITS);
	reword(id, "other words", REASON_NEVER_FITS);
	assert_int_equal(phase_of_a("other words"), PROGRESS_FAILED);
	assert_int_equal(tasks_waiting_for(WAIT_NEVER_FITS), 1);
	reword(id, USUAL_WORDS, REASON_NONE);
	assert_int_equal(phase_of_a(USUAL_WORDS), PROGRESS_WAITING);
	assert_int_equal(tasks_waiting_for(WAIT_NO_NODE_FITS), 1);
}

static void a_task_with_a_message_of_its_own_has_its_own_code(void **state)
{
	add_node("m", "");
	deploy("a: {deploy: {mode: global}, " TOO_WIDE "}");
	const struct task_info *task = service_named("a")->tasks;
	assert_int_equal(task->task.reason, REASON_NEVER_FITS);
	reword(task->task.id, "other words", REASON_NEVER_FITS);
	assert_int_equal(tasks_waiting_for(WAIT_NEVER_FITS), 1);
	reword(task->task.id, USUAL_WORDS, REASON_NONE);
	assert_int_equal(tasks_waiting_for(WAIT_NO_NODE_FITS), 1);
}

static size_t verdicts_on_a(void)
{
	SCOPED(plan, plan);
	orchestrate(&world.state, service_named("a"), world.now_ms, &plan);
	return plan.verdicts.count;
}

static void an_update_fails_before_its_deadline_by_the_code(void **state)
{
	add_node("m", "");
	deploy("a: {}");
	deploy("a: {deploy: {update_config: {order: start-first}, placement: {constraints: [node.labels.x==y]}}}");
	reword(service_named("a")->service.id, USUAL_WORDS, REASON_NONE);
	assert_int_equal(verdicts_on_a(), 0);
	reword(service_named("a")->service.id, "other words", REASON_NEVER_FITS);
	assert_int_equal(verdicts_on_a(), 1);
}

static void a_slot_counts_as_stopped_first_by_the_code(void **state)
{
	add_node("m", "");
	deploy("a: {ports: ['80:80']}");
	struct task *old = &service_named("a")->tasks->task;
	deploy("a: {command: [v2], ports: ['80:80'], deploy: {update_config: {order: start-first}}}");
	assert_string_equal(old->message, "stopped first, as its successor was blocked: host port 80/tcp is in use");
	phase_of_a("1 went stop-first, blocked by the old task: host port 80/tcp is in use");
	old->reason = REASON_NONE;
	SCOPED(progress, progress);
	progress = service_progress(&world.state, service_named("a")->service.id, 0);
	assert_string_equal(progress.message, "1 of 1 running");
	old->reason = REASON_STOPPED_FIRST;
	text_replace(&old->message, "other words");
	phase_of_a("1 went stop-first, blocked by the old task: other words");
}

static size_t notes_due(void)
{
	SCOPED(plan, plan);
	AUTO(sweep_clear) struct sweep sweep = { 0 };
	schedule(&world.state, &sweep, world.now_ms, &plan);
	return plan.notes.count;
}

/* This is the state that a rise of the cluster's version leaves: the right words, and no codes. */
static void a_note_is_sent_when_only_the_code_differs(void **state)
{
	add_node("m", "");
	deploy("a: {" TOO_WIDE "}, b: {deploy: {mode: global}, " TOO_WIDE "}");
	assert_int_equal(notes_due(), 0);
	service_named("a")->service.waiting_reason = REASON_NONE;
	assert_int_equal(notes_due(), 1);
	service_named("b")->tasks->task.reason = REASON_NONE;
	assert_int_equal(notes_due(), 2);
}

static void a_cluster_of_version_1_needs_no_codes(void **state)
{
	world.state.cluster.version = CLUSTER_1_0;
	add_node("m", "");
	deploy("a: {" TOO_WIDE "}");
	service_named("a")->service.waiting_reason = REASON_NONE;
	assert_int_equal(notes_due(), 0);
	assert_int_equal(phase_of_a("no node could ever fit it"), PROGRESS_FAILED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(a_wait_and_the_metrics_follow_the_code),
		WORLD_TEST(a_task_with_a_message_of_its_own_has_its_own_code),
		WORLD_TEST(an_update_fails_before_its_deadline_by_the_code),
		WORLD_TEST(a_slot_counts_as_stopped_first_by_the_code),
		WORLD_TEST(a_note_is_sent_when_only_the_code_differs),
		WORLD_TEST(a_cluster_of_version_1_needs_no_codes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

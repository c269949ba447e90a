/* The cookie operations against a fake kernel, which reuses numbers and pids as the real one does, and at the worst
 * moment. */
#include "agent/isolate/cookies.h"
#include "proto/base/id.h"
#include "tests/check.h"

/* Member N has the anchor 10 * (N + 1) and the two threads after it. */
enum { TIDS = 100, MEMBERS = 6, MAIN = 1, COURIER = 2, HOST = 99 };
#define ANCHOR(member) (10 * ((member) + 1))

static struct {
	struct {
		uint64_t born; /* 0 if it is not alive */
		uint64_t cookie;
	} threads[TIDS];
	pid_t current;
	uint64_t clock;
	int refusal;
	void (*before_take)(pid_t tid), (*before_give)(pid_t tid), (*before_call)(void);
} kernel;
static struct cookies cookies;
static struct effective_qos qos[MEMBERS];
static cookie_member_array members;

static void spawn(pid_t tid, uint64_t cookie)
{
	kernel.threads[tid].born = ++kernel.clock;
	kernel.threads[tid].cookie = cookie;
}

static void end(pid_t tid)
{
	kernel.threads[tid].born = kernel.threads[tid].cookie = 0;
}

static uint64_t cookie_of(pid_t tid)
{
	return kernel.threads[tid].cookie;
}

static uint64_t lowest_unused(void)
{
	for (uint64_t cookie = 1;; cookie++) {
		bool is_used = false;
		for (pid_t tid = 0; tid < TIDS; tid++)
			is_used |= cookie_of(tid) == cookie;
		if (!is_used)
			return cookie;
	}
}

static int enter(pid_t tid, void (**hook)(pid_t))
{
	if (kernel.before_call)
		kernel.before_call();
	if (hook && *hook)
		TAKE (*hook)(tid);
	return tid != 0 && kernel.threads[tid].born == 0 ? -ESRCH : 0;
}

static int fake_get(pid_t tid, uint64_t *ret)
{
	int r = enter(tid, NULL);
	if (r == 0)
		*ret = cookie_of(tid ?: kernel.current);
	return r;
}

static int fake_create(void)
{
	if (kernel.refusal == 0)
		kernel.threads[kernel.current].cookie = lowest_unused();
	return kernel.refusal;
}

static int fake_take_from(pid_t tid)
{
	int r = enter(tid, &kernel.before_take);
	if (r == 0)
		kernel.threads[kernel.current].cookie = cookie_of(tid);
	return r;
}

static int fake_give_to(pid_t tid)
{
	int r = enter(tid, &kernel.before_give);
	if (r == 0)
		kernel.threads[tid].cookie = cookie_of(kernel.current);
	return r;
}

static bool fake_is_alive(struct thread thread)
{
	return kernel.threads[thread.tid].born == thread.process.start_time;
}

static int fake_run_apart(void (*work)(void *), void *data)
{
	spawn(kernel.current = COURIER, cookie_of(MAIN));
	work(data);
	end(COURIER);
	kernel.current = MAIN;
	return 0;
}

static const struct cookie_kernel fake = { .get = fake_get,
					   .create = fake_create,
					   .take_from = fake_take_from,
					   .give_to = fake_give_to,
					   .is_alive = fake_is_alive,
					   .run_in_thread = fake_run_apart };

static int reset(void **unused)
{
	ARRAY_EACH(member, &members)
		array_clear(&member->threads);
	array_clear(&members);
	memset(&kernel, 0, sizeof(kernel));
	cookies = (struct cookies){ &fake };
	spawn(kernel.current = MAIN, 0);
	return 0;
}

static struct thread thread_now(pid_t tid)
{
	return (struct thread){ { tid, kernel.threads[tid].born }, tid };
}

static void be_born(void *unused)
{
	size_t number = members.count;
	for (pid_t tid = ANCHOR(number); tid < (pid_t)ANCHOR(number) + 3; tid++)
		spawn(tid, cookie_of(kernel.current));
}

static uint64_t start(const char *group, bool expeller)
{
	size_t number = members.count;
	uint64_t cookie = 0;
	qos[number] = (struct effective_qos){ { (char *)group, expeller } };
	if (group)
		assert_int_equal(cookies_run_in_group(&cookies, &members, &qos[number].group, be_born, NULL, &cookie),
				 0);
	else
		be_born(NULL);
	struct cookie_member *member = ARRAY_ADD(&members);
	*member = (struct cookie_member){ &qos[number], thread_now(ANCHOR(number)) };
	for (pid_t i = 1; i < 3; i++)
		ARRAY_PUSH(&member->threads, thread_now(member->anchor.tid + i));
	assert_int_equal(cookie_of(member->anchor.tid + 1), cookie);
	return cookie;
}

static void reconcile(void)
{
	for (int passes = 0; cookies_reconcile(&cookies, &members); passes++)
		assert_true(passes < 3);
	assert_int_equal(cookie_of(MAIN), 0);
}

static void assert_member_has(size_t member, uint64_t cookie)
{
	for (pid_t i = 0; i < 3; i++)
		assert_int_equal(cookie_of(ANCHOR(member) + i), cookie);
}

static void set_member(size_t member, uint64_t cookie)
{
	for (pid_t i = 0; i < 3; i++)
		kernel.threads[ANCHOR(member) + i].cookie = cookie;
}

static void end_member(pid_t anchor)
{
	for (pid_t i = 0; i < 3; i++)
		end(anchor + i);
}

static void a_group_shares_one_cookie_and_its_expellers_another(void **state)
{
	uint64_t a = start("a", false), b = start("b", false), expellers = start("a", true);
	assert_true(a != 0 && b != 0 && expellers != 0 && a != b && a != expellers && b != expellers);
	assert_int_equal(start("a", false), a);
	assert_false(cookies_reconcile(&cookies, &members));
	assert_int_equal(cookie_of(MAIN), 0);
}

static void a_member_that_dies_between_check_and_copy_is_passed_over(void **state)
{
	uint64_t a = start("a", false);
	start("a", false);
	kernel.before_take = end_member;
	assert_int_equal(start("a", false), a);
	assert_int_equal(cookies.operations[OPERATION_COPY][OUTCOME_GONE], 1);
}

static void reuse_pid_in_group_b(pid_t anchor)
{
	end_member(anchor);
	spawn(anchor, cookie_of(ANCHOR(1)));
}

static void a_reused_pid_lends_no_cookie(void **state)
{
	start("a", false);
	uint64_t b = start("b", false);
	kernel.before_take = reuse_pid_in_group_b;
	assert_int_not_equal(start("a", false), b);
}

/* The number is the same as was read, and the pid answers; only the start time tells. */
static void reuse_pid_and_number(pid_t anchor)
{
	uint64_t number = cookie_of(anchor);
	end_member(anchor);
	assert_int_equal(lowest_unused(), number);
	spawn(anchor, number);
}

static void a_reused_pid_with_a_reused_number_lends_no_cookie(void **state)
{
	start("a", false);
	kernel.before_take = reuse_pid_and_number;
	uint64_t again = start("a", false);
	assert_int_not_equal(again, cookie_of(ANCHOR(0)));
}

static void a_dead_groups_number_is_not_taken_for_its_own(void **state)
{
	uint64_t old = start("a", false);
	end_member(ANCHOR(0));
	assert_int_equal(start("b", false), old);
	assert_int_not_equal(start("a", false), old);
}

static void hand_tid_to_the_host(pid_t tid)
{
	spawn(tid, 0);
}

static void a_stranger_that_takes_over_a_tid_does_not_keep_the_cookie(void **state)
{
	start("a", false);
	kernel.threads[ANCHOR(0) + 1].cookie = 0;
	kernel.before_give = hand_tid_to_the_host;
	reconcile();
	assert_int_equal(cookie_of(ANCHOR(0) + 1), 0);
	assert_int_equal(members.items[0].error, 0);
}

static void threads_with_another_cookie_are_repaired_and_one_that_exits_is_no_error(void **state)
{
	uint64_t a = start("a", false), b = start("b", false);
	kernel.threads[ANCHOR(0) + 1].cookie = kernel.threads[ANCHOR(0) + 2].cookie = b;
	kernel.before_give = end;
	reconcile();
	assert_int_equal(cookie_of(ANCHOR(0) + 2), a);
	assert_member_has(1, b);
	assert_int_equal(members.items[0].error, 0);
	assert_int_equal(cookies.repairs, 1);
}

static void a_group_with_two_cookies_converges_on_the_commoner(void **state)
{
	uint64_t a = start("a", false);
	start("a", false);
	start("a", false);
	set_member(0, lowest_unused());
	reconcile();
	assert_member_has(0, a);
}

static void two_groups_with_one_cookie_are_parted(void **state)
{
	uint64_t a = start("a", false);
	start("b", false);
	set_member(1, a);
	assert_int_not_equal(start("b", false), a);
	reconcile();
	assert_int_not_equal(cookie_of(ANCHOR(0)), cookie_of(ANCHOR(1)));
	assert_member_has(1, cookie_of(ANCHOR(2)));
}

static void move(size_t member, const char *group)
{
	qos[member].group.name = (char *)group;
	members.items[member].is_changing_group = true;
	reconcile();
}

static void a_task_that_moves_leaves_its_old_group_its_cookie(void **state)
{
	uint64_t a = start("a", false);
	start("a", false);
	move(0, "new");
	assert_member_has(1, a);
	assert_true(cookie_of(ANCHOR(0)) != a && cookie_of(ANCHOR(0)) != 0);
	move(0, "a");
	assert_member_has(0, a);
	move(0, NULL);
	assert_member_has(0, 0);
	assert_int_equal(cookies.repairs, 0);
}

static void a_cookie_of_a_tasks_own_is_cleared_only_under_the_policy_none(void **state)
{
	start(NULL, false);
	kernel.threads[ANCHOR(0) + 1].cookie = 5;
	reconcile();
	assert_int_equal(cookie_of(ANCHOR(0) + 1), 5);
	qos[0].stays_at_zero = true;
	reconcile();
	assert_member_has(0, 0);
}

static void nothing_is_started_if_no_cookie_can_be_made(void **state)
{
	uint64_t cookie;
	kernel.refusal = -ENOMEM;
	assert_int_equal(
		cookies_run_in_group(&cookies, &members, &(struct cookie_group){ "a" }, be_born, NULL, &cookie),
		-ENOMEM);
	assert_int_equal(kernel.threads[ANCHOR(0)].born, 0);
}

static void an_inherited_cookie_is_given_up(void **state)
{
	spawn(kernel.current = HOST, 9);
	assert_int_equal(cookies_probe(&fake, true), COOKIES_SUPPORTED);
	assert_int_equal(cookie_of(HOST), 0);
}

static uint64_t seed;

/* A thread ends, and its tid goes to a stranger with some living thread's cookie. */
static void meddle(void)
{
	pid_t victim = (pid_t)(ANCHOR(id_next(&seed) % MEMBERS) + id_next(&seed) % 3);
	if (id_next(&seed) % 40 == 0 && kernel.threads[victim].born != 0)
		spawn(victim, cookie_of((pid_t)ANCHOR(id_next(&seed) % MEMBERS)));
}

static void whatever_happens_no_two_groups_end_with_one_cookie(void **state)
{
	static const char *const groups[] = { "a", "b", "c" };
	unsigned compared = 0;
	for (uint64_t run = 1; run <= 500; run++) {
		reset(NULL);
		seed = run;
		kernel.before_call = meddle;
		while (members.count < MEMBERS)
			start(groups[id_next(&seed) % 3], false);
		set_member(id_next(&seed) % MEMBERS, cookie_of(ANCHOR(0)));
		cookies_reconcile(&cookies, &members);
		kernel.before_call = NULL;
		/* As the agent does when it learns that a shim has ended. */
		for (size_t i = members.count; i-- > 0;) {
			if (!fake_is_alive(members.items[i].anchor)) {
				array_clear(&members.items[i].threads);
				ARRAY_REMOVE(&members, &members.items[i]);
			}
		}
		reconcile();
		ARRAY_EACH(a, &members)
			ARRAY_EACH(thread, &a->threads)
				ARRAY_EACH(b, &members) {
					bool share_group = cookie_groups_equal(&a->qos->group, &b->qos->group);
					compared += fake_is_alive(*thread);
					assert_true(
						!fake_is_alive(*thread) ||
						(cookie_of(thread->tid) != 0 &&
						 share_group == (cookie_of(thread->tid) == cookie_of(b->anchor.tid))));
				}
	}
	assert_true(compared > 10000);
}

#define COOKIE_TEST(test) cmocka_unit_test_setup_teardown(test, reset, reset)

int main(void)
{
	const struct CMUnitTest tests[] = {
		COOKIE_TEST(a_group_shares_one_cookie_and_its_expellers_another),
		COOKIE_TEST(a_member_that_dies_between_check_and_copy_is_passed_over),
		COOKIE_TEST(a_reused_pid_lends_no_cookie),
		COOKIE_TEST(a_reused_pid_with_a_reused_number_lends_no_cookie),
		COOKIE_TEST(a_dead_groups_number_is_not_taken_for_its_own),
		COOKIE_TEST(a_stranger_that_takes_over_a_tid_does_not_keep_the_cookie),
		COOKIE_TEST(threads_with_another_cookie_are_repaired_and_one_that_exits_is_no_error),
		COOKIE_TEST(a_group_with_two_cookies_converges_on_the_commoner),
		COOKIE_TEST(two_groups_with_one_cookie_are_parted),
		COOKIE_TEST(a_task_that_moves_leaves_its_old_group_its_cookie),
		COOKIE_TEST(a_cookie_of_a_tasks_own_is_cleared_only_under_the_policy_none),
		COOKIE_TEST(nothing_is_started_if_no_cookie_can_be_made),
		COOKIE_TEST(an_inherited_cookie_is_given_up),
		COOKIE_TEST(whatever_happens_no_two_groups_end_with_one_cookie),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Which commands share an entry. A sole manager runs on a model of a disk, and the test is its clock. */
#include "proto/base/log.h"
#include "store/replica/replica.h"
#include "tests/check.h"
#include "tests/sim/model_disk.h"

enum { TIMEOUT_MS = 1000 };

static struct leader {
	struct model_disk disk;
	struct replica *replica;
	uint64_t now_ms, wake_ms;
	unsigned answered;
} leader;

static uint64_t host_now_ms(void *data)
{
	return leader.now_ms;
}

static bool host_plan(void *data, struct plan *plan)
{
	return true;
}

static void host_wake(void *data, uint64_t ms)
{
	leader.wake_ms = leader.now_ms + ms;
}

static void on_done(void *data, const struct outcome *outcome)
{
	leader.answered++;
}

static void submit(unsigned count)
{
	for (; count > 0; count--)
		replica_submit(leader.replica, 0, OP_MANAGER_REMOVE, &(struct name_request){ "nobody" }, TIMEOUT_MS,
			       on_done, NULL);
	replica_step(leader.replica);
}

/* Stores the entry that is in flight, and returns how many callers it had. */
static unsigned commit(void)
{
	assert_non_null(leader.disk.pending);
	leader.answered = 0;
	model_disk_finish(&leader.disk);
	replica_step(leader.replica);
	return leader.answered;
}

static int start(void **state)
{
	leader = (struct leader){ .now_ms = 1 };
	model_disk_init(&leader.disk);
	struct cluster_init init = { { .id = 1, .version = CLUSTER_VERSION, .epoch = 1 },
				     { .id = 1, .name = "m1", .address = "here", .version = CLUSTER_VERSION } };
	struct consensus_options options = { 1, "here", &leader.disk.disk };
	struct replica_host host = {
		.now_ms = host_now_ms, .wall_ms = host_now_ms, .plan = host_plan, .wake = host_wake
	};
	assert_works(replica_bootstrap(&leader.disk.disk, &init, 0, &err));
	assert_works(replica_start(&options, &host, &leader.replica, &err));
	while (leader.disk.pending)
		commit();
	return 0;
}

static int stop(void **state)
{
	replica_free(leader.replica);
	model_disk_clear(&leader.disk);
	return 0;
}

/* Leaves it waiting for four callers, with two commands queued. */
static void answer_four_of_six(void)
{
	submit(4);
	submit(2);
	assert_int_equal(commit(), 4);
	assert_null(leader.disk.pending);
}

static void callers_that_come_back_share_the_next_entry(void **state)
{
	answer_four_of_six();
	submit(3);
	assert_null(leader.disk.pending);
	submit(1);
	assert_int_equal(commit(), 6);
}

static void callers_that_stay_away_delay_it_only_until_the_host_is_woken(void **state)
{
	answer_four_of_six();
	assert_in_range(leader.wake_ms, leader.now_ms + 1, leader.now_ms + 3);
	leader.now_ms = leader.wake_ms;
	replica_step(leader.replica);
	assert_int_equal(commit(), 2);
}

static void a_read_ends_the_wait(void **state)
{
	answer_four_of_six();
	replica_catch_up(leader.replica, TIMEOUT_MS, on_done, NULL);
	replica_step(leader.replica);
	assert_int_equal(commit(), 3);
}

static void a_few_callers_are_not_waited_for(void **state)
{
	submit(3);
	submit(1);
	assert_int_equal(commit(), 3);
	assert_int_equal(commit(), 1);
}

static void a_command_that_times_out_in_the_queue_is_not_proposed(void **state)
{
	submit(1);
	submit(1);
	leader.now_ms += TIMEOUT_MS;
	replica_tick(leader.replica);
	assert_int_equal(commit(), 2);
	assert_null(leader.disk.pending);
}

int main(void)
{
	log_silence();
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(callers_that_come_back_share_the_next_entry, start, stop),
		cmocka_unit_test_setup_teardown(callers_that_stay_away_delay_it_only_until_the_host_is_woken, start,
						stop),
		cmocka_unit_test_setup_teardown(a_read_ends_the_wait, start, stop),
		cmocka_unit_test_setup_teardown(a_few_callers_are_not_waited_for, start, stop),
		cmocka_unit_test_setup_teardown(a_command_that_times_out_in_the_queue_is_not_proposed, start, stop),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Cron expressions, and their times in zones whose clocks change. */
#include "proto/base/clock.h"
#include "proto/model/schedule.h"
#include "tests/check.h"

/* `times` are in UTC, without their seconds: the first is the start, and each other is the next after the last. */
static void assert_times(const char *cron, const char *zone, const char *times)
{
	AUTO(string_array_clear) string_array expected = { 0 };
	text_split(times, " ", &expected);
	AUTO_FREE char *start = xasprintf("%s:00Z", expected.items[0]);
	uint64_t time_ms;
	assert_true(time_parse(start, &time_ms));
	for (size_t i = 1; i < expected.count; i++) {
		assert_works(schedule_next(&(struct schedule){ (char *)cron, (char *)zone }, time_ms, &time_ms, &err));
		AUTO_FREE char *whole = xasprintf("%s:00.000Z", expected.items[i]);
		assert_string_equal(time_text(time_ms).text, whole);
	}
}

static void fields_have_lists_ranges_steps_and_names(void **state)
{
	assert_times("*/20 9-10 * * *", NULL, "2026-01-01T10:20 2026-01-01T10:40 2026-01-02T09:00");
	assert_times("5,50/5 0 * * *", NULL, "2026-01-01T00:00 2026-01-01T00:05 2026-01-01T00:50 2026-01-01T00:55");
	assert_times("0 0 * Feb FRI-sun", NULL, "2026-01-01T00:00 2026-02-01T00:00 2026-02-06T00:00 2026-02-07T00:00");
	assert_times("0 0 * * 7", NULL, "2026-01-01T00:00 2026-01-04T00:00");
	assert_times("0 0 29 2 *", NULL, "2096-03-01T00:00 2104-02-29T00:00");
	assert_times("@monthly", "Asia/Kolkata", "2026-01-01T00:00 2026-01-31T18:30");
	assert_times("@every 90m", NULL, "2026-01-01T00:10 2026-01-01T01:30 2026-01-01T03:00");
}

static void a_day_matches_either_field_unless_one_has_a_star(void **state)
{
	assert_times("0 0 13 * 5", NULL, "2026-01-08T00:00 2026-01-09T00:00 2026-01-13T00:00 2026-01-16T00:00");
	assert_times("0 0 */2 * 5", NULL, "2026-01-01T00:00 2026-01-09T00:00 2026-01-23T00:00");
}

/* In 2026 Berlin's clocks go from 2:00 to 3:00 at 01:00Z on 29 March, and back at 01:00Z on 25 October. */
static void a_fixed_time_is_due_once_on_the_days_that_the_clocks_change(void **state)
{
	assert_times("30 2 * * *", "Europe/Berlin",
		     "2026-03-28T00:00 2026-03-28T01:30 2026-03-29T01:00 2026-03-30T00:30");
	assert_times("0,30 2,3 * * *", "Europe/Berlin", "2026-03-29T00:00 2026-03-29T01:00 2026-03-29T01:30");
	assert_times("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00 2026-10-25T00:30 2026-10-26T01:30");
	assert_times("30 2 * * *", "Europe/Berlin", "2026-10-25T01:10 2026-10-26T01:30");
	assert_times("30 2 * * *", "America/New_York", "2026-03-07T12:00 2026-03-08T07:00 2026-03-09T06:30");
	assert_times("15 2 * * *", "Australia/Lord_Howe", "2026-10-03T00:00 2026-10-03T15:30 2026-10-04T15:15");
}

static void a_star_follows_the_clock_through_a_change(void **state)
{
	assert_times("30 * * * *", "Europe/Berlin", "2026-03-29T00:00 2026-03-29T00:30 2026-03-29T01:30");
	assert_times("*/30 2 * * *", "Europe/Berlin", "2026-03-29T00:00 2026-03-30T00:00");
	assert_times("*/30 * * * *", "Europe/Berlin",
		     "2026-10-24T23:45 2026-10-25T00:00 2026-10-25T00:30 2026-10-25T01:00 2026-10-25T01:30 "
		     "2026-10-25T02:00");
}

static void bad_expressions_and_zones_are_refused(void **state)
{
	static const char *const crons[] = { "",           "* * * *",    "* * * * * *", "60 * * * *",    "* 24 * * *",
					     "* * 0 * *",  "* * * 13 *", "* * * * 8",   "5-1 * * * *",   "*/0 * * * *",
					     "1, * * * *", "-1 * * * *", "*-5 * * * *", "1/2/3 * * * *", "* * * * mo",
					     "0 0 31 4 *", "@reboot",    "@every 10ms", "@every" };
	static const char *const zones[] = { "Mars/Olympus",   "Europe", "localtime",
					     "/etc/localtime", "UTC+2",  "Etc/../UTC" };
	uint64_t unused;
	for (size_t i = 0; i < COUNT_OF(crons); i++)
		assert_refused(schedule_next(&(struct schedule){ (char *)crons[i] }, 0, &unused, &err),
			       strstr(crons[i], "31") ? "never due" : "expected");
	for (size_t i = 0; i < COUNT_OF(zones); i++)
		assert_refused(schedule_next(&(struct schedule){ "@daily", (char *)zones[i] }, 0, &unused, &err),
			       "expected a time zone");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_have_lists_ranges_steps_and_names),
		cmocka_unit_test(a_day_matches_either_field_unless_one_has_a_star),
		cmocka_unit_test(a_fixed_time_is_due_once_on_the_days_that_the_clocks_change),
		cmocka_unit_test(a_star_follows_the_clock_through_a_change),
		cmocka_unit_test(bad_expressions_and_zones_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The text format, with label values that no name of ours can hold. */
#include "proto/http/metrics.h"
#include "tests/check.h"

static void label_values_stay_within_their_quotes(void **unused)
{
	struct metrics metrics = { .name = "m" };
	metrics_sample(&metrics, 1, (const char *[]){ "a", "\"} 2\nx{y=\"\\", "b", "é %s\t", "c", NULL, NULL });
	assert_string_equal(buffer_text(&metrics.text), "m{a=\"\\\"} 2\\nx{y=\\\"\\\\\",b=\"é %s\t\",c=\"\"} 1\n");
	buffer_clear(&metrics.text);
}

static void buckets_add_up_and_hold_their_bound(void **unused)
{
	struct histogram histogram = { 0 };
	static const double durations_s[] = { 0, 0.5, 0.75, 4000 };
	for (size_t i = 0; i < COUNT_OF(durations_s); i++)
		histogram_add(&histogram, durations_s[i]);
	struct metrics metrics = { 0 };
	metrics_histogram(&metrics, "h", "Help.", &histogram);
	const char *text = buffer_text(&metrics.text);
	assert_non_null(strstr(text, "# TYPE h histogram\nh_bucket{le=\"0.0001\"} 1\n"));
	assert_non_null(strstr(text, "{le=\"0.25\"} 1\nh_bucket{le=\"0.5\"} 2\nh_bucket{le=\"1\"} 3\n"));
	assert_non_null(strstr(text, "{le=\"3600\"} 3\nh_bucket{le=\"+Inf\"} 4\nh_sum 4001.25\nh_count 4\n"));
	buffer_clear(&metrics.text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(label_values_stay_within_their_quotes),
		cmocka_unit_test(buckets_add_up_and_hold_their_bound),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* tests/data/placement-cases.jsonl holds scenarios with the answers of the real kube-scheduler 1.34.3. */
#include "tests/check.h"
#include "tools/fleet/json_lines.h"
#include "tools/fleet/simulate.h"

struct counts {
	unsigned cases, scores;
};

static json_int_t weighted_score(const json_t *answer, const char *node)
{
	const char *name;
	json_t *by_node;
	json_int_t sum = 0;
	json_object_foreach(json_object_get(answer, "scores"), name, by_node)
		sum += json_integer_value(json_object_get(by_node, node));
	return sum;
}

static int compare_answer(void *data, json_t *scenario, struct error *err)
{
	struct counts *counts = data;
	json_auto_t *answer = NULL;
	if (simulate_scenario(scenario, &answer, err) < 0)
		return -EINVAL;
	counts->cases++;
	json_t *feasible = json_object_get(answer, "feasible"), *expected;
	if (!json_equal(feasible, json_object_get(scenario, "feasible")))
		return error_set(err, -EINVAL, "the feasible nodes differ");
	const char *name;
	json_object_foreach(json_object_get(scenario, "scores"), name, expected) {
		counts->scores++;
		if (!json_equal(expected, json_object_get(json_object_get(answer, "scores"), name)))
			return error_set(err, -EINVAL, "the scores of %s differ", name);
	}
	assert_int_equal(json_array_size(feasible) + json_object_size(json_object_get(answer, "refused")),
			 json_array_size(json_object_get(scenario, "nodes")));

	/* Soft taints are a fourth score, which the answer does not show. */
	const char *chosen = json_string_value(json_object_get(answer, "chosen"));
	AUTO_FREE char *nodes = json_dumps(json_object_get(scenario, "nodes"), 0);
	assert_int_equal(chosen != NULL, json_array_size(feasible) > 0);
	for (size_t i = 0; !strstr(nodes, "PreferNoSchedule") && i < json_array_size(feasible); i++)
		assert_true(weighted_score(answer, chosen) >=
			    weighted_score(answer, json_string_value(json_array_get(feasible, i))));
	return 0;
}

static void every_feasible_set_and_score_matches(void **state)
{
	struct counts counts = { 0 };
	assert_works(json_lines_read("tests/data/placement-cases.jsonl", compare_answer, &counts, &err));
	assert_int_equal(counts.cases, 600);
	assert_int_equal(counts.scores, 672);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_feasible_set_and_score_matches),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

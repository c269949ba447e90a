/* The linearizability checker, against known histories and against trying every order. */
#include "proto/base/id.h"
#include "tests/check.h"
#include "tests/sim/history.h"

#define WRITE(value, begun, ended)                                                                                     \
	{                                                                                                              \
		true, value, begun, ended                                                                              \
	}
#define READ(value, begun, ended)                                                                                      \
	{                                                                                                              \
		false, value, begun, ended                                                                             \
	}
#define IS_LINEARIZABLE(...)                                                                                           \
	({                                                                                                             \
		struct operation all[] = { __VA_ARGS__ };                                                              \
		history_is_linearizable(&(history){ all, COUNT_OF(all) }, &(struct error){ "" });                      \
	})

static void known_histories_are_told_apart(void **state)
{
	assert_true(IS_LINEARIZABLE(WRITE(1, 2, 9), READ(0, 3, 4), READ(1, 5, 6)));
	assert_true(IS_LINEARIZABLE(WRITE(1, 2, NEVER_ANSWERED), WRITE(2, 3, 4), READ(2, 5, 6), READ(1, 7, 8)));
	assert_false(IS_LINEARIZABLE(WRITE(1, 2, 3), READ(0, 4, 5)));                 /* lost */
	assert_false(IS_LINEARIZABLE(WRITE(1, 2, 3), WRITE(2, 4, 5), READ(1, 6, 7))); /* stale */
	assert_false(
		IS_LINEARIZABLE(WRITE(1, 2, 99), READ(1, 3, 4), WRITE(2, 5, 6), READ(1, 7, 8))); /* applied twice */
	assert_false(IS_LINEARIZABLE(READ(1, 2, 3), WRITE(1, 4, 5)));
}

static bool has_an_order(const history *operations, unsigned placed, uint64_t value)
{
	uint64_t first_end = NEVER_ANSWERED;
	for (size_t i = 0; i < operations->count; i++)
		if (!(placed >> i & 1))
			first_end = MIN(first_end, operations->items[i].ended);
	for (size_t i = 0; i < operations->count; i++) {
		const struct operation *next = &operations->items[i];
		if (!(placed >> i & 1) && next->begun < first_end && (next->writes || next->value == value) &&
		    has_an_order(operations, placed | 1u << i, next->value))
			return true;
	}
	return first_end == NEVER_ANSWERED;
}

static void it_agrees_with_trying_every_order(void **state)
{
	enum { HISTORIES = 20000, WRITES = 3, OPERATIONS = 6 };
	unsigned linearizable = 0;
	for (uint64_t seed = 1, round = 0; round < HISTORIES; round++) {
		struct operation all[OPERATIONS];
		for (uint64_t i = 0; i < OPERATIONS; i++) {
			/* The low bits keep the moments distinct. */
			uint64_t begun = (1 + id_next(&seed) % 12 + (i < WRITES ? 0 : 3)) * 16 + 2 * i;
			all[i] = (struct operation){ .writes = i < WRITES,
						     .value = i < WRITES ? i + 1 : id_next(&seed) % (WRITES + 1),
						     .begun = begun,
						     .ended = begun + id_next(&seed) % 8 * 16 + 1 };
			if (i < WRITES && id_next(&seed) % 5 == 0)
				all[i].ended = NEVER_ANSWERED;
		}
		history operations = { all, OPERATIONS };
		bool expected = has_an_order(&operations, 0, 0);
		assert_int_equal(history_is_linearizable(&operations, &(struct error){ "" }), expected);
		linearizable += expected;
	}
	assert_in_range(linearizable, HISTORIES / 20, HISTORIES - HISTORIES / 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_histories_are_told_apart),
		cmocka_unit_test(it_agrees_with_trying_every_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

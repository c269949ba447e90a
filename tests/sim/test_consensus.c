/* SIM_SEEDS=FIRST-LAST runs other seeds than the usual ones. */
#include <stdio.h>

#include "proto/base/log.h"
#include "proto/base/units.h"
#include "store/raft/consensus.h"
#include "tests/check.h"
#include "tests/sim/simulation.h"

static void invariants_hold_through_faults(void **state)
{
	char *end;
	uint64_t first = strtoull(text_or(getenv("SIM_SEEDS"), "1-60"), &end, 10),
		 last = *end ? strtoull(end + 1, NULL, 10) : first;
	struct simulation_report sum = { 0 };
	for (uint64_t seed = first; seed <= last; seed++) {
		struct simulation_report report = simulate(seed, 0);
		if (*report.broken.message)
			fail_msg("%s; replay with SIM_SEEDS=%" PRIu64, report.broken.message, seed);
		sum.acknowledged += report.acknowledged;
		sum.terms += report.terms;
		sum.removals += report.removals;
		sum.snapshots += report.snapshots;
		sum.most_voters = MAX(sum.most_voters, report.most_voters);
	}
	print_message("%u writes, %u terms, %u snapshots, %u removals, up to %u voters\n", sum.acknowledged, sum.terms,
		      sum.snapshots, sum.removals, sum.most_voters);
	/* Runs in which nothing happens would pass too. */
	if (last - first >= 50)
		assert_true(sum.acknowledged > 1000 && sum.terms > 200 && sum.snapshots > 200 && sum.removals > 5 &&
			    sum.most_voters >= 5);
}

static void an_answer_to_a_forgotten_leader_is_dropped(void **state)
{
	assert_string_equal(simulate(999, 0).broken.message, "");
}

static void a_seed_repeats(void **state)
{
	assert_int_equal(simulate(7, 0).digest, simulate(7, 0).digest);
	assert_int_not_equal(simulate(7, 0).digest, simulate(8, 0).digest);
}

static void assert_caught(enum guard guard, const char *symptom)
{
	for (uint64_t seed = 1; seed <= 300; seed++) {
		struct simulation_report report = simulate(seed, guard);
		if (*report.broken.message) {
			assert_contains(report.broken.message, symptom);
			return;
		}
	}
	fail_msg("no seed noticed that the guard was off");
}

static void unverified_acknowledgements_are_caught(void **state)
{
	assert_caught(GUARD_VERIFIED_ACKS, "voters' disks");
}

static void counting_before_the_barrier_is_caught(void **state)
{
	assert_caught(GUARD_BARRIER_FIRST, "earlier term");
}

static void a_sole_voter_keeping_its_term_is_caught(void **state)
{
	assert_caught(GUARD_SOLE_VOTER, "states differ");
}

int main(void)
{
	log_silence();
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(invariants_hold_through_faults),
		cmocka_unit_test(an_answer_to_a_forgotten_leader_is_dropped),
		cmocka_unit_test(a_seed_repeats),
		cmocka_unit_test(unverified_acknowledgements_are_caught),
		cmocka_unit_test(counting_before_the_barrier_is_caught),
		cmocka_unit_test(a_sole_voter_keeping_its_term_is_caught),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

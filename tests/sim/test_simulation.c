/*
 * SIM_SEEDS=FIRST-LAST or SIM_SEEDS=SEED runs only those seeds. With it, SIM_GUARD_OFF=N switches off that guard of
 * docs/raft.md, and SIM_TRACE=1 prints what happens.
 */
#include "proto/base/log.h"
#include "proto/base/units.h"
#include "store/raft/consensus.h"
#include "tests/check.h"
#include "tests/sim/runner.h"

/* A search stops at the first seed that serves, so its bound costs nothing, and is far enough to leave none to luck. */
enum { USUAL_SEEDS = 240, MORE_SEEDS = 60, LAST_SEED_TO_SEARCH = 40000, OFTEN_ENOUGH = 3 };

static const char *program;

static struct simulation_report assert_sound(uint64_t first, uint64_t last, struct simulation_options options)
{
	struct run_result result = run_seeds(first, last, 1, options);
	if (*result.sum.broken.message)
		fail_msg("%s\nReplay it with: SIM_TRACE=1 SIM_GUARD_OFF=%d SIM_SEEDS=%" PRIu64 " %s",
			 result.sum.broken.message, options.guards_off ? __builtin_ctz(options.guards_off) : 0,
			 result.last_seed, program);
	print_message("%" PRIu64 " seeds", last - first + 1);
#define PRINT(name) print_message(", " #name " %" PRIu64, result.sum.name);
	SIM_TALLIES(PRINT)
#undef PRINT
	print_message("\n");
	return result.sum;
}

static void the_chosen_seeds_are_sound(void **state)
{
	char *end;
	uint64_t first = strtoull(text_or(getenv("SIM_SEEDS"), ""), &end, 10);
	uint64_t last = *end == '-' ? strtoull(end + 1, &end, 10) : first;
	unsigned long guard = strtoul(text_or(getenv("SIM_GUARD_OFF"), "0"), NULL, 10);
	if (*end || first == 0 || last < first || guard >= 32)
		fail_msg("expected SIM_SEEDS=FIRST-LAST, counting from 1, and a guard's number in SIM_GUARD_OFF");
	assert_sound(first, last,
		     (struct simulation_options){ guard > 0 ? 1u << guard : 0, getenv("SIM_TRACE") != NULL });
}

/* Only about one seed in 500 holds the version, so that is left to the soak. */
static const char *rare_tally(const struct simulation_report *sum)
{
#define RETURN_IF_RARE(name)                                                                                           \
	if (sum->name < OFTEN_ENOUGH && &sum->name != &sum->versions_held)                                             \
		return #name;
	SIM_TALLIES(RETURN_IF_RARE)
#undef RETURN_IF_RARE
	return NULL;
}

static void invariants_hold_through_faults(void **state)
{
	struct simulation_options usual = { 0 };
	struct simulation_report sum = assert_sound(1, USUAL_SEEDS, usual);
	for (uint64_t done = USUAL_SEEDS; rare_tally(&sum); done += MORE_SEEDS) {
		if (done >= 10 * USUAL_SEEDS)
			fail_msg("%" PRIu64 " seeds have hardly any %s", done, rare_tally(&sum));
		struct simulation_report more = assert_sound(done + 1, done + MORE_SEEDS, usual);
		report_add(&sum, &more);
	}
}

static void a_seed_repeats(void **state)
{
	struct simulation_options usual = { 0 };
	assert_int_equal(simulate(7, usual).digest, simulate(7, usual).digest);
	assert_int_not_equal(simulate(7, usual).digest, simulate(8, usual).digest);
}

/* The search starts at a seed that caught it before. If the run has changed since, a later one will. */
static const struct needed_guard {
	const char *libraft; /* the start of its version */
	enum guard guard;
	uint64_t first_seed;
	unsigned also_off; /* what makes its fault too rare to meet */
} needed_guards[] = {
	{ "0.15", GUARD_VERIFIED_ACKS, 184 },
	{ "0.15", GUARD_BARRIER_FIRST, 228 },
	{ "0.15", GUARD_SOLE_VOTER, 268 },
	{ "0.15", GUARD_PROVEN_COMMIT, 884 },
	{ "0.15", GUARD_ONE_IN_FLIGHT, 4 },
	{ "0.15", GUARD_SKIP_COMPACTED, 352 },
	{ "0.15", GUARD_OWN_ROLLBACK, 976 },
	{ "0.15", GUARD_MISSED_PROMOTION, 64 },
	{ "0.15", GUARD_REFUSAL_TERM, 3960, GUARD_PRE_VOTE_AGAIN },
	/* test_guards.c has the others that either version needs. */
	{ "0.22", GUARD_SOLE_VOTER, 124 },
	{ "0.22", GUARD_SKIP_COMPACTED, 576 },
	{ "0.22", GUARD_MISSED_PROMOTION, 88 },
	{ "0.22", GUARD_CHANGE_FIRST, 1220 },
	{ "0.22", GUARD_NOTED_CHANGE, 292 },
	/* One fault that only 0.15 has and one that only 0.22 has, which shows that a mixed cluster runs both. */
	{ "mixed", GUARD_ONE_IN_FLIGHT, 4 },
	{ "mixed", GUARD_CHANGE_FIRST, 748 },
};

static void assert_caught(const struct needed_guard *needed)
{
	int number = __builtin_ctz(needed->guard);
	struct run_result result = run_seeds(needed->first_seed, LAST_SEED_TO_SEARCH, BARE_SEED_EVERY,
					     (struct simulation_options){ needed->guard | needed->also_off });
	if (!*result.sum.broken.message)
		fail_msg("no seed noticed that guard %d was off", number);
	print_message("without guard %d, seed %" PRIu64 ": %s\n", number, result.last_seed, result.sum.broken.message);
	assert_string_equal(simulate(result.last_seed, (struct simulation_options){ needed->also_off }).broken.message,
			    "");
}

static void a_missing_guard_is_caught(void **state)
{
	unsigned tried = 0;
	for (const struct needed_guard *needed = needed_guards; needed < needed_guards + COUNT_OF(needed_guards);
	     needed++) {
		if (strncmp(consensus_libraft_version(), needed->libraft, strlen(needed->libraft)) == 0) {
			assert_caught(needed);
			tried++;
		}
	}
	assert_true(tried > 0);
}

static void a_broken_version_gate_is_caught(void **state)
{
	for (enum gate_fault fault = GATE_OFF; fault <= GATE_TRUSTS_PEERS; fault++) {
		struct run_result result = run_seeds(1, LAST_SEED_TO_SEARCH, MIXED_SEED_EVERY,
						     (struct simulation_options){ .gate_fault = fault });
		print_message("with gate fault %d, seed %" PRIu64 ": %s\n", fault, result.last_seed,
			      result.sum.broken.message);
		assert_string_not_equal(result.sum.broken.message, "");
		assert_string_equal(simulate(result.last_seed, (struct simulation_options){ 0 }).broken.message, "");
	}
}

int main(int argc, char **argv)
{
	log_silence();
	program = argv[0];
	print_message("libraft: %s\n", consensus_libraft_version());
	const struct CMUnitTest chosen[] = { cmocka_unit_test(the_chosen_seeds_are_sound) };
	const struct CMUnitTest usual[] = {
		cmocka_unit_test(invariants_hold_through_faults),
		cmocka_unit_test(a_seed_repeats),
		cmocka_unit_test(a_broken_version_gate_is_caught),
		cmocka_unit_test(a_missing_guard_is_caught),
	};
	return getenv("SIM_SEEDS") ? cmocka_run_group_tests(chosen, NULL, NULL)
				   : cmocka_run_group_tests(usual, NULL, NULL);
}

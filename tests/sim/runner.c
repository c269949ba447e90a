#include "tests/sim/runner.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of CPU time, which a busy machine does not use up. A seed takes well under a second. */
enum { LONGEST_SEED_S = 60 };

static void run_here(uint64_t first, uint64_t last, uint64_t stride, struct simulation_options options,
		     struct run_result *result)
{
	for (uint64_t seed = first; seed <= last && !*result->sum.broken.message; seed += stride) {
		result->last_seed = seed;
		setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = LONGEST_SEED_S }, NULL);
		struct simulation_report report = simulate(seed, options);
		result->sum.broken = report.broken;
#define ADD(name) result->sum.name += report.name;
		SIM_TALLIES(ADD)
#undef ADD
	}
}

struct run_result run_seeds(uint64_t first, uint64_t last, uint64_t stride, struct simulation_options options)
{
	struct run_result *shared =
		mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert(shared != MAP_FAILED);
	fflush(NULL);
	pid_t child = fork();
	assert(child >= 0);
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (options.guards_off != 0 && !options.traces)
			close(STDERR_FILENO);
		/* cmocka's handlers would carry on with the tests in this process. */
		static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL };
		for (size_t i = 0; i < COUNT_OF(faults); i++)
			signal(faults[i], SIG_DFL);
		run_here(first, last, stride, options, shared);
		exit(0);
	}
	int status;
	waitpid(child, &status, 0);
	struct run_result result = *shared;
	munmap(shared, sizeof(*shared));
	if (status != 0 && !*result.sum.broken.message)
		error_format(&result.sum.broken, "the process crashed, hung or leaked (wait status %#x)", status);
	return result;
}

#include "tests/sim/runner.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of CPU time, which a busy machine does not use up. A seed takes well under a second. */
enum { LONGEST_SEED_S = 60 };
enum { MOST_WORKERS = 64 };

/* In shared memory. Seeds are taken in order, so all that come before a failed one are finished too. */
struct shared_run {
	_Atomic uint64_t next_seed;
	_Atomic bool has_failed;
	struct run_result results[MOST_WORKERS];
};

void report_add(struct simulation_report *sum, const struct simulation_report *more)
{
#define ADD(name) sum->name += more->name;
	SIM_TALLIES(ADD)
#undef ADD
}

static void work(struct shared_run *run, uint64_t last, uint64_t stride, struct simulation_options options,
		 struct run_result *result)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (options.guards_off != 0 && !options.traces)
		close(STDERR_FILENO);
	/* cmocka's handlers would carry on with the tests in this process. */
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL };
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		signal(faults[i], SIG_DFL);
	for (uint64_t seed; !run->has_failed && (seed = atomic_fetch_add(&run->next_seed, stride)) <= last;) {
		result->last_seed = seed;
		setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = LONGEST_SEED_S }, NULL);
		struct simulation_report report = simulate(seed, options);
		result->sum.broken = report.broken;
		report_add(&result->sum, &report);
		if (*report.broken.message)
			run->has_failed = true;
	}
}

static size_t count_workers(struct simulation_options options)
{
	cpu_set_t cpus;
	if (options.traces || sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return 1;
	return MIN((size_t)CPU_COUNT(&cpus), MOST_WORKERS);
}

static void await_workers(struct shared_run *run, const pid_t *workers, size_t count)
{
	for (size_t ended = 0; ended < count; ended++) {
		int status;
		pid_t worker = wait(&status);
		for (size_t i = 0; i < count; i++) {
			if (workers[i] != worker || status == 0 || *run->results[i].sum.broken.message)
				continue;
			error_format(&run->results[i].sum.broken,
				     "the process crashed, hung or leaked (wait status %#x)", status);
			run->has_failed = true;
		}
	}
}

struct run_result run_seeds(uint64_t first, uint64_t last, uint64_t stride, struct simulation_options options)
{
	struct shared_run *run = mmap(NULL, sizeof(*run), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert(run != MAP_FAILED);
	run->next_seed = first;
	pid_t workers[MOST_WORKERS];
	size_t count = count_workers(options);
	fflush(NULL);
	for (size_t i = 0; i < count; i++) {
		workers[i] = fork();
		assert(workers[i] >= 0);
		if (workers[i] == 0) {
			work(run, last, stride, options, &run->results[i]);
			exit(0);
		}
	}
	await_workers(run, workers, count);
	struct run_result all = { .last_seed = last };
	for (const struct run_result *result = run->results; result < run->results + count; result++) {
		report_add(&all.sum, &result->sum);
		if (*result->sum.broken.message && result->last_seed <= all.last_seed) {
			all.sum.broken = result->sum.broken;
			all.last_seed = result->last_seed;
		}
	}
	munmap(run, sizeof(*run));
	return all;
}

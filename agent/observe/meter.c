#include "agent/observe/meter.h"

#include "agent/base/clocks.h"
#include "agent/observe/counters.h"
#include "proto/base/units.h"

/* /proc counts in hundredths of a second, so a shorter span would give little but noise. */
#define LEAST_SPAN_NS NS_PER_SECOND
#define NANO_CPUS_STEP (NANO_PER_CPU / 1000)
enum { MOST_REST_MS = 20000, REST_PER_WORK = 1000 };

struct metered {
	struct usage_reading reading;
	uint64_t read_ns, cpu_ns;
	UT_hash_handle hh;
};

static uint64_t rate_of(uint64_t cpu_ns, uint64_t span_ns)
{
	double cpus = (double)cpu_ns / (double)MAX(span_ns, LEAST_SPAN_NS);
	return (uint64_t)(cpus * (double)NANO_PER_CPU) / NANO_CPUS_STEP * NANO_CPUS_STEP;
}

static void measure(struct meter *meter, const struct local_task *task, process_array *processes)
{
	struct metered *metered = TABLE_FIND_ID(meter->tasks, task->record.id);
	uint64_t now_ns = clock_ns(CLOCK_BOOTTIME); /* the clock that start times in /proc use */
	struct task_counters now;
	if ((metered && now_ns < metered->read_ns + LEAST_SPAN_NS) || !task_counters_read(task, processes, &now))
		return;
	if (!metered) {
		metered = NEW(struct metered);
		*metered = (struct metered){ { task->record.id }, ticks_to_ns(task->shim.shim.start_time) };
		TABLE_ADD_ID(meter->tasks, reading.id, metered);
	}
	/*
	 * The total can fall, when a process ends whose time no other inherits, as a health check's. Count that as 0.
	 */
	metered->reading.usage = (struct resources){ rate_of(now.cpu_ns - MIN(metered->cpu_ns, now.cpu_ns),
							     now_ns - MIN(metered->read_ns, now_ns)),
						     now.memory_bytes };
	metered->read_ns = now_ns;
	metered->cpu_ns = now.cpu_ns;
}

static void measure_all(struct meter *meter, const struct runner *runner, bool only_new)
{
	uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	AUTO_ARRAY process_array processes = { 0 };
	TABLE_EACH(task, runner->tasks)
		if (local_task_is_up(task) && !(only_new && TABLE_FIND_ID(meter->tasks, task->record.id)))
			measure(meter, task, &processes);
	uint64_t rest_ms = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * REST_PER_WORK / NS_PER_MS;
	if (!only_new)
		meter->rests_until_ms = uv_now(runner->loop) + MIN(rest_ms, MOST_REST_MS);
}

static void forget_ended(struct meter *meter, const struct runner *runner)
{
	TABLE_EACH(metered, meter->tasks) {
		const struct local_task *task = TABLE_FIND_ID(runner->tasks, metered->reading.id);
		if (!task || !local_task_is_up(task)) {
			TABLE_DELETE(meter->tasks, metered);
			free(metered);
		}
	}
}

struct resources meter_total(struct meter *meter, const struct runner *runner)
{
	forget_ended(meter, runner);
	measure_all(meter, runner, uv_now(runner->loop) < meter->rests_until_ms);
	struct resources total = { 0 };
	TABLE_EACH(metered, meter->tasks) {
		total.nano_cpus += metered->reading.usage.nano_cpus;
		total.memory_bytes += metered->reading.usage.memory_bytes;
	}
	return total;
}

void meter_tasks(struct meter *meter, const struct runner *runner, usage_reading_array *ret)
{
	forget_ended(meter, runner);
	measure_all(meter, runner, false);
	TABLE_EACH(metered, meter->tasks)
		ARRAY_PUSH(ret, metered->reading);
}

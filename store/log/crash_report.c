#include "store/log/crash_report.h"

#include <signal.h>
#include <unistd.h>

#include "proto/base/files.h"
#include "proto/base/log.h"
#include "store/log/disk.h"

static const int faults[] = { SIGBUS, SIGSEGV, SIGFPE };
static struct sigaction former[COUNT_OF(faults)];
static _Thread_local const char *blamed;

void crash_report_now(void)
{
	const char *parts[] = { "paddock: ", blamed,
				" is damaged: it is cut short, its pages make no sense, or the disk cannot read it; ",
				DAMAGE_REMEDY "\n" };
	if (log_is_json()) /* only JSON needs to allocate, which is unsafe in a signal handler */
		log_complain("%s%s" DAMAGE_REMEDY, blamed, parts[2]);
	for (size_t i = 0; !log_is_json() && i < COUNT_OF(parts); i++)
		file_write_all(STDERR_FILENO, parts[i], strlen(parts[i]));
	_exit(1);
}

static void on_fault(int number)
{
	if (blamed)
		crash_report_now();
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		sigaction(faults[i], &former[i], NULL);
	raise(number);
}

void crash_report_arm(void)
{
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		struct sigaction found;
		sigaction(faults[i], &(struct sigaction){ .sa_handler = on_fault }, &found);
		if (found.sa_handler != on_fault)
			former[i] = found;
	}
}

void crash_report_blame(const char *path)
{
	blamed = path;
}

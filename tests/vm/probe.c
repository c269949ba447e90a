/*
 * Asks the kernel, and uses nothing of Paddock's. As a task it prints a line of JSON about itself first thing, and
 * again on SIGUSR1; its arguments are any of hugepages=N, threads=N, children=N, spin and spin-on=CPU.
 * By hand: `probe cookies TID...` prints theirs, `probe create TID` gives one a new cookie, and `probe copy FROM TO`.
 */
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 256, HUGEPAGE = 2 << 20 };

static int sched_core(unsigned long operation, long tid, unsigned long long *cookie)
{
	return prctl(PR_SCHED_CORE, operation, tid, (unsigned long)PR_SCHED_CORE_SCOPE_THREAD, cookie);
}

static long long cookie_of(long tid)
{
	unsigned long long cookie = 0;
	return sched_core(PR_SCHED_CORE_GET, tid, &cookie) < 0 ? -1 : (long long)cookie;
}

static void print_bits(const char *name, unsigned long bits)
{
	printf("\"%s\": [", name);
	for (; bits; bits &= bits - 1)
		printf("%d%s", __builtin_ctzl(bits), bits & (bits - 1) ? ", " : "");
	printf("], ");
}

/* The NUMA nodes that fresh pages land on; none if they cannot be had. */
static unsigned long nodes_of_pages(long count, size_t size, int flags)
{
	char *memory =
		mmap(NULL, (size_t)count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
	unsigned long nodes = 0;
	for (long page = 0; memory != MAP_FAILED && page < count; page++) {
		int node = 0;
		memory[(size_t)page * size] = 1;
		if (syscall(SYS_get_mempolicy, &node, NULL, 0, memory + (size_t)page * size,
			    MPOL_F_NODE | MPOL_F_ADDR) == 0)
			nodes |= 1UL << node;
	}
	if (memory != MAP_FAILED)
		munmap(memory, (size_t)count * size);
	return nodes;
}

static void print_devices(void)
{
	const char *offered = getenv("PCIDEVICE_ACME_IO_NIC");
	char *addresses = strdup(offered ? offered : ""), *rest = addresses;
	printf("\"devices\": {");
	for (const char *address; offered && (address = strsep(&rest, ","));) {
		char path[200], numa[16] = "null";
		snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/numa_node", address);
		FILE *file = fopen(path, "re");
		if (file && fgets(numa, sizeof(numa), file))
			numa[strcspn(numa, "\n")] = '\0';
		if (file)
			fclose(file);
		printf("\"%s\": %s%s", address, numa, rest ? ", " : "");
	}
	printf("}, ");
	free(addresses);
}

static void report(long hugepages)
{
	long long cookie = cookie_of(0);
	unsigned long cpus[16] = { 0 }, mems[16] = { 0 };
	syscall(SYS_sched_getaffinity, 0, sizeof(cpus), cpus);
	syscall(SYS_get_mempolicy, NULL, mems, sizeof(mems) * 8, NULL, MPOL_F_MEMS_ALLOWED);
	printf("{");
	print_bits("cpus", cpus[0]);
	print_bits("mems", mems[0]);
	print_bits("pages", nodes_of_pages(PAGES, PAGE, 0));
	print_bits("hugepages", nodes_of_pages(hugepages, HUGEPAGE, MAP_HUGETLB));
	print_bits("one_hugepage_more", nodes_of_pages(hugepages + 1, HUGEPAGE, MAP_HUGETLB));
	print_devices();
	const char *own_cpus = getenv("PADDOCK_CPUS"), *own_mems = getenv("PADDOCK_MEMS");
	printf("\"told\": [\"%s\", \"%s\"], \"cookie\": %lld}\n", own_cpus ? own_cpus : "", own_mems ? own_mems : "",
	       cookie);
	fflush(stdout);
}

static long setting(char **arguments, const char *name, long fallback)
{
	for (; *arguments; arguments++)
		if (strncmp(*arguments, name, strlen(name)) == 0)
			return strtol(*arguments + strlen(name), NULL, 10);
	return fallback;
}

static void *idle_or_spin(void *spins)
{
	for (;;)
		if (!spins)
			pause();
	return NULL;
}

static int run_as_task(char **arguments)
{
	sigset_t again;
	sigemptyset(&again);
	sigaddset(&again, SIGUSR1);
	sigprocmask(SIG_BLOCK, &again, NULL);
	long hugepages = setting(arguments, "hugepages=", 0), cpu = setting(arguments, "spin-on=", -1);
	void *spins = setting(arguments, "spin", -1) >= 0 ? &again : NULL;
	report(hugepages);
	unsigned long mask = cpu >= 0 ? 1UL << cpu : 0;
	if (mask && syscall(SYS_sched_setaffinity, 0, sizeof(mask), &mask) < 0)
		return 1;
	for (long children = setting(arguments, "children=", 0); children > 0; children--)
		if (fork() == 0)
			idle_or_spin(NULL);
	for (long threads = setting(arguments, "threads=", spins ? 1 : 0); threads > 0; threads--)
		pthread_create(&(pthread_t){ 0 }, NULL, idle_or_spin, spins);
	for (int number; sigwait(&again, &number) == 0;)
		report(hugepages);
	return 1;
}

int main(int count, char **arguments)
{
	const char *verb = count > 1 ? arguments[1] : "";
	if (strcmp(verb, "cookies") == 0) {
		for (int i = 2; i < count; i++)
			printf("%lld\n", cookie_of(strtol(arguments[i], NULL, 10)));
		return 0;
	}
	if (strcmp(verb, "create") == 0 && count == 3)
		return sched_core(PR_SCHED_CORE_CREATE, strtol(arguments[2], NULL, 10), NULL) < 0;
	if (strcmp(verb, "copy") == 0 && count == 4)
		return sched_core(PR_SCHED_CORE_SHARE_FROM, strtol(arguments[2], NULL, 10), NULL) < 0 ||
		       sched_core(PR_SCHED_CORE_SHARE_TO, strtol(arguments[3], NULL, 10), NULL) < 0;
	return run_as_task(arguments + 1);
}

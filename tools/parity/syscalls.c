/*
 * Prints what the seccomp filter of this process does with each system call, without carrying any of them out. A second
 * filter diverts the marked calls to a thread that answers them. An error from the first filter takes precedence.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The mark has equal halves, so that the filter finds it in either byte order. */
#define MARK 0x7061646470616464UL
enum { ERRNO_DIVERTED = 1000 };

static int listener;

static void *answer_calls(void *unused)
{
	for (;;) {
		struct seccomp_notif call = { 0 };
		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
			ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
			      &(struct seccomp_notif_resp){ .id = call.id, .error = -ERRNO_DIVERTED });
	}
	return NULL;
}

/* Each argument is NAME=NUMBER[,FIRST_ARGUMENT]. */
int main(int argc, char **argv)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (__u32)MARK, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(steps[0]), steps };
	pthread_t thread;
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
	if (listener < 0 || pthread_create(&thread, NULL, answer_calls, NULL) != 0) {
		perror("cannot divert system calls");
		return 1;
	}
	for (int i = 1; i < argc; i++) {
		char *rest = argv[i];
		const char *name = strsep(&rest, "=");
		long number = strtol(rest, &rest, 10), first = *rest ? strtol(rest + 1, NULL, 0) : 0;
		syscall(number, first, 0L, 0L, 0L, 0L, MARK);
		int answer = errno;
		/* The mark would otherwise stay in its register, and divert the write of the output. */
		syscall(SYS_getpid, 0L, 0L, 0L, 0L, 0L, 0L);
		printf("syscall %s=%s\n", name, answer == ERRNO_DIVERTED ? "allowed" : strerrorname_np(answer));
	}
	return 0;
}

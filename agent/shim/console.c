#include "agent/shim/console.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

#include "agent/shim/contract.h"

int console_listen(void)
{
	struct sockaddr_un address = { AF_UNIX, CONSOLE_SOCKET };
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	unlink(CONSOLE_SOCKET);
	if (listener < 0 ||
	    (bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(listener, 1) == 0))
		return listener;
	close(listener);
	return -1;
}

static int receive_descriptor(int connection)
{
	char name[64];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec text = { name, sizeof(name) };
	struct msghdr message = {
		.msg_iov = &text, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)
	};
	if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) < 0)
		return -1;
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	int fd = -1;
	errno = EBADMSG;
	if (header && header->cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

bool console_take(int listener, int output)
{
	int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	int master = connection < 0 ? -1 : receive_descriptor(connection);
	struct termios modes;
	if (master < 0 || tcgetattr(master, &modes) < 0)
		return false;
	close(connection);
	close(listener);
	/* Keep carriage returns out of the log. */
	modes.c_oflag &= ~(tcflag_t)ONLCR;
	/* Hold the other side open for good. Otherwise the log would end if the task closed its output for a moment. */
	return tcsetattr(master, TCSANOW, &modes) == 0 &&
	       ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC) >= 0 &&
	       fcntl(master, F_SETFL, O_NONBLOCK) == 0 && dup3(master, output, O_CLOEXEC) >= 0 && close(master) == 0;
}

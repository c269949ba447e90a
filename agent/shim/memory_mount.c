#include <sys/mount.h>
#include <unistd.h>

#include "agent/shim/contract.h"

int shim_memory_mount(void)
{
	int context = fsopen("tmpfs", FSOPEN_CLOEXEC), fd = -1;
	if (context < 0)
		return -1;
	if (fsconfig(context, FSCONFIG_SET_STRING, "mode", "755", 0) == 0 &&
	    fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
	close(context);
	return fd;
}

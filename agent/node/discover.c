#include "agent/node/discover.h"

#include <sys/utsname.h>

#include "proto/base/files.h"

int node_discover(const struct offer *offer, struct node_description *ret, struct error *err)
{
	struct offer here = *offer;
	AUTO_FREE char *isolated = file_read_trimmed("/sys/devices/system/cpu/isolated");
	here.isolated_cpus = isolated;
	struct utsname system = { 0 };
	uname(&system);
	ret->os = xstrdup("linux");
	ret->arch = xstrdup(system.machine);
	return topology_of_this_machine(&here, ret, err);
}

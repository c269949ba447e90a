#include "tools/paddock/readiness.h"

#include <dlfcn.h>

#include "proto/base/log.h"
#include "proto/base/text.h"

/* The library is loaded only for this call. Linking it would add six more libraries to every start. */
#define LIBRARY "libsystemd.so.0"

void readiness_announce(void)
{
	if (text_is_empty(getenv("NOTIFY_SOCKET")))
		return;
	void *library = dlopen(LIBRARY, RTLD_LAZY);
	int (*notify)(int unset_environment, const char *state) = library ? dlsym(library, "sd_notify") : NULL;
	int r = notify ? notify(true, "READY=1") : 0;
	if (!notify || r < 0)
		log_warning("cannot tell systemd that we are ready: %s", notify ? strerror(-r) : dlerror());
	else
		log_debug("told systemd that we are ready");
	if (library)
		dlclose(library);
}

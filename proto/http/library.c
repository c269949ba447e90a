#include "proto/http/library.h"

#include <dlfcn.h>

#define LIBRARY "libmicrohttpd.so.12"
#define LOAD(name) &&(mhd.name = dlsym(library, "MHD_" #name))

struct mhd_functions mhd;

int mhd_load(struct error *err)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	if (!(library EACH_MHD_FUNCTION(LOAD)))
		return error_set(err, -ENOENT, "serving HTTP needs " LIBRARY ": %s", dlerror());
	return 0;
}

#include "proto/archive/library.h"

#include <dlfcn.h>

#define LIBRARY "libarchive.so.13"
#define LOAD(name) &&(libarchive.name = dlsym(library, "archive_" #name))

struct libarchive_functions libarchive;

int libarchive_load(struct error *err)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	if (!(library EACH_ARCHIVE_FUNCTION(LOAD)))
		return error_set(err, -ENOENT, "copying files needs " LIBRARY ": %s", dlerror());
	return 0;
}

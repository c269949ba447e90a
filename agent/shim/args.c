#include "agent/shim/args.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool args_open(struct shim_args *ret)
{
	struct stat status;
	if (fstat(SHIM_FD_ARGS, &status) < 0)
		return false;
	*ret = (struct shim_args){ mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, SHIM_FD_ARGS, 0),
				   (size_t)status.st_size };
	close(SHIM_FD_ARGS);
	return ret->items != MAP_FAILED && ret->items[ret->size - 1] == '\0';
}

void args_close(struct shim_args *args)
{
	munmap((void *)args->items, args->size);
}

const char *args_next(const struct shim_args *args, enum shim_arg kind, const char *previous)
{
	const char *at = previous ? previous + strlen(previous) + 1 : args->items;
	for (; at < args->items + args->size; at += strlen(at) + 1)
		if (*at == (char)kind)
			return at + 1;
	return NULL;
}

long long args_number(const struct shim_args *args, enum shim_arg kind, long long fallback)
{
	const char *value = args_next(args, kind, NULL);
	return value ? strtoll(value, NULL, 10) : fallback;
}

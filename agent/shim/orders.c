#include "agent/shim/orders.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool orders_open(struct orders *ret)
{
	struct stat status;
	if (fstat(SHIM_FD_ORDERS, &status) < 0)
		return false;
	*ret = (struct orders){ mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, SHIM_FD_ORDERS, 0),
				(size_t)status.st_size };
	close(SHIM_FD_ORDERS);
	return ret->items != MAP_FAILED && ret->items[ret->size - 1] == '\0';
}

void orders_close(struct orders *orders)
{
	munmap((void *)orders->items, orders->size);
}

const char *next_order(const struct orders *orders, enum order kind, const char *previous)
{
	const char *at = previous ? previous + strlen(previous) + 1 : orders->items;
	for (; at < orders->items + orders->size; at += strlen(at) + 1)
		if (*at == (char)kind)
			return at + 1;
	return NULL;
}

long long orders_number(const struct orders *orders, enum order kind, long long fallback)
{
	const char *value = next_order(orders, kind, NULL);
	return value ? strtoll(value, NULL, 10) : fallback;
}

/* Whom a task runs as. */
#pragma once

#include <sys/types.h>

#include "proto/base/error.h"

struct account {
	bool switches; /* from the agent's own */
	uid_t uid;
	gid_t gid;
	ARRAY(gid_t) groups;
	char *home;
};

/* `user` is USER[:GROUP], by name or number. With none it is nobody under a root agent, and else the agent's own. */
int account_find(const char *user, struct account *ret, struct error *err);
void account_clear(struct account *account);

/* The user and groups that a task runs as. */
#pragma once

#include <sys/types.h>

#include "proto/base/error.h"

struct account {
	bool switches; /* the shim must change to this user, which takes root */
	uid_t uid;
	gid_t gid;
	ARRAY(gid_t) groups;
	char *home;
};

/*
 * Looks up USER[:GROUP], each a name or a number. The default is nobody if the agent is root, and else the agent's own
 * user.
 */
int account_find(const char *user, struct account *ret, struct error *err);
void account_clear(struct account *account);

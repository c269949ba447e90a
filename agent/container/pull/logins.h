/* Chooses the credentials of a pull, and says what was wrong with them when a registry refuses it. */
#pragma once

#include "agent/launch/jobs.h"

/* The node's own logins, in its data directory. Those in skopeo's default place are lost at a reboot. */
#define NODE_LOGINS_FILE "auth.json"

struct login {
	char *file;   /* the content of an auth file for skopeo, or NULL to leave it to its defaults */
	char *advice; /* what to say if the registry refuses */
};

int login_choose(const struct job *job, struct login *ret, struct error *err);
void login_clear(struct login *login);

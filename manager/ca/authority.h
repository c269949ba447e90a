/* The cluster's CA and join secrets. They are in the log, sealed by a cluster key that is not. */
#pragma once

#include "proto/model/cluster.h"
#include "proto/wire/identity.h"
#include "proto/wire/token.h"

struct authority {
	uint64_t cluster;
	X509 *certificate;
	EVP_PKEY *key;
	uint8_t secrets[2][SECRET_SIZE]; /* by enum node_role */
};

/* Makes a new cluster's CA: completes the founder's draft identity, and fills in `cluster`'s id and secrets. */
void authority_found(struct identity *founder, struct cluster *cluster);
int authority_open(const struct cluster *cluster, const struct identity *identity, struct authority *ret,
		   struct error *err);
void authority_close(struct authority *authority);

char *authority_token(const struct authority *authority, int node_role);
/* The enum node_role that a secret grants, or -EACCES. */
int authority_role_of(const struct authority *authority, struct bytes secret);
/* A certificate in PEM, for an enum role. */
char *authority_issue(const struct authority *authority, EVP_PKEY *key, int role);

/* The cluster's CA and join secrets. They are in the log, sealed by the cluster key, which is never in the log. */
#pragma once

#include "proto/model/cluster.h"
#include "proto/wire/identity.h"
#include "proto/wire/token.h"

struct authority {
	uint64_t cluster;
	X509 *certificate;
	EVP_PKEY *key;
};

/* Makes a new cluster's CA: completes the founder's draft identity, and fills in `cluster`'s id and secrets. */
void authority_found(struct identity *founder, struct cluster *cluster);
/* Unseals the CA from a manager's identity. It needs no state, so it works without a quorum. */
int authority_open(const struct identity *identity, struct authority *ret, struct error *err);
void authority_close(struct authority *authority);
/* Returns a certificate in PEM for an enum role. Only a manager's holds the epoch. */
char *authority_issue(const struct authority *authority, EVP_PKEY *key, int role, uint64_t epoch, uint64_t life_ms);
/* Replaces the certificate in a manager's identity. */
int authority_certify_self(struct identity *identity, uint64_t epoch, uint64_t life_ms, struct error *err);

/* Returns a new join secret for an enum node_role, sealed. */
struct bytes authority_new_secret(const struct identity *identity, int node_role);
int authority_token(const struct cluster *cluster, const struct identity *identity, int node_role, char **ret,
		    struct error *err);
/* Returns the enum node_role that a secret grants, or -errno. */
int authority_role_of(const struct cluster *cluster, const struct identity *identity, struct bytes secret,
		      struct error *err);

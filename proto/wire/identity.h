/* Who a daemon is. A data directory belongs to a cluster exactly when it holds the file `identity`. */
#pragma once

#include "proto/model/schema.h"
#include "proto/wire/token.h"

struct identity {
	char *name;
	char *key;
	char *certificate;
	char *ca_certificate;
	string_array managers;    /* addresses, as of the join */
	struct bytes cluster_key; /* managers only */
	char *address;            /* managers only: what it advertises */
};
extern const struct schema identity_schema;

/* -ENOENT if there is none. Refuses another role's directory, and with a `token` another cluster's. */
int identity_load(const char *directory, int role, const struct token *token, struct identity *ret, struct error *err);
/*
 * Starts an identity with a key, kept as a draft so that a daemon interrupted while joining comes back as the
 * same member.
 */
int identity_draft(const char *directory, struct identity *ret, struct error *err);
bool identity_has_draft(const char *directory);
int identity_commit(const char *directory, const struct identity *identity, struct error *err);

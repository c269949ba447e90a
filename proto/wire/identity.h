/* A daemon's key and certificates. A data directory belongs to a cluster exactly when it holds the file `identity`. */
#pragma once

#include "proto/schema/schema.h"
#include "proto/wire/token.h"

struct identity {
	char *name;
	char *key;
	char *certificate;
	char *ca_certificate;
	string_array managers;      /* their addresses when it joined */
	struct bytes cluster_key;   /* managers only */
	char *address;              /* managers only: what it advertises */
	struct bytes sealed_ca_key; /* managers only: lets one renew its certificate before it has a quorum */
};
extern const struct schema identity_schema;

/* Returns -ENOENT if there is none. It refuses the directory of another role, or of another cluster than `token`. */
int identity_load(const char *directory, int role, const struct token *token, struct identity *ret, struct error *err);
/*
 * Makes a key and saves it as a draft, or loads the draft that is there. A daemon that is interrupted while it joins
 * then comes back as the same member.
 */
int identity_draft(const char *directory, struct identity *ret, struct error *err);
bool identity_has_draft(const char *directory);
int identity_commit(const char *directory, const struct identity *identity, struct error *err);
/* Rewrites a committed identity. */
int identity_save(const char *directory, const struct identity *identity, struct error *err);

/* A context's identity is a file of the same format, anywhere. */
int identity_file_load(const char *path, struct identity *ret, struct error *err);
int identity_file_save(const char *path, const struct identity *identity, struct error *err);
